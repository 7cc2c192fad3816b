use super::git::BREAKER;
use super::*;

fn accepted_pair() -> World {
    let mut world = World::of(vec![task("a", json!({})), task("b", json!({}))]);
    world.finish();
    world
}

fn verdict(world: &World) -> Verdict {
    world.ask("a", |run, _, situation| run.overall_verdict(situation))
}

#[test]
fn a_failed_gate_stands_on_the_files_that_it_judged_and_is_stale_on_any_others() {
    let mut world = accepted_pair();
    world.write(BREAKER, "v1");
    world.gate("a").unwrap();
    assert_eq!((verdict(&world), world.step("a")), (Verdict::Failed, Step::Ask(Decision::AnswerGate)));
    assert_eq!(world.runs[0].failed_at_gate(), [id("a"), id("b")]);

    world.write("notes", "This mends nothing.");
    assert_eq!((verdict(&world), world.step("a")), (Verdict::Stale, Step::Wait(Wait::Gate)));
    world.disk.files.remove("notes");
    assert_eq!(verdict(&world), Verdict::Failed);

    world.write(BREAKER, "v0");
    assert_eq!(verdict(&world), Verdict::Stale);
    world.gate("a").unwrap();
    assert_eq!((verdict(&world), world.step("a")), (Verdict::Passed, Step::Done));
}

#[test]
fn a_gate_does_not_pass_files_that_changed_while_it_ran() {
    let mut world = accepted_pair();
    world.gate_during("a", |world| world.write(BREAKER, "v1")).unwrap();
    assert_eq!((verdict(&world), world.runs[0].gate.as_ref().unwrap().verdict), (Verdict::Stale, Verdict::Stale));
}

#[test]
fn a_gate_does_not_pass_a_task_that_was_accepted_while_it_ran() {
    let mut world = World::of(vec![task("a", json!({})), task("b", json!({}))]);
    world.reach("a", Step::Done);
    world.reach("b", Step::Act(Action::Accept));
    world.gate_during("a", |world| world.accept("b").unwrap()).unwrap();
    assert_eq!(verdict(&world), Verdict::Stale);
}

#[test]
fn a_gate_that_gave_no_result_does_not_wipe_out_a_failure() {
    let mut world = accepted_pair();
    world.write(BREAKER, "v1");
    world.gate("a").unwrap();
    let mut interrupted = passing_round(&world, &[]);
    interrupted.tasks.insert(id("a"), Some(GateFinding::NotRun("Interrupted.".into())));
    record(&mut world, &interrupted);
    assert_eq!(world.verdict("a"), Verdict::Failed);

    // Nor does it confirm the failure for files that may have been mended.
    world.write(BREAKER, "v0");
    let interrupted = GateResult { tasks: interrupted.tasks, ..passing_round(&world, &[]) };
    record(&mut world, &interrupted);
    assert_eq!(world.verdict("a"), Verdict::Stale);
}

/// A round in which every check passes and no bytes differ in the end, though these files are written.
fn passing_round(world: &World, written: &[&str]) -> GateResult {
    let run = &world.runs[0];
    let subject = world.facts(run).gate_subject(run).unwrap();
    GateResult {
        tasks: run.tasks.iter().map(|record| (record.id.clone(), None)).collect(),
        before: subject,
        after: subject,
        changed: Default::default(),
        written: strings(written).into_iter().collect(),
    }
}

fn record(world: &mut World, result: &GateResult) {
    let facts = world.facts(&world.runs[0]);
    let others = world.others(&world.runs[0]);
    world.runs[0].record_gate(result, &facts, &others, Time(0));
}

fn is_conclusive(world: &World) -> bool {
    world.ask("a", |run, _, situation| run.gate_is_conclusive(situation))
}

#[test]
fn a_failed_gate_does_not_become_a_pass_when_a_verification_clears_its_finding() {
    let mut world = needing(Step::Done, json!({}));
    let accepted_files = world.disk.files.clone();
    world.write(BREAKER, "v1");
    let failing_files = world.disk.files.clone();
    world.gate("a").unwrap();
    world.disk.files = accepted_files;
    world.reject("a").unwrap();
    world.reach("a", Step::Done);
    world.disk.files = failing_files;
    assert_eq!(world.step("a"), Step::Done);
    assert!(!is_conclusive(&world));
}

#[test]
fn a_gate_does_not_pass_work_that_was_verified_again_while_it_ran() {
    let mut world = needing(Step::Done, json!({}));
    let meanwhile = |world: &mut World| {
        world.write("a/more", "edited");
        world.reach("a", Step::Done);
        world.write(BREAKER, "v1");
    };
    world.gate_during("a", meanwhile).unwrap();
    assert_eq!(world.step("a"), Step::Wait(Wait::Gate));
    assert!(!is_conclusive(&world));
}

#[test]
fn a_gate_that_checked_nothing_does_not_pass() {
    let mut world = needing(Step::Act(Action::Accept), json!({}));
    world.gate_during("a", |world| world.accept("a").unwrap()).unwrap();
    assert_eq!(verdict(&world), Verdict::Stale);
}

#[test]
fn a_failure_is_stale_if_the_files_were_mended_while_the_gate_ran() {
    let mut world = accepted_pair();
    world.write(BREAKER, "v1");
    world.gate_during("a", |world| world.write(BREAKER, "v0")).unwrap();
    assert_eq!((verdict(&world), world.step("a")), (Verdict::Stale, Step::Wait(Wait::Gate)));
    assert!(!is_conclusive(&world));
}

#[test]
fn a_file_that_is_written_back_is_excused_only_if_both_rounds_write_it() {
    for (second_writes, expected) in
        [(&["lock"][..], Verdict::Passed), (&[], Verdict::Passed), (&["notes"], Verdict::Stale)]
    {
        let mut world = accepted_pair();
        let first = passing_round(&world, &["lock"]);
        record(&mut world, &first);
        assert_eq!(verdict(&world), Verdict::Stale);
        assert!(world.ask("a", |run, _, situation| run.repeats_gate(&first, Attendance::Attended, situation)));

        let mut second = passing_round(&world, second_writes);
        second.excuse_files_written_in(&first);
        record(&mut world, &second);
        assert_eq!(verdict(&world), expected);
    }
}

#[test]
fn a_gate_names_the_other_run_that_was_writing() {
    let mut world = accepted_pair();
    world.create(plan("two", vec![task("x", json!({}))]));
    world.start("x").unwrap();
    let round = passing_round(&world, &["x/out"]);
    record(&mut world, &round);
    let expected = GateFinding::FilesChanged("x/out, where task x of run two was at work".into());
    assert_eq!(world.runs[0].gate_finding(0), Some(&expected));
}

#[test]
fn a_gate_counts_as_current_only_where_everything_was_looked_at() {
    let mut world = accepted_pair();
    world.gate("a").unwrap();
    let run = &world.runs[0];
    let is_current = |facts: Facts| Situation::new(run, &facts, &[], None).gate_is_current();
    assert!(is_current(world.facts(run)));
    assert!(!is_current(Facts { other_files: None, ..world.facts(run) }));
    assert!(!is_current(Facts { tasks: Default::default(), ..world.facts(run) }));
}

#[test]
fn the_task_that_broke_another_is_named_and_goes_back_only_if_it_may_be_retried() {
    for (fields, goes_back) in
        [(json!({}), true), (json!({"idempotent": false}), false), (json!({"maxAttempts": 1}), false)]
    {
        let mut world = World::of(vec![task("a", json!({})), task("b", fields)]);
        world.finish();
        world.write(BREAKER, "v1");
        world.gate("a").unwrap();
        let run = &mut world.runs[0];
        assert_eq!((run.blame(&[0], 1, "It broke a.".into(), Time(0)), run.is_accepted(1)), (goes_back, !goes_back));
        assert!(matches!(run.gate_finding(0), Some(GateFinding::Failed { culprit, .. }) if *culprit == Some(id("b"))));
    }
}

#[test]
fn the_gate_runs_the_checks_of_accepted_tasks_whose_verifiers_are_as_pinned() {
    let mut world = World::of(vec![task("a", json!({})), task("b", json!({}))]);
    world.reach("a", Step::Done);
    let checked = |world: &World| world.ask("a", |run, _, situation| run.tasks_for_gate(situation));
    assert_eq!(checked(&world), [0]);
    world.write("verifier", "edited");
    assert!(checked(&world).is_empty());
}

#[test]
fn a_gate_stands_while_it_is_current_or_while_its_unsteady_result_is_unsettled() {
    let stands = |world: &World| world.ask("a", |run, _, situation| run.standing_gate(situation).is_some());
    let mut world = accepted_pair();
    world.gate("a").unwrap();
    assert!(stands(&world) && is_conclusive(&world));
    world.write(BREAKER, "v1");
    assert!(!stands(&world));

    world.gate("a").unwrap();
    world.write(BREAKER, "v0");
    assert!(!stands(&world));
    world.gate_during("a", |world| world.write("notes", "edited")).unwrap();
    assert!(stands(&world));
}

#[test]
fn a_gate_during_which_bytes_changed_is_repeated_only_if_nobody_attends_and_it_could_pass() {
    let repeats = |mut world: World, is_steady: bool| {
        let mut round = passing_round(&world, &[]);
        if !is_steady {
            round.after = Default::default();
        }
        record(&mut world, &round);
        [Attendance::Attended, Attendance::Unattended]
            .map(|attendance| world.ask("a", |run, _, situation| run.repeats_gate(&round, attendance, situation)))
    };
    assert_eq!(repeats(accepted_pair(), false), [false, true]);
    assert_eq!(repeats(accepted_pair(), true), [false, false]);
    assert_eq!(repeats(alone(json!({})), false), [false, false]);
}

#[test]
fn a_gate_whose_checks_did_not_run_is_not_conclusive() {
    let mut world = accepted_pair();
    let mut interrupted = passing_round(&world, &[]);
    interrupted.tasks.insert(id("a"), Some(GateFinding::NotRun("Interrupted.".into())));
    record(&mut world, &interrupted);
    assert_eq!((verdict(&world), is_conclusive(&world)), (Verdict::Unfinished, false));
}

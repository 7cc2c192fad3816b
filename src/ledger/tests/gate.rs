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
    let run = &world.runs[0];
    let subject = world.facts(run).gate_subject(run).unwrap();
    let tasks = vec![(id("a"), run.verification(0).unwrap().id, Some(GateFinding::NotRun("Interrupted.".into())))];
    let result = GateResult { tasks, before: subject, after: subject, changed: Vec::new() };
    let situation = world.situation(run, None);
    world.runs[0].record_gate(&result, &situation, Time(0));
    assert_eq!(world.verdict("a"), Verdict::Failed);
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

use super::*;

fn ended(world: &mut World, planned: usize, endings: Vec<Ending>) -> Ruling {
    let checks = endings.into_iter().map(|ending| CheckReceipt { id: "test".parse().unwrap(), ending }).collect();
    let running = world.runs[0].verification(0).unwrap().id;
    world.change("a", |run, task, now| {
        run.end_verification(task, running, planned, Findings { checks, ..Findings::default() }, now)
    })
}

#[test]
fn only_complete_work_without_a_current_pass_is_verified() {
    let cases = [
        (Step::Act(Action::Start), Refusal::NotVerifiable),
        (Step::Wait(Wait::Host), Refusal::NotVerifiable),
        (Step::Wait(Wait::Process), Refusal::NotVerifiable),
        (Step::Act(Action::Accept), Refusal::AlreadyPassed),
        (Step::Done, Refusal::NotVerifiable),
    ];
    for (step, refusal) in cases {
        assert_eq!(needing(step, json!({})).begin_checks("a"), Err(refusal));
    }
}

#[test]
fn a_pass_needs_every_planned_check_to_have_succeeded() {
    let cases = [
        (vec![exit(0), exit(0)], Status::Passed, Acceptance::Pending),
        (vec![exit(0)], Status::Failed, Acceptance::Rejected),
        (vec![exit(0), exit(1)], Status::Failed, Acceptance::Rejected),
        (vec![exit(0), stopped(Stop::Timeout)], Status::Ambiguous, Acceptance::Rejected),
    ];
    for (endings, status, acceptance) in cases {
        let mut world = needing(Step::Wait(Wait::Process), json!({}));
        ended(&mut world, 2, endings).unwrap();
        assert_eq!((world.attempt("a").status(), world.history("a").acceptance), (Some(status), acceptance));
        assert_eq!(ended(&mut world, 1, vec![exit(0)]), Err(Refusal::WrongAttempt));
    }
}

#[test]
fn a_failure_stands_even_when_the_files_are_mended() {
    let mut world = failed(json!({}));
    assert_eq!(world.runs[0].verification(0).unwrap().failure().unwrap(), "Check test exited with code 1.");
    world.work("a", "good");
    assert_eq!(world.verify("a"), Err(Refusal::AlreadyFailed));
    assert_eq!((world.step("a"), world.verdict("a")), (Step::Act(Action::Retry), Verdict::Failed));
}

#[test]
fn files_that_change_under_the_checks_fail_them_and_a_cancellation_voids_them() {
    let mut edited = needing(Step::Wait(Wait::Process), json!({}));
    let mut cancelled = edited.clone();
    edited.write("a/out", "edited");
    edited.end_checks("a", None, false).unwrap();
    let verification = edited.runs[0].verification(0).unwrap();
    assert_eq!(verification.status, Status::Failed);
    assert_eq!(verification.failure().unwrap(), "Changed while the checks ran: a/out");

    cancelled.cancel("a").unwrap();
    cancelled.end_checks("a", Some(Stop::Cancelled), false).unwrap();
    assert_eq!(
        (cancelled.attempt("a").status(), cancelled.verdict("a")),
        (Some(Status::Ambiguous), Verdict::Unfinished)
    );
}

#[test]
fn unsound_work_is_refused_with_the_gravest_fault_first() {
    let mut world = alone(json!({"artifacts": ["a/report"]}));
    world.git = true;
    world.reach("a", Step::Act(Action::Verify));
    world.write("README", "stray");
    let mut found = VerificationStart { unreadable: strings(&["a/device"]), ..world.examine("a") };
    let run = &world.runs[0];
    assert_eq!(run.require_sound(0, &found), Err(Refusal::Unreadable { paths: strings(&["a/device"]), before: false }));
    found.unreadable.clear();
    assert_eq!(run.require_sound(0, &found), Err(Refusal::MissingArtifacts(vec!["a/report".parse().unwrap()])));
    found.missing_artifacts.clear();
    assert_eq!(run.require_sound(0, &found), Err(Refusal::Strays(world.strays(run))));
}

#[test]
fn verifying_needs_the_pinned_resources_and_current_dependencies() {
    let mut world = chain();
    world.reach("a", Step::Done);
    world.reach("b", Step::Act(Action::Verify));
    world.write("a/out", "edited");
    assert_eq!(world.step("b"), Step::Wait(Wait::Upstream(upstream("a", files("a/out")))));
    world.write("verifier", "v1");
    assert_eq!(world.verify("b"), Err(Refusal::Stale(Stale::Resources(strings(&["verifier"])))));
}

#[test]
fn an_attempt_is_verified_at_most_max_attempts_times() {
    let mut world = needing(Step::Act(Action::Verify), json!({}));
    for _ in 0..2 {
        world.begin_checks("a").unwrap();
        world.end_checks("a", Some(Stop::Timeout), false).unwrap();
        world.reconcile("a", Outcome::Completed, false).unwrap();
    }
    assert_eq!((world.verify("a"), world.step("a")), (Err(Refusal::NoRoundsLeft), Step::Ask(Decision::Reconcile)));
    world.finish();
}

#[test]
fn a_verifier_that_was_killed_or_interrupted_does_not_count() {
    let mut world = needing(Step::Wait(Wait::Process), json!({"maxAttempts": 1}));
    let first = world.runs[0].verification(0).unwrap().id;
    world.kill("a", Liveness::Unproved);
    assert_eq!(world.begin_checks("a"), Err(Refusal::NotVerifiable));
    world.kill("a", Liveness::Stopped);
    world.begin_checks("a").unwrap();
    let late = world.change("a", |run, task, now| run.end_verification(task, first, 0, Findings::default(), now));
    assert_eq!((late, world.attempt("a").rounds()), (Err(Refusal::WrongAttempt), 1));
    world.end_checks("a", Some(Stop::Interrupted), false).unwrap();
    assert_eq!(world.attempt("a").rounds(), 0);
}

#[test]
fn a_failure_among_other_tasks_changes_is_repeated_once() {
    let mut world = needing(Step::Act(Action::Verify), json!({"maxAttempts": 1}));
    world.work("a", BAD);
    for step in [Step::Act(Action::Repeat), Step::Ask(Decision::GrantAttempt)] {
        world.begin_checks("a").unwrap();
        world.end_checks("a", None, true).unwrap();
        assert_eq!(world.step("a"), step);
    }
    let mut passing = needing(Step::Wait(Wait::Process), json!({}));
    passing.end_checks("a", None, true).unwrap();
    assert_eq!(passing.step("a"), Step::Act(Action::Accept));
}

#[test]
fn accepted_work_is_verified_again_as_often_as_it_takes_without_spending_anything() {
    let mut world = needing(Step::Done, json!({"maxAttempts": 1}));
    world.work("a", BAD);
    assert_eq!((world.step("a"), world.verdict("a")), (Step::Act(Action::VerifyAgain), Verdict::Stale));
    world.begin_checks("a").unwrap();
    assert_eq!((world.history("a").acceptance, world.history("a").accepted_at), (Acceptance::Pending, None));
    world.end_checks("a", None, false).unwrap();
    assert_eq!((world.step("a"), world.verdict("a")), (Step::Ask(Decision::Repair), Verdict::Failed));
    world.finish();
    let attempt = world.attempt("a");
    assert_eq!((world.history("a").attempts.len(), attempt.rounds(), attempt.history.len()), (1, 1, 2));
}

#[test]
fn an_amendment_that_bears_on_a_failed_task_lets_it_be_verified_again() {
    let mut world = failed(json!({"maxAttempts": 1}));
    world.set("a", "objective", json!("Something else.")).unwrap();
    assert_eq!(world.verify("a"), Err(Refusal::AlreadyFailed));
    world.write("test", "a new version");
    world.set("a", "id", json!("a")).unwrap();
    assert_eq!((world.step("a"), world.verify("a")), (Step::Act(Action::Verify), Ok(())));
    assert_eq!(world.verify("a"), Err(Refusal::AlreadyFailed));
}

#[test]
fn a_change_upstream_is_no_amendment() {
    let mut world = chain();
    world.reach("a", Step::Done);
    world.reach("b", Step::Act(Action::Verify));
    world.work("b", BAD);
    world.verify("b").unwrap();
    world.write("a/out", "edited");
    world.reach("a", Step::Done);
    assert_eq!(world.verify("b"), Err(Refusal::AlreadyFailed));
}

#[test]
fn failed_work_that_nobody_has_taken_over_is_not_verified() {
    let mut world = needing(Step::Wait(Wait::Host), json!({}));
    world.record("a", Outcome::Failed).unwrap();
    assert_eq!(world.begin_checks("a"), Err(Refusal::NotVerifiable));
}

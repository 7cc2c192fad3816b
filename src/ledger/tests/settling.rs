use super::*;
use Outcome::{Ambiguous, Blocked, Cancelled, Completed, Failed};

fn launched() -> World {
    needing(Step::Wait(Wait::Process), json!({"execution": worker(), "idempotent": false}))
}

/// Settles `a`, and gives its execution, what it needs and how many of its two attempts are left.
fn settled(world: &mut World) -> (Outcome, Step, u32) {
    assert_eq!(world.step("a"), Step::Act(Action::Settle));
    world.settle("a").unwrap();
    (world.attempt("a").execution, world.step("a"), world.runs[0].attempts_left(0))
}

#[test]
fn cancelling_applies_once_and_keeps_the_attempt_active_until_it_is_reconciled() {
    assert_eq!(alone(json!({})).cancel("a"), Err(Refusal::NotStarted));
    assert_eq!(needing(Step::Done, json!({})).cancel("a"), Err(Refusal::AlreadyAccepted));
    for (step, execution) in [
        (Step::Wait(Wait::Host), Ambiguous),
        (Step::Act(Action::Verify), Completed),
        (Step::Act(Action::Accept), Completed),
    ] {
        let mut world = needing(step, json!({}));
        world.cancel("a").unwrap();
        assert_eq!((world.attempt("a").execution, world.attempt("a").phase().is_active()), (execution, true));
        assert_eq!(world.cancel("a"), Err(Refusal::AlreadyCancelled));
        assert_eq!(world.record("a", Completed), Err(Refusal::NotRecordable));
        assert_eq!((world.verify("a"), world.accept("a")), (Err(Refusal::NotVerifiable), Err(Refusal::NoPass)));
        world.release("a").unwrap();
        assert_eq!(world.step("a"), Step::Act(Action::Retry));
    }
}

#[test]
fn an_attempt_that_was_given_up_cannot_be_cancelled() {
    for (outcome, refusal) in [(Cancelled, Some(Refusal::AlreadyCancelled)), (Failed, None)] {
        let mut world = needing(Step::Wait(Wait::Host), json!({}));
        world.reconcile("a", outcome, false).unwrap();
        assert_eq!(world.cancel("a").err(), refusal);
    }
}

#[test]
fn only_a_hosts_attempt_can_be_cancelled_without_naming_it() {
    let cancel = |world: &World, identity| world.runs[0].clone().cancel(0, &identity, String::new(), Time(0));
    let host = needing(Step::Wait(Wait::Host), json!({}));
    let stranger = Backend { id: "bob".into(), ..host.attempt("a").backend.clone() };
    assert_eq!(cancel(&host, Identity::default()), Ok(()));
    assert_eq!(cancel(&host, Identity { attempt: Some(uuid::Uuid::nil()), backend: None }), Err(Refusal::WrongAttempt));
    assert_eq!(cancel(&host, Identity { backend: Some(stranger), ..host.identity("a") }), Err(Refusal::WrongBackend));
    assert_eq!(cancel(&launched(), Identity::default()), Err(Refusal::WrongAttempt));
}

#[test]
fn reconciling_is_refused_for_the_living_the_accepted_and_a_failed_verification() {
    assert_eq!(launched().reconcile("a", Failed, true), Err(Refusal::Alive));
    assert_eq!(needing(Step::Done, json!({})).reconcile("a", Failed, true), Err(Refusal::AlreadyAccepted));
    assert_eq!(failed(json!({})).reconcile("a", Completed, true), Err(Refusal::FailureStands));
    assert!(matches!(failed(json!({})).reconcile("a", Blocked, true), Err(Refusal::WrongOutcome(_))));
}

#[test]
fn reconciling_moves_an_interrupted_verification_to_the_history() {
    let mut world = needing(Step::Wait(Wait::Process), json!({"maxAttempts": 1}));
    world.kill("a", Liveness::Unproved);
    assert_eq!((world.step("a"), world.settle("a")), (Step::Ask(Decision::Reconcile), Err(Refusal::NotProvedStopped)));
    world.reconcile("a", Completed, false).unwrap();
    let attempt = world.attempt("a");
    assert_eq!((attempt.status(), attempt.history[0].status, attempt.rounds()), (None, Status::Ambiguous, 0));
    assert_eq!(attempt.history[0].failure().unwrap(), "The verifier stopped before it finished.");
    assert!(attempt.result.is_some());
    assert_eq!(world.step("a"), Step::Act(Action::Verify));
}

#[test]
fn a_worker_whose_supervisor_died_is_settled_only_on_proof_and_costs_nothing() {
    let mut world = launched();
    assert_eq!(world.settle("a"), Err(Refusal::NotProvedStopped));
    world.kill("a", Liveness::Unproved);
    assert_eq!((world.step("a"), world.settle("a")), (Step::Ask(Decision::Reconcile), Err(Refusal::NotProvedStopped)));
    world.kill("a", Liveness::Stopped);
    assert_eq!(settled(&mut world), (Cancelled, Step::Ask(Decision::Vouch), 2));
    assert_eq!(world.attempt("a").reconciliations[0].witness, Witness::Runtime);
    assert_eq!((world.settle("a"), world.attempt("a").unfinished()), (Err(Refusal::NotRecordable), None));
}

#[test]
fn a_stopped_worker_pays_only_for_its_own_fault() {
    let unlaunched = Ending { pid: None, ..stopped(Stop::LauncherFailed) };
    let cases = [
        (stopped(Stop::Timeout), (Failed, Step::Ask(Decision::Vouch), 1)),
        (stopped(Stop::Interrupted), (Cancelled, Step::Ask(Decision::Vouch), 2)),
        (unlaunched, (Cancelled, Step::Act(Action::Retry), 2)),
    ];
    for (ending, expected) in cases {
        let mut world = launched();
        world.end_worker("a", receipt(ending, None)).unwrap();
        assert_eq!(settled(&mut world), expected);
    }
    let mut world = launched();
    world.end_worker("a", receipt(stopped(Stop::Lost), None)).unwrap();
    assert_eq!(world.step("a"), Step::Ask(Decision::Reconcile));
}

#[test]
fn a_cancelled_worker_is_waited_for_and_then_settled() {
    let mut world = launched();
    world.cancel("a").unwrap();
    assert_eq!(world.step("a"), Step::Wait(Wait::Process));
    world.exit("a", 0).unwrap();
    assert_eq!(settled(&mut world), (Cancelled, Step::Ask(Decision::Vouch), 1));
    assert_eq!(world.attempt("a").last_summary(), Some("Cancelled: Enough."));
}

#[test]
fn nexus_never_vouches_that_a_host_has_stopped() {
    let mut world = needing(Step::Wait(Wait::Host), json!({}));
    world.cancel("a").unwrap();
    assert_eq!((world.step("a"), world.settle("a")), (Step::Ask(Decision::Reconcile), Err(Refusal::NotProvedStopped)));
    world.reconcile("a", Completed, false).unwrap();
    world.begin_checks("a").unwrap();
    world.kill("a", Liveness::Stopped);
    assert_eq!(settled(&mut world), (Completed, Step::Act(Action::Verify), 1));
}

#[test]
fn a_hosts_attempt_is_never_refunded() {
    let mut world = needing(Step::Wait(Wait::Host), json!({}));
    world.reconcile("a", Failed, false).unwrap();
    world.cancel("a").unwrap();
    assert_eq!(world.step("a"), Step::Ask(Decision::ConfirmCancel));
    world.settle("a").unwrap();
    assert_eq!((world.step("a"), world.runs[0].attempts_left(0)), (Step::Act(Action::Retry), 1));
}

#[test]
fn a_blocked_worker_that_has_stopped_waits_without_a_slot() {
    let mut world = launched();
    world.exit("a", BLOCKED).unwrap();
    world.collect("a").unwrap();
    assert!(world.attempt("a").phase().is_active());
    assert_eq!(settled(&mut world), (Blocked, Step::Ask(Decision::Unblock), 1));
    assert!(!world.attempt("a").phase().is_active());
    world.release("a").unwrap();
    assert_eq!(world.step("a"), Step::Act(Action::Retry));
}

#[test]
fn a_check_that_timed_out_fails_the_attempt_and_an_interrupted_one_is_repeated() {
    let cases = [
        (Stop::Timeout, Verdict::Failed, (Failed, Step::Act(Action::Retry), 1)),
        (Stop::Interrupted, Verdict::Unfinished, (Completed, Step::Act(Action::Verify), 1)),
    ];
    for (stop, verdict, expected) in cases {
        let mut world = needing(Step::Wait(Wait::Process), json!({}));
        world.end_checks("a", Some(stop), false).unwrap();
        assert_eq!((world.verdict("a"), world.verify("a")), (verdict, Err(Refusal::NotVerifiable)));
        assert_eq!(settled(&mut world), expected);
    }
    let mut world = needing(Step::Wait(Wait::Process), json!({}));
    world.end_checks("a", Some(Stop::Lost), false).unwrap();
    assert_eq!(world.step("a"), Step::Ask(Decision::Reconcile));
}

#[test]
fn work_that_cannot_be_verified_is_failed_only_for_its_own_fault() {
    let mut world = needing(Step::Act(Action::Verify), json!({"artifacts": ["a/report"], "execution": worker()}));
    let missing = world.verify("a").unwrap_err();
    let mut fail = |why: &Refusal| world.change("a", |run, task, now| run.fail_unverifiable(task, why, now));
    assert_eq!(fail(&Refusal::Strays(Strays::none())), Err(Refusal::NotVerifiable));
    assert_eq!(fail(&Refusal::Unreadable { paths: Vec::new(), before: true }), Err(Refusal::NotVerifiable));
    assert_eq!((fail(&missing), fail(&missing)), (Ok(()), Err(Refusal::NotVerifiable)));
    assert_eq!(
        (world.step("a"), world.attempt("a").last_summary()),
        (Step::Act(Action::Retry), Some(&*missing.to_string()))
    );
}

#[test]
fn giving_up_on_work_does_not_undo_its_failure() {
    let mut never_checked = needing(Step::Wait(Wait::Host), json!({}));
    never_checked.release("a").unwrap();
    assert_eq!(never_checked.attempt("a").phase(), Phase::Cancelled);
    let given_up = Attempt { execution: Outcome::Cancelled, ..failed(json!({})).attempt("a").clone() };
    assert_eq!(given_up.phase(), Phase::Failed);
}

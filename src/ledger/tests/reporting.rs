use super::*;
use Outcome::{Ambiguous, Blocked, Cancelled, Completed, Failed, Running};

fn launched() -> World {
    needing(Step::Wait(Wait::Process), json!({"execution": worker()}))
}

#[test]
fn each_outcome_of_a_host_leads_to_its_need() {
    let cases = [
        (Completed, Step::Act(Action::Verify), Verdict::Unfinished, true),
        (Failed, Step::Act(Action::Retry), Verdict::Failed, true),
        (Blocked, Step::Ask(Decision::Unblock), Verdict::Unfinished, false),
        (Ambiguous, Step::Ask(Decision::Reconcile), Verdict::Unfinished, false),
    ];
    for (outcome, step, verdict, over) in cases {
        let mut world = needing(Step::Wait(Wait::Host), json!({}));
        world.record("a", outcome).unwrap();
        let attempt = world.attempt("a");
        assert_eq!((world.step("a"), world.verdict("a")), (step, verdict));
        assert_eq!((attempt.ended_at.is_some(), attempt.phase().is_active()), (over, !over));
        assert_eq!(attempt.result.is_some(), outcome == Completed);
        assert_eq!(attempt.blocked_request(), (outcome == Blocked).then_some("It is Blocked."));
        assert_eq!(attempt.last_summary(), Some(&*format!("It is {outcome:?}.")));
        assert_eq!(world.record("a", Completed).err(), (outcome != Blocked).then_some(Refusal::NotRecordable));
    }
}

#[test]
fn a_host_cannot_report_what_makes_no_sense() {
    let mut world = needing(Step::Wait(Wait::Host), json!({}));
    for outcome in [Running, Cancelled] {
        assert!(matches!(world.record("a", outcome), Err(Refusal::WrongOutcome(_))));
    }
    for (outcome, code, refused) in [(Completed, 1, true), (Completed, 0, false), (Failed, 1, false)] {
        let recorded = world.runs[0].clone().record(0, world.claim("a", outcome), Some(code), None, Time(0));
        assert_eq!(recorded.err(), refused.then_some(Refusal::CompletedWithError));
    }
    assert_eq!(launched().record("a", Completed), Err(Refusal::NeedsLaunch));
}

#[test]
fn a_host_is_known_by_handle_and_session_and_a_process_by_its_whole_backend() {
    type Forgery = fn(&mut Identity);
    let forgeries: [(Forgery, _); 5] = [
        (|it| it.attempt = None, Refusal::WrongAttempt),
        (|it| it.attempt = Some(uuid::Uuid::nil()), Refusal::WrongAttempt),
        (|it| it.backend = None, Refusal::WrongBackend),
        (|it| it.backend.as_mut().unwrap().id.push('2'), Refusal::WrongBackend),
        (|it| it.backend.as_mut().unwrap().session_id.push('2'), Refusal::WrongBackend),
    ];
    for (world, whole) in [(needing(Step::Wait(Wait::Host), json!({})), false), (launched(), true)] {
        let refusal = |forge: Forgery| {
            let mut identity = world.identity("a");
            forge(&mut identity);
            world.runs[0].identified(0, &identity).err()
        };
        forgeries.iter().for_each(|(forge, expected)| assert_eq!(refusal(*forge).as_ref(), Some(expected)));
        assert_eq!(refusal(|it| it.backend.as_mut().unwrap().owner_pid = Some(9)).is_some(), whole);
    }
}

#[test]
fn a_receipt_is_filed_once_and_collected_once() {
    let mut world = launched();
    assert_eq!(world.collect("a"), Err(Refusal::NoReceipt));
    world.exit("a", 0).unwrap();
    assert_eq!((world.exit("a", 1), world.step("a")), (Err(Refusal::WrongAttempt), Step::Act(Action::Collect)));
    assert_eq!(world.settle("a"), Err(Refusal::NotRecordable));
    world.collect("a").unwrap();
    assert_eq!(world.attempt("a").last_summary(), Some("The worker exited with code 0."));
    assert_eq!((world.collect("a"), world.step("a")), (Err(Refusal::NoReceipt), Step::Act(Action::Verify)));
    assert_eq!(needing(Step::Wait(Wait::Host), json!({})).collect("a"), Err(Refusal::NeedsHost));
}

#[test]
fn a_receipt_cannot_undo_a_cancellation_or_a_reconciliation() {
    let mut cancelled = needing(Step::Act(Action::Collect), json!({"execution": worker()}));
    let mut released = cancelled.clone();
    cancelled.cancel("a").unwrap();
    released.release("a").unwrap();
    assert_eq!((cancelled.collect("a"), released.collect("a")), (Err(Refusal::NoReceipt), Err(Refusal::NoReceipt)));

    let mut late = launched();
    late.kill("a", Liveness::Unproved);
    late.release("a").unwrap();
    late.end_worker("a", receipt(stopped(Stop::Lost), None)).unwrap();
    assert_eq!(late.attempt("a").execution, Cancelled);
}

#[test]
fn only_a_completed_receipt_is_refused_when_the_scope_has_changed() {
    for (code, refused) in [(0, true), (1, false)] {
        let mut world = launched();
        world.exit("a", code).unwrap();
        world.write("a/late", "edited");
        assert_eq!(world.collect("a").err(), refused.then(|| Refusal::ChangedSinceReceipt(strings(&["a/late"]))));
    }
}

#[test]
fn an_agent_that_was_turned_away_costs_no_attempt() {
    for (obstacle, left) in [(Some(Obstacle::Quota), 2), (Some(Obstacle::Approval), 1), (None, 1)] {
        let mut world = launched();
        world.end_worker("a", receipt(exit(1), Some(AgentReport { obstacle, ..AgentReport::default() }))).unwrap();
        assert_eq!(world.runs[0].attempts_left(0), left);
    }
}

#[test]
fn a_receipt_says_what_happened() {
    let agent = |completed, error: Option<&str>, obstacle| {
        Some(AgentReport { completed, error: error.map(Into::into), obstacle, ..AgentReport::default() })
    };
    let late = Ending { started_at: Time(5), ended_at: Time(45), ..stopped(Stop::Timeout) };
    let killed = Ending { signal: Some("SIGKILL".into()), ..Ending::default() };
    let unstarted = Ending { error: Some("not found".into()), ..Ending::default() };
    let cases = [
        (exit(0), None, Completed, "The worker exited with code 0."),
        (exit(3), None, Failed, "The worker exited with code 3."),
        (exit(BLOCKED), None, Blocked, "The worker exited with code 75."),
        (killed, None, Failed, "The worker was killed by SIGKILL."),
        (unstarted, None, Failed, "The worker could not be started: not found."),
        (late, agent(false, Some("cut off"), None), Ambiguous, "The worker timed out after 40 ms."),
        (stopped(Stop::OutputLimit), None, Ambiguous, "The worker printed more than outputLimitBytes."),
        (exit(0), agent(true, None, None), Completed, "The worker exited with code 0."),
        (exit(0), agent(false, None, None), Failed, "The agent exited without completing its turn."),
        (exit(2), agent(false, None, None), Failed, "The worker exited with code 2."),
        (exit(0), agent(false, Some("no credit"), None), Failed, "The agent failed: no credit"),
        (exit(0), agent(true, None, Some(Obstacle::Approval)), Blocked, "The worker exited with code 0."),
    ];
    for (ending, agent, outcome, sentence) in cases {
        let receipt = receipt(ending, agent);
        assert_eq!((receipt.outcome, &*receipt.describe()), (outcome, sentence));
    }
    assert!(!Ending { stop: Some(Stop::Timeout), ..exit(0) }.succeeded());
}

#[test]
fn only_a_completed_receipt_is_held_up_by_a_changed_protected_file() {
    for (code, is_collected) in [(0, false), (1, true), (BLOCKED, true)] {
        let mut world = needing(Step::Wait(Wait::Process), json!({"execution": worker()}));
        world.exit("a", code).unwrap();
        world.write("verifier", "v1");
        assert_eq!(world.step("a") == Step::Act(Action::Collect), is_collected);
        assert_eq!(world.collect("a").is_ok(), is_collected);
    }
}

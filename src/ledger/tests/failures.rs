//! What is said of an attempt that did not pass, and what is kept back.

use super::doubts::judged;
use super::git::inline;
use super::*;
use crate::plan::DoubtKind;

fn printing(ending: Ending) -> Ending {
    let captured = |text| Captured { text: Blob::of(text), ..Captured::default() };
    Ending { stdout: captured("out"), stderr: captured("err"), ..ending }
}

/// The reason, and then the output that goes with it.
fn failure(world: &World) -> Vec<String> {
    let Some(failure) = world.attempt("a").failure() else { return Vec::new() };
    [vec![failure.reason], failure.output.into_iter().map(|blob| inline(blob).to_owned()).collect()].concat()
}

#[test]
fn an_agents_output_is_shown_only_where_nothing_else_explains_its_failure() {
    let agent = |obstacle| Some(AgentReport { obstacle, ..AgentReport::default() });
    let failing = |agent| receipt(printing(exit(1)), agent);
    for (receipt, output) in [
        (failing(None), &["out", "err"][..]),
        (failing(agent(None)), &["err"]),
        (failing(agent(Some(Obstacle::Quota))), &[]),
        (Receipt { question: Some("Which port?".into()), ..failing(agent(None)) }, &[]),
        (receipt(printing(stopped(Stop::Interrupted)), agent(None)), &[]),
    ] {
        let mut world = needing(Step::Wait(Wait::Process), json!({"execution": worker()}));
        let reason = receipt.describe();
        world.end_worker("a", receipt).unwrap();
        assert_eq!(failure(&world), [&[reason.as_str()], output].concat());
    }
}

#[test]
fn a_timeout_stays_the_reason_once_it_is_settled_and_an_interruption_does_not() {
    for (stop, blames_the_check) in [(Stop::Timeout, true), (Stop::Interrupted, false)] {
        let mut world = needing(Step::Wait(Wait::Process), json!({}));
        world.end_checks("a", Some(stop), false).unwrap();
        let mut completed = world.clone();
        world.release("a").unwrap();
        assert_eq!(failure(&world)[0].starts_with("Check test"), blames_the_check);
        completed.reconcile("a", Outcome::Completed, false).unwrap();
        assert!(failure(&completed).is_empty());
    }
    assert!(failure(&needing(Step::Done, json!({"execution": worker()}))).is_empty());
}

#[test]
fn a_failure_that_later_work_caused_is_a_conflict_and_names_that_work() {
    let mut world = needing(Step::Act(Action::Verify), json!({"execution": worker(), "isolate": true}));
    let cause = Some(Cause::LaterWork(Conflict::in_checks(vec![id("b")])));
    world.check_finding("a", Findings { cause, ..Findings::of(exit(1)) });
    assert_eq!(world.attempt("a").phase(), Phase::Conflicted);
    let expected = "Check test exited with code 1. It passes by itself, but not together with the work of task b.";
    assert_eq!(failure(&world)[0], expected);
}

#[test]
fn a_hidden_checks_ending_keeps_how_it_ended_and_gives_away_nothing_that_it_printed() {
    let told = Ending {
        started_at: Time(1),
        ended_at: Time(2),
        signal: Some("SIGTERM".into()),
        stop: Some(Stop::Timeout),
        group_ended: true,
        launcher: strings(&["srun"]),
        ..exit(1)
    };
    let whole = Ending { error: Some("secret".into()), refused_write: Some("secret".into()), ..printing(told.clone()) };
    let concealed = whole.clone().concealed();
    assert_eq!(concealed.in_full(), &whole);
    assert!(concealed.error.as_ref().unwrap().contains("hidden"));
    assert_eq!(Ending { hidden: None, error: None, ..concealed }, told);

    assert!(exit(1).concealed().describe().starts_with("failed (it is hidden"));
    assert_eq!(exit(0).concealed().describe(), "exited with code 0");
}

#[test]
fn a_lost_program_is_said_to_have_stopped_only_with_proof() {
    assert!(stopped(Stop::Lost).describe().contains("not proved stopped"));
    assert!(Ending { proved_stopped: true, ..stopped(Stop::Lost) }.describe().contains("has been stopped"));
}

#[test]
fn findings_tell_a_plain_failure_from_one_that_says_nothing_of_the_work() {
    let kind = |it: Findings| [it.is_pass(), it.is_plain_failure(), it.was_cut_short(), it.was_stopped_by_nexus()];
    assert_eq!(kind(Findings::of(exit(0))), [true, false, false, false]);
    assert_eq!(kind(Findings::of(exit(1))), [false, true, false, false]);
    assert_eq!(kind(Findings::of(stopped(Stop::Timeout))), [false, false, true, false]);
    for stop in [Stop::Cancelled, Stop::Interrupted] {
        assert_eq!(kind(Findings::of(stopped(stop))), [false, false, true, true]);
    }
    assert_eq!(kind(Findings::default()), [false; 4]);
    for code in [0, 1] {
        let found = || Findings::of(exit(code));
        assert_eq!(kind(Findings { error: Some("No disk.".into()), ..found() }), [false; 4]);
        assert_eq!(kind(Findings { changed: strings(&["file"]), ..found() }), [false; 4]);
        assert_eq!(kind(Findings { overtaken: Some("Late.".into()), ..found() }), [false; 4]);
    }
}

#[test]
fn a_provider_turns_an_agent_away_for_any_obstacle_but_approval() {
    let execution = alone(json!({"execution": worker()})).task("a").execution.clone().unwrap();
    let turned_away = |obstacle| AgentReport { obstacle, ..AgentReport::default() }.turned_away(&execution);
    assert_eq!(turned_away(Some(Obstacle::Quota)).unwrap().provider, execution.provider());
    assert!(turned_away(Some(Obstacle::Approval)).is_none() && turned_away(None).is_none());
}

#[test]
fn an_agents_calls_are_counted_and_the_last_is_kept() {
    let mut report = AgentReport::default();
    report.note_tool_call("Read".into());
    report.note_tool_call("Edit".into());
    assert_eq!((report.tool_calls, report.last_action.as_deref()), (Some(2), Some("Edit")));
}

#[test]
fn checks_that_failed_in_company_need_a_run_alone_until_they_pass_without_doubt() {
    let mut world = needing(Step::Act(Action::Verify), json!({}));
    assert!(!world.attempt("a").needs_checks_alone());
    world.check_finding("a", Findings { disturbed: true, ..Findings::of(exit(1)) });
    for (doubts, is_needed) in [(&[DoubtKind::LostTests][..], true), (&[], false)] {
        world.check_finding("a", Findings { judgement: Some(judged("work", doubts)), ..Findings::of(exit(0)) });
        assert_eq!(world.attempt("a").needs_checks_alone(), is_needed);
    }
}

#[test]
fn a_check_is_flaky_only_if_nothing_else_can_have_differed() {
    let flaky = |world: &World| world.runs[0].flaky_check(0).map(ToString::to_string);
    let private = json!({"execution": worker(), "isolate": true});
    for (fields, overlapped, is_flaky) in [(private, false, true), (json!({}), true, true), (json!({}), false, false)] {
        let mut world = needing(Step::Act(Action::Verify), fields);
        world.check_finding("a", Findings { disturbed: true, overlapped, ..Findings::of(exit(1)) });
        assert_eq!(flaky(&world), None);
        let mut edited = world.clone();
        world.verify("a").unwrap();
        assert_eq!(flaky(&world), is_flaky.then(|| "test".to_owned()));
        edited.work("a", "mended");
        edited.verify("a").unwrap();
        assert_eq!(flaky(&edited), None);
    }
}

#[test]
fn work_that_needs_its_edits_outside_the_scope_waits_to_be_widened() {
    let mut world = needing(Step::Wait(Wait::Process), json!({"execution": worker(), "isolate": true}));
    assert_eq!((world.attempt("a").left_out(), world.runs[0].may_widen(0)), (None, Err(Refusal::NotVerifiable)));
    world.end_worker("a", Receipt { dropped: Blob::of("util"), ..receipt(exit(0), None) }).unwrap();
    world.collect("a").unwrap();
    assert_eq!(world.attempt("a").left_out(), Some(&Blob::of("util")));

    let mut checking = world.clone();
    checking.begin_checks("a").unwrap();
    assert_eq!(checking.runs[0].may_widen(0), Err(Refusal::NotVerifiable));

    let needed = vec!["util".parse().unwrap()];
    world.check_finding("a", Findings { cause: Some(Cause::EditsLeftOut(needed.clone())), ..Findings::of(exit(1)) });
    assert_eq!((world.step("a"), world.verdict("a")), (Step::Ask(Decision::Widen(needed)), Verdict::Unfinished));
    assert_eq!(world.runs[0].may_widen(0), Ok(()));
    assert_eq!(failed(json!({})).runs[0].may_widen(0), Err(Refusal::NothingPrivate));
}

#[test]
fn checks_that_were_overtaken_or_that_strays_decided_cost_nothing_and_are_run_again() {
    let overtaken = Findings { overtaken: Some("Late.".into()), ..Findings::of(exit(0)) };
    let strays = Findings { cause: Some(Cause::Strays(Strays::none())), ..Findings::of(exit(0)) };
    for findings in [overtaken.clone(), strays] {
        let mut world = needing(Step::Act(Action::Verify), json!({"maxAttempts": 1}));
        world.check_finding("a", findings);
        assert_eq!((world.step("a"), world.attempt("a").rounds()), (Step::Act(Action::Verify), 0));
    }

    // A check that may still be running must be seen to first.
    let mut world = needing(Step::Act(Action::Verify), json!({}));
    world.check_finding("a", Findings { checks: Findings::of(stopped(Stop::Lost)).checks, ..overtaken });
    assert_eq!(world.step("a"), Step::Ask(Decision::Reconcile));
}

//! Doubts, proofs, reviews and provisional work.

use super::*;
use crate::plan::{Digest, DoubtKind};

pub fn judged(work: &str, doubts: &[DoubtKind]) -> Judgement {
    let doubts = doubts.iter().map(|&kind| Doubt { kind, message: "Seen.".into() }).collect();
    Judgement { work: Digest::of(work), doubts, proof: Some(Proof::Proved), ..Judgement::default() }
}

pub fn reviewed(verdict: ReviewVerdict, judgement: Judgement) -> Judgement {
    let agent = Some(AgentReport { input_tokens: 100, ..AgentReport::default() });
    Judgement { review: Some(Review { verdict, answer: String::new(), ending: exit(0), agent }), ..judgement }
}

impl World {
    /// Takes `a` on until its checks pass with this judgement.
    pub fn pass_with(&mut self, judgement: Judgement) {
        self.reach("a", Step::Act(Action::Verify));
        self.pass_again_with(judgement);
    }

    fn pass_again_with(&mut self, judgement: Judgement) {
        self.check_finding("a", Findings { judgement: Some(judgement), ..Findings::of(exit(0)) });
    }

    fn waive(&mut self) -> Ruling {
        self.change("a", |run, task, now| run.waive_doubts(task, None, now))
    }

    fn doubt_kinds(&self) -> Vec<DoubtKind> {
        self.runs[0].standing_doubts(0).iter().map(|doubt| doubt.kind).collect()
    }
}

fn private() -> World {
    alone(json!({"execution": worker(), "isolate": true, "maxAttempts": 5}))
}

const CHANGED: DoubtKind = DoubtKind::ChangedTests;

#[test]
fn doubted_work_goes_back_once_and_then_waits_for_a_person() {
    let mut world = private();
    world.pass_with(judged("first", &[CHANGED]));
    assert_eq!((world.step("a"), world.doubt_kinds()), (Step::Act(Action::Retry), vec![CHANGED]));
    assert_eq!(world.runs[0].standing_doubts(0)[0].to_string(), "changed-tests: Seen.");
    assert!(world.accept("a").is_err());

    world.take_step("a");
    assert_eq!((world.doubt_kinds(), world.runs[0].open_doubts(0).len()), (vec![], 1));
    assert_eq!(world.waive(), Err(Refusal::NoCheckpoint));
    world.pass_with(judged("second", &[CHANGED]));
    assert_eq!(world.step("a"), Step::Ask(Decision::WeighDoubts));
}

#[test]
fn work_that_cannot_go_back_waits_at_once_and_allowing_its_doubts_frees_it() {
    for fields in [json!({"maxAttempts": 1}), json!({"idempotent": false})] {
        let mut world = alone(fields);
        world.pass_with(judged("work", &[CHANGED]));
        assert_eq!(world.step("a"), Step::Ask(Decision::WeighDoubts));
        world.set("a", "allow", json!(["changed-tests"])).unwrap();
        assert_eq!(world.step("a"), Step::Act(Action::Verify));
    }
}

#[test]
fn an_approval_covers_that_work_and_those_doubts_alone() {
    let mut world = private();
    world.pass_with(judged("work", &[CHANGED]));
    assert!(world.attempt("a").waived_doubts().is_empty());
    world.waive().unwrap();
    assert_eq!(world.attempt("a").waived_doubts().len(), 1);
    assert_eq!(world.waive(), Err(Refusal::NoCheckpoint));

    for (judgement, phase) in [
        (judged("work", &[CHANGED]), Phase::Publishing),
        (judged("other work", &[CHANGED]), Phase::Doubted),
        (judged("work", &[CHANGED, DoubtKind::LostTests]), Phase::Doubted),
    ] {
        let mut world = world.clone();
        world.pass_with(judgement);
        assert_eq!(world.attempt("a").phase(), phase);
    }
}

#[test]
fn a_judgement_is_reused_for_the_same_work_until_the_plan_changes_unless_it_was_approved() {
    let mut world = private();
    world.pass_with(judged("work", &[CHANGED]));
    let stands = |world: &World, work| world.runs[0].standing_judgement(0, Digest::of(work)).is_some();
    assert!(stands(&world, "work") && !stands(&world, "other work"));
    world.set("a", "objective", json!("Write it well.")).unwrap();
    assert!(!stands(&world, "work"));
    world.waive().unwrap();
    assert!(stands(&world, "work"));
}

#[test]
fn a_judgement_without_the_old_files_clears_no_doubt_that_needed_them() {
    let mut world = private();
    world.pass_with(judged("work", &[CHANGED, DoubtKind::DiscardsEdits]));
    let blind = |work| Judgement { proof: None, ..judged(work, &[]) };
    for (judgement, left) in
        [(blind("work"), vec![CHANGED]), (blind("other work"), vec![]), (judged("work", &[]), vec![])]
    {
        let mut world = world.clone();
        world.pass_again_with(judgement);
        assert_eq!(world.doubt_kinds(), left);
    }
}

#[test]
fn a_new_attempt_inherits_the_doubts_of_edits_that_stay_in_the_project() {
    for (mut world, inherited) in [(alone(json!({"execution": worker()})), vec![CHANGED]), (private(), vec![])] {
        world.pass_with(judged("first", &[CHANGED, DoubtKind::NoChange]));
        world.pass_with(judged("second", &[]));
        assert_eq!(world.doubt_kinds(), inherited);
    }
}

#[test]
fn a_hosts_explanation_is_added_once_and_only_to_the_current_attempt() {
    let mut world = alone(json!({}));
    world.pass_with(judged("work", &[CHANGED]));
    let attempt = world.attempt("a").id;
    let mut explain = |id| world.change("a", |run, task, now| run.explain_doubts(task, id, "Meant.".into(), now));
    assert_eq!([attempt, attempt].map(&mut explain), [Ok(()), Ok(())]);
    assert_eq!(explain(uuid::Uuid::nil()), Err(Refusal::WrongAttempt));
    assert_eq!(Vec::from_iter(world.runs[0].summaries(0)), ["Meant.", "It is Completed."]);
}

#[test]
fn a_reviewer_without_a_verdict_is_tried_again_and_the_worker_is_not() {
    let mut world = private();
    world.pass_with(reviewed(ReviewVerdict::Failed, judged("work", &[DoubtKind::Review])));
    assert_eq!(world.step("a"), Step::Ask(Decision::WeighDoubts));
    let choice = |driver: &Driver, world: &World| driver.choose(&world.runs[0], 0, &world.step("a"));
    let mut driver = Driver::new(Goal::Run, &world.runs[0]);
    assert_eq!(choice(&driver, &world), Some(Action::Verify));
    assert_eq!(choice(&Driver::new(Goal::Refresh, &world.runs[0]), &world), None);
    driver.count(&id("a"), Action::Verify);
    assert_eq!(choice(&driver, &world), None);

    let objection = reviewed(ReviewVerdict::Objected, judged("work", &[DoubtKind::Review]));
    world.pass_again_with(objection.clone());
    world.pass_again_with(objection.clone());
    assert_eq!((world.step("a"), world.attempt("a").reviews().len()), (Step::Act(Action::Retry), 2));
    world.pass_with(objection);
    assert_eq!(world.step("a"), Step::Ask(Decision::WeighDoubts));
    assert_eq!(choice(&Driver::new(Goal::Run, &world.runs[0]), &world), None);
}

#[test]
fn provisional_work_counts_only_once_it_has_passed_in_the_project() {
    let mut world = private();
    world.pass_with(Judgement { provisional: true, proof: Some(Proof::Unproved), ..judged("work", &[]) });
    assert_eq!((world.attempt("a").is_provisional(), world.runs[0].proof(0)), (false, Some(Proof::Unproved)));
    world.publish("a", &[]).unwrap();
    assert_eq!((world.attempt("a").is_provisional(), world.runs[0].proof(0)), (true, None));
    assert_eq!(world.step("a"), Step::Act(Action::Verify));
    assert_eq!(world.change("a", |run, task, _| run.withdraw(task, true)), Err(Refusal::NothingPrivate));

    let mut passing = world.clone();
    passing.verify("a").unwrap();
    assert_eq!(passing.step("a"), Step::Act(Action::Accept));

    world.write("a/out", BAD);
    world.verify("a").unwrap();
    assert_eq!(world.step("a"), Step::Act(Action::Withdraw));
    for (taken_out, step) in [(true, Step::Act(Action::Retry)), (false, Step::Ask(Decision::Repair))] {
        let mut world = world.clone();
        world.change("a", |run, task, _| run.withdraw(task, taken_out)).unwrap();
        assert_eq!(world.step("a"), step);
    }
}

#[test]
fn work_is_judged_only_until_it_is_published_or_accepted() {
    let mut published = private();
    published.reach("a", Step::Act(Action::Publish));
    assert!(published.attempt("a").is_to_be_judged());
    published.publish("a", &[]).unwrap();
    assert!(!published.attempt("a").is_to_be_judged());
    assert!(!needing(Step::Done, json!({})).attempt("a").is_to_be_judged());
}

#[test]
fn an_inherited_doubt_is_added_once_and_not_if_it_is_allowed() {
    let mut world = alone(json!({"execution": worker()}));
    world.pass_with(judged("first", &[CHANGED, DoubtKind::LostTests]));
    world.take_step("a");
    let mut allowing = world.clone();
    world.pass_with(judged("second", &[CHANGED]));
    assert_eq!(world.doubt_kinds(), [CHANGED, DoubtKind::LostTests]);

    allowing.set("a", "allow", json!(["lost-tests"])).unwrap();
    allowing.pass_with(judged("second", &[]));
    assert_eq!(allowing.doubt_kinds(), [CHANGED]);
}

#[test]
fn judging_the_same_edits_again_clears_their_doubts() {
    let mut world = alone(json!({"execution": worker()}));
    world.pass_with(judged("first", &[CHANGED]));
    world.pass_again_with(judged("mended", &[]));
    assert_eq!(world.step("a"), Step::Act(Action::Accept));
}

#[test]
fn an_earlier_failure_does_not_use_up_the_chance_to_answer_a_doubt() {
    let mut world = failed(json!({"execution": worker(), "maxAttempts": 3}));
    world.pass_with(judged("work", &[CHANGED]));
    assert_eq!(world.step("a"), Step::Act(Action::Retry));
}

#[test]
fn a_pass_that_nobody_judges_is_refused_while_a_doubt_is_open() {
    let mut world = private();
    world.pass_with(judged("work", &[CHANGED]));
    let start = VerificationStart { judges: false, ..world.examine("a") };
    let begun =
        world.judge("a", true, |run, task, at, now| run.begin_verification(task, start, Liveness::Stopped, at, now));
    assert_eq!(begun, Err(Refusal::Doubted));
}

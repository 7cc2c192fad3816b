use super::*;

#[test]
fn only_a_current_pass_is_accepted_and_only_once() {
    for step in [Step::Act(Action::Start), Step::Wait(Wait::Host), Step::Act(Action::Verify), Step::Wait(Wait::Process)]
    {
        assert_eq!(needing(step, json!({})).accept("a"), Err(Refusal::NoPass));
    }
    assert_eq!(failed(json!({})).accept("a"), Err(Refusal::NoPass));
    let mut world = needing(Step::Act(Action::Accept), json!({}));
    assert_eq!(world.verdict("a"), Verdict::Unfinished);
    world.work("a", "edited");
    assert_eq!((world.accept("a"), world.runs[0].accepted_count()), (Err(Refusal::Stale(files("a/out"))), 0));
    world.work("a", "good");
    assert_eq!((world.accept("a"), world.accept("a")), (Ok(()), Err(Refusal::AlreadyAccepted)));
    assert_eq!((world.runs[0].accepted_count(), world.history("a").accepted_at.is_some()), (1, true));
}

#[test]
fn an_approval_is_for_one_attempt_and_its_very_bytes() {
    let mut world = needing(Step::Act(Action::Verify), json!({"checkpoint": "review"}));
    assert_eq!(world.approve("a"), Err(Refusal::NoPass));
    world.verify("a").unwrap();
    assert_eq!(world.accept("a"), Err(Refusal::Unapproved("review".parse().unwrap())));
    assert_eq!((world.approve("a"), world.approve("a"), world.accept("a")), (Ok(()), Ok(()), Ok(())));
    assert_eq!(world.history("a").approvals.len(), 1);
    for (text, step) in [("edited", Step::Ask(Decision::Approve)), ("good", Step::Act(Action::Accept))] {
        world.work("a", text);
        world.verify("a").unwrap();
        assert_eq!(world.step("a"), step);
    }
    world.reject("a").unwrap();
    world.reach("a", Step::Act(Action::Verify));
    world.verify("a").unwrap();
    assert_eq!(world.step("a"), Step::Ask(Decision::Approve));
}

#[test]
fn a_checkpoint_that_passed_by_itself_is_no_approval_once_one_is_required() {
    let mut world = needing(Step::Act(Action::Accept), json!({"checkpoint": "auto"}));
    assert_eq!((world.approve("a"), world.accept("a")), (Err(Refusal::NoCheckpoint), Ok(())));
    assert_eq!(world.history("a").approvals[0].policy, crate::plan::Policy::Auto);
    world.set("a", "checkpoint", json!("review")).unwrap();
    assert_eq!((world.history("a").acceptance, world.step("a")), (Acceptance::Pending, Step::Ask(Decision::Approve)));
}

#[test]
fn rejected_work_can_only_be_retried() {
    for (step, attempts, granted) in [(Step::Act(Action::Accept), 2, 0), (Step::Done, 2, 0), (Step::Done, 1, 1)] {
        let mut world = needing(step, json!({"idempotent": false, "maxAttempts": attempts}));
        world.reject("a").unwrap();
        assert_eq!((world.history("a").granted, &*world.attempt("a").rejections[0].text), (granted, "Again."));
        assert_eq!((world.accept("a"), world.verify("a")), (Err(Refusal::NoPass), Err(Refusal::NotVerifiable)));
        assert_eq!((world.step("a"), world.verdict("a")), (Step::Act(Action::Retry), Verdict::Unfinished));
        assert_eq!(world.reject("a"), Err(Refusal::NotRejectable));
    }
}

#[test]
fn work_that_has_a_way_on_of_its_own_cannot_be_rejected() {
    assert_eq!(alone(json!({})).reject("a"), Err(Refusal::NotStarted));
    assert_eq!(failed(json!({})).reject("a"), Err(Refusal::NotRejectable));
    for step in [Step::Wait(Wait::Host), Step::Act(Action::Verify), Step::Wait(Wait::Process)] {
        assert_eq!(needing(step, json!({"maxAttempts": 1})).reject("a"), Err(Refusal::NotRejectable));
    }
}

#[test]
fn a_failure_that_a_person_has_answered_is_unfinished_work() {
    let mut world = failed(json!({"maxAttempts": 1}));
    world.reject("a").unwrap();
    assert_eq!(world.verdict("a"), Verdict::Unfinished);
    assert!([Verdict::Passed, Verdict::Unfinished, Verdict::Stale, Verdict::Failed].is_sorted());
}

#[test]
fn a_recorded_gate_lasts_until_a_task_or_the_plan_changes() {
    let mut rejected = needing(Step::Done, json!({}));
    rejected.gate("a").unwrap();
    let is_current = |world: &World| world.ask("a", |_, _, situation| situation.gate_is_current());
    assert!(is_current(&rejected));
    let mut amended = rejected.clone();
    rejected.reject("a").unwrap();
    amended.set("a", "maxAttempts", json!(3)).unwrap();
    assert!(!is_current(&rejected) && !is_current(&amended));
}

#[test]
fn removing_a_task_cannot_bring_an_old_gate_back() {
    let mut world = chain();
    world.finish();
    world.gate("a").unwrap();
    let whole_plan = world.sources[0].clone();
    world.amend(0, |plan| plan["tasks"] = json!([plan["tasks"][0]])).unwrap();
    world.amend(0, |plan| *plan = whole_plan).unwrap();
    world.finish();
    assert!(!world.ask("a", |_, _, situation| situation.gate_is_current()));
}

#[test]
fn a_run_whose_parts_disagree_is_not_coherent() {
    use std::sync::Arc;
    let damages: [fn(&mut Run); 4] = [
        |run| run.id = "other".parse().unwrap(),
        |run| run.tasks.swap(0, 1),
        |run| Arc::make_mut(&mut run.tasks[0]).acceptance = Acceptance::Accepted,
        |run| {
            let mut plan = json!(run.plan);
            plan["tasks"][0]["dependsOn"] = json!(["c"]);
            run.plan = serde_json::from_value(plan).unwrap();
        },
    ];
    for damage in damages {
        let mut run = chain().runs.remove(0);
        assert!(run.is_coherent());
        damage(&mut run);
        assert!(!run.is_coherent());
    }
}

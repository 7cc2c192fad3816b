use super::*;

fn private(goal: Step) -> World {
    needing(goal, json!({"execution": worker(), "isolate": true, "maxAttempts": 1}))
}

#[test]
fn private_work_is_no_evidence_until_it_is_published() {
    let mut world = private(Step::Act(Action::Verify));
    assert_eq!(world.publish("a", &[]), Err(Refusal::NothingPrivate));
    world.verify("a").unwrap();
    assert!(world.attempt("a").phase().is_active() && world.runs[0].verification(0).unwrap().isolated);
    assert_eq!((world.step("a"), world.accept("a")), (Step::Act(Action::Publish), Err(Refusal::NoPass)));
    assert_eq!((world.release("a"), world.apply("a")), (Err(Refusal::Alive), Err(Refusal::Alive)));
    assert_eq!(world.settle("a"), Err(Refusal::NotRecordable));
    world.publish("a", &[]).unwrap();
    assert_eq!((world.step("a"), world.apply("a")), (Step::Act(Action::Accept), Err(Refusal::NothingPrivate)));
    assert!(world.history("a").left.len() == 1 && !world.history("a").has_unaccepted_work_in_place());
}

#[test]
fn a_conflict_is_settled_by_verifying_again_or_by_applying() {
    let mut world = private(Step::Act(Action::Publish));
    world.publish("a", &["a/out"]).unwrap();
    assert_eq!((world.step("a"), world.accept("a")), (Step::Act(Action::Verify), Err(Refusal::NoPass)));
    let mut again = world.clone();
    again.verify("a").unwrap();
    assert_eq!(again.step("a"), Step::Act(Action::Publish));

    world.apply("a").unwrap();
    assert_eq!((world.step("a"), &world.attempt("a").place), (Step::Act(Action::Verify), &Place::Applied));
    world.verify("a").unwrap();
    assert!(world.history("a").has_unaccepted_work_in_place() && !world.runs[0].verification(0).unwrap().isolated);
}

#[test]
fn failed_private_work_that_a_person_applies_is_theirs_to_mend() {
    let mut world = failed(json!({"execution": worker(), "isolate": true, "maxAttempts": 1}));
    world.apply("a").unwrap();
    world.verify("a").unwrap();
    assert_eq!(world.step("a"), Step::Ask(Decision::Repair));
    world.finish();
    assert_eq!(world.history("a").attempts.len(), 1);
}

#[test]
fn applying_needs_a_stopped_worker_and_a_free_scope() {
    assert_eq!(private(Step::Act(Action::Start)).apply("a"), Err(Refusal::NotStarted));
    let mut world = private(Step::Wait(Wait::Process));
    assert_eq!(world.apply("a"), Err(Refusal::Alive));
    world.kill("a", Liveness::Unproved);
    assert_eq!(world.apply("a"), Err(Refusal::NotProvedStopped));
    world.kill("a", Liveness::Stopped);
    assert_eq!(world.clone().apply("a"), Ok(()));
    world.release("a").unwrap();
    world.create(plan("two", vec![task("x", json!({"scope": ["a"]}))]));
    world.start("x").unwrap();
    assert_eq!(holder(world.apply("a")), Some("x".into()));
}

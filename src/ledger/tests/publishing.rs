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

#[test]
fn work_has_landed_once_it_is_in_the_project_and_has_passed_or_been_taken_over() {
    let state = |world: &World| (world.attempt("a").has_landed(), world.attempt("a").is_at_rest_in_project());
    assert_eq!(state(&needing(Step::Act(Action::Verify), json!({}))), (false, false));

    let mut private = needing(Step::Act(Action::Verify), json!({"execution": worker(), "isolate": true}));
    let mut applied = private.clone();
    private.verify("a").unwrap();
    assert_eq!((state(&private), private.attempt("a").landed), ((false, false), None));
    assert_eq!(private.settle("a"), Err(Refusal::NotRecordable));
    applied.apply("a").unwrap();
    assert_eq!(state(&applied), (true, true));

    let mut world = needing(Step::Act(Action::Accept), json!({}));
    assert_eq!(state(&world), (true, true));
    let mut sent_back = world.clone();
    sent_back.reject("a").unwrap();
    assert_eq!(state(&sent_back), (false, false));
    world.write("a/out", "edited");
    world.begin_checks("a").unwrap();
    assert_eq!(state(&world), (true, false));
}

use super::*;

fn private(goal: Need) -> World {
    needing(goal, json!({"execution": worker(), "isolate": true, "maxAttempts": 1}))
}

#[test]
fn private_work_is_no_evidence_until_it_is_published() {
    let mut world = private(Need::Verify);
    assert_eq!(world.publish("a", &[]), Err(Refusal::NothingPrivate));
    world.verify("a").unwrap();
    assert!(world.attempt("a").is_active() && world.runs[0].verification(0).unwrap().isolated);
    assert_eq!((world.need("a"), world.accept("a")), (Need::Publish, Err(Refusal::NoPass)));
    assert_eq!((world.release("a"), world.apply("a")), (Err(Refusal::Alive), Err(Refusal::Alive)));
    assert_eq!(world.settle("a"), Err(Refusal::NotRecordable));
    world.publish("a", &[]).unwrap();
    assert_eq!((world.need("a"), world.apply("a")), (Need::Accept, Err(Refusal::NothingPrivate)));
    assert!(world.history("a").delivery.is_some() && !world.runs[0].minds_strays(0));
}

#[test]
fn a_conflict_is_settled_by_verifying_again_or_by_applying() {
    let mut world = private(Need::Publish);
    world.publish("a", &["a/out"]).unwrap();
    assert_eq!((world.need("a"), world.accept("a")), (Need::Resolve(strings(&["a/out"])), Err(Refusal::NoPass)));
    let mut again = world.clone();
    again.verify("a").unwrap();
    assert_eq!(again.need("a"), Need::Publish);

    world.apply("a").unwrap();
    assert_eq!((world.need("a"), &world.attempt("a").place), (Need::Verify, &Place::Applied));
    world.verify("a").unwrap();
    assert!(world.runs[0].minds_strays(0) && !world.runs[0].verification(0).unwrap().isolated);
}

#[test]
fn failed_private_work_that_a_person_applies_is_theirs_to_mend() {
    let mut world = failed(json!({"execution": worker(), "isolate": true, "maxAttempts": 1}));
    world.apply("a").unwrap();
    world.verify("a").unwrap();
    assert_eq!(world.need("a"), Need::Repair);
    world.finish();
    assert_eq!(world.history("a").attempts.len(), 1);
}

#[test]
fn applying_needs_a_stopped_worker_and_a_free_scope() {
    assert_eq!(private(Need::Start).apply("a"), Err(Refusal::NotStarted));
    let mut world = private(Need::Finish);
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

use super::*;

fn sharer(id: &str, dependencies: &[&str]) -> Value {
    task(id, json!({"shared": ["lock"], "dependsOn": dependencies}))
}

/// `a` and `b` in one run, and `x` in another.
fn sharers() -> World {
    let mut world = World::of(vec![sharer("a", &[]), sharer("b", &[])]);
    world.create(plan("two", vec![sharer("x", &[])]));
    world
}

#[test]
fn a_shared_path_is_held_until_the_attempt_has_been_verified() {
    let mut world = sharers();
    for step in [Step::Wait(Wait::Host), Step::Act(Action::Verify), Step::Wait(Wait::Process)] {
        world.reach("a", step);
        assert_eq!(["b", "x"].map(|id| holder(world.start(id))), [Some("a".into()), Some("a".into())]);
    }
    world.reach("a", Step::Act(Action::Accept));
    assert_eq!(world.start("x"), Ok(()));
}

#[test]
fn finished_work_keeps_its_turn_while_all_upstream_is_accepted() {
    let mut world = World::of(vec![task("a", json!({})), sharer("b", &["a"]), sharer("c", &[])]);
    world.reach("a", Step::Done);
    world.reach("b", Step::Act(Action::Verify));
    assert_eq!(holder(world.start("c")), Some("b".into()));
}

#[test]
fn a_shared_path_is_evidence_for_the_last_task_that_passed_with_it() {
    for order in [["a", "b", "x"], ["x", "b", "a"], ["a", "x", "b"]] {
        let mut world = sharers();
        order.iter().for_each(|id| world.reach(id, Step::Done));
        world.write("lock", "edited");
        assert_eq!(order.map(|id| world.stale(id)), [None, None, Some(files("lock"))]);
    }
}

#[test]
fn a_held_path_stales_nobody_and_a_retry_takes_it_back() {
    let mut world = World::of(vec![sharer("a", &[]), sharer("b", &["a"])]);
    world.reach("a", Step::Done);
    world.reach("b", Step::Act(Action::Verify));
    world.work("b", BAD);
    assert_eq!(world.stale("a"), None);
    world.verify("b").unwrap();
    assert_eq!(world.stale("a"), Some(files("lock")));
    assert_eq!((world.start("b"), world.stale("a")), (Ok(()), None));
}

#[test]
fn checks_wait_for_whoever_is_writing_a_shared_path() {
    let mut world = sharers();
    world.reach("a", Step::Done);
    world.start("x").unwrap();
    world.write("a/out", "formatted");
    assert_eq!(holder(world.verify("a")), Some("x".into()));
}

#[test]
fn work_that_waits_for_a_stale_dependency_does_not_keep_it_from_being_verified() {
    let mut world = World::of(vec![sharer("a", &[]), sharer("b", &["a"])]);
    world.reach("a", Step::Done);
    world.reach("b", Step::Act(Action::Verify));
    world.write("a/out", "formatted");
    world.finish();
    assert_eq!(world.history("b").attempts.len(), 1);
}

#[test]
fn work_that_waits_for_a_task_upstream_does_not_keep_it_from_being_redone() {
    let mut world = World::of(vec![sharer("a", &[]), task("b", json!({"dependsOn": ["a"]})), sharer("c", &["b"])]);
    world.reach("a", Step::Done);
    world.reach("b", Step::Done);
    world.reach("c", Step::Act(Action::Verify));
    world.reject("a").unwrap();
    world.finish();
}

#[test]
fn two_finished_attempts_that_share_a_path_do_not_wait_for_each_other() {
    let mut world = sharers();
    world.start("a").unwrap();
    world.record("a", Outcome::Failed).unwrap();
    world.reach("x", Step::Act(Action::Verify));
    world.reconcile("a", Outcome::Completed, false).unwrap();
    world.finish();
}

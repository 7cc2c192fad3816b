use super::*;

fn may_open(world: &World, kind: BackendKind, retry: bool) -> Ruling {
    world.ask("a", |run, task, situation| run.may_open(task, kind, retry, situation))
}

#[test]
fn an_attempt_opens_running_with_its_deadline() {
    let mut world = alone(json!({"deadlineMs": 500}));
    assert_eq!((world.step("a"), world.verdict("a")), (Step::Act(Action::Start), Verdict::Unfinished));
    world.start("a").unwrap();
    let attempt = world.attempt("a");
    assert_eq!((attempt.execution, attempt.ended_at, &attempt.place), (Outcome::Running, None, &Place::InPlace));
    assert_eq!(attempt.deadline, Time(attempt.started_at.0 + 500));
    assert_eq!((world.step("a"), world.runs[0].attempts_left(0)), (Step::Wait(Wait::Host), 1));
}

#[test]
fn the_backend_must_be_of_the_tasks_kind_before_anything_else() {
    assert_eq!(may_open(&needing(Step::Done, json!({})), BackendKind::Process, true), Err(Refusal::NeedsHost));
    assert_eq!(may_open(&alone(json!({"execution": worker()})), BackendKind::Host, true), Err(Refusal::NeedsLaunch));
}

#[test]
fn start_is_for_the_first_attempt_and_retry_for_one_that_went_wrong() {
    let mut world = alone(json!({}));
    assert_eq!(may_open(&world, BackendKind::Host, true), Err(Refusal::NotStarted));
    for step in
        [Step::Wait(Wait::Host), Step::Act(Action::Verify), Step::Wait(Wait::Process), Step::Act(Action::Accept)]
    {
        world.reach("a", step);
        assert_eq!(may_open(&world, BackendKind::Host, false), Err(Refusal::AlreadyStarted));
        assert_eq!(world.start("a"), Err(Refusal::NotRetryable));
    }
    world.accept("a").unwrap();
    assert_eq!(world.start("a"), Err(Refusal::AlreadyAccepted));
}

#[test]
fn a_failed_attempt_that_is_being_cancelled_cannot_be_retried() {
    let mut world = failed(json!({}));
    world.cancel("a").unwrap();
    assert_eq!(world.start("a"), Err(Refusal::NotRetryable));
}

#[test]
fn a_task_that_is_not_idempotent_needs_the_last_reconciliation_to_vouch_for_it() {
    let mut world = failed(json!({"idempotent": false}));
    assert_eq!((world.start("a"), world.step("a")), (Err(Refusal::RetryUnsafe), Step::Ask(Decision::Vouch)));
    for (safe, step) in
        [(true, Step::Act(Action::Retry)), (false, Step::Ask(Decision::Vouch)), (true, Step::Act(Action::Retry))]
    {
        world.reconcile("a", Outcome::Failed, safe).unwrap();
        assert_eq!(world.step("a"), step);
    }
    world.start("a").unwrap();
    assert_eq!(world.history("a").acceptance, Acceptance::Pending);
}

#[test]
fn attempts_run_out_until_a_person_grants_one_more() {
    for (idempotent, refusal) in [(true, Refusal::NoAttemptsLeft), (false, Refusal::RetryUnsafe)] {
        let mut world = failed(json!({"maxAttempts": 1, "idempotent": idempotent}));
        for granted in 1..4 {
            assert_eq!((world.start("a"), world.step("a")), (Err(refusal.clone()), Step::Ask(Decision::GrantAttempt)));
            world.reject("a").unwrap();
            assert_eq!((world.history("a").granted, world.runs[0].attempts_left(0)), (granted, 1));
            world.start("a").unwrap();
            world.record("a", Outcome::Failed).unwrap();
        }
    }
}

#[test]
fn dependencies_come_before_capacity_and_capacity_before_resources() {
    let free = |name| task(name, json!({}));
    let mut world = World::of(vec![free("a"), task("b", json!({"dependsOn": ["a"]})), free("c"), free("d")]);
    world.start("c").unwrap();
    world.start("d").unwrap();
    world.write("verifier", "v1");
    assert_eq!(world.step("b"), Step::Wait(Wait::Dependency(id("a"))));
    assert_eq!(world.step("a"), Step::Wait(Wait::Slot));
    world.record("d", Outcome::Blocked).unwrap();
    assert_eq!(world.start("a"), Err(Refusal::Capacity));
    world.record("d", Outcome::Completed).unwrap();
    assert_eq!(world.step("a"), Step::Ask(Decision::Repin(strings(&["verifier"]))));
}

#[test]
fn a_stale_dependency_holds_up_its_dependents() {
    let mut world = chain();
    world.reach("a", Step::Done);
    world.write("a/out", "edited");
    assert_eq!(world.start("b"), Err(Refusal::Stale(upstream("a", files("a/out")))));
}

#[test]
fn an_active_attempt_owns_its_scope_against_other_runs_however_it_is_spelt() {
    for (scope, clashes) in [("a", true), ("A/deep", true), ("ab", false)] {
        let mut world = needing(Step::Wait(Wait::Host), json!({}));
        world.create(plan("two", vec![task("x", json!({"scope": [scope]}))]));
        assert_eq!(holder(world.clone().start("x")), clashes.then(|| "a".into()), "{scope}");
        world.record("a", Outcome::Completed).unwrap();
        world.start("x").unwrap();
        assert_eq!(holder(world.verify("a")), clashes.then(|| "x".into()), "{scope}");
    }
}

#[test]
fn nothing_opens_on_files_that_nobody_looked_at() {
    let run = &alone(json!({})).runs[0];
    let blind = Situation::new(run, &Facts::default(), &[], None);
    assert_eq!(run.may_open(0, BackendKind::Host, false, &blind), Err(Refusal::Stale(Stale::Unobserved)));
}

use super::*;

const GOALS: [Goal; 4] = [Goal::Run, Goal::Done, Goal::Claim, Goal::Refresh];

fn choice(driver: &Driver, world: &World) -> Option<Action> {
    driver.choose(&world.runs[0], 0, &world.step("a"))
}

/// The goals whose drivers take an action for the task `a` now.
fn takers(world: &World) -> Vec<Goal> {
    GOALS.into_iter().filter(|&goal| choice(&Driver::new(goal, &world.runs[0]), world).is_some()).collect()
}

#[test]
fn each_command_takes_only_the_steps_that_serve_its_goal() {
    assert_eq!(takers(&alone(json!({}))), [Goal::Claim]);
    assert_eq!(takers(&alone(json!({"execution": worker()}))), [Goal::Run]);
    assert_eq!(takers(&needing(Step::Act(Action::Verify), json!({}))), [Goal::Run, Goal::Done]);
    assert_eq!(takers(&needing(Step::Act(Action::Accept), json!({}))), [Goal::Run, Goal::Done]);
    assert_eq!(takers(&failed(json!({}))), [Goal::Done, Goal::Claim]);
    assert_eq!(takers(&failed(json!({"idempotent": false}))), []);

    let mut world = needing(Step::Ask(Decision::Approve), json!({"checkpoint": "review"}));
    assert_eq!(takers(&world), []);
    world.approve("a").unwrap();
    assert_eq!(takers(&world), [Goal::Run, Goal::Done, Goal::Claim]);
    world.accept("a").unwrap();
    world.write("a/out", "edited");
    assert_eq!(takers(&world), [Goal::Run, Goal::Done, Goal::Refresh]);
}

#[test]
fn every_command_that_runs_checks_gives_the_free_repeat_and_gives_it_once() {
    let mut world = needing(Step::Act(Action::Verify), json!({"maxAttempts": 1}));
    world.work("a", BAD);
    world.begin_checks("a").unwrap();
    world.end_checks("a", None, true).unwrap();
    assert_eq!(world.step("a"), Step::Act(Action::Repeat));
    assert_eq!(takers(&world), [Goal::Run, Goal::Done, Goal::Refresh]);
    world.begin_checks("a").unwrap();
    world.end_checks("a", None, true).unwrap();
    assert_eq!(world.step("a"), Step::Ask(Decision::GrantAttempt));
}

#[test]
fn checks_have_company_if_any_task_used_the_project_while_they_ran() {
    let mut world = needing(Step::Act(Action::Verify), json!({}));
    world.create(plan("two", vec![task("x", json!({}))]));
    world.begin_checks("a").unwrap();
    let had_company = |world: &World| world.runs[0].had_company(0, &world.others(&world.runs[0]));
    assert!(!had_company(&world));
    world.start("x").unwrap();
    assert!(had_company(&world));
    world.release("x").unwrap();
    assert!(had_company(&world));

    world.kill("a", Liveness::Stopped);
    world.begin_checks("a").unwrap();
    assert!(!had_company(&world));
}

#[test]
fn what_a_person_may_have_mended_is_checked_once_for_each_command() {
    let mut world = needing(Step::Done, json!({}));
    world.write("a/out", BAD);
    world.verify("a").unwrap();
    let mut driver = Driver::new(Goal::Refresh, &world.runs[0]);
    assert_eq!(choice(&driver, &world), Some(Action::Verify));
    driver.count(&id("a"), Action::Verify);
    assert_eq!(choice(&driver, &world), None);
}

#[test]
fn a_cancellation_binds_the_run_that_was_at_work_whatever_the_time_says() {
    let mut world = needing(Step::Wait(Wait::Process), json!({"execution": worker()}));
    let at_work = Driver::new(Goal::Run, &world.runs[0]);
    let identity = world.identity("a");
    world.change("a", |run, task, _| run.cancel(task, &identity, "Enough.".into(), Time(i64::MAX))).unwrap();
    world.kill("a", Liveness::Stopped);
    world.settle("a").unwrap();
    assert_eq!(choice(&at_work, &world), None);
    assert_eq!(choice(&Driver::new(Goal::Run, &world.runs[0]), &world), Some(Action::Retry));
}

#[test]
fn accepted_work_is_redone_only_once_a_person_sends_it_back() {
    let timed_out = |world: &mut World| {
        world.end_checks("a", Some(Stop::Timeout), false).unwrap();
        world.settle("a").unwrap();
    };
    let cancelled = |world: &mut World| {
        let identity = world.identity("a");
        world.change("a", |run, task, now| run.cancel(task, &identity, "Enough.".into(), now)).unwrap();
        world.kill("a", Liveness::Stopped);
        world.settle("a").unwrap();
    };
    let released = |world: &mut World| {
        world.kill("a", Liveness::Unproved);
        world.release("a").unwrap();
    };
    for end in [timed_out, cancelled, released] {
        let mut world = needing(Step::Done, json!({"execution": worker()}));
        world.write("a/out", "a person's edit");
        world.begin_checks("a").unwrap();
        end(&mut world);
        assert_eq!(world.step("a"), Step::Ask(Decision::Repair));

        let mut sent_back = world.clone();
        sent_back.reject("a").unwrap();
        assert_eq!(sent_back.step("a"), Step::Act(Action::Retry));

        assert_eq!(choice(&Driver::new(Goal::Refresh, &world.runs[0]), &world), Some(Action::Verify));
        world.finish();
        assert_eq!(world.history("a").attempts.len(), 1);
    }
}

#[test]
fn a_command_takes_each_kind_of_action_only_so_often() {
    let mut stale = needing(Step::Done, json!({}));
    stale.write("a/out", "edited");
    let cases = [
        (alone(json!({"execution": worker()})), Action::Start, 20),
        (needing(Step::Act(Action::Verify), json!({})), Action::Verify, 20),
        (stale, Action::VerifyAgain, 2),
    ];
    for (world, action, most) in cases {
        let mut driver = Driver::new(Goal::Run, &world.runs[0]);
        for _ in 0..most {
            assert_eq!(choice(&driver, &world), Some(action));
            assert!(driver.will_run_program(&world.runs[0], 0, &world.step("a")));
            driver.count(&id("a"), action);
        }
        assert_eq!((choice(&driver, &world), driver.has_verified(&id("a"))), (None, action != Action::Start));
        assert!(!driver.will_run_program(&world.runs[0], 0, &world.step("a")));
        driver.uncount(&id("a"), action);
        assert_eq!(choice(&driver, &world), Some(action));
    }
}

#[test]
fn an_interrupted_command_only_settles() {
    let mut world = alone(json!({"execution": worker()}));
    let mut driver = Driver::new(Goal::Run, &world.runs[0]);
    driver.wind_down();
    assert_eq!(choice(&driver, &world), None);
    world.start("a").unwrap();
    world.kill("a", Liveness::Stopped);
    assert_eq!(choice(&driver, &world), Some(Action::Settle));
}

#[test]
fn refresh_accepts_only_what_was_accepted_before() {
    let mut world = needing(Step::Act(Action::Accept), json!({}));
    let accepts = |goal, world: &World| Driver::new(goal, &world.runs[0]).accepts(&world.runs[0], 0);
    assert!(accepts(Goal::Run, &world) && !accepts(Goal::Refresh, &world));
    world.accept("a").unwrap();
    assert!(accepts(Goal::Refresh, &world));
}

#[test]
fn done_opens_a_repair_only_for_work_that_failed_its_checks() {
    let mut world = needing(Step::Wait(Wait::Host), json!({}));
    world.record("a", Outcome::Failed).unwrap();
    assert_eq!(takers(&world), [Goal::Claim]);

    let mut world = needing(Step::Act(Action::Accept), json!({}));
    world.reject("a").unwrap();
    assert_eq!(takers(&world), [Goal::Claim]);
}

#[test]
fn a_cancellation_from_before_a_command_began_does_not_bind_it() {
    let mut world = needing(Step::Wait(Wait::Process), json!({"execution": worker()}));
    world.cancel("a").unwrap();
    let later = Driver::new(Goal::Run, &world.runs[0]);
    world.kill("a", Liveness::Stopped);
    world.settle("a").unwrap();
    assert_eq!(choice(&later, &world), Some(Action::Retry));
}

#[test]
fn a_neighbour_that_only_finished_or_works_in_private_is_no_company() {
    let private = json!({"execution": worker(), "isolate": true});
    let mut world = World::of(vec![task("a", json!({})), task("b", private), task("c", json!({}))]);
    world.reach("c", Step::Done);
    world.start("a").unwrap();
    world.reach("a", Step::Wait(Wait::Process));
    world.reach("b", Step::Act(Action::Verify));
    assert!(!world.runs[0].had_company(0, &[]));
    world.verify("b").unwrap();
    assert!(world.runs[0].had_company(0, &[]));
}

#[test]
fn a_run_keeps_the_tick_of_its_first_commit() {
    let mut world = alone(json!({}));
    world.start("a").unwrap();
    assert_eq!((world.runs[0].created, world.runs[0].clock), (Tick(1), Tick(2)));
}

#[test]
fn a_worker_that_waits_for_another_task_is_still_going_to_be_started() {
    let world = World::of(vec![task("a", json!({})), task("b", json!({"dependsOn": ["a"], "execution": worker()}))]);
    let will_run = |goal| Driver::new(goal, &world.runs[0]).will_run_program(&world.runs[0], 1, &world.step("b"));
    assert!(will_run(Goal::Run) && !will_run(Goal::Refresh));
}

//! Questions, answers, granted retries, and the list of all that is in a task's way.

use super::*;

fn tell(world: &mut World) -> Ruling {
    world.change("a", |run, task, now| run.tell(task, "Port 80.".into(), now))
}

fn grant_retry(world: &mut World) -> Ruling {
    world.change("a", |run, task, _| run.grant_retry(task))
}

#[test]
fn a_question_costs_no_attempt_and_its_answer_lets_the_task_go_on() {
    let mut world = needing(Step::Wait(Wait::Host), json!({"maxAttempts": 1, "idempotent": false}));
    tell(&mut world).unwrap();
    assert_eq!((world.step("a"), world.runs[0].open_question(0)), (Step::Wait(Wait::Host), None));

    let identity = world.identity("a");
    world.change("a", |run, task, now| run.ask(task, identity, "Which port?".into(), now)).unwrap();
    assert_eq!((world.step("a"), world.runs[0].open_question(0)), (Step::Ask(Decision::Unblock), Some("Which port?")));
    tell(&mut world).unwrap();
    assert_eq!((world.step("a"), world.history("a").granted), (Step::Act(Action::Retry), 0));
    assert_eq!(world.history("a").guidance[1].question.as_deref(), Some("Which port?"));

    world.finish();
    assert_eq!(tell(&mut world), Err(Refusal::AlreadyAccepted));
    world.runs[0].undo(&[0], Time(0));
    assert_eq!(tell(&mut world), Err(Refusal::Undone));
}

#[test]
fn a_person_grants_one_more_try_to_a_failed_task_only() {
    assert_eq!(grant_retry(&mut needing(Step::Wait(Wait::Host), json!({}))), Err(Refusal::NotRetryable));
    assert_eq!(grant_retry(&mut needing(Step::Done, json!({}))), Err(Refusal::AlreadyAccepted));

    let mut world = failed(json!({"maxAttempts": 1, "idempotent": false}));
    assert_eq!([grant_retry(&mut world), grant_retry(&mut world)], [Ok(()), Ok(())]);
    assert_eq!((world.step("a"), world.runs[0].attempts_left(0)), (Step::Act(Action::Retry), 1));
}

fn blockers(world: &World, id: &str) -> Vec<&'static str> {
    let name = |blocker| match blocker {
        Blocker::ChangedResources(_) => "resources",
        Blocker::Held(_) => "held",
        Blocker::NoSlot => "slot",
        Blocker::NoAttemptsLeft => "attempts",
        Blocker::Strays(_) => "strays",
        Blocker::Approval => "approval",
        Blocker::Trial(_) => "trial",
    };
    world.ask(id, Run::blockers).into_iter().map(name).collect()
}

#[test]
fn all_that_is_in_a_tasks_way_is_listed() {
    let mut world = failed(json!({"maxAttempts": 1, "checkpoint": "review"}));
    world.write("verifier", "edited");
    assert_eq!(blockers(&world, "a"), ["resources", "attempts", "approval"]);
    world.runs[0].undo(&[0], Time(0));
    assert!(blockers(&world, "a").is_empty());

    let mut world = needing(Step::Ask(Decision::Approve), json!({"checkpoint": "review"}));
    world.approve("a").unwrap();
    assert!(blockers(&world, "a").is_empty());
    assert!(blockers(&alone(json!({"checkpoint": "auto"})), "a").is_empty());

    let mut world = needing(Step::Done, json!({}));
    world.write("verifier", "edited");
    assert_eq!(blockers(&world, "a"), ["resources"]);
}

#[test]
fn a_dependency_is_unmet_until_it_is_accepted_and_again_when_it_is_stale() {
    let mut world = chain();
    assert_eq!(world.ask("c", Run::unmet_dependencies), [1]);
    world.finish();
    assert!(world.ask("c", Run::unmet_dependencies).is_empty());
    world.write("a/out", "edited");
    assert_eq!(world.ask("c", Run::unmet_dependencies), [1]);
}

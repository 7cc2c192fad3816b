//! Which agent works and reviews, and what they may use.

use super::doubts::{judged, reviewed};
use super::*;
use crate::plan::Digest;

fn with_budget(budget: Value) -> World {
    let mut world = World::default();
    world.create(
        json!({"id": "one", "budget": budget, "tasks": [task("a", json!({"execution": worker(), "maxAttempts": 5}))]}),
    );
    world
}

fn fail_having_used(world: &mut World, tokens: u64, cost: f64) {
    world.start("a").unwrap();
    let agent = AgentReport { input_tokens: tokens, output_tokens: 1, cost_usd: Some(cost), ..AgentReport::default() };
    world.end_worker("a", receipt(exit(1), Some(agent))).unwrap();
    world.collect("a").unwrap();
}

#[test]
fn no_attempt_opens_once_either_budget_is_spent() {
    for (budget, spent) in [(json!({"tokens": 20}), "20 of 20 tokens"), (json!({"usd": 0.75}), "$0.7500 of $0.75")] {
        let mut world = with_budget(budget);
        fail_having_used(&mut world, 9, 0.25);
        assert_eq!(world.step("a"), Step::Act(Action::Retry));
        fail_having_used(&mut world, 9, 0.5);
        assert_eq!(world.step("a"), Step::Ask(Decision::RaiseBudget(spent.into())));
    }
}

#[test]
fn usage_includes_reviewers_and_agents_that_left_no_receipt() {
    let mut world = with_budget(json!({"tokens": 1000}));
    fail_having_used(&mut world, 9, 0.25);
    let unrecorded = Spent { input_tokens: 20, output_tokens: 10, cost_usd: None };
    world.runs[0].note_use(0, unrecorded);
    world.pass_with(reviewed(ReviewVerdict::Passed, judged("work", &[])));
    let usage = world.runs[0].usage();
    assert_eq!((usage.attempts, usage.tokens(), usage.cost_usd), (2, 110 + unrecorded.tokens(), Some(0.25)));
}

#[test]
fn each_attempt_that_counts_moves_on_to_the_next_worker() {
    let program = |name| json!({"adapter": "command", "command": name});
    let mut world =
        alone(json!({"execution": worker(), "fallback": [program("second"), program("third")], "maxAttempts": 5}));
    for expected in [[0, 1, 2], [1, 2, 0], [2, 1, 0], [2, 1, 0]] {
        assert_eq!(world.runs[0].workers_by_preference(0), expected);
        fail_having_used(&mut world, 0, 0.0);
    }
    assert_eq!(world.runs[0].worker_of(0, world.attempt("a")).unwrap().command, "work");
}

#[test]
fn an_update_is_pinned_once_and_for_its_own_program_alone() {
    let other = json!({"adapter": "command", "command": "other"});
    let mut world = alone(json!({"execution": worker(), "fallback": [other]}));
    let [own, other] = [0, 1].map(|position| world.task("a").workers().nth(position).unwrap().clone());
    let (run, new) = (&mut world.runs[0], Digest::of("new"));
    assert!(run.has_pinned(&own, own.command_hash) && !run.has_pinned(&own, new));
    run.pin_update(&own, new, Time(0));
    run.pin_update(&own, new, Time(1));
    assert!(run.has_pinned(&own, new) && !run.has_pinned(&other, new) && !run.has_pinned(&own, Digest::of("newer")));
    assert_eq!(run.agent_updates.len(), 1);
}

#[test]
fn an_agent_that_was_turned_away_is_retried_unasked_only_if_it_had_used_no_tool() {
    for (obstacle, tool_calls, step) in [
        (Some(Obstacle::Overloaded), 0, Step::Act(Action::Retry)),
        (Some(Obstacle::Overloaded), 1, Step::Ask(Decision::Vouch)),
        (None, 0, Step::Ask(Decision::Vouch)),
    ] {
        let mut world = needing(Step::Wait(Wait::Process), json!({"execution": worker(), "idempotent": false}));
        let agent = AgentReport { obstacle, tool_calls: Some(tool_calls), ..AgentReport::default() };
        world.end_worker("a", receipt(exit(1), Some(agent))).unwrap();
        world.collect("a").unwrap();
        assert_eq!(world.step("a"), step);
    }
}

#[test]
fn two_stalls_are_free_and_the_third_is_not() {
    let mut world = alone(json!({"execution": worker(), "maxAttempts": 2}));
    for (stop, left) in [(Stop::Timeout, 1), (Stop::Idle, 1), (Stop::Idle, 1), (Stop::Idle, 0)] {
        world.start("a").unwrap();
        world.end_worker("a", receipt(stopped(stop), None)).unwrap();
        world.settle("a").unwrap();
        assert_eq!(world.runs[0].attempts_left(0), left);
    }
}

#[test]
fn the_agent_that_did_the_work_reviews_it_and_the_tasks_other_agents_stand_in() {
    let agent = |adapter| json!({"adapter": adapter});
    let fields =
        |review| json!({"execution": agent("claude-code"), "fallback": [worker(), agent("gemini")], "review": review});
    let reviewers = |world: &World| Vec::from_iter(world.runs[0].reviewers(0).into_iter().map(|it| it.command));

    let mut world = needing(Step::Wait(Wait::Process), fields(json!(true)));
    assert_eq!(reviewers(&world), ["claude", "gemini"]);
    world.runs[0].attempt_mut(0).worker = 2;
    assert_eq!(reviewers(&world), ["gemini", "claude"]);
    assert_eq!(reviewers(&alone(fields(agent("qwen")))), ["qwen"]);
    assert!(reviewers(&alone(fields(json!(false)))).is_empty());
}

//! Undoing, committing and closing.

use super::*;

fn undo(world: &mut World, tasks: &[usize]) {
    world.runs[0].undo(tasks, Time(0));
}

#[test]
fn undoing_takes_the_tasks_that_only_waited_and_refuses_those_with_work() {
    let mut world = chain();
    world.reach("a", Step::Done);
    assert_eq!(world.runs[0].tasks_to_undo(&[0]), Ok(vec![0, 1, 2]));
    assert_eq!(world.runs[0].tasks_to_undo(&[1]), Ok(vec![1, 2]));
    world.start("b").unwrap();
    assert_eq!(world.runs[0].tasks_to_undo(&[0]), Err(Refusal::UndoesActive(id("b"))));
    world.reach("b", Step::Act(Action::Accept));
    assert_eq!(world.runs[0].tasks_to_undo(&[0]), Err(Refusal::HasDependent(id("b"))));

    undo(&mut world, &[1, 2]);
    assert_eq!(world.runs[0].tasks_to_undo(&[0, 1]), Ok(vec![0]));
    world.runs[0].note_commit(0, Commit { id: None, up_to: Tick::default() });
    assert_eq!(world.runs[0].tasks_to_undo(&[0]), Err(Refusal::Committed(id("a"))));
}

#[test]
fn sending_an_undone_task_back_takes_up_those_that_waited_for_it_alone() {
    let after = |name, first| task(name, json!({"dependsOn": [first]}));
    let mut world = World::of(vec![task("a", json!({})), after("b", "a"), task("x", json!({})), after("y", "x")]);
    world.reach("a", Step::Done);
    undo(&mut world, &[0, 1, 2, 3]);
    assert_eq!((world.step("a"), world.runs[0].is_finished()), (Step::Undone, true));
    world.reject("a").unwrap();
    assert_eq!([0, 1, 2, 3].map(|task| world.runs[0].is_undone(task)), [false, false, true, true]);
}

#[test]
fn half_undone_work_is_stale_and_so_is_what_depends_on_it() {
    let mut world = chain();
    world.finish();
    world.runs[0].set_half_undone(&[1], true);
    assert_eq!(world.runs[0].half_undone(), [1]);
    assert_eq!(world.step("b"), Step::Ask(Decision::Restore(Refusal::HalfUndone)));
    assert_eq!(world.stale("c"), Some(upstream("b", Stale::HalfUndone)));

    let mut undone = world.clone();
    undo(&mut undone, &[1, 2]);
    assert!(undone.runs[0].half_undone().is_empty());
    world.runs[0].set_half_undone(&[1], false);
    assert_eq!(world.step("c"), Step::Done);
}

#[test]
fn a_task_remembers_each_of_its_commits_once() {
    let mut world = needing(Step::Done, json!({}));
    let commit = |id: &str| Commit { id: Some(id.into()), up_to: Tick::default() };
    for id in ["one", "one", "two", "two"] {
        world.runs[0].note_commit(0, commit(id));
    }
    let record = world.history("a");
    assert_eq!((&record.commit, &record.earlier_commits), (&Some(commit("two")), &vec![commit("one")]));
    assert!(record.commits().eq(&[commit("one"), commit("two")]));
}

#[test]
fn only_a_finished_run_closes_and_then_it_goes_stale_no_more() {
    let mut world = needing(Step::Act(Action::Accept), json!({}));
    assert_eq!(world.runs[0].close(Time(0)), Err(Refusal::NoPass));
    world.accept("a").unwrap();
    world.runs[0].close(Time(0)).unwrap();
    world.write("a/out", "edited");
    assert_eq!((world.stale("a"), world.runs[0].tasks_to_undo(&[0])), (None, Err(Refusal::Closed)));
}

#[test]
fn an_undone_task_is_not_shown_as_accepted() {
    let mut world = needing(Step::Done, json!({}));
    let state = |world: &World| State::of(world.verdict("a"), &world.step("a"));
    assert_eq!(state(&world), State::Accepted);
    undo(&mut world, &[0]);
    assert_eq!(state(&world), State::Undone);
}

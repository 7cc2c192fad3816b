//! Conflicts, locks, tasks without a scope, and which task a file is evidence for.

use super::world::entry;
use super::*;

/// A worker's task without a scope.
pub fn scopeless(id: &str, fields: Value) -> Value {
    let mut task = task(id, fields);
    task.as_object_mut().unwrap().remove("scope");
    task["execution"] = worker();
    task
}

impl World {
    fn finish_privately(&mut self, id: &str) {
        self.open(id, true).unwrap();
        self.exit(id, 0).unwrap();
        self.collect(id).unwrap();
    }

    fn hinder(&mut self, id: &str, hindrance: Hindrance) {
        self.judge(id, true, |run, task, at, now| run.note_hindrance(task, hindrance, Liveness::Stopped, at, now))
            .unwrap();
    }

    fn conflict(&mut self, id: &str, path: &str) {
        self.hinder(id, Hindrance::Conflict(Conflict { paths: strings(&[path]), ..Conflict::in_checks(Vec::new()) }));
    }

    fn attempts_left(&self, id: &str) -> u32 {
        self.ask(id, |run, task, _| run.attempts_left(task))
    }

    /// Private work that changes `file` passes, is published and is accepted.
    pub fn land(&mut self, id: &str, file: &str) {
        self.finish_privately(id);
        let changed = Some(Listing::of(vec![(file, entry(id))]).blob());
        let start = VerificationStart { changed, shared: Default::default(), ..self.examine(id) };
        let verification = start.id;
        self.judge(id, true, |run, task, at, now| run.begin_verification(task, start, Liveness::Stopped, at, now))
            .unwrap();
        let findings = Findings::of(exit(0));
        self.change(id, |run, task, now| run.end_verification(task, verification, 1, findings, now)).unwrap();
        self.publish(id, &[]).unwrap();
        self.write(file, id);
        let situation = self.merged_situation(id);
        self.change(id, |run, task, now| run.accept(task, &situation, now)).unwrap();
    }

    /// The situation of the task's run, with the facts about the files that private work has changed.
    fn merged_situation(&self, id: &str) -> Situation {
        let read = |_: &Run, blob: &Blob| if let Blob::Text(text) = blob { Some(Listing(text.clone())) } else { None };
        let (run, _) = self.at(id);
        let mut facts = self.facts(run);
        for (&task, found) in &mut facts.tasks {
            let Some(attempt) = run.attempt(task) else { continue };
            let Some(recorded) = attempt.evidence().and_then(|pass| pass.basis.changed.as_ref()) else { continue };
            let paths: Vec<_> = read(run, recorded).unwrap().paths().map(|path| path.parse().unwrap()).collect();
            found.changed = Some(self.disk.seen(&paths, recorded));
            found.superseded = LastChanges::of(&self.runs, [&*found], read).superseded(attempt, found);
        }
        Situation::new(run, &facts, &self.others(run), None)
    }

    fn stale_after_merging(&self, id: &str) -> Option<Stale> {
        self.merged_situation(id).stale(self.find(id).1).cloned()
    }
}

/// `a` and `b` in one run, and `x` in another.
fn three(fields: Value) -> World {
    let mut world = World::of(vec![scopeless("a", fields.clone()), scopeless("b", fields.clone())]);
    world.create(plan("two", vec![scopeless("x", fields)]));
    world
}

#[test]
fn three_conflicts_are_free_and_the_fourth_is_not() {
    let mut world = three(json!({"maxAttempts": 1}));
    for left in [1, 1, 1, 0] {
        world.finish_privately("a");
        world.conflict("a", "file");
        assert_eq!(world.attempts_left("a"), left);
    }
    assert_eq!(world.step("a"), Step::Ask(Decision::Resolve(strings(&["file"]))));
}

#[test]
fn a_conflict_that_is_found_again_counts_once_and_one_that_has_gone_is_not_free() {
    let mut world = three(json!({"maxAttempts": 1}));
    world.finish_privately("a");
    for _ in 0..5 {
        world.conflict("a", "file");
    }
    assert_eq!((world.step("a"), world.attempts_left("a")), (Step::Act(Action::Retry), 1));
    world.begin_checks("a").unwrap();
    assert_eq!(world.attempts_left("a"), 0);
}

#[test]
fn a_conflict_does_not_run_a_worker_again_that_is_not_idempotent() {
    let mut world = three(json!({"idempotent": false}));
    world.finish_privately("a");
    world.conflict("a", "file");
    assert_eq!(world.step("a"), Step::Ask(Decision::Resolve(strings(&["file"]))));
    world.reject("a").unwrap();
    assert_eq!(world.step("a"), Step::Act(Action::Retry));
}

#[test]
fn workers_that_redo_one_file_take_turns_in_any_run() {
    let mut world = three(json!({}));
    for (id, path) in [("a", "file"), ("b", "other"), ("x", "file")] {
        world.finish_privately(id);
        world.conflict(id, path);
    }
    world.finish_privately("a");
    assert_eq!(holder(world.open("x", true)), Some("a".into()));
    assert_eq!(world.open("b", true), Ok(()));
    world.verify("a").unwrap();
    assert_eq!(holder(world.open("x", true)), Some("a".into()));
    world.publish("a", &[]).unwrap();
    assert_eq!(world.open("x", true), Ok(()));
}

#[test]
fn work_waits_for_an_attempt_that_holds_a_file_which_it_has_changed() {
    let mut world = World::of(vec![scopeless("a", json!({})), task("b", json!({"shared": ["log"]}))]);
    world.finish_privately("a");
    world.start("b").unwrap();
    let holds = world.ask("a", |run, task, at| at.collisions(run, task, strings(&["log", "free"]).iter()));
    world.hinder("a", Hindrance::Collision(holds.into_iter().map(|hold| hold.path).collect()));
    assert_eq!(holder(world.verify("a")), Some("b".into()));
    world.reach("b", Step::Done);
    assert_eq!(world.step("a"), Step::Act(Action::Verify));
}

#[test]
fn a_task_without_a_scope_never_works_in_place() {
    assert_eq!(three(json!({})).open("a", false), Err(Refusal::NeedsTree));
}

#[test]
fn a_lock_is_held_in_every_run_until_the_work_is_published() {
    let mut world = three(json!({"lock": "database"}));
    world.finish_privately("a");
    world.verify("a").unwrap();
    assert_eq!(["b", "x"].map(|id| holder(world.open(id, true))), [Some("a".into()), Some("a".into())]);
    world.publish("a", &[]).unwrap();
    assert_eq!(world.open("x", true), Ok(()));
}

#[test]
fn a_file_is_evidence_for_the_last_task_that_changed_it_in_any_run() {
    for order in [["a", "b", "x"], ["x", "b", "a"], ["b", "x", "a"]] {
        let mut world = three(json!({}));
        for id in order {
            world.land(id, "file");
        }
        assert_eq!(order.map(|id| world.stale_after_merging(id)), [None, None, None]);
        world.write("file", "edited");
        assert_eq!(order.map(|id| world.stale_after_merging(id)), [None, None, Some(files("file"))]);
    }
}

#[test]
fn the_order_comes_from_the_ledger_even_if_the_clock_goes_back() {
    let mut world = three(json!({}));
    world.land("x", "file");
    world.set_clock(-1000);
    world.land("a", "file");
    assert!(world.attempt("a").started_at < world.attempt("x").started_at);
    world.write("file", "edited");
    assert_eq!(["x", "a"].map(|id| world.stale_after_merging(id)), [None, Some(files("file"))]);
}

#[test]
fn a_later_change_to_another_file_takes_nothing_over() {
    let mut world = three(json!({}));
    world.land("a", "file");
    world.land("b", "other");
    world.write("file", "edited");
    assert_eq!(["a", "b"].map(|id| world.stale_after_merging(id)), [Some(files("file")), None]);
}

#[test]
fn work_that_is_sent_back_still_answers_for_its_files() {
    let mut world = three(json!({}));
    world.land("a", "file");
    world.land("b", "file");
    world.reject("b").unwrap();
    assert_eq!(world.stale_after_merging("a"), None);
    world.open("b", true).unwrap();
    assert_eq!(world.stale_after_merging("a"), None);
}

#[test]
fn a_task_answers_only_for_the_differences_that_no_later_task_has_taken_over() {
    let mut world = needing(Step::Done, json!({"shared": ["log"]}));
    let found = |world: &World| world.facts(&world.runs[0]).tasks[&0].clone();
    assert!(!found(&world).differs());
    world.write("a/out", "edited");
    world.write("log", "edited");
    for (superseded, answers) in [(&[][..], true), (&["a/out"], true), (&["a/out", "log"], false)] {
        let facts = TaskFacts { superseded: strings(superseded).into_iter().collect(), ..found(&world) };
        assert_eq!((facts.differs(), facts.answers_for_a_difference()), (true, answers));
    }
}

#[test]
fn a_conflict_names_the_files_and_the_other_party() {
    let in_checks = |tasks: &[&str]| Conflict::in_checks(tasks.iter().copied().map(id).collect());
    assert_eq!(in_checks(&["a"]).to_string(), "It passes by itself, but not together with the work of task a.");
    assert_eq!(in_checks(&["a", "b"]).other_party(), "tasks a, b");
    let in_files = Conflict { paths: strings(&["old"]), gone: strings(&["old"]), ..in_checks(&[]) };
    assert_eq!(
        in_files.to_string(),
        "Its changes to old cannot be merged with those that someone in the project made meanwhile. \
         Moved or deleted since: old."
    );
}

#[test]
fn a_changed_file_stales_its_task_unless_that_very_file_is_held_in_place() {
    let mut world = World::of(vec![scopeless("a", json!({})), task("b", json!({"shared": ["log"]}))]);
    let mut other_file = world.clone();
    for (world, file, stale) in [(&mut world, "log", None), (&mut other_file, "file", Some(files("file")))] {
        world.land("a", file);
        world.start("b").unwrap();
        world.write(file, "edited");
        assert_eq!(world.stale_after_merging("a"), stale);
    }
}

#[test]
fn done_gives_a_host_a_fresh_tree_after_a_conflict_and_else_the_same_one() {
    let mut world = alone(json!({"idempotent": false}));
    world.open_anywhere("a", true).unwrap();
    world.record("a", Outcome::Completed).unwrap();
    let (work, host) = (world.attempt("a").id, world.attempt("a").backend.clone());
    let other = Backend { id: "bob".into(), ..host.clone() };
    let continued = |world: &World, backend, private| world.runs[0].work_to_continue(0, backend, private);
    assert_eq!(continued(&world, &host, true), Some(work));
    assert_eq!([continued(&world, &other, true), continued(&world, &host, false)], [None, None]);

    world.conflict("a", "file");
    assert_eq!(continued(&world, &host, true), None);
    let driver = Driver::new(Goal::Done, &world.runs[0]);
    assert_eq!(driver.choose(&world.runs[0], 0, &world.step("a")), Some(Action::Retry));
}

#[test]
fn work_in_place_is_continued_until_it_is_accepted() {
    let mut world = failed(json!({}));
    let (work, host) = (world.attempt("a").id, world.attempt("a").backend.clone());
    assert_eq!([false, true].map(|private| world.runs[0].work_to_continue(0, &host, private)), [Some(work), None]);
    world.finish();
    assert_eq!(world.runs[0].work_to_continue(0, &host, false), None);
}

#[test]
fn work_began_when_the_first_attempt_that_shares_its_change_was_opened() {
    let mut world = failed(json!({}));
    world.start("a").unwrap();
    let [first, second] = [0, 1].map(|position| world.history("a").attempts[position].clone());
    assert_eq!(world.runs[0].work_began(0), second.opened);
    world.runs[0].attempt_mut(0).work = Some(first.id);
    assert_eq!(world.runs[0].work_began(0), first.opened);
}

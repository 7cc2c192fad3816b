//! Commands that overlap: one gathers its facts, others commit, and then the first takes the lock.

use proptest::prelude::*;
use proptest::sample::select;

use super::properties::{Act, IDS, act, config, perform, story};
use super::*;

/// What `accept` has in hand when it goes for the lock.
struct PreparedAccept {
    facts: Facts,
    reads: Reads,
}

impl PreparedAccept {
    fn of(world: &World, id: &str) -> Self {
        let (run, task) = world.at(id);
        let lineage = run.plan.graph().lineage(task);
        let mut reads = Reads::of_plan(run);
        reads.records(run, lineage.iter().copied());
        let mut facts = world.facts(run);
        facts.tasks.retain(|task, _| lineage.contains(task));
        if reads.is_last_watched(run, task) {
            reads.watch(run);
        } else {
            facts.strays = None;
        }
        Self { facts, reads }
    }

    fn still_holds(&self, world: &World, id: &str) -> bool {
        let (run, _) = world.at(id);
        self.reads.still_hold(run, &world.others(run))
    }

    /// Whether the task is accepted afterwards, and the watch that is left.
    fn commit(&self, world: &World, id: &str) -> (bool, Option<Watch>) {
        let (run, task) = world.at(id);
        let situation = Situation::new(run, &self.facts, &world.others(run), None);
        let mut after = run.clone();
        let accepted = after.accept(task, &situation, Time(0)).is_ok();
        (accepted, after.watch)
    }
}

#[test]
fn of_two_acceptances_at_once_the_later_must_look_for_strays() {
    let mut world = World::of(vec![task("a", json!({})), task("b", json!({}))]);
    world.git = true;
    world.reach("a", Step::Act(Action::Accept));
    world.reach("b", Step::Act(Action::Accept));
    let later = PreparedAccept::of(&world, "b");
    assert!(later.still_holds(&world, "b"));
    world.accept("a").unwrap();
    assert!(!later.still_holds(&world, "b"));
}

#[test]
fn a_watch_that_another_run_opens_meanwhile_must_be_joined() {
    let mut world = alone(json!({}));
    world.git = true;
    world.create(plan("two", vec![task("x", json!({}))]));
    let mut reads = Reads::of_plan(&world.runs[0]);
    assert!(reads.watch_to_join(&world.runs[0], &world.others(&world.runs[0])).is_none());
    world.start("x").unwrap();
    assert!(!reads.still_hold(&world.runs[0], &world.others(&world.runs[0])));
}

#[test]
fn facts_lapse_with_the_plan_the_record_or_the_watch_that_they_were_read_by() {
    let mut world = World::of(vec![task("a", json!({})), task("b", json!({}))]);
    world.git = true;
    world.reach("a", Step::Act(Action::Accept));
    let run = &world.runs[0];
    let mut reads = [(); 3].map(|()| Reads::of_plan(run));
    reads[1].records(run, [0]);
    assert_eq!(reads[2].watch(run), Some(run.watch.as_ref().unwrap()));
    let holding = |world: &World| reads.each_ref().map(|it| it.still_hold(&world.runs[0], &[]));

    assert_eq!(holding(&world), [true, true, true]);
    world.accept("a").unwrap();
    assert_eq!(holding(&world), [true, false, false]);
    world.set("b", "objective", json!("Write it well.")).unwrap();
    assert_eq!(holding(&world), [false, false, false]);
}

proptest! {
    #![proptest_config(config())]

    /// Whatever is committed meanwhile, facts that are confirmed lead to the same end as fresh ones.
    #[test]
    fn confirmed_facts_are_as_good_as_fresh_ones(
        story in story(),
        meanwhile in proptest::collection::vec((select(&IDS[..]), act()), 0..12),
    ) {
        let start = story.play(|_, _| {});
        for id in IDS {
            let mut world = start.clone();
            for _ in 0..6 {
                if world.step(id) != Step::Act(Action::Accept) {
                    world.take_step(id);
                }
            }
            let prepared = PreparedAccept::of(&world, id);
            let files = world.disk.files.clone();
            let strays = world.strays(world.at(id).0);
            for (other, act) in &meanwhile {
                let before = world.clone();
                let _ = perform(&mut world, other, act);
                // Files can change at any moment, lock or no lock. This is about what is read from the ledger.
                if world.disk.files != files || matches!(act, Act::AllowStrays) || world.strays(world.at(id).0) != strays {
                    world = before;
                }
                if prepared.still_holds(&world, id) {
                    assert_eq!(prepared.commit(&world, id), PreparedAccept::of(&world, id).commit(&world, id));
                }
            }
        }
    }
}

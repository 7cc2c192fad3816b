//! Random sequences of commands, edits and crashes. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` try more and others.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::git::BREAKER;
use super::*;
use crate::plan::UatMode;

pub const IDS: [&str; 5] = ["a", "b", "c", "x", "y"];

#[derive(Clone, Debug)]
struct Shape {
    /// One bit for each earlier task of its run.
    dependencies: u8,
    shares: bool,
    process: bool,
    private: bool,
    idempotent: bool,
    attempts: u32,
    checkpoint: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub enum Act {
    /// So many of the commands that nexus asks for, which takes sequences deep.
    Obey(u8),
    Open,
    Work(&'static str),
    Record(Outcome),
    Exit(i32),
    StopWorker(Stop),
    TurnAway,
    Kill(Liveness),
    Collect,
    BeginChecks,
    EndChecks(Option<Stop>, bool),
    FailUnverifiable,
    Conflict,
    Apply,
    Accept,
    Approve,
    Try(Mark),
    Reject,
    Cancel,
    Reconcile(Outcome, bool),
    Settle,
    EditScope(&'static str),
    Edit(&'static str, &'static str),
    Amend(&'static str, u32),
    AllowStrays,
    Gate,
    /// A gate during which this file gets this text.
    GateWithEdit(&'static str, &'static str),
}

fn shape() -> impl Strategy<Value = Shape> {
    let checkpoint = select(&[None, None, None, Some("auto"), Some("review"), Some("delivery")][..]);
    (0..4u8, any::<[bool; 4]>(), 1..3u32, checkpoint).prop_map(|(dependencies, flags, attempts, checkpoint)| {
        let [shares, process, private, idempotent] = flags;
        Shape { dependencies, shares, process, private, idempotent, attempts, checkpoint }
    })
}

pub fn act() -> impl Strategy<Value = Act> {
    use Outcome::{Ambiguous, Blocked, Cancelled, Completed, Failed};
    let stop = || select(&[Stop::Timeout, Stop::Cancelled, Stop::Interrupted, Stop::Lost, Stop::LauncherFailed][..]);
    let text = || select(&["good", "other", BAD][..]);
    let plain = vec![
        Act::Open,
        Act::TurnAway,
        Act::Collect,
        Act::BeginChecks,
        Act::FailUnverifiable,
        Act::Conflict,
        Act::Apply,
        Act::Accept,
        Act::Approve,
        Act::Reject,
        Act::Cancel,
        Act::Settle,
        Act::AllowStrays,
        Act::Gate,
    ];
    let fields =
        select(&["id", "checks", "maxAttempts", "shared", "scope", "dependsOn", "checkpoint", "execution"][..]);
    prop_oneof![
        16 => (1..7u8).prop_map(Act::Obey),
        14 => select(plain),
        2 => text().prop_map(Act::Work),
        2 => select(&[Completed, Failed, Blocked, Ambiguous][..]).prop_map(Act::Record),
        2 => select(&[0, 1, BLOCKED][..]).prop_map(Act::Exit),
        1 => stop().prop_map(Act::StopWorker),
        2 => select(&[Liveness::Stopped, Liveness::Unproved][..]).prop_map(Act::Kill),
        3 => (proptest::option::of(stop()), any::<bool>()).prop_map(|(stop, disturbed)| Act::EndChecks(stop, disturbed)),
        1 => select(&[Mark::Passed, Mark::Failed][..]).prop_map(Act::Try),
        3 => (select(&[Completed, Failed, Cancelled][..]), any::<bool>()).prop_map(|(to, safe)| Act::Reconcile(to, safe)),
        3 => text().prop_map(Act::EditScope),
        2 => (select(&["lock", "verifier", "notes", BREAKER][..]), select(&["v0", "v1"][..])).prop_map(|(path, text)| Act::Edit(path, text)),
        1 => (select(&["notes", BREAKER][..]), select(&["v0", "v1"][..])).prop_map(|(path, text)| Act::GateWithEdit(path, text)),
        2 => (fields, 0..2u32).prop_map(|(field, choice)| Act::Amend(field, choice)),
    ]
}

/// Two runs. The second's `x` writes the same folder as the first's `a`, and any task may share `lock`.
fn world(shapes: &[Shape; 5], slots: u32) -> World {
    let mut world = World::default();
    world.disk.uat = UatMode::Gate;
    world.git = true;
    for (run, range) in [("one", 0..3), ("two", 3..5)] {
        let tasks = range.clone().map(|index| {
            let (id, shape) = (IDS[index], &shapes[index]);
            let earlier = IDS[range.start..index].iter().enumerate();
            let dependencies = earlier.filter(|(bit, _)| shape.dependencies >> bit & 1 == 1).map(|(_, id)| id);
            let fields = json!({
                "scope": [if id == "x" { "a" } else { id }], "dependsOn": dependencies.collect::<Vec<_>>(),
                "shared": shape.shares.then_some(["lock"]), "execution": shape.process.then(worker),
                "isolate": shape.private, "idempotent": shape.idempotent, "maxAttempts": shape.attempts,
                "checkpoint": shape.checkpoint, "acceptance": "It opens.",
            });
            task(id, fields)
        });
        world.create(json!({"id": run, "maxParallel": slots, "tasks": tasks.collect::<Vec<_>>()}));
    }
    world
}

fn amendment(id: &str, field: &str, choice: u32) -> Value {
    let on = choice == 1;
    match field {
        "checks" => json!([{"id": "test", "command": "test", "timeoutMs": on.then_some(99)}]),
        "maxAttempts" => json!(1 + 2 * choice),
        "shared" => json!(on.then_some(["lock"])),
        "scope" => json!([if on { format!("{id}2") } else { id.into() }]),
        "dependsOn" => json!((on && matches!(id, "b" | "c")).then_some(["a"])),
        "checkpoint" => json!(on.then_some("review")),
        "execution" => json!(on.then(worker)),
        _ => json!(id),
    }
}

/// Most acts are refused most of the time, which is as much a part of the test.
pub fn perform(world: &mut World, id: &str, act: &Act) -> Ruling {
    let turned_away = AgentReport { obstacle: Some(Obstacle::Quota), ..AgentReport::default() };
    match *act {
        Act::Obey(_) => _ = world.take_step(id),
        Act::Open => world.open(id, world.task(id).isolate == Some(true))?,
        Act::Work(text) if matches!(world.step(id), Step::Wait(Wait::Host) | Step::Wait(Wait::Process)) => {
            world.work(id, text)
        }
        Act::Work(_) => {}
        Act::Record(outcome) => world.record(id, outcome)?,
        Act::Exit(code) => world.exit(id, code)?,
        Act::StopWorker(stop) => world.end_worker(id, receipt(stopped(stop), None))?,
        Act::TurnAway => world.end_worker(id, receipt(exit(1), Some(turned_away)))?,
        Act::Kill(left) => world.kill(id, left),
        Act::Collect => world.collect(id)?,
        Act::BeginChecks => world.begin_checks(id)?,
        Act::EndChecks(stop, disturbed) => world.end_checks(id, stop, disturbed)?,
        Act::FailUnverifiable => world
            .change(id, |run, task, now| run.fail_unverifiable(task, &Refusal::MissingArtifacts(Vec::new()), now))?,
        Act::Conflict => world.publish(id, &["out"])?,
        Act::Apply => world.apply(id)?,
        Act::Accept => world.accept(id)?,
        Act::Approve => world.approve(id)?,
        Act::Try(mark) => world.try_out(id, mark)?,
        Act::Reject => world.reject(id)?,
        Act::Cancel => world.cancel(id)?,
        Act::Reconcile(outcome, safe) => world.reconcile(id, outcome, safe)?,
        Act::Settle => world.settle(id)?,
        Act::AllowStrays => world.begin_checks_allowing(id, true)?,
        Act::Gate => world.gate(id)?,
        Act::GateWithEdit(path, text) => world.gate_during(id, |world| world.write(path, text))?,
        Act::EditScope(text) => world.write(&format!("{}/out", world.task(id).scope[0]), text),
        Act::Edit(path, text) => world.write(path, text),
        Act::Amend(field, choice) => world.set(id, field, amendment(id, field, choice))?,
    }
    Ok(())
}

#[derive(Debug)]
pub struct Story {
    shapes: [Shape; 5],
    slots: u32,
    /// Each is some acts on one task, since trouble comes in runs.
    scenes: Vec<(&'static str, Vec<Act>)>,
}

pub fn story() -> impl Strategy<Value = Story> {
    let scene = (select(&IDS[..]), proptest::collection::vec(act(), 1..6));
    (proptest::array::uniform5(shape()), 1..4u32, proptest::collection::vec(scene, 0..30))
        .prop_map(|(shapes, slots, scenes)| Story { shapes, slots, scenes })
}

impl Story {
    /// Calls `watch(before, after)` around each single step.
    pub fn play(&self, mut watch: impl FnMut(&World, &World)) -> World {
        let mut world = world(&self.shapes, self.slots);
        for (id, act) in self.scenes.iter().flat_map(|(id, acts)| acts.iter().map(move |act| (id, act))) {
            for _ in 0..if let Act::Obey(times) = act { *times } else { 1 } {
                let before = world.clone();
                if perform(&mut world, id, act).is_ok() {
                    watch(&before, &world);
                }
            }
        }
        world
    }
}

pub fn config() -> ProptestConfig {
    let asked = ProptestConfig::default();
    let cases = if asked.cases == 256 { 64 } else { asked.cases };
    let rng_seed = if asked.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { asked.rng_seed };
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..asked }
}

/// The whole run, with the two fields that the store writes apart.
fn stored(run: &Run) -> Value {
    let mut stored = json!(run);
    (stored["plan"], stored["tasks"]) = (json!(run.plan), json!(run.tasks));
    stored
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_task_is_done_exactly_while_its_checks_have_passed_on_what_is_there(story in story()) {
        story.play(|_, world| world.assert_done_means_proved());
    }

    #[test]
    fn paths_are_exclusive_limits_hold_and_history_only_grows(story in story()) {
        story.play(|before, world| {
            world.assert_paths_are_exclusive();
            world.assert_limits_held_since(before);
            world.assert_history_only_grew_since(before);
        });
    }

    #[test]
    fn work_in_place_is_never_judged_beside_a_change_that_nobody_answers_for(story in story()) {
        let mut auditor = super::git::Auditor::default();
        story.play(|before, world| auditor.watch(before, world));
    }

    #[test]
    fn no_state_is_a_dead_end(story in story()) {
        let mut world = story.play(|_, _| {});
        world.finish();
        world.assert_done_means_proved();
    }

    #[test]
    fn a_superseded_attempt_changes_nothing_and_a_run_survives_storage(story in story()) {
        for run in story.play(|_, _| {}).runs {
            let mut copy: Run = serde_json::from_str(&stored(&run).to_string()).unwrap();
            for (task, record) in run.tasks.iter().enumerate() {
                for old in record.attempts.iter().rev().skip(1) {
                    let (identity, now, refused) = (old.identity(), Time(0), Err(Refusal::WrongAttempt));
                    let claim = OutcomeReport { identity: old.identity(), outcome: Outcome::Completed, summary: "Late.".into() };
                    assert_eq!(copy.record(task, claim.clone(), None, None, now), refused);
                    assert_eq!(copy.reconcile(task, claim, true, Liveness::Stopped, None, now), refused);
                    assert_eq!(copy.file_receipt(task, old.id, receipt(exit(0), None)), refused);
                    assert_eq!(copy.collect(task, &identity, &Situation::as_recorded(&run, &[]), now), refused);
                    assert!(copy.cancel(task, &identity, "Late.".into(), now).is_err());
                    for verification in old.verifications() {
                        assert_eq!(copy.end_verification(task, verification.id, 0, Findings::default(), now), refused);
                    }
                }
            }
            assert_eq!((&copy.tasks, &copy.plan.tasks), (&run.tasks, &run.plan.tasks));
            assert_eq!(stored(&copy), stored(&run));
        }
    }
}

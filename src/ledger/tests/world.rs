//! A project in memory: its files, its runs and its processes. A task's id is unique across the runs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use uuid::Uuid;

use super::model::Proof;
use crate::ledger::*;
use crate::plan::json::compact;
use crate::plan::{self, CheckpointName, Digest, Invocation, Plan, Policy, RelPath, Task, UatMode};

pub type Ruling = Result<(), Refusal>;

/// A check fails if a file in its task's scope holds this.
pub const BAD: &str = "bad";

#[derive(Clone, Default)]
pub struct Disk {
    pub files: BTreeMap<String, String>,
    pub uat: UatMode,
}

impl Disk {
    pub fn below(&self, paths: &[RelPath]) -> BTreeMap<String, String> {
        let inside = self.files.iter().filter(|(file, _)| paths.iter().any(|path| path.covers(file)));
        inside.map(|(file, text)| (file.clone(), text.clone())).collect()
    }

    pub fn listing(&self, paths: &[RelPath]) -> Listing {
        Listing::of(self.below(paths).into_iter().map(|(file, text)| (file, entry(&text))).collect())
    }

    pub fn seen(&self, paths: &[RelPath], recorded: &Blob) -> Comparison {
        let Blob::Text(recorded) = recorded else { panic!("listings here are short enough to be inline") };
        let listing = self.listing(paths);
        Comparison { listing: listing.blob(), differences: Listing(recorded.clone()).differences(&listing) }
    }

    pub fn changed_resources(&self, task: &Task) -> Vec<String> {
        let changed = task.resource_hashes.iter().filter(|(path, pin)| Digest::of(&self.files[path.as_str()]) != **pin);
        changed.map(|(path, _)| path.to_string()).collect()
    }
}

pub fn entry(text: &str) -> Entry {
    Entry { kind: Kind::File, digest: Digest::of(text) }
}

impl plan::Files for Disk {
    fn plain(&self, _: &RelPath) -> Result<(), String> {
        Ok(())
    }

    /// Tasks take turns with this one shared path.
    fn is_ignored(&self, path: &RelPath) -> bool {
        path.as_str() == "lock"
    }

    fn resource(&self, path: &RelPath) -> Result<Digest, String> {
        Ok(Digest::of(&self.files[path.as_str()]))
    }

    /// A file of the program's name stands for a new version of it.
    fn executable(&self, invocation: Invocation) -> Result<Digest, String> {
        Ok(self.files.get(invocation.command).map(Digest::of).unwrap_or_default())
    }

    fn named_file(&self, _: &RelPath, _: &str) -> Option<String> {
        None
    }

    fn sendable(&self, _: &[&RelPath]) -> Result<(), String> {
        Ok(())
    }

    fn checkpoint(&self, name: &CheckpointName) -> Result<plan::Checkpoint, String> {
        let policy = if name.as_str() == "auto" { Policy::Auto } else { Policy::RequireApproval };
        Ok(plan::Checkpoint { name: name.clone(), policy, human_trial: name.as_str() == "delivery" })
    }

    fn uat_mode(&self) -> Result<UatMode, String> {
        Ok(self.uat)
    }

    fn pins_workers(&self) -> bool {
        true
    }
}

#[derive(Clone, Default)]
pub struct World {
    pub disk: Disk,
    pub runs: Vec<Run>,
    /// The plan file of each run.
    pub sources: Vec<Value>,
    /// Of each worker and verifier that has not stopped cleanly, by the id of what it does.
    pub processes: BTreeMap<Uuid, Liveness>,
    /// What each private attempt has written.
    pub trees: BTreeMap<Uuid, BTreeMap<String, String>>,
    /// By task: what its running checks were started on.
    pub checking: BTreeMap<String, Proof>,
    /// By task: what its checks last passed on.
    pub proofs: BTreeMap<String, Proof>,
    /// Whether the project is a git work tree that tracks every file, so that strays are looked for.
    pub git: bool,
    /// The tasks that the gate has failed, or has passed on files that changed meanwhile.
    pub uncleared: BTreeSet<String>,
    clock: i64,
}

impl World {
    /// One run, named `one`.
    pub fn of(tasks: Vec<Value>) -> Self {
        let mut world = Self::default();
        world.create(super::plan("one", tasks));
        world
    }

    pub fn create(&mut self, source: Value) {
        self.disk.files.entry("verifier".into()).or_insert("v0".into());
        let (plan, now) = (self.pin(&source), self.now());
        let mut run = Run::new(plan, now);
        run.advance_clock(&self.others(&run));
        self.runs.push(run);
        self.sources.push(source);
    }

    pub fn pin(&self, source: &Value) -> Plan {
        plan::read(&source.to_string(), &self.disk).unwrap_or_else(|problems| panic!("{problems}")).plan
    }

    pub fn amend(&mut self, run: usize, edit: impl FnOnce(&mut Value)) -> Ruling {
        let (mut source, mut copy, now) = (self.sources[run].clone(), self.runs[run].clone(), self.now());
        edit(&mut source);
        let previous = Blob::of(&compact(&copy.plan));
        copy.amend(self.pin(&source), "Amended.".into(), previous, now)?;
        (self.sources[run], self.runs[run]) = (source, copy);
        Ok(())
    }

    pub fn set(&mut self, id: &str, field: &str, value: Value) -> Ruling {
        let (run, task) = self.find(id);
        self.amend(run, |plan| plan["tasks"][task][field] = value)
    }

    pub fn write(&mut self, path: &str, text: &str) {
        self.disk.files.insert(path.into(), text.into());
    }

    pub fn now(&mut self) -> Time {
        self.clock += 1;
        Time(self.clock)
    }

    pub fn set_clock(&mut self, time: i64) {
        self.clock = time;
    }

    pub fn fresh_id(&mut self) -> Uuid {
        Uuid::from_u128(self.now().0 as u128)
    }

    pub fn ids(&self) -> Vec<String> {
        self.runs.iter().flat_map(|run| &run.tasks).map(|record| record.id.to_string()).collect()
    }

    pub fn find(&self, id: &str) -> (usize, usize) {
        let within = |run: &Run| run.tasks.iter().position(|record| record.id.as_str() == id);
        self.runs.iter().enumerate().find_map(|(index, run)| Some((index, within(run)?))).unwrap()
    }

    pub fn at(&self, id: &str) -> (&Run, usize) {
        let (run, task) = self.find(id);
        (&self.runs[run], task)
    }

    pub fn task(&self, id: &str) -> &Task {
        let (run, task) = self.at(id);
        run.task(task)
    }

    pub fn history(&self, id: &str) -> &Record {
        let (run, task) = self.at(id);
        &run.tasks[task]
    }

    pub fn attempt(&self, id: &str) -> &Attempt {
        self.history(id).attempts.last().unwrap()
    }

    pub fn identity(&self, id: &str) -> Identity {
        self.history(id).attempts.last().map(Attempt::identity).unwrap_or_default()
    }

    pub fn liveness(&self, id: &str) -> Liveness {
        let unfinished = self.history(id).attempts.last().and_then(Attempt::unfinished);
        unfinished.and_then(|(_, process)| self.processes.get(&process).copied()).unwrap_or(Liveness::Stopped)
    }

    pub fn facts(&self, run: &Run) -> Facts {
        let sight = |task: usize| {
            let basis = run.attempt(task).and_then(Attempt::evidence).map(|pass| &pass.basis);
            let shared = basis.into_iter().flat_map(|basis| &basis.shared);
            TaskFacts {
                changed_resources: self.disk.changed_resources(run.task(task)),
                scope: basis.map(|basis| self.disk.seen(&run.task(task).scope, &basis.scope)),
                shared: shared
                    .map(|(path, was)| (path.clone(), self.disk.seen(std::slice::from_ref(path), was)))
                    .collect(),
                damaged: false,
                changed_since_receipt: self.changed_since_receipt(run, task),
                ..TaskFacts::default()
            }
        };
        let other_files = self.disk.files.iter().filter(|(path, _)| !covered_by_evidence(run, path));
        Facts {
            still_current: Default::default(),
            tasks: (0..run.tasks.len()).map(|task| (task, sight(task))).collect(),
            strays: Some(self.strays(run)),
            other_files: Some(OtherFiles::Tracked(Digest::of_json(&Vec::from_iter(other_files)))),
        }
    }

    fn changed_since_receipt(&self, run: &Run, task: usize) -> Option<Vec<String>> {
        let attempt = run.attempt(task).filter(|it| it.phase() == Phase::Exited && it.place.in_project())?;
        let scope = self.disk.seen(&run.task(task).scope, &attempt.receipt()?.result);
        if scope.differences.is_empty() { None } else { Some(scope.differences) }
    }

    pub fn others(&self, run: &Run) -> Vec<Footprint> {
        self.runs.iter().filter(|other| other.id != run.id).map(Run::footprint).collect()
    }

    pub fn situation(&self, run: &Run, taker: Option<usize>) -> Situation {
        Situation::new(run, &self.facts(run), &self.others(run), taker)
    }

    /// Asks a question of the task's run, about the files as they are.
    pub fn ask<T>(&self, id: &str, question: impl FnOnce(&Run, usize, &Situation) -> T) -> T {
        let (run, task) = self.at(id);
        question(run, task, &self.situation(run, None))
    }

    pub fn step(&self, id: &str) -> Step {
        self.ask(id, |run, task, situation| run.next_step(task, self.liveness(id), situation))
    }

    pub fn verdict(&self, id: &str) -> Verdict {
        self.ask(id, Run::verdict)
    }

    pub fn stale(&self, id: &str) -> Option<Stale> {
        self.ask(id, |_, task, situation| situation.stale(task).cloned())
    }

    /// Applies a transition to a copy of the run, and keeps the copy unless it is refused.
    pub fn change(&mut self, id: &str, transition: impl FnOnce(&mut Run, usize, Time) -> Ruling) -> Ruling {
        let ((run, task), now) = (self.find(id), self.now());
        let mut copy = self.runs[run].clone();
        copy.advance_clock(&self.others(&copy));
        let before = copy.clone();
        transition(&mut copy, task, now)?;
        if copy.lacks_left_files(&before, task) {
            let paths: Vec<_> = copy.task(task).writable().cloned().collect();
            copy.note_left_files(task, vec![self.disk.listing(&paths).blob()]);
        }
        self.runs[run] = copy;
        Ok(())
    }

    /// The same, for a transition that looks at the files. `taking` is about to take its shared paths.
    pub fn judge(
        &mut self,
        id: &str,
        taking: bool,
        transition: impl FnOnce(&mut Run, usize, &Situation, Time) -> Ruling,
    ) -> Ruling {
        let (run, task) = self.at(id);
        let situation = self.situation(run, taking.then_some(task));
        self.change(id, |run, task, now| transition(run, task, &situation, now))
    }
}

fn covered_by_evidence(run: &Run, path: &str) -> bool {
    let has_evidence = |task: &usize| run.attempt(*task).and_then(Attempt::evidence).is_some();
    (0..run.tasks.len()).filter(has_evidence).any(|task| run.task(task).scope.iter().any(|scope| scope.covers(path)))
}

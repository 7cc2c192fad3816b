//! The parts of a [`World`] that git and the gate play.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::world::entry;
use super::*;

/// While this file outside every scope says `v1`, every check fails at the gate.
pub const BREAKER: &str = "settings";

type Files = BTreeMap<String, String>;

pub fn inline(blob: &Blob) -> &str {
    let Blob::Text(text) = blob else { panic!("texts here are short enough to be inline") };
    text
}

impl World {
    /// The watch that work in place would open in `run`.
    pub fn new_watch(&self, run: &Run) -> Option<Watch> {
        if !self.git {
            return None;
        }
        let others = self.others(run);
        if let Some((_, watch)) = run.watch_to_join(&others) {
            return Some(watch.clone());
        }
        let mut next = run.clone();
        next.advance_clock(&others);
        Some(Watch { opened: next.clock, baseline: Ok(Blob::Text(json!(self.disk.files).to_string())) })
    }

    pub fn strays(&self, run: &Run) -> Strays {
        let Some(watch) = &run.watch else { return Strays::none() };
        let baseline: Files = serde_json::from_str(inline(watch.baseline.as_ref().unwrap())).unwrap_or_default();
        let expected = ExpectedChanges::new(run, self.runs.iter().filter(|other| other.id != run.id), watch);
        let read = |_: &Run, blob: &Blob| Some(Rc::new(Listing(inline(blob).to_owned())));

        let mut strays = Vec::new();
        for path in BTreeSet::from_iter(baseline.keys().chain(self.disk.files.keys())) {
            let present = self.disk.files.get(path);
            let file = ChangedFile { path: path.clone(), entry: present.map(|text| entry(text)) };
            if present != baseline.get(path) && !expected.is_open(path) && !expected.covers(&file, read) {
                strays.push(file);
            }
        }
        Strays::Files(strays)
    }

    /// Runs the gate of the task's run.
    pub fn gate(&mut self, id: &str) -> Ruling {
        self.gate_during(id, |_| {})
    }

    /// `meanwhile` happens after the checks have read the files, and before the result is recorded.
    pub fn gate_during(&mut self, id: &str, meanwhile: impl FnOnce(&mut Self)) -> Ruling {
        let run = self.at(id).0.clone();
        let files_before = self.disk.files.clone();
        let before = self.facts(&run).gate_subject(&run).unwrap();
        let broken = self.disk.files.get(BREAKER).is_some_and(|text| text == "v1");
        let failure = GateFinding::Failed {
            check: "test".parse().unwrap(),
            ending: "failed".into(),
            output: Blob::default(),
            culprit: None,
        };
        let mut tasks = BTreeMap::new();
        for task in run.tasks_for_gate(&self.situation(&run, None)) {
            let finding = if broken { Some(failure.clone()) } else { None };
            tasks.insert(run.task(task).id.clone(), finding);
        }

        meanwhile(self);
        let steady = files_before == self.disk.files;
        for task in tasks.keys() {
            if broken || (!steady && run.accepted_count() == run.tasks.len()) {
                self.uncleared.insert(task.to_string());
            } else if steady {
                self.uncleared.remove(task.as_str());
            }
        }
        let later = self.at(id).0;
        let facts = self.facts(later);
        let others = self.others(later);
        let after = facts.gate_subject(later).unwrap();
        let result = GateResult { tasks, before, after, changed: BTreeSet::new(), written: BTreeSet::new() };
        self.change(id, |run, _, now| {
            run.record_gate(&result, &facts, &others, now);
            Ok(())
        })
    }
}

/// Follows a file that is in no scope, knowing nothing of watches.
#[derive(Default)]
pub struct Auditor {
    /// By task with unaccepted work in place: every text that the file had up to the start of that work.
    earlier_texts: BTreeMap<String, BTreeSet<Option<String>>>,
    texts_so_far: BTreeSet<Option<String>>,
}

impl Auditor {
    /// Checks may begin on a text that is newer than the work only if a person has allowed it in that run.
    pub fn watch(&mut self, before: &World, after: &World) {
        let text = after.disk.files.get("notes").cloned();
        self.texts_so_far.extend([before.disk.files.get("notes").cloned(), text.clone()]);
        for id in after.ids() {
            if !after.history(&id).has_unaccepted_work_in_place() {
                self.earlier_texts.remove(&id);
                continue;
            }
            let earlier = self.earlier_texts.entry(id.clone()).or_insert_with(|| self.texts_so_far.clone());
            let checks_of = |world: &World| world.attempt(&id).verification.as_ref().map(|it| it.id);
            let began = !before.history(&id).attempts.is_empty()
                && checks_of(after).is_some()
                && checks_of(before) != checks_of(after);
            if began && !earlier.contains(&text) {
                let file = ChangedFile { path: "notes".into(), entry: text.as_deref().map(entry) };
                let allowances = &after.at(&id).0.allowed_strays;
                assert!(allowances.iter().any(|it| it.files.contains(&file)), "{id} was judged beside a stray");
            }
        }
    }
}

//! What a person is told to read, and to type, at a checkpoint.

use std::collections::HashSet;

use super::{Advice, Advisor};
use crate::actions::written_reviews::{Objection, Remedy};
use crate::command::Command;
use crate::ledger::named;
use crate::plan::RelPath;

impl<'a> Advisor<'a> {
    pub(super) fn at_checkpoint(&self, task: usize) -> Advice {
        let planned = self.run.task(task);
        let name = planned.checkpoint.as_ref().map_or("", |checkpoint| checkpoint.name.as_str());
        let mut why = format!("Checkpoint {name} waits for approval.");
        if let Some(objection) = self.reader.objection(self.run, task) {
            return self.on_objection(task, &why, objection);
        }
        if planned.needs_human_trial() {
            let trial = self.on_human_acceptance(task);
            if trial.next.is_some() {
                let why = format!("Checkpoint {name} waits for a person to try the work. {}", trial.why);
                return Advice { why, next: trial.next };
            }
            why = format!("{why} {}", trial.why);
        }
        let reading = self.reading(task);
        let reading = if reading.is_empty() { "its nexus diff".to_owned() } else { named(&reading) };
        self.advise(format!("{why} Read {reading}."), Command::Approve(self.id(task)))
    }

    fn on_objection(&self, task: usize, waits: &str, objection: Objection) -> Advice {
        let approve = self.suggest(Command::Approve(self.id(task)));
        let why = format!("{waits} {} says not to ship", objection.review);
        match objection.remedy {
            Remedy::Mend(task) => self.advise(
                format!("{why}. Read it, and send back the work that it faults. To overrule it, use {approve}."),
                Command::Reject { task, note: "Fix what the review found." },
            ),
            Remedy::ReviewAgain(task) => self.advise(
                format!("{why}, but may be older than the work. To overrule it, use {approve}."),
                Command::Reject { task, note: "Review the work as it is now." },
            ),
        }
    }

    /// What an approver should read: the task's artifacts, and those upstream that have passed no checkpoint.
    fn reading(&self, task: usize) -> Vec<&'a RelPath> {
        let planned = self.run.task(task);
        if planned.artifacts.is_empty() {
            return planned.writable().collect();
        }
        let graph = self.run.plan.graph();
        let mut unreviewed = HashSet::from([task]);
        let mut paths = Vec::new();
        for other in graph.lineage(task).into_iter().rev() {
            if other == task || (unreviewed.contains(&other) && self.run.task(other).checkpoint.is_none()) {
                paths.extend(&self.run.task(other).artifacts);
                unreviewed.extend(graph.dependencies(other));
            }
        }
        paths
    }
}

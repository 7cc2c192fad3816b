//! The gate: every accepted task's checks, run again on the final tree, and what they were run on.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::footprint::HoldKind;
use super::{Blob, Facts, Footprint, Liveness, Run, Situation, Step, Time, Verdict, Wait, named};
use crate::plan::{CheckId, Digest, TaskId};

/// The last run of the gate. What it had against a task is in that task's record.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GateRecord {
    pub at: Time,
    /// The verdict at that time.
    pub verdict: Verdict,
    /// The [`Facts::gate_subject`] that it judged. A gate without one is never current:
    /// either something changed while it ran, or version 2 ran it.
    pub subject: Option<Digest>,
    /// What changed while it ran, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed: Option<String>,
}

/// Why the gate did not clear an accepted task. It stands until the task's checks pass again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GateFinding {
    Failed {
        check: CheckId,
        /// Completes "The check ...".
        ending: String,
        /// The end of what it printed.
        output: Blob,
        /// The task with whose work the check first fails.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        culprit: Option<TaskId>,
    },
    /// The checks passed, but this changed while they ran.
    FilesChanged(String),
    /// The checks passed, but not without these strays, which are put into words.
    NeedsStrays(String),
    /// The checks gave no result, for this reason.
    NotRun(String),
}

/// What one round of the gate's checks saw.
#[derive(Clone)]
pub struct GateResult {
    /// Each task that was checked, and what was wrong, if anything.
    pub tasks: BTreeMap<TaskId, Option<GateFinding>>,
    /// The gate's subject before the checks, and after them.
    pub before: Digest,
    pub after: Digest,
    /// The files that differ between the two, as far as they are known.
    pub changed: BTreeSet<String>,
    /// The files that were written meanwhile. Even with the same bytes now, a check may have read others.
    pub written: BTreeSet<String>,
}

/// Whether someone is there to run the gate again if files change while it runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Attendance {
    Attended,
    Unattended,
}

impl GateResult {
    /// Whether the checks all saw one and the same project.
    fn is_steady(&self) -> bool {
        self.before == self.after && self.written.is_empty()
    }

    /// A file that is written in both rounds is the checks' own doing, as with a formatter or a generator.
    /// It still counts as changed if its bytes differ.
    pub fn excuse_files_written_in(&mut self, first_round: &Self) {
        self.written.retain(|path| !first_round.written.contains(path));
    }

    /// Names what changed, and any other run that is at work on those files.
    fn describe_change(&self, others: &[Footprint]) -> String {
        let files: Vec<_> = self.changed.union(&self.written).collect();
        if files.is_empty() {
            return "the run's tasks or their files".to_owned();
        }
        let mut active = others.iter().flat_map(|other| &other.holds).filter(|hold| hold.kind == HoldKind::Active);
        match active.find(|hold| files.iter().any(|file| hold.path.covers(file))) {
            Some(hold) => format!("{}, where task {} of run {} was at work", named(&files), hold.task, hold.run),
            None => named(&files),
        }
    }
}

impl Run {
    /// What the gate has against the task, while the task is accepted.
    pub fn gate_finding(&self, task: usize) -> Option<&GateFinding> {
        if self.is_accepted(task) { self.tasks[task].gate_finding.as_ref() } else { None }
    }

    /// The accepted tasks whose checks failed when the gate last ran them.
    pub fn failed_at_gate(&self) -> Vec<TaskId> {
        let failed = |task: &usize| matches!(self.gate_finding(*task), Some(GateFinding::Failed { .. }));
        (0..self.tasks.len()).filter(failed).map(|task| self.task(task).id.clone()).collect()
    }

    /// The tasks whose checks the gate runs. A changed verifier makes its task stale, and says nothing if it is run.
    pub fn tasks_for_gate(&self, situation: &Situation) -> Vec<usize> {
        let checkable = |task: &usize| self.is_accepted(*task) && situation.changed_resources(*task).is_empty();
        (0..self.tasks.len()).filter(checkable).collect()
    }

    /// Whether the gate has something against a task that only running it again can settle.
    pub fn waits_for_gate(&self, situation: &Situation) -> bool {
        let waits = |task| self.next_step(task, Liveness::Stopped, situation) == Step::Wait(Wait::Gate);
        (0..self.tasks.len()).any(waits)
    }

    /// The last gate, unless its verdict is known to be about other files, or is a pass that may be.
    pub fn standing_gate(&self, situation: &Situation) -> Option<&GateRecord> {
        let gate = self.gate.as_ref()?;
        let is_unsettled = gate.subject.is_none() && self.waits_for_gate(situation);
        if situation.gate_is_current() || is_unsettled { Some(gate) } else { None }
    }

    /// Whether a first round, which has been recorded, is followed by a second.
    ///
    /// Only a second round tells a check that rewrites a file from someone who changed it and changed it back.
    /// A check may also bring a tracked file up to date, such as a lock file, the first time that it runs.
    pub fn repeats_gate(&self, first_round: &GateResult, attendance: Attendance, situation: &Situation) -> bool {
        if first_round.is_steady() || !self.waits_for_gate(situation) {
            return false;
        }
        first_round.before == first_round.after || attendance == Attendance::Unattended
    }

    /// Whether the last gate is current, and got a result from every check that it was to run.
    pub fn gate_is_conclusive(&self, situation: &Situation) -> bool {
        let has_no_result = |task| matches!(self.gate_finding(task), Some(GateFinding::NotRun(_)));
        situation.gate_is_current() && !(0..self.tasks.len()).any(has_no_result)
    }

    /// Names the task that broke the checks of `victims`, and sends it back with `note` if it may be retried.
    /// Says whether it was sent back.
    pub fn blame(&mut self, victims: &[usize], culprit: usize, note: String, now: Time) -> bool {
        let id = self.task(culprit).id.clone();
        for &victim in victims {
            if let Some(GateFinding::Failed { culprit, .. }) = &mut self.record_mut(victim).gate_finding {
                *culprit = Some(id.clone());
            }
        }
        let may_be_retried = self.task(culprit).idempotent && self.attempts_left(culprit) > 0;
        may_be_retried && self.is_accepted(culprit) && self.reject(culprit, note, now).is_ok()
    }

    /// `facts` are those after the checks.
    pub fn record_gate(&mut self, result: &GateResult, facts: &Facts, others: &[Footprint], now: Time) {
        let changed = if result.is_steady() { None } else { Some(result.describe_change(others)) };
        let mut subject = if result.is_steady() { Some(result.before) } else { None };
        // While other tasks are unfinished their files are expected to change, and the gate cannot pass anyway.
        let all_accepted = self.is_finished();
        for task in 0..self.tasks.len() {
            let earlier = &self.tasks[task].gate_finding;
            let finding = match (result.tasks.get(&self.task(task).id), &changed) {
                // Having no result must not wipe out an earlier failure, nor confirm it for other files.
                (Some(Some(GateFinding::NotRun(_))), _) if matches!(earlier, Some(GateFinding::Failed { .. })) => {
                    if self.gate.as_ref().is_none_or(|last| last.subject != subject) {
                        subject = None;
                    }
                    continue;
                }
                (Some(Some(finding)), _) => Some(finding.clone()),
                (Some(None), None) => None,
                (Some(None) | None, Some(files)) if all_accepted => Some(GateFinding::FilesChanged(files.clone())),
                (Some(None), Some(_)) | (None, _) => continue,
            };
            if finding != *earlier {
                self.record_mut(task).gate_finding = finding;
            }
        }

        // The verdict depends on whether the record is current, so it is filled in last.
        let record = GateRecord { at: now, verdict: Verdict::Unfinished, subject, changed };
        self.gate = Some(record.clone());
        let verdict = self.overall_verdict(&Situation::new(self, facts, others, None));
        self.gate = Some(GateRecord { verdict, ..record });
    }
}

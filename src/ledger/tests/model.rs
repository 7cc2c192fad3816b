//! What must hold of a [`World`], judged from its files and what its checks really saw, with no fingerprints.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::*;
use crate::plan::{Check, RelPath};

/// All that a pass is a statement about.
#[derive(Clone, Debug, PartialEq)]
pub struct Subject {
    checks: Vec<Check>,
    paths: (Vec<RelPath>, Vec<RelPath>),
    resources: BTreeMap<String, String>,
    pub files: BTreeMap<String, String>,
    upstream: Vec<Subject>,
}

#[derive(Clone, Debug)]
pub struct Proof {
    pub at: Time,
    pub attempt: Option<Uuid>,
    pub subject: Subject,
    pub shared: BTreeMap<String, String>,
}

impl Proof {
    /// The task's own files that differ, which is all that a verifier compares when its checks end.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let all = |proof: &Self| {
            let files = proof.subject.files.iter().chain(&proof.subject.resources).chain(&proof.shared);
            Listing::of(files.map(|(path, text)| (path, world::entry(text))).collect())
        };
        all(self).differences(&all(other))
    }
}

impl World {
    fn subject_of(&self, id: &str) -> Subject {
        let (task, disk) = (self.task(id), self.tree(id));
        Subject {
            checks: task.checks.clone(),
            paths: (task.scope.clone(), task.shared.clone()),
            resources: disk.below(&task.resources),
            files: disk.below(&task.scope),
            upstream: task.depends_on.iter().map(|dependency| self.subject_of(dependency.as_str())).collect(),
        }
    }

    /// What checks that ran now would see.
    pub fn proof_of(&self, id: &str) -> Proof {
        let shared = self.tree(id).below(&self.task(id).shared);
        Proof { at: Time(0), attempt: self.identity(id).attempt, subject: self.subject_of(id), shared }
    }

    fn current_attempts(&self) -> impl Iterator<Item = (&str, &Attempt)> {
        let records = self.runs.iter().flat_map(|run| &run.tasks);
        records.filter_map(|record| Some((record.id.as_str(), record.attempts.last()?)))
    }

    /// Of the one shared path, `lock`: the task that must have passed with it as it is now.
    fn answerable_for_lock(&self) -> Option<&str> {
        let busy = |attempt: &Attempt| attempt.phase().is_active() || attempt.phase().awaits_checks();
        let held = self.current_attempts().any(|(id, attempt)| busy(attempt) && !self.task(id).shared.is_empty());
        let passed = self.current_attempts().filter(|(_, attempt)| attempt.evidence().is_some()).map(|(id, _)| id);
        let with_lock = passed.filter(|id| !self.proofs[*id].subject.paths.1.is_empty());
        with_lock.max_by_key(|id| self.proofs[*id].at).filter(|_| !held)
    }

    fn deserves_done(&self, id: &str) -> bool {
        let (Some(proof), now, task) = (self.proofs.get(id), self.proof_of(id), self.task(id)) else { return false };
        self.history(id).acceptance == Acceptance::Accepted
            && (proof.attempt, &proof.subject) == (now.attempt, &now.subject)
            && self.disk.changed_resources(task).is_empty()
            && (proof.shared == now.shared || self.answerable_for_lock() != Some(id))
            && task.depends_on.iter().all(|dependency| self.deserves_done(dependency.as_str()))
    }

    /// Both ways: nothing is done without its proof, and nothing that has it is called stale.
    pub fn assert_done_means_proved(&self) {
        for run in &self.runs {
            let situation = self.situation(run, None);
            assert!(run.is_coherent());
            for (task, record) in run.tasks.iter().enumerate() {
                let (id, done) = (record.id.as_str(), self.deserves_done(record.id.as_str()));
                assert_eq!(
                    run.is_accepted(task) && situation.is_eligible(run, task),
                    done,
                    "{id}: {:?}",
                    situation.stale(task)
                );
                // Whatever the gate last saw of the task stands, until its checks have been run again.
                let done = done && !self.uncleared.contains(id);
                assert_eq!(run.verdict(task, &situation) == Verdict::Passed, done, "{id}");
                assert_eq!(run.next_step(task, self.liveness(id), &situation) == Step::Done, done, "{id}");
                let approved = record.approvals.iter().any(|it| Some(it.attempt_id) == self.identity(id).attempt);
                assert!(!done || !run.task(task).needs_approval() || approved, "{id} was never approved");
            }
        }
    }

    /// A `cancel` makes even an attempt that has ended active until it is reconciled, whoever has its paths
    /// by then. Nothing works or checks for such an attempt, so it is left out.
    pub fn assert_paths_are_exclusive(&self) {
        let ended = |attempt: &Attempt| Attempt { cancellation: None, ..attempt.clone() };
        let busy: Vec<_> = self.current_attempts().filter(|(_, attempt)| ended(attempt).phase().is_active()).collect();
        for (index, (first, _)) in busy.iter().enumerate() {
            for (second, _) in &busy[..index] {
                let clash = self.task(first).writable().any(|path| self.task(second).may_write(path.as_str()));
                assert!(!clash, "{first} and {second} are both active");
            }
        }
    }

    /// Checks take no slot, so it is opening an attempt that the limits are about.
    pub fn assert_limits_held_since(&self, before: &Self) {
        for (run, old) in self.runs.iter().zip(&before.runs) {
            let active = (0..run.tasks.len()).filter(|&task| run.phase(task).is_some_and(Phase::is_active)).count();
            for (task, (record, was)) in run.plan.tasks.iter().zip(run.tasks.iter().zip(&old.tasks)) {
                let rejections: usize = record.attempts.iter().map(|attempt| attempt.rejections.len()).sum();
                if record.attempts.len() > was.attempts.len() {
                    let spent = record.attempts.iter().filter(|attempt| attempt.refund.is_none()).count() as u32;
                    assert!(active <= run.plan.max_parallel as usize, "{} took a slot too many", task.id);
                    assert!(spent <= task.max_attempts + record.granted, "{} took an attempt too many", task.id);
                }
                assert!(record.granted == 0 || rejections > 0, "only a person grants attempts");
                let rounds = |record: &Record| record.attempts.last().map_or(0, |attempt| attempt.rounds());
                assert!(
                    rounds(record) <= rounds(was).max(task.max_attempts as usize),
                    "{} was verified too often",
                    task.id
                );
            }
        }
    }

    pub fn assert_history_only_grew_since(&self, before: &Self) {
        for (run, old) in self.runs.iter().zip(&before.runs) {
            assert!(run.trials.starts_with(&old.trials) && run.edition() >= old.edition());
            for (record, was) in run.tasks.iter().zip(&old.tasks).filter(|(record, was)| record != was) {
                assert!(record.revision > was.revision && record.approvals.starts_with(&was.approvals));
                let Some((last, superseded)) = was.attempts.split_last() else { continue };
                assert!(record.attempts.starts_with(superseded));
                let same = &record.attempts[superseded.len()];
                assert!(record.attempts.len() == was.attempts.len() || same == last);
                assert_eq!((same.id, &same.backend, same.started_at), (last.id, &last.backend, last.started_at));
                assert!(same.reports.starts_with(&last.reports) && same.rejections.starts_with(&last.rejections));
                assert!(same.reconciliations.starts_with(&last.reconciliations));
                assert!(last.receipt().is_none_or(|receipt| same.receipt() == Some(receipt)));
                let mut kept = same.verifications();
                for earlier in last.verifications() {
                    let later = kept.next().expect("a verification was dropped");
                    assert!(later == earlier || (earlier.status == Status::Running && later.id == earlier.id));
                }
            }
        }
    }
}

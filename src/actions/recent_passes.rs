//! Remembering the trees in which checks have just passed.
//!
//! The files before one task's work are the files after the work ahead of it, and those have been checked already.

use std::collections::VecDeque;
use std::sync::Mutex;

use super::site::Site;
use crate::ledger::{CheckReceipt, Run};
use crate::plan::{Digest, Task};

/// As many tasks as can be in the queue at once, each with one pass on trial beside its own.
const MOST_KEPT: usize = 64;

/// Oldest first. A failure is never kept, because it may have been a clash or a flaky test.
#[derive(Default)]
pub(super) struct RecentPasses(Mutex<VecDeque<(Digest, Vec<CheckReceipt>)>>);

impl RecentPasses {
    /// Does nothing unless all of the task's checks have passed. The caller has ruled out a foreign build.
    pub fn note(&self, run: &Run, task: &Task, site: &Site, receipts: &[CheckReceipt]) {
        let has_passed = receipts.len() == task.checks.len() && receipts.iter().all(|it| it.ending.succeeded());
        if !has_passed {
            return;
        }
        let Some(key) = key(run, task, site) else { return };
        let mut passes = self.0.lock().unwrap();
        if passes.len() == MOST_KEPT {
            passes.pop_front();
        }
        passes.push_back((key, receipts.to_vec()));
    }

    /// The receipts of the same checks on the same files.
    pub fn find(&self, run: &Run, task: &Task, site: &Site) -> Option<Vec<CheckReceipt>> {
        let wanted = key(run, task, site)?;
        let passes = self.0.lock().unwrap();
        passes.iter().find(|(key, _)| *key == wanted).map(|(_, receipts)| receipts.clone())
    }
}

/// The plan is part of it because it pins the files of hidden checks, which no tree has until they run.
fn key(run: &Run, task: &Task, site: &Site) -> Option<Digest> {
    Some(Digest::of_json(&(run.plan_hash, &task.checks, site.digest_of_files()?)))
}

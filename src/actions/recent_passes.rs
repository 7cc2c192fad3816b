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
pub(super) struct RecentPasses(Mutex<VecDeque<Pass>>);

#[derive(Clone)]
struct Pass {
    key: Digest,
    /// When its tree was made, in nanoseconds.
    listed_at: i64,
    receipts: Vec<CheckReceipt>,
}

impl RecentPasses {
    /// Does nothing unless all of the task's checks have passed. The caller has ruled out a foreign build.
    pub fn note(&self, run: &Run, task: &Task, site: &Site, receipts: &[CheckReceipt]) {
        let has_passed = receipts.len() == task.checks.len() && receipts.iter().all(|it| it.ending.succeeded());
        if !has_passed {
            return;
        }
        let Site::Tree { tree, .. } = site else { return };
        let Some(files) = tree.digest_of_files() else { return };
        let mut passes = self.0.lock().unwrap();
        if passes.len() == MOST_KEPT {
            passes.pop_front();
        }
        passes.push_back(Pass { key: key(run, task, files), listed_at: tree.listed_at(), receipts: receipts.to_vec() });
    }

    /// The receipts of the same checks on the same files.
    pub fn find(&self, run: &Run, task: &Task, site: &Site) -> Option<Vec<CheckReceipt>> {
        let Site::Tree { tree, .. } = site else { return None };
        let wanted = key(run, task, tree.digest_of_files()?);
        let pass = self.0.lock().unwrap().iter().rfind(|pass| pass.key == wanted)?.clone();
        // The digest leaves out overlaid folders, where someone may have installed or removed a dependency since.
        if tree.overlays_changed_since(pass.listed_at) { None } else { Some(pass.receipts) }
    }
}

/// The plan is part of it because it pins the files of hidden checks, which no tree has until they run.
fn key(run: &Run, task: &Task, files: Digest) -> Digest {
    Digest::of_json(&(run.plan_hash, &task.checks, files))
}

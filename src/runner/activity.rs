//! What a worker was last seen to do. The guard keeps this in a file, for `status` and the live lines to read.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Job, Lease};
use crate::ledger::{Spent, Time};
use crate::plan::json::compact;

const LONGEST_ACTION: usize = 120;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Activity {
    pub last_output_at: Time,
    /// An agent's last tool call, or the last line that a command printed.
    pub last_action: Option<String>,
    /// What it has reported so far. Most agents report the cost only at their end.
    pub spent: Spent,
    /// It went on with an earlier session, whose use it may be reporting too.
    pub resumed: bool,
}

impl Activity {
    pub fn quiet_since(last_output_at: Time) -> Self {
        Self { last_output_at, last_action: None, spent: Spent::default(), resumed: false }
    }
}

impl Lease {
    /// `None` unless a worker that began at `since` has printed something.
    pub fn activity(&self, since: Time) -> Option<Activity> {
        let activity: Activity = serde_json::from_slice(&fs::read(self.file("activity")).ok()?).ok()?;
        if activity.last_output_at >= since { Some(activity) } else { None }
    }
}

/// The file is a convenience, so its errors are ignored. It is removed when the worker ends, unless it
/// counts any use: if nexus has been killed, nothing else does.
pub(super) struct ActivityFile {
    path: Option<PathBuf>,
    written: Option<Activity>,
}

impl ActivityFile {
    pub fn of(job: &Job) -> Self {
        let lease = if job.is_worker { job.lease.as_ref() } else { None };
        Self { path: lease.map(|lease| lease.file("activity")), written: None }
    }

    pub fn update(&mut self, look: impl FnOnce() -> Option<Activity>) {
        let Some(path) = &self.path else { return };
        let Some(mut activity) = look() else { return };
        if let Some(action) = &mut activity.last_action {
            *action = action.lines().next().unwrap_or_default().chars().take(LONGEST_ACTION).collect();
        }
        if self.written.as_ref() != Some(&activity) {
            // A reader must never find half of it.
            let incoming = path.with_extension("activity-incoming");
            let _ = fs::write(&incoming, compact(&activity)).and_then(|()| fs::rename(&incoming, path));
            self.written = Some(activity);
        }
    }
}

impl Drop for ActivityFile {
    fn drop(&mut self) {
        if let Some(path) = &self.path
            && self.written.as_ref().is_some_and(|activity| activity.spent == Spent::default())
        {
            let _ = fs::remove_file(path);
        }
    }
}

//! Keeping checks apart, among all the nexus processes of a project.
//!
//! Every list of checks holds `running` while it runs: with others, or by itself. It gets that through `turnstile`,
//! so that a list which waits to be alone is not passed by newcomers. The turnstile also names the last to pass it.
//!
//! Where these files cannot be written, as in a private tree or a read-only checkout, nothing is kept apart.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use uuid::Uuid;

use super::project::Project;
use crate::error::Result;
use crate::plan::{Digest, LockName, RunId};
use crate::runner::Lease;
use crate::sys::flock;

/// Leave for one list of checks to run.
pub(super) struct Running {
    turnstile: PathBuf,
    id: String,
    joined_others: bool,
    _lock: flock::Held,
}

impl Running {
    pub fn begin(project: &Project, alone: bool, lease: Option<&Lease>) -> Option<Self> {
        let folder = project.live_folder(".checks").ok()?;
        let turnstile = folder.join("turnstile");
        let running = folder.join("running");
        let passing = wait_for(project, lease, || try_lock(&turnstile))?;

        let mut joined_others = false;
        let lock = wait_for(project, lease, || {
            if alone {
                return try_lock(&running);
            }
            joined_others = try_lock(&running)?.is_none();
            flock::share(&running)
        })?;
        let id = Uuid::new_v4().to_string();
        passing.file().write_all(id.as_bytes()).ok()?;
        Some(Self { turnstile, id, joined_others, _lock: lock })
    }

    /// Whether any other checks have run since these began.
    pub fn had_company(&self) -> bool {
        self.joined_others || fs::read(&self.turnstile).is_ok_and(|last| last != self.id.as_bytes())
    }
}

/// Waits for a plan's `lock`, and holds it until the result is dropped.
pub(super) fn take_named(project: &Project, name: &LockName, lease: Option<&Lease>) -> Option<flock::Held> {
    let file = project.live_folder(".checks").ok()?.join(format!("{name}.lock"));
    wait_for(project, lease, || try_lock(&file))
}

/// It does not wait in the kernel, because each such wait that is given up leaves a thread and an open file behind.
fn try_lock(file: &Path) -> io::Result<Option<flock::Held>> {
    flock::acquire(file, Duration::ZERO)
}

/// `None` if the lock cannot be had at all, if nexus is interrupted, or if the holder of `lease` is cancelled.
fn wait_for(
    project: &Project,
    lease: Option<&Lease>,
    take: impl FnMut() -> io::Result<Option<flock::Held>>,
) -> Option<flock::Held> {
    poll_lock(project, take, || lease.is_some_and(Lease::is_cancelled)).ok()?
}

/// Tries for a lock until it is had, cannot be had at all, or `gives_up`. It fails only if nexus is interrupted.
pub(super) fn poll_lock(
    project: &Project,
    mut take: impl FnMut() -> io::Result<Option<flock::Held>>,
    gives_up: impl Fn() -> bool,
) -> Result<Option<flock::Held>> {
    let mut outcome = Ok(None);
    project.wait_until(|| {
        outcome = take();
        !matches!(outcome, Ok(None)) || gives_up()
    })?;
    Ok(outcome.ok().flatten())
}

/// The note that a list of checks fails beside others and passes alone. It lasts as long as the run.
#[derive(Clone)]
pub(super) struct Clash(PathBuf);

impl Clash {
    pub fn of(project: &Project, run: &RunId, checks: Digest) -> Self {
        Self(Lease::folder_of(project.store.folder(), run).join(format!("{:.16}.clash", checks.hex().as_str())))
    }

    pub fn is_known(&self) -> bool {
        self.0.exists()
    }

    /// If it cannot be noted, the checks merely go on needing their free repeat.
    pub fn note(&self) {
        let _ = fs::File::create_new(&self.0);
    }
}

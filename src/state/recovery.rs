//! `recover-lock`: removing, on a person's word, a lock whose owner nexus cannot prove dead.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use super::folder::StateFolder;
use super::lock::{self, LockFile, LockOwner};
use crate::error::{Doing, Error, Result};
use crate::ledger::Time;
use crate::plan::Digest;
use crate::plan::json::compact;
use crate::sys::{self, Disk};

/// What `recover-lock` did. It is archived in `lock-recovery/`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Recovery {
    schema_version: u32,
    pub observed: LockFile,
    note: String,
    owner_stopped: bool,
    recovered_at: Time,
    evidence_class: &'static str,
}

pub(super) fn recover(
    disk: &(dyn Disk + 'static),
    folder: &StateFolder,
    expected: Digest,
    note: String,
) -> Result<Recovery> {
    folder.refuse_links()?;
    // Looking first means that a wrong hash neither waits nor writes.
    find_lock(folder, expected)?;
    let _held = lock::kernel_lock(folder, Duration::from_secs(2))?.ok_or_else(owner_is_alive)?;
    let (lock_path, observed) = find_lock(folder, expected)?;
    if observed.owner.as_ref().is_some_and(LockOwner::is_running_original) {
        return Err(owner_is_alive());
    }

    let recovery = Recovery {
        schema_version: 1,
        observed,
        note,
        owner_stopped: true,
        recovered_at: sys::now(),
        evidence_class: "operator-observation",
    };
    let archive = folder.path().join("lock-recovery");
    let record = archive.join(format!("{}.json", uuid::Uuid::new_v4()));
    disk.ensure_folder(&archive)?;
    disk.place_under_lock(&record, compact(&recovery).as_bytes())?;
    disk.sync_parent(&record)?;
    disk.sync_parent(&archive)?;

    // The lock's owner may have left its last change unsynced.
    let runs = folder.runs();
    sys::if_present(disk.sync_folder(&runs)).doing("sync", &runs)?;
    disk.remove_file(&lock_path).doing("remove", &lock_path)?;
    disk.sync_parent(&lock_path)?;
    Ok(recovery)
}

fn find_lock(folder: &StateFolder, expected: Digest) -> Result<(PathBuf, LockFile)> {
    for name in [lock::WRITER, lock::RECOVERY] {
        let path = folder.path().join(name);
        if let Some(found) = LockFile::read(&path)
            && found.hash == expected
        {
            return Ok((path, found));
        }
    }
    Err(Error::input("No lock has this expectedHash; it was released or replaced.").hint("nexus inspect --json"))
}

fn owner_is_alive() -> Error {
    Error::unavailable("The lock's owner is still running on this machine.").hint("Wait for it, or stop it.")
}

//! Holding git's lock on the person's index, as `git commit --only` does.
//!
//! From a commit until the index has followed it, anyone else's commit would take its changes out again.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use super::{Git, answer_of};
use crate::error::{Doing, Error, Result};
use crate::sys::{self, Stamp};

/// What our lock holds, where git's has a new index.
const MARK: &str = "nexus commit holds this lock. If it was killed, run it again.\n";
/// Any `git status`, such as an editor's, holds the lock for a moment.
const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(10);

pub(in crate::workspace) struct IndexLock {
    index: PathBuf,
    lock: PathBuf,
}

impl Git {
    /// The caller has the [turn to commit](Self::turn_to_commit), so a lock with our mark was left by a kill.
    pub(in crate::workspace) fn lock_index(&self) -> Result<IndexLock> {
        let index = self.own_folder()?.join("index");
        let lock = index.with_extension("lock");
        let deadline = Instant::now() + PATIENCE;
        loop {
            match File::create_new(&lock) {
                Ok(mut file) => {
                    let held = IndexLock { index, lock };
                    file.write_all(MARK.as_bytes()).doing("write", &held.lock)?;
                    return Ok(held);
                }
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error).doing("create", &lock),
            }
            let has_size_of_mark = fs::metadata(&lock).is_ok_and(|found| found.len() == MARK.len() as u64);
            if has_size_of_mark && fs::read(&lock).is_ok_and(|bytes| bytes == MARK.as_bytes()) {
                return Ok(IndexLock { index, lock });
            }
            if Instant::now() > deadline {
                let lock = lock.display();
                return Err(Error::unavailable(format!(
                    "git's index is locked. Let the other git command finish, or if there is none, delete {lock}"
                )));
            }
            std::thread::sleep(POLL);
        }
    }
}

impl IndexLock {
    /// Runs a git command on a copy of the index, which then takes its place.
    pub(super) fn change(&self, git: &mut Command) -> Result<()> {
        let copy = self.index.with_file_name("nexus-index");
        for left_by_a_kill in [&copy, &copy.with_extension("lock")] {
            sys::if_present(sys::remove_file(left_by_a_kill)).doing("remove", left_by_a_kill)?;
        }
        if let Some(metadata) = sys::if_present(fs::metadata(&self.index)).doing("read", &self.index)? {
            fs::copy(&self.index, &copy).doing("write", &copy)?;
            // git trusts what the index says of a file only if the index is the newer.
            sys::set_modified(&copy, Stamp::of(&metadata).modified).doing("write", &copy)?;
        }
        answer_of(git.env("GIT_INDEX_FILE", &copy).output().doing("run", "git")?)?;
        sys::if_present(fs::rename(&copy, &self.index)).map(drop).doing("write", &self.index)
    }
}

impl Drop for IndexLock {
    fn drop(&mut self) {
        let _ = sys::remove_file(&self.lock);
    }
}

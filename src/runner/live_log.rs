//! The file that `nexus logs --follow` reads. It is a convenience: it may skip, and its errors are ignored.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{Job, Lease};

/// A log that has grown beyond this is started afresh.
const LONGEST_LOG: u64 = 4 << 20;

pub(super) struct LiveLog {
    /// `None` for a job that is hidden or has no lease, which nobody can follow.
    path: Option<PathBuf>,
    /// It is created with the first output, so a quick or silent program costs no file.
    file: Option<File>,
}

impl LiveLog {
    pub fn new(job: &Job) -> Self {
        let path = if job.is_hidden { None } else { job.lease.as_ref().map(Lease::log) };
        Self { path, file: None }
    }

    pub fn append(&mut self, bytes: &[u8]) {
        let Some(path) = &self.path else { return };
        if bytes.is_empty() {
            return;
        }
        if self.needs_new_file() {
            remove(path);
            self.file = File::create_new(path).ok();
        }
        if let Some(file) = &mut self.file {
            let _ = file.write_all(bytes);
        }
    }

    fn needs_new_file(&self) -> bool {
        match &self.file {
            Some(file) => file.metadata().is_ok_and(|written| written.len() > LONGEST_LOG),
            None => true,
        }
    }

    /// Removes the log. A follower has the file open, and so still gets these last bytes.
    pub fn close(mut self, last_bytes: &[u8]) {
        if self.file.is_none() {
            return;
        }
        self.append(last_bytes);
        if let Some(path) = &self.path {
            remove(path);
        }
    }
}

/// On Windows a removed file may keep its name while a follower has it open, and the next log needs that name.
fn remove(log: &Path) {
    let aside = log.with_extension(format!("{}.old", uuid::Uuid::new_v4().simple()));
    let is_aside = cfg!(windows) && fs::rename(log, &aside).is_ok();
    let _ = fs::remove_file(if is_aside { &aside } else { log });
}

//! Files that were put in place with an earlier time than that of their arrival, which build tools take for unchanged.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::Workspace;
use super::source::{Class, below};
use crate::ledger::Time;
use crate::sys::{self, Stamp};

/// An editor that saves by renaming leaves a shorter gap than this between a file's two times, and a build a longer one.
const LEAST_GAP: Duration = Duration::from_millis(20);

impl Workspace {
    /// Gives the present time to each of `paths` that has arrived with an old one after `since`.
    pub fn renew_backdated(&self, paths: impl IntoIterator<Item = String>, since: Time) {
        for path in paths {
            renew_if_backdated(&below(&self.root, &path), since);
        }
    }

    /// The same for all the source. If that cannot be listed, whatever reads it next says why.
    pub fn renew_backdated_source(&self, since: Time) {
        let Ok(listing) = self.list_source(&HashSet::new(), None) else { return };
        for file in listing.files().filter(|file| file.class == Class::Source && is_backdated(file.stamp, since)) {
            renew_if_backdated(&below(self.top(), &file.path), since);
        }
    }
}

fn renew_if_backdated(file: &Path, since: Time) {
    if fs::symlink_metadata(file).is_ok_and(|found| found.is_file() && is_backdated(Stamp::of(&found), since)) {
        // This fails only for a file that the user could not have restored either.
        let _ = sys::set_modified(file, sys::nanoseconds(SystemTime::now()));
    }
}

/// The ctime tells when a file arrived, because no program can set it back.
fn is_backdated(stamp: Stamp, since: Time) -> bool {
    let at = |nanoseconds: i64| Duration::from_nanos(nanoseconds.max(0).cast_unsigned());
    let arrived = at(stamp.changed);
    // The file system's clock lags a little behind the one that `since` was read from.
    let is_recent = arrived + LEAST_GAP >= Duration::from_millis(since.0.max(0).cast_unsigned());
    is_recent && arrived > at(stamp.modified) + LEAST_GAP
}

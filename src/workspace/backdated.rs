//! Files that were put in place with an earlier time than that of their arrival, which build tools take for unchanged.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::git::project_path;
use super::source::{Class, below, name_of};
use super::tree::OpenFolder;
use super::{Git, Workspace};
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

    /// The same for the files that git tracks, which takes no listing of folders.
    /// Says whether that was all of them, which it is not if some lie in a submodule.
    pub fn renew_backdated_tracked(&self, since: Time) -> bool {
        let Some(Ok(tracked)) = self.git().map(Git::tracked) else { return false };
        let scanner = self.scanner();
        let paths = Vec::from_iter(tracked.paths());
        let mut has_submodule = false;
        // `git status` runs meanwhile, and more threads here would only hold up the part of it that uses one.
        for siblings in paths.chunk_by(|a, b| sys::parent(a) == sys::parent(b)) {
            let Ok(folder) = OpenFolder::at(&below(self.top(), sys::parent(&siblings[0]))) else { continue };
            for path in siblings {
                let Ok((stamp, is_folder)) = folder.entry(name_of(path)) else { continue };
                has_submodule |= is_folder;
                if is_backdated(stamp, since) && !scanner.is_behind_link(&project_path(self.prefix(), path)) {
                    renew_if_backdated(&below(self.top(), path), since);
                }
            }
        }
        !has_submodule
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

//! Telling that a file was written between two scans, even if it holds the same bytes again.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::sync::Mutex;

use super::Scanner;
use super::hashing::FoundFile;
use crate::plan::RelPath;
use crate::sys::Stamp;

/// The stamps of the files that one scanner listed, by path.
#[derive(Default)]
pub struct Stamps(HashMap<String, Stamp>);

impl Stamps {
    /// The files that both scans found, and that were written or replaced between them.
    pub fn written_before(&self, later: &Self) -> BTreeSet<String> {
        let mut written = BTreeSet::new();
        for (path, stamp) in &self.0 {
            if later.0.get(path).is_some_and(|later| later != stamp) {
                written.insert(path.clone());
            }
        }
        written
    }
}

impl Scanner<'_> {
    /// A scanner that notes the stamp of every file that it lists.
    pub fn noting_stamps(mut self) -> Self {
        self.stamps = Some(Mutex::default());
        self
    }

    /// The stamps that were noted, together with those of the files `also`.
    pub fn into_stamps<'p>(mut self, also: impl IntoIterator<Item = &'p RelPath>) -> Stamps {
        let mut stamps = self.stamps.take().unwrap_or_default().into_inner().unwrap();
        for path in also {
            if !stamps.0.contains_key(path.as_str())
                && let Ok(metadata) = fs::symlink_metadata(self.at(path.as_str()))
            {
                stamps.0.insert(path.to_string(), Stamp::of(&metadata));
            }
        }
        stamps
    }

    pub(super) fn note_stamps(&self, files: &[FoundFile]) {
        if let Some(stamps) = &self.stamps {
            stamps.lock().unwrap().0.extend(files.iter().map(|file| (file.path.clone(), file.stamp)));
        }
    }
}

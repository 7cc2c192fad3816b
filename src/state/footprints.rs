//! The other runs' footprints, cached so that a hundred finished runs need not be read each time.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::folder::{Part, StateFolder};
use super::reader::Reader;
use super::run_file::Identity;
use crate::error::Result;
use crate::ledger::Footprint;
use crate::plan::RunId;
use crate::plan::json::compact;
use crate::sys::cache;

/// Each run's footprint, and the state of the run that it was taken from.
type Index = BTreeMap<RunId, (Identity, Footprint)>;

/// The cache file is read when it is first needed.
#[derive(Default)]
pub(super) struct Footprints(Mutex<Option<Index>>);

enum Lookup {
    Cached(Footprint),
    Read(Identity, Footprint),
    /// The run has been removed since the folder was listed.
    Gone,
}

impl Footprints {
    /// The footprints of every run but `own`, and the ids of those that cannot be read.
    pub fn of_others(
        &self,
        folder: &StateFolder,
        reader: &Reader,
        own: &RunId,
        may_write: bool,
    ) -> Result<(Vec<Footprint>, Vec<RunId>)> {
        let mut footprints = Vec::new();
        let mut unreadable = Vec::new();
        let ids = folder.ids_with(Part::RunFile)?;
        if ids.iter().all(|id| id == own) {
            return Ok((footprints, unreadable));
        }

        let path = folder.path().join("cache/footprints");
        let mut index = self.0.lock().unwrap();
        let index = index.get_or_insert_with(|| serde_json::from_slice(&cache::read(&path)).unwrap_or_default());
        index.retain(|id, _| ids.binary_search(id).is_ok());
        let mut index_changed = false;
        for id in ids.into_iter().filter(|id| id != own) {
            match look_up(index, reader, &id) {
                Ok(Lookup::Cached(footprint)) => footprints.push(footprint),
                Ok(Lookup::Read(identity, footprint)) => {
                    index.insert(id, (identity, footprint.clone()));
                    index_changed = true;
                    footprints.push(footprint);
                }
                Ok(Lookup::Gone) => {}
                Err(_) => unreadable.push(id),
            }
        }
        if index_changed && may_write {
            cache::write(&path, compact(index).into_bytes());
        }
        Ok((footprints, unreadable))
    }
}

fn look_up(index: &Index, reader: &Reader, id: &RunId) -> Result<Lookup> {
    let file = match index.get(id) {
        Some((identity, footprint)) if reader.identity(id)? == Some(*identity) => {
            return Ok(Lookup::Cached(footprint.clone()));
        }
        // A run that has changed is likely to change again. Kept in memory, it is then parsed only in part.
        Some(_) => reader.load(id)?,
        None => reader.peek(id)?,
    };
    match file {
        Some(file) => Ok(Lookup::Read(file.identity, file.run.footprint())),
        None => Ok(Lookup::Gone),
    }
}

//! The other runs' footprints, remembered so that a hundred finished runs need not be read each time.

use std::collections::BTreeMap;
use std::fs;

use super::Store;
use crate::error::Result;
use crate::ledger::Footprint;
use crate::plan::RunId;
use crate::plan::json::compact;
use crate::sys::{self, Stamp, cache};

pub(super) type Index = BTreeMap<RunId, (Stamp, Footprint)>;

impl Store {
    /// The footprints of every run but `own`, and the ids of those that cannot be read.
    pub fn other_footprints(&self, own: &RunId, may_write: bool) -> Result<(Vec<Footprint>, Vec<RunId>)> {
        let ids = self.run_ids()?;
        let (mut footprints, mut unreadable) = (Vec::new(), Vec::new());
        if ids.iter().all(|id| id == own) {
            return Ok((footprints, unreadable));
        }
        let path = self.folder.join("cache/footprints");
        let mut index = self.footprints.lock().unwrap();
        let index = index.get_or_insert_with(|| serde_json::from_slice(&cache::read(&path)).unwrap_or_default());
        index.retain(|id, _| ids.binary_search(id).is_ok());
        let (now, mut learnt) = (sys::now(), false);
        for id in ids.into_iter().filter(|id| id != own) {
            let Ok(stamp) = fs::symlink_metadata(self.path(&id, "json")).map(|found| Stamp::of(&found)) else {
                continue;
            };
            if let Some((_, footprint)) = index.get(&id).filter(|(known, _)| *known == stamp) {
                footprints.push(footprint.clone());
            } else if let Ok(footprint) = self.peek(&id).map(|run| run.footprint()) {
                if stamp.is_settled(now) {
                    index.insert(id, (stamp, footprint.clone()));
                    learnt = true;
                }
                footprints.push(footprint);
            } else if self.exists(&id) {
                unreadable.push(id);
            }
        }
        if learnt && may_write {
            cache::write(&path, compact(index).into_bytes());
        }
        Ok((footprints, unreadable))
    }
}

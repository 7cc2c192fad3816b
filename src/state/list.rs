//! A list that can be long, stored so that a commit pays only for the items that it changes.
//!
//! Items that changed lately are in the run file itself, so the usual commit writes no other file.
//! When there are too many of them, they are folded into the pages that hold the rest.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::pages::{Pages, raw_json};
use super::pieces::{Damage, NewPieces, PieceFolder};
use crate::plan::Digest;

/// How many items the run file holds for one list, and how many bytes of them.
const MOST_RECENT: usize = 64;
const MOST_RECENT_BYTES: usize = 32 << 10;

/// A list as the run file has it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ListJson {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pages: Vec<Digest>,
    /// By position. Each takes the place of an item in the pages, or follows the last.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    recent: BTreeMap<usize, Arc<RawValue>>,
}

impl ListJson {
    pub fn is_empty(&self) -> bool {
        self.pages.is_empty() && self.recent.is_empty()
    }
}

/// A list's items, and where each is stored.
pub(super) struct List<T> {
    items: Vec<T>,
    pages: Pages<T>,
    recent: BTreeMap<usize, Arc<RawValue>>,
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self { items: Vec::new(), pages: Pages::default(), recent: BTreeMap::new() }
    }
}

impl<T: Clone + Serialize + DeserializeOwned + Send + Sync> List<T> {
    pub fn items(&self) -> &[T] {
        &self.items
    }

    pub fn to_json(&self) -> ListJson {
        ListJson { pages: self.pages.top(), recent: self.recent.clone() }
    }

    pub fn add_pieces_to(&self, pieces: &mut HashSet<Digest>) {
        pieces.extend(self.pages.digests());
    }

    /// The list that `json` describes. What it shares with `self` is neither read nor parsed again.
    pub fn read(&self, json: ListJson, folder: &PieceFolder) -> Result<Self, Damage> {
        let pages = self.pages.read(&json.pages, folder)?;
        let mut items = pages.items();
        for (&position, text) in &json.recent {
            let is_known = self.recent.get(&position).is_some_and(|known| known.get() == text.get());
            let item = if is_known { self.items[position].clone() } else { serde_json::from_str(text.get())? };
            if position < items.len() {
                items[position] = item;
            } else if position == items.len() {
                items.push(item);
            } else {
                return Err(Damage(format!("a list has nothing at position {}", items.len())));
            }
        }
        Ok(Self { items, pages, recent: json.recent })
    }

    /// The list that holds `items` instead. `is_same` tells which of them need not be serialized again.
    pub fn update(&self, items: Vec<T>, is_same: fn(&T, &T) -> bool, new_pieces: &mut NewPieces) -> Self {
        let mut recent = self.recent.clone();
        recent.retain(|&position, _| position < items.len());
        let mut largest_change = 0;
        for (position, item) in items.iter().enumerate() {
            if self.items.get(position).is_some_and(|old| is_same(old, item)) {
                continue;
            }
            let text = raw_json(item);
            largest_change = largest_change.max(text.get().len());
            recent.insert(position, text.into());
        }

        // One changed item is not counted, or every commit to a very large record would be a fold.
        let bytes = recent.values().map(|text| text.get().len()).sum::<usize>() - largest_change;
        let fits = recent.len() <= MOST_RECENT && bytes <= MOST_RECENT_BYTES;
        let pages_hold_removed_items = self.pages.len() > items.len();
        if fits && !pages_hold_removed_items {
            return Self { items, pages: self.pages.clone(), recent };
        }
        let pages = self.pages.rewrite(&items, &recent.into_keys().collect(), new_pieces);
        Self { items, pages, recent: BTreeMap::new() }
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::io;
    use std::path::Path;

    use proptest::prelude::*;

    use super::*;
    use crate::plan::json::compact;
    use crate::sys::Disk;

    struct Unsynced;

    impl Disk for Unsynced {
        fn sync_file(&self, _: &Path, _: &File) -> io::Result<()> {
            Ok(())
        }

        fn sync_folder(&self, _: &Path) -> io::Result<()> {
            Ok(())
        }
    }

    type Item = Arc<Box<RawValue>>;

    fn item(label: usize, bytes: usize) -> Item {
        Arc::new(RawValue::from_string(format!("\"{label} {}\"", "x".repeat(bytes))).unwrap())
    }

    /// A list on disk, and a second process that follows it.
    struct Stored {
        temporary: tempfile::TempDir,
        writer: List<Item>,
        follower: List<Item>,
    }

    impl Stored {
        fn new() -> Self {
            Self { temporary: tempfile::tempdir().unwrap(), writer: List::default(), follower: List::default() }
        }

        fn folder(&self) -> PieceFolder {
            PieceFolder(self.temporary.path().to_owned())
        }

        fn pieces(&self) -> HashSet<Digest> {
            let mut pieces = HashSet::new();
            self.writer.add_pieces_to(&mut pieces);
            pieces
        }

        /// Stores the items, checks that they read back, and says how many pieces are new.
        fn commit(&mut self, items: &[Item]) -> usize {
            let before = self.pieces();
            let mut new_pieces = NewPieces::default();
            self.writer = self.writer.update(items.to_vec(), Arc::ptr_eq, &mut new_pieces);
            self.folder().write(&Unsynced, &new_pieces).unwrap();
            self.folder().delete_unused(&Unsynced, &self.pieces());
            assert_eq!(fs::read_dir(self.temporary.path()).unwrap().count(), self.pieces().len());

            let json = compact(&self.writer.to_json());
            self.follower = self.follower.read(serde_json::from_str(&json).unwrap(), &self.folder()).unwrap();
            assert_same(self.follower.items(), items);
            self.pieces().difference(&before).count()
        }

        fn read_cold(&self) -> Result<List<Item>, Damage> {
            List::default().read(self.writer.to_json(), &self.folder())
        }
    }

    #[track_caller]
    fn assert_same(found: &[Item], expected: &[Item]) {
        assert!(found.iter().map(|item| item.get()).eq(expected.iter().map(|item| item.get())));
    }

    #[test]
    fn a_change_to_a_long_list_rewrites_one_page_and_its_index() {
        let mut stored = Stored::new();
        let mut items: Vec<_> = (0..140).map(|label| item(label, 20_000)).collect();
        stored.commit(&items);
        assert!(stored.pieces().len() > 32);
        assert_eq!(stored.writer.to_json().pages.len(), 2, "the run file names only the indexes");

        let untouched = stored.follower.items()[100].clone();
        for position in [0, 1] {
            items[position] = item(1000 + position, 17_000);
            assert_eq!(stored.commit(&items), 0, "the run file has room");
        }
        items[2] = item(1002, 100);
        assert_eq!(stored.commit(&items), 2);
        assert!(Arc::ptr_eq(&untouched, &stored.follower.items()[100]), "an unchanged page is not parsed again");
        assert_same(stored.read_cold().unwrap().items(), &items);

        for length in [139, 70, 0] {
            stored.commit(&items[..length]);
            assert_same(stored.read_cold().unwrap().items(), &items[..length]);
        }
    }

    #[test]
    fn a_page_that_is_named_out_of_place_is_damage() {
        let mut stored = Stored::new();
        stored.commit(&Vec::from_iter((0..8).map(|label| item(label, 12_000))));
        let pages = stored.writer.to_json().pages;
        for forged in [vec![pages[0], pages[0]], vec![pages[1]]] {
            let json = ListJson { pages: forged, recent: BTreeMap::new() };
            let damage = List::<Item>::default().read(json, &stored.folder()).err().unwrap();
            assert!(damage.0.contains("does not belong"), "{damage}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 16, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_edits_read_back(edits in prop::collection::vec((0..5_u8, 0..1000_usize, 0..30_000_usize), 1..30)) {
            let mut stored = Stored::new();
            let mut items = Vec::new();
            for (label, (kind, place, bytes)) in edits.into_iter().enumerate() {
                let place = place % (items.len() + 1);
                match kind {
                    0 => items.truncate(place),
                    1 => items.insert(place, item(label, bytes)),
                    2 if place < items.len() => items[place] = item(label, bytes),
                    3 => items.extend((0..40).map(|_| item(label, bytes / 20))),
                    _ => items.push(item(label, bytes)),
                }
                stored.commit(&items);
            }
            assert_same(stored.read_cold().unwrap().items(), &items);
        }
    }
}

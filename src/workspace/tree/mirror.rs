//! Making a tree the same as the project, by copying only the files that differ.
//!
//! Copies keep their originals' modification times, and whatever else the tree has is deleted. So the tree's
//! build output is the project's, and is exactly as up to date as it is there.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::Relocation;
use super::folder::{EntryCount, OpenFolder};
use crate::error::{Doing, Result};
use crate::ledger::{Kind, Time};
use crate::sys::{self, Stamp, map_in_parallel};
use crate::workspace::change::{HashedFile, Hashes, KnownFile, KnownFiles, KnownRun};
use crate::workspace::git::ObjectFormat;
use crate::workspace::source::{
    Class, ListedFile, ListedFolder, OPEN_FOLDER, TreeListing, below, is_gone, is_out_of_reach, name_of, permissions,
};

/// A smaller file is read once, to be both hashed and written. A larger one is cloned where that is possible.
const SMALL_BYTES: u64 = 256 << 10;

/// Copying one small file again takes about as long as saving this many records.
const RECORDS_PER_COPY: usize = 500;

pub(super) struct Mirror<'a> {
    pub from: &'a Path,
    pub to: &'a Path,
    /// Where the tree's programs can reach `from`.
    pub original: &'a Path,
    pub listing: &'a TreeListing,
    /// Folders that are to be empty, because overlays will cover them.
    pub mount_points: &'a [String],
    pub known: &'a KnownFiles,
    pub object_format: ObjectFormat,
    pub entry_counts: &'a HashSet<EntryCount>,
    /// When the listing began.
    pub began: Time,
    pub relocation: Option<&'a Relocation>,
    /// Give Rust sources the present time. Cargo then rebuilds the project's own crates, which may have
    /// another tree's paths or code compiled into them, and keeps the dependencies.
    pub renew_rust: bool,
}

/// What the tree has now.
#[derive(Default)]
pub(super) struct Mirrored<'a> {
    folders: Vec<MirroredFolder<'a>>,
    /// The links that stand in for sockets.
    sockets: Vec<(&'a str, KnownFile)>,
    /// The project's files that could not be copied.
    pub unreadable: Vec<String>,
}

struct MirroredFolder<'a> {
    listed: &'a [ListedFile],
    /// One for each listed file. It is `None` if the tree goes without that file.
    records: Vec<Option<KnownFile>>,
    unreadable: Vec<String>,
    copied: Vec<&'a ListedFile>,
    entry_count: Option<EntryCount>,
}

impl<'a> Mirrored<'a> {
    pub fn files(&self) -> impl Iterator<Item = (&'a ListedFile, &KnownFile)> {
        let files = self.folders.iter().flat_map(|folder| folder.listed.iter().zip(&folder.records));
        files.filter_map(|(listed, record)| Some((listed, record.as_ref()?)))
    }

    pub fn known(&self) -> impl Iterator<Item = (&str, &KnownFile)> {
        let files = self.files().map(|(listed, known)| (listed.path.as_str(), known));
        files.chain(self.sockets.iter().map(|(path, known)| (*path, known)))
    }

    /// Whether [`known`](Self::known) has enough that is new to be saved. Without its record, a source file is only
    /// read and copied again, but an ignored file or a link could be taken for the worker's change.
    pub fn is_worth_saving(&self) -> bool {
        let copied = Vec::from_iter(self.folders.iter().flat_map(|folder| &folder.copied));
        let is_cheap = |file: &ListedFile| {
            file.class == Class::Source && file.kind != Kind::Link && file.stamp.size <= SMALL_BYTES
        };
        let records: usize = self.folders.iter().map(|folder| folder.listed.len()).sum();
        !self.sockets.is_empty()
            || copied.len() * RECORDS_PER_COPY > records
            || !copied.iter().all(|file| is_cheap(file))
    }

    pub fn entry_counts(&self) -> HashSet<EntryCount> {
        self.folders.iter().filter_map(|folder| folder.entry_count).collect()
    }

    /// The source and the named ignored files, with the hashes of the bytes that were really copied.
    pub fn hashed(&self) -> Vec<HashedFile<'a>> {
        self.files().filter_map(|(listed, known)| Some(HashedFile { listed, hashes: known.hashes? })).collect()
    }

    pub fn newest_change(&self) -> i64 {
        self.known().map(|(_, known)| known.stamp.changed).max().unwrap_or(0)
    }
}

impl<'a> Mirror<'a> {
    /// It leaves every folder writable, until [`close_folders`](Self::close_folders).
    pub fn update(&self) -> Result<Mirrored<'a>> {
        let mut mirrored = Mirrored::default();
        fs::create_dir_all(self.to.parent().unwrap_or(self.to)).doing("create", self.to)?;
        let mut folders = Vec::new();
        for folder in &self.listing.folders {
            match self.ensure_folder(&folder.path, folder.mode) {
                Ok(()) => folders.push(folder),
                Err(error) if is_out_of_reach(&error) && !folder.path.is_empty() => {
                    mirrored.unreadable.push(folder.path.clone());
                }
                Err(error) => return Err(error).doing("create", below(self.to, &folder.path)),
            }
        }

        let mut subfolders: HashMap<&str, Vec<&str>> = HashMap::new();
        for folder in folders.iter().filter(|folder| !folder.path.is_empty()) {
            subfolders.entry(sys::parent(&folder.path)).or_default().push(&folder.path);
        }
        let known = self.known.by_folder();
        let is_large = folders.iter().map(|folder| folder.files.len()).sum::<usize>() >= 200;
        let updates = map_in_parallel(&folders, is_large, |folder| {
            let subfolders = subfolders.get(folder.path.as_str()).map(Vec::as_slice).unwrap_or_default();
            self.update_folder(folder, subfolders, known.get(folder.path.as_bytes()).copied().unwrap_or_default())
        });
        for update in updates {
            let mut update = update?;
            mirrored.unreadable.append(&mut update.unreadable);
            mirrored.folders.push(update);
        }

        for path in self.mount_points {
            fs::create_dir(below(self.to, path)).doing("create", below(self.to, path))?;
        }
        // A socket cannot be copied, but a link leads to its server.
        for path in &self.listing.sockets {
            let link = below(self.to, path);
            sys::symlink(below(self.original, path), &link).doing("create", &link)?;
            let stamp = Stamp::of(&fs::symlink_metadata(&link).doing("read", &link)?);
            mirrored.sockets.push((path, KnownFile { stamp, original: None, hashes: None }));
        }
        Ok(mirrored)
    }

    pub fn close_folders(&self) -> Result<()> {
        for folder in self.listing.folders.iter().rev().filter(|folder| folder.mode & OPEN_FOLDER != OPEN_FOLDER) {
            let place = below(self.to, &folder.path);
            sys::set_mode(&place, folder.mode).doing("set the mode of", &place)?;
        }
        Ok(())
    }

    fn ensure_folder(&self, path: &str, mode: u32) -> io::Result<()> {
        // A path that ends in a slash would be followed if it were a link.
        let place = if path.is_empty() { self.to.to_owned() } else { below(self.to, path) };
        match sys::if_present(fs::symlink_metadata(&place))? {
            Some(found) if found.is_dir() && permissions(&found) == mode | OPEN_FOLDER => return Ok(()),
            Some(found) if found.is_dir() => {}
            Some(_) => sys::remove_file(&place).and_then(|()| fs::create_dir(&place))?,
            None => fs::create_dir(&place)?,
        }
        sys::set_mode(&place, mode | OPEN_FOLDER)
    }

    fn update_folder(
        &self,
        folder: &'a ListedFolder,
        subfolders: &[&str],
        known: KnownRun,
    ) -> Result<MirroredFolder<'a>> {
        let place = below(self.to, &folder.path);
        let opened = OpenFolder::at(&place).doing("list", &place)?;
        let stamp = opened.stamp().doing("list", &place)?;
        let mut records = self.current_records(folder, &opened, known);
        let missing = Vec::from_iter((0..records.len()).filter(|&index| records[index].is_none()));

        let count = EntryCount { folder: stamp, entries: (records.len() - missing.len() + subfolders.len()) as u64 };
        let mut removed_any = false;
        if !self.entry_counts.contains(&count) {
            let current = folder.files.iter().zip(&records).filter(|(_, record)| record.is_some());
            let kept = current.map(|(file, _)| file.path.as_str()).chain(subfolders.iter().copied());
            removed_any = remove_all_but(&place, &kept.map(name_of).collect())?;
        }
        let is_unchanged = missing.is_empty() && !removed_any;
        let entry_count = if is_unchanged && stamp.is_settled(self.began) { Some(count) } else { None };

        let mut copied = Vec::new();
        let mut unreadable = Vec::new();
        let copies = map_in_parallel(&missing, missing.len() >= 500, |&index| self.copy(&folder.files[index]));
        for (index, copy) in missing.into_iter().zip(copies) {
            let file = &folder.files[index];
            match copy {
                Ok(known) => {
                    records[index] = Some(known);
                    copied.push(file);
                }
                Err(error) if is_gone(&error) => {}
                Err(error) if is_out_of_reach(&error) => unreadable.push(file.path.clone()),
                // It has become a link or a folder since it was listed. The tree goes without it.
                Err(_) if !file.is_still_at(self.from) => {
                    remove_any(&below(self.to, &file.path)).doing("copy", &file.path)?
                }
                Err(error) => return Err(error).doing("copy", below(self.from, &file.path)),
            }
        }
        Ok(MirroredFolder { listed: &folder.files, records, unreadable, copied, entry_count })
    }

    /// For each of the folder's files, its record if neither it nor its copy has changed since that was made.
    fn current_records(&self, folder: &ListedFolder, copies: &OpenFolder, known: KnownRun) -> Vec<Option<KnownFile>> {
        // Records are saved in the order of the listing, which seldom changes.
        let mut in_order = known;
        let mut by_path: Option<HashMap<&[u8], KnownFile>> = None;
        let mut records = Vec::with_capacity(folder.files.len());
        for file in &folder.files {
            let record = match in_order.next() {
                Some((path, record)) if path == file.path.as_bytes() => Some(record),
                _ => by_path.get_or_insert_with(|| known.collect()).get(file.path.as_bytes()).copied(),
            };
            let is_untouched =
                |record: &KnownFile| copies.entry(name_of(&file.path)).is_ok_and(|(stamp, _)| stamp == record.stamp);
            records.push(record.filter(|record| self.is_current(file, record) && is_untouched(record)));
        }
        records
    }

    fn is_current(&self, file: &ListedFile, known: &KnownFile) -> bool {
        known.original == Some(file.stamp)
            && known.hashes.is_some() == (file.class != Class::Ignored)
            && !self.must_renew(file)
    }

    fn must_renew(&self, file: &ListedFile) -> bool {
        self.renew_rust && file.class == Class::Source && file.path.ends_with(".rs")
    }

    fn copy(&self, file: &ListedFile) -> io::Result<KnownFile> {
        let from = below(self.from, &file.path);
        let to = below(self.to, &file.path);
        let needs_hashes = file.class != Class::Ignored;
        let is_repairable = file.class != Class::Source && Relocation::applies_to(&file.path, file.stamp.size);
        let repair = if is_repairable { self.relocation } else { None };
        let mut hashes = None;
        let stamp = if file.kind == Kind::Link {
            let target = fs::read_link(&from)?;
            hashes = Some(Hashes::of(target.as_os_str().as_encoded_bytes(), self.object_format));
            sys::symlink(self.relocation.map_or(target.clone(), |it| it.in_link(&file.path, &target)), &to)?;
            Stamp::of(&fs::symlink_metadata(&to)?)
        } else if repair.is_some() || (needs_hashes && file.stamp.size <= SMALL_BYTES) {
            let (mut original, metadata) = sys::open_regular(&from, false)?;
            let bytes = sys::read_limited(&mut original, metadata.len(), u64::MAX)?;
            hashes = Some(Hashes::of(&bytes, self.object_format));
            let repaired = repair.map(|relocation| relocation.in_bytes(&bytes));
            let is_same = repaired.as_ref().is_none_or(|repaired| *repaired == bytes);
            let modified = self.time_for(file, is_same && Stamp::of(&original.metadata()?) == file.stamp);
            write_new(&to, repaired.as_ref().unwrap_or(&bytes), file.mode, modified)?
        } else {
            fs::copy(&from, &to)?;
            if needs_hashes {
                hashes = Some(Hashes::of_file(&to, file.kind, self.object_format)?);
            }
            sys::set_modified(&to, self.time_for(file, file.is_still_at(self.from)))?;
            sys::set_mode(&to, file.mode)?;
            Stamp::of(&fs::symlink_metadata(&to)?)
        };
        // Where stamps have no inode numbers they never settle, and dependencies would be copied every time.
        let is_trusted = file.stamp.is_settled(self.began) || (file.stamp.inode == 0 && !needs_hashes);
        Ok(KnownFile {
            stamp,
            original: if is_trusted { Some(file.stamp) } else { None },
            hashes: if needs_hashes { hashes } else { None },
        })
    }

    /// A copy that may not have the listed content gets the present time, so that build tools notice it.
    fn time_for(&self, file: &ListedFile, is_as_listed: bool) -> i64 {
        if is_as_listed && !self.must_renew(file) { file.stamp.modified } else { sys::nanoseconds(SystemTime::now()) }
    }
}

/// Says whether the folder had anything else.
fn remove_all_but(folder: &Path, names: &HashSet<&str>) -> Result<bool> {
    let mut removed_any = false;
    for entry in fs::read_dir(folder).doing("list", folder)? {
        let entry = entry.doing("list", folder)?;
        if !names.contains(sys::escape_os(entry.file_name()).as_str()) {
            remove_any(&entry.path()).doing("remove", entry.path())?;
            removed_any = true;
        }
    }
    Ok(removed_any)
}

/// Returns the new file's stamp. `modified` is in nanoseconds.
pub(super) fn write_new(place: &Path, bytes: &[u8], mode: u32, modified: i64) -> io::Result<Stamp> {
    let mut file = File::create_new(place)?;
    file.write_all(bytes)?;
    file.set_modified(UNIX_EPOCH + Duration::from_nanos(modified.max(0).cast_unsigned()))?;
    let mut metadata = file.metadata()?;
    if permissions(&metadata) != mode {
        sys::set_mode(place, mode)?;
        metadata = file.metadata()?;
    }
    Ok(Stamp::of(&metadata))
}

/// Removes a file, a link or a whole folder.
pub(super) fn remove_any(place: &Path) -> io::Result<()> {
    match sys::if_present(fs::symlink_metadata(place))? {
        Some(found) if found.is_dir() => sys::remove_tree(place),
        Some(_) => sys::remove_file(place),
        None => Ok(()),
    }
}

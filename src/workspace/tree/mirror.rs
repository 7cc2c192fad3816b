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
use crate::error::{Doing, Result};
use crate::ledger::{Kind, Time};
use crate::sys::{self, Stamp};
use crate::workspace::change::{HashedFile, Hashes, KnownFile, KnownFiles};
use crate::workspace::map_in_parallel;
use crate::workspace::source::{
    Class, ListedFile, ListedFolder, OPEN_FOLDER, TreeListing, below, is_gone, is_out_of_reach, permissions,
};

/// A smaller file is read once, to be both hashed and written. A larger one is cloned where that is possible.
const SMALL_BYTES: u64 = 256 << 10;

pub(super) struct Mirror<'a> {
    pub from: &'a Path,
    pub to: &'a Path,
    /// Where the tree's programs can reach `from`.
    pub original: &'a Path,
    pub listing: &'a TreeListing,
    /// Folders that are to be empty, because overlays will cover them.
    pub mount_points: &'a [String],
    pub known: &'a KnownFiles,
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
    files: Vec<(&'a ListedFile, KnownFile)>,
    unreadable: Vec<String>,
    copied_any: bool,
}

impl<'a> Mirrored<'a> {
    fn files(&self) -> impl Iterator<Item = &(&'a ListedFile, KnownFile)> {
        self.folders.iter().flat_map(|folder| &folder.files)
    }

    pub fn known(&self) -> impl Iterator<Item = (&str, &KnownFile)> {
        let files = self.files().map(|(listed, known)| (listed.path.as_str(), known));
        files.chain(self.sockets.iter().map(|(path, known)| (*path, known)))
    }

    pub fn differs_from(&self, known: &KnownFiles) -> bool {
        let copied_any = self.folders.iter().any(|folder| folder.copied_any);
        copied_any || !self.sockets.is_empty() || self.files().count() != known.count()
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

        let subfolders: HashSet<&str> = folders.iter().map(|folder| folder.path.as_str()).collect();
        let is_large = folders.iter().map(|folder| folder.files.len()).sum::<usize>() >= 200;
        let updates = map_in_parallel(&folders, is_large, |folder| self.update_folder(folder, &subfolders));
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
            Some(_) => fs::remove_file(&place).and_then(|()| fs::create_dir(&place))?,
            None => fs::create_dir(&place)?,
        }
        sys::set_mode(&place, mode | OPEN_FOLDER)
    }

    fn update_folder(&self, folder: &'a ListedFolder, subfolders: &HashSet<&str>) -> Result<MirroredFolder<'a>> {
        let place = below(self.to, &folder.path);
        let files = Vec::with_capacity(folder.files.len());
        let mut update = MirroredFolder { files, unreadable: Vec::new(), copied_any: false };
        let mut wanted: HashMap<&str, &ListedFile> =
            folder.files.iter().map(|file| (file.path.as_str(), file)).collect();
        for entry in fs::read_dir(&place).doing("list", &place)? {
            let entry = entry.doing("list", &place)?;
            let path = sys::child(&folder.path, &sys::escape_os(entry.file_name()));
            if let Some(&file) = wanted.get(path.as_str())
                && let Ok(found) = entry.metadata()
                && let Some(known) = self.known.get(&path, Stamp::of(&found))
                && self.is_current(file, &known)
            {
                wanted.remove(path.as_str());
                update.files.push((file, known));
            } else if !subfolders.contains(path.as_str()) {
                remove_any(&entry.path()).doing("remove", entry.path())?;
            }
        }

        let missing = Vec::from_iter(wanted.into_values());
        update.copied_any = !missing.is_empty();
        let copies = map_in_parallel(&missing, missing.len() >= 500, |file| self.copy(file));
        for (file, copy) in missing.into_iter().zip(copies) {
            match copy {
                Ok(known) => update.files.push((file, known)),
                Err(error) if is_gone(&error) => {}
                Err(error) if is_out_of_reach(&error) => update.unreadable.push(file.path.clone()),
                // It has become a link or a folder since it was listed. The tree goes without it.
                Err(_) if !file.is_still_at(self.from) => {
                    remove_any(&below(self.to, &file.path)).doing("copy", &file.path)?
                }
                Err(error) => return Err(error).doing("copy", below(self.from, &file.path)),
            }
        }
        Ok(update)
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
            hashes = Some(Hashes::of(target.as_os_str().as_encoded_bytes()));
            sys::symlink(self.relocation.map_or(target.clone(), |it| it.in_link(&file.path, &target)), &to)?;
            Stamp::of(&fs::symlink_metadata(&to)?)
        } else if repair.is_some() || (needs_hashes && file.stamp.size <= SMALL_BYTES) {
            let (mut original, metadata) = sys::open_regular(&from, false)?;
            let bytes = sys::read_limited(&mut original, metadata.len(), u64::MAX)?;
            hashes = Some(Hashes::of(&bytes));
            let repaired = repair.map(|relocation| relocation.in_bytes(&bytes));
            let is_same = repaired.as_ref().is_none_or(|repaired| *repaired == bytes);
            let modified = self.time_for(file, is_same && Stamp::of(&original.metadata()?) == file.stamp);
            write_new(&to, repaired.as_ref().unwrap_or(&bytes), file.mode, modified)?
        } else {
            fs::copy(&from, &to)?;
            if needs_hashes {
                hashes = Some(Hashes::of_file(&to, file.kind)?);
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
        Some(_) => fs::remove_file(place),
        None => Ok(()),
    }
}

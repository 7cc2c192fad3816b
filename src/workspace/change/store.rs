//! The project's one store of file contents and of attempts' records, which only its owner can read.
//!
//! It is `nexus/` in git's common folder, out of reach of `git clean` and `git worktree remove`:
//!
//! ```text
//! objects/SHA256     a file's bytes, or a link's target
//! attempts/ID/       one attempt's records
//! ```
//!
//! A second store of the same shape, in the state folder, serves outside git and inside sandboxes that
//! make `.git` read-only. Reading looks in both, and the next writer that can moves everything into git's.
//!
//! What work in place adds is never synced, so it lies apart, in `in-place/` in the state folder. There an attempt
//! is one file, and a content may be torn. Nothing that must last relies on a content in that folder.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::error::{Doing, Error, ErrorKind, Result};
use crate::plan::json::compact;
use crate::plan::{Digest, STATE_FOLDER};
use crate::sys::{self, Disk, Stamp, cache, flock, map_in_parallel};
use crate::workspace::source::names_in;
use crate::workspace::{Git, Workspace};

const OBJECTS: &str = "objects";
const ATTEMPTS: &str = "attempts";

#[derive(Clone)]
pub struct Store<'a> {
    disk: &'a (dyn Disk + 'static),
    in_git: Option<PathBuf>,
    in_state: PathBuf,
    unsynced: PathBuf,
}

/// A disk that leaves it to the system when to write things out.
struct NeverSynced;

impl Disk for NeverSynced {
    fn sync_file(&self, _: &Path, _: &File) -> io::Result<()> {
        Ok(())
    }

    fn sync_folder(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn sync_files(&self, _: &[PathBuf], _: &Path) -> io::Result<()> {
        Ok(())
    }
}

impl Workspace {
    pub(in crate::workspace) fn store(&self) -> Store<'_> {
        let repository = self.git.as_ref().and_then(|git| git.folders());
        Store {
            disk: self.disk(),
            in_git: repository.map(|repository| repository.common.join("nexus")),
            in_state: self.root.join(STATE_FOLDER).join("private"),
            unsynced: self.root.join(STATE_FOLDER).join("in-place"),
        }
    }
}

pub fn damaged(what: impl std::fmt::Display) -> Error {
    Error::from(ErrorKind::Damaged(what.to_string())).hint("Restore it. To start over instead, reject the task.")
}

impl<'a> Store<'a> {
    /// The state folder's comes first, because a record is there only if it is newer than git's.
    pub fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        std::iter::once(&self.in_state).chain(&self.in_git)
    }

    pub fn object(&self, digest: &Digest) -> Option<PathBuf> {
        // A file that is being moved is in git's store before it leaves the other.
        let in_state = self.in_state.join(OBJECTS).join(digest.hex().as_str());
        let in_git = self.in_git.iter().map(|root| root.join(OBJECTS).join(digest.hex().as_str()));
        in_git.clone().chain([in_state]).chain(in_git).find(|place| place.exists())
    }

    /// Like [`object`](Self::object), but the file may be one that was never synced. Its bytes must be checked.
    pub fn any_object(&self, digest: &Digest) -> Option<PathBuf> {
        self.object(digest).or_else(|| Some(self.unsynced_object(digest)).filter(|place| place.exists()))
    }

    fn unsynced_object(&self, digest: &Digest) -> PathBuf {
        self.unsynced.join(OBJECTS).join(digest.hex().as_str())
    }

    fn all_roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.roots().chain([&self.unsynced])
    }

    /// The file that has these contents, after checking that it still does.
    pub fn intact_object(&self, digest: &Digest, path: &str) -> Result<PathBuf> {
        match self.any_object(digest) {
            Some(object) if sys::hash_file(&object, false, u64::MAX).doing("read", &object)? == *digest => Ok(object),
            Some(object) => Err(damaged(format_args!("{}, the kept copy of {path}", object.display()))),
            None => Err(damaged(format_args!("the kept copy of {path}"))),
        }
    }

    pub fn attempts(&self) -> BTreeSet<Uuid> {
        let names = self.all_roots().flat_map(|root| names_in(&root.join(ATTEMPTS)).unwrap_or_default());
        names.filter_map(|name| name.parse().ok()).collect()
    }

    pub fn record_file(&self, attempt: Uuid, name: &str) -> Option<PathBuf> {
        self.roots().map(|root| root.join(attempt_folder(attempt)).join(name)).find(|place| place.exists())
    }

    pub fn load<T: DeserializeOwned>(&self, attempt: Uuid, name: &str) -> Result<Option<T>> {
        for file in self.roots().map(|root| root.join(attempt_folder(attempt)).join(name)) {
            if let Some(bytes) = sys::if_present(fs::read(&file)).doing("read", &file)? {
                return serde_json::from_slice(&bytes).map_err(|_| damaged(file.display()));
            }
        }
        Ok(None)
    }

    /// The record of an attempt in place, unless it is missing or torn.
    pub fn load_in_place<T: DeserializeOwned>(&self, attempt: Uuid) -> Option<T> {
        serde_json::from_slice(&fs::read(self.unsynced.join(attempt_folder(attempt))).ok()?).ok()
    }

    pub fn remove_in_place(&self, attempt: Uuid) -> Result<()> {
        let file = self.unsynced.join(attempt_folder(attempt));
        sys::if_present(sys::remove_file(&file)).map(drop).doing("remove", &file)
    }

    /// The size of the stored contents. Every `status` asks, so a long count is kept until a content comes or goes.
    pub fn bytes(&self, cache_file: &Path) -> u64 {
        const MANY_OBJECTS: usize = 100;
        let began = sys::now();
        let folders = Vec::from_iter(self.all_roots().map(|root| root.join(OBJECTS)));
        let stamps = Vec::from_iter(folders.iter().flat_map(fs::metadata).map(|found| Stamp::of(&found)));
        let key = Digest::of_json(&stamps);
        if let Some(kept) = cache::read_keyed(cache_file, &key)
            && let Ok(kept) = kept.try_into()
        {
            return u64::from_le_bytes(kept);
        }
        let objects = folders.iter().flat_map(fs::read_dir).flatten();
        let sizes = Vec::from_iter(objects.filter_map(|object| Some(object.ok()?.metadata().ok()?.len())));
        let total: u64 = sizes.iter().sum();
        if sizes.len() > MANY_OBJECTS && stamps.iter().all(|stamp| stamp.is_settled(began)) {
            cache::write_keyed(cache_file, &key, &total.to_le_bytes());
        }
        total
    }

    /// Any number of writers may be at work. No content is deleted while one is.
    pub fn writer(&self) -> Result<StoreWriter<'a>> {
        let (root, lock) = match self.in_git.as_ref().map(|root| (root, self.open(root))) {
            Some((root, Ok(lock))) => (root, lock),
            Some((root, Err(error))) if !is_read_only(&error) => return Err(error).doing("write in", root),
            _ => (&self.in_state, self.open(&self.in_state).doing("write in", &self.in_state)?),
        };
        lock.lock_shared().doing("lock", root)?;
        let writer = StoreWriter { store: self.clone(), root: root.clone(), lock };
        if writer.root != self.in_state {
            writer.take_over_state_store()?;
        }
        Ok(writer)
    }

    /// A writer for work in place, which syncs nothing.
    pub fn unsynced_writer(&self) -> Result<StoreWriter<'a>> {
        let store = Self { disk: &NeverSynced, ..self.clone() };
        let root = self.unsynced.clone();
        let lock = store.open(&root).doing("write in", &root)?;
        lock.lock_shared().doing("lock", &root)?;
        Ok(StoreWriter { store, root, lock })
    }

    /// Creates the store if need be, and opens its lock file.
    fn open(&self, root: &Path) -> io::Result<File> {
        let lock = root.join("lock");
        // After a power cut, the store that is never synced may have any of the three without the others.
        if !lock.exists() || !root.join(OBJECTS).exists() || !root.join(ATTEMPTS).exists() {
            self.create_folders(root)?;
            self.disk.set_mode(root, 0o700)?;
            self.create_folders(&root.join(OBJECTS))?;
            self.create_folders(&root.join(ATTEMPTS))?;
            // A command that was killed may have made any of these folders without syncing it.
            self.disk.sync_folder(root)?;
            self.disk.sync_folder(root.parent().unwrap_or(root))?;
        }
        File::options().read(true).write(true).create(true).truncate(false).open(lock)
    }

    fn create_folders(&self, folder: &Path) -> io::Result<()> {
        if folder.is_dir() {
            return Ok(());
        }
        let parent = folder.parent().ok_or(io::ErrorKind::NotFound)?;
        self.create_folders(parent)?;
        match self.disk.create_folder(folder) {
            Err(error) if !folder.is_dir() => Err(error),
            _ => self.disk.sync_folder(parent),
        }
    }

    /// Deletes the contents that `needed` does not return. It is called once no writer is at work,
    /// so the caller must not hold one.
    pub fn delete_unless(&self, needed: impl FnOnce() -> Result<HashSet<Digest>>) -> Result<()> {
        let mut locked = Vec::new();
        for root in self.all_roots().filter(|root| root.join(OBJECTS).exists()) {
            match self.open(root) {
                Ok(lock) => {
                    lock.lock().doing("lock", root)?;
                    locked.push((root, lock));
                }
                Err(error) if is_read_only(&error) => {}
                Err(error) => return Err(error).doing("write in", root),
            }
        }
        let needed = needed()?;
        for (root, lock) in locked {
            let objects = root.join(OBJECTS);
            for name in names_in(&objects).doing("list", &objects)? {
                if !name.parse().is_ok_and(|digest| needed.contains(&digest)) {
                    self.disk.remove_file(&objects.join(&name)).doing("remove", objects.join(&name))?;
                }
            }
            let _ = lock.unlock();
        }
        Ok(())
    }
}

fn attempt_folder(attempt: Uuid) -> PathBuf {
    Path::new(ATTEMPTS).join(attempt.to_string())
}

fn is_read_only(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem)
}

pub enum Content {
    File(PathBuf),
    Bytes(Vec<u8>),
}

impl Content {
    pub fn at(place: PathBuf, is_link: bool) -> io::Result<Self> {
        if is_link {
            return Ok(Self::Bytes(fs::read_link(place)?.into_os_string().into_encoded_bytes()));
        }
        Ok(Self::File(place))
    }
}

pub struct StoreWriter<'a> {
    pub store: Store<'a>,
    pub root: PathBuf,
    lock: File,
}

impl Drop for StoreWriter<'_> {
    fn drop(&mut self) {
        // Closing would not do: a child that another thread is starting shares the descriptor for a moment.
        let _ = self.lock.unlock();
    }
}

impl StoreWriter<'_> {
    /// Whether these contents, of this size, need not be stored again.
    pub fn has(&self, digest: &Digest, size: u64) -> bool {
        let is_unsynced = self.root == self.store.unsynced;
        if is_unsynced && fs::metadata(self.store.unsynced_object(digest)).is_ok_and(|found| found.len() == size) {
            return true;
        }
        self.store.object(digest).is_some()
    }

    pub fn save_in_place(&self, attempt: Uuid, record: &impl Serialize) -> Result<()> {
        self.store.disk.place(&self.root.join(attempt_folder(attempt)), compact(record).as_bytes())
    }

    /// Stores contents. Each digest is that of the bytes really copied, since a file may be changing.
    /// It is `None` for a file that has gone.
    pub fn put(&self, contents: &[Content]) -> Result<Vec<Option<Digest>>> {
        let disk = self.store.disk;
        let objects = self.root.join(OBJECTS);
        let incoming: Vec<_> =
            contents.iter().map(|content| (content, objects.join(format!(".{}", Uuid::new_v4().simple())))).collect();
        let place_all = || {
            let copied = map_in_parallel(&incoming, incoming.len() >= 32, |(content, file)| self.copy(content, file));
            let digests = copied.into_iter().collect::<io::Result<Vec<_>>>()?;
            let mut new = Vec::new();
            for ((_, file), digest) in incoming.iter().zip(&digests) {
                new.extend(digest.map(|digest| (file.clone(), objects.join(digest.hex().as_str()))));
            }
            if !new.is_empty() {
                // A name that says what a file holds must not outlive those bytes in a power cut.
                disk.sync_files(&Vec::from_iter(new.iter().map(|(file, _)| file.clone())), &objects)?;
                for (file, object) in &new {
                    disk.rename(file, object)?;
                }
            }
            // The caller leaves out what the store has already, which a killed command may not have synced.
            disk.sync_folder(&objects)?;
            Ok::<_, io::Error>(digests)
        };
        let placed = place_all();
        if placed.is_err() {
            for (_, file) in &incoming {
                let _ = disk.remove_file(file);
            }
        }
        placed.doing("write in", &objects)
    }

    /// Stores what git prints, however long that is.
    pub fn put_answer<S: AsRef<OsStr>>(&self, git: &Git, args: impl IntoIterator<Item = S>) -> Result<Digest> {
        let answer = git.ask_into_file(args, &self.root.join(OBJECTS))?;
        let digests = self.put(&[Content::File(answer.to_path_buf())])?;
        digests[0].ok_or_else(|| damaged(answer.display()))
    }

    fn copy(&self, content: &Content, to: &Path) -> io::Result<Option<Digest>> {
        let disk = self.store.disk;
        match content {
            Content::Bytes(bytes) => drop(disk.write(to, bytes)?),
            Content::File(from) => match disk.copy_file(from, to) {
                Err(_) if !from.exists() => return Ok(None),
                copied => copied?,
            },
        }
        disk.set_mode(to, 0o600)?;
        sys::hash_file(to, false, u64::MAX).map(Some)
    }

    /// The attempt's folder, which is created if need be.
    pub fn folder(&self, attempt: Uuid) -> Result<PathBuf> {
        let folder = self.root.join(attempt_folder(attempt));
        self.store.create_folders(&folder).doing("create", &folder)?;
        Ok(folder)
    }

    pub fn save(&self, attempt: Uuid, name: &str, value: &impl Serialize) -> Result<()> {
        self.store.disk.replace(&self.folder(attempt)?.join(name), compact(value).as_bytes())?;
        let older = self.store.in_state.join(attempt_folder(attempt)).join(name);
        if self.root != self.store.in_state && older.exists() {
            self.store.disk.remove_file(&older).doing("remove", &older)?;
            self.store.disk.sync_parent(&older)?;
        }
        Ok(())
    }

    /// Moves what the state folder's store has into this one, unless a writer is at work there.
    fn take_over_state_store(&self) -> Result<()> {
        let from = &self.store.in_state;
        let attempts = names_in(&from.join(ATTEMPTS)).unwrap_or_default();
        if attempts.is_empty() {
            return Ok(());
        }
        let Ok(Some(_alone)) = flock::acquire(&from.join("lock"), Duration::ZERO) else { return Ok(()) };
        let disk = self.store.disk;
        let objects = names_in(&from.join(OBJECTS)).unwrap_or_default();
        let objects = Vec::from_iter(objects.iter().map(|name| from.join(OBJECTS).join(name)));
        self.put(&Vec::from_iter(objects.iter().cloned().map(Content::File)))?;
        for attempt in attempts.iter().filter_map(|name| name.parse().ok()) {
            let folder = from.join(attempt_folder(attempt));
            for name in names_in(&folder).doing("list", &folder)?.iter().filter(|name| name.ends_with(".json")) {
                let bytes = fs::read(folder.join(name)).doing("read", folder.join(name))?;
                disk.replace(&self.folder(attempt)?.join(name), &bytes)?;
            }
            // A command that was killed may have made the attempt's new folder without syncing it.
            disk.sync_parent(&self.folder(attempt)?)?;
            disk.remove_tree(&folder).doing("remove", &folder)?;
        }
        // A record that came back after a power cut would hide every later one.
        disk.sync_folder(&from.join(ATTEMPTS)).doing("sync", from)?;
        objects.iter().try_for_each(|object| disk.remove_file(object).doing("remove", object))
    }

    /// Empties a record. Deleting it could uncover an older one in a store that is read-only to us.
    pub fn clear(&self, attempt: Uuid, name: &str) -> Result<()> {
        self.save(attempt, name, &None::<()>)
    }

    pub fn remove_attempt(&self, attempt: Uuid) -> Result<()> {
        for folder in self.store.roots().map(|root| root.join(attempt_folder(attempt))) {
            if folder.exists() {
                self.store.disk.remove_tree(&folder).doing("remove", &folder)?;
            }
        }
        Ok(())
    }
}

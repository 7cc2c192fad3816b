//! Reading the contents that a merge compares, and storing those that it makes.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::io;

use crate::error::{Doing, Result};
use crate::ledger::{Entry, Kind};
use crate::plan::Digest;
use crate::sys;
use crate::workspace::Workspace;
use crate::workspace::change::store::Content;
use crate::workspace::change::{Change, ConflictKind, FileChange, StoreWriter, Version};
use crate::workspace::git::top_path;
use crate::workspace::merge::{Driver, File, MOST_BYTES, Sides};
use crate::workspace::source::below;

/// Merged files are stored together, since each write to the store waits for the disk.
const BATCH_BYTES: usize = 32 << 20;
/// This many names fit on a command line on every platform.
const NAMES_PER_CALL: usize = 200;

/// A version of a file, and the path at which the project has it if the store does not.
#[derive(Clone, Copy)]
pub struct Located<'a> {
    pub path: &'a str,
    pub version: Version,
}

pub struct Contents<'a> {
    workspace: &'a Workspace,
    pub writer: StoreWriter<'a>,
    /// The drivers that `.gitattributes` names, by path.
    drivers: BTreeMap<String, Driver>,
    unstored: Vec<Content>,
    unstored_bytes: usize,
}

impl<'a> Contents<'a> {
    pub fn new(workspace: &'a Workspace, writer: StoreWriter<'a>) -> Self {
        Self { workspace, writer, drivers: BTreeMap::new(), unstored: Vec::new(), unstored_bytes: 0 }
    }

    /// Asks git how these files are to be merged. A custom driver is a program, and is never run.
    pub fn learn_drivers(&mut self, paths: &[&str]) -> Result<()> {
        let Some(git) = self.workspace.git() else { return Ok(()) };
        for batch in paths.chunks(NAMES_PER_CALL) {
            let names = batch.iter().map(|path| sys::unescape(&top_path(git.prefix(), path)));
            let answer = git.ask(["check-attr", "-z", "merge", "--"].map(OsString::from).into_iter().chain(names))?;
            let values = answer.split(|&byte| byte == 0).skip(2).step_by(3);
            for (path, value) in batch.iter().zip(values) {
                let driver = match value {
                    b"union" => Driver::Union,
                    b"unset" | b"binary" => Driver::Binary,
                    _ => continue,
                };
                self.drivers.insert((*path).to_owned(), driver);
            }
        }
        Ok(())
    }

    /// A regular file's bytes, unless it is too large to merge, or neither the store nor the project has them.
    pub fn read(&self, file: Located) -> Result<Option<Vec<u8>>> {
        let Entry { kind: Kind::File | Kind::Executable, digest } = file.version.entry else { return Ok(None) };
        let stored = self.writer.store.any_object(&digest);
        let places = stored.into_iter().chain([below(&self.workspace.root, file.path)]);
        for place in places.filter(|place| place.symlink_metadata().is_ok_and(|found| found.is_file())) {
            match sys::if_present(sys::read_regular(&place, false, MOST_BYTES)) {
                Ok(Some(bytes)) if Digest::of(&bytes) == digest => return Ok(Some(bytes)),
                Ok(_) => {}
                Err(error) if error.kind() == io::ErrorKind::FileTooLarge => return Ok(None),
                Err(error) => return Err(error).doing("read", &place),
            }
        }
        Ok(None)
    }

    /// Merges the content and the mode of one file, which ends up at `path`. It has no base if both sides added it.
    pub fn merge(
        &mut self,
        path: &str,
        base: Option<Located>,
        first: Located,
        second: Located,
    ) -> Result<Result<Version, ConflictKind>> {
        let own = FileChange::new(base.map(|base| base.version), Some(second.version));
        let conflict = match own.applied_to(Some(first.version)) {
            Ok(merged) => return Ok(merged.ok_or(ConflictKind::Deleted)),
            Err(kind) => kind,
        };
        // For a new file, the worker's permissions stand in for the base's, so that the other side's win.
        let versions =
            Sides { base: own.before.unwrap_or(second.version), first: first.version, second: second.version };
        let is_regular = |version: &Version| matches!(version.entry.kind, Kind::File | Kind::Executable);
        if !versions.all().iter().all(is_regular) {
            let is_only_moved = own.before == own.after && first.version.entry.kind != Kind::Unreadable;
            return Ok(if is_only_moved { Ok(first.version) } else { Err(conflict) });
        }
        let modes = versions.map(|version| (version.entry.kind, version.mode));
        let Some((kind, mode)) = modes.trivial() else { return Ok(Err(ConflictKind::ChangedMode)) };
        if base.is_none() && kind != second.version.entry.kind {
            return Ok(Err(ConflictKind::ChangedMode));
        }
        let digest = if base.is_some_and(|base| base.version.same_content(&second.version)) {
            Some(first.version.entry.digest)
        } else {
            self.merge_bytes(path, base, first, second)?
        };
        Ok(digest.map(|digest| Version { entry: Entry { kind, digest }, mode }).ok_or(conflict))
    }

    fn merge_bytes(
        &mut self,
        path: &str,
        base: Option<Located>,
        first: Located,
        second: Located,
    ) -> Result<Option<Digest>> {
        let driver = self.drivers.get(path).copied().unwrap_or(Driver::Text);
        let file = File { path, driver, is_new: base.is_none() };
        let base = match base {
            Some(base) => self.read(base)?,
            None => Some(Vec::new()),
        };
        let contents = Sides { base, first: self.read(first)?, second: self.read(second)? }.transpose();
        let Some(merged) = contents.and_then(|contents| file.merge(contents.as_ref().map(Vec::as_slice))) else {
            return Ok(None);
        };
        let digest = Digest::of(&merged);
        self.unstored_bytes += merged.len();
        self.unstored.push(Content::Bytes(merged));
        if self.unstored_bytes > BATCH_BYTES {
            self.flush()?;
        }
        Ok(Some(digest))
    }

    /// Stores the contents that have been merged so far.
    pub fn flush(&mut self) -> Result<()> {
        self.writer.put(&std::mem::take(&mut self.unstored))?;
        self.unstored_bytes = 0;
        Ok(())
    }

    /// Stores the merged contents, and what the project has at each path where `merged` begins from something new.
    pub fn store(mut self, original: &Change, merged: &Change) -> Result<()> {
        let mut seen = HashSet::new();
        for (path, file) in merged.files.iter().filter(|(_, file)| file.ignored.is_none()) {
            let Some(before) = file.before else { continue };
            let is_new = original.files.get(path).is_none_or(|original| original.before != file.before);
            if is_new && seen.insert(before.entry.digest) && self.writer.store.object(&before.entry.digest).is_none() {
                let content = Content::at(below(&self.workspace.root, path), before.is_link());
                self.unstored.extend(content.ok());
            }
        }
        if !self.unstored.is_empty() {
            self.writer.put(&self.unstored)?;
        }
        Ok(())
    }
}

//! A file's two hashes, and a cache of them for a whole tree.

use std::collections::HashMap;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read};
use std::path::Path;
use std::sync::OnceLock;

use sha2::{Digest as _, Sha256};

use crate::ledger::Kind;
use crate::plan::Digest;
use crate::sys::{self, Stamp, cache};
use crate::workspace::git::{ObjectFormat, ObjectId};

const USUAL_RECORD_BYTES: usize = 150;

// A byte of each record says whether it has hashes, and in which format its blob's id is.
const NO_HASHES: u8 = 0;
const WITH_SHA1: u8 = 1;
const WITH_SHA256: u8 = 2;

#[derive(Clone, Copy, PartialEq)]
pub struct Hashes {
    pub digest: Digest,
    /// The id that git gives these very bytes. If a commit has that id, git can return the bytes exactly,
    /// and if a filter or a change of line endings lies between the two, the ids differ.
    pub blob: ObjectId,
}

impl Hashes {
    pub fn of(bytes: &[u8], format: ObjectFormat) -> Self {
        Self { digest: Digest::of(bytes), blob: format.blob_id(bytes) }
    }

    pub fn of_file(place: &Path, kind: Kind, format: ObjectFormat) -> io::Result<Self> {
        if kind == Kind::Link {
            return Ok(Self::of(fs::read_link(place)?.as_os_str().as_encoded_bytes(), format));
        }
        let (mut file, metadata) = sys::open_regular(place, false)?;
        let mut digest = Sha256::new();
        let mut blob = format.blob_hasher(metadata.len());
        let mut buffer = vec![0; metadata.len().clamp(512, 256 << 10) as usize];
        loop {
            let count = file.read(&mut buffer)?;
            if count == 0 {
                return Ok(Self { digest: Digest(digest.finalize().into()), blob: blob.finish() });
            }
            digest.update(&buffer[..count]);
            blob.update(&buffer[..count]);
        }
    }
}

/// What holds of a file for as long as it keeps its stamp.
#[derive(Clone, Copy, PartialEq)]
pub struct KnownFile {
    pub stamp: Stamp,
    /// For a copy, the stamp that its original had.
    pub original: Option<Stamp>,
    /// An ignored file is copied without being hashed.
    pub hashes: Option<Hashes>,
}

/// By path. It is a cache: without it, files are read or copied again.
///
/// A record is decoded only when it is asked for, since a tree has very many and each is needed once.
#[derive(Default)]
pub struct KnownFiles {
    bytes: Vec<u8>,
    /// Where each record begins, by the hash of its path. It is built when a file is first asked for by its path.
    starts: OnceLock<HashMap<u64, usize>>,
    hasher: RandomState,
}

impl KnownFiles {
    /// The records of each folder, for a caller that goes through all of them.
    /// Of records that were not saved together with the rest of their folder's, only one run is given.
    pub fn by_folder(&self) -> HashMap<&[u8], KnownRun<'_>> {
        let mut runs = HashMap::new();
        let mut rest = self.bytes.as_slice();
        let mut current = None;
        loop {
            let from_here = rest;
            let Some((path, _)) = decode(&mut rest) else { return runs };
            let folder = folder_of(path);
            if current != Some(folder) {
                runs.entry(folder).or_insert(KnownRun { folder, rest: from_here });
                current = Some(folder);
            }
        }
    }

    fn index(&self) -> HashMap<u64, usize> {
        let mut starts = HashMap::with_capacity(self.bytes.len() / USUAL_RECORD_BYTES);
        let mut rest = self.bytes.as_slice();
        let mut start = 0;
        while let Some((path, _)) = decode(&mut rest) {
            starts.insert(self.hasher.hash_one(path), start);
            start = self.bytes.len() - rest.len();
        }
        starts
    }

    fn find(&self, path: &str) -> Option<KnownFile> {
        let start = *self.starts.get_or_init(|| self.index()).get(&self.hasher.hash_one(path.as_bytes()))?;
        let (recorded_path, known) = decode(&mut &self.bytes[start..])?;
        if recorded_path == path.as_bytes() { Some(known) } else { None }
    }

    pub fn get(&self, path: &str, stamp: Stamp) -> Option<KnownFile> {
        self.find(path).filter(|known| known.stamp == stamp)
    }

    /// Like [`get`](Self::get), but blind to a power cut, which may empty a new file without changing its times.
    pub fn get_untouched(&self, path: &str, stamp: Stamp) -> Option<KnownFile> {
        let known = self.find(path)?;
        // Without inode numbers there are no change times either, and a stamp proves too little for source.
        if stamp.inode == 0 {
            return if known.hashes.is_none() && known.stamp == stamp { Some(known) } else { None };
        }
        let comparable = Stamp { size: known.stamp.size, device: known.stamp.device, ..stamp };
        if comparable == known.stamp { Some(known) } else { None }
    }

    pub fn load(file: &Path) -> Self {
        Self { bytes: cache::read(file), ..Self::default() }
    }

    pub fn save<'a>(file: &Path, known: impl Iterator<Item = (&'a str, &'a KnownFile)>) {
        let mut bytes = Vec::new();
        for (path, file) in known {
            bytes.extend((path.len() as u32).to_le_bytes());
            bytes.extend(path.as_bytes());
            bytes.extend(file.stamp.to_bytes().as_flattened());
            let form = match file.hashes.map(|hashes| hashes.blob.format()) {
                None => NO_HASHES,
                Some(ObjectFormat::Sha1) => WITH_SHA1,
                Some(ObjectFormat::Sha256) => WITH_SHA256,
            };
            bytes.extend([u8::from(file.original.is_some()), form]);
            if let Some(original) = file.original {
                bytes.extend(original.to_bytes().as_flattened());
            }
            if let Some(hashes) = file.hashes {
                bytes.extend(hashes.digest.0);
                bytes.extend(hashes.blob.bytes());
            }
        }
        cache::write(file, bytes);
    }
}

/// The paths and records of one folder's files, in the order in which they were saved.
#[derive(Clone, Copy, Default)]
pub struct KnownRun<'a> {
    folder: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Iterator for KnownRun<'a> {
    type Item = (&'a [u8], KnownFile);

    fn next(&mut self) -> Option<Self::Item> {
        let mut rest = self.rest;
        let (path, known) = decode(&mut rest)?;
        if folder_of(path) != self.folder {
            return None;
        }
        self.rest = rest;
        Some((path, known))
    }
}

fn folder_of(path: &[u8]) -> &[u8] {
    &path[..memchr::memrchr(b'/', path).unwrap_or(0)]
}

fn decode<'a>(bytes: &mut &'a [u8]) -> Option<(&'a [u8], KnownFile)> {
    let length = u32::from_le_bytes(take(bytes)?);
    let path = bytes.split_off(..length as usize)?;
    let mut file = KnownFile { stamp: take_stamp(bytes)?, original: None, hashes: None };
    let [has_original, form] = take(bytes)?;
    if has_original == 1 {
        file.original = Some(take_stamp(bytes)?);
    }
    if form != NO_HASHES {
        let digest = Digest(take(bytes)?);
        let blob = if form == WITH_SHA1 { ObjectId::Sha1(take(bytes)?) } else { ObjectId::Sha256(take(bytes)?) };
        file.hashes = Some(Hashes { digest, blob });
    }
    Some((path, file))
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

fn take_stamp(bytes: &mut &[u8]) -> Option<Stamp> {
    Some(Stamp::from_bytes([take(bytes)?, take(bytes)?, take(bytes)?, take(bytes)?, take(bytes)?]))
}

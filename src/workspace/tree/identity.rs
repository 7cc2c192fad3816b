//! Telling whether two trees were made with the same files, however each came by them.

use std::collections::HashMap;

use sha2::{Digest as _, Sha256};

use super::mirror::Mirrored;
use crate::plan::Digest;
use crate::sys::Stamp;
use crate::workspace::change::{Change, HashedFile, Version};

enum Content {
    Hashed(Version),
    /// An ignored file is copied without being read, so it is known by the stamp of its original.
    CopyOf(Stamp),
}

/// One digest of the `mirrored` files, with `edits` written over them in order.
pub(super) fn digest_of_files(mirrored: &Mirrored, edits: &[Change]) -> Digest {
    let edited: HashMap<&str, Option<Version>> =
        edits.iter().flat_map(|change| &change.files).map(|(path, file)| (path.as_str(), file.after)).collect();
    let mut files = Vec::new();
    for (listed, known) in mirrored.files().filter(|(listed, _)| !edited.contains_key(listed.path.as_str())) {
        let content = match known.hashes {
            Some(hashes) => Content::Hashed(HashedFile { listed, hashes }.version()),
            None => Content::CopyOf(listed.stamp),
        };
        files.push((listed.path.as_str(), content));
    }
    files.extend(edited.iter().filter_map(|(&path, &version)| Some((path, Content::Hashed(version?)))));
    files.sort_by_key(|(path, _)| *path);

    let mut digest = Sha256::new();
    for (path, content) in files {
        digest.update(path);
        match content {
            Content::Hashed(version) => {
                digest.update([0, 0, version.entry.kind as u8]);
                digest.update(version.mode.to_le_bytes());
                digest.update(version.entry.digest.0);
            }
            Content::CopyOf(stamp) => {
                digest.update([0, 1]);
                digest.update(stamp.to_bytes().as_flattened());
            }
        }
    }
    Digest(digest.finalize().into())
}

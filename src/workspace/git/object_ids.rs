//! The ids by which git names its objects, in either of its two formats.

use sha1::Sha1;
use sha2::{Digest as _, Sha256};

/// The hash by which a repository names its objects.
#[derive(Clone, Copy, Default)]
pub enum ObjectFormat {
    #[default]
    Sha1,
    Sha256,
}

impl ObjectFormat {
    pub fn blob_id(self, bytes: &[u8]) -> ObjectId {
        let mut hasher = self.blob_hasher(bytes.len() as u64);
        hasher.update(bytes);
        hasher.finish()
    }

    /// For a file of `size` bytes that is read in pieces.
    pub fn blob_hasher(self, size: u64) -> BlobHasher {
        let header = format!("blob {size}\0");
        match self {
            Self::Sha1 => BlobHasher::Sha1(Sha1::new_with_prefix(header)),
            Self::Sha256 => BlobHasher::Sha256(Sha256::new_with_prefix(header)),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum ObjectId {
    Sha1([u8; 20]),
    Sha256([u8; 32]),
}

impl ObjectId {
    pub fn from_hex(hex: &[u8]) -> Option<Self> {
        let short = const_hex::decode_to_array(hex).map(Self::Sha1);
        short.or_else(|_| const_hex::decode_to_array(hex).map(Self::Sha256)).ok()
    }

    pub fn format(&self) -> ObjectFormat {
        match self {
            Self::Sha1(_) => ObjectFormat::Sha1,
            Self::Sha256(_) => ObjectFormat::Sha256,
        }
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Sha1(bytes) => bytes,
            Self::Sha256(bytes) => bytes,
        }
    }

    pub fn hex(&self) -> String {
        const_hex::encode(self.bytes())
    }
}

pub enum BlobHasher {
    Sha1(Sha1),
    Sha256(Sha256),
}

impl BlobHasher {
    pub fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Sha1(hasher) => hasher.update(bytes),
            Self::Sha256(hasher) => hasher.update(bytes),
        }
    }

    pub fn finish(self) -> ObjectId {
        match self {
            Self::Sha1(hasher) => ObjectId::Sha1(hasher.finalize().into()),
            Self::Sha256(hasher) => ObjectId::Sha256(hasher.finalize().into()),
        }
    }
}

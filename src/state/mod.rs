//! The state folder: the writer lock, run envelopes and the evidence beside them.
//! `docs/storage.md` describes the files.

mod envelope;
mod evidence;
mod footprints;
mod lock;
mod original;
mod store;
mod writer;

use crate::sys::Disk;
pub use envelope::decode;
pub use evidence::NewBlobs;
pub use lock::{LockFile, LockOwner, Patience, Recovery};
pub use store::Store;
pub use writer::Writer;

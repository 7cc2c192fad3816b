//! Work as a change: for each source path, the content that an attempt began from and the content that it left.
//!
//! Beginning an attempt notes its [`base`]. Comparing the worker's files with that gives a [`Change`], which names
//! contents by their digests in the project's one [`store`]. Judging, `diff` and [publishing](publish) all read that.

mod aside;
mod base;
mod collect;
mod diff;
mod discards;
mod hashes;
mod import;
mod in_place;
mod keeping;
mod landing;
mod leftovers;
mod merge;
mod plan;
mod publish;
mod record;
mod removal;
mod replaced;
mod stages;
mod store;
mod work;

pub(super) use aside::setting_aside;
pub use aside::{Aside, aside_path};
pub(super) use base::{Base, Commit, HashedFile};
pub use diff::{ChangedFile, Contents, Differ, FileDiff, READABLE_BYTES};
pub use discards::Discard;
pub(super) use hashes::{Hashes, KnownFile, KnownFiles, KnownRun};
pub use keeping::Rescued;
pub use merge::Merged;
pub use merge::{CommitPlan, Inseparable};
pub use plan::{Conflict, ConflictKind};
pub(super) use plan::{Plan, Write};
pub use publish::{Overwrite, Published};
pub use record::{Change, FileChange, FolderChange, IgnoredFile, Version};
pub use replaced::ReplacedFile;
pub(super) use store::{Store, StoreWriter};
pub use work::Work;
pub(super) use work::{TreePlace, WorkRecord};

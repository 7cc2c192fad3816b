//! The state folder: runs, their evidence and the writer lock. `docs/storage.md` describes the files.
//!
//! [`Store`] is the way in. Each module below uses only those on later lines:
//!
//! | Modules | Job |
//! |---|---|
//! | `store` | What the rest of nexus calls |
//! | `writer`, `footprints`, `recovery` | Committing and removing a run; other runs in brief; `recover-lock` |
//! | `reader` | Loading runs without a lock, and remembering them |
//! | `run_file`, `lock` | A run file of any version, parsed; the writer lock |
//! | `version3`, `version2`, `original` | What each version keeps in a run file |
//! | `list`, then `pages` | A list that is stored without rewriting all of it |
//! | `envelope`, `evidence`, `pieces` | The three kinds of file that a run has |
//! | `folder` | Where the files are |

mod envelope;
mod evidence;
mod folder;
mod footprints;
mod list;
mod lock;
mod original;
mod pages;
mod pieces;
mod reader;
mod recovery;
mod run_file;
mod store;
mod version2;
mod version3;
mod writer;

pub use evidence::NewBlobs;
pub use lock::{LockFile, Patience};
pub use store::Store;
pub use writer::Writer;

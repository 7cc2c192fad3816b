//! Running checks and workers: literal argv, a scrubbed environment, and no process left behind.
//!
//! Each program runs under a guard, a second nexus process that outlives us if we are killed.
//! `docs/architecture.md` says how the two talk.

mod agents;
mod capture;
mod environment;
mod guard;
mod job;
mod launcher;
mod lease;
mod mask;
#[cfg_attr(target_os = "linux", path = "mount_linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "mount_other.rs")]
mod mount;
mod pool;
#[cfg_attr(unix, path = "tree_unix.rs")]
#[cfg_attr(windows, path = "tree_windows.rs")]
mod tree;
mod watch;

pub use agents::{key_variable, read_stream};
pub use capture::tail;
pub use environment::standard_environment;
pub use guard::{GUARD_ARGUMENT, serve};
pub use job::{Job, JobResult};
pub use lease::{HeldLease, Lease};
pub use pool::{GuardHandle, Runner};

//! Running checks and workers: literal argv, a scrubbed environment, and no process left behind.
//!
//! Each program runs under a guard, a second nexus process that outlives us if we are killed.
//!
//! - In nexus: a [`Job`] describes one program, and a [`GuardHandle`] from the [`Runner`] runs it.
//! - In the guard: `guard` takes the orders, `watch` sees one program to its end, and `output` reads what it prints.
//!   In a private tree, `confine` limits what it may write.
//! - In both: a [`Lease`] tells whether a task's processes live, and `agents` knows each coding agent.

mod activity;
mod agents;
mod capture;
mod confine;
mod environment;
mod guard;
mod handle;
mod job;
#[cfg(target_os = "linux")]
mod keeper;
mod launcher;
mod lease;
mod live_log;
mod mask;
mod output;
mod pool;
mod reports;
#[cfg_attr(unix, path = "signals_unix.rs")]
#[cfg_attr(windows, path = "signals_windows.rs")]
mod signals;
#[cfg_attr(unix, path = "tree_unix.rs")]
#[cfg_attr(windows, path = "tree_windows.rs")]
mod tree;
mod watch;

pub use activity::Activity;
pub use agents::{ACP_ARGUMENT, REVIEW_VARIABLE, is_setting, serve_as_acp_client, steers_agents};
pub use agents::{
    RunFolders, Unreadable, always_loads, key_variable, read_stream, record_project_settings, reports_whole_session,
    rules_missing_for_copies,
};
pub use capture::tail;
pub use confine::refused_write;
pub use environment::{standard_environment, withheld_variables};
pub use guard::{GUARD_ARGUMENT, serve};
pub use handle::GuardHandle;
pub use job::{Job, JobResult};
pub use lease::{HeldLease, Lease};
pub use mask::{Fingerprint, Mask};
pub use pool::Runner;

//! Hearing from the kernel that files have changed, which spares asking about each.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod platform;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use platform::Watcher;

/// It rings, for good, when something happens to one of the files that it was set on.
#[derive(Clone, Default)]
pub struct Alarm(Arc<AtomicBool>);

impl Alarm {
    /// Only [`Watcher::listen`] brings this up to date.
    pub fn has_rung(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

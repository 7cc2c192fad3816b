//! Catching Ctrl-C and Ctrl-Break, so that they stop our programs rather than us.
//! `signals_unix.rs` has the same items. A process may use only one of them, since it has one handler.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};

/// The number that Ctrl-C has on Unix, from which the exit code is made.
const SIGINT: u8 = 2;

/// From now on, a request to stop sets the flag and does not end this process.
pub(super) fn flag_requests_to_stop(flag: Arc<AtomicBool>) -> io::Result<()> {
    ctrlc::set_handler(move || flag.store(true, Ordering::SeqCst)).map_err(io::Error::other)
}

pub(super) struct Interruption {
    caught: Arc<AtomicBool>,
    listening: Once,
}

impl Interruption {
    pub fn new() -> Self {
        Self { caught: Arc::default(), listening: Once::new() }
    }

    /// Calls `on_first` at the first Ctrl-C. A second one ends the process. Only the first call has any effect.
    pub fn listen(&self, on_first: impl FnOnce() + Send + 'static) {
        self.listening.call_once(|| {
            let caught = self.caught.clone();
            let mut on_first = Some(on_first);
            // Without a handler Ctrl-C ends us at once, which the guards cope with.
            let _ = ctrlc::set_handler(move || {
                caught.store(true, Ordering::SeqCst);
                match on_first.take() {
                    Some(on_first) => on_first(),
                    None => std::process::exit(128 + i32::from(SIGINT)),
                }
            });
        });
    }

    pub fn signal(&self) -> Option<u8> {
        self.caught.load(Ordering::SeqCst).then_some(SIGINT)
    }
}

//! Catching Ctrl-C and its kin, so that they stop our programs rather than us.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Once};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// What a guard takes for a request to stop.
pub(super) const STOP_SIGNALS: &[i32] = &[SIGINT, SIGTERM, SIGHUP];
/// SIGHUP is left out, since a handler would undo `nohup`. If it ends us, the guards still stop everything.
const CAUGHT: &[i32] = &[SIGINT, SIGTERM];
/// `timeout` and some shells deliver one interruption twice within this time, to the process and to its group.
const ECHO: Duration = Duration::from_millis(200);

/// From now on, a request to stop sets the flag and does not end this process.
pub(super) fn flag_requests_to_stop(flag: Arc<AtomicBool>) -> io::Result<()> {
    for &signal in STOP_SIGNALS {
        signal_hook::flag::register(signal, flag.clone())?;
    }
    Ok(())
}

pub(super) struct Interruption {
    /// The number of the signal, or 0. The handler itself sets it, so no job starts after a signal.
    signal: Arc<AtomicUsize>,
    listening: Once,
}

impl Interruption {
    pub fn new() -> Self {
        Self { signal: Arc::default(), listening: Once::new() }
    }

    /// Calls `on_first` at the first signal. A second one ends the process. Only the first call has any effect.
    pub fn listen(&self, on_first: impl FnOnce() + Send + 'static) {
        self.listening.call_once(|| {
            // Without a handler a signal ends us at once, which the guards cope with.
            let Ok(mut signals) = Signals::new(CAUGHT) else { return };
            let next_is_fatal = Arc::new(AtomicBool::new(false));
            for &signal in CAUGHT {
                let _ = signal_hook::flag::register_conditional_default(signal, next_is_fatal.clone());
                let _ = signal_hook::flag::register_usize(signal, self.signal.clone(), signal as usize);
            }
            let caught = self.signal.clone();
            std::thread::spawn(move || {
                let first = signals.forever().next().expect("nobody closes these signals");
                drop(signals);
                // This thread can wake before the handler has stored the number.
                caught.store(first as usize, Ordering::SeqCst);
                on_first();
                std::thread::sleep(ECHO);
                next_is_fatal.store(true, Ordering::SeqCst);
            });
        });
    }

    pub fn signal(&self) -> Option<u8> {
        match self.signal.load(Ordering::SeqCst) {
            0 => None,
            signal => u8::try_from(signal).ok(),
        }
    }
}

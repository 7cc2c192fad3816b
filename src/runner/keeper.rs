//! The keeper: a guard's parent, which ends the guard's programs if the guard itself is killed.
//!
//! The process that nexus starts becomes the keeper, and forks the real guard. As a subreaper it inherits
//! whatever the guard leaves, so either of the two can be killed and no program is left running.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::unistd::ForkResult;
use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};
use signal_hook::consts::SIGCHLD;
use signal_hook::iterator::Signals;

use super::guard::CLEARED_UP;
use super::signals::STOP_SIGNALS;
use super::tree::{proves_stops, signal_descendants};
use super::watch::{GRACE, HOPELESS};

const TICK: Duration = Duration::from_millis(20);

/// Splits this process, which must have a single thread, in two. The keeper gets the guard's id, and the guard `None`.
#[expect(unsafe_code, reason = "no crate can offer fork safely, and starting nexus again doubles the cost of a guard")]
pub fn split() -> io::Result<Option<Pid>> {
    // SAFETY: `main` comes here before any thread is started, so the child inherits no lock that is held.
    match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Ok(Pid::from_raw(child.as_raw())),
        ForkResult::Child => Ok(None),
    }
}

/// Stays until the guard and all that it started are gone.
pub fn keep(guard: Pid, told_to_stop: &AtomicBool) -> io::Result<()> {
    if wait_for(guard, told_to_stop)?.exit_status() == Some(0) {
        return Ok(());
    }
    if !proves_stops() {
        return Err(io::Error::other("the guard died, and its programs cannot be found"));
    }
    end_orphans()?;
    std::process::exit(CLEARED_UP)
}

/// A request to stop is passed on meanwhile.
fn wait_for(guard: Pid, told_to_stop: &AtomicBool) -> io::Result<WaitStatus> {
    let mut signals = Signals::new(STOP_SIGNALS.iter().chain(&[SIGCHLD]))?;
    loop {
        if let Some((_, status)) = process::waitpid(Some(guard), WaitOptions::NOHANG)? {
            return Ok(status);
        }
        if told_to_stop.swap(false, Ordering::Relaxed) {
            let _ = process::kill_process(guard, Signal::TERM);
        }
        signals.wait().for_each(drop);
    }
}

fn end_orphans() -> io::Result<()> {
    let began = Instant::now();
    signal_descendants(Signal::TERM);
    while has_children() {
        if began.elapsed() > HOPELESS {
            return Err(io::Error::other("a descendant cannot be killed"));
        }
        if began.elapsed() > GRACE {
            signal_descendants(Signal::KILL);
        }
        std::thread::sleep(TICK);
    }
    Ok(())
}

/// Reaps those that have ended.
fn has_children() -> bool {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) | Err(Errno::INTR) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

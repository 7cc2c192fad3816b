//! The keeper: a guard's parent, which ends the guard's programs if the guard itself is killed.
//!
//! The process that nexus starts becomes the keeper, and starts the real guard. As a subreaper it inherits
//! whatever the guard leaves, so either of the two can be killed and no program is left running.

use std::ffi::OsString;
use std::io;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};
use signal_hook::iterator::Signals;

use super::guard::{CLEARED_UP, GUARD_ARGUMENT};
use super::signals::STOP_SIGNALS;
use super::tree::{proves_stops, signal_descendants};
use super::watch::{GRACE, HOPELESS};

/// Marks the process that a keeper has started.
const KEPT_ARGUMENT: &str = "--kept";
const TICK: Duration = Duration::from_millis(20);

/// The guard's own arguments, if this process has a keeper already.
pub fn arguments_if_kept(arguments: &[OsString]) -> Option<&[OsString]> {
    match arguments {
        [first, rest @ ..] if first == KEPT_ARGUMENT => Some(rest),
        _ => None,
    }
}

/// Starts the guard on our own standard streams, and stays until it and all that it started are gone.
pub fn keep_guard(arguments: &[OsString]) -> io::Result<()> {
    let mut signals = Signals::new(STOP_SIGNALS)?;
    // This path leads to our very code, even if nexus has been upgraded meanwhile.
    let mut guard = Command::new("/proc/self/exe").args([GUARD_ARGUMENT, KEPT_ARGUMENT]).args(arguments).spawn()?;
    let guard_pid = Pid::from_child(&guard);
    let forwarding = signals.handle();
    std::thread::spawn(move || {
        for _ in &mut signals {
            let _ = process::kill_process(guard_pid, Signal::TERM);
        }
    });
    let status = guard.wait()?;
    forwarding.close();
    if status.success() {
        return Ok(());
    }
    if !proves_stops() {
        return Err(io::Error::other("the guard died, and its programs cannot be found"));
    }
    end_orphans()?;
    std::process::exit(CLEARED_UP)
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

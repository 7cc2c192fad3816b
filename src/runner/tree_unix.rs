//! A program and its descendants. On Linux the guard is their subreaper, so none can slip away.
//! Elsewhere a process group must do, and one that starts a new session escapes it.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};

use super::confine::Restriction;
use super::watch::{Event, Exit, Pipes};

/// A guard leaves the terminal by itself, in [`become_guard`].
pub fn prepare_guard(_: &mut Command) {}

pub fn become_guard() {
    // A new session is out of reach of the terminal, and of a signal to the caller's process group.
    let _ = process::setsid();
    #[cfg(target_os = "linux")]
    {
        // The variable lets the tests meet on Linux what nexus meets on macOS. Some emulators refuse this call too.
        if std::env::var_os("NEXUS_TEST_NO_SUBREAPER").is_none() {
            let _ = process::set_child_subreaper(Some(process::getpid()));
        }
        // `pkill -9 nexus` must leave the guard to end the workers.
        let _ = rustix::thread::set_name(c"attempt-guard");
    }
}

/// Whether `Event::Empty` proves that no descendant is left, which it does for a subreaper.
pub fn proves_stops() -> bool {
    #[cfg(target_os = "linux")]
    if let Ok(Some(_)) = process::child_subreaper() {
        return true;
    }
    false
}

/// Keeps a terminal's Ctrl-C from reaching the command.
pub fn detach(command: &mut Command) {
    command.process_group(0);
}

/// Signals one process, and not its tree.
pub fn ask_to_end(child: &mut Child) {
    let _ = process::kill_process(Pid::from_child(child), Signal::TERM);
}

/// A program, which leads a process group, and all that it starts.
pub struct Tree(Pid);

impl Tree {
    pub fn spawn(
        mut command: Command,
        restriction: Arc<Restriction>,
        events: Sender<Event>,
    ) -> io::Result<(Self, Pipes)> {
        detach(&mut command);
        let (sender, started) = mpsc::channel();
        // A restriction binds the thread that starts the program, so the guard's other threads stay free.
        // That thread lives as long as the program, which may have asked to be killed when it ends.
        std::thread::spawn(move || {
            let child = restriction.apply_to_this_thread().and_then(|()| command.spawn());
            drop(restriction);
            let leader = child.as_ref().ok().map(Pid::from_child);
            let _ = sender.send(child);
            if let Some(leader) = leader {
                reap(leader, &events);
            }
        });
        let mut child = started.recv().map_err(io::Error::other)??;
        let leader = Pid::from_child(&child);
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok((Self(leader), Pipes { stdin: child.stdin.take(), stdout, stderr }))
    }

    pub fn pid(&self) -> u32 {
        self.0.as_raw_pid().cast_unsigned()
    }

    /// Signals the program alone, as Ctrl-C would.
    pub fn interrupt_leader(&self) {
        let _ = process::kill_process(self.0, Signal::INT);
    }

    pub fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }

    fn signal(&self, signal: Signal) {
        #[cfg(target_os = "linux")]
        if proves_stops() {
            return signal_descendants(signal);
        }
        let _ = process::kill_process_group(self.0, signal);
    }
}

/// Waits for every child, and reports the leader's exit and then the end of the whole tree.
fn reap(leader: Pid, events: &Sender<Event>) {
    let mut unreported = None;
    let report_exit = |unreported: &mut Option<Exit>| {
        if let Some(exit) = unreported.take() {
            let _ = events.send(Event::Exited(exit));
        }
    };
    loop {
        // The leader's exit is held back while we look for others. Usually there are none, and none need be sought.
        let options = if unreported.is_some() { WaitOptions::NOHANG } else { WaitOptions::empty() };
        match process::wait(options) {
            Ok(Some((pid, status))) if pid == leader => unreported = Some(exit_of(status)),
            Ok(Some(_)) | Err(Errno::INTR) => {}
            Ok(None) => report_exit(&mut unreported),
            Err(_) => break,
        }
    }
    // Without a subreaper, orphans are not our children, and only their process group shows them.
    while !proves_stops() && process::test_kill_process_group(leader).is_ok() {
        report_exit(&mut unreported);
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    let _ = events.send(Event::Empty(unreported));
}

fn exit_of(status: WaitStatus) -> Exit {
    let name_of = |signal| match signal_hook::low_level::signal_name(signal) {
        Some(name) => name.to_owned(),
        None => format!("signal {signal}"),
    };
    Exit { code: status.exit_status(), signal: status.terminating_signal().map(name_of) }
}

/// Signals every process below this one.
#[cfg(target_os = "linux")]
pub fn signal_descendants(signal: Signal) {
    let mut children_of = std::collections::HashMap::<i32, Vec<i32>>::new();
    let Ok(processes) = procfs::process::all_processes() else { return };
    // A process that cannot be read has just ended.
    for process in processes.flatten() {
        if let Ok(stat) = process.stat() {
            children_of.entry(stat.ppid).or_default().push(stat.pid);
        }
    }
    let mut parents = vec![process::getpid().as_raw_pid()];
    while let Some(parent) = parents.pop() {
        for child in children_of.remove(&parent).unwrap_or_default() {
            if let Some(pid) = Pid::from_raw(child) {
                let _ = process::kill_process(pid, signal);
            }
            parents.push(child);
        }
    }
}

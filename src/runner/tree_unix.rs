//! A program and its descendants. On Linux the guard is their subreaper, so none can slip away.
//! Elsewhere a process group must do, and one that starts a new session escapes it.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::mpsc::Sender;

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::watch::{Event, Exit, Pipes};

/// Whether `Event::Empty` proves that no descendant is left.
pub const PROVES: bool = cfg!(target_os = "linux");
pub const STOP_SIGNALS: &[i32] = &[SIGINT, SIGTERM, SIGHUP];

pub fn become_guard() {
    // Out of reach of the terminal, and of a signal to the caller's process group.
    let _ = process::setsid();
    #[cfg(target_os = "linux")]
    {
        process::set_child_subreaper(Some(process::getpid())).expect("Linux has had subreapers since 3.4");
        // `pkill -9 nexus` must leave the guard to end the workers.
        let _ = rustix::thread::set_name(c"attempt-guard");
    }
}

/// Keeps a terminal's Ctrl-C from reaching the command.
pub fn detach(command: &mut Command) {
    command.process_group(0);
}

/// Signals one process, and not its tree.
pub fn ask_to_end(child: &mut Child) {
    let _ = process::kill_process(Pid::from_child(child), Signal::TERM);
}

pub struct Tree(Pid);

impl Tree {
    pub fn spawn(mut command: Command, events: Sender<Event>) -> io::Result<(Self, Pipes)> {
        detach(&mut command);
        let mut child = command.spawn()?;
        let leader = Pid::from_child(&child);
        std::thread::spawn(move || reap(leader, &events));
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok((Self(leader), Pipes { stdin: child.stdin.take(), stdout, stderr }))
    }

    pub fn pid(&self) -> u32 {
        self.0.as_raw_pid().cast_unsigned()
    }

    pub fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }

    fn signal(&self, signal: Signal) {
        if PROVES {
            descendants().into_iter().for_each(|pid| _ = process::kill_process(pid, signal));
        } else {
            let _ = process::kill_process_group(self.0, signal);
        }
    }
}

fn reap(leader: Pid, events: &Sender<Event>) {
    let mut exit = None;
    loop {
        // With the leader's exit in hand, a look for others saves the search for them in the usual case.
        let options = if exit.is_some() { WaitOptions::NOHANG } else { WaitOptions::empty() };
        match process::wait(options) {
            Ok(Some((pid, status))) if pid == leader => {
                let name = |signal| {
                    signal_hook::low_level::signal_name(signal).map_or(format!("signal {signal}"), str::to_owned)
                };
                exit = Some(Exit { code: status.exit_status(), signal: status.terminating_signal().map(name) });
            }
            Ok(Some(_)) | Err(Errno::INTR) => {}
            Ok(None) => _ = exit.take().map(|exit| events.send(Event::Exited(exit))),
            Err(_) => break,
        }
    }
    while !PROVES && process::test_kill_process_group(leader).is_ok() {
        _ = exit.take().map(|exit| events.send(Event::Exited(exit)));
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    let _ = events.send(Event::Empty(exit));
}

/// Every process below this one, from `/proc`.
fn descendants() -> Vec<Pid> {
    let parent_of = |pid: i32| {
        let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The name comes first and may hold anything, so fields are counted from its closing bracket.
        let fields = str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
        fields.split_whitespace().nth(1)?.parse::<i32>().ok()
    };
    let mut children = std::collections::HashMap::<i32, Vec<i32>>::new();
    let pids =
        std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|e| e.file_name().to_str()?.parse().ok());
    for (pid, parent) in pids.filter_map(|pid| Some((pid, parent_of(pid)?))) {
        children.entry(parent).or_default().push(pid);
    }
    let (mut found, mut unvisited) = (Vec::new(), vec![process::getpid().as_raw_pid()]);
    while let Some(parent) = unvisited.pop() {
        let below = children.remove(&parent).unwrap_or_default();
        found.extend(below.iter().copied().filter_map(Pid::from_raw));
        unvisited.extend(below);
    }
    found
}

//! The guard process: it takes orders, one at a time, and watches over each program's whole tree.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};

use serde::{Deserialize, Serialize};

use super::confine::Sandbox;
use super::watch::{self, Lifeline};
use super::{Job, signals, tree};
use crate::error::in_words;
use crate::plan::json::compact;
use crate::sys::{Confinement, Disk, RealDisk};

/// The first argument of a nexus that is to be a guard.
pub const GUARD_ARGUMENT: &str = "__guard";

/// The exit code which says that the guard died, and that its keeper then ended every process that it left.
pub(super) const CLEARED_UP: i32 = 70;

/// One line of JSON on the guard's standard input. Each gets one line in reply.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// Confines every later job to a private tree, and is answered with [`Entered`]. It comes only as the
    /// first order, while the process still has a single thread.
    Confine { sandbox: Box<Sandbox>, leases: Option<PathBuf> },
    /// Is answered with a [`JobResult`](super::JobResult).
    Run(Box<Job>),
}

/// Why the guard could not enter its tree, if it could not.
pub(super) type Entered = Result<(), String>;

/// `arguments` follow [`GUARD_ARGUMENT`]. Given a file, the guard runs the job in it and writes the result beside it.
/// Otherwise it serves standard input.
pub fn serve(arguments: &[OsString]) -> io::Result<()> {
    tree::become_guard();
    let told_to_stop = Arc::new(AtomicBool::new(false));
    signals::flag_requests_to_stop(told_to_stop.clone())?;
    #[cfg(target_os = "linux")]
    match super::keeper::split()? {
        Some(guard) => return super::keeper::keep(guard, &told_to_stop),
        None => tree::become_guard(),
    }
    match arguments.first() {
        Some(job_file) => serve_file(Path::new(job_file), &told_to_stop),
        None => serve_pipe(&told_to_stop),
    }
}

fn serve_file(job_file: &Path, told_to_stop: &AtomicBool) -> io::Result<()> {
    let job: Job = serde_json::from_slice(&fs::read(job_file)?)?;
    let result = watch::run(job, Lifeline { told_to_stop, remote: true }, None);
    let disk: &dyn Disk = &RealDisk;
    disk.replace(&job_file.with_extension("end"), compact(&result).as_bytes()).map_err(io::Error::other)
}

fn serve_pipe(told_to_stop: &Arc<AtomicBool>) -> io::Result<()> {
    let mut first_job = None;
    // Inside a namespace the state folder is read-only, so the leases are reached through a handle from outside.
    let mut lease_folder = None;
    let mut confined_to = None;
    match next_order() {
        Some(Order::Confine { sandbox, leases }) => {
            if let Some(leases) = leases
                && sandbox.confinement == Confinement::Namespaces
            {
                lease_folder = Some(File::open(leases)?);
            }
            answer_entry(sandbox.enter())?;
            confined_to = Some(*sandbox);
        }
        Some(Order::Run(job)) => first_job = Some(*job),
        None => return Ok(()),
    }
    for mut job in first_job.into_iter().chain(read_jobs(told_to_stop.clone())) {
        if let Some(folder) = &lease_folder
            && let Some(lease) = &mut job.lease
        {
            lease.folder = path_of(folder);
        }
        reply(&watch::run(job, Lifeline { told_to_stop, remote: false }, confined_to.as_ref()))?;
    }
    Ok(())
}

/// A path that leads to an open folder, whatever has been mounted over its own.
#[cfg(unix)]
fn path_of(handle: &File) -> PathBuf {
    format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(handle)).into()
}

#[cfg(not(unix))]
fn path_of(_: &File) -> PathBuf {
    unreachable!("only Linux has namespaces")
}

/// Tells nexus whether the guard has become private. One that has not must not go on.
fn answer_entry(entered: io::Result<()>) -> io::Result<()> {
    let answer: Entered = match &entered {
        Ok(()) => Ok(()),
        Err(error) => Err(in_words(error)),
    };
    reply(&answer)?;
    entered
}

/// Reads on a thread of its own, so that the end of the input is noticed while a job runs.
fn read_jobs(told_to_stop: Arc<AtomicBool>) -> Receiver<Job> {
    let (sender, jobs) = mpsc::channel();
    std::thread::spawn(move || {
        while let Some(Order::Run(job)) = next_order() {
            let _ = sender.send(*job);
        }
        // The pipe closes when nexus is interrupted or dies, however it dies.
        told_to_stop.store(true, Ordering::Relaxed);
    });
    jobs
}

fn next_order() -> Option<Order> {
    let line = io::stdin().lock().lines().next()?.ok()?;
    serde_json::from_str(&line).ok()
}

fn reply(answer: &impl Serialize) -> io::Result<()> {
    io::stdout().write_all((compact(answer) + "\n").as_bytes())
}

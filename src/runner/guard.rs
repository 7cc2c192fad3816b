//! The guard process: it takes orders, one at a time, and watches over each program's whole tree.

use std::fs;
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

use serde::{Deserialize, Serialize};

use super::watch::{self, Lifeline};
use super::{Job, mount, tree};
use crate::error::in_words;
use crate::plan::json::compact;
use crate::sys::Overlay;

/// The first argument of a nexus that is to be a guard.
pub const GUARD_ARGUMENT: &str = "__guard";

/// One line of JSON on the guard's standard input. Each gets one line in reply.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// Only as the first order, while the process still has a single thread.
    Enter {
        view: Overlay,
        leases: PathBuf,
    },
    Run(Box<Job>),
}

/// With a file, runs the job in it and writes the outcome beside it. Otherwise serves standard input.
pub fn serve(job_file: Option<&Path>) -> io::Result<()> {
    tree::become_guard();
    let told_to_stop = Arc::new(AtomicBool::new(false));
    for &signal in tree::STOP_SIGNALS {
        signal_hook::flag::register(signal, told_to_stop.clone())?;
    }
    match job_file {
        Some(file) => serve_file(file, &told_to_stop),
        None => serve_pipe(&told_to_stop),
    }
}

fn serve_file(file: &Path, told_to_stop: &AtomicBool) -> io::Result<()> {
    let job: Job = serde_json::from_slice(&fs::read(file)?)?;
    let outcome = watch::run(&job, Lifeline { told_to_stop, remote: true });
    let unfinished = file.with_extension("ending");
    let mut record = fs::File::create(&unfinished)?;
    record.write_all(compact(&outcome).as_bytes())?;
    record.sync_all()?;
    fs::rename(unfinished, file.with_extension("end"))
}

fn serve_pipe(told_to_stop: &Arc<AtomicBool>) -> io::Result<()> {
    let mut first = next_order();
    // Inside a view the state folder is read-only, so the leases are reached through a handle from outside.
    let mut leases = None;
    if let Some(Order::Enter { view, leases: folder }) = &first {
        let entered = fs::File::open(folder).and_then(|handle| mount::enter(view).map(|()| handle));
        reply(&entered.as_ref().map(drop).map_err(in_words))?;
        (leases, first) = (Some(entered?), None);
    }
    let (sender, orders) = mpsc::channel();
    let hangup = told_to_stop.clone();
    std::thread::spawn(move || {
        std::iter::from_fn(next_order).for_each(|order| drop(sender.send(order)));
        // The pipe closes when nexus is interrupted or dies, however it dies.
        hangup.store(true, Ordering::Relaxed);
    });
    for order in first.into_iter().chain(orders) {
        let Order::Run(mut job) = order else { break };
        if let (Some(lease), Some(handle)) = (&mut job.lease, &leases) {
            lease.folder = mount::path_of(handle);
        }
        reply(&watch::run(&job, Lifeline { told_to_stop, remote: false }))?;
    }
    Ok(())
}

fn next_order() -> Option<Order> {
    serde_json::from_str(&io::stdin().lock().lines().next()?.ok()?).ok()
}

fn reply(answer: &impl Serialize) -> io::Result<()> {
    io::stdout().write_all((compact(answer) + "\n").as_bytes())
}

//! Starting a guard on another machine, through a launcher such as `srun` and a shared file system.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use super::{GUARD_ARGUMENT, Job, Lease, Outcome, tail, tree};
use crate::error::in_words;
use crate::ledger::Stop;
use crate::plan::json::compact;
use crate::sys;

/// Without an end record: whether the job was lost or never started, and why.
type Failure = (Stop, String);

pub fn run(launcher: &[String], nexus: &Path, job: &Job, interrupted: impl Fn() -> bool) -> Result<Outcome, Failure> {
    let lease = job.lease.as_ref().ok_or((Stop::LauncherFailed, "the job has no lease".to_owned()))?;
    // A name of its own, so that a job left in a queue by a killed nexus can never pick up a later one.
    let job_file = lease.file(&format!("{}.job", uuid::Uuid::new_v4()));
    let (end_file, said_file) = (job_file.with_extension("end"), lease.file("launcher"));
    let ended = launch(launcher, nexus, job, lease, &job_file, &said_file, interrupted);
    let outcome = fs::read(&end_file).ok().and_then(|record| serde_json::from_slice(&record).ok());
    let said = fs::read(&said_file).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).unwrap_or_default();
    [job_file, end_file, said_file].iter().for_each(|file| _ = fs::remove_file(file));
    outcome.ok_or_else(|| {
        let how = ended.unwrap_or_else(|error| in_words(&error));
        let unstarted = lease.stop_requested().unwrap_or(Stop::LauncherFailed);
        let stop = if lease.was_occupied() { Stop::Lost } else { unstarted };
        (stop, format!("{}: {how}\n{}", launcher[0], tail(&said, 1000)).trim_end().to_owned())
    })
}

fn launch(
    launcher: &[String],
    nexus: &Path,
    job: &Job,
    lease: &Lease,
    job_file: &Path,
    said_file: &Path,
    interrupted: impl Fn() -> bool,
) -> io::Result<String> {
    sys::if_present(lease.clear_word())?;
    fs::write(job_file, compact(job))?;
    let mut command = Command::new(&launcher[0]);
    command.args(&launcher[1..]).arg(nexus).arg(GUARD_ARGUMENT).arg(job_file);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(said_file)?);
    // A signal to the launcher would kill the guard before it could end the worker's tree.
    tree::detach(&mut command);
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status.to_string());
        }
        if interrupted() && lease.stop_requested().is_none() {
            lease.request_stop(Stop::Interrupted)?;
        }
        // While we hold the guard's own lock it cannot start, so a job still in the queue is safe to end.
        if let Some(_barred) = lease.stop_requested().and_then(|_| lease.bar_start()) {
            tree::ask_to_end(&mut child);
            return child.wait().map(|_| "stopped while it was queued".into());
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

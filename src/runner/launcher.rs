//! Starting a guard on another machine, through a launcher such as `srun` and a shared file system.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::mask::Mask;
use super::{GUARD_ARGUMENT, Job, JobResult, Lease, tail, tree};
use crate::error::in_words;
use crate::ledger::Stop;
use crate::plan::json::compact;
use crate::sys::{self, flock};

const TICK: Duration = Duration::from_millis(10);
/// For a launcher to leave its queue when asked, and for an end record to follow its guard's lock.
const GRACE: Duration = Duration::from_secs(2);

/// Without an end record: whether the job was lost or never started, and why.
type Failure = (Stop, String);

pub fn run(launcher: &[String], nexus: &Path, job: &Job, interrupted: impl Fn() -> bool) -> Result<JobResult, Failure> {
    let lease = job.lease.as_ref().ok_or((Stop::LauncherFailed, "the job has no lease".to_owned()))?;
    // A name of its own, so that a job left in a queue by a killed nexus can never pick up a later one.
    let job_file = lease.file(&format!("{}.job", uuid::Uuid::new_v4()));
    let launch = Launch { lease, end_file: job_file.with_extension("end"), job_file, interrupted: &interrupted };
    let (how, unstarted) = match launch.through(launcher, nexus, job) {
        Ok(how) => (how, lease.stop_requested().unwrap_or(Stop::LauncherFailed)),
        Err(error) => (in_words(&error), Stop::LauncherFailed),
    };
    let mut ended = launch.end_record();
    // The far side ended it, as at a time limit. An interruption costs no attempt, so it would be launched again and again.
    if let Ok(JobResult { ending, .. }) = &mut ended
        && ending.stop == Some(Stop::Interrupted)
        && lease.stop_requested().is_none()
    {
        (ending.stop, ending.exit_code) = (None, None);
        ending.signal.get_or_insert_with(|| "SIGTERM".into());
    }
    [launch.job_file, launch.end_file].iter().for_each(|file| _ = fs::remove_file(file));
    ended.map_err(|started| (if started { Stop::Lost } else { unstarted }, format!("{}: {how}", launcher[0])))
}

struct Launch<'a> {
    lease: &'a Lease,
    job_file: PathBuf,
    end_file: PathBuf,
    interrupted: &'a dyn Fn() -> bool,
}

impl Launch<'_> {
    /// Runs the launcher to its end. Returns how it ended, and the last of what it said.
    fn through(&self, launcher: &[String], nexus: &Path, job: &Job) -> io::Result<String> {
        sys::if_present(self.lease.clear_word())?;
        fs::write(&self.job_file, compact(job))?;
        // It has no name, because a launcher may repeat its environment.
        let said = tempfile::tempfile()?;
        let mut command = Command::new(&launcher[0]);
        command.args(&launcher[1..]).arg(nexus).arg(GUARD_ARGUMENT).arg(&self.job_file);
        command.stdin(Stdio::null()).stdout(said.try_clone()?).stderr(said.try_clone()?);
        // A signal to the launcher would kill the guard before it could end the worker's tree.
        tree::detach(&mut command);
        let how = self.wait_for(command.spawn()?)?;
        let said = Mask::for_variables(&job.pass_env).text(&end_of(said)?);
        Ok(format!("{how}\n{}", tail(&said, 1000)).trim_end().to_owned())
    }

    fn wait_for(&self, mut launcher: Child) -> io::Result<String> {
        loop {
            if let Some(status) = launcher.try_wait()? {
                return Ok(status.to_string());
            }
            // While we hold the guard's own lock it cannot start, so a job still in the queue is safe to end.
            if let Some(_barred) = self.is_stopping().then(|| self.lease.bar_start()).flatten() {
                tree::ask_to_end(&mut launcher);
                if within_grace(|| launcher.try_wait().ok()?).is_none() {
                    launcher.kill()?;
                }
                return launcher.wait().map(|_| "stopped while it was queued".into());
            }
            std::thread::sleep(TICK);
        }
    }

    /// Whether the guard has been asked to stop. Passes our own interruption on to it.
    fn is_stopping(&self) -> bool {
        self.lease.stop_requested().is_some()
            || ((self.interrupted)() && self.lease.request_stop(Stop::Interrupted).is_ok())
    }

    /// Once the launcher has gone. The error says whether a program may have been started.
    fn end_record(&self) -> Result<JobResult, bool> {
        let read = || serde_json::from_slice(&fs::read(&self.end_file).ok()?).ok();
        // A guard can outlive its launcher, as when a connection drops, and its result is as good as any.
        while flock::is_held(&self.lease.file("tree")).unwrap_or(false) {
            self.is_stopping();
            std::thread::sleep(TICK);
        }
        if let Some(outcome) = read() {
            return Ok(outcome);
        }
        // A guard that is still on its way finds this request, and starts nothing.
        if self.lease.stop_requested().is_none() {
            let _ = self.lease.request_stop(Stop::Interrupted);
        }
        match self.lease.bar_start() {
            Some(_) => Err(false),
            None => within_grace(read).ok_or(true),
        }
    }
}

fn within_grace<T>(mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        match look() {
            None if began.elapsed() < GRACE => std::thread::sleep(TICK),
            found => return found,
        }
    }
}

/// Far more than is kept, so that a secret which the cut goes through is not in what is kept.
fn end_of(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(1 << 20)))?;
    file.take(1 << 20).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

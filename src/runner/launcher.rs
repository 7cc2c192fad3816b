//! Starting a guard on another machine, through a launcher such as `srun` and a shared file system.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use super::mask::Mask;
use super::{GUARD_ARGUMENT, Job, JobResult, Lease, tail, tree};
use crate::error::in_words;
use crate::ledger::Stop;
use crate::plan::json::compact;
use crate::sys;

const TICK: Duration = Duration::from_millis(10);
/// How long a launcher gets to leave its queue when asked, and an end record to follow its guard's lock.
const GRACE: Duration = Duration::from_secs(2);
/// How much of the launcher's own output is shown.
const SHOWN_BYTES: usize = 1000;
/// Far more is read than is shown, so that no half of a secret that the cut goes through is shown.
const READ_BYTES: u64 = 1 << 20;

/// Why a job has no result.
pub(super) struct Failure {
    pub stop: Stop,
    pub why: String,
}

/// What is known of a job once its launcher has gone.
enum Fate {
    Ended(Box<JobResult>),
    NeverStarted,
    Lost,
}

pub fn run(launcher: &[String], nexus: &Path, job: &Job, interrupted: impl Fn() -> bool) -> Result<JobResult, Failure> {
    let Some(lease) = &job.lease else {
        return Err(Failure { stop: Stop::LauncherFailed, why: "the job has no lease".into() });
    };
    // The file has a name of its own, so that a job left in a queue by a killed nexus never picks up a later one.
    let job_file = lease.file(&format!("{}.job", uuid::Uuid::new_v4()));
    let launch = Launch { lease, end_file: job_file.with_extension("end"), job_file, interrupted: &interrupted };

    let mut stop_if_unstarted = Stop::LauncherFailed;
    let how_it_ended = match launch.run_launcher(launcher, nexus, job) {
        Ok(how) => {
            stop_if_unstarted = lease.stop_requested().unwrap_or(Stop::LauncherFailed);
            how
        }
        Err(error) => in_words(&error),
    };
    let fate = launch.fate();
    let _ = fs::remove_file(&launch.job_file);
    let _ = fs::remove_file(&launch.end_file);

    let why = format!("{}: {how_it_ended}", launcher[0]);
    match fate {
        Fate::Ended(result) => Ok(count_foreign_interruption(*result, lease)),
        Fate::NeverStarted => Err(Failure { stop: stop_if_unstarted, why }),
        Fate::Lost => Err(Failure { stop: Stop::Lost, why }),
    }
}

/// A job that the far side ended, as at a time limit, has failed.
/// An interruption costs no attempt, so it would be launched again and again.
fn count_foreign_interruption(mut result: JobResult, lease: &Lease) -> JobResult {
    let ending = &mut result.ending;
    if ending.stop == Some(Stop::Interrupted) && lease.stop_requested().is_none() {
        ending.stop = None;
        ending.exit_code = None;
        ending.signal.get_or_insert_with(|| "SIGTERM".into());
    }
    result
}

struct Launch<'a> {
    lease: &'a Lease,
    job_file: PathBuf,
    end_file: PathBuf,
    interrupted: &'a dyn Fn() -> bool,
}

impl Launch<'_> {
    /// Runs the launcher to its end. Returns how it ended, and the last of what it printed.
    fn run_launcher(&self, launcher: &[String], nexus: &Path, job: &Job) -> io::Result<String> {
        sys::if_present(self.lease.clear_progress())?;
        fs::write(&self.job_file, compact(job))?;
        // The file has no name, because a launcher may print its environment.
        let output = tempfile::tempfile()?;
        let mut command = sys::command(&launcher[0]);
        command.args(&launcher[1..]).arg(nexus).arg(GUARD_ARGUMENT).arg(&self.job_file);
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
        // A signal to the launcher would kill the guard before it could end the worker's tree.
        tree::detach(&mut command);
        let how = self.wait_for(command.spawn()?)?;
        let printed = Mask::for_job(job).text(&read_end(output)?);
        Ok(format!("{how}\n{}", tail(&printed, SHOWN_BYTES)).trim_end().to_owned())
    }

    fn wait_for(&self, mut launcher: Child) -> io::Result<String> {
        loop {
            if let Some(status) = launcher.try_wait()? {
                return Ok(status.to_string());
            }
            self.pass_on_interruption();
            // While we hold the guard's own lock it cannot start, so a job still in the queue is safe to end.
            if self.lease.stop_requested().is_some()
                && let Some(_lock) = self.lease.prevent_start()
            {
                tree::ask_to_end(&mut launcher);
                if within_grace(|| launcher.try_wait().ok()?).is_none() {
                    launcher.kill()?;
                }
                launcher.wait()?;
                return Ok("stopped while it was queued".into());
            }
            std::thread::sleep(TICK);
        }
    }

    fn pass_on_interruption(&self) {
        if (self.interrupted)() {
            self.request_stop();
        }
    }

    /// An earlier request, which may be a cancellation, stands.
    fn request_stop(&self) {
        if self.lease.stop_requested().is_none() {
            let _ = self.lease.request_stop(Stop::Interrupted);
        }
    }

    fn fate(&self) -> Fate {
        // A guard can outlive its launcher, as when a connection drops, and its result is as good as any.
        while self.lease.is_guarded().unwrap_or(false) {
            self.pass_on_interruption();
            std::thread::sleep(TICK);
        }
        if let Some(result) = self.read_end_record() {
            return Fate::Ended(result);
        }
        // A guard that is still on its way finds this request, and starts nothing.
        self.request_stop();
        if self.lease.prevent_start().is_some() {
            return Fate::NeverStarted;
        }
        match within_grace(|| self.read_end_record()) {
            Some(result) => Fate::Ended(result),
            None => Fate::Lost,
        }
    }

    fn read_end_record(&self) -> Option<Box<JobResult>> {
        let bytes = fs::read(&self.end_file).ok()?;
        serde_json::from_slice(&bytes).ok()
    }
}

/// Polls until there is an answer, or [`GRACE`] has passed.
fn within_grace<T>(mut poll: impl FnMut() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        let answer = poll();
        if answer.is_some() || began.elapsed() >= GRACE {
            return answer;
        }
        std::thread::sleep(TICK);
    }
}

fn read_end(mut file: File) -> io::Result<String> {
    let start = file.metadata()?.len().saturating_sub(READ_BYTES);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(READ_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

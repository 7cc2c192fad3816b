//! One program, from its start until no descendant is left. This runs in the guard.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::process::{ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::capture::{Capture, push_bounded};
use super::mask::Mask;
use super::tree::{self, Tree};
use super::{Job, JobResult, agents};
use crate::error::in_words;
use crate::ledger::{Ending, Stop};
use crate::sys;

/// How soon a cancellation is noticed. It arrives as a file, which works across machines.
const TICK: Duration = Duration::from_millis(100);
/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(1);
/// After which a process that cannot be killed is given up on.
const HOPELESS: Duration = Duration::from_secs(10);
/// For a pipe that a process outside the tree holds. Where none can escape, an open pipe nearly always
/// means that our reader is behind, and giving up on it would lose the end of the output.
const PIPE_WAIT: Duration = Duration::from_millis(if tree::PROVES { 5000 } else { 500 });
const LOG_PER_TICK: usize = 128 << 10;
const LOG_BYTES: u64 = 4 << 20;

pub(super) struct Pipes {
    pub stdin: Option<ChildStdin>,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

pub(super) struct Exit {
    pub code: Option<i32>,
    pub signal: Option<String>,
}

pub(super) enum Event {
    /// The program has ended, and left others behind.
    Exited(Exit),
    /// No descendant is left. Brings the program's exit if that has not been told.
    Empty(Option<Exit>),
    Closed,
    TooMuchOutput,
    /// An agent keeps retrying what cannot succeed.
    Futile,
}

/// How the guard learns that the nexus it works for wants it to stop, or is gone.
#[derive(Clone, Copy)]
pub(super) struct Lifeline<'a> {
    pub told_to_stop: &'a AtomicBool,
    /// There is no pipe to that nexus, only its lock.
    pub remote: bool,
}

impl Lifeline<'_> {
    fn stop(self, job: &Job) -> Option<Stop> {
        let abandoned = self.remote && job.lease.as_ref().is_some_and(|lease| lease.is_abandoned());
        let interrupted = self.told_to_stop.load(Ordering::Relaxed) || abandoned;
        job.lease.as_ref().and_then(|lease| lease.stop_requested()).or(interrupted.then_some(Stop::Interrupted))
    }
}

struct Output {
    streams: [Capture; 2],
    agent: Option<agents::Stream>,
    /// Not yet copied to the live log.
    fresh: VecDeque<u8>,
}

pub(super) fn run(job: &Job, lifeline: Lifeline) -> JobResult {
    let ending = Ending { started_at: sys::now(), proved_stopped: true, ..Ending::default() };
    let mut outcome = JobResult { ending, agent: None };
    if let Err(error) = occupy_and_run(job, lifeline, &mut outcome) {
        // Our own trouble, such as a full disk, is not held against a program that never ran.
        if outcome.ending.pid.is_none() {
            outcome.ending.stop = Some(Stop::LauncherFailed);
        }
        outcome.ending.error = Some(in_words(&error));
    }
    outcome.ending.ended_at = sys::now();
    outcome
}

/// Fails only if the lease cannot be kept.
fn occupy_and_run(job: &Job, lifeline: Lifeline, outcome: &mut JobResult) -> io::Result<()> {
    let occupied = job.lease.as_ref().map(|lease| lease.occupy()).transpose()?;
    outcome.ending.stop = if matches!(occupied, Some(None)) { Some(Stop::Interrupted) } else { lifeline.stop(job) };
    if outcome.ending.stop.is_some() {
        return Ok(());
    }
    let mut occupied = occupied.flatten();
    if let Some(occupied) = &mut occupied {
        occupied.say(false)?;
        if lifeline.remote {
            occupied.flush()?;
        }
    }
    if let Err(error) = start_and_watch(job, lifeline, outcome) {
        outcome.ending.error = Some(in_words(&error));
    }
    if let Some(occupied) = occupied.as_mut().filter(|_| outcome.ending.proved_stopped) {
        occupied.say(true)?;
    }
    Ok(())
}

fn start_and_watch(job: &Job, lifeline: Lifeline, outcome: &mut JobResult) -> io::Result<()> {
    if !job.cwd.is_dir() {
        return Err(io::Error::other(format!("its folder {} does not exist", job.cwd.display())));
    }
    let passed = job.pass_env.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    let mut command = Command::new(&job.program);
    command.args(&job.args).current_dir(&job.cwd).env_clear().envs(&job.env).envs(passed);
    command.stdin(if job.stdin.is_empty() { Stdio::null() } else { Stdio::piped() });
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let (sender, events) = mpsc::channel();
    let (tree, pipes) = Tree::spawn(command, sender.clone())
        .map_err(|error| io::Error::other(format!("{}: {}", job.program.display(), in_words(&error))))?;
    outcome.ending.pid = Some(tree.pid());

    if let (Some(mut pipe), bytes) = (pipes.stdin, job.stdin.clone()) {
        // A program need not read its input, so a broken pipe is no error.
        std::thread::spawn(move || pipe.write_all(&bytes));
    }
    let streams = [(); 2].map(|()| Capture::new(job.output_limit as usize));
    let output =
        Arc::new(Mutex::new(Output { streams, agent: agents::Stream::of(job.adapter), fresh: VecDeque::new() }));
    let mask = Mask::for_variables(&job.pass_env);
    let most = if job.stop_at_output_limit { job.output_limit.into() } else { u64::MAX };
    let drain = |stream| Drain { stream, mask: mask.clone(), output: output.clone(), events: sender.clone(), most };
    drain(0).start(pipes.stdout);
    drain(1).start(pipes.stderr);

    let mut log = LiveLog::new(job);
    supervise(job, lifeline, &tree, &events, &mut outcome.ending, || log.append(&output));
    log.close(&output);
    let Output { streams: [stdout, stderr], agent, .. } = &mut *output.lock().unwrap();
    (outcome.ending.stdout, outcome.ending.stderr) = Capture::finish_both(stdout, stderr);
    outcome.agent = agent.take().map(|stream| stream.finish(|text| mask.text(text)));
    Ok(())
}

fn supervise(
    job: &Job,
    lifeline: Lifeline,
    tree: &Tree,
    events: &Receiver<Event>,
    ending: &mut Ending,
    mut tick: impl FnMut(),
) {
    let deadline = Instant::now() + Duration::from_millis(job.timeout_ms.into());
    let (mut open_pipes, mut exit, mut futile) = (2, None, false);
    let (mut ending_since, mut empty_since): (Option<Instant>, Option<Instant>) = (None, None);
    while empty_since.is_none_or(|since| open_pipes > 0 && since.elapsed() < PIPE_WAIT) {
        let until_deadline = deadline.saturating_duration_since(Instant::now());
        match events.recv_timeout(if ending_since.or(empty_since).is_none() { TICK.min(until_deadline) } else { TICK })
        {
            Ok(Event::Exited(how)) => exit = Some(how),
            Ok(Event::Empty(how)) => (exit, empty_since) = (exit.or(how), Some(Instant::now())),
            Ok(Event::Closed) => open_pipes -= 1,
            Ok(Event::TooMuchOutput) => ending.stop = ending.stop.or(Some(Stop::OutputLimit)),
            Ok(Event::Futile) => futile = true,
            Err(_) if exit.is_some() || ending.stop.is_some() => tick(),
            Err(_) => {
                tick();
                ending.stop = lifeline.stop(job).or((Instant::now() >= deadline).then_some(Stop::Timeout));
            }
        }
        if empty_since.is_some() || (exit.is_none() && ending.stop.is_none() && !futile) {
            continue;
        }
        match ending_since.map(|since| since.elapsed()) {
            None => {
                tree.terminate();
                ending_since = Some(Instant::now());
            }
            Some(waited) if waited > HOPELESS => {
                (ending.stop, ending.error) = (Some(Stop::Lost), Some("a descendant cannot be killed".into()));
                break;
            }
            Some(waited) if waited > GRACE => tree.kill(),
            Some(_) => {}
        }
    }
    (ending.exit_code, ending.signal) = exit.map_or((None, None), |exit| (exit.code, exit.signal));
    ending.proved_stopped = tree::PROVES && empty_since.is_some();
}

struct Drain {
    stream: usize,
    mask: Mask,
    output: Arc<Mutex<Output>>,
    events: Sender<Event>,
    most: u64,
}

impl Drain {
    fn start(mut self, mut pipe: impl Read + Send + 'static) {
        std::thread::spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            loop {
                let count = match pipe.read(&mut buffer) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    read => read.unwrap_or(0),
                };
                self.take(&buffer[..count]);
                if count == 0 {
                    return self.events.send(Event::Closed);
                }
            }
        });
    }

    fn take(&mut self, bytes: &[u8]) {
        let Output { streams, agent, fresh } = &mut *self.output.lock().unwrap();
        if let (0, Some(agent)) = (self.stream, agent) {
            agent.push(bytes);
            if agent.is_futile() {
                let _ = self.events.send(Event::Futile);
            }
        }
        self.mask.push(bytes, |safe| {
            streams[self.stream].push(safe);
            push_bounded(fresh, safe, LOG_PER_TICK);
        });
        if streams.iter().map(Capture::observed).sum::<u64>() > self.most {
            self.most = u64::MAX;
            let _ = self.events.send(Event::TooMuchOutput);
        }
    }
}

/// What `nexus logs --follow` reads. It is a convenience: it may skip, and its errors are ignored.
struct LiveLog {
    path: Option<std::path::PathBuf>,
    file: Option<File>,
}

impl LiveLog {
    fn new(job: &Job) -> Self {
        Self { path: job.lease.as_ref().map(|lease| lease.log()), file: None }
    }

    fn append(&mut self, output: &Mutex<Output>) {
        let fresh = Vec::from(std::mem::take(&mut output.lock().unwrap().fresh));
        let Some(path) = self.path.as_ref().filter(|_| !fresh.is_empty()) else { return };
        if self.file.as_ref().is_none_or(|file| file.metadata().is_ok_and(|written| written.len() > LOG_BYTES)) {
            let _ = fs::remove_file(path);
            self.file = File::create_new(path).ok();
        }
        let _ = self.file.as_mut().map(|file| file.write_all(&fresh));
    }

    /// A follower has the file open, and so still gets the last of it.
    fn close(mut self, output: &Mutex<Output>) {
        if self.file.is_some() {
            self.append(output);
            let _ = self.path.map(fs::remove_file);
        }
    }
}

//! Reading what a program prints. It is masked and captured. An agent's is read as events, and a check's for tests.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::process::{ChildStderr, ChildStdout};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::agents::EventStream;
use super::capture::{Capture, push_bounded};
use super::mask::Mask;
use super::watch::Event;
use super::{Activity, Job, JobResult};
use crate::ecosystem::TestCounter;
use crate::ledger::{Spent, Time};
use crate::sys;

const LATEST_BYTES: usize = 400;
const READ_BYTES: usize = 64 << 10;
/// The live log skips whatever a program prints beyond this between two of its writes.
const UNLOGGED_BYTES: usize = 128 << 10;

/// The output of one program, which a thread for each pipe adds to.
pub(super) struct Output {
    collected: Arc<Mutex<Collected>>,
    mask: Mask,
    /// The program's `TZ`, if the job sets one.
    zone: Option<String>,
}

struct Collected {
    stdout: Capture,
    stderr: Capture,
    agent: Option<EventStream>,
    tests: Option<TestCounter>,
    /// What has not yet been copied to the live log.
    unlogged: VecDeque<u8>,
    /// The number of bytes beyond which the program is to be stopped. It is `None` once that has been reported.
    stop_beyond: Option<u64>,
    /// When it last printed something, or else when it started.
    silent_since: Instant,
    last_output_at: Option<Time>,
    /// The end of what it has printed.
    latest: VecDeque<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Pipe {
    Stdout,
    Stderr,
}

impl Output {
    /// Starts reading both pipes. Each sends [`Event::PipeClosed`] at its end.
    pub fn read(job: &Job, mask: Mask, stdout: ChildStdout, stderr: ChildStderr, events: &Sender<Event>) -> Self {
        let collected = Collected {
            stdout: Capture::new(job.output_limit as usize),
            stderr: Capture::new(job.output_limit as usize),
            agent: EventStream::of(job.adapter, job.keeps_whole_message),
            tests: if job.counts_tests { Some(TestCounter::default()) } else { None },
            unlogged: VecDeque::new(),
            silent_since: Instant::now(),
            last_output_at: None,
            latest: VecDeque::new(),
            stop_beyond: if job.stop_at_output_limit { Some(job.output_limit.into()) } else { None },
        };
        let zone = job.env.get("TZ").cloned();
        let output = Self { collected: Arc::new(Mutex::new(collected)), mask, zone };
        output.start_reader(Pipe::Stdout, stdout, events.clone());
        output.start_reader(Pipe::Stderr, stderr, events.clone());
        output
    }

    fn start_reader(&self, pipe: Pipe, mut source: impl Read + Send + 'static, events: Sender<Event>) {
        let collected = self.collected.clone();
        let mut mask = self.mask.clone();
        std::thread::spawn(move || {
            let mut buffer = vec![0; READ_BYTES];
            loop {
                let count = match source.read(&mut buffer) {
                    Ok(count) => count,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    Err(_) => 0,
                };
                collected.lock().unwrap().add(pipe, &buffer[..count], &mut mask, &events);
                if count == 0 {
                    let _ = events.send(Event::PipeClosed);
                    return;
                }
            }
        });
    }

    /// What has been printed since the last call.
    pub fn take_unlogged(&self) -> Vec<u8> {
        std::mem::take(&mut self.collected.lock().unwrap().unlogged).into()
    }

    pub fn silence(&self) -> Duration {
        self.collected.lock().unwrap().silent_since.elapsed()
    }

    /// Whether it is an agent that has reported the result of its turn.
    pub fn has_result(&self) -> bool {
        self.collected.lock().unwrap().agent.as_ref().is_some_and(EventStream::has_result)
    }

    /// `None` until it has printed something.
    pub fn activity(&self, job: &Job) -> Option<Activity> {
        let collected = &mut *self.collected.lock().unwrap();
        let mut activity = Activity::quiet_since(collected.last_output_at?);
        if let Some(stream) = &collected.agent {
            let report = stream.so_far();
            activity.last_action = report.last_action.as_ref().map(|action| self.mask.text(action));
            activity.spent = Spent::of(report);
            activity.resumed = job.session.is_some() && job.session == report.thread_id;
        } else {
            let latest = String::from_utf8_lossy(collected.latest.make_contiguous());
            activity.last_action = latest.split(['\n', '\r']).rfind(|line| !line.trim().is_empty()).map(str::to_owned);
        }
        Some(activity)
    }

    pub fn finish(self, result: &mut JobResult) {
        let collected = &mut *self.collected.lock().unwrap();
        let (stdout, stderr) = Capture::finish_both(&mut collected.stdout, &mut collected.stderr);
        result.ending.stdout = stdout;
        result.ending.stderr = stderr;
        if let Some(counter) = collected.tests.take() {
            result.ending.tests = counter.finish(&|name| self.mask.text(name));
        }
        if let Some(stream) = collected.agent.take() {
            result.agent = Some(stream.finish(&self.mask, self.zone.as_deref()));
        }
    }
}

impl Collected {
    /// An empty `bytes` is the end of the pipe.
    fn add(&mut self, pipe: Pipe, bytes: &[u8], mask: &mut Mask, events: &Sender<Event>) {
        if !bytes.is_empty() {
            self.silent_since = Instant::now();
            self.last_output_at = Some(sys::now());
        }
        if pipe == Pipe::Stdout
            && let Some(agent) = &mut self.agent
        {
            agent.push(bytes);
            if agent.is_futile() {
                let _ = events.send(Event::Futile);
            }
        }
        // Tests are counted before masking, since a secret may be a word of the summary, such as "test".
        if let Some(counter) = &mut self.tests {
            match pipe {
                Pipe::Stdout => counter.push_stdout(bytes),
                Pipe::Stderr => counter.push_stderr(bytes),
            }
        }
        let capture = match pipe {
            Pipe::Stdout => &mut self.stdout,
            Pipe::Stderr => &mut self.stderr,
        };
        mask.push(bytes, |masked| {
            capture.push(masked);
            push_bounded(&mut self.unlogged, masked, UNLOGGED_BYTES);
            push_bounded(&mut self.latest, masked, LATEST_BYTES);
        });
        let printed = self.stdout.observed() + self.stderr.observed();
        if self.stop_beyond.is_some_and(|limit| printed > limit) {
            self.stop_beyond = None;
            let _ = events.send(Event::TooMuchOutput);
        }
    }
}

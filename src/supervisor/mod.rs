//! `nexus run`: drives every process task to acceptance, in the foreground, and ends with the gate.
//!
//! It keeps no state that matters: each step is an ordinary action, so a killed `run` is resumed
//! by starting it again, and other commands can work on the same run meanwhile.

mod event;
mod schedule;
mod step;

use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

pub use event::{Event, Summary, Usage};
use schedule::Schedule;
use step::Performer;

use crate::actions::OpenRun;
use crate::error::{Doing, Error, Result};
use crate::ledger::Verdict;
use crate::sys::{self, flock};

/// How soon what other commands do to the run is noticed.
const GLANCE_EVERY: Duration = Duration::from_millis(250);
/// Where looks are slow, as in a large run, waiting lasts this many times longer than looking.
const REST_PER_LOOK: u32 = 20;
const LONGEST_REST: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Isolation {
    #[default]
    WherePossible,
    Required,
    Off,
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// At most the plan's `maxParallel`, which is the default.
    pub jobs: Option<usize>,
    pub isolation: Isolation,
    pub allow_stray: bool,
}

pub enum Ended {
    Gate(Verdict),
    Signal(u8),
}

pub fn run(open: &OpenRun, options: Options, emit: &(dyn Fn(Event) + Sync)) -> Result<Ended> {
    open.load()?;
    let _turn = take_turn(open, emit)?;
    let (project, run, began) = (open.project, open.load()?, sys::now());
    project.runner.catch_signals();
    if options.isolation == Isolation::Required {
        let refuse = |why| {
            Error::unavailable(format!("Private views are unavailable: {why}."))
                .hint("Leave out --isolate to work in place.")
        };
        open.try_isolation().map_err(refuse)?;
    }
    open.sweep_private_work(Some(&run));
    let jobs = options.jobs.unwrap_or(usize::MAX).clamp(1, run.plan.max_parallel as usize);
    emit(Event::Started { run_id: open.id.clone(), tasks: run.tasks.len(), accepted: run.accepted_count(), jobs });

    if run.accepted_count() < run.tasks.len() && run.plan.tasks.iter().all(|task| task.execution.is_none()) {
        project.note("No task has an execution, so there is no worker to start. Hosts take tasks with nexus claim.");
    }
    let mut schedule = Schedule::new(open, emit, jobs, options.isolation, began);
    drive(open, &mut schedule, options, emit)?;
    let interrupted = || {
        let signal = project.runner.interrupted()?;
        emit(Event::Interrupted { signal, next: project.command(format_args!("run {}", open.id)) });
        Some(Ended::Signal(signal))
    };
    if let Some(ended) = interrupted() {
        return Ok(ended);
    }
    emit(Event::GateStarted);
    // Checks that passed apart, in views of their own, may trip over each other's build output in one tree.
    let mut gate = open.gate(Some(jobs))?;
    if jobs > 1 && gate.checks.as_ref().is_some_and(|checks| !checks.passed) && project.runner.interrupted().is_none() {
        gate = open.gate(Some(1))?;
    }
    if let Some(ended) = interrupted() {
        return Ok(ended);
    }
    open.record_gate(&gate)?;
    for task in gate.tasks.iter_mut().filter(|task| task.status != Verdict::Passed) {
        schedule.obstacle(&task.task_id).into_iter().for_each(|advice| task.advice = advice.clone());
    }
    let (run, status) = (open.load()?, gate.status);
    let dropped = run.tasks.iter().filter_map(|record| {
        let paths = open.lines(&record.attempts.last()?.receipt()?.dropped);
        (!paths.is_empty()).then(|| (record.id.clone(), paths))
    });
    let summary = Summary {
        gate,
        duration_ms: sys::now().milliseconds_since(began),
        usage: Usage::of(&run),
        dropped: dropped.collect(),
        human_acceptance: open.uat_summary(&run),
    };
    emit(Event::Finished(Box::new(summary)));
    Ok(Ended::Gate(status))
}

fn take_turn(open: &OpenRun, emit: &dyn Fn(Event)) -> Result<Option<flock::Held>> {
    let path = open.supervisor_lock();
    std::fs::create_dir_all(open.lease_folder()).doing("create", open.lease_folder())?;
    // Not zero, because a command that only asks whether the lock is held takes it for an instant.
    let at_once = flock::acquire(&path, GLANCE_EVERY).doing("lock", &path)?;
    if at_once.is_some() {
        return Ok(at_once);
    }
    emit(Event::Queued);
    flock::acquire(&path, Duration::MAX).doing("lock", &path)
}

/// Takes steps until none is left that needs no person.
fn drive(open: &OpenRun, schedule: &mut Schedule, options: Options, emit: &(dyn Fn(Event) + Sync)) -> Result<()> {
    let (sender, ended) = mpsc::channel();
    let (orders, queue) = mpsc::channel();
    let (queue, runner) = (Mutex::new(queue), &open.project.runner);
    let perform_steps = || {
        for (task, step) in std::iter::from_fn(|| queue.lock().unwrap().recv().ok()) {
            let result = Performer { open, task: &task, allow_stray: options.allow_stray, emit }.perform(step);
            let _ = sender.send((task, result));
        }
    };
    std::thread::scope(|scope| {
        // Moved here so that the queue closes, and the threads end, before they are waited for.
        let (orders, mut threads) = (orders, 0);
        let mut take_steps = || loop {
            let (looked, stopping) = (Instant::now(), runner.interrupted().is_some());
            let thorough = schedule.out_of_date && !stopping;
            let choice = schedule.choose(&if thorough { open.inspect() } else { open.glance() }?);
            let rest = looked.elapsed() * REST_PER_LOOK;
            for (task, step) in choice.steps {
                let _ = orders.send((task, step));
            }
            // Threads are kept, because each new one costs the allocator an arena.
            while threads < schedule.steps_under_way() {
                scope.spawn(perform_steps);
                threads += 1;
            }
            if schedule.is_idle() && !choice.others_at_work {
                // Before giving up, look at the files themselves.
                if stopping || (!schedule.second_chance() && thorough) {
                    return Ok(());
                }
                schedule.out_of_date = true;
                continue;
            }
            let patience = if schedule.is_idle() { GLANCE_EVERY / 10 } else { GLANCE_EVERY };
            for (task, result) in
                ended.recv_timeout(patience.max(rest.min(LONGEST_REST))).into_iter().chain(ended.try_iter())
            {
                schedule.ended(&task, result)?;
            }
        };
        // A run that can no longer be read can take no results, so its workers are not waited for.
        take_steps().inspect_err(|_| runner.hang_up())
    })
}

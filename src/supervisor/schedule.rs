//! Choosing the next steps. The ledger says what each task needs; this says what `run` does about it, and when.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::step::Step;
use super::{Event, Isolation};
use crate::actions::{Advice, OpenRun, RunState};
use crate::error::Result;
use crate::ledger::{Attempt, BackendKind, Hold, Need, Refusal, Run, Stale, Time};
use crate::plan::{Digest, TaskId};

/// Checks that keep changing each other's files would otherwise go round for ever.
const MOST_REFRESHES: u32 = 3;
/// Attempts that cost nothing, because they were cut short, need some other bound.
const MOST_LAUNCHES: u32 = 20;
/// Files that keep changing between a look and a step would otherwise be chased for ever.
const MOST_SURPRISES: u32 = 5;
/// Steps that run no program, such as settling, need not wait for a slot.
const SPARE_STEPS: usize = 4;
/// How long another run's hold is waited for when its holder shows no sign of life.
const HOLD_GRACE: Duration = Duration::from_millis(500);
/// The same while that run has a supervisor. It is bounded because two of them can be waiting for each other.
const SUPERVISED_HOLD_GRACE: Duration = Duration::from_secs(30);

pub(super) struct Schedule<'a> {
    open: &'a OpenRun<'a>,
    emit: &'a (dyn Fn(Event) + Sync),
    jobs: usize,
    isolation: Isolation,
    /// Whether private views work here, once a task has wanted one.
    views_work: Option<bool>,
    began: Time,
    busy: HashMap<TaskId, Busy>,
    tasks: HashMap<TaskId, Memory>,
    halted: bool,
    /// The files are known not to be as recorded, so a glance at the ledger will not do.
    pub out_of_date: bool,
    /// How many steps have succeeded.
    progress: u64,
    last_sign_of_holder: Option<Instant>,
}

/// Changes whenever a task's record or the plan does.
type Version = (Digest, u64);

fn version(run: &Run, task: usize) -> Version {
    (run.plan_hash, run.tasks[task].revision)
}

struct Busy {
    step: Step,
    chosen_for: Version,
}

#[derive(Default)]
struct Memory {
    launches: u32,
    refreshes: u32,
    /// Steps in a row that found stale files.
    surprises: u32,
    verified: bool,
    stuck: Option<Stuck>,
    /// What was last said to need a person.
    told: Option<Advice>,
}

/// A step was refused, and would be again until something changes.
struct Stuck {
    record: Version,
    progress: u64,
    advice: Advice,
}

#[derive(Default)]
pub(super) struct Choice {
    pub steps: Vec<(TaskId, Step)>,
    /// Some other process is doing something that is worth waiting for.
    pub others_at_work: bool,
}

impl<'a> Schedule<'a> {
    pub fn new(
        open: &'a OpenRun,
        emit: &'a (dyn Fn(Event) + Sync),
        jobs: usize,
        isolation: Isolation,
        began: Time,
    ) -> Self {
        Self {
            open,
            emit,
            jobs,
            isolation,
            views_work: (isolation == Isolation::Required).then_some(true),
            began,
            busy: HashMap::new(),
            tasks: HashMap::new(),
            halted: false,
            out_of_date: true,
            progress: 0,
            last_sign_of_holder: None,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.busy.is_empty()
    }

    pub fn steps_under_way(&self) -> usize {
        self.busy.len()
    }

    fn stopping(&self) -> bool {
        self.open.project.runner.interrupted().is_some()
    }

    pub fn choose(&mut self, seen: &RunState) -> Choice {
        let (run, stopping) = (&*seen.run, self.stopping());
        let mut choice = Choice::default();
        let (mut launches, mut checks, mut repeats) = (Vec::new(), Vec::new(), Vec::new());
        self.out_of_date = (0..run.tasks.len()).any(|task| seen.situation.stale(task).is_some());
        for task in run.plan.graph().by_urgency() {
            let need = seen.need(task);
            if need == Need::Nothing || self.busy.contains_key(&run.task(task).id) || self.is_stuck(run, task) {
                continue;
            }
            match self.step_for(seen, task, need, &mut choice.others_at_work) {
                Some(step) if stopping && step != Step::Settle => {}
                Some(Step::Launch { retry, .. }) => launches.push((task, retry)),
                Some(Step::Verify { repeat }) => if repeat { &mut repeats } else { &mut checks }.push(task),
                // Each step has a thread, and a large run can have thousands of these at once.
                Some(_) if self.busy.len() >= self.jobs + SPARE_STEPS => {}
                Some(step) => self.take(run, task, step, &mut choice),
                None => {}
            }
        }
        choice.others_at_work &= !stopping;

        // A free repeat gets a quiet tree: no worker in place, and no other check, whose pass may publish files.
        let quiet = !repeats.is_empty() || self.is_doing(|step| step == Step::Verify { repeat: true });
        let editing = self.is_doing(|step| matches!(step, Step::Launch { isolate: false, .. }));
        let (tasks, repeat) = match quiet && !editing {
            true if self.is_doing(|step| matches!(step, Step::Verify { repeat: false } | Step::Publish)) => {
                return choice;
            }
            true => (repeats, true),
            false => (checks, false),
        };
        for task in tasks.into_iter().take(self.free_slots()) {
            self.take(run, task, Step::Verify { repeat }, &mut choice);
        }
        for (task, retry) in launches {
            if self.halted || quiet || self.free_slots() == 0 {
                break;
            }
            if !self.would_race(run, task) {
                let isolate = run.task(task).isolate != Some(false) && self.views_work();
                self.take(run, task, Step::Launch { retry, isolate }, &mut choice);
            }
        }
        choice
    }

    fn free_slots(&self) -> usize {
        self.jobs.saturating_sub(self.busy.len())
    }

    fn is_doing(&self, wanted: impl Fn(Step) -> bool) -> bool {
        self.busy.values().any(|busy| wanted(busy.step))
    }

    /// Whether a step under way is about to take one of the task's shared paths, which the ledger cannot show yet.
    fn would_race(&self, run: &Run, task: usize) -> bool {
        let theirs = || self.busy.keys().filter_map(|other| run.plan.task(other)).flat_map(|other| &other.shared);
        run.task(task).shared.iter().any(|path| theirs().any(|taken| taken.overlaps(path)))
    }

    fn views_work(&mut self) -> bool {
        let tried = || {
            self.open.try_isolation().map_err(|why| (self.emit)(Event::NotIsolated { why: why.to_string() })).is_ok()
        };
        self.isolation != Isolation::Off && *self.views_work.get_or_insert_with(tried)
    }

    fn take(&mut self, run: &Run, index: usize, step: Step, choice: &mut Choice) {
        let task = &run.task(index).id;
        let memory = self.tasks.entry(task.clone()).or_default();
        memory.stuck = None;
        memory.launches += u32::from(matches!(step, Step::Launch { .. }));
        memory.refreshes += u32::from(matches!(step, Step::Verify { .. }) && memory.verified);
        memory.verified =
            matches!(step, Step::Verify { .. }) || (memory.verified && !matches!(step, Step::Launch { .. }));
        self.busy.insert(task.clone(), Busy { step, chosen_for: version(run, index) });
        choice.steps.push((task.clone(), step));
    }

    fn is_stuck(&self, run: &Run, task: usize) -> bool {
        let stuck = self.tasks.get(&run.task(task).id).and_then(|memory| memory.stuck.as_ref());
        stuck.is_some_and(|stuck| stuck.record == version(run, task))
    }

    fn step_for(&mut self, seen: &RunState, task: usize, need: Need, others_at_work: &mut bool) -> Option<Step> {
        let (run, attempt) = (&seen.run, seen.run.attempt(task));
        let id = &run.task(task).id;
        let (launches, refreshes, verified) =
            self.tasks.get(id).map_or((0, 0, false), |it| (it.launches, it.refreshes, it.verified));
        let cancelled_just_now =
            attempt.and_then(|it| it.cancellation.as_ref()).is_some_and(|it| it.requested_at >= self.began);
        let disturbed = attempt.and_then(|it| it.verification.as_ref()).is_some_and(|it| it.disturbed);
        match &need {
            Need::Start | Need::Retry if run.backend_kind(task) == BackendKind::Host => None,
            Need::Start | Need::Retry if !cancelled_just_now && launches < MOST_LAUNCHES => {
                Some(Step::Launch { retry: attempt.is_some(), isolate: false })
            }
            Need::Collect => Some(Step::Collect),
            // A host that is told to cancel answers for itself.
            Need::Settle if attempt.is_some_and(|it| it.process.is_some() || !Attempt::cancelling(it)) => {
                Some(Step::Settle)
            }
            Need::Verify if self.halted && verified && !disturbed => None,
            Need::Verify if refreshes < MOST_LAUNCHES => Some(Step::Verify { repeat: disturbed }),
            Need::VerifyAgain(_) if refreshes < MOST_REFRESHES => Some(Step::Verify { repeat: false }),
            // A person may have seen to it since the last time.
            Need::Repair | Need::Resolve(_) if !verified => Some(Step::Verify { repeat: false }),
            Need::Publish => Some(Step::Publish),
            Need::Accept => Some(Step::Accept),
            Need::Wait(Refusal::Held(hold)) if hold.run != run.id => {
                *others_at_work |= self.is_worth_waiting_for(hold);
                None
            }
            Need::Finish => {
                *others_at_work = true;
                None
            }
            Need::Nothing | Need::Wait(_) | Need::Report => None,
            _ => {
                self.tell(id, self.open.advice(run, task, &need), matches!(need, Need::Resolve(_)));
                None
            }
        }
    }

    fn is_worth_waiting_for(&mut self, hold: &Hold) -> bool {
        let holder = self.open.project.run(hold.run.clone());
        let sign = self.last_sign_of_holder.get_or_insert_with(Instant::now);
        if holder.lease(&hold.task, Default::default()).is_busy() {
            *sign = Instant::now();
        }
        sign.elapsed() < if holder.is_supervised() { SUPERVISED_HOLD_GRACE } else { HOLD_GRACE }
    }

    fn tell(&mut self, task: &TaskId, advice: Advice, paused: bool) {
        if self.tasks.entry(task.clone()).or_default().told.replace(advice.clone()).as_ref() != Some(&advice) {
            let task_id = task.clone();
            (self.emit)(if paused { Event::Paused { task_id, advice } } else { Event::Escalated { task_id, advice } });
        }
    }

    /// Takes note of how a step ended.
    pub fn ended(&mut self, task: &TaskId, result: Result<Option<String>>) -> Result<()> {
        let Some(Busy { step, chosen_for }) = self.busy.remove(task) else { return Ok(()) };
        let stopping = self.stopping();
        let memory = self.tasks.entry(task.clone()).or_default();
        let error = match result {
            Ok(halt) => {
                (memory.surprises, memory.told) = (0, None);
                self.progress += 1;
                if let Some(why) = halt.filter(|_| !std::mem::replace(&mut self.halted, true)) {
                    (self.emit)(Event::Halted { why });
                }
                return Ok(());
            }
            Err(error) => error,
        };
        let run = self.open.load()?;
        let Some(index) = run.plan.graph().index_of(task) else { return Ok(()) };
        // Whether the next look will show what went wrong, and what the task needs instead.
        let overtaken = match error.refusal() {
            // The task's need says it, with the files.
            Some(Refusal::Conflict(_)) => return Ok(()),
            Some(Refusal::Stale(stale)) if !matches!(stale, Stale::Resources(_)) => {
                self.out_of_date = true;
                memory.surprises += 1;
                memory.surprises < MOST_SURPRISES
            }
            Some(Refusal::Capacity | Refusal::Held(_) | Refusal::Dependency(_)) => true,
            // Another command moved the task first.
            Some(_) => version(&run, index) != chosen_for,
            None => false,
        };
        if overtaken {
            if version(&run, index) == chosen_for {
                memory.launches -= u32::from(matches!(step, Step::Launch { .. }));
                memory.verified &= !matches!(step, Step::Verify { .. });
            }
            return Ok(());
        }
        let advice = self.open.advice_on(&error, &run, index, None);
        memory.stuck = Some(Stuck { record: version(&run, index), progress: self.progress, advice: advice.clone() });
        // Ctrl-C also ends the git that a step was waiting for, and that needs nobody.
        if !stopping {
            self.tell(task, advice, matches!(error.refusal(), Some(Refusal::Strays(_))));
        }
        Ok(())
    }

    /// Lets tasks that got stuck before the latest progress try once more. Says whether there were any.
    pub fn second_chance(&mut self) -> bool {
        let earlier =
            self.tasks.values_mut().filter_map(|memory| memory.stuck.take_if(|stuck| stuck.progress < self.progress));
        earlier.count() > 0
    }

    /// Why a step for the task was refused, which the ledger does not know.
    pub fn obstacle(&self, task: &TaskId) -> Option<&Advice> {
        Some(&self.tasks.get(task)?.stuck.as_ref()?.advice)
    }
}

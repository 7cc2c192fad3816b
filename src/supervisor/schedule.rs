//! Choosing the next steps. The ledger says what each task needs; this says what `run` does about it, and when.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::step::Step;
use super::{Event, Isolation};
use crate::actions::{Advice, Inspection, OpenRun};
use crate::error::{Error, Result};
use crate::ledger::{Attempt, BackendKind, Need, Refusal, Time};
use crate::plan::{Digest, TaskId};

/// Checks that keep changing each other's files would otherwise go round for ever.
const MOST_REFRESHES: u32 = 3;
/// Attempts that cost nothing, because they were cut short, need some other bound.
const MOST_LAUNCHES: u32 = 20;
/// How long another run's hold is waited for when its holder shows no sign of life.
const HOLD_GRACE: Duration = Duration::from_millis(500);

pub(super) struct Schedule<'a> {
    open: &'a OpenRun<'a>,
    emit: &'a (dyn Fn(Event) + Sync),
    jobs: usize,
    isolation: Isolation,
    /// Whether private views work here, once a task has wanted one.
    views_work: Option<bool>,
    began: Time,
    busy: HashMap<TaskId, Step>,
    tasks: HashMap<TaskId, Memory>,
    halted: bool,
    /// The files are known not to be as recorded, so a glance at the ledger will not do.
    pub out_of_date: bool,
    /// How many steps have succeeded.
    progress: u64,
    last_sign_of_holder: Option<Instant>,
}

#[derive(Default)]
struct Memory {
    launches: u32,
    refreshes: u32,
    verified: bool,
    stuck: Option<Stuck>,
    /// What was last said to need a person.
    told: Option<Advice>,
}

/// A step was refused, and would be again until something changes.
struct Stuck {
    record: (Digest, u64),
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

    pub fn choose(&mut self, seen: &Inspection) -> Choice {
        let (run, stopping) = (&seen.run, self.open.project.runner.interrupted().is_some());
        let mut choice = Choice::default();
        let (mut launches, mut repeat_waits) = (Vec::new(), false);
        self.out_of_date = false;
        for task in run.plan.graph().by_urgency() {
            let (id, need) = (&run.task(task).id, seen.need(task));
            self.out_of_date |= matches!(need, Need::VerifyAgain(_)) && !self.is_stuck(seen, task);
            if need == Need::Nothing || self.busy.contains_key(id) || self.is_stuck(seen, task) {
                continue;
            }
            match self.step_for(seen, task, need, &mut choice.others_at_work) {
                Some(step) if stopping && step != Step::Settle => {}
                Some(Step::Launch { retry, .. }) => launches.push((task, retry)),
                Some(Step::Verify { repeat: true }) if self.editing() => repeat_waits = true,
                Some(Step::Verify { .. }) if self.busy.len() >= self.jobs => {}
                Some(step) => self.take(id, step, &mut choice),
                None => {}
            }
        }
        let quiet = repeat_waits || self.busy.values().any(|step| *step == Step::Verify { repeat: true });
        let free = if self.halted || quiet { 0 } else { self.jobs.saturating_sub(self.busy.len()) };
        for (task, retry) in launches.into_iter().take(free) {
            let isolate = run.task(task).isolate != Some(false) && self.views_work();
            self.take(&run.task(task).id, Step::Launch { retry, isolate }, &mut choice);
        }
        choice.others_at_work &= !stopping;
        choice
    }

    fn editing(&self) -> bool {
        self.busy.values().any(|step| matches!(step, Step::Launch { isolate: false, .. }))
    }

    fn views_work(&mut self) -> bool {
        let tried = || {
            self.open.try_isolation().map_err(|why| (self.emit)(Event::NotIsolated { why: why.to_string() })).is_ok()
        };
        self.isolation != Isolation::Off && *self.views_work.get_or_insert_with(tried)
    }

    fn take(&mut self, task: &TaskId, step: Step, choice: &mut Choice) {
        let memory = self.tasks.entry(task.clone()).or_default();
        memory.launches += u32::from(matches!(step, Step::Launch { .. }));
        memory.refreshes += u32::from(matches!(step, Step::Verify { .. }) && memory.verified);
        memory.verified =
            matches!(step, Step::Verify { .. }) || (memory.verified && !matches!(step, Step::Launch { .. }));
        self.busy.insert(task.clone(), step);
        choice.steps.push((task.clone(), step));
    }

    fn is_stuck(&self, seen: &Inspection, task: usize) -> bool {
        let stuck = self.tasks.get(&seen.run.task(task).id).and_then(|memory| memory.stuck.as_ref());
        stuck.is_some_and(|stuck| stuck.record == (seen.run.plan_hash, seen.run.tasks[task].revision))
    }

    fn step_for(&mut self, seen: &Inspection, task: usize, need: Need, others_at_work: &mut bool) -> Option<Step> {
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
            Need::Verify if self.halted && verified => None,
            Need::Verify if refreshes < MOST_LAUNCHES => Some(Step::Verify { repeat: disturbed }),
            Need::VerifyAgain(_) if refreshes < MOST_REFRESHES => Some(Step::Verify { repeat: false }),
            // A person may have seen to it since the last time.
            Need::Repair | Need::Resolve(_) if !verified => Some(Step::Verify { repeat: false }),
            Need::Publish => Some(Step::Publish),
            Need::Accept => Some(Step::Accept),
            Need::Wait(Refusal::Held(hold)) if hold.run != run.id => {
                let holder = self.open.project.run(hold.run.clone()).lease(&hold.task, Default::default());
                let sign = self.last_sign_of_holder.get_or_insert_with(Instant::now);
                if holder.is_busy() {
                    *sign = Instant::now();
                }
                *others_at_work |= sign.elapsed() < HOLD_GRACE;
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

    fn tell(&mut self, task: &TaskId, advice: Advice, paused: bool) {
        if self.tasks.entry(task.clone()).or_default().told.replace(advice.clone()).as_ref() != Some(&advice) {
            let task_id = task.clone();
            (self.emit)(if paused { Event::Paused { task_id, advice } } else { Event::Escalated { task_id, advice } });
        }
    }

    /// Takes note of how a step ended.
    pub fn ended(&mut self, task: &TaskId, result: Result<Option<String>>) -> Result<()> {
        let step = self.busy.remove(task);
        let error = match result {
            Ok(halt) => {
                self.progress += 1;
                if let Some(why) = halt.filter(|_| !std::mem::replace(&mut self.halted, true)) {
                    (self.emit)(Event::Halted { why });
                }
                return Ok(());
            }
            Err(error) => error,
        };
        let paused = match error.refusal() {
            Some(Refusal::Strays(_)) => true,
            // The task's need says it, with the files.
            Some(Refusal::Conflict(_)) => return Ok(()),
            Some(Refusal::Stale(stale))
                if !matches!(stale, crate::ledger::Stale::Resources(_)) && !self.out_of_date =>
            {
                self.out_of_date = true;
                return Ok(());
            }
            // Another task or another command came first, and the next look will show it.
            Some(
                Refusal::Capacity
                | Refusal::Held(_)
                | Refusal::Dependency(_)
                | Refusal::AlreadyStarted
                | Refusal::AlreadyAccepted,
            ) => {
                let memory = self.tasks.entry(task.clone()).or_default();
                memory.launches -= u32::from(matches!(step, Some(Step::Launch { .. })));
                return Ok(());
            }
            _ => false,
        };
        self.stick(task, &error, paused)
    }

    fn stick(&mut self, task: &TaskId, error: &Error, paused: bool) -> Result<()> {
        let run = self.open.load()?;
        let Some(index) = run.plan.graph().index_of(task) else { return Ok(()) };
        let advice = self.open.advice_on(error, &run, index, None);
        let stuck = Stuck {
            record: (run.plan_hash, run.tasks[index].revision),
            progress: self.progress,
            advice: advice.clone(),
        };
        self.tasks.entry(task.clone()).or_default().stuck = Some(stuck);
        self.tell(task, advice, paused);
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

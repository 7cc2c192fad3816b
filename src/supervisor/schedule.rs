//! Deciding when each action goes. The ledger's driver says what to do for a task, and this shares out the slots.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::event::{Emit, Event};
use super::narrate::Halt;
use super::setbacks::{Setbacks, Version};
use crate::actions::{self, Advice, Order, RunReader, RunState};
use crate::error::{Error, Result};
use crate::ledger::{Action, BackendKind, Decision, Driver, Goal, Hold, Refusal, Run, Stale, Step, Wait};
use crate::plan::TaskId;

/// Actions that run no program, such as settling, need not wait for a slot.
const SPARE_THREADS: usize = 4;
/// How long another run's hold is waited for when its holder shows no sign of life.
const HOLD_GRACE: Duration = Duration::from_millis(500);
/// The same while that run has a supervisor. It is bounded because two of them can be waiting for each other.
const SUPERVISED_HOLD_GRACE: Duration = Duration::from_secs(30);

/// Whether workers get private copies of the project.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Isolation {
    #[default]
    WherePossible,
    Required,
    Off,
}

pub(super) struct Schedule<'a> {
    reader: &'a RunReader<'a>,
    emit: Emit<'a>,
    driver: Driver,
    jobs: usize,
    /// It becomes `Required` or `Off` when the first task wants a private copy, and that has been tried.
    isolation: Isolation,
    under_way: HashMap<TaskId, UnderWay>,
    setbacks: Setbacks,
    /// No more workers are launched.
    halted: bool,
    /// The files are known not to be as recorded, so looking at the ledger alone will not do.
    pub must_read_files: bool,
    last_sign_of_holder: Option<Instant>,
}

struct UnderWay {
    order: Order,
    chosen_for: Version,
}

#[derive(Default)]
pub(super) struct Choice {
    pub orders: Vec<Order>,
    /// Some other process is doing something that is worth waiting for.
    pub others_at_work: bool,
}

/// The actions that need a slot, the most urgent first, each with its task.
#[derive(Default)]
struct Candidates {
    launches: Vec<(usize, Action)>,
    checks: Vec<(usize, Action)>,
    repeats: Vec<(usize, Action)>,
}

impl<'a> Schedule<'a> {
    pub fn new(reader: &'a RunReader, run: &Run, emit: Emit<'a>, jobs: usize, isolation: Isolation) -> Self {
        Self {
            reader,
            emit,
            driver: Driver::new(Goal::Run, run),
            jobs,
            isolation,
            under_way: HashMap::new(),
            setbacks: Setbacks::default(),
            halted: false,
            must_read_files: true,
            last_sign_of_holder: None,
        }
    }

    pub fn orders_under_way(&self) -> usize {
        self.under_way.len()
    }

    pub fn give_second_chances(&mut self) -> bool {
        self.setbacks.give_second_chances()
    }

    /// Why the task's last order failed, if its next step does not say so.
    pub fn unforeseen_error_of(&self, task: &TaskId) -> Option<&Advice> {
        self.setbacks.unforeseen_error_of(task)
    }

    /// `stopping` says that nexus has been interrupted.
    pub fn choose(&mut self, state: &RunState, stopping: bool) -> Choice {
        let run = &*state.run;
        if stopping {
            self.driver.wind_down();
        }
        self.must_read_files = (0..run.tasks.len()).any(|task| state.situation.stale(task).is_some());

        let mut choice = Choice::default();
        let mut candidates = Candidates::default();
        for task in run.plan.graph().by_urgency() {
            let step = state.step(task);
            if step == Step::Done
                || self.under_way.contains_key(&run.task(task).id)
                || self.setbacks.is_stuck(run, task)
            {
                continue;
            }
            let Some(action) = self.driver.choose(run, task, &step) else {
                if !stopping {
                    choice.others_at_work |= self.leave_waiting(state, task, &step);
                }
                continue;
            };
            match action {
                Action::Start | Action::Retry => candidates.launches.push((task, action)),
                // After a launcher has failed to start these checks once, it would only fail again.
                Action::Verify if self.halted && self.driver.has_verified(&run.task(task).id) => {}
                Action::Verify | Action::VerifyAgain => candidates.checks.push((task, action)),
                // Private work needs only the other checks out of its way, and sees to that itself.
                Action::Repeat if is_private(run, task) => candidates.checks.push((task, action)),
                Action::Repeat => candidates.repeats.push((task, action)),
                Action::Collect | Action::Settle | Action::Publish | Action::Withdraw | Action::Accept => {
                    // Each order has a thread, and a large run can have thousands of these at once.
                    if self.under_way.len() < self.jobs + SPARE_THREADS {
                        choice.orders.push(self.begin(run, task, action, false));
                    }
                }
            }
        }
        self.fill_slots(run, candidates, &mut choice.orders);
        choice
    }

    /// Checks go before launches, so that finished work is not left waiting.
    fn fill_slots(&mut self, run: &Run, candidates: Candidates, orders: &mut Vec<Order>) {
        // A free repeat gets a quiet project: no worker in place, and no other check, whose pass may publish files.
        let quiet_wanted =
            !candidates.repeats.is_empty() || self.is_doing(|order| order.action == Action::Repeat && !order.isolate);
        let worker_in_place =
            self.is_doing(|order| matches!(order.action, Action::Start | Action::Retry) && !order.isolate);
        let other_checks =
            self.is_doing(|order| matches!(order.action, Action::Verify | Action::VerifyAgain | Action::Publish));
        let checks = if !quiet_wanted || worker_in_place {
            candidates.checks
        } else if other_checks {
            Vec::new()
        } else {
            candidates.repeats
        };
        for (task, action) in checks.into_iter().take(self.free_slots()) {
            orders.push(self.begin(run, task, action, is_private(run, task)));
        }

        if self.halted || quiet_wanted {
            return;
        }
        for (task, action) in candidates.launches {
            if self.free_slots() == 0 {
                break;
            }
            let planned = run.task(task);
            let isolate = planned.needs_tree() || (planned.isolate != Some(false) && self.can_isolate());
            if !self.would_race(run, task) {
                orders.push(self.begin(run, task, action, isolate));
            }
        }
    }

    fn free_slots(&self) -> usize {
        self.jobs.saturating_sub(self.under_way.len())
    }

    fn is_doing(&self, wanted: impl Fn(&Order) -> bool) -> bool {
        self.under_way.values().any(|under_way| wanted(&under_way.order))
    }

    /// Whether an order under way is about to take a turn that the task needs, which the ledger cannot show yet.
    fn would_race(&self, run: &Run, task: usize) -> bool {
        let wanted = run.task(task).turns(false);
        if wanted.is_empty() {
            return false;
        }
        let orders = self.under_way.values().map(|under_way| &under_way.order);
        let mut theirs = orders.filter_map(|order| Some(run.plan.task(&order.task)?.turns(order.isolate))).flatten();
        theirs.any(|taken| wanted.iter().any(|path| path.overlaps(&taken)))
    }

    fn can_isolate(&mut self) -> bool {
        if self.isolation == Isolation::WherePossible {
            self.isolation = match actions::can_use_trees(self.reader) {
                Ok(()) => Isolation::Required,
                Err(why) => {
                    (self.emit)(Event::NotIsolated { why: why.to_string() });
                    Isolation::Off
                }
            };
        }
        self.isolation == Isolation::Required
    }

    fn begin(&mut self, run: &Run, task: usize, action: Action, isolate: bool) -> Order {
        let order = Order { isolate, ..Order::new(&self.driver, run, task, action) };
        self.driver.count(&order.task, action);
        self.under_way
            .insert(order.task.clone(), UnderWay { order: order.clone(), chosen_for: Version::of(run, task) });
        order
    }

    /// For a task that gets no action: tells the user if it needs them, and says whether it is worth waiting for.
    fn leave_waiting(&mut self, state: &RunState, task: usize, step: &Step) -> bool {
        let run = &*state.run;
        match step {
            Step::Wait(Wait::Process) => return true,
            Step::Wait(Wait::Path(hold)) if hold.run != run.id => return self.is_worth_waiting_for(hold),
            Step::Done | Step::Undone | Step::Wait(_) => {}
            Step::Act(Action::Start | Action::Retry) if run.backend_kind(task) == BackendKind::Host => {}
            Step::Act(_) | Step::Ask(_) => {
                let advice = self.reader.advisor(run).on_step(task, step, &state.situation);
                let files_in_the_way = matches!(step, Step::Ask(Decision::Resolve(_) | Decision::MendWrite(_)));
                self.tell(&run.task(task).id, advice, files_in_the_way);
            }
        }
        false
    }

    fn is_worth_waiting_for(&mut self, hold: &Hold) -> bool {
        let holder = self.reader.project.run(hold.run.clone());
        let last_sign = self.last_sign_of_holder.get_or_insert_with(Instant::now);
        if holder.is_busy(&hold.task) {
            *last_sign = Instant::now();
        }
        let supervised = holder.is_supervised().is_ok_and(|supervised| supervised);
        last_sign.elapsed() < if supervised { SUPERVISED_HOLD_GRACE } else { HOLD_GRACE }
    }

    fn tell(&mut self, task: &TaskId, advice: Advice, files_in_the_way: bool) {
        if !self.setbacks.is_news(task, &advice) {
            return;
        }
        let task_id = task.clone();
        if files_in_the_way {
            (self.emit)(Event::Paused { task_id, advice });
        } else {
            (self.emit)(Event::Escalated { task_id, advice });
        }
    }

    pub fn order_ended(&mut self, task: &TaskId, result: Result<Option<Halt>>) -> Result<()> {
        let Some(ended) = self.under_way.remove(task) else { return Ok(()) };
        match result {
            Ok(halt) => {
                self.setbacks.note_success(task);
                if let Some(Halt(why)) = halt
                    && !self.halted
                {
                    self.halted = true;
                    (self.emit)(Event::Halted { why });
                }
                Ok(())
            }
            Err(error) => self.order_failed(&ended, &error),
        }
    }

    fn order_failed(&mut self, ended: &UnderWay, error: &Error) -> Result<()> {
        let task = &ended.order.task;
        let run = self.reader.load()?;
        let Some(index) = run.plan.graph().index_of(task) else { return Ok(()) };
        let version = Version::of(&run, index);

        // The question is whether the next look will show what went wrong, and what the task needs instead.
        let next_look_will_tell = match error.refusal() {
            None | Some(Refusal::Strays(_)) => false,
            Some(Refusal::Stale(stale)) if !matches!(stale, Stale::Resources(_)) => {
                self.must_read_files = true;
                self.setbacks.note_surprise(task)
            }
            Some(Refusal::Capacity | Refusal::Held(_) | Refusal::Dependency(_)) => true,
            Some(_) => version != ended.chosen_for,
        };
        if version == ended.chosen_for {
            // Nothing was tried, as far as the ledger knows.
            self.driver.uncount(task, ended.order.action);
        }
        if next_look_will_tell {
            return Ok(());
        }

        // Where the task's step says what is in the way, `run` says it in the same words as `status`.
        let status = actions::task_status(self.reader, task).ok().filter(|status| status.needs_person());
        let advice = match (error.refusal(), status) {
            (Some(_), Some(status)) => {
                self.setbacks.note_refusal(task, version, None);
                status.advice
            }
            (None, _) | (_, None) => {
                let advice = Advice::after(error);
                self.setbacks.note_refusal(task, version, Some(advice.clone()));
                advice
            }
        };
        // Ctrl-C also ends the git that an order was waiting for, and that needs nobody.
        if self.reader.project.runner.interrupted().is_none() {
            self.tell(task, advice, matches!(error.refusal(), Some(Refusal::Strays(_))));
        }
        Ok(())
    }
}

fn is_private(run: &Run, task: usize) -> bool {
    run.attempt(task).is_some_and(|attempt| !attempt.place.in_project())
}

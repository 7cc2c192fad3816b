//! Deciding when each action goes. The ledger's driver says what to do for a task, and this shares out the slots.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::Options;
use super::event::{Emit, Event};
use super::narrate::News;
use super::providers::{Availability, Providers};
use super::setbacks::{Setbacks, Version};
use crate::actions::{self, Advice, Order, RunReader, RunState};
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::{Action, BackendKind, Decision, Driver, Goal, Hold, Refusal, Run, Stale, Step, TurnedAway, Wait};
use crate::plan::{Provider, Task, TaskId};
use crate::sys;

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
    providers: Providers,
    waits: bool,
    shows_activity: bool,
    /// No more workers are launched.
    halted: bool,
    has_told_of_budget: bool,
    /// The files are known not to be as recorded, so looking at the ledger alone will not do.
    pub must_read_files: bool,
    last_sign_of_holder: Option<Instant>,
}

struct UnderWay {
    order: Order,
    chosen_for: Version,
    /// The provider of its worker.
    provider: Option<Provider>,
}

#[derive(Default)]
pub(super) struct Choice {
    pub orders: Vec<Order>,
    /// Some other process is doing something that is worth waiting for.
    pub others_at_work: bool,
    /// A task will go on when a provider's pause has ended.
    pub waits_for_provider: bool,
}

/// The actions that need a slot, the most urgent first, each with its task.
#[derive(Default)]
struct Candidates {
    launches: Vec<(usize, Action)>,
    checks: Vec<(usize, Action)>,
    repeats: Vec<(usize, Action)>,
    /// How many of the launches take no turn, so that no other order can keep them from a slot.
    free_launches: usize,
}

impl<'a> Schedule<'a> {
    pub fn new(reader: &'a RunReader, run: &Run, emit: Emit<'a>, jobs: usize, options: Options) -> Self {
        Self {
            reader,
            emit,
            driver: Driver::new(Goal::Run, run),
            jobs,
            isolation: options.isolation,
            providers: Providers::new(options.wait),
            waits: options.wait.is_some(),
            shows_activity: options.shows_activity,
            under_way: HashMap::new(),
            setbacks: Setbacks::default(),
            halted: false,
            has_told_of_budget: false,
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
        for &task in run.plan.graph().by_urgency() {
            if self.can_pass_over(state, task, &candidates) {
                continue;
            }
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
                Action::Start | Action::Retry => {
                    candidates.launches.push((task, action));
                    candidates.free_launches += usize::from(run.task(task).turns(false).is_empty());
                }
                // After a launcher has failed to start these checks once, it would only fail again.
                Action::Verify if self.halted && self.driver.has_verified(&run.task(task).id) => {}
                Action::Verify if !self.can_review(run, task, &mut choice) => {}
                Action::Verify | Action::VerifyAgain => candidates.checks.push((task, action)),
                // Private work needs only the other checks out of its way, and sees to that itself.
                Action::Repeat if is_private(run, task) => candidates.checks.push((task, action)),
                Action::Repeat => candidates.repeats.push((task, action)),
                Action::Collect | Action::Settle | Action::Publish | Action::Withdraw | Action::Accept => {
                    // Each order has a thread, and a large run can have thousands of these at once.
                    if self.under_way.len() < self.jobs + SPARE_THREADS {
                        choice.orders.push(self.begin(run, task, action, false, None));
                    }
                }
            }
        }
        self.fill_slots(run, candidates, &mut choice);
        choice
    }

    /// Whether it is plain without working out the task's step that it gets no order now. That is so for most
    /// tasks of a large run: those that are done, and unstarted ones behind more than the slots can take.
    fn can_pass_over(&self, state: &RunState, task: usize, candidates: &Candidates) -> bool {
        let run = &*state.run;
        if run.is_accepted(task) {
            return state.situation.stale(task).is_none() && run.gate_finding(task).is_none();
        }
        // While a provider is in trouble, a slot may go to any task that has another.
        run.attempt(task).is_none() && candidates.free_launches >= self.jobs && self.providers.are_all_well()
    }

    /// Checks go before launches, so that finished work is not left waiting.
    fn fill_slots(&mut self, run: &Run, candidates: Candidates, choice: &mut Choice) {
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
            choice.orders.push(self.begin(run, task, action, is_private(run, task), None));
        }

        if self.halted || quiet_wanted {
            return;
        }
        for (task, action) in candidates.launches {
            if self.free_slots() == 0 {
                break;
            }
            let Some(worker) = self.available_worker(run, task, choice) else { continue };
            let planned = run.task(task);
            let isolate = planned.needs_tree() || (planned.isolate != Some(false) && self.can_isolate());
            if !self.would_race(run, task) {
                choice.orders.push(self.begin(run, task, action, isolate, Some(worker)));
            }
        }
    }

    /// The best of the task's workers whose provider would serve it now.
    fn available_worker(&self, run: &Run, task: usize, choice: &mut Choice) -> Option<usize> {
        let by_preference = run.workers_by_preference(task);
        if self.providers.are_all_well() {
            return by_preference.first().copied();
        }
        for worker in by_preference {
            let provider = run.task(task).workers().nth(worker)?.provider();
            if self.is_open(provider, choice) {
                let has_room = self.running_with(provider) < self.providers.most_at_once(provider, sys::now());
                return if has_room { Some(worker) } else { None };
            }
        }
        None
    }

    /// The checks would be run for nothing if the reviewer were turned away after them.
    fn can_review(&self, run: &Run, task: usize, choice: &mut Choice) -> bool {
        if self.providers.are_all_well() {
            return true;
        }
        let reviewers = run.reviewers(task);
        reviewers.is_empty() || reviewers.iter().any(|reviewer| self.is_open(reviewer.provider(), choice))
    }

    fn is_open(&self, provider: Provider, choice: &mut Choice) -> bool {
        let availability = self.providers.availability(provider, sys::now());
        choice.waits_for_provider |= matches!(availability, Availability::PausedUntil(_));
        availability == Availability::Open
    }

    fn running_with(&self, provider: Provider) -> usize {
        self.under_way.values().filter(|under_way| under_way.provider == Some(provider)).count()
    }

    pub fn show_activity(&self, run: &Run) {
        if !self.shows_activity {
            return;
        }
        let activity = |id: &TaskId| actions::activity(self.reader, run, run.plan.graph().index_of(id)?);
        let workers = self.under_way.keys().filter_map(|id| Some((id.clone(), activity(id)?))).collect();
        (self.emit)(Event::Working { workers, usage: run.usage() });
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

    fn begin(&mut self, run: &Run, task: usize, action: Action, isolate: bool, worker: Option<usize>) -> Order {
        let order = Order { isolate, worker, ..Order::new(&self.driver, run, task, action) };
        self.driver.count(&order.task, action);
        let provider = worker.and_then(|worker| run.task(task).workers().nth(worker)).map(|it| it.provider());
        let under_way = UnderWay { order: order.clone(), chosen_for: Version::of(run, task), provider };
        self.under_way.insert(order.task.clone(), under_way);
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
            // Every task that is ready would say the same.
            Step::Ask(Decision::RaiseBudget(spent)) => {
                if !self.has_told_of_budget {
                    self.has_told_of_budget = true;
                    (self.emit)(Event::Halted { why: Refusal::BudgetSpent(spent.clone()).to_string() });
                }
            }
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

    pub fn order_ended(&mut self, task: &TaskId, result: Result<Option<News>>) -> Result<()> {
        let Some(ended) = self.under_way.remove(task) else { return Ok(()) };
        let news = match result {
            Ok(news) => news,
            Err(error) => match *error.kind {
                ErrorKind::TurnedAway { refusal, why } => Some(News::TurnedAway { refusal, why }),
                _ => return self.order_failed(&ended, &error),
            },
        };
        self.setbacks.note_success(task);
        match news {
            Some(News::LauncherFailed(why)) if !self.halted => {
                self.halted = true;
                (self.emit)(Event::Halted { why });
            }
            Some(News::TurnedAway { refusal, why }) => {
                // The provider's pauses bound these tries.
                self.driver.uncount(task, ended.order.action);
                self.turned_away(&refusal, why)?;
            }
            Some(News::Served(provider)) => self.providers.note_served(provider),
            Some(News::LauncherFailed(_)) | None => {}
        }
        Ok(())
    }

    fn turned_away(&mut self, refusal: &TurnedAway, mut why: String) -> Result<()> {
        let running = self.running_with(refusal.provider) + 1;
        let jitter = f64::from(uuid::Uuid::new_v4().as_bytes()[0]) / 255.0;
        let now = sys::now();
        match self.providers.note_refusal(refusal, running, now, jitter) {
            Some(Availability::PausedUntil(until)) => (self.emit)(Event::TurnedAway { why, until: Some(until) }),
            Some(Availability::Closed) => {
                if refusal.resets_at.is_some() {
                    why += if self.waits {
                        " That is longer than --wait allows."
                    } else {
                        " nexus run --wait waits for that."
                    };
                }
                let run = self.reader.load()?;
                let mut workers = run.plan.tasks.iter().flat_map(Task::workers);
                if workers.any(|it| self.providers.availability(it.provider(), now) != Availability::Closed) {
                    (self.emit)(Event::TurnedAway { why, until: None });
                } else {
                    (self.emit)(Event::Halted { why });
                }
            }
            Some(Availability::Open) | None => {}
        }
        Ok(())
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

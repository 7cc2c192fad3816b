//! Putting a task's next [`Step`] into words, with the command that takes it.

mod checkpoint;
mod human_acceptance;
mod trouble;

use serde::Serialize;

pub use human_acceptance::acceptance_word;

use super::reader::RunReader;
use crate::command::{Command, Suggestion, next_fields};
use crate::error::Error;
use crate::ledger::{Action, BackendKind, Decision, GateFinding, Liveness, Place, Refund, Refusal};
use crate::ledger::{Commit, Run, Situation, Stale, Step, Strays, Wait, named};
use crate::plan::TaskId;
use crate::plan::json::compact;

/// Nobody is told to throw away changes that may be someone else's.
const ABOUT_STRAYS: &str = "Undo them if they are yours. Otherwise leave them for a person, who can allow them.";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Advice {
    pub why: String,
    #[serde(flatten, serialize_with = "next_fields")]
    pub next: Option<Suggestion>,
}

impl Advice {
    fn only(why: impl Into<String>) -> Self {
        Self { why: why.into(), next: None }
    }

    /// An error on one line, with the command that gets past it.
    pub fn after(error: &Error) -> Self {
        Self { why: error.to_string().replace("\n  ", " "), next: error.next.as_deref().cloned() }
    }

    pub fn sentence(&self) -> String {
        match &self.next {
            Some(next) => format!("{} {}", self.why, next.labelled()),
            None => self.why.clone(),
        }
    }
}

pub struct Advisor<'a> {
    run: &'a Run,
    reader: &'a RunReader<'a>,
}

impl<'a> Advisor<'a> {
    pub(super) fn new(run: &'a Run, reader: &'a RunReader) -> Self {
        Self { run, reader }
    }

    pub fn on_step(&self, task: usize, step: &Step, situation: &Situation) -> Advice {
        match step {
            Step::Undone => {
                let reject = self.suggest(Command::Reject { task: self.id(task), note: "WHAT TO DO INSTEAD" });
                Advice::only(format!("Undone. To have it done again: {reject}"))
            }
            Step::Done if let Some(Commit { id: Some(commit), .. }) = &self.run.tasks[task].commit => {
                Advice::only(format!("Accepted, and committed as {commit:.12}."))
            }
            Step::Done => Advice::only("Accepted and current."),
            Step::Act(action) => self.on_action(task, *action, situation),
            Step::Wait(wait) => self.on_wait(task, wait),
            Step::Ask(decision) => {
                let advice = self.on_decision(task, decision);
                // Whatever the command is, it is a person who must decide to give it.
                Advice { why: advice.why, next: advice.next.map(Suggestion::for_a_person) }
            }
        }
    }

    /// What to do after a command about the task was refused.
    pub(super) fn on_refusal(
        &self,
        task: usize,
        refusal: &Refusal,
        liveness: Liveness,
        situation: &Situation,
    ) -> Advice {
        if let Refusal::WrongAttempt = refusal
            && let Some(attempt) = self.run.attempt(task)
        {
            return self
                .advise(format!("Its current attempt is {}.", attempt.id), Command::Status(Some(self.id(task))));
        }
        if let Refusal::WrongBackend = refusal
            && let Some(attempt) = self.run.attempt(task)
        {
            return Advice::only(format!(
                "Its attempt is {}, with the backend {}.",
                attempt.id,
                compact(&attempt.backend)
            ));
        }
        let step = match refusal {
            Refusal::MissingArtifacts(_) | Refusal::Unreadable { .. } => {
                return Advice::only("Fix that and try again; nothing was recorded.");
            }
            Refusal::Strays(strays) => return self.on_strays(task, strays),
            Refusal::Conflict(_) => return self.after_conflict(task, liveness, situation),
            Refusal::ChangedSinceReceipt(paths) => Step::Ask(Decision::AnswerForChanges(paths.clone())),
            Refusal::Stale(stale) if let Stale::Resources(paths) = stale.root() => {
                Step::Ask(Decision::Repin(paths.clone()))
            }
            _ => self.run.next_step(task, liveness, situation),
        };
        self.on_step(task, &step, situation)
    }

    /// The same step that `status` gives. Overwriting is only mentioned, because it takes edits out of the project.
    fn after_conflict(&self, task: usize, liveness: Liveness, situation: &Situation) -> Advice {
        let step = self.run.next_step(task, liveness, situation);
        let advice = self.on_step(task, &step, situation);
        if matches!(step, Step::Ask(Decision::Resolve(_))) {
            return advice;
        }
        Advice { why: format!("{} {}", advice.why, self.about_force(task)), next: advice.next }
    }

    fn about_force(&self, task: usize) -> String {
        format!(
            "Or replace those files whole with {}.",
            self.suggest(Command::Apply { task: self.id(task), force: true })
        )
    }

    fn on_action(&self, task: usize, action: Action, situation: &Situation) -> Advice {
        let id = self.id(task);
        match action {
            Action::Start => self.advise("Ready.", self.opening_command(task)),
            Action::Retry => {
                self.advise(format!("{} It can be retried.", self.trouble(task)), self.opening_command(task))
            }
            Action::Collect => {
                self.advise("Its worker has ended, and the receipt waits to be collected.", Command::Run)
            }
            Action::Settle => self.advise("It was cut short, and is proved stopped.", self.done_or(task, Command::Run)),
            Action::Verify => {
                self.advise("It is complete, and has not been verified.", self.done_or(task, Command::Run))
            }
            Action::Repeat => {
                let why = format!("{} Other tasks were at work, so it gets a free repeat.", self.trouble(task));
                self.advise(why, self.done_or(task, Command::Run))
            }
            Action::VerifyAgain => {
                let cause = situation.stale(task).unwrap_or(&Stale::Unobserved);
                self.advise(format!("Since it passed, {cause}."), Command::Refresh)
            }
            Action::Withdraw => self.advise(
                format!("{} It is to be taken out again.", self.trouble(task)),
                self.done_or(task, Command::Run),
            ),
            Action::Accept if self.run.is_approved(task) => self.advise("It is approved.", Command::Accept(id)),
            Action::Publish | Action::Accept => self.advise("It has passed.", Command::Accept(id)),
        }
    }

    fn on_wait(&self, task: usize, wait: &Wait) -> Advice {
        match wait {
            Wait::Host => {
                let host = self.run.attempt(task).map_or("", |attempt| &attempt.backend.id);
                let mut why = format!("Claimed by {host}.{}", self.earlier_failure(task));
                if let Some(folder) = self.run.attempt(task).and_then(|attempt| self.reader.tree_of(attempt)) {
                    why += &format!(" The work is done in {}.", folder.display());
                }
                if !self.run.open_doubts(task).is_empty() {
                    let approve = self.suggest(Command::Approve(self.id(task)));
                    why += &format!(
                        " It was doubted, and is to be fixed or explained. To take it as it is, hand it in again, and then a person gives {approve}."
                    );
                }
                self.advise(why, self.done(task))
            }
            Wait::Process => {
                let why = format!("Its worker or its checks are running.{}", self.earlier_failure(task));
                self.advise(why, Command::FollowLogs(self.id(task)))
            }
            Wait::Dependency(other) => Advice::only(format!("Waits for {other} to be accepted.")),
            Wait::Upstream(stale) => self.advise(format!("Waits for {stale}."), Command::Refresh),
            Wait::Path(hold) => Advice::only(format!(
                "Waits for {}, which task {} of run {} holds.",
                hold.path.as_turn(),
                hold.task,
                hold.run
            )),
            Wait::Slot => Advice::only("Waits for a free slot."),
            Wait::Gate => self.advise(self.why_not_cleared(task), Command::Gate),
        }
    }

    fn on_decision(&self, task: usize, decision: &Decision) -> Advice {
        let id = self.id(task);
        match decision {
            Decision::Reconcile => {
                let why = "It has no clear end. Check that nothing of it still runs, and what it changed.";
                self.advise(why, self.release(task))
            }
            Decision::ConfirmCancel => self.advise("It was cancelled.", self.release(task)),
            Decision::Unblock => {
                let request = self.run.attempt(task).and_then(|attempt| attempt.blocked_request());
                let request = request.unwrap_or_default();
                if self.run.attempt(task).is_some_and(|attempt| attempt.refund == Some(Refund::Asked)) {
                    return self.advise(format!("It asks: {request}"), Command::Tell(id));
                }
                self.advise(format!("It is blocked: {request}"), self.release(task))
            }
            Decision::Resolve(paths) => {
                let paths = named(paths);
                let why = format!(
                    "{paths} changed in the project meanwhile, and the work cannot be merged with that. nexus diff shows it. Have it done again, which keeps both. {}",
                    self.about_force(task)
                );
                self.advise(why, Command::Reject { task: id, note: "Fit it in with the project as it is now." })
            }
            Decision::MendWrite(error) => {
                let why = format!("It passed, but could not be written into the project. {error}");
                self.advise(why, self.done_or(task, Command::Run))
            }
            Decision::AllowStrays(strays) => {
                let advice = self.on_strays(task, strays);
                Advice { why: format!("{strays}. {}", advice.why), next: advice.next }
            }
            Decision::Widen(paths) => {
                let why = format!(
                    "Its checks pass only with its edits to {}, outside its paths. nexus diff shows them; grant them, or send it back with nexus reject.",
                    named(paths)
                );
                self.advise(why, Command::Widen(id))
            }
            Decision::Approve => self.at_checkpoint(task),
            Decision::WeighDoubts => {
                let diff = self.reader.project.command(format_args!("diff {} {id}", self.run.id));
                let reject = self.suggest(Command::Reject { task: id.clone(), note: "WHAT TO FIX" });
                let why = format!(
                    "{} Read {diff}. Take the work as it is, or send it back with {reject}. A task's allow field lists doubts that are intended.",
                    self.trouble(task)
                );
                self.advise(why, Command::Approve(id))
            }
            Decision::Repair => {
                let why = format!("{} Fix the files, or send it back with nexus reject.", self.trouble(task));
                self.advise(why, self.verifying_command(task))
            }
            Decision::Restore(refusal @ Refusal::WorkGone(_)) => {
                let undo = self.suggest(Command::Undo(id.clone()));
                let why = format!(
                    "{refusal}. Bring it back, as with git stash pop, or give it up with {undo}, or have it done again."
                );
                self.advise(why, Command::Reject { task: id, note: "Its work was lost. Do it again." })
            }
            Decision::Restore(refusal @ Refusal::HalfUndone) => self.advise(format!("{refusal}."), Command::Undo(id)),
            Decision::Restore(refusal) => {
                let why = format!(
                    "{refusal}. Restore that and run {}, or send the work back.",
                    self.suggest(Command::Refresh)
                );
                self.advise(why, Command::Reject { task: id, note: "Its files must be made again." })
            }
            Decision::AnswerForChanges(paths) => {
                let why =
                    format!("Changed since its worker ended: {}. Undo that, or give up the attempt.", named(paths));
                self.advise(why, self.release(task))
            }
            Decision::AnswerGate if matches!(self.run.gate_finding(task), Some(GateFinding::NeedsStrays(_))) => {
                let why = format!("{} Restore them and run the gate again, or allow them.", self.why_not_cleared(task));
                self.advise(why, Command::GateAllowingStrays)
            }
            Decision::AnswerGate
                if let Some(GateFinding::Failed { check, ending, culprit: Some(culprit), .. }) =
                    self.run.gate_finding(task) =>
            {
                let gate = self.suggest(Command::Gate);
                let why = format!(
                    "Check {check} {ending} on the final tree. Task {culprit} broke it. Send that back, or fix it and run {gate}."
                );
                self.advise(why, Command::Reject { task: culprit.clone(), note: "It broke another task's checks." })
            }
            Decision::AnswerGate => {
                let why = match self.run.gate_finding(task) {
                    Some(GateFinding::Failed { check, ending, .. }) => {
                        let gate = self.suggest(Command::Gate);
                        format!("Check {check} {ending} on the final tree. Send it back, or fix it and run {gate}.")
                    }
                    _ => self.why_not_cleared(task),
                };
                self.advise(why, Command::Reject { task: id, note: "The gate failed." })
            }
            Decision::Vouch => {
                let why = format!("{} It is not idempotent, so check that a retry is safe.", self.trouble(task));
                self.advise(why, self.release(task))
            }
            Decision::GrantAttempt => {
                let why = format!("{} No attempts are left.", self.trouble(task));
                self.advise(
                    why,
                    if self.run.has_failed(task) {
                        Command::Retry(id)
                    } else {
                        Command::Reject { task: id, note: "Try once more." }
                    },
                )
            }
            Decision::RaiseBudget(spent) => self.advise(
                format!("The run's budget is spent: {spent}. Raise budget in its plan."),
                Command::AmendPlan { reason: "More budget." },
            ),
            Decision::Repin(paths) => {
                let why = format!("Protected file changed: {}. Restore it, or pin it again.", named(paths));
                self.advise(why, Command::Amend { reason: "New pins." })
            }
        }
    }

    fn on_strays(&self, task: usize, strays: &Strays) -> Advice {
        let why = match strays {
            Strays::Files(_) => ABOUT_STRAYS,
            Strays::Unknown(_) => "A person can let the work be judged without that.",
        };
        // `verify` could allow them too, but it would pass the work without looking for doubts.
        let command = if self.is_by_host(task) {
            Command::Done { task: self.id(task), attempt: self.short_attempt_id(task), allow_stray: true }
        } else {
            Command::RunAllowingStrays
        };
        self.advise(why, command)
    }

    /// For a task that a live run will try again when its provider allows that.
    pub(super) fn while_turned_away(&self, task: usize) -> Advice {
        Advice::only(format!("{} A nexus run is still at work.", self.trouble(task)))
    }

    /// An amendment may give the next attempt another kind of backend than the current one has.
    fn opening_command(&self, task: usize) -> Command {
        match self.run.backend_kind(task) {
            BackendKind::Host => {
                // Only a private attempt goes on from private work.
                let private = self.run.attempt(task).is_some_and(|attempt| !attempt.place.was_edited_in_place());
                Command::Claim { task: Some(self.id(task)), name: None, private }
            }
            BackendKind::Process => Command::Run,
        }
    }

    /// `verify` does not look for doubts, so it is not for work that has some, or that was applied by hand.
    fn verifying_command(&self, task: usize) -> Command {
        let is_applied = self.run.attempt(task).is_some_and(|it| it.place == Place::Applied && it.is_to_be_judged());
        if is_applied || !self.run.open_doubts(task).is_empty() {
            self.done_or(task, Command::Run)
        } else {
            Command::Verify(self.id(task))
        }
    }

    /// `done` takes a host's attempt on from anywhere. A worker's attempt needs `otherwise`.
    fn done_or(&self, task: usize, otherwise: Command) -> Command {
        if self.is_by_host(task) { self.done(task) } else { otherwise }
    }

    fn is_by_host(&self, task: usize) -> bool {
        self.run.attempt(task).is_some_and(|attempt| attempt.backend.kind == BackendKind::Host)
    }

    fn done(&self, task: usize) -> Command {
        Command::Done { task: self.id(task), attempt: self.short_attempt_id(task), allow_stray: false }
    }

    pub(super) fn suggest_release(&self, task: usize) -> Suggestion {
        self.suggest(self.release(task))
    }

    fn release(&self, task: usize) -> Command {
        let retry_safe = !self.run.task(task).idempotent;
        Command::Release { task: self.id(task), attempt: self.short_attempt_id(task), retry_safe }
    }

    fn short_attempt_id(&self, task: usize) -> String {
        self.run.attempt(task).map(|attempt| format!("{:.8}", attempt.id.to_string())).unwrap_or_default()
    }

    fn id(&self, task: usize) -> TaskId {
        self.run.task(task).id.clone()
    }

    fn suggest(&self, command: Command) -> Suggestion {
        self.reader.suggest(command)
    }

    fn advise(&self, why: impl Into<String>, command: Command) -> Advice {
        Advice { why: why.into(), next: Some(self.suggest(command)) }
    }
}

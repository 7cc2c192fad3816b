//! What the commands, the workers and the checks do to a [`World`].

use super::world::Disk;
use super::*;
use crate::plan::Digest;

pub fn exit(code: i32) -> Ending {
    Ending { pid: Some(7), exit_code: Some(code), proved_stopped: true, ..Ending::default() }
}

pub fn stopped(stop: Stop) -> Ending {
    Ending { exit_code: None, stop: Some(stop), proved_stopped: stop != Stop::Lost, ..exit(0) }
}

/// The exit code by which a worker asks for a person.
pub const BLOCKED: i32 = 75;

pub fn receipt(ending: Ending, agent: Option<AgentReport>) -> Receipt {
    Receipt {
        question: None,
        folder: String::new(),
        resumed: false,
        outcome: Receipt::outcome_of(&ending, agent.as_ref(), &[BLOCKED]),
        ending,
        input_sha256: Digest::default(),
        variables: Vec::new(),
        result: Blob::default(),
        agent,
        dropped: Blob::default(),
        dropped_ignored: 0,
        original: false,
    }
}

impl Findings {
    /// The one check ended in this way.
    pub fn of(ending: Ending) -> Self {
        Self { checks: vec![CheckReceipt { id: "test".parse().unwrap(), ending }], ..Self::default() }
    }
}

fn owner() -> Owner {
    Owner { hostname: "here".into(), pid: 1, boot: None, original: false }
}

impl World {
    /// `claim`, or the launch that `run` makes.
    pub fn start(&mut self, id: &str) -> Ruling {
        self.open(id, false)
    }

    pub fn open(&mut self, id: &str, private: bool) -> Ruling {
        let is_process = self.task(id).execution.is_some();
        self.open_anywhere(id, private && is_process)
    }

    /// A host too can have a private tree here, as with `claim --private`.
    pub fn open_anywhere(&mut self, id: &str, private: bool) -> Ruling {
        let (attempt, (run, task)) = (self.fresh_id(), self.at(id));
        let kind = run.backend_kind(task);
        let opening = Opening {
            worker: 0,
            id: attempt,
            backend: Backend { kind, id: "ann".into(), session_id: "s".into(), hostname: None, owner_pid: None },
            owner: (kind == BackendKind::Process).then(owner),
            retry: run.attempt(task).is_some(),
            private,
            work: None,
            unmerged: Blob::default(),
            baseline: Blob::default(),
            revision: None,
            watch: if private && kind == BackendKind::Process { None } else { self.new_watch(run) },
        };
        self.judge(id, true, |run, task, situation, now| run.open(task, opening, situation, now))?;
        self.processes.insert(attempt, Liveness::Alive);
        Ok(())
    }

    /// The current attempt writes its scope and its shared paths.
    pub fn work(&mut self, id: &str, text: &str) {
        let task = self.task(id);
        let scope = task.scope.iter().map(|folder| (format!("{folder}/out"), text.to_owned()));
        let files: Vec<_> =
            scope.chain(task.shared.iter().map(|path| (path.to_string(), format!("{id} {text}")))).collect();
        match self.history(id).attempts.last().filter(|attempt| !attempt.place.in_project()).map(|it| it.id) {
            Some(attempt) => self.trees.entry(attempt).or_default().extend(files),
            None => self.disk.files.extend(files),
        }
    }

    /// The files as the current attempt sees them.
    pub fn tree(&self, id: &str) -> Disk {
        let private = self.history(id).attempts.last().and_then(|attempt| self.trees.get(&attempt.id));
        let mut disk = self.disk.clone();
        disk.files.extend(private.cloned().unwrap_or_default());
        disk
    }

    pub fn claim(&self, id: &str, outcome: Outcome) -> OutcomeReport {
        OutcomeReport { identity: self.identity(id), outcome, summary: format!("It is {outcome:?}.") }
    }

    pub fn record(&mut self, id: &str, outcome: Outcome) -> Ruling {
        let (claim, result) = (self.claim(id, outcome), self.disk.listing(&self.task(id).scope).blob());
        self.change(id, |run, task, now| run.record(task, claim, None, Some(result), now))
    }

    pub fn end_worker(&mut self, id: &str, receipt: Receipt) -> Ruling {
        let attempt = self.identity(id).attempt.unwrap_or_default();
        let receipt = Receipt { result: self.tree(id).listing(&self.task(id).scope).blob(), ..receipt };
        self.change(id, |run, task, _| run.file_receipt(task, attempt, receipt))
    }

    pub fn exit(&mut self, id: &str, code: i32) -> Ruling {
        self.end_worker(id, receipt(exit(code), None))
    }

    /// Whatever runs for the task dies without a word.
    pub fn kill(&mut self, id: &str, left: Liveness) {
        if let Some((_, process)) = self.history(id).attempts.last().and_then(Attempt::unfinished) {
            self.processes.insert(process, left);
        }
    }

    pub fn collect(&mut self, id: &str) -> Ruling {
        let identity = self.identity(id);
        self.judge(id, false, |run, task, situation, now| run.collect(task, &identity, situation, now))
    }

    pub fn examine(&mut self, id: &str) -> VerificationStart {
        let (verification, disk, task) = (self.fresh_id(), self.tree(id), self.task(id));
        let shared = task.shared.iter().map(|path| (path.clone(), disk.listing(std::slice::from_ref(path)).blob()));
        let missing = task.artifacts.iter().filter(|artifact| !disk.files.contains_key(artifact.as_str()));
        VerificationStart {
            id: verification,
            owner: owner(),
            revision: None,
            environment: Blob::default(),
            scope: disk.listing(&task.scope).blob(),
            shared: shared.collect(),
            changed: None,
            missing_artifacts: missing.cloned().collect(),
            unreadable: Vec::new(),
            unreadable_before: false,
            strays: Some(self.strays(self.at(id).0)),
            stray_policy: StrayPolicy::Refuse,
            judges: true,
            isolated: self.history(id).attempts.last().is_some_and(|attempt| !attempt.place.in_project()),
            set_aside: Blob::default(),
            left_out: Blob::default(),
            new_files: Blob::default(),
        }
    }

    pub fn begin_checks(&mut self, id: &str) -> Ruling {
        self.begin_checks_allowing(id, false)
    }

    pub fn begin_checks_allowing(&mut self, id: &str, allow_strays: bool) -> Ruling {
        let stray_policy = if allow_strays { StrayPolicy::Allow } else { StrayPolicy::Refuse };
        let found = VerificationStart { stray_policy, ..self.examine(id) };
        let liveness = self.liveness(id);
        let (verification, taking) = (found.id, self.history(id).attempts.last().and_then(Attempt::evidence).is_none());
        self.judge(id, taking, |run, task, at, now| run.begin_verification(task, found, liveness, at, now))?;
        self.processes.insert(verification, Liveness::Alive);
        self.uncleared.remove(id);
        self.checking.insert(id.into(), self.proof_of(id));
        Ok(())
    }

    /// The checks end by themselves, unless `stop` ends them.
    pub fn end_checks(&mut self, id: &str, stop: Option<Stop>, disturbed: bool) -> Ruling {
        let (run, task) = self.at(id);
        let running = run.verification(task).filter(|it| it.status == Status::Running);
        let verification = running.filter(|_| self.liveness(id) == Liveness::Alive).ok_or(Refusal::WrongAttempt)?.id;
        let (before, after) = (self.checking[id].clone(), self.proof_of(id));
        let ending = stop.map_or(exit(before.subject.files.values().any(|text| text == BAD).into()), stopped);
        let changed = before.differences(&after);
        let passed = ending.succeeded() && changed.is_empty();
        let findings = Findings { changed, disturbed, ..Findings::of(ending) };
        self.change(id, |run, task, now| run.end_verification(task, verification, 1, findings, now))?;
        if passed {
            let at = self.now();
            self.proofs.insert(id.into(), model::Proof { at, ..before });
        }
        Ok(())
    }

    /// The checks run and find this, whatever the files hold.
    pub fn check_finding(&mut self, id: &str, findings: Findings) {
        self.begin_checks(id).unwrap();
        let verification = self.attempt(id).verification.as_ref().unwrap().id;
        self.change(id, |run, task, now| run.end_verification(task, verification, 1, findings, now)).unwrap();
    }

    pub fn verify(&mut self, id: &str) -> Ruling {
        self.begin_checks(id)?;
        self.end_checks(id, None, false)
    }

    pub fn publish(&mut self, id: &str, conflicts: &[&str]) -> Ruling {
        let publication =
            if conflicts.is_empty() { Publication::Published } else { Publication::Conflict(strings(conflicts)) };
        self.change(id, |run, task, _| run.finish_publishing(task, publication))?;
        if conflicts.is_empty() {
            self.move_into_project(id);
        }
        Ok(())
    }

    pub fn apply(&mut self, id: &str) -> Ruling {
        let liveness = self.liveness(id);
        self.ask(id, |run, task, situation| run.may_apply(task, liveness, situation))?;
        let watch = self.new_watch(self.at(id).0);
        let situation = self.situation(self.at(id).0, None);
        self.move_into_project(id);
        self.change(id, |run, task, now| {
            run.keep_watch(watch.as_ref());
            run.apply(task, liveness, &situation, now)
        })
    }

    fn move_into_project(&mut self, id: &str) {
        let attempt = self.attempt(id).id;
        self.disk.files.extend(self.trees.remove(&attempt).unwrap_or_default());
    }

    pub fn accept(&mut self, id: &str) -> Ruling {
        self.judge(id, false, Run::accept)
    }

    pub fn approve(&mut self, id: &str) -> Ruling {
        self.judge(id, false, |run, task, situation, now| run.approve(task, Some("Fine.".into()), situation, now))
    }

    pub fn reject(&mut self, id: &str) -> Ruling {
        self.change(id, |run, task, now| run.reject(task, "Again.".into(), now))
    }

    pub fn cancel(&mut self, id: &str) -> Ruling {
        let identity = self.identity(id);
        self.change(id, |run, task, now| run.cancel(task, &identity, "Enough.".into(), now))
    }

    pub fn reconcile(&mut self, id: &str, outcome: Outcome, retry_safe: bool) -> Ruling {
        let (claim, liveness) = (self.claim(id, outcome), self.liveness(id));
        self.change(id, |run, task, now| run.reconcile(task, claim, retry_safe, liveness, None, now))
    }

    pub fn release(&mut self, id: &str) -> Ruling {
        let outcome = if self.attempt(id).phase().has_failed() { Outcome::Failed } else { Outcome::Cancelled };
        self.reconcile(id, outcome, !self.task(id).idempotent)
    }

    pub fn settle(&mut self, id: &str) -> Ruling {
        let liveness = self.liveness(id);
        self.change(id, |run, task, now| run.settle(task, liveness, now))
    }

    /// A person gives one answer to every statement in the task's run that can be tried.
    pub fn answers(&self, id: &str, result: Mark) -> Vec<Answer> {
        self.ask(id, |run, _, situation| {
            let answer = |question: Question| {
                Some(Answer {
                    at: None,
                    task: run.task(question.task).id.clone(),
                    statement: question.statement.into(),
                    fingerprint: question.fingerprint?,
                    result,
                    class: (result == Mark::Failed).then_some(Fault::Product),
                    note: (result != Mark::Passed).then(|| "It did not open.".into()),
                })
            };
            run.questions(0..run.tasks.len(), situation).into_iter().filter_map(answer).collect()
        })
    }

    pub fn try_out(&mut self, id: &str, result: Mark) -> Ruling {
        let answers = self.answers(id, result);
        self.change(id, |run, _, at| run.record_trial(Trial { at, tester: "ann".into(), answers }))
    }
}

pub fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(ToString::to_string).collect()
}

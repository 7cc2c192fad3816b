//! What really happened to a process that nexus ran.

use serde::{Deserialize, Serialize};

use super::{Blob, Outcome, Time};
use crate::ecosystem::TestCounts;
use crate::plan::json::is_default;
use crate::plan::{Digest, Execution, Provider};

/// How one program ended, and what it printed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Ending {
    pub started_at: Time,
    pub ended_at: Time,
    #[serde(skip_serializing_if = "is_default")]
    pub pid: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub exit_code: Option<i32>,
    #[serde(skip_serializing_if = "is_default")]
    pub signal: Option<String>,
    /// Why it could not be started, or was lost.
    #[serde(skip_serializing_if = "is_default")]
    pub error: Option<String>,
    /// Why nexus ended it.
    #[serde(skip_serializing_if = "is_default")]
    pub stop: Option<Stop>,
    /// It was an agent that had reported its result and did not exit, so nexus ended it.
    #[serde(skip_serializing_if = "is_default")]
    pub lingered: bool,
    /// Neither it nor any descendant is left.
    pub proved_stopped: bool,
    /// This system gives no such proof, but the program was not cut short, and its process group is empty.
    #[serde(skip_serializing_if = "is_default")]
    pub group_ended: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub stdout: Captured,
    #[serde(skip_serializing_if = "is_default")]
    pub stderr: Captured,
    /// What a check's test runner reported, in the whole of its output.
    #[serde(skip_serializing_if = "is_default")]
    pub tests: Option<TestCounts>,
    /// It failed in confinement, and its output says that it could not write this.
    #[serde(skip_serializing_if = "is_default")]
    pub refused_write: Option<String>,
    /// The `--via` command that started it.
    #[serde(skip_serializing_if = "is_default")]
    pub launcher: Vec<String>,
    /// The whole ending of a hidden check. The other fields then have nothing that it printed.
    #[serde(skip_serializing_if = "is_default")]
    pub hidden: Option<Box<Ending>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stop {
    #[serde(rename = "deadline-exceeded")]
    Timeout,
    #[serde(rename = "cancellation-requested")]
    Cancelled,
    #[serde(rename = "output-limit")]
    OutputLimit,
    /// It printed nothing for its `idleMs`.
    #[serde(rename = "idle")]
    Idle,
    /// nexus itself was told to stop, or died.
    #[serde(rename = "interrupted")]
    Interrupted,
    /// The process that watched over it vanished without a word.
    #[serde(rename = "supervisor-lost")]
    Lost,
    /// The launcher ended without starting it, or what it needs could not be set up.
    #[serde(rename = "launcher-failed")]
    LauncherFailed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Captured {
    pub text: Blob,
    pub captured_bytes: u64,
    pub observed_bytes: u64,
}

impl Captured {
    pub fn is_complete(&self) -> bool {
        self.captured_bytes == self.observed_bytes
    }
}

impl Ending {
    pub fn succeeded(&self) -> bool {
        self.exit_code == Some(0) && self.stop.is_none()
    }

    /// Whether nexus may go on without a person's word that nothing of the program still runs.
    /// Only one that was cut short needs proof, since it had no chance to end what it had started.
    pub fn is_over(&self) -> bool {
        self.proved_stopped || self.group_ended
    }

    /// Moves all that was printed, or read from that, into [`hidden`](Self::hidden).
    pub fn concealed(self) -> Self {
        Self {
            started_at: self.started_at,
            ended_at: self.ended_at,
            pid: self.pid,
            exit_code: self.exit_code,
            signal: self.signal.clone(),
            error: self.error.as_ref().map(|_| "the check is hidden, and nexus logs tells a person why".to_owned()),
            stop: self.stop,
            proved_stopped: self.proved_stopped,
            group_ended: self.group_ended,
            launcher: self.launcher.clone(),
            hidden: Some(Box::new(self)),
            ..Self::default()
        }
    }

    /// With the output, even of a hidden check. That must not reach a worker.
    pub fn in_full(&self) -> &Self {
        self.hidden.as_deref().unwrap_or(self)
    }

    /// What it printed on standard output and on standard error.
    pub fn streams(&self) -> Vec<&Blob> {
        vec![&self.stdout.text, &self.stderr.text]
    }

    pub fn duration_ms(&self) -> u64 {
        self.ended_at.milliseconds_since(self.started_at)
    }

    /// Whether nexus, and not the program, is why it has no result.
    pub fn blameless(&self) -> bool {
        matches!(self.stop, Some(Stop::Interrupted | Stop::LauncherFailed))
    }

    /// Whether it was ended for a reason that has nothing to do with the files.
    pub fn was_stopped_by_nexus(&self) -> bool {
        self.blameless() || matches!(self.stop, Some(Stop::Cancelled | Stop::Lost))
    }

    /// Completes "The check ..." or "The worker ...".
    pub fn describe(&self) -> String {
        if self.hidden.is_some() && self.stop.is_none() && !self.succeeded() {
            return "failed (it is hidden; nexus logs shows its output, to people only)".to_owned();
        }
        let how = self.how_it_ended();
        match &self.refused_write {
            Some(path) => format!("{how}, and could not write {path} (if it should, list that in the task's writable)"),
            None => how,
        }
    }

    fn how_it_ended(&self) -> String {
        let error = self.error.as_deref().unwrap_or("no reason given");
        if let Some(stop) = self.stop {
            return match stop {
                Stop::Timeout => format!("timed out after {} ms", self.duration_ms()),
                Stop::Idle => "went silent for longer than its idleMs, and was stopped".into(),
                Stop::Cancelled => "was cancelled".into(),
                Stop::OutputLimit => "printed more than outputLimitBytes".into(),
                Stop::Interrupted => "was interrupted".into(),
                Stop::Lost if self.proved_stopped => format!("was lost, and has been stopped: {error}"),
                Stop::Lost => format!("was lost, and is not proved stopped: {error}"),
                Stop::LauncherFailed => format!("was not started: {error}"),
            };
        }
        if self.lingered {
            "reported its result and did not exit, so it was ended".into()
        } else if let Some(code) = self.exit_code {
            format!("exited with code {code}")
        } else if let Some(signal) = &self.signal {
            format!("was killed by {signal}")
        } else {
            format!("could not be started: {error}")
        }
    }
}

/// All that nexus saw of a worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    pub outcome: Outcome,
    pub ending: Ending,
    pub input_sha256: Digest,
    /// The names of the variables that the worker got.
    pub variables: Vec<String>,
    /// The scope when the worker had stopped.
    pub result: Blob,
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent: Option<AgentReport>,
    /// Paths outside the scope that it wrote in its private tree, one a line. They are kept, but not published.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dropped: Blob,
    #[serde(default, skip_serializing_if = "is_default")]
    pub dropped_ignored: u64,
    /// What it asked of a person.
    #[serde(default, skip_serializing_if = "is_default")]
    pub question: Option<String>,
    /// Where an agent worked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub folder: String,
    /// The agent went on with the session of the attempt before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resumed: bool,
    /// `result` was listed by the original's rules.
    #[serde(default, skip_serializing_if = "is_default")]
    pub original: bool,
}

/// What a coding agent's event stream said.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AgentReport {
    pub thread_id: Option<String>,
    /// The stream ended with its success event.
    pub completed: bool,
    pub error: Option<String>,
    pub obstacle: Option<Obstacle>,
    pub last_message: Option<String>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<f64>,
    pub denied_tools: Vec<String>,
    /// When the provider said that its quota is renewed.
    #[serde(skip_serializing_if = "is_default")]
    pub resets_at: Option<Time>,
    /// Earlier releases did not count them.
    #[serde(skip_serializing_if = "is_default")]
    pub tool_calls: Option<u32>,
    /// The last of those calls, in a few words.
    #[serde(skip_serializing_if = "is_default")]
    pub last_action: Option<String>,
    /// What the last line of its last message asks of a person.
    #[serde(skip_serializing_if = "is_default")]
    pub question: Option<String>,
}

/// Something that stops an agent and that trying again at once would not cure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    Authentication,
    Quota,
    RateLimit,
    /// The provider is overloaded, down or out of reach.
    Overloaded,
    /// The provider has no such model, or nothing at that address.
    UnknownModel,
    Approval,
}

/// A provider would not serve an agent, so other launches would fare no better for now.
#[derive(Clone, Debug)]
pub struct TurnedAway {
    pub provider: Provider,
    /// What messages call the agent.
    pub agent: String,
    pub obstacle: Obstacle,
    pub resets_at: Option<Time>,
}

impl AgentReport {
    pub fn note_tool_call(&mut self, action: String) {
        self.tool_calls = Some(self.tool_calls.unwrap_or(0).saturating_add(1));
        self.last_action = Some(action);
    }

    pub fn turned_away(&self, execution: &Execution) -> Option<TurnedAway> {
        let obstacle = self.obstacle.filter(|&obstacle| obstacle != Obstacle::Approval)?;
        Some(TurnedAway {
            provider: execution.provider(),
            agent: execution.name(),
            obstacle,
            resets_at: self.resets_at,
        })
    }
}

impl Receipt {
    pub fn outcome_of(ending: &Ending, agent: Option<&AgentReport>, blocked_exit_codes: &[i32]) -> Outcome {
        let asks = agent.is_some_and(|agent| agent.obstacle == Some(Obstacle::Approval));
        if ending.stop.is_some() {
            Outcome::Ambiguous
        } else if asks || ending.exit_code.is_some_and(|code| blocked_exit_codes.contains(&code)) {
            Outcome::Blocked
        } else if (ending.succeeded() || ending.lingered) && agent.is_none_or(|agent| agent.completed) {
            Outcome::Completed
        } else {
            Outcome::Failed
        }
    }

    /// The provider turned the agent away, so other launches would fare no better.
    pub fn turned_away(&self) -> Option<Obstacle> {
        if self.outcome == Outcome::Failed { self.agent.as_ref()?.obstacle } else { None }
    }

    /// How the worker ended, in a sentence.
    pub fn describe(&self) -> String {
        if let Some(question) = &self.question {
            return question.clone();
        }
        if let Some(agent) = &self.agent
            && !agent.completed
            && self.ending.stop.is_none()
        {
            if let Some(error) = &agent.error {
                return format!("The agent failed: {error}");
            }
            if self.ending.succeeded() {
                return "The agent exited without completing its turn.".into();
            }
        }
        format!("The worker {}.", self.ending.describe())
    }
}

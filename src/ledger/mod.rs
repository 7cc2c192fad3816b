//! The run and every rule about it. Pure: callers bring the facts, the time and new ids.
//!
//! A transition is a method on [`Run`] that changes it or returns a [`Refusal`]. Callers apply it
//! to a copy, which is cheap, and drop the copy on a refusal. `docs/states.md` explains the states.

// What is recorded.
mod attempt;
mod listing;
mod receipt;
mod run;
mod time;
mod verification;

// What follows from the record and the files.
mod blockers;
mod driver;
mod facts;
mod footprint;
mod freshness;
mod last_changes;
mod phase;
mod questions;
mod queue;
mod refusal;
mod spending;
mod step;
mod strays;
mod verdict;

// The transitions.
mod accepting;
mod amending;
mod closing;
mod conflict;
mod doubts;
mod gate;
mod opening;
mod publishing;
mod reporting;
mod review;
mod settling;
mod uat;
mod verifying;
mod workers;

#[cfg(test)]
mod tests;

pub use amending::{Change, changes};
pub use attempt::{Attempt, Backend, BackendKind, Cancellation, Outcome, Owner, Place, Process};
pub use attempt::{Reconciliation, Refund, Report, Witness};
pub use blockers::Blocker;
pub use closing::Commit;
pub use conflict::{Conflict, Hindrance};
pub use doubts::{Doubt, Judgement, Proof, Waiver};
pub use driver::{Driver, Goal};
pub use facts::{Comparison, Facts, OtherFiles, Reads, TaskFacts};
pub use footprint::{Footprint, Hold};
pub use freshness::{Situation, Stale};
pub use gate::{Attendance, GateFinding, GateRecord, GateResult};
pub use last_changes::LastChanges;
pub use listing::{Blob, Entry, Kind, Listing, named};
pub use opening::Opening;
pub use phase::{Liveness, Phase};
pub use publishing::Publication;
pub use questions::{BLOCKED, Guidance, question_in};
pub use queue::{Fate, Ticket, touches};
pub use receipt::{AgentReport, Captured, Ending, Obstacle, Receipt, Stop, TurnedAway};
pub use refusal::Refusal;
pub use reporting::{Identity, OutcomeReport};
pub use review::{Review, ReviewVerdict};
pub use run::{Acceptance, Amendment, Approval, Note, Record, Run};
pub use spending::{Spent, Usage};
pub use step::{Action, Decision, Step, Wait};
pub use strays::{Allowance, Baseline, ChangedFile, ExpectedChanges, LeftFiles, Strays, Watch};
pub use time::{Tick, Time};
pub use uat::{Answer, Fault, Mark, Question, Tally, Trial, testers};
pub use verdict::{State, Verdict};
pub use verification::{Basis, CheckReceipt, Status, Verification};
pub use verifying::{Cause, Findings, StrayPolicy, VerificationStart};
pub use workers::AgentUpdate;

//! The run, its transitions and its freshness. Pure: callers bring the facts, the time and new ids.
//!
//! A transition is a method on [`Run`] that changes it or returns a [`Refusal`]. Callers apply it
//! to a copy, which is cheap, and drop the copy on a refusal. `docs/states.md` explains the states.

mod accepting;
mod amending;
mod attempt;
mod footprint;
mod freshness;
mod listing;
mod need;
mod opening;
mod publishing;
mod receipt;
mod refusal;
mod reporting;
mod run;
mod settling;
mod strays;
#[cfg(test)]
mod tests;
mod time;
mod uat;
mod verdict;
mod verification;
mod verifying;

pub use amending::{Change, changes};
pub use attempt::{Attempt, Backend, BackendKind, Cancellation, Outcome, Owner, Place, Process};
pub use attempt::{Reconciliation, Report, Witness};
pub use footprint::{Footprint, Hold};
pub use freshness::{Comparison, Facts, Situation, Stale, TaskFacts};
pub use listing::{Blob, Entry, Kind, Listing, named};
pub use need::{Liveness, Need};
pub use opening::Opening;
pub use receipt::{AgentReport, Captured, Ending, Obstacle, Receipt, Stop};
pub use refusal::Refusal;
pub use reporting::{Identity, OutcomeReport};
pub use run::{Acceptance, Amendment, Approval, GateRecord, Note, Record, Run};
pub use strays::{Allowance, Baseline, ChangedFile, Delivery, ExpectedChanges, Watch};
pub use time::Time;
pub use uat::{Answer, Fault, Mark, Question, Tally, Trial};
pub use verdict::Verdict;
pub use verification::{Basis, CheckReceipt, Status, Verification};
pub use verifying::{Findings, VerificationStart};

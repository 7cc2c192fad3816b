//! Fan-out: one brief over many units, each answered in a JSON file, and the answers counted.
//!
//! A swarm is a folder of plain files. It reaches the ledger only through the plan that it exports.

mod answer;
mod answers;
mod definition;
mod export;
mod folder;
mod init;
mod record;
pub mod tally;
mod template;
mod units;
mod values;

pub use answer::{Answer, first_object, parse_answer};
pub use answers::{AnswerState, Briefs, Progress, Review, check_answer};
pub use definition::{Definition, Shape, parse_definition};
pub use export::{ExportOptions, Exported};
pub use folder::Swarm;
pub use init::Sources;
pub use record::{Approval, Record, Status};
pub use template::{Filling, render_template};
pub use units::{Unit, parse_units};
pub use values::{Entries, Figure};

/// Of any one file that a swarm reads, and of a brief.
const MAX_BYTES: u64 = 16 << 20;

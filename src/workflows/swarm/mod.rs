//! Fan-out: one brief over many units, each answered in a JSON file, and the answers counted.
//!
//! A swarm is a folder of plain files. It reaches the ledger only through the plan that it exports.

mod answer;
mod briefs;
mod definition;
mod export;
mod folder;
mod init;
mod record;
mod review;
mod rules;
pub mod tally;
mod template;
mod units;
mod values;

pub use answer::{first_object, parse_answer};
pub use briefs::Briefs;
pub use definition::parse_definition;
pub use export::ExportOptions;
pub use folder::Swarm;
pub use init::Sources;
pub use record::{Approval, Record};
pub use review::{Progress, Review, check_answer};
pub use template::Placeholders;
pub use units::parse_units;
pub use values::Figure;

/// The largest size of a file that a swarm reads, and of a brief that it writes.
const MAX_BYTES: u64 = 16 << 20;

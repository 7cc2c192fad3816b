//! Text, JSON and reports, made from the actions' typed results.

// What the rest is built from.
pub mod findings;
pub mod json;
pub mod safe;
mod style;
pub mod words;

// What the commands print.
pub mod diff;
pub mod doctor;
pub mod errors;
pub mod events;
pub mod goal;
pub mod live;
pub mod mirrored;
pub mod replies;
pub mod report;
pub mod run_json;
pub mod status;
pub mod swarm;
pub mod uat;

pub mod error;
pub mod ledger;
pub mod plan;
pub mod runner;
pub mod state;
pub mod sys;
pub mod workspace;

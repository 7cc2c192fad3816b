//! A ledger for parallel work by coding agents. This library serves the `nexus` binary and its
//! tests, and is not a stable interface. `docs/architecture.md` describes the layers, top first:

pub mod cli;
pub mod mcp;

pub mod render;

pub mod supervisor;
pub mod workflows;

pub mod actions;

pub mod runner;
pub mod state;
pub mod workspace;

pub mod command;
pub mod error;
pub mod sys;

pub mod ledger;

pub mod plan;

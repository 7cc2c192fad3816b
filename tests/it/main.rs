//! Journeys through the real binary and real processes. One test program, so that it links once.
#![cfg(unix)]

mod assistants;
mod autopilot;
mod committing;
mod doubts;
mod evidence;
mod file_arguments;
mod goals;
mod judging;
mod manual;
mod merging;
mod mirrored;
mod processes;
mod reliability;
mod reports;
mod resuming;
mod support;
mod swarm;
mod trees;
mod usage;

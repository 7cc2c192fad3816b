//! Ways of making plans: each turns something that a user has into tasks, and `draft` writes them out.

pub mod autopilot;
mod detect;
pub mod doctor;
mod draft;
pub mod goal;
mod layout;
mod resuming;
pub mod starter;
pub mod swarm;
pub mod written;

pub use draft::{Agent, command_line};

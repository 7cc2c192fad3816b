//! Ways of making plans: each turns something that a user has into tasks.

pub mod autopilot;
pub mod swarm;
#[allow(dead_code)]
pub mod written;

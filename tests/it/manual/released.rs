//! The plans and commands that the manual of release 0.1.0 shows still work.

use super::{install, repository, shell};
use crate::support::{Ran, Scratch};

fn follow(script: &str) {
    let scratch = Scratch::new();
    let fixtures = repository().join("fixtures/manual-0.1.0");
    for program in ["claude", "codex", "gemini"] {
        install(&scratch, program, &fixtures.join("bin/agent"));
    }
    for program in ["npm", "srun"] {
        install(&scratch, program, &fixtures.join("bin").join(program));
    }
    scratch.git_init();
    let commands = format!("cp -R \"$0/examples\" ..; . \"$0/common.sh\"; set -x; . \"$0/{script}.sh\"");
    let mut command = shell(&scratch, &commands);
    command.arg(&fixtures).env("EXAMPLES", scratch.outside("examples"));
    Ran::from(command.output().unwrap()).ok();
}

#[test]
fn starting() {
    follow("starting");
}

#[test]
fn running() {
    follow("running");
}

#[test]
fn step_by_step() {
    follow("step-by-step");
}

#[test]
fn agents() {
    follow("agents");
}

#[test]
fn autopilot() {
    follow("autopilot");
}

#[test]
fn checkpoints() {
    follow("checkpoints");
}

#[test]
fn swarm() {
    follow("swarm");
}

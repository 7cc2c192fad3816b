//! A ledger for parallel work by coding agents. This library serves the `nexus` binary and its
//! tests, and is not a stable interface. `docs/architecture.md` describes the layers, top first.
//!
//! Every module is private, so that the compiler reports code that nothing uses.

mod cli;
mod mcp;

mod render;

mod supervisor;
mod workflows;

mod actions;

mod runner;
mod state;
mod workspace;

mod command;
mod error;
mod sys;

#[expect(clippy::enum_variant_names, reason = "`Place::InPlace` is named as it is stored")]
mod ledger;

mod plan;

mod ecosystem;

pub use cli::main;
pub use runner::{ACP_ARGUMENT, GUARD_ARGUMENT, serve as serve_as_guard, serve_as_acp_client};
pub use sys::avoid_user_database_modules;

/// What `tests/`, `benches/` and `.ci/fuzz` use, under the name of the module that it comes from.
/// Whatever is named here escapes the check for dead code, so name nothing else.
#[doc(hidden)]
pub mod internals {
    pub mod actions {
        pub use crate::actions::{Claimed, DoneOutcome, Input, LaunchOptions, PlanSource, VerifyOptions};
        pub use crate::actions::{Project, RunReader, Setup};
        pub use crate::actions::{accept, amend, approve, cancel, claim, collect, done, launch, reconcile, record};
        pub use crate::actions::{export, inspect, logs, status, task_detail};
        pub use crate::actions::{reject, release, remove, rewrite, start, verify};
    }

    pub mod cli {
        pub use crate::cli::command;
    }

    pub mod ecosystem {
        pub use crate::ecosystem::{TestCounter, TestCounts, TestFiles, Version};
    }

    pub mod error {
        pub use crate::error::{Error, Result};
    }

    pub mod ledger {
        pub use crate::ledger::{Attempt, Blob, Ending, Outcome, OutcomeReport, Record, Run};
    }

    pub mod merge {
        pub use crate::workspace::merge::{Driver, File, Sides};
    }

    pub mod plan {
        pub use crate::plan::json::{compact, decode};
        pub use crate::plan::{Adapter, Checkpoint, CheckpointName, Digest, Files, Invocation, Plan, Policy};
        pub use crate::plan::{RelPath, RunId, Task, TaskId, read};
    }

    pub mod render {
        pub use crate::render::json::{Layout, write as write_json};
        pub use crate::render::mirrored::run as run_text;
        pub use crate::render::replies::logs as logs_text;
        pub use crate::render::run_json::RunJson;
        pub use crate::render::status::{report as status_text, task as task_text};
    }

    pub mod runner {
        pub use crate::runner::{GuardHandle, Job, Runner, read_stream, refused_write, standard_environment};
    }

    pub mod state {
        pub use crate::state::{NewBlobs, Patience, Store};
    }

    pub mod swarm {
        pub use crate::workflows::swarm::{Placeholders, first_object, parse_answer, parse_definition, parse_units};
    }

    pub mod sys {
        pub use crate::sys::cache::write as write_cache;
        pub use crate::sys::{Confinement, Disk, Layer, RealDisk, TreeAccess, now, remove_tree, set_mode};
    }

    pub mod workspace {
        pub use crate::workspace::{Change, Conflict, ConflictKind, Merged, Overwrite, Published, Workspace};
        pub use crate::workspace::{Earlier, Launch, NewAttempt, PutBack, TreeMarker};
    }

    pub mod written {
        pub use crate::workflows::written::read;
    }
}

//! What the plans that nexus writes have in common: those of `init`, `autopilot` and `swarm plan`.

use serde_json::{Value, json};

use super::project::Project;
use crate::plan::{Adapter, Files, RelPath, Sandbox};
use crate::workspace::Pinning;

/// Long enough for a first build.
const TIMEOUT_MS: u32 = 600_000;

/// The locale, and where toolchains and their caches are. Any command may start any toolchain, as `make test` does, so all are passed.
const TOOLCHAIN_VARIABLES: &str = "HOME LANG LC_ALL LC_CTYPE XDG_CACHE_HOME APPDATA LOCALAPPDATA \
    CARGO_HOME CARGO_TARGET_DIR RUSTUP_HOME RUSTUP_TOOLCHAIN \
    GOROOT GOPATH GOCACHE GOMODCACHE GOFLAGS \
    NODE_PATH NODE_OPTIONS VOLTA_HOME PNPM_HOME COREPACK_HOME \
    VIRTUAL_ENV CONDA_PREFIX PYTHONPATH PYENV_ROOT \
    JAVA_HOME GRADLE_USER_HOME GEM_HOME GEM_PATH DOTNET_ROOT";

/// A plan's check that runs `words`, the first of which is the command.
pub fn generated_check(id: &str, words: &[String]) -> Value {
    json!({
        "id": id,
        "command": words.first(),
        "args": words.get(1..).unwrap_or_default(),
        "timeoutMs": TIMEOUT_MS,
        "passEnv": TOOLCHAIN_VARIABLES.split_whitespace().collect::<Vec<_>>(),
    })
}

/// The files that a command line's arguments name, which a plan must declare as resources. `words` begins with the
/// command, which is pinned as an executable instead.
pub fn file_arguments(project: &Project, words: &[String]) -> Vec<String> {
    let files = Pinning::new(project.workspace.scanner());
    let mut named: Vec<_> = words.iter().skip(1).filter_map(|word| files.named_file(&RelPath::root(), word)).collect();
    named.sort();
    named.dedup();
    named
}

/// The sandbox in which this agent may write its scope, if it takes one.
pub fn agent_sandbox(adapter: Adapter) -> Option<Sandbox> {
    if adapter == Adapter::CodexExec { Some(Sandbox::WorkspaceWrite) } else { None }
}

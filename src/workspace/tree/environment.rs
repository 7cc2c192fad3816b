//! Pointing a program's command line and variables at a tree instead of the project.

use std::fs;
use std::path::{Path, PathBuf};

use super::Tree;
use crate::error::{Doing, Result};
use crate::plan::json::compact;
use crate::plan::{Invocation, Task, Variables};
use crate::sys::variables;
use crate::workspace::Workspace;

/// Cargo's variables for a build folder. One outside the project would be shared by workers, checks and the project.
const CARGO_FOLDERS: [&str; 3] = ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"];

/// A program that was set up to run in the project. These are the fields of the runner's job.
pub struct Launch<'a> {
    pub program: &'a mut PathBuf,
    pub args: &'a mut Vec<String>,
    pub cwd: &'a mut PathBuf,
    pub env: &'a mut Variables,
    /// The variables that it inherits from nexus.
    pub pass_env: &'a mut Vec<String>,
    /// An agent's standard input, where a path to the project would send it out of its tree.
    /// A command's input is data, and is not given here.
    pub prompt: Option<&'a mut Vec<u8>>,
}

impl Launch<'_> {
    fn get(&self, name: &str) -> Option<String> {
        variable(name, self.env, self.pass_env)
    }

    fn set(&mut self, name: &str, value: String) {
        self.pass_env.retain(|passed| !variables::is_same(passed, name));
        variables::set(self.env, name, value);
    }
}

fn variable(name: &str, env: &Variables, pass_env: &[String]) -> Option<String> {
    variables::value_for_program(name, env, pass_env)?.into_string().ok()
}

fn is_outside(workspace: &Workspace, folder: &str) -> bool {
    let folder = Path::new(folder);
    folder.starts_with("..") || (folder.is_absolute() && !folder.starts_with(workspace.top()))
}

pub(super) fn has_outside_cargo_target(workspace: &Workspace, task: &Task) -> bool {
    let has_one = |program: Invocation| {
        let mut folders = CARGO_FOLDERS.iter().filter_map(|name| variable(name, program.env, program.pass_env));
        folders.any(|folder| is_outside(workspace, &folder))
    };
    let worker = task.executions().map(|worker| worker.invocation());
    task.checks.iter().map(|check| check.invocation()).chain(worker).any(has_one)
}

impl<G> Tree<'_, G> {
    /// Makes a program of the tree's task use the tree wherever it would have used the project.
    pub fn redirect(&self, mut launch: Launch) -> Result<()> {
        for name in CARGO_FOLDERS {
            if launch.get(name).is_some_and(|folder| is_outside(self.workspace, &folder)) {
                let own = self.slot.cargo_target();
                fs::create_dir_all(&own).doing("create", &own)?;
                launch.set(name, own.to_string_lossy().into_owned());
            }
        }
        let Some(relocation) = &self.relocation else { return Ok(()) };
        *launch.program = relocation.in_path(launch.program);
        *launch.cwd = relocation.in_path(launch.cwd);
        if let Some(prompt) = &mut launch.prompt {
            **prompt = relocation.in_bytes(prompt);
        }
        for arg in launch.args.iter_mut() {
            *arg = relocation.in_text(arg);
        }
        for name in Vec::from_iter(launch.env.keys().chain(launch.pass_env.iter()).cloned()) {
            if let Some(value) = launch.get(&name)
                && relocation.in_text(&value) != value
            {
                launch.set(&name, relocation.in_text(&value));
            }
        }
        self.redirect_imports(&mut launch)
    }

    /// A virtualenv outside the project may import from it, and cannot be repaired. Nor can it be found, when a
    /// script or `poetry run` chooses it. So every Python is given a module that corrects its paths as it starts.
    fn redirect_imports(&self, launch: &mut Launch) -> Result<()> {
        let folder = self.slot.python_path();
        fs::create_dir_all(&folder).doing("create", &folder)?;
        // Python reads a JSON list of strings as it is.
        let paths = compact(&[self.workspace.top().to_string_lossy(), self.slot.top().to_string_lossy()]);
        let module = folder.join("sitecustomize.py");
        fs::write(&module, include_str!("sitecustomize.py").replace("__PATHS__", &paths)).doing("write", &module)?;

        let mut folders = vec![folder];
        if let Some(given) = launch.get("PYTHONPATH")
            && !given.is_empty()
        {
            folders.extend(std::env::split_paths(&given));
        }
        if let Ok(joined) = std::env::join_paths(folders) {
            launch.set("PYTHONPATH", joined.to_string_lossy().into_owned());
        }
        Ok(())
    }
}

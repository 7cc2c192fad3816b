//! `nexus do`, with a scripted agent.

mod acp;
mod doctor;
mod implied_run;
mod planning;
mod readiness;
mod written;

use std::process::Command;

use nexus::internals::plan::Adapter;
use serde_json::{Value, json};

use crate::support::{Ran, Scratch};

/// A repository whose `npm test` passes if every file in `src` says done, on a machine whose only agent is scripted.
struct Machine(Scratch);

impl Machine {
    fn new() -> Self {
        let machine = Self(Scratch::new());
        let scratch = &machine.0;
        scratch.write("package.json", r#"{ "scripts": { "test": "sh test.sh" } }"#);
        scratch.write("test.sh", "for file in src/*; do grep -qx done $file || { echo $file is bad; exit 1; }; done\n");
        scratch.write(".gitignore", "node_modules\n");
        scratch.write("src/first.txt", "done\n");
        scratch.write("CHANGELOG.md", "# Changes\n\n");
        scratch.write("../log/environment", "");
        machine.install("codex", include_str!("../../../fixtures/goal/codex"));
        machine.install("npm", "#!/bin/sh\nif [ $1 = test ]; then . ./test.sh; else mkdir -p node_modules; fi\n");
        scratch.git_init();
        machine
    }

    fn install(&self, program: &str, script: &str) {
        self.0.write(&format!("../bin/{program}"), script);
        self.0.chmod(&format!("../bin/{program}"), 0o755);
    }

    /// Folders with a real agent are left off its `PATH`.
    fn command(&self, line: &str) -> Command {
        let path = std::env::var_os("PATH").unwrap();
        let has_agent = |folder: &std::path::PathBuf| Adapter::agent_names().any(|it| folder.join(it).exists());
        let others = std::env::split_paths(&path).filter(|folder| !has_agent(folder));
        let mut command = self.0.command(line);
        command.env("PATH", std::env::join_paths([self.0.outside("bin")].into_iter().chain(others)).unwrap());
        command
    }

    fn nexus(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    /// What the planner says when it is asked for the `number`th time.
    fn answer(&self, number: usize, text: &str) {
        self.0.write(&format!("../log/answer.{number}"), json!(text).to_string());
    }

    fn plans(&self, tasks: Value) {
        self.answer(1, &format!("Here is the plan:\n```json\n{tasks:#}\n```"));
    }

    fn log(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(self.0.outside("log").join(name)).ok()
    }

    fn subjects(&self) -> String {
        self.0.sh("git log --reverse --format=%s").stdout
    }
}

fn item(id: &str) -> Value {
    json!({ "id": id, "objective": format!("Add {id}. It is small."), "acceptance": [format!("{id} works.")] })
}

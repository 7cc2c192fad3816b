//! Fan-out: swarms, launchers and shards.

mod budget;
mod driven;
mod launcher;
mod refusals;
mod shards;
mod tally;
mod transcript;

use serde_json::{Value, json};

use crate::support::{Ran, Scratch};

const INIT: &str = "swarm init --definition swarm/pages.json --units swarm/units.json";
const DISCLOSURE: &str = "Each page has a writer of its own.";

fn definition() -> Value {
    json!({
        "schemaVersion": 1,
        "id": "site-pages",
        "kind": "fanout",
        "title": "The site's pages",
        "units": { "source": "input" },
        "brief": { "template": "briefs/page.md", "context": [] },
        "answer": {
            "required": ["id", "done", "words"],
            "fields": {
                "done": { "type": "boolean" },
                "words": { "type": "integer", "min": 0 },
                "note": { "type": "string", "max": 200 },
            },
        },
        "tally": { "rate": "done", "numbers": ["words"] },
        "disclosure": DISCLOSURE,
    })
}

/// A project with the three files of a swarm over three pages.
fn site() -> Scratch {
    let project = Scratch::new();
    project.write("swarm/pages.json", definition().to_string());
    project.write(
        "swarm/briefs/page.md",
        "# {{unit.id}}\nWrite \"{{card.title}}\" in {{ card.scope }}, {{card.tone}}.\nAnswer in {{answer.path}}\n{{disclosure}}\n",
    );
    set_units(
        &project,
        [
            json!({ "id": "about", "scope": "site/about", "title": "About us", "tone": "warm" }),
            json!({ "id": "pricing", "scope": ["site/pricing", "site/data/prices.json"], "title": "Pricing", "tone": "plain" }),
            json!({ "id": "contact", "scope": "site/contact", "title": "Contact", "tone": "warm" }),
        ],
    );
    project
}

fn unit(id: &str) -> Value {
    json!({ "id": id, "scope": format!("site/{id}"), "title": id, "tone": "plain" })
}

fn set_units(project: &Scratch, units: impl IntoIterator<Item = Value>) {
    project.write("swarm/units.json", json!({ "schemaVersion": 1, "units": Vec::from_iter(units) }).to_string());
}

/// The id that the first line begins with.
fn id_in(ran: &Ran) -> String {
    ran.stdout.split_once(':').unwrap().0.to_owned()
}

#[track_caller]
fn init(project: &Scratch) -> String {
    id_in(&project.nexus(INIT).ok())
}

fn file(run: &str, name: &str) -> String {
    format!(".bmad-plus/swarm/runs/{run}/{name}")
}

fn read_json(project: &Scratch, run: &str, name: &str) -> Value {
    serde_json::from_str(&project.read(&file(run, name))).unwrap()
}

fn answer(project: &Scratch, run: &str, answer: Value) {
    project.write(&file(run, &format!("answers/{}.json", answer["id"].as_str().unwrap())), answer.to_string());
}

/// Runs a command with `bin/NAME`, a shell script outside the project, first on PATH.
fn with_stand_in(project: &Scratch, name: &str, script: &str, line: &str) -> Ran {
    project.write(&format!("../{name}.sh"), format!("#!/bin/sh\n{script}\n"));
    // Copied by another process, so that none of our threads' children can have it open for writing.
    project.sh(&format!("mkdir -p ../bin; cp ../{name}.sh ../bin/{name}; chmod +x ../bin/{name}"));
    let path = format!("{}:{}", project.outside("bin").display(), std::env::var("PATH").unwrap());
    let keys = [("CODEX_API_KEY", "dummy-for-codex"), ("ANTHROPIC_API_KEY", "dummy-for-claude")];
    project.command(line).env("PATH", path).envs(keys).output().unwrap().into()
}

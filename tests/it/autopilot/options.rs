//! What the command line and the configuration make of the pipeline.

use serde_json::{Value, json};

use super::CONFIG;
use crate::support::Scratch;

const SAMPLE: &str = include_str!("../../../fixtures/autopilot/config.yaml");

fn planned(scratch: &Scratch, flags: &str) -> Value {
    scratch.nexus(&format!("autopilot 'Invoices {{docs}}' --id r --print-plan {flags}")).ok().json()
}

#[test]
fn without_an_agent_a_host_claims_each_document() {
    let scratch = Scratch::new();
    scratch.write(CONFIG, SAMPLE);
    scratch.nexus("autopilot Invoices --check true --id r").ok().says("nexus claim r research");
    let document = "_bmad-output/r/discovery/research.md";
    let failed = scratch.by_hand("r", "research", || scratch.write(document, "## Problem\nLate.\n## Risks\nTBD\n"));
    failed.exits(1).says("\"## Options\" is missing").says("\"## Risks\" is empty");
    let sections = ["Problem", "What exists", "Options", "Risks", "Open questions"];
    scratch.write(document, sections.map(|section| format!("## {section}\nText.\n")).concat());
    scratch.nexus(&format!("done r research --attempt {}", scratch.attempt("research")["id"].as_str().unwrap())).ok();
}

#[test]
fn the_configuration_sets_the_folder_the_languages_and_the_parallelism() {
    let scratch = Scratch::new();
    assert_eq!(planned(&scratch, "--check true")["maxParallel"], 4);
    let config = SAMPLE
        .replace("parallel_execution: true", "parallel_execution: !!bool 'false'")
        .replace("wave: 10", "wave: !!int '3'")
        .replace("output_folder: _bmad-output", "output_folder: '{project-root}/docs/'")
        .replace("output_language: English", "output_language: Français");
    scratch.write(CONFIG, config);
    let plan = planned(&scratch, "--check true");
    assert_eq!((&plan["maxParallel"], &plan["tasks"][2]["scope"]), (&json!(1), &json!(["docs/r/discovery/prd.md"])));
    let brief = plan["tasks"][2]["context"].as_str().unwrap();
    assert!(brief.contains("write it in Français") && brief.ends_with("Invoices {docs}"), "{brief}");
    scratch.piped("create --plan -", &plan).ok();

    scratch.write(CONFIG, "output_folder: ../out");
    scratch.nexus("autopilot Invoices --check true").refused("output_folder").says("must not contain ..");
}

#[test]
fn claude_may_run_the_operators_checks() {
    let execution = &planned(&Scratch::new(), "--check 'npm test' --agent claude")["defaults"]["execution"];
    assert_eq!(execution["allowedTools"], json!(["Bash(npm test:*)", "Bash(nexus validate:*)", "Bash(nexus diff:*)"]));
    assert_eq!(execution["inheritEnv"], true);
}

#[test]
fn quick_flow_has_a_scope_only_if_it_is_given_one() {
    let scratch = Scratch::new();
    let scope = |flags: &str| {
        planned(&scratch, &format!("--quick --check 'sh checks/done.sh' {flags}"))["tasks"][0]["scope"].clone()
    };
    assert_eq!(scope(""), Value::Null);
    assert_eq!(scope("--scope lib/ --scope new.py"), json!(["lib", "new.py"]));
}

#[test]
fn mistakes_are_refused_before_a_run_exists() {
    let scratch = Scratch::new();
    scratch.nexus("autopilot ' ' --check true").refused("must not be blank");
    scratch.nexus("autopilot Invoices").refused("--check");
    scratch.nexus("autopilot Invoices --check \"sh 'x\"").refused("quotes closed");
    scratch.nexus("autopilot Invoices --check no-such-tool").refused("\"no-such-tool\" is not on PATH");
    scratch.nexus("autopilot Invoices --check true --quick --scope .").refused("the whole project cannot be a scope");
    scratch.write(CONFIG, "checkpoints:\n  story: notify\n");
    let refusal = scratch.nexus("autopilot Invoices --check true").refused("`notify`").says("line 2");
    assert_eq!(refusal.stderr.lines().count(), 1, "{refusal:?}");
    scratch.write(CONFIG, "");
    assert!(!scratch.path(".bmad-plus").exists());
    scratch.nexus("autopilot 請求書 --check true").ok().says("nexus claim autopilot research");
    scratch.nexus("autopilot 請求書 --check false").refused("exists with another plan").says("--id");
}

//! Mistakes in `_bmad/config.yaml` are reported under their keys.

use super::CONFIG;
use crate::support::{Ran, Scratch};

fn planned_with(config: &str) -> Ran {
    let project = Scratch::new();
    project.write(CONFIG, config);
    project.nexus("autopilot Invoices --check true --id r --print-plan")
}

#[test]
fn a_wrong_value_names_its_key() {
    let cases = [
        ("parallel_execution: sometimes", "parallel_execution: "),
        ("execution_mode: automatic", "execution_mode: "),
        ("communication_language: [en, fr]", "communication_language: "),
        ("output_folder: /tmp/out", "output_folder: "),
        ("checkpoints: auto", "checkpoints: "),
        ("checkpoints:\n  story: notify", "checkpoints.story: "),
        ("uat: gate", "uat: "),
        ("uat:\n  mode: true", "uat.mode: "),
    ];
    for (config, key) in cases {
        planned_with(config).refused(&format!("_bmad/config.yaml: {key}"));
    }
    planned_with("uat:\n  mode: gate\n  mode: off").refused("mode").says("line 3");
    planned_with("checkpoints:\n  Delivery: auto").refused("Delivery");
}

#[test]
fn a_misspelt_or_misplaced_key_gets_a_suggestion() {
    let cases = [
        ("uat:\n  mod: gate", "uat.mod: is not a setting; did you mean \"mode\"?"),
        ("uat:\n  required: true", "uat.required: is not a setting; uat takes mode, "),
        ("UAT:\n  mode: gate", "UAT: is not a setting; did you mean \"uat\"?"),
        ("uat.mode: gate", "uat.mode: write \"mode:\" indented, on a line below \"uat:\""),
        ("uat:\nmode: gate", "mode: write \"mode:\" indented, on a line below \"uat:\""),
        ("checkpoint:\n  story: auto", "did you mean \"checkpoints\"?"),
        ("checkpoints:\n  stroy: auto", "checkpoints.stroy: did you mean \"story\"?"),
        ("parallel-execution: false", "did you mean \"parallel_execution\"?"),
        ("outputFolder: docs", "did you mean \"output_folder\"?"),
    ];
    for (config, message) in cases {
        planned_with(config).refused(message);
    }
}

#[test]
fn what_belongs_to_others_is_left_alone() {
    let configs = [
        "",
        "# Nothing yet.\n",
        "uat:\ncheckpoints:\n",
        "language: fr\noutput: {a: [1, 2]}\nplanning_artifacts: '{output_folder}/plans'\n2027: year",
        "uat:\n  dir: '{output_folder}/uat'\n  environment: { name: staging }",
        "checkpoints:\n  seo-audit: auto\n  store: auto\n  story: auto",
        "swarm:\n  budgit: none",
    ];
    for config in configs {
        planned_with(config).ok();
    }
}

#[test]
fn a_placeholder_is_resolved_or_refused_by_name() {
    for (folder, expected) in [("{project-root}", "r/discovery"), ("{project-root}/docs", "docs/r/discovery")] {
        let plan = planned_with(&format!("output_folder: '{folder}'")).ok().json();
        assert_eq!(plan["tasks"][0]["scope"][0], format!("{expected}/research.md"));
    }
    let cases = [
        ("output_folder: '{output_folder}/docs'", "output_folder: cannot resolve the placeholder {output_folder}"),
        ("output_folder: '{project-root}/{project_name}'", "the placeholder {project_name}"),
        ("output_folder: ~/docs", "output_folder: no shell expands"),
        ("output_folder: {project-root}/docs", "put text that begins with { in quotes"),
        ("communication_language: '{language}'", "communication_language: cannot resolve the placeholder {language}"),
    ];
    for (config, message) in cases {
        planned_with(config).refused(message);
    }
}

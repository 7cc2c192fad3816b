//! Run files and evidence that are not as nexus left them.

use std::fs;

use serde_json::json;

use super::{RUN_FILE, refuses};
use crate::support::{Scratch, host, plan, task, with};

const CORRUPT: &str = "Corrupt or foreign run state; original bytes were preserved.";

#[test]
fn a_truncated_edited_or_foreign_run_file_is_refused_and_left_untouched() {
    let project = Scratch::new();
    project.create([task("a")]);
    project.piped("create --plan -", &with(plan([task("b")]), json!({ "id": "other" }))).ok();
    project.start("a").ok();
    project.complete("a", "done");
    let whole = project.read(RUN_FILE);
    let forms = [
        String::new(),
        whole[..whole.len() / 2].to_owned(),
        whole.replace("completed", "cancelled"),
        whole.clone() + "{}",
        "[]".to_owned(),
        project.read(".bmad-plus/nexus/runs/other.json"),
    ];
    for damaged in forms {
        project.write(RUN_FILE, damaged);
        for line in ["inspect r", "verify r a", "amend r --reason why"] {
            refuses(&project, line, CORRUPT);
        }
    }
    project.piped("create --plan -", &plan([task("a")])).refused("Run already exists");
    project.write(RUN_FILE, whole);
    project.nexus("verify r a").ok();
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let project = Scratch::new();
    project.create([task("a")]);
    project.write(RUN_FILE, r#"{"schemaVersion": 4, "run": "of another shape"}"#);
    for line in ["inspect r", "verify r a"] {
        refuses(&project, line, "schemaVersion 4");
    }
}

#[test]
fn a_corrupt_run_blocks_only_itself() {
    let project = Scratch::new();
    project.git_init();
    project.create([task("a")]);
    project.write(".bmad-plus/nexus/runs/broken.json", "{");
    project.nexus("inspect").ok().says("broken, r");
    project.start("a").ok().says("Could not check scopes against the unreadable run broken");
    project.complete("a", "done");
    project.nexus("verify r a").ok();
    project.nexus("accept r a").ok();
    assert_eq!(project.read(".bmad-plus/nexus/runs/broken.json"), "{");
}

#[test]
fn damaged_evidence_is_reported_never_counts_and_is_mended_by_refresh() {
    let project = Scratch::new();
    project.create([task("a")]);
    (0..10).for_each(|file| project.write(&format!("work/a/{file}"), "text"));
    project.deliver("a");
    let damages: [fn(std::path::PathBuf); 2] =
        [|blob| fs::write(blob, "forged").unwrap(), |blob| fs::remove_file(blob).unwrap()];
    for damage in damages {
        let blobs = fs::read_dir(project.path(".bmad-plus/nexus/runs/r.evidence")).unwrap();
        blobs.for_each(|blob| damage(blob.unwrap().path()));
        assert_eq!(project.task("a")["seen"]["evidenceEligible"], false);
        project.nexus("gate r --recorded").exits(3).says("damaged");
        project.nexus("refresh r").ok();
        assert_eq!(project.task("a")["seen"]["evidenceEligible"], true);
    }
}

#[test]
fn an_active_attempt_owns_its_scope_against_every_run() {
    let project = Scratch::new();
    project.create([task("a")]);
    let tasks = [with(task("all"), json!({ "scope": ["WORK"], "artifacts": [] }))];
    project.piped("create --plan -", &with(plan(tasks), json!({ "id": "other" }))).ok();
    project.start("a").ok();
    let start = || project.piped("start other all --input -", &host());
    start().refused("work/a is held by task a of run r");
    project.act("cancel", "a", json!({ "reason": "Not wanted." })).ok();
    start().refused("work/a is held by task a of run r");
    project.act("reconcile", "a", json!({ "outcome": "cancelled", "ownerStopped": true, "summary": "Gone." })).ok();
    start().ok();
    project.piped("retry r a --input -", &host()).refused("WORK is held by task all of run other");
}

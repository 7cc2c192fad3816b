//! The error sentences that scripts match. Each is checked in text and in JSON, and must change nothing.

use serde_json::{Value, json};

use super::{refuses, touching_nothing};
use crate::support::{Scratch, after, host, plan, task, with, worker};

fn refuses_with(project: &Scratch, line: &str, file: &Value, sentence: &str) {
    std::fs::write(project.outside("given.json"), file.to_string()).unwrap();
    refuses(project, &format!("{line} ../given.json"), sentence);
}

#[test]
fn a_missing_id_gets_the_synopsis() {
    let project = Scratch::new();
    let synopsis = "Use nexus create --plan FILE, inspect RUN, or \
                    start|launch|collect|record|reconcile|verify|retry|cancel|accept RUN TASK.";
    for line in ["start", "verify r", "accept"] {
        refuses(&project, line, synopsis);
    }
    refuses(&project, "inspect --frobnicate", "--frobnicate");
    refuses(&project, "inspect Bad/Id", "Run ID must use");
    refuses(&project, "inspect absent", "No run is named absent");
}

#[test]
fn a_missing_or_unwanted_file_option_is_named() {
    let project = Scratch::new();
    refuses(&project, "create", "--plan requires a JSON file.");
    refuses(&project, "create --plan", "--plan requires a JSON file.");
    project.create([task("a")]);
    for action in
        ["start r a", "record r a", "collect r a", "reconcile r a", "retry r a --input", "cancel r a", "recover-lock"]
    {
        refuses(&project, action, "--input requires a JSON file.");
    }
    for action in ["verify", "accept"] {
        let sentence = "verify executes its recorded contract and takes no input file.";
        refuses_with(&project, &format!("{action} r a --input"), &host(), sentence);
    }
    refuses_with(&project, "inspect r --input", &host(), "takes no input file.");
    refuses_with(&project, "start r a --plan", &host(), "--plan");
}

#[test]
fn an_input_must_be_a_small_regular_file_that_holds_an_object() {
    let project = Scratch::new();
    project.create([task("a")]);
    project.write("host.json", host().to_string());
    project.write("large.json", host().to_string() + &" ".repeat(1 << 20));
    project.sh("ln -s host.json link.json; mkfifo fifo.json");
    for file in ["link.json", "fifo.json", "large.json", "absent.json", "checks"] {
        let sentence = "--input must name a regular JSON file no larger than 1 MiB.";
        refuses(&project, &format!("start r a --input {file}"), sentence);
    }
    refuses_with(&project, "start r a --input", &json!([]), "must hold a JSON object");
    refuses_with(&project, "start r a --input", &json!({}), "backend");
    refuses_with(&project, "start r a --input", &json!({ "backend": { "kind": "host", "id": 1 } }), "backend.id");
}

#[test]
fn a_refused_plan_leaves_no_state_behind() {
    let project = Scratch::new();
    let inside = with(task("b"), json!({ "scope": ["work/a/inner"], "artifacts": [] }));
    refuses_with(&project, "create --plan", &plan([task("a"), inside]), "Overlapping exclusive write scopes: ");
    let owns_verifier = with(task("a"), json!({ "scope": ["checks"], "artifacts": [] }));
    let sentence = "Verifier/resource lies in a worker write scope: checks/done.sh";
    refuses_with(&project, "create --plan", &plan([owns_verifier]), sentence);
    touching_nothing(&project, || project.piped("create --dry-run --plan -", &plan([task("a")])).ok());

    project.create([task("a")]);
    refuses_with(&project, "create --plan", &plan([task("a")]), "Run already exists; inspect it instead.");
}

#[test]
fn each_step_out_of_turn_gets_its_sentence() {
    let project = Scratch::new();
    let tasks = [task("a"), after(task("b"), &["a"]), task("c")];
    project.piped("create --plan -", &with(plan(tasks), json!({ "maxParallel": 1 }))).ok();
    refuses(&project, "verify r a", "Verification requires completed, unaccepted, reconciled work.");
    refuses(&project, "verify r z", "Run r has no task named z.");
    refuses_with(&project, "start r b --input", &host(), "Dependency has not been accepted: a");

    project.start("a").ok();
    refuses_with(&project, "start r c --input", &host(), "Run capacity is occupied until active work is reconciled.");
    let report = with(host(), json!({ "outcome": "completed", "summary": "Done." }));
    refuses_with(&project, "record r a --input", &report, "Stale or missing attempt identity.");
    let mut report = with(report, json!({ "attemptId": project.attempt("a")["id"] }));
    refuses_with(&project, "record r a --input", &with(report.clone(), json!({ "exitCode": 1 })), "non-zero exitCode");
    report["backend"]["sessionId"] = "another".into();
    refuses_with(&project, "record r a --input", &report, "Backend handle/session does not own this attempt.");

    project.complete("a", "done");
    refuses(&project, "accept r a", "Current attempt has no eligible passed verification.");
    project.sh("mv work/a/result.txt kept");
    refuses(&project, "verify r a", "work/a/result.txt");
    project.sh("mv kept work/a/result.txt; cp checks/done.sh kept; echo true >checks/done.sh");
    refuses(&project, "verify r a", "Protected verifier or agent resource changed since the plan was created.");
    project.sh("mv kept checks/done.sh");
    project.nexus("verify r a").ok();
    project.write("work/a/result.txt", "done, differently");
    refuses(&project, "accept r a", "Stale evidence: checked artifacts or write scope changed.");
}

#[test]
fn inspect_writes_nothing_even_where_a_cache_would_help() {
    let project = Scratch::new();
    touching_nothing(&project, || project.nexus("inspect").ok());
    (0..40).for_each(|file| project.write(&format!("work/a/{file}"), "text"));
    project.git_init();
    project.create([task("a")]);
    project.piped("create --plan -", &with(plan([task("b")]), json!({ "id": "other" }))).ok();
    project.deliver("a");
    project.sh("rm -rf .bmad-plus/nexus/cache");
    for line in ["inspect", "inspect r", "inspect r --json", "inspect other"] {
        touching_nothing(&project, || project.nexus(line).ok());
    }
}

#[test]
fn a_worker_or_check_that_fails_exits_1_and_still_prints_the_run() {
    let project = Scratch::new();
    project.create([worker("broken", "exit 3"), worker("wrong", "echo no >$W/result.txt")]);
    assert_eq!(project.nexus("launch r broken --json").exits(1).json()["id"], "r");
    project.act("collect", "broken", json!({})).exits(1).says("broken: failed; verification=pending");
    project.nexus("launch r wrong").ok();
    project.act("collect", "wrong", json!({})).ok();
    let ran = project.nexus("verify r wrong").exits(1);
    assert!(ran.stdout.contains("wrong: completed; verification=failed; acceptance=rejected\n"));
    assert!(ran.stderr.contains("wrong is not done"));
}

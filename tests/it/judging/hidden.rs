//! Hidden checks. Every secret in these tests begins with `SECRET`, which no worker may come across.

use std::fs;

use serde_json::{Value, json};

use crate::assistants::mcp::Client;
use crate::support::{DONE, Ran, Scratch, after, nexus_path, plan, task, with, worker};

const EXAM: &str = "exam/answers.sh";
const SCRIPT: &str = "# SECRET-FILE\ngrep -q right work/a/result.txt || { echo SECRET-OUTPUT; exit 1; }\n";
const RIGHT: &str = "echo done right > $W/result.txt";

fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch.git_init();
    scratch.write(EXAM, SCRIPT);
    scratch
}

fn exam() -> Value {
    json!({ "id": "exam", "command": "sh", "args": [EXAM, "SECRET-ARGUMENT"], "resources": [EXAM], "hidden": true })
}

/// Its visible check stands for a test runner that collects whatever it finds.
fn examined(mut task: Value) -> Value {
    let collects = json!({ "id": "collects", "command": "sh", "args": ["-c", "! cat exam/* 2>/dev/null"] });
    task["checks"].as_array_mut().unwrap().extend([collects, exam()]);
    task
}

#[track_caller]
fn keeps_the_secrets(ran: Ran) -> Ran {
    assert!(!ran.stdout.contains("SECRET") && !ran.stderr.contains("SECRET"), "{ran:?}");
    ran
}

/// A script that prints what nexus tells its caller about the task `a`.
fn asking() -> String {
    let commands = "'status r a' 'status r a --json' 'logs r a --attempt 1' 'inspect r --json' 'diff r a' 'diff r' \
        'report r' 'report r --format html' 'report r --format junit' 'check r a'";
    format!("for command in {commands}; do '{}' $command || true; done", nexus_path().display())
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_worker_learns_only_that_a_hidden_check_failed() {
    for confinement in ["namespaces", "landlock"] {
        let mut scratch = project();
        scratch.variables.push(("NEXUS_CONFINEMENT", confinement));
        scratch.write("exam/__pycache__/helper.cpython-313.pyc", "SECRET-COMPILED");
        scratch.write("exam/helper.py", "SECRET-HELPER");
        scratch.write("exam/helper.py~", "SECRET-BACKUP");
        scratch.write("exam/.helper.py.swp", "SECRET-SWAP");
        scratch.write(".pytest_cache/.gitignore", "*");
        scratch.write(".pytest_cache/v/cache/nodeids", "SECRET-PARAMETER");
        fs::create_dir(scratch.outside("seen")).unwrap();
        let seen = scratch.outside("seen/all");
        let look = format!(
            "{{ cat $NEXUS_BRIEF; git status; grep -rh 'SECRE[T]-' .; {}; }} >> '{}' 2>&1",
            asking(),
            seen.display()
        );
        let script = format!("if [ $NEXUS_ATTEMPT = 1 ]; then {DONE}; else {RIGHT}; fi; {look}; echo exit 0 > {EXAM}");
        let mut examined = examined(worker("a", &script));
        examined["checks"][2]["resources"] = json!([EXAM, "exam/helper.py"]);
        let neighbour = worker("b", &format!("[ ! -e {EXAM} ] && {DONE}"));
        scratch.write("plan.json", plan([examined, neighbour]).to_string());

        keeps_the_secrets(scratch.nexus("run --plan plan.json --no-isolate")).ok();
        let seen = fs::read_to_string(seen).unwrap();
        assert!(!seen.contains("SECRET"), "{seen}");
        assert!(
            seen.contains("Check exam failed (it is hidden") && seen.contains("Hidden checks were skipped"),
            "{seen}"
        );
        assert!(seen.contains("a: passed"), "{seen}");
        assert_eq!(scratch.read(EXAM), SCRIPT);
        keeps_the_secrets(scratch.nexus("diff r a")).ok();

        scratch.nexus("logs r a --attempt 1").ok().says("SECRET-OUTPUT");
        scratch.nexus("report r --format html").ok().says("SECRET-OUTPUT").says("SECRET-ARGUMENT");
    }
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_host_gets_a_tree_without_the_files_and_no_way_to_try_them() {
    let scratch = project();
    // A folder of this size would be shown through an overlay, if it had no hidden file.
    scratch.sh("echo exam/ >> .git/info/exclude; mkdir exam/cases; cd exam/cases; touch $(seq 600)");
    let scopeless = with(examined(task("a")), json!({ "scope": null }));
    scratch.create([scopeless]);
    let claim = keeps_the_secrets(scratch.nexus("claim r --as ann --json")).ok().json();
    assert!(!claim["brief"].as_str().unwrap().contains(EXAM), "{claim}");
    let tree = claim["directory"].as_str().unwrap();
    scratch.sh(&format!("cd '{tree}'; [ ! -e {EXAM} ]; W=work/a; mkdir -p $W; {DONE}"));

    let tried = keeps_the_secrets(scratch.nexus("check r a --json")).ok().json();
    assert_eq!(tried["tasks"][0]["skipped"], json!(["exam"]));
    let done = |attempt: &Value| scratch.nexus(&format!("done r a --attempt {} --json", attempt.as_str().unwrap()));
    let failed =
        keeps_the_secrets(done(&claim["attemptId"])).exits(1).says("Check exam failed").says("nexus logs").json();
    keeps_the_secrets(scratch.sh(&format!("cd '{tree}'; {}", asking()))).says("exam");
    keeps_the_secrets(scratch.nexus(&format!("-d '{tree}' logs r a --attempt 1"))).ok();
    let mut client = Client::of(&scratch);
    for (tool, more) in [("logs", json!({ "attempt": 1 })), ("status", json!({})), ("check", json!({}))] {
        let reply = client.call(tool, with(json!({ "run": "r", "task": "a" }), more));
        assert!(reply["status"] != "error" && !reply.to_string().contains("SECRET"), "{reply}");
    }

    scratch.sh(&format!("cd '{tree}'; W=work/a; {RIGHT}; echo exit 0 > {EXAM}"));
    done(&failed["nextAttemptId"]).ok();
    assert_eq!(scratch.read(EXAM), SCRIPT);
    scratch.nexus("gate r").ok();
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn the_gate_runs_hidden_checks_and_tells_the_culprit_no_more() {
    let scratch = project();
    scratch.write(EXAM, "[ ! -e work/b/breaks ] || { echo SECRET-OUTPUT; exit 1; }\n");
    let script = format!("{DONE}; cp $NEXUS_BRIEF $W/brief; touch $W/breaks");
    scratch.create([examined(worker("a", DONE)), after(worker("b", &script), &["a"])]);
    keeps_the_secrets(scratch.nexus("run r")).says("Check exam failed");
    let brief = scratch.read("work/b/brief");
    assert!(brief.contains("has broken task a") && !brief.contains("SECRET"), "{brief}");
    keeps_the_secrets(scratch.nexus("gate r --json"));
    keeps_the_secrets(scratch.nexus("status r a"));
    scratch.nexus("logs r a").says("SECRET-OUTPUT");
    scratch.nexus("report r").says("SECRET-OUTPUT");
}

#[test]
fn a_doubt_names_no_hidden_test() {
    let scratch = project();
    scratch.write(EXAM, "[ -d work/a ] && echo 'FAILED t.py::SECRET_test - no' && echo '1 failed in 0.01s'\n");
    scratch.create([with(examined(worker("a", DONE)), json!({ "maxAttempts": 1 }))]);
    keeps_the_secrets(scratch.nexus("run r")).exits(2).says("Check exam, which is hidden, exits 0");
    keeps_the_secrets(scratch.nexus("status r a --json")).ok();
}

#[test]
fn a_resource_that_git_would_reveal_is_refused() {
    let scratch = project();
    let create = || scratch.piped("create --plan - --dry-run", &plan([examined(task("a"))]));
    scratch.sh("git add exam");
    create().refused("git rm --cached exam/answers.sh");
    scratch.sh("git rm -q --cached exam/answers.sh");
    create().refused("git prune");
    scratch.sh("git prune");
    create().ok();

    scratch.create([examined(task("a"))]);
    scratch.sh("git checkout -qb side; git add exam; git commit -qm exam; git checkout -q main");
    scratch.write(EXAM, SCRIPT);
    scratch.nexus("claim r a --as ann").refused("is in git's history");
    scratch.write(EXAM, "# A later version.\n");
    create().refused("is in git's history");
}

#[test]
fn a_plan_that_cannot_keep_a_check_hidden_is_refused() {
    let scratch = project();
    let create = |tasks: &[Value]| scratch.piped("create --plan - --dry-run", &plan(tasks.to_vec()));
    let visible = with(exam(), json!({ "id": "open", "hidden": false }));
    create(&[with(examined(task("a")), json!({ "isolate": false }))]).refused("must not be false with a hidden check");
    create(&[with(task("a"), json!({ "checks": [exam(), task("a")["checks"][0]] }))]).refused("must come before");
    create(&[examined(task("a")), with(task("b"), json!({ "checks": [visible] }))])
        .refused("belongs to a hidden check");

    scratch.write("plan.json", plan([examined(task("a"))]).to_string());
    scratch.sh("git add plan.json");
    scratch.nexus("create --plan plan.json --dry-run").ok().says("git has plan.json");
    // A fresh clone has no hidden files, and can still run the other checks.
    scratch.sh("rm -r exam; mkdir -p work/a; echo done > work/a/result.txt");
    scratch.nexus("check --plan plan.json").ok().says("Hidden checks were skipped");
}

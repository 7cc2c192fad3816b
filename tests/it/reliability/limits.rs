//! Input that is too large, too deep or not a file is refused in words, within a small memory cap.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use serde_json::json;

use super::STATE;
use crate::support::{Ran, Scratch, nexus_path, plan, task, with};

/// With 512 MiB of data. `line` may hold redirections.
fn capped(scratch: &Scratch, line: &str) -> Ran {
    let script = format!("ulimit -d 524288; exec \"$0\" {line}");
    scratch.program("sh").args(["-c", &script]).arg(nexus_path()).output().unwrap().into()
}

#[track_caller]
fn refuses_plan(text: impl ToString, why: &str) {
    let scratch = Scratch::new();
    scratch.write("plan.json", text.to_string());
    let ran = capped(&scratch, "create --plan plan.json").refused(why);
    assert!(ran.stderr.len() < 50_000, "the refusal has {} bytes", ran.stderr.len());
    assert!(!scratch.path(".bmad-plus").exists());
}

fn make_huge(scratch: &Scratch, path: impl AsRef<str>) {
    File::create(scratch.path(path.as_ref())).unwrap().set_len(1 << 36).unwrap();
}

fn started() -> Scratch {
    let scratch = Scratch::new();
    scratch.create([task("a")]);
    scratch.start("a").ok();
    scratch
}

#[test]
fn a_plan_or_input_that_is_huge_endless_or_no_file_is_refused() {
    let scratch = started();
    make_huge(&scratch, "huge");
    scratch.sh("mkfifo fifo");
    for (command, limit) in
        [("create --plan", "16 MiB"), ("amend r --reason x --plan", "16 MiB"), ("record r a --input", "1 MiB")]
    {
        for file in ["huge", "fifo", "/dev/zero", "checks", "- </dev/zero"] {
            capped(&scratch, &format!("{command} {file}"))
                .refused(&format!("regular JSON file no larger than {limit}"));
        }
    }
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn deep_nesting_is_refused_without_overflowing_the_stack() {
    let deep = |open: &str, close: &str| format!("{}1{}", open.repeat(100_000), close.repeat(100_000));
    let scratch = started();
    for deep in [deep("[", "]"), deep("{\"a\":", "}")] {
        refuses_plan(&deep, "lan");
        for field in ["config", "defaults", "tasks"] {
            refuses_plan(format!(r#"{{"id":"r","{field}":{deep}}}"#), "tasks");
        }
        refuses_plan(format!(r#"{{"id":"r","tasks":[{{"id":"a","acceptance":{deep}}}]}}"#), "acceptance");
        scratch.write("input.json", format!(r#"{{"backend":{deep}}}"#));
        capped(&scratch, "record r a --input input.json").refused("backend");
        scratch.write(&format!("{STATE}/runs/deep.json"), format!(r#"{{"schemaVersion":2,"sha256":"","run":{deep}}}"#));
        capped(&scratch, "inspect deep").refused("Corrupt");
    }
}

#[test]
fn too_many_tasks_checks_or_values_are_refused_before_they_are_built() {
    let many = |item: &str, count: usize| format!("[{}{item}]", format!("{item},").repeat(count - 1));
    refuses_plan(plan((0..2001).map(|number| task(&format!("t{number}")))), "1 to 2000 tasks");
    refuses_plan(format!(r#"{{"id":"r","tasks":{}}}"#, many("{}", 1_000_000)), "1 to 2000 tasks");
    refuses_plan(format!(r#"{{"id":"r","tasks":[{{"checks":{}}}]}}"#, many("{}", 2_000_000)), "too large");
    refuses_plan(format!(r#"{{"id":"r","tasks":[{{"scope":{}}}]}}"#, many("0", 3_000_000)), "too large");
}

#[test]
fn a_small_plan_whose_defaults_multiply_is_refused() {
    let tasks = || (0..2000).map(|number| json!({ "id": format!("t{number}"), "scope": [format!("w/{number}")] }));
    for defaults in [json!({ "objective": "x".repeat(500_000) }), json!({ "authorizations": vec![""; 10_000] })] {
        refuses_plan(with(plan(tasks()), json!({ "defaults": with(task("a"), defaults) })), "defaults");
    }
}

#[test]
fn a_resource_or_program_that_is_no_regular_file_is_refused() {
    let scratch = Scratch::new();
    scratch.sh("mkfifo fifo; chmod +x fifo; ln -s /dev/zero zero");
    make_huge(&scratch, "huge");
    let program = |command: &str| json!({ "checks": [{ "id": "c", "command": command }] });
    let input = |file: &str| json!({ "execution": { "adapter": "command", "command": "cat", "input": file } });
    let resource = |file: &str| json!({ "resources": ["checks/done.sh", file] });
    let cases = [("fifo", resource("fifo")), ("zero", resource("zero")), ("fifo", input("fifo"))];
    for (name, fields) in cases.into_iter().chain([("fifo", program("./fifo")), ("zero", program("/dev/zero"))]) {
        scratch.write("plan.json", plan([with(task("a"), fields)]).to_string());
        capped(&scratch, "create --plan plan.json").refused(name);
    }
}

#[test]
fn a_fifo_is_passed_over_in_a_scope_and_named_in_place_of_a_resource() {
    let scratch = started();
    scratch.sh("mkdir -p work/a; mkfifo work/a/pipe work/a/.gitignore; ln -s /dev/zero work/a/zero");
    scratch.complete("a", "done");
    scratch.sh("mv checks/done.sh kept; mkfifo checks/done.sh");
    capped(&scratch, "verify r a").refused("checks/done.sh");
    scratch.sh("mv kept checks/done.sh");
    capped(&scratch, "verify r a").ok();
}

#[test]
fn a_run_file_that_is_huge_or_no_file_blocks_only_itself() {
    let scratch = Scratch::new();
    scratch.create([task("a")]);
    scratch.sh(&format!("cd {STATE}/runs; mkfifo fifo.json; ln -s /dev/zero zero.json; mkdir folder.json"));
    make_huge(&scratch, format!("{STATE}/runs/huge.json"));
    for run in ["fifo", "zero", "folder", "huge"] {
        capped(&scratch, &format!("inspect {run}")).refused(&format!("{run}.json"));
    }
    capped(&scratch, "claim r --as tester").ok().says("Could not check scopes against");
}

#[test]
fn evidence_that_is_huge_or_no_file_counts_as_damaged() {
    let scratch = Scratch::new();
    scratch.create([task("a")]);
    super::bulky_work(&scratch, "a", "done\n");
    scratch.deliver("a");
    let stored = super::tree(&scratch.path(&format!("{STATE}/runs/r.evidence")));
    for replacement in ["mkfifo", "ln -s /dev/zero", "dd if=/dev/null bs=1048576 seek=65536 >"] {
        stored.iter().for_each(|file| _ = scratch.sh(&format!("rm {0}; {replacement} {0}", file.display())));
        capped(&scratch, "gate r").exits(3).says("damaged");
    }
    scratch.nexus("refresh r").ok();
    super::assert_evidence_is_whole(&scratch.root, "r");
}

#[test]
fn a_link_in_the_state_folder_is_never_written_through() {
    let scratch = Scratch::new();
    scratch.create([task("a")]);
    scratch.write("precious", "mine");
    let kernel = scratch.path(STATE).join("writer.kernel");
    fs::remove_file(&kernel).unwrap();
    symlink(scratch.path("precious"), &kernel).unwrap();
    scratch.start("a").refused("writer.kernel: it is a symbolic link");
    fs::remove_file(&kernel).unwrap();
    symlink(scratch.path("precious"), scratch.path(STATE).join("runs/.incoming")).unwrap();
    scratch.start("a").ok();
    assert_eq!(scratch.read("precious"), "mine");
}

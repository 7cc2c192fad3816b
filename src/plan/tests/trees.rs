//! What a private tree is given: its setup, more paths to write, and places outside the project.

use std::path::{Path, PathBuf};

use super::*;

fn with_setup(when: Value) -> Value {
    with(alone(json!({})), json!({"setup": {"command": "npm", "when": when}}))
}

#[test]
fn setup_is_called_for_by_a_path_or_by_a_name_in_any_folder() {
    let setup = good(with_setup(json!(["**/package.json", "**/package-lock.json", "vendor"]))).setup.unwrap();
    assert_eq!(names(setup.when.iter().map(Trigger::as_str)), ["**/package.json", "**/package-lock.json", "vendor"]);
    for (file, expected) in [("web/package.json", true), ("vendor/lib/a.c", true), ("web/vendor", false)] {
        assert_eq!(setup.is_triggered_by(file), expected, "{file}");
    }
    let regenerated = ["web/package-lock.json", "package.json", "Cargo.lock"].map(|file| setup.regenerates(file));
    assert_eq!(regenerated, [true, false, false]);
    assert_eq!(setup.lock_files_for("web/package.json"), ["web/package-lock.json", "package-lock.json"]);
}

#[test]
fn setup_needs_triggers_that_name_files() {
    for when in [json!([]), json!(["**/web/package.json"]), json!(["**/."]), json!(["../package.json"])] {
        assert_problem(with_setup(when), "setup.when");
    }
}

#[test]
fn a_task_is_granted_no_test_and_nothing_that_the_plan_has_given_out() {
    let plan = good(plan(vec![task("a", json!({"resources": ["judge.sh"]})), task("b", json!({}))]));
    let wanted = names(["src/util.py", "tests/test_util.py", "b/file", "judge.sh", "../outside", ".git/config"]);
    let granted = plan.grantable(&wanted);
    assert_eq!(names(&granted), ["src/util.py"]);

    let widened = plan.widened(0, &granted).unwrap();
    assert_eq!(names(&widened.tasks[0].scope), ["a", "src/util.py"]);
    assert_eq!(widened.tasks[0].widened, granted);
    assert!(plan.widened(0, &[path("b/file")]).is_err());
}

#[test]
fn a_place_outside_the_project_is_one_absolute_path_or_one_in_the_home_folder() {
    let plan = good(alone(json!({"writable": ["/opt/cache", "~/.cache", "~"]})));
    let resolved = |home| Vec::from_iter(plan.tasks[0].writable_outside.iter().filter_map(|it| it.resolve(home)));
    assert_eq!(resolved(Some(Path::new("/home"))), ["/opt/cache", "/home/.cache", "/home"].map(PathBuf::from));
    assert_eq!(resolved(None), [Path::new("/opt/cache")]);
    for place in ["cache", "~ann/cache", "/opt/*", "/opt/$NAME", "/opt/a\nb"] {
        assert_task_problem(json!({"writable": [place]}), "writable[0]");
    }
}

#[test]
fn the_program_of_setup_is_pinned_unless_only_checks_will_run() {
    let source = with_setup(json!(["package.json"]));
    assert_eq!(good(source.clone()).setup.unwrap().program.command_hash, PROJECT.digest("npm").unwrap());
    let plan = read(&source.to_string(), &Project { workers: false, ..PROJECT }).ok().unwrap().plan;
    assert_eq!(plan.setup.unwrap().program.command_hash, Digest::default());
}

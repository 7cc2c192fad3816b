//! Tasks without a scope, and how many tasks can run at once.

use super::*;

fn scopeless(id: &str, fields: Value) -> Value {
    let mut task = task(id, fields);
    task.as_object_mut().unwrap().remove("scope");
    task
}

#[test]
fn a_task_without_a_scope_may_write_all_that_is_not_reserved() {
    let plan =
        good(plan(vec![scopeless("a", json!({})), task("b", json!({"resources": ["test.sh"], "shared": ["log"]}))]));
    let stored: Plan = serde_json::from_value(serde_json::to_value(&plan).unwrap()).unwrap();
    for task in [&plan.tasks[0], &stored.tasks[0]] {
        assert!(task.idempotent && ["src/new", "log", "bb"].iter().all(|path| task.may_write(path)));
        for path in ["b", "b/file", "test.sh", "../outside", &format!("{STATE_FOLDER}/runs/run.json")] {
            assert!(!task.may_write(path), "{path}");
        }
    }
}

#[test]
fn its_own_shared_paths_narrow_it_and_those_of_the_defaults_do_not() {
    let tasks = vec![scopeless("a", json!({})), scopeless("b", json!({"shared": ["log"]}))];
    let plan = good(with(plan(tasks), json!({"defaults": {"shared": ["log"]}})));
    assert!(plan.tasks[0].may_write("src"));
    assert!(plan.tasks[1].may_write("log") && !plan.tasks[1].may_write("src"));
}

#[test]
fn it_must_work_in_a_private_tree_and_deliver_nothing_that_is_reserved() {
    assert_problem(plan(vec![scopeless("a", json!({"isolate": false}))]), "task \"a\", isolate");
    let tasks = vec![scopeless("a", json!({"artifacts": ["b/file"]})), task("b", json!({}))];
    assert_problem(plan(tasks), "task \"a\", artifacts");
}

/// The width, whether dependencies narrow it, and what tasks take turns with, for three tasks with these fields.
fn bottleneck(plan_fields: Value, fields: [Value; 3]) -> Option<(usize, bool, Vec<String>)> {
    let tasks = ["a", "b", "c"].into_iter().zip(fields).map(|(id, fields)| task(id, fields)).collect();
    let found = good(with(with(plan(tasks), json!({"maxParallel": 8})), plan_fields)).bottleneck()?;
    Some((found.width, found.dependencies, found.turns.iter().map(RelPath::as_turn).collect()))
}

fn all(fields: Value) -> [Value; 3] {
    [fields.clone(), fields.clone(), fields]
}

#[test]
fn merged_paths_narrow_nothing() {
    assert_eq!(bottleneck(json!({}), all(json!({"shared": ["log"]}))), None);
    let setup = json!({"setup": {"command": "cargo", "when": ["Cargo.toml", "Cargo.lock"]}});
    assert_eq!(bottleneck(setup, all(json!({"shared": ["Cargo.lock"]}))), None);
}

#[test]
fn lock_files_locks_and_work_in_place_take_turns() {
    for (fields, turn) in [
        (json!({"shared": ["Cargo.lock"]}), "Cargo.lock"),
        (json!({"lock": "database"}), "the lock database"),
        (json!({"shared": ["log"], "isolate": false}), "log"),
    ] {
        assert_eq!(bottleneck(json!({}), all(fields)), Some((1, false, names([turn]))));
    }
}

#[test]
fn dependencies_narrow_a_plan_to_its_widest_stage() {
    let fan = [json!({}), json!({"dependsOn": ["a"]}), json!({"dependsOn": ["a"]})];
    assert_eq!(bottleneck(json!({}), fan.clone()), Some((2, true, Vec::new())));
    assert_eq!(bottleneck(json!({"maxParallel": 2}), fan), None);
}

#[test]
fn only_a_task_without_a_scope_in_a_plan_that_reserves_nothing_may_write_everything() {
    let first_may = |tasks| good(plan(tasks)).tasks[0].may_write_everything();
    assert!(first_may(vec![scopeless("a", json!({}))]));
    assert!(!first_may(vec![scopeless("a", json!({})), task("b", json!({}))]));
    assert!(!first_may(vec![task("a", json!({}))]));
}

#[test]
fn private_work_is_merged_everywhere_but_in_its_scope_and_in_lock_files() {
    let plan = good(alone(json!({"shared": ["log", "Cargo.lock"]})));
    assert_eq!(
        ["log", "other", "a/file", "Cargo.lock"].map(|file| plan.tasks[0].merges(file)),
        [true, true, false, false]
    );
    assert_eq!(path("log").as_conflict().as_turn(), "log");
}

#[test]
fn tasks_share_their_checks_if_they_run_the_same_commands_under_any_name() {
    let digest = |fields| good(alone(json!({"checks": [check(fields)]}))).tasks[0].checks_digest();
    assert_eq!(digest(json!({})), digest(json!({"id": "other"})));
    assert_ne!(digest(json!({})), digest(json!({"args": ["-q"]})));
}

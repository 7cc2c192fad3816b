//! What a plan keeps from its workers.

use super::*;

fn secret_check() -> Value {
    check(json!({
        "id": "held-out", "command": "bin/judge", "args": ["answers.txt"], "resources": ["answers.txt"],
        "env": {"EXPECTED": "forty-two"}, "hidden": true,
    }))
}

/// Only `a` has a hidden check.
fn with_secret(others: Vec<Value>) -> Value {
    let first = task("a", json!({"resources": ["open.txt"], "checks": [check(json!({})), secret_check()]}));
    plan([vec![first], others].concat())
}

#[test]
fn one_hidden_check_hides_its_files_from_every_task_and_sends_them_to_private_trees() {
    let hiding = good(with_secret(vec![task("b", json!({})), task("c", json!({"isolate": false}))]));
    assert!(hiding.has_hidden_checks());
    assert_eq!(Vec::from_iter(hiding.tasks.iter().map(Task::needs_tree)), [true, true, false]);
    let mut files = hiding.tasks[1].hidden.files.clone();
    assert!(!files.is_empty() && files.contains("answers.txt") && !files.contains("open.txt"));
    files.insert(path("more.txt"));
    assert_eq!(names(files.iter()), ["answers.txt", "more.txt"]);

    // An amendment that takes the check away leaves nothing hidden.
    let open = hiding.with_tasks(hiding.tasks[1..].to_vec()).unwrap();
    assert!(!open.has_hidden_checks() && !open.tasks[0].needs_tree() && open.tasks[0].hidden.files.is_empty());
    assert_eq!(open.tasks[0], hiding.tasks[1]);
}

#[test]
fn a_worker_sees_only_the_id_of_a_hidden_check() {
    let plan = good(with_secret(Vec::new()));
    let concealed = plan.concealed();
    let tried = plan.tasks[0].without_hidden_checks();
    assert_eq!(names(concealed.tasks[0].checks.iter().map(|it| &it.command)), ["test", CONCEALED_COMMAND]);
    assert_eq!(names(tried.checks.iter().map(|it| &it.id)), ["test"]);
    for task in [&concealed.tasks[0], &tried] {
        let shown = serde_json::to_string(task).unwrap();
        assert!(["judge", "answers", "forty-two"].iter().all(|secret| !shown.contains(secret)), "{shown}");
        assert_eq!([names(&task.resources), names(task.resource_hashes.keys())], [["open.txt"], ["open.txt"]]);
    }
}

#[test]
fn a_plan_that_would_show_a_hidden_file_is_refused() {
    assert_task_problem(json!({"isolate": false, "checks": [secret_check()]}), "isolate: must not be false");
    assert_task_problem(json!({"checks": [secret_check(), check(json!({}))]}), "checks[1]: must come before");
    let reader = json!({"adapter": "command", "command": "work", "resources": ["answers.txt"]});
    for fields in [json!({"checks": [check(json!({"resources": ["answers.txt"]}))]}), json!({"execution": reader})] {
        assert_problem(with_secret(vec![task("b", fields)]), "task \"b\", resources: answers.txt belongs to a hidden");
    }
}

#[test]
fn the_reserved_paths_name_a_visible_program_but_not_a_hidden_one() {
    let mut free = task("b", json!({"checks": [check(json!({"command": "bin/test"}))]}));
    free.as_object_mut().unwrap().remove("scope");
    let plan = good(with_secret(vec![free]));
    assert_eq!(names(plan.tasks[1].reserved.paths()), ["a", "answers.txt", "bin/test", "open.txt"]);
}

#[test]
fn a_hidden_file_must_be_there_and_unknown_to_git_except_where_only_visible_checks_run() {
    let checks_only = Project { workers: false, ..PROJECT };
    for (fields, problem) in [
        (json!({"resources": ["tracked.txt"]}), "checks: tracked.txt is in git"),
        (json!({"resources": ["missing.txt"]}), "resources: missing.txt is not there"),
        (json!({"command": "missing"}), "checks[0].command"),
    ] {
        let fields = json!({"checks": [check(with(fields, json!({"hidden": true})))]});
        assert_task_problem(fields.clone(), problem);
        assert!(read(&alone(fields).to_string(), &checks_only).is_ok());
    }
}

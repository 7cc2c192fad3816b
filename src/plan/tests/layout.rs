use super::*;

fn pair(a: Value, b: Value) -> Value {
    plan(vec![task("a", a), task("b", b)])
}

fn graph(edges: &[(&str, &[&str])]) -> Value {
    plan(edges.iter().map(|(id, needs)| task(id, json!({"dependsOn": needs}))).collect())
}

#[test]
fn the_graph_puts_dependencies_first_and_long_chains_ahead() {
    let plan = good(graph(&[("a", &["b", "d"]), ("b", &["c"]), ("e", &[]), ("d", &[]), ("c", &[])]));
    let graph = plan.graph();
    assert_eq!((graph.order(), graph.dependencies(0)), (&[2, 3, 4, 1, 0][..], &[1, 3][..]));
    assert_eq!((graph.lineage(0), graph.lineage(1)), (vec![3, 4, 1, 0], vec![4, 1]));
    assert_eq!(graph.by_urgency(), [4, 1, 3, 0, 2]);
    assert_eq!((plan.task(&"e".parse().unwrap()), plan.task(&"z".parse().unwrap())), (Some(&plan.tasks[2]), None));
}

#[test]
fn a_cycle_is_spelt_out_without_the_tasks_that_only_wait_on_it() {
    assert_problem(graph(&[("a", &["a"])]), "task \"a\", dependsOn: forms a cycle: a -> a");
    let tangle = graph(&[("e", &[]), ("a", &["b"]), ("b", &["e", "c"]), ("c", &["d"]), ("d", &["b"])]);
    assert_problem(tangle, "task \"b\", dependsOn: forms a cycle: b -> c -> d -> b");
}

#[test]
fn ids_are_unique_and_dependencies_exist() {
    assert_problem(pair(json!({}), json!({"id": "a"})), "task \"a\", id: is used by another task too");
    let slip = graph(&[("parser", &[]), ("b", &["pasrer"])]);
    assert_problem(slip, "task \"b\", dependsOn: no task is named \"pasrer\"; did you mean \"parser\"?");
}

#[test]
fn scopes_of_two_tasks_may_not_overlap_on_any_file_system() {
    for (first, second) in
        [("src", "src"), ("src", "src/b"), ("src", "SRC/b"), ("caf\u{e9}", "cafe\u{301}"), ("ς", "σ")]
    {
        let expected =
            format!("Overlapping exclusive write scopes: a and b\n  in task \"b\", scope ({second} and {first})");
        assert_eq!(refusal(pair(json!({"scope": [first]}), json!({"scope": [second]}))), expected);
    }
    good(pair(json!({"scope": ["src", "src/a"]}), json!({"scope": ["src-b", "src.b", "srcb"]})));
}

#[test]
fn a_shared_path_is_the_same_for_all_and_overlaps_no_scope() {
    let shares = |path| json!({"shared": [path]});
    good(pair(shares("lock"), shares("./lock")));
    let cases = [
        (shares("deps"), shares("deps/lock"), "shared: deps/lock overlaps deps of task a; share the same path"),
        (shares("Lock"), shares("lock"), "shared: lock overlaps Lock of task a; share the same path"),
        (json!({}), shares("a/lock"), "shared: a/lock overlaps the scope a of task a"),
        (shares("deps"), json!({"scope": ["deps/b"]}), "scope: deps/b overlaps deps, which task a shares"),
    ];
    for (a, b, expected) in cases {
        assert_problem(pair(a, b), &format!("task \"b\", {expected}"));
    }
}

#[test]
fn a_resource_lies_where_no_worker_may_write_and_is_reported_once() {
    let uses = json!({"resources": ["a/test.sh"]});
    good(pair(json!({"resources": ["test.sh"]}), json!({"resources": ["test.sh"]})));
    for source in [pair(uses.clone(), uses.clone()), pair(json!({"scope": ["c"], "shared": ["a"]}), uses)] {
        assert!(refusal(source).starts_with("Verifier/resource lies in a worker write scope: a/test.sh\n"));
    }
}

#[test]
fn a_task_writes_neither_the_whole_project_nor_git_nor_the_state() {
    let cases = [
        (json!({"scope": ["."]}), "scope: the whole project cannot be a scope"),
        (json!({"scope": ["lib/.GIT/hooks"]}), "scope: lib/.GIT/hooks is git's own"),
        (json!({"scope": [".bmad-plus"]}), "scope: .bmad-plus overlaps nexus's own state"),
        (json!({"shared": [".bmad-plus/nexus/runs"]}), "shared: .bmad-plus/nexus/runs overlaps nexus's own state"),
        (json!({"artifacts": ["a/.git/config"]}), "artifacts: a/.git/config is git's own"),
        (json!({"artifacts": ["ab"]}), "artifacts: ab lies outside the task's scope"),
    ];
    for (fields, expected) in cases {
        assert_task_problem(fields, expected);
    }
    let fields = json!({"scope": [".bmad-plus/swarm", ".github"], "shared": ["lock"], "artifacts": [".github/ci"]});
    let task = good(alone(fields)).tasks.remove(0);
    assert_eq!([".github/ci", "lock", ".git", ".GitHub"].map(|file| task.may_write(file)), [true, true, false, false]);
}

#[test]
fn a_plan_with_other_tasks_has_their_graph() {
    let plan = good(pair(json!({}), json!({"dependsOn": ["a"]})));
    assert_eq!(plan.graph().order(), [0, 1]);
    assert_eq!(plan.with_tasks(plan.tasks.iter().rev().cloned().collect()).unwrap().graph().order(), [1, 0]);
    assert!(plan.with_tasks(plan.tasks[1..].to_vec()).is_err());
}

#[test]
fn a_task_without_a_scope_may_not_write_the_programs_of_its_checks() {
    let checks = [check(json!({"command": "./gradlew"})), check(json!({"id": "other", "command": "make"}))];
    let plan = good(plan(vec![json!({"id": "a", "objective": "Write it.", "checks": checks})]));
    assert!(!plan.tasks[0].may_write("gradlew"));
    assert!(plan.tasks[0].may_write("make"));
}

#[test]
fn a_hidden_resource_cannot_lie_in_the_ledgers_folder() {
    let hidden = check(json!({"hidden": true, "resources": [".bmad-plus/nexus/answers"]}));
    assert!(refusal(alone(json!({"checks": [hidden]}))).contains(".bmad-plus/nexus/answers cannot be hidden"));
}

use super::*;

fn generating(template: Value) -> Value {
    let template = with(json!({"from": "a/list", "checks": [check(json!({"id": "lint"}))]}), template);
    json!({"artifacts": ["a/list"], "generates": template})
}

/// `a` generates, `b` follows it, and `c` has nothing to do with either.
fn written(template: Value) -> Plan {
    good(plan(vec![task("a", generating(template)), task("b", json!({"dependsOn": ["a"]})), task("c", json!({}))]))
}

fn listed(id: &str, fields: Value) -> Value {
    with(json!({"id": id, "objective": " Write it. ", "acceptance": "It opens.", "scope": [id]}), fields)
}

fn grown(plan: &Plan, list: Value) -> Result<Plan, String> {
    plan.grown(&plan.tasks[0].id, &list.to_string(), &PROJECT).map_err(|problems| problems.to_string())
}

fn edges(plan: &Plan) -> Vec<String> {
    plan.tasks.iter().map(|task| format!("{}<{}", task.id, names(&task.depends_on).concat())).collect()
}

#[test]
fn listed_tasks_come_after_their_generator_and_before_its_dependents() {
    let plan = written(json!({}));
    let first = grown(&plan, json!([listed("g", json!({}))])).unwrap();
    let second = grown(&first, json!([listed("g", json!({})), listed("h", json!({"dependsOn": ["g", "a"]}))])).unwrap();
    assert_eq!(edges(&second), ["a<", "g<a", "h<ag", "b<agh", "c<"]);
    assert_eq!(names(second.generated_by(&plan.tasks[0].id).map(|task| &task.id)), ["g", "h"]);
    assert_eq!(second.as_written().tasks, plan.tasks);
    assert_eq!(second.repinned(&PROJECT).unwrap().tasks, plan.tasks);
}

#[test]
fn a_listed_task_gets_its_commands_and_pins_from_the_template() {
    let template =
        json!({"objective": "Be brief.", "acceptance": ["It is tested."], "shared": ["lock"], "resources": ["t.sh"]});
    let plan = written(template);
    let task = grown(&plan, json!([listed("g", json!({"shared": ["index"]}))])).unwrap().tasks.remove(1);
    let template = plan.tasks[0].template().unwrap();
    assert_eq!((&*task.objective, names(&task.shared)), ("Write it.\n\nBe brief.", names(["index", "lock"])));
    assert_eq!(task.acceptance, ["It opens.", "It is tested."]);
    assert_eq!((&task.checks, task.resource_hashes.len()), (&template.checks, 1));
}

#[test]
fn a_template_takes_the_defaults_but_not_their_paths_or_dependencies() {
    let defaults = json!({"maxAttempts": 7, "scope": ["a"], "artifacts": ["a/list"], "dependsOn": ["c"]});
    let free = task("c", json!({"dependsOn": [], "artifacts": []}));
    let plan = good(with(plan(vec![task("a", generating(json!({}))), free]), json!({"defaults": defaults})));
    let template = plan.tasks[0].template().unwrap();
    assert_eq!(template.max_attempts, 7);
    assert!(template.scope.is_empty() && template.artifacts.is_empty() && template.depends_on.is_empty());
}

#[test]
fn a_list_that_would_break_the_plan_is_refused() {
    let one = |fields| json!([listed("g", fields)]);
    let cases = [
        (json!({}), "a/list: must be a JSON list of tasks"),
        (json!([]), "a/list: must list 1 to 2000 tasks, not 0"),
        (json!(vec![0; 2001]), "a/list: must list 1 to 2000 tasks, not 2001"),
        (one(json!({"id": null})), "a/list[0].id: is required"),
        (one(json!({"id": "c"})), "id: is used by another task too"),
        (one(json!({"checks": []})), "checks: is not a field"),
        (one(json!({"objective": null})), "objective: is required"),
        (one(json!({"acceptance": []})), "acceptance: must have at least one statement"),
        (one(json!({"acceptance": ["It opens.", " "]})), "acceptance: must have at least one statement"),
        (one(json!({"scope": ["c/g"]})), "Overlapping exclusive write scopes"),
        (one(json!({"scope": ["tools"]})), "Verifier/resource lies in a worker write scope"),
        (one(json!({"scope": ["link"]})), "scope: link is a link"),
        (one(json!({"dependsOn": ["b"]})), "forms a cycle"),
    ];
    let plan = written(json!({"resources": ["tools/t.sh"]}));
    for (list, expected) in cases {
        let said = grown(&plan, list).unwrap_err();
        assert!(said.contains(expected), "{said}\nand not: {expected}");
    }
    assert!(
        plan.grown(&plan.tasks[1].id, "[]", &PROJECT).unwrap_err().to_string().ends_with("does not generate tasks")
    );
}

#[test]
fn a_large_template_is_copied_into_fewer_tasks() {
    let plan = written(json!({"objective": "x".repeat(66_500)}));
    assert!(grown(&plan, json!(vec![0; 2000])).unwrap_err().contains("must list 1 to 1003 tasks"));
}

#[test]
fn a_task_that_has_joined_stays_as_it_was() {
    let joined = grown(&written(json!({})), json!([listed("g", json!({}))])).unwrap();
    for list in [json!([listed("h", json!({}))]), json!([listed("g", json!({"scope": ["more"]}))])] {
        assert!(grown(&joined, list).unwrap_err().contains("task \"g\": has joined the run"));
    }
}

#[test]
fn the_list_is_an_artifact_with_a_check_of_its_own_where_there_is_a_run() {
    let lines = |plan: Plan| names(plan.tasks[0].checks.iter().map(|check| check.invocation().command_line()));
    let source = alone(generating(json!({})));
    assert_eq!(lines(good(source.clone())), ["test", "nexus validate tasks run a '--from=a/list'"]);
    assert_eq!(lines(read(&source.to_string(), &Project { workers: false, ..PROJECT }).unwrap().plan), ["test"]);
    assert_task_problem(
        generating(json!({"from": "a/other"})),
        "generates.from: a/other must be one of the task's artifacts",
    );
    let taken = with(generating(json!({})), json!({"checks": [check(json!({"id": "task-list"}))]}));
    assert_task_problem(taken, "checks: the id task-list is taken");
}

#[test]
fn a_listed_task_has_no_scope_only_if_it_lists_no_path_and_may_work_in_private() {
    let list =
        |fields| json!([with(json!({"id": "one", "objective": "Write it.", "acceptance": "It works."}), fields)]);

    for (fields, is_scopeless) in
        [(json!({}), true), (json!({"shared": ["log"]}), false), (json!({"scope": ["one"]}), false)]
    {
        let plan = grown(&written(json!({})), list(fields)).unwrap();
        assert_eq!(plan.task(&"one".parse().unwrap()).unwrap().scopeless, is_scopeless);
    }
    let in_place = written(json!({"isolate": false}));
    assert!(grown(&in_place, list(json!({}))).unwrap_err().contains("do not work in private trees"));
    assert!(grown(&in_place, list(json!({"scope": ["one"]}))).is_ok());
}

use super::*;

#[test]
fn what_a_plan_leaves_out_has_its_documented_default() {
    let plan = good(alone(json!({"dependsOn": null})));
    let task = &plan.tasks[0];
    let check = &task.checks[0];
    assert_eq!((plan.max_parallel, plan.config.len(), plan.uat), (1, 0, None));
    assert_eq!((task.max_attempts, task.deadline_ms, task.idempotent, task.isolate), (2, 3_600_000, false, None));
    assert_eq!((check.timeout_ms, check.cwd.as_str(), check.args.len()), (30_000, ".", 0));
    assert!(task.artifacts.is_empty() && task.depends_on.is_empty() && task.acceptance.is_empty());
}

#[test]
fn defaults_fill_what_a_task_omits_and_nothing_else() {
    let defaults = json!({"maxAttempts": 5, "authorizations": ["Push."], "checks": [check(json!({"id": "lint"}))]});
    let tasks = vec![task("a", json!({"checks": null})), task("b", json!({"maxAttempts": 1, "authorizations": []}))];
    let plan = good(with(plan(tasks), json!({"defaults": defaults})));
    let found =
        plan.tasks.iter().map(|task| (task.max_attempts, task.authorizations.len(), task.checks[0].id.as_str()));
    assert_eq!(found.collect::<Vec<_>>(), [(5, 1, "lint"), (1, 0, "test")]);
}

#[test]
fn acceptance_is_one_statement_or_several_and_a_repeated_path_is_one() {
    for (acceptance, expected) in [(json!("One."), &["One."][..]), (json!(["One.", "Two."]), &["One.", "Two."])] {
        assert_eq!(good(alone(json!({"acceptance": acceptance}))).tasks[0].acceptance, expected);
    }
    assert_eq!(names(&good(alone(json!({"scope": ["b/", "./b", "a"]}))).tasks[0].scope), ["b", "a"]);
}

#[test]
fn a_field_that_is_missing_or_wrong_is_named() {
    let cases = [
        (json!({"objective": null}), "objective: is required"),
        (json!({"objective": " "}), "objective: must say what the task is to produce"),
        (json!({"objective": 7}), "objective: invalid type: integer `7`, expected a string"),
        (json!({"scope": null, "isolate": false}), "isolate: must not be false without a scope"),
        (json!({"scope": []}), "scope: must list at least one file or folder"),
        (json!({"scope": ["a", null]}), "scope[1]: is required"),
        (json!({"scope": [7]}), "scope[0]: invalid type: integer `7`, expected a string"),
        (json!({"scope": ["../a"]}), "scope[0]: path \"../a\" must not contain .."),
        (json!({"acceptance": 7}), "acceptance: must be a string or a list of strings"),
        (json!({"checks": null}), "checks: is required"),
        (json!({"checks": [["test"]]}), "checks[0]: expected a JSON object"),
        (json!({"checks": [{"id": "test"}]}), "checks[0].command: is required"),
        (json!({"checks": [check(json!({})), check(json!({}))]}), "checks[1].id: is used by another check"),
    ];
    for (fields, expected) in cases {
        assert_task_problem(fields, expected);
    }
    assert_problem(alone(json!({"id": null})), "tasks[0].id: is required");
    assert_problem(json!({"id": "run"}), "tasks: is required");
    assert_problem("[]", "plan: expected a JSON object");
    assert_eq!(
        refusal(alone(json!({"scope": "a"}))),
        "The plan has a problem:\n  task \"a\", scope: invalid type: string \"a\", expected a list"
    );
}

#[test]
fn what_json_forbids_is_refused_with_its_line_and_column() {
    assert!(refusal("{\n  \"id\": \"run\",\n}").ends_with("at line 3 column 1"));
    assert_problem(r#"{"id": "run", "id": "other"}"#, "plan: duplicate field `id`");
}

#[test]
fn a_misspelt_key_is_refused_with_the_right_name() {
    for (key, meant) in
        [("dependson", "dependsOn"), ("depends_on", "dependsOn"), ("scopes", "scope"), ("deadline", "deadlineMs")]
    {
        assert_task_problem(json!({key: []}), &format!("{key}: is not a field; did you mean \"{meant}\"?"));
    }
    let timeout = json!({"checks": [check(json!({"timeout": 5}))]});
    assert_task_problem(timeout, "checks[0].timeout: is not a field; did you mean \"timeoutMs\"?");
}

#[test]
fn any_other_unknown_key_is_ignored_with_a_note() {
    let source = with(alone(json!({"owner": "ann"})), json!({"$schema": "plan.schema.json", "schema": 1}));
    let notes = read(&source.to_string(), &PROJECT).unwrap().notes;
    assert_eq!(notes, ["Ignored the unknown key schema.", "Ignored the unknown key task \"a\", owner."]);
}

#[test]
fn all_problems_are_reported_at_once() {
    let source = json!({"tasks": [task("a", json!({"objective": null})), task("b", json!({"dependsOn": ["zzz"]}))]});
    let expected = "The plan has 3 problems:\n  id: is required\n  task \"a\", objective: is required\n  \
                    task \"b\", dependsOn: no task is named \"zzz\"";
    assert_eq!(refusal(source), expected);
}

#[test]
fn config_carries_scalars_but_no_secret_text() {
    let configured = |config| with(alone(json!({})), json!({"config": config}));
    let config = json!({"maxTokens": 5, "mode": "fast", "note": null, "useSecrets": true});
    assert_eq!(json!(good(configured(config.clone())).config), config);
    assert_problem(configured(json!({"apiKey": "text"})), "config.apiKey: looks like a secret");
    assert_problem(configured(json!({"modes": []})), "config.modes: must be a string, a number or a boolean");
}

#[test]
fn the_schema_has_the_fields_and_their_bounds() {
    let schema = json!(schema());
    let slots = &schema["properties"]["maxParallel"];
    assert_eq!((&slots["type"], &slots["minimum"], &slots["maximum"]), (&json!("integer"), &json!(1), &json!(32)));
    assert_eq!(schema["properties"]["tasks"]["items"], json!({"$ref": "#/definitions/Task"}));
    let defined = schema["definitions"].as_object().unwrap().keys().collect::<std::collections::BTreeSet<_>>();
    assert_eq!(
        names(defined),
        [
            "Adapter",
            "Budget",
            "Check",
            "DoubtKind",
            "Execution",
            "Generates",
            "Sandbox",
            "Setting",
            "Setup",
            "Statements",
            "Task"
        ]
    );
}

#[test]
fn a_plan_knows_its_goal_its_passed_variables_and_the_paths_that_it_lists() {
    let execution = json!({"adapter": "command", "command": "work", "passEnv": ["B"]});
    let fields = json!({"checks": [check(json!({"passEnv": ["A"]}))], "execution": execution});
    let setup = json!({"command": "npm", "when": ["package.json"], "passEnv": ["C"]});
    let plan = good(with(alone(fields), json!({"setup": setup, "config": {GOAL_SETTING: "Add export."}})));
    assert_eq!((plan.goal(), good(alone(json!({}))).goal()), (Some("Add export."), None));
    assert_eq!(names(plan.passed_variables()), ["A", "B", "C"]);
    assert!(plan.may_write("a/file") && !plan.may_write("b"));
}

#[test]
fn a_task_that_is_tried_alone_needs_no_other_and_no_artifact() {
    let fields = json!({"dependsOn": ["a"], "artifacts": ["b/out"]});
    let plan = good(plan(vec![task("a", json!({})), task("b", fields)]));
    let trial = plan.alone(&plan.tasks[1], "trial".parse().unwrap());
    assert_eq!((trial.id.as_str(), trial.tasks.len()), ("trial", 1));
    assert!(trial.tasks[0].depends_on.is_empty() && trial.tasks[0].artifacts.is_empty());
}

#[test]
fn a_verdict_is_one_of_the_artifacts_and_a_pattern_for_tests_can_be_read() {
    good(alone(json!({"artifacts": ["a/review"], "verdict": "a/review", "tests": ["spec/**"]})));
    assert_task_problem(json!({"verdict": "a/review"}), "verdict: must be one of the task's artifacts");
    assert_task_problem(json!({"tests": ["spec/{a"]}), "tests");
}

use super::*;

fn everything() -> Value {
    let execution =
        json!({"adapter": "codex-exec", "input": "in.md", "instructions": ["how.md"], "resources": ["w.sh"]});
    let checks = [check(json!({"resources": ["check.sh"]}))];
    alone(json!({"resources": ["own.sh"], "checks": checks, "execution": execution, "checkpoint": "trial"}))
}

#[test]
fn every_protected_file_program_and_policy_is_pinned_and_can_be_pinned_afresh() {
    let plan = good(everything());
    let later = Project { version: 2, ..PROJECT };
    for (plan, project) in [(plan.repinned(&later).unwrap(), later), (plan, PROJECT)] {
        let task = &plan.tasks[0];
        let pin = |name: &str| project.digest(name).unwrap();
        let protected = ["check.sh", "how.md", "in.md", "own.sh", "w.sh"];
        assert_eq!(task.resource_hashes, protected.map(|name| (path(name), pin(name))).into());
        assert_eq!(task.checks[0].command_hash, pin("test"));
        assert_eq!(task.execution.as_ref().unwrap().command_hash, pin("codex"));
        assert_eq!((task.needs_approval(), plan.uat), (false, Some(UatMode::Advisory)));
    }
    assert_eq!(good(alone(json!({"checkpoint": "delivery"}))).uat, None);
}

#[test]
fn what_the_project_objects_to_is_reported_at_its_field() {
    let cases = [
        (json!({"scope": ["link/a"]}), "scope: link/a is a link"),
        (json!({"shared": ["link"]}), "shared: link is a link"),
        (json!({"artifacts": ["a/link"]}), "artifacts: a/link is a link"),
        (json!({"resources": ["missing"]}), "resources: missing is not there"),
        (json!({"checkpoint": "missing"}), "checkpoint: missing is not there"),
        (json!({"checks": [check(json!({"cwd": "link"}))]}), "checks[0].cwd: link is a link"),
        (json!({"checks": [check(json!({"command": "missing"}))]}), "checks[0].command: missing is not there"),
        (json!({"execution": {"adapter": "codex-exec", "input": "huge"}}), "execution.input: is too large"),
        (json!({"execution": {"adapter": "codex-exec", "input": "missing"}}), "resources: missing is not there"),
    ];
    for (fields, expected) in cases {
        assert_task_problem(fields, expected);
    }
}

#[test]
fn a_file_argument_is_a_resource_or_an_artifact() {
    let running = |fields| json!({"checks": [check(fields)], "resources": ["tools/t.sh"], "artifacts": ["a/out.txt"]});
    good(alone(running(json!({"args": ["tools/t.sh", "a/out.txt", "word"]}))));
    good(alone(running(json!({"cwd": "tools", "args": ["t.sh"]}))));
    good(alone(running(json!({"command": BUILT_IN, "args": [VALIDATE, "t.sh"]}))));
    for (command, first) in [("test", VALIDATE), (BUILT_IN, "check")] {
        let undeclared = running(json!({"command": command, "args": [first, "t.sh"]}));
        assert_task_problem(undeclared, "checks[0].args: the file argument t.sh must be one of the task's resources");
    }
}

#[test]
fn a_machine_that_only_checks_needs_no_worker() {
    let checker = Project { workers: false, ..PROJECT };
    let execution = json!({"adapter": "command", "command": "missing", "input": "missing.md"});
    let reading =
        |resources| read(&alone(json!({"execution": execution, "resources": resources})).to_string(), &checker);
    assert_eq!(names(reading(["t.sh"]).unwrap().plan.tasks[0].resource_hashes.keys()), ["t.sh"]);
    assert!(reading(["missing.sh"]).is_err());
}

#[test]
fn the_form_of_a_contract_does_not_drift() {
    let pin = PROJECT.digest("test").unwrap();
    let check = format!(
        r#"{{"id":"test","command":"test","commandHash":"{pin}","args":[],"cwd":".","timeoutMs":30000,"resources":[]}}"#
    );
    assert_eq!(good(alone(json!({}))).tasks[0].contract(), Digest::of(format!(r#"[[{check}],[],["a"],[],{{}}]"#)));
}

#[test]
fn a_pinned_plan_survives_storage() {
    let plan = good(everything());
    let copy: Plan = serde_json::from_str(&json::compact(&plan)).unwrap();
    assert_eq!((&copy.tasks, copy.uat, Digest::of_json(&copy)), (&plan.tasks, plan.uat, Digest::of_json(&plan)));
}

#[test]
fn a_check_may_name_its_own_report() {
    let args = json!(["--junit", "junit.xml"]);
    assert!(refusal(alone(json!({"checks": [check(json!({"args": args}))]}))).contains("the file argument junit.xml"));
    good(alone(json!({"checks": [check(json!({"args": args, "report": "junit.xml"}))]})));
}

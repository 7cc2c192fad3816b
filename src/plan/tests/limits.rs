use super::*;

#[test]
fn each_number_is_taken_at_its_bounds_and_refused_beyond_them() {
    type Placing = fn(Value) -> Value;
    let numbers: [(Placing, i64, i64); 7] = [
        (|n| with(alone(json!({})), json!({"maxParallel": n})), 1, 32),
        (|n| alone(json!({"maxAttempts": n})), 1, 10),
        (|n| alone(json!({"deadlineMs": n})), 100, 86_400_000),
        (|n| alone(json!({"checks": [check(json!({"timeoutMs": n}))]})), 10, 86_400_000),
        (|n| alone(json!({"execution": {"adapter": "codex-exec", "outputLimitBytes": n}})), 1024, 2_097_152),
        (|n| alone(json!({"execution": {"adapter": "claude-code", "maxTurns": n}})), 1, 10_000),
        (|n| alone(json!({"execution": {"adapter": "command", "command": "work", "blockedExitCodes": [n]}})), 1, 255),
    ];
    for (place, least, most) in numbers {
        good(place(json!(least)));
        good(place(json!(most as f64)));
        for wrong in [json!(least - 1), json!(most + 1), json!(least as f64 + 0.5), json!(least.to_string())] {
            assert!(refusal(place(wrong)).ends_with(&format!("must be a whole number from {least} to {most}")));
        }
    }
}

#[test]
fn a_task_has_1_to_30_checks() {
    let checks =
        |count| json!({"checks": (0..count).map(|n| check(json!({"id": format!("c{n}")}))).collect::<Vec<_>>()});
    assert_eq!(good(alone(checks(30))).tasks[0].checks.len(), 30);
    for count in [0, 31] {
        assert_task_problem(checks(count), "checks: must list 1 to 30 checks");
    }
}

#[test]
fn a_plan_has_1_to_2000_tasks() {
    let many = |count| {
        let tasks = (0..count).map(|n| format!(r#"{{"id": "t{n}", "scope": ["t{n}"]}}"#)).collect::<Vec<_>>().join(",");
        format!(r#"{{"id": "run", "defaults": {}, "tasks": [{tasks}]}}"#, task("a", json!({})))
    };
    assert_problem(many(0), "tasks: must list 1 to 2000 tasks, not 0");
    assert_problem(many(2001), "plan: must list 1 to 2000 tasks, not 2001");
    let full = read(&many(2000), &PROJECT).unwrap().plan;
    let more = full.with_tasks([full.tasks.clone(), good(alone(json!({}))).tasks].concat());
    assert!(more.unwrap_err().to_string().ends_with("must list 1 to 2000 tasks"));
    assert_eq!((MAX_PLAN_BYTES, MAX_LIST_BYTES), (16 * 1024 * 1024, 1024 * 1024));
}

/// A plan whose 1,000 tasks are no objects, so that reading ends soon after the size has been judged.
fn with_defaults(padding: Value) -> String {
    refusal(json!({"defaults": {"padding": padding}, "tasks": vec![0; 1000]}))
}

#[test]
fn defaults_count_once_for_each_task_towards_the_size() {
    let cases = [
        (json!("x".repeat(70_000)), "70086037 bytes", 67_108_864),
        (json!(vec![0; 2500]), "2504503 values", 2_500_000),
        (json!(vec![json!({}); 199]), "200201 objects", 200_000),
    ];
    for (padding, total, limit) in cases {
        let expected = format!("is too large: {total} with the defaults given to each task; the limit is {limit}");
        assert_eq!(with_defaults(padding).split_once("plan: ").unwrap().1, expected);
    }
}

#[test]
fn a_plan_of_exactly_the_largest_size_is_read() {
    for (extra, refused) in [(800, false), (801, true)] {
        let objects = |count| vec![json!({}); count];
        let source = json!({"padding": objects(extra), "defaults": {"padding": objects(198)}, "tasks": vec![0; 1000]});
        assert_eq!(refusal(source).contains("too large"), refused);
    }
}

#[test]
fn punctuation_inside_strings_does_not_count_towards_the_size() {
    let braces = "{,".repeat(2000);
    for text in [braces.clone(), format!("\"{braces}"), format!("\\\"{braces}")] {
        assert!(!with_defaults(json!(["\\", text])).contains("too large"));
    }
}

#[test]
fn a_hundred_problems_or_notes_are_shown_and_the_rest_are_counted() {
    let said = refusal(alone(json!({"scope": vec![0; 103]})));
    assert!(said.starts_with("The plan has 103 problems:") && said.ends_with("\n  and 3 more"));
    assert_eq!(said.lines().count(), 102);
    let noted = plan((0..101).map(|n| task(&format!("t{n}"), json!({"owner": "ann"}))).collect());
    assert_eq!(read(&noted.to_string(), &PROJECT).unwrap().notes.len(), 100);
}

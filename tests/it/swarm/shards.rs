//! `check --shard I/N`.

use serde_json::json;

use crate::support::{Scratch, plan, task, with};

/// Ten tasks with one to three checks of their own, nineteen in all, and each ends with the same one. An eleventh has the list of the first.
fn project(failing: &str) -> Scratch {
    let project = Scratch::new();
    let check = |id: &str, name: String| json!({ "id": id, "command": "sh", "args": ["-c", format!("echo {name} >> ../ran; test {name} != {failing}")] });
    let tasks = (0..11).map(|position| {
        let number = position % 10;
        let own = (0..=number % 3).map(|index| check(&format!("c{index}"), format!("t{number}-{index}")));
        let checks: Vec<_> = own.chain([check("suite", "suite".into())]).collect();
        with(task(&format!("t{position}")), json!({ "checks": checks, "artifacts": [] }))
    });
    project.write("plan.json", plan(tasks).to_string());
    project
}

/// The exit code, and the checks that ran.
fn ran(project: &Scratch, options: &str) -> (i32, Vec<String>) {
    project.write("../ran", "");
    let code = project.nexus(&format!("check --plan plan.json {options}")).code;
    let mut names: Vec<_> = project.read("../ran").lines().map(str::to_owned).collect();
    names.sort();
    (code, names)
}

#[test]
fn shards_are_even_repeatable_and_together_run_each_list_once() {
    let (project, clone) = (project("none"), project("none"));
    let (_, all) = ran(&project, "");
    assert_eq!(all.len(), 29);
    for count in [1, 3, 7, 11] {
        let mut together = Vec::new();
        for index in 1..=count {
            let (code, names) = ran(&project, &format!("--shard {index}/{count}"));
            let lists = names.iter().filter(|name| *name == "suite").count();
            assert!(code == 0 && (10 / count..=10_usize.div_ceil(count)).contains(&lists), "{names:?}");
            assert_eq!(ran(&clone, &format!("--shard {index}/{count} -j 4")).1, names);
            together.extend(names);
        }
        together.sort();
        assert_eq!(together, all);
    }
}

#[test]
fn a_failing_check_fails_its_own_shard_and_no_other() {
    let project = project("t4-1");
    for index in 1..=3 {
        let (code, names) = ran(&project, &format!("--shard {index}/3"));
        assert_eq!(code, i32::from(names.contains(&"t4-1".into())));
    }
    assert_eq!((1..=3).map(|index| ran(&project, &format!("--shard {index}/3")).0).sum::<i32>(), 1);
}

#[test]
fn a_shard_outside_its_count_is_refused() {
    let project = project("none");
    for shard in ["0/2", "3/2", "1/0", "2"] {
        project.nexus(&format!("check --plan plan.json --shard {shard}")).refused("expected I/N with I from 1 to N");
    }
}

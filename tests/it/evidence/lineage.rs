//! `run` remembers the tasks upstream that it has found current. It must still notice whatever stales one.

use serde_json::{Value, json};

use crate::support::{DONE, Scratch, after, with, worker};

/// A chain in place, whose last worker also runs `meddling`. If that is with t1's notes, t2 has had those ignored.
fn chain(last: usize, meddling: &str) -> Scratch {
    let project = Scratch::new();
    project.write("work/t1/notes", "");
    project.write("checks/own.sh", "");
    let mut tasks = Vec::new();
    for number in 0..=last {
        let mut script = DONE.to_owned();
        if number == last {
            script += &format!("; {meddling}");
        } else if number == 2 && meddling.contains("notes") {
            script += "; echo notes >.gitignore";
        }
        let mut task = with(worker(&format!("t{number}"), &script), json!({ "isolate": false }));
        if number > 0 {
            task = after(task, &[&format!("t{}", number - 1)]);
        }
        if number == 1 {
            task = with(task, json!({ "resources": ["checks/done.sh", "checks/own.sh"] }));
        }
        tasks.push(task);
    }
    project.create(tasks);
    project
}

fn earlier_verifications(project: &Scratch, number: usize) -> usize {
    project.attempt(&format!("t{number}"))["verificationHistory"].as_array().map_or(0, Vec::len)
}

fn meddle_with_a_scope(last: usize, meddling: &str) {
    let project = chain(last, meddling);
    project.nexus("run r").ok();
    assert_eq!([0, 1, 2, last].map(|number| earlier_verifications(&project, number)), [0, 1, 1, 0]);
}

#[test]
fn a_file_that_appears_far_upstream_is_judged_before_the_work_that_follows_it() {
    meddle_with_a_scope(10, "echo new >work/t1/extra");
}

#[test]
fn evidence_that_has_become_ignored_is_still_watched_over() {
    meddle_with_a_scope(10, "echo new >work/t1/notes");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn the_same_holds_in_a_chain_so_long_that_the_kernel_watches_its_files() {
    meddle_with_a_scope(68, "echo new >work/t1/extra");
}

#[test]
fn nothing_is_verified_on_top_of_a_task_whose_protected_file_has_changed() {
    let project = chain(10, "echo changed >checks/own.sh");
    project.nexus("run r").exits(3).says("checks/own.sh");
    assert_ne!(project.attempt("t10")["verification"]["status"], Value::from("passed"));
    assert_eq!(earlier_verifications(&project, 10), 0);
}

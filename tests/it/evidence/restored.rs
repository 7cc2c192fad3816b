//! A file that is edited, built from, and then restored with its old time must be built again.

use serde_json::json;

use crate::support::{Ran, Scratch, check, task, with};

/// The check runs what make last built from `test.sh`, which wants `work/a/result.txt` to say done.
fn project() -> (Scratch, String) {
    let project = Scratch::new();
    project.write(".gitignore", "built\n");
    project.write("Makefile", "built: test.sh\n\tcp test.sh built\n");
    project.write("test.sh", "grep -q done work/a/result.txt\n");
    project.sh("touch -t 200101010000 test.sh");
    project.git_init();
    project.create([with(task("a"), json!({ "checks": check("make -s && sh built") }))]);
    let attempt = project.claim("r", "a");
    (project, format!("done r a --attempt {attempt}"))
}

fn build_a_weakened_test(project: &Scratch) -> Ran {
    project.sh("cp -p test.sh ../saved; echo true > test.sh; make -s")
}

#[test]
fn a_stray_that_was_refused_and_then_restored_is_built_again() {
    let (project, done) = project();
    project.write("work/a/result.txt", "wrong");
    build_a_weakened_test(&project);
    project.nexus(&done).refused("test.sh");
    project.sh("mv ../saved test.sh");
    project.nexus(&done).exits(1).says("Check script exited with code 1");
}

#[test]
fn so_is_one_that_nexus_never_saw() {
    let (project, done) = project();
    project.write("work/a/result.txt", "wrong");
    build_a_weakened_test(&project);
    project.sh("cp -p ../saved test.sh");
    project.nexus(&done).exits(1).says("Check script exited with code 1");
}

#[test]
fn and_one_that_is_restored_just_before_the_gate() {
    let (project, done) = project();
    project.write("work/a/result.txt", "done");
    build_a_weakened_test(&project);
    project.nexus(&done).ok();
    project.sh("mv ../saved test.sh");
    project.nexus("gate r").ok();
    assert_eq!(project.read("built"), project.read("test.sh"));
}

#[test]
fn a_file_that_git_does_not_track_here_is_renewed_too() {
    let commit = "git -c user.name=t -c user.email=t@example.com commit -qm inner";
    let repository = format!("git init -q inner; (cd inner; git add -A; {commit})");
    for tracking in [":".to_owned(), repository.clone(), format!("{repository}; git add inner; {commit}")] {
        let project = Scratch::new();
        project.git_init();
        project.write("inner/old", "");
        project.sh(&tracking);
        project.create([task("a")]);
        project.start("a").ok();
        project.complete("a", "done");
        project.sh("touch -t 200101010000 inner/old; touch -t 200201010000 ../built");
        project.nexus("verify r a").ok();
        assert_eq!(project.sh("find inner/old -newer ../built").stdout, "inner/old\n", "{tracking}");
    }
}

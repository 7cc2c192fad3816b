//! What `git pull` brings is no stray, and cannot make one good.

use super::strays::{refused_for, repository, work};
use crate::support::{Scratch, task};

const COMMIT_OWN: &str = "mkdir -p work/a; echo ours >work/a/own; git add work/a; git commit -qm own";

/// A clone whose origin is one commit ahead, in the last line of `tests/long.sh` and elsewhere.
fn behind() -> Scratch {
    let project = repository();
    project.sh("seq 20 >tests/long.sh; git add -A; git commit -qm long
                git clone -q . ../origin; git remote add origin ../origin; git fetch -q; git branch -qu origin/main
                cd ../origin; echo 21 >>tests/long.sh; touch tests/new.sh; git rm -q work/b/old.txt; git add -A; git commit -qm more");
    project.create([task("a")]);
    project
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_fast_forward_a_merge_and_a_rebase_are_all_allowed() {
    for pull in [
        "git pull -q".into(),
        format!("{COMMIT_OWN}; git pull -q --no-rebase --no-edit"),
        format!("{COMMIT_OWN}; git pull -q --rebase"),
    ] {
        let project = behind();
        work(&project, &pull);
        project.sh("echo 22 >>tests/long.sh");
        refused_for(project.nexus("verify r a"), "tests/long.sh");
        project.sh("git checkout -q tests");
        project.nexus("verify r a").ok();
    }
}

#[test]
fn a_pull_does_not_launder_a_committed_edit() {
    for how in ["--no-rebase --no-edit", "--rebase"] {
        let project = behind();
        work(
            &project,
            &format!("echo true >tests/t.sh; (seq 2 20) >tests/long.sh; git commit -qam fix; git pull -q {how}"),
        );
        refused_for(project.nexus("verify r a"), "tests/long.sh, tests/t.sh");
    }
}

#[test]
fn nor_does_pulling_from_a_local_branch() {
    let project = behind();
    work(
        &project,
        "git checkout -qb side; echo true >tests/t.sh; git commit -qam fix; git checkout -q main; git pull -q . side",
    );
    refused_for(project.nexus("verify r a"), "tests/t.sh");
}

#[test]
fn a_pull_may_build_on_the_users_own_earlier_edit() {
    let project = behind();
    project.sh("seq 0 20 >tests/long.sh");
    work(&project, "git commit -qam mine; git pull -q --rebase");
    project.nexus("verify r a").ok();
}

#[test]
fn a_pull_whose_conflict_was_resolved_in_the_scope_is_allowed() {
    for (how, finish) in [("--no-rebase", "commit -q --no-edit"), ("--rebase", "-c core.editor=true rebase --continue")]
    {
        let project = behind();
        project.sh("cd ../origin; mkdir -p work/a; echo theirs >work/a/own; git add -A; git commit -qm theirs");
        work(
            &project,
            &format!("{COMMIT_OWN}; git pull -q {how} || true; echo both >work/a/own; git add work/a; git {finish}"),
        );
        project.nexus("verify r a").ok();
    }
}

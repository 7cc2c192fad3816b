//! Which changes to a scope are changes to the evidence.

use std::collections::BTreeSet;

use serde_json::json;

use super::{assert_current, assert_stale};
use crate::support::{Scratch, check, task, with};

/// Enough files for the hash cache to be used.
fn passed() -> Scratch {
    let project = Scratch::new();
    project.write(".gitignore", "cache/\n*.log\n");
    (0..20).for_each(|file| project.write(&format!("work/a/{file}"), "old"));
    project.sh("cd work/a; chmod 644 0; chmod 755 1; ln -s 2 link; ln -s /nowhere dangling; ln -s .. loop");
    project.git_init();
    project.create([task("a")]);
    project.start("a").ok();
    project.complete("a", "done");
    project.nexus("verify r a").ok();
    project
}

fn evidence(project: &Scratch) -> BTreeSet<String> {
    project.attempt("a")["verification"]["scopeHashes"].as_object().unwrap().keys().cloned().collect()
}

#[test]
fn each_real_change_is_stale_names_its_path_and_heals_when_undone() {
    let project = passed();
    let changes = [
        ("0", "touch -r 0 ../../../time; printf new >0; touch -r ../../../time 0", "printf old >0"),
        ("1", "chmod -x 1", "chmod +x 1"),
        ("link", "ln -sf 3 link", "ln -sf 2 link"),
        ("2", "rm 2; ln -s 3 2", "rm 2; printf old >2"),
        ("deep/new", "mkdir deep; touch deep/new", "rm deep/new"),
        ("4", "rm 4", "printf old >4"),
    ];
    for (path, change, undo) in changes {
        project.sh(&format!("cd work/a; {change}"));
        assert_stale(&project, "a", &format!("changed: work/a/{path})"));
        project.nexus("accept r a").refused("Stale evidence").says(&format!("work/a/{path}"));
        project.sh(&format!("cd work/a; {undo}"));
        assert_current(&project, "a");
    }
}

#[test]
fn a_touch_a_group_bit_and_an_ignored_cache_change_nothing() {
    let project = passed();
    project.sh("cd work/a; touch *; chmod 664 0; mkdir cache empty; touch cache/x run.log; cp 5 x; mv x 5");
    assert_current(&project, "a");
    project.nexus("accept r a").ok();
}

#[test]
fn a_damaged_hash_cache_is_only_a_slower_one() {
    let project = passed();
    project.sh("for file in .bmad-plus/nexus/cache/*; do echo junk >$file; done");
    assert_current(&project, "a");
    project.write("work/a/0", "new");
    assert_stale(&project, "a", "work/a/0");
}

#[test]
fn any_name_that_a_worker_creates_is_evidence() {
    let project = Scratch::new();
    project.git_init();
    project.create([task("a")]);
    project.start("a").ok();
    let names = ["a b", "new\nline", "back\\slash", "\\x41", "CON", "q?:*", "-rf", "é", "\x1b[31m", "dot."];
    names.iter().for_each(|name| project.write(&format!("work/a/{name}/{name}"), "old"));
    project.complete("a", "done");
    project.nexus("verify r a").ok();
    assert_eq!(evidence(&project).len(), names.len() + 1);
    for name in names {
        project.write(&format!("work/a/{name}/{name}"), "new");
        assert!(!project.nexus("accept r a").refused("changed: work/a/").stderr.contains('\x1b'));
        project.write(&format!("work/a/{name}/{name}"), "old");
    }
    project.nexus("accept r a").ok();
}

#[cfg(target_os = "linux")]
#[test]
fn so_is_a_name_that_is_not_utf_8() {
    let project = passed();
    project.sh(r#"touch "work/a/$(printf 'caf\351')""#);
    assert_stale(&project, "a", r"work/a/caf\xe9");
}

#[test]
fn ignored_files_are_evidence_only_if_tracked_or_artifacts_or_the_scope_itself_is_ignored() {
    let project = Scratch::new();
    project.write(".gitignore", "*.log\nbuild/\nresult.txt\n/work/b/\n");
    project.git_init();
    project
        .sh("mkdir -p work/a/build work/b; cd work/a; touch kept.log kept.log.log kep.log run.log build/kept build/out private ../b/run.log
                git add -f kept.log build/kept; echo private >../../.git/info/exclude");
    let artifacts = json!({ "artifacts": ["work/a/result.txt", "work/a/build/deep/app"] });
    project.write("work/a/build/deep/app", "");
    project.create([with(task("a"), artifacts), task("b")]);
    ["a", "b"].iter().for_each(|id| project.deliver(id));
    let expected = ["build/deep/app", "build/kept", "kept.log", "result.txt"].map(|name| format!("work/a/{name}"));
    assert_eq!(evidence(&project), expected.into());
    project.write("work/b/run.log", "more");
    assert_stale(&project, "b", "work/b/run.log");
}

#[test]
fn ignore_rules_mean_what_they_mean_to_git() {
    let project = Scratch::new();
    project.write(".gitignore", "\u{feff}*.o\r\n!keep.o\r\n/top\r\nwork/a/**/gen\r\nout/\r\n!out/in\r\n");
    let rules = "/only\n{x,y}\n\\{z\\}\n\\#hash\nspace\\ \ntrail  \nn[0-9]\nd[[:digit:]]\nm[!a]\n!b.o\nbad[\nq?\ndir/*\n!dir/keep\n";
    project.write("work/a/.gitignore", rules);
    let names = "a.o b.o keep.o top gen s/t/gen out/in s/out only s/only x {x,y} {z} #hash trail n1 nx d1 dx ma mb bad[ q1 \
                 dir/keep dir/drop .hidden.o";
    names.split(' ').chain(["space "]).for_each(|name| project.write(&format!("work/a/{name}"), ""));
    project.sh("git init -q");
    project.create([task("a")]);
    project.deliver("a");
    let listed = project.sh("git ls-files -oz --exclude-standard work").stdout;
    assert_eq!(evidence(&project), listed.split_terminator('\0').map(str::to_owned).collect());
}

#[test]
fn a_check_may_write_ignored_output_but_may_not_change_the_evidence() {
    let project = Scratch::new();
    project.write(".gitignore", "target\n");
    let writing = |id: &str, path: &str| with(task(id), json!({ "checks": check(&format!("echo x >>{path}")) }));
    project.create([writing("a", "work/a/target"), writing("b", "work/b/result.txt"), writing("c", "checks/done.sh")]);
    project.deliver("a");
    for (id, path) in [("b", "work/b/result.txt"), ("c", "checks/done.sh")] {
        project.start(id).ok();
        project.complete(id, "done");
        project.nexus(&format!("verify r {id}")).exits(1).says(&format!("Changed while the checks ran: {path}"));
    }
}

#[test]
fn a_planned_path_may_not_become_a_symlink() {
    let project = Scratch::new();
    project.create([task("a")]);
    project.start("a").ok();
    project.complete("a", "done");
    for path in ["work/a/result.txt", "work/a", "work"] {
        project.sh(&format!("mv {path} real; ln -s \"$PWD/real\" {path}"));
        project.nexus("verify r a").refused("work/a");
        project.sh(&format!("rm {path}; mv real {path}"));
    }
    assert_eq!(project.attempt("a")["verificationRounds"], 0);
}

#[test]
fn the_revision_is_heads_commit_however_git_stores_it() {
    for storing in ["true", "git pack-refs --all", "git checkout -q --detach", "git init -q --separate-git-dir ../git"]
    {
        let project = Scratch::new();
        project.git_init();
        let head = project.sh(&format!("{storing}; git rev-parse HEAD")).stdout;
        project.create([task("b"), task("a")]);
        project.start("b").ok();
        project.start("a").ok();
        assert_eq!(project.attempt("a")["baseline"]["revision"], head.trim(), "{storing}");
    }
}

#[test]
fn a_task_may_only_delete() {
    let project = Scratch::new();
    project.write("work/a/legacy", "old");
    project.git_init();
    project.create([with(task("a"), json!({ "artifacts": [], "checks": check("test ! -e work/a") }))]);
    project.start("a").ok();
    project.sh("rm -r work");
    project.act("record", "a", json!({ "outcome": "completed", "summary": "Deleted." })).ok();
    project.nexus("verify r a").ok();
    project.nexus("accept r a").ok();
    project.sh("git checkout -q work");
    assert_stale(&project, "a", "work/a/legacy");
}

//! Source is what git tracks or would offer to add, by all of git's rules.

use std::collections::BTreeSet;
use std::os::unix::net::UnixListener;

use super::{assert_current, assert_stale};
use crate::support::{Scratch, task};

/// Delivers task `a` after `setup`, and expects its evidence to be what git would add: `expected` and the result.
#[track_caller]
fn assert_source(setup: &str, expected: &[&str]) {
    let project = Scratch::new();
    project.git_init();
    project.sh(&format!("{setup}\nmkdir -p work/a; cd work/a; touch one two"));
    project.create([task("a")]);
    project.deliver("a");

    let attempt = project.attempt("a");
    let evidence: BTreeSet<String> =
        attempt["verification"]["scopeHashes"].as_object().unwrap().keys().cloned().collect();
    let expected = expected.iter().chain(&["result.txt"]).map(|name| format!("work/a/{name}")).collect();
    assert_eq!(evidence, expected, "{setup}");
    let offered = project.sh("git ls-files --others --exclude-standard work").stdout;
    assert_eq!(evidence, offered.lines().map(str::to_owned).collect(), "{setup}");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn every_place_where_git_finds_patterns_counts() {
    let default_file = "mkdir -p ~/.config/git; echo one >~/.config/git/ignore";
    assert_source(default_file, &["two"]);
    assert_source("echo work/a/one >.git/info/exclude", &["two"]);
    assert_source("echo one >list; git config core.excludesFile list", &["two"]);
    assert_source("echo one >~/real; ln -s real ~/list; git config --global core.excludesFile '~/list'", &["two"]);
    let included = "git config -f ~/more core.excludesFile '~/list'; git config --global include.path more";
    assert_source(&format!("echo one >~/list; {included}"), &["two"]);
    assert_source(&format!("{default_file}; git config core.excludesFile ''"), &["one", "two"]);
    assert_source(&format!("{default_file}; echo two >~/list; git config core.excludesFile ~/list"), &["one"]);
    assert_source("echo ONE >.gitignore; git config core.ignoreCase true", &["two"]);
}

#[test]
fn nearer_patterns_overrule_further_ones() {
    let global = "mkdir -p ~/.config/git; printf 'one\\ntwo\\n' >~/.config/git/ignore";
    assert_source(&format!("{global}; echo '!one' >.git/info/exclude"), &["one"]);
    assert_source(&format!("{global}; echo one >.git/info/exclude; echo '!one' >.gitignore"), &["one"]);
}

#[test]
fn a_linked_worktree_follows_the_main_repositorys_excludes() {
    let setup = "cd ..; mv project main; git -C main worktree add -q ../project; cd project";
    assert_source(&format!("{setup}; echo one >../main/.git/info/exclude"), &["two"]);
}

#[test]
fn a_changed_setting_is_noticed_and_outside_git_only_gitignore_counts() {
    let project = Scratch::new();
    project.git_init();
    project.sh("echo .DS_Store >~/mac; echo Thumbs.db >~/windows; git config --global core.excludesFile '~/mac'");
    project.create([task("a")]);
    project.deliver("a");
    project.write("work/a/.DS_Store", "");
    assert_current(&project, "a");
    project.sh("git config --global core.excludesFile '~/windows'");
    assert_stale(&project, "a", "work/a/.DS_Store");
    project.sh("git config --global core.excludesFile '~/mac'; rm -rf .git");
    assert_stale(&project, "a", "work/a/.DS_Store");
}

#[test]
fn a_file_that_is_evidence_stays_so_when_it_comes_to_be_ignored() {
    let project = Scratch::new();
    project.git_init();
    project.write("work/a/.idea/state", "old");
    project.create([task("a")]);
    project.deliver("a");
    project.write(".git/info/exclude", ".idea/\n");
    project.write("work/a/.idea/other", "");
    assert_current(&project, "a");
    project.write("work/a/.idea/state", "new");
    assert_stale(&project, "a", "changed: work/a/.idea/state)");
}

#[test]
fn sockets_and_fifos_are_not_source() {
    let project = Scratch::new();
    project.sh("mkdir -p work/a; mkfifo work/a/before");
    let _server = UnixListener::bind(project.path("work/a/socket")).unwrap();
    project.git_init();
    project.create([task("a")]);
    project.deliver("a");
    project.sh("cd work/a; rm before socket; mkfifo after");
    assert_current(&project, "a");
    project.sh("cd work/a; rm result.txt; mkfifo result.txt");
    assert_stale(&project, "a", "work/a/result.txt");
}

#[test]
fn when_git_cannot_say_what_it_tracks_nothing_passes_for_ignored() {
    let project = Scratch::new();
    project.write(".gitignore", "*.log\n");
    project.git_init();
    project.create([task("a")]);
    project.deliver("a");
    project.sh("touch work/a/kept.log; git add -f work/a/kept.log; echo broken >.git/index");
    project.nexus("gate r").refused("Cannot tell which files git tracks. git said:");
}

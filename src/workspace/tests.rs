//! The workspace against real repositories.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;

use super::{Covered, Trail, Workspace};
use crate::ledger::Baseline;
use crate::plan::Digest;
use crate::sys::RealDisk;

fn sh(folder: &Path, script: &str) {
    let mut shell = Command::new("sh");
    shell.current_dir(folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    let commit = "commit() { git add -A; git -c user.name=t -c user.email=t@example.com commit -qm change; }";
    let output = shell.args(["-ec", &format!("{commit}; {script}")]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn open(project: &Path) -> Workspace {
    Workspace::open(project, "nexus".into(), Arc::new(RealDisk)).unwrap()
}

/// A repository with the project in `apps/web`.
fn monorepo() -> (TempDir, Workspace) {
    let top = tempfile::tempdir().unwrap();
    let files = "root lib/code apps/webs apps/web/own apps/web/gone";
    sh(top.path(), &format!("git init -q; mkdir -p apps/web lib; for f in {files}; do printf old >$f; done; commit"));
    let workspace = open(&top.path().join("apps/web"));
    (top, workspace)
}

fn baseline_of(workspace: &Workspace) -> Baseline {
    workspace.scanner().baseline(workspace.git().unwrap().status().unwrap()).unwrap()
}

/// The paths of the strays, and the new files.
fn drift(workspace: &Workspace, baseline: &Baseline) -> (Vec<String>, Vec<String>) {
    let git = workspace.git().unwrap();
    let status = git.status().unwrap();
    let (strays, new_files) = workspace.scanner().drift(git, baseline, &status, |_| false, |_| false).unwrap();
    (strays.into_iter().map(|stray| stray.path).collect(), new_files)
}

#[test]
fn changes_above_the_project_are_found_however_they_were_made() {
    let (top, workspace) = monorepo();
    sh(top.path(), "printf earlier >apps/web/gone; printf earlier >untracked");
    let baseline = baseline_of(&workspace);
    sh(top.path(), "printf new >root; commit; printf new >apps/webs; touch apps/new");
    sh(top.path(), "git update-index --assume-unchanged lib/code; printf new >lib/code");
    let (strays, new_files) = drift(&workspace, &baseline);
    assert_eq!(strays, ["../../lib/code", "../../root", "../webs"]);
    assert_eq!(new_files, ["../new"]);
}

#[test]
fn a_baseline_from_the_first_release_blames_nothing_above_the_project() {
    let (top, workspace) = monorepo();
    let head = workspace.git().unwrap().head();
    let stored = serde_json::json!({ "project": "", "head": head, "dirty": {}, "untracked": [] });
    sh(top.path(), "printf new >root; printf new >apps/web/own; touch apps/new");
    let (strays, new_files) = drift(&workspace, &serde_json::from_value(stored).unwrap());
    assert_eq!(strays, ["own"]);
    assert!(new_files.is_empty());
}

#[test]
fn a_file_that_git_does_not_store_is_told_from_a_failure() {
    let (top, workspace) = monorepo();
    sh(top.path(), "printf staged >'apps/web/[o]wn'; git add -A");
    let git = workspace.git().unwrap();
    let head = git.head();
    let stored = |path| git.stored(head.as_deref(), path);
    assert_eq!(stored("../../root").unwrap().unwrap(), b"old");
    assert_eq!(stored("[o]wn").unwrap().unwrap(), b"staged");
    assert_eq!(stored("absent").unwrap(), None);
    assert_eq!(stored("../../lib").unwrap(), None);
    sh(top.path(), "echo broken >.git/index");
    assert!(stored("absent").is_err());
}

#[test]
fn tracked_files_are_listed_as_they_are_on_disk() {
    let (top, workspace) = monorepo();
    sh(top.path(), "mkdir module; cd module; git init -q; touch inner; commit; cd ..; commit");
    sh(top.path(), "printf new >root; rm apps/web/gone; touch untracked; mv lib real; ln -s real lib");
    let listing = workspace.scanner().tracked_files(|path| path == "../webs").unwrap().unwrap();
    let files: Vec<_> = listing.entries().map(|(path, entry)| (path, entry.digest)).collect();
    assert_eq!(files, [("../../root", Digest::of("new")), ("own", Digest::of("old"))]);

    sh(top.path(), "echo broken >.git/index");
    assert!(workspace.scanner().tracked_files(|_| false).is_err());
    sh(top.path(), "rm -rf .git");
    assert_eq!(open(workspace.root()).scanner().tracked_files(|_| false).unwrap(), None);
}

#[test]
fn a_linked_worktree_knows_of_the_runs_in_the_main_checkout() {
    let (top, main) = monorepo();
    sh(top.path(), "git worktree add -q linked; mkdir -p apps/web/.bmad-plus/nexus/runs");
    let linked = open(&top.path().join("linked/apps/web"));
    assert_eq!(linked.main_checkout_with_runs(), None);
    sh(main.root(), "touch .bmad-plus/nexus/runs/r.json");
    assert_eq!(linked.main_checkout_with_runs().as_deref(), Some(main.root()));
    assert_eq!(main.main_checkout_with_runs(), None);
}

/// A trail of these folders and files, and of one stored file, as soon as their stamps have settled.
fn settled_trail(workspace: &Workspace, roots: &[&str], files: &[&str]) -> Trail {
    let began = std::time::Instant::now();
    loop {
        let covered = Covered {
            roots: roots.iter().map(|root| root.parse().unwrap()).collect(),
            artifacts: &[],
            recorded: Vec::new(),
            files: files.iter().map(ToString::to_string).collect(),
            stored: vec![workspace.root().join("evidence")],
        };
        if let Some(trail) = workspace.scanner().trail(covered) {
            return trail;
        }
        assert!(began.elapsed().as_secs() < 60, "the stamps never settled");
        std::thread::yield_now();
    }
}

const COVERED: &str = "mkdir -p a/scope/inner b; for f in a/scope/inner/file b/single evidence; do printf old >$f; done
    ln a/scope/inner/file alias";
const CHANGES: [&str; 11] = [
    "cp -p b/single copy; printf new >b/single; touch -r copy b/single",
    "printf new >copy; mv copy b/single",
    "printf new >alias",
    "chmod +x a/scope/inner/file",
    "rm a/scope/inner/file",
    "touch a/scope/inner/new",
    "mkdir a/scope/new; touch a/scope/new/file",
    "rm evidence",
    "mv a moved; ln -s moved a",
    "mv b moved; ln -s moved b",
    "mv a moved; cp -a moved a; printf new >a/scope/inner/file",
];
const BESIDE: &str = "touch a/beside b/beside; cat a/scope/inner/file; ls -R a";

#[test]
fn a_trail_ends_with_any_change_to_what_it_covers_and_with_no_other() {
    let with_ignored = "echo '*.log' >.gitignore; touch a/scope/build.log";
    let changes = CHANGES.into_iter().chain(["mkdir a/later; touch a/later/new", "touch b/deleted"]);
    let cases = changes.flat_map(|change| [(":", change), (with_ignored, change)]);
    for (ignored, change) in cases.chain([(with_ignored, "rm .gitignore")]) {
        let project = tempfile::tempdir().unwrap();
        sh(project.path(), &format!("{COVERED}; {ignored}"));
        let workspace = open(project.path());
        let trail = settled_trail(&workspace, &["a/scope", "a/later"], &["b/deleted", "b/single"]);
        sh(project.path(), BESIDE);
        assert!(workspace.scanner().finds_unchanged(&trail), "{ignored}");
        sh(project.path(), change);
        assert!(!workspace.scanner().finds_unchanged(&trail), "{ignored}; {change}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_alarm_rings_for_whatever_ends_its_trail() {
    for change in CHANGES {
        // The usual temporary folder may lie on a file system that is not watched.
        let project = tempfile::tempdir_in("/dev/shm").unwrap();
        sh(project.path(), COVERED);
        let workspace = open(project.path());
        let watcher = crate::sys::Watcher::of(workspace.root()).unwrap();
        let trail = settled_trail(&workspace, &["a/scope"], &["b/single"]);
        let alarm = workspace.scanner().watch(&trail, &watcher).unwrap();
        let with_a_gap = settled_trail(&workspace, &["a/scope"], &["b/deleted"]);
        assert!(workspace.scanner().watch(&with_a_gap, &watcher).is_none());

        sh(project.path(), BESIDE);
        watcher.listen();
        assert!(!alarm.has_rung());
        sh(project.path(), change);
        watcher.listen();
        assert!(alarm.has_rung(), "{change}");
        assert!(workspace.scanner().watch(&trail, &watcher).is_none(), "{change}");
    }
}

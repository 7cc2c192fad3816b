//! A tree that is used again is brought up to date, whichever side has changed and however little.

use std::fs;
use std::time::Duration;

use nexus::internals::sys::Confinement;
use nexus::internals::workspace::NewAttempt;
use uuid::Uuid;

use super::layer::{repository, run, task, workspace};
use crate::support::until;

/// Each is made in a source folder and in an ignored one. None changes a file's size or modification time.
const EDITS: [&str; 7] = [
    "cp -p one ../kept; tr a-z b-za < ../kept > one; touch -r ../kept one; rm ../kept",
    "touch extra",
    "mkdir folder",
    "rm two",
    "mv one other",
    "rmdir empty",
    "rmdir empty; touch file",
];

#[test]
fn a_reused_tree_is_the_project_again_after_any_edit_to_either() {
    let scratch = repository();
    let workspace = workspace(&scratch);
    let use_tree = || {
        // What is known of a file or folder is trusted only once the file system's clock has moved on.
        scratch.write("../clock", "");
        let last_write = fs::metadata(scratch.outside("clock")).unwrap().modified().unwrap();
        until("the stamps have settled", || last_write.elapsed().is_ok_and(|time| time > Duration::from_millis(25)));
        let new = NewAttempt {
            run: &run(),
            task: &task(),
            id: Uuid::new_v4(),
            earlier: None,
            undone: None,
            aside: &Default::default(),
        };
        let directory = workspace.worker_tree(&new, Confinement::None, |_| Ok(())).unwrap().directory();
        assert!(workspace.work(new.id).finish().unwrap().is_empty());
        directory
    };
    let in_both_folders = |script: &str| format!("for d in src/in deps.log/in; do (cd $d; {script}); done");

    for edit in EDITS {
        for edits_the_tree in [true, false] {
            scratch.sh("rm -rf src/in deps.log/in; mkdir -p src/in/empty deps.log/in/empty").ok();
            scratch.sh(&in_both_folders("echo one > one; echo two > two")).ok();
            use_tree();
            let tree = use_tree();
            let edited = if edits_the_tree { &tree } else { &scratch.root };
            scratch.sh(&format!("cd {}; {}", edited.display(), in_both_folders(edit))).ok();

            assert_eq!(use_tree(), tree);
            scratch.sh(&format!("diff -r -x .git -x .bmad-plus . {}", tree.display())).ok();
        }
    }
}

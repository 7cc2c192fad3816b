//! Symbolic links in place of the folders that hold nexus's state.

use std::fs;
use std::os::unix::fs::symlink;

use super::{bulky_work, quick_store, touch, tree};
use crate::support::{DONE, Scratch, plan, task, worker};

const FOLDERS: [&str; 10] = [
    ".bmad-plus",
    ".bmad-plus/nexus",
    ".bmad-plus/nexus/runs",
    ".bmad-plus/nexus/live",
    ".bmad-plus/nexus/cache",
    ".bmad-plus/nexus/private",
    ".bmad-plus/nexus/lock-recovery",
    ".bmad-plus/nexus/live/r",
    ".bmad-plus/nexus/runs/r.evidence",
    ".bmad-plus/nexus/runs/r.pieces",
];

/// Moves the folder out of the project, and leaves a link to it.
fn replace_by_link(scratch: &Scratch, folder: &str) {
    fs::create_dir_all(scratch.path(folder)).unwrap();
    fs::rename(scratch.path(folder), scratch.outside("elsewhere")).unwrap();
    symlink(scratch.outside("elsewhere"), scratch.path(folder)).unwrap();
}

fn elsewhere(scratch: &Scratch) -> Vec<(std::path::PathBuf, Option<Vec<u8>>)> {
    tree(&scratch.outside("elsewhere")).into_iter().map(|path| (path.clone(), fs::read(path).ok())).collect()
}

fn names_the_link(folder: &str) -> String {
    format!("{folder} is a symbolic link")
}

#[test]
fn no_run_is_created_through_a_link() {
    for folder in FOLDERS {
        let scratch = Scratch::new();
        scratch.git_init();
        replace_by_link(&scratch, folder);
        scratch.piped("create --plan -", &plan([task("a")])).refused(&names_the_link(folder));
        assert_eq!(elsewhere(&scratch), []);
    }
}

#[test]
fn no_command_on_a_run_writes_through_a_link() {
    for folder in FOLDERS {
        let scratch = Scratch::new();
        bulky_work(&scratch, "a", "begun");
        scratch.create([worker("a", DONE)]);
        replace_by_link(&scratch, folder);
        let before = elsewhere(&scratch);
        for line in ["run r", "launch r a", "status r", "remove r"] {
            scratch.nexus(line).refused(&names_the_link(folder));
        }
        assert_eq!(elsewhere(&scratch), before);
    }
}

#[test]
fn a_link_that_appears_while_a_process_is_at_work_is_refused_too() {
    for folder in FOLDERS {
        let scratch = Scratch::new();
        scratch.create([task("a")]);
        let store = quick_store(&scratch.root);
        touch(&store, "r", 0..1).unwrap();
        replace_by_link(&scratch, folder);
        let before = elsewhere(&scratch);
        assert!(touch(&store, "r", 0..1).unwrap_err().to_string().contains(&names_the_link(folder)));
        nexus::internals::sys::write_cache(&store.folder().join("cache/hashes"), b"hashes".to_vec());
        assert_eq!(elsewhere(&scratch), before);
    }
}

#[test]
fn a_project_may_itself_be_reached_through_a_link() {
    let scratch = Scratch::new();
    symlink(&scratch.root, scratch.outside("shortcut")).unwrap();
    scratch.piped("create --plan - -d ../shortcut", &plan([task("a")])).ok();
    scratch.nexus("status r -d ../shortcut").ok();
}

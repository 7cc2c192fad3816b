//! Taking work out is interrupted at each of its writes in turn, by a kill and by a person's save.

use std::fs;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use nexus::internals::workspace::{Change, Overwrite, Published};
use uuid::Uuid;

use super::layer::{claim, repository, workspace, workspace_on};
use super::publishing::{Hooked, kill};
use crate::support::Scratch;

const SHOW: &str = "find src -type f | sort | xargs grep ''";

/// Work that adds `src/added`, renames `src/b`, and adds a line to `src/log`, after which a later line has come.
struct Case {
    scratch: Scratch,
    id: Uuid,
    change: Change,
}

impl Case {
    fn new() -> Self {
        let scratch = repository();
        scratch.sh("git rm -q src/a; printf '%s\\n' top 1 2 > src/log; git add -A; git commit -qm log");
        let id = Uuid::new_v4();
        let workspace = workspace(&scratch);
        let tree = claim(&workspace, id);
        scratch.sh(&format!("cd '{}/src'; mv b z; echo work | tee added >> log", tree.display()));
        let change = workspace.work(id).finish().unwrap();
        Self { scratch, id, change }
    }

    fn publish(&self) {
        self.scratch.sh("rm -rf src; git checkout -q src");
        let published = workspace(&self.scratch).work(self.id).publish(&self.change, Overwrite::Never);
        assert!(matches!(published, Ok(Published::Done { .. })));
        self.scratch.sh("echo later >> src/log");
    }

    /// `None` if `before` killed it. Also gives the number of operations.
    fn remove(&self, before: impl Fn(usize) -> io::Result<()> + Send + Sync + 'static) -> (Option<Published>, usize) {
        let disk = Arc::new(Hooked::new(before));
        let workspace = workspace_on(&self.scratch, disk.clone());
        let removed = catch_unwind(AssertUnwindSafe(|| workspace.work(self.id).unpublish(&self.change).unwrap()));
        (removed.ok(), disk.operations())
    }

    fn operations(&self) -> usize {
        // The first removal also stores contents, which the later ones find there.
        self.publish();
        self.remove(|_| Ok(()));
        self.publish();
        self.remove(|_| Ok(())).1
    }

    /// Removes the work while a person replaces `old` with `new` in the log, just before the operation `at`.
    fn remove_with_save(&self, at: usize, old: &'static str, new: &'static str) -> Published {
        self.publish();
        let log = self.scratch.path("src/log");
        let save =
            move |step| if step == at { fs::write(&log, fs::read_to_string(&log)?.replace(old, new)) } else { Ok(()) };
        self.remove(save).0.unwrap()
    }

    fn files(&self) -> String {
        self.scratch.sh(SHOW).stdout.replace("src/", "").replace('\n', " ")
    }
}

#[test]
fn removing_again_finishes_after_a_kill() {
    let case = Case::new();
    for at in 0..case.operations() {
        case.publish();
        assert!(case.remove(move |step| if step == at { kill() } else { Ok(()) }).0.is_none());
        assert!(matches!(case.remove(|_| Ok(())).0, Some(Published::Done { .. })), "at {at}");
        assert_eq!(case.files(), "b:b log:top log:1 log:2 log:later ", "at {at}");
    }
}

#[test]
fn a_save_of_another_line_is_kept_and_all_of_the_work_goes() {
    let case = Case::new();
    for at in 0..case.operations() {
        assert!(matches!(case.remove_with_save(at, "top", "mine"), Published::Done { .. }), "at {at}");
        assert_eq!(case.files(), "b:b log:mine log:1 log:2 log:later ", "at {at}");
    }
}

#[test]
fn after_a_save_of_the_works_own_line_all_of_the_work_stays() {
    let case = Case::new();
    let mut refusals = 0;
    for at in 0..case.operations() {
        // A save that comes too late finds no such line.
        let expected = match case.remove_with_save(at, "work", "mine") {
            Published::Done { .. } => "b:b log:top log:1 log:2 log:later ",
            Published::Conflicts(_) => {
                refusals += 1;
                "added:work log:top log:1 log:2 log:mine log:later z:b "
            }
        };
        assert_eq!(case.files(), expected, "at {at}");
    }
    assert!(refusals > 5);
}

#[test]
fn a_file_that_has_lost_the_work_and_is_edited_after_a_kill_is_left_alone() {
    let case = Case::new();
    let mut edits = 0;
    for at in 0..case.operations() {
        case.publish();
        case.remove(move |step| if step == at { kill() } else { Ok(()) });
        // For a moment the old file is still there under its staged name.
        if case.files().contains("work") {
            case.remove(|_| Ok(()));
            continue;
        }
        edits += 1;
        case.scratch.sh("sed -i 's/later/work/' src/log");
        assert!(matches!(case.remove(|_| Ok(())).0, Some(Published::Done { .. })), "at {at}");
        assert_eq!(case.files(), "b:b log:top log:1 log:2 log:work ", "at {at}");
    }
    assert!(edits > 0);
}

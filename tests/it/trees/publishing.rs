//! Publishing is interrupted at each of its writes in turn: by an error, by a kill, and by a person's save.

use std::fs::{self, File};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use nexus::internals::sys::{Disk, RealDisk};
use nexus::internals::workspace::{Change, ConflictKind, Overwrite, Published};
use uuid::Uuid;

use super::layer::{claim, repository, workspace, workspace_on};
use crate::support::Scratch;

/// Calls `before` with the number of each operation, counted from 0. It skips the syncs, which are slow.
pub struct Hooked<F> {
    count: AtomicUsize,
    before: F,
}

impl<F: Fn(usize) -> io::Result<()>> Hooked<F> {
    pub fn new(before: F) -> Self {
        Self { count: AtomicUsize::new(0), before }
    }

    pub fn operations(&self) -> usize {
        self.count.load(Ordering::SeqCst)
    }

    fn step(&self) -> io::Result<&RealDisk> {
        (self.before)(self.count.fetch_add(1, Ordering::SeqCst)).map(|()| &RealDisk)
    }
}

impl<F: Fn(usize) -> io::Result<()> + Send + Sync> Disk for Hooked<F> {
    fn create_folder(&self, path: &Path) -> io::Result<()> {
        self.step()?.create_folder(path)
    }
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.step()?.rename(from, to)
    }
    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.step()?.remove_file(path)
    }
    fn copy_file(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.step()?.copy_file(from, to)
    }
    fn exchange(&self, first: &Path, second: &Path) -> io::Result<()> {
        self.step()?.exchange(first, second)
    }
    fn rename_to_new(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.step()?.rename_to_new(from, to)
    }
    fn sync_files(&self, _: &[PathBuf], _: &Path) -> io::Result<()> {
        self.step().map(drop)
    }
    fn sync_file(&self, _: &Path, _: &File) -> io::Result<()> {
        Ok(())
    }
    fn sync_folder(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }
}

const SHOW: &str = "find src -type f | sort | xargs grep ''";
const PUBLISHED: &str = "src/a:worker\nsrc/new/c:worker\n";

/// Finished work that edits `src/a`, deletes `src/b` and adds `src/new/c`.
struct Case {
    scratch: Scratch,
    id: Uuid,
    change: Change,
}

impl Case {
    fn new() -> Self {
        let scratch = repository();
        let id = Uuid::new_v4();
        let workspace = workspace(&scratch);
        let tree = claim(&workspace, id);
        scratch.sh(&format!("cd '{}/src'; rm b; mkdir new; echo worker | tee a > new/c", tree.display()));
        let change = workspace.work(id).finish().unwrap();
        Self { scratch, id, change }
    }

    fn reset(&self) {
        self.scratch.sh("rm -rf src .git/nexus/attempts/*/replaced.json; git checkout -q src");
    }

    /// `None` if `before` killed it. Also gives the number of operations.
    fn publish(
        &self,
        before: impl Fn(usize) -> io::Result<()> + Send + Sync + 'static,
    ) -> (Option<nexus::internals::error::Result<Published>>, usize) {
        let disk = Arc::new(Hooked::new(before));
        let workspace = workspace_on(&self.scratch, disk.clone());
        let published =
            catch_unwind(AssertUnwindSafe(|| workspace.work(self.id).publish(&self.change, Overwrite::Never)));
        (published.ok(), disk.operations())
    }

    fn publish_calmly(&self) -> Published {
        self.publish(|_| Ok(())).0.unwrap().unwrap()
    }
}

pub fn kill() -> ! {
    std::panic::resume_unwind(Box::new("killed"))
}

#[test]
fn an_error_is_reported_as_one_and_publishing_again_finishes_after_an_error_or_a_kill() {
    let case = Case::new();
    let (_, operations) = case.publish(|_| Ok(()));
    assert!(operations >= 10);
    for at in 0..operations {
        case.reset();
        let (failed, _) =
            case.publish(move |step| if step == at { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) });
        assert_eq!(failed.unwrap().unwrap_err().code(), "io", "at {at}");
        assert!(matches!(case.publish_calmly(), Published::Done { .. }), "at {at}");
        assert_eq!(case.scratch.sh(SHOW).stdout, PUBLISHED, "at {at}");

        case.reset();
        assert!(case.publish(move |step| if step == at { kill() } else { Ok(()) }).0.is_none());
        assert!(matches!(case.publish_calmly(), Published::Done { .. }), "at {at}");
        assert_eq!(case.scratch.sh(SHOW).stdout, PUBLISHED, "at {at}");
    }
}

#[test]
fn what_a_person_does_to_a_published_file_after_a_kill_stands() {
    let case = Case::new();
    let (_, operations) = case.publish(|_| Ok(()));
    for at in 0..operations {
        for (action, proof) in [("chmod 600 src/a", "ls -l src/a | grep -e -rw-------"), ("rm src/a", "[ ! -e src/a ]")]
        {
            case.reset();
            case.publish(move |step| if step == at { kill() } else { Ok(()) });
            case.scratch.sh(action);
            let _ = case.publish_calmly();
            case.scratch.sh(&format!("{proof} || {{ echo '{action} at {at} was undone'; exit 1; }}"));
        }
    }
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_save_at_any_moment_stays_in_the_project_even_if_publishing_is_killed_just_after() {
    let case = Case::new();
    let (_, operations) = case.publish(|_| Ok(()));
    for path in ["src/a", "src/b", "src/new/c"] {
        for (at, killed_after) in (0..operations).flat_map(|at| [(at, 1), (at, usize::MAX)]) {
            case.reset();
            let file = case.scratch.path(path);
            case.publish(move |step| {
                if step == at {
                    fs::create_dir_all(file.parent().unwrap())?;
                    fs::write(&file, "person\n")?;
                }
                if step.checked_sub(at) == Some(killed_after) { kill() } else { Ok(()) }
            });
            let Published::Conflicts(conflicts) = case.publish_calmly() else { panic!("{path} at {at}") };
            let kind = if path == "src/new/c" { ConflictKind::Added } else { ConflictKind::Edited };
            assert_eq!(Vec::from_iter(conflicts.iter().map(|it| (it.path.as_str(), it.kind))), [(path, kind)]);
            assert_eq!(case.scratch.read(path), "person\n", "at {at}");
            assert!(!case.scratch.sh(SHOW).stdout.contains(".nexus"), "{path} at {at}");
        }
    }
}

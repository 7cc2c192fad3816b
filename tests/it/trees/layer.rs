//! The change record and the trees, through the library.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use nexus::internals::plan::{RunId, Task};
use nexus::internals::sys::{Confinement, Disk, RealDisk};
use nexus::internals::workspace::{
    Change, Earlier, Launch, NewAttempt, Overwrite, Published, PutBack, TreeMarker, Workspace,
};
use serde_json::json;
use uuid::Uuid;

use crate::support::Scratch;

pub fn workspace_on(scratch: &Scratch, disk: Arc<dyn Disk>) -> Workspace {
    Workspace::open(&scratch.root, PathBuf::new(), disk).unwrap().with_trees_in(scratch.outside("trees"))
}

pub fn workspace(scratch: &Scratch) -> Workspace {
    workspace_on(scratch, Arc::new(RealDisk))
}

pub fn run() -> RunId {
    "r".parse().unwrap()
}

/// Its scope is `src`.
pub fn task() -> Task {
    let task = json!({
        "id": "a", "objective": "", "acceptance": [], "dependsOn": [], "scope": ["src"], "artifacts": [], "resources": [],
        "resourceHashes": {}, "checks": [], "maxAttempts": 1, "deadlineMs": 1, "idempotent": true, "authorizations": [],
    });
    serde_json::from_value(task).unwrap()
}

pub fn repository() -> Scratch {
    let scratch = Scratch::new();
    scratch.sh("mkdir -p src .bmad-plus/nexus; echo '*' > .bmad-plus/nexus/.gitignore; echo '*.log' > .gitignore");
    scratch.sh("for file in src/a src/b other; do echo $file > $file; done");
    scratch.git_init();
    scratch
}

/// Begins a private attempt in a tree that outlives the call, and gives the tree's folder.
pub fn claim(workspace: &Workspace, id: Uuid) -> PathBuf {
    let new = NewAttempt { run: &run(), task: &task(), id, earlier: None, undone: None, aside: &Default::default() };
    workspace.claimed_tree(&new).unwrap()
}

/// Each changed file, as `PATH: BEFORE -> AFTER`.
pub fn texts(workspace: &Workspace, change: &Change) -> Vec<String> {
    let mut lines = Vec::new();
    for (path, file) in &change.files {
        let [before, after] = [file.before, file.after].map(|version| match version {
            Some(version) => String::from_utf8(workspace.content(&version, path, u64::MAX).unwrap().unwrap()).unwrap(),
            None => "none".into(),
        });
        lines.push(format!("{path}: {} -> {}", before.trim_end_matches('\n'), after.trim_end_matches('\n')));
    }
    lines
}

#[test]
fn a_claimed_tree_finds_its_project_and_widening_publishes_the_kept_edits() {
    let scratch = repository();
    let id = Uuid::new_v4();
    let directory = claim(&workspace(&scratch), id);
    let marker = TreeMarker::around(&directory.join("src")).unwrap();
    assert_eq!((&marker.project, &marker.directory), (&scratch.root, &directory));
    assert_eq!(marker.attempt.unwrap().2, id);
    assert!(TreeMarker::around(&scratch.root).is_none());
    scratch.sh(&format!("cd '{}'; echo 1 > src/a; echo 2 > other", directory.display()));
    assert_eq!(scratch.sh("git status -s; git clean -qfdx").stdout, "");

    let workspace = workspace(&scratch);
    let work = workspace.work(id);
    assert_eq!(work.directory().unwrap().as_ref(), Some(&directory));
    let change = work.finish().unwrap();
    assert!(!directory.exists());
    let publish = |change| assert!(matches!(work.publish(&change, Overwrite::Never), Ok(Published::Done { .. })));
    publish(change.within(|path| task().may_write(path)));
    assert_eq!(scratch.sh("cat src/a other").stdout, "1\nother\n");
    publish(change.within(|_| true));
    assert_eq!(scratch.sh("cat src/a other").stdout, "1\n2\n");
    assert!(matches!(work.unpublish(&change), Ok(Published::Done { .. })));
    assert_eq!(scratch.sh("git status -s").stdout, "");
}

/// Refuses to make anything in `.git`, as an assistant's sandbox does.
struct Sandboxed;

impl Disk for Sandboxed {
    fn create_folder(&self, path: &Path) -> std::io::Result<()> {
        if path.iter().any(|name| name == ".git") {
            return Err(std::io::ErrorKind::ReadOnlyFilesystem.into());
        }
        fs::create_dir(path)
    }
}

#[test]
fn work_that_was_begun_where_git_is_read_only_can_be_finished_outside() {
    let scratch = repository();
    scratch.write("src/a", "uncommitted\n");
    let id = Uuid::new_v4();
    let directory = claim(&workspace_on(&scratch, Arc::new(Sandboxed)), id);
    assert!(!scratch.path(".git/nexus").exists());
    fs::write(directory.join("src/a"), "1\n").unwrap();

    let workspace = workspace(&scratch);
    workspace.work(id).finish().unwrap();
    scratch.sh("git clean -qffdx");
    assert_eq!(texts(&workspace, &workspace.work(id).change().unwrap()), ["src/a: uncommitted -> 1"]);
}

#[test]
fn a_checks_tree_has_the_chosen_paths_put_back_and_newer_than_any_build() {
    let scratch = repository();
    scratch.sh("echo draft > draft; echo kept > kept");
    let workspace = workspace(&scratch);
    let wide = Task { scope: ["src", "draft", "kept"].map(|path| path.parse().unwrap()).into(), ..task() };
    let neighbour = workspace.work(Uuid::new_v4());
    neighbour.begin_in_place(&run(), &wide).unwrap();
    scratch.sh("for file in src/a src/b src/new draft kept other; do echo broken > $file; done; touch -t 200101010000 built.log");
    let kept = neighbour.change().unwrap().files["kept"].before.map(|version| version.entry);
    let kept = BTreeMap::from([("kept".to_owned(), kept)]);
    let head = workspace.git().unwrap().head().unwrap();
    let put_back = [
        PutBack { paths: ["src/a", "src/new", "draft"].map(String::from).into(), to: Earlier::Attempt(&neighbour) },
        PutBack { paths: vec!["other".into()], to: Earlier::Commit(&head) },
        PutBack { paths: vec!["kept".into()], to: Earlier::Contents(&kept) },
    ];
    scratch.sh("touch -t 200001010000 src/* draft kept other");
    let tree = workspace.checks_tree(&task(), &put_back, &Change::default(), Confinement::None, |_| Ok(())).unwrap();
    let look = "cat src/* draft kept other; find src/* draft kept other ! -newer built.log";
    let seen = scratch.sh(&format!("cd '{}'; {look}", tree.directory().display())).stdout;
    assert_eq!(seen, "src/a\nbroken\ndraft\nkept\nother\nsrc/b\n");
}

#[test]
fn a_tree_with_uncollected_work_is_neither_used_again_nor_cleared_away() {
    let scratch = repository();
    let workspace = workspace(&scratch);
    let begin = |id| {
        let new =
            NewAttempt { run: &run(), task: &task(), id, earlier: None, undone: None, aside: &Default::default() };
        workspace.worker_tree(&new, Confinement::None, |_| Ok(())).unwrap().directory()
    };
    let id = Uuid::new_v4();
    let directory = begin(id);
    // The same size, and within a moment of the copy.
    fs::write(directory.join("src/a"), "SRC/A\n").unwrap();
    workspace.clear_idle_trees(std::time::Duration::ZERO);
    assert_ne!(begin(Uuid::new_v4()), directory);
    assert_eq!(texts(&workspace, &workspace.work(id).finish().unwrap()), ["src/a: src/a -> SRC/A"]);
    workspace.clear_idle_trees(std::time::Duration::ZERO);
    assert!(!directory.exists());
}

#[test]
fn a_tree_is_shown_more_plainly_where_overlays_are_refused() {
    let scratch = repository();
    scratch.sh("mkdir many.log; cd many.log; touch $(seq 600)");
    let workspace = workspace(&scratch);
    let prepare = |enter: fn(&nexus::internals::sys::TreeAccess) -> nexus::internals::error::Result<PathBuf>| {
        workspace.checks_tree(&task(), &[], &Change::default(), Confinement::Namespaces, enter).unwrap()
    };
    let overlaid = prepare(|access| Ok(access.tree.clone()));
    assert!(!overlaid.guard.join("many.log/1").exists() && !overlaid.is_disturbed());
    crate::support::until("the write is seen", || {
        scratch.write("many.log/1", "rebuilt");
        overlaid.is_disturbed()
    });
    let copied = prepare(|access| match access.overlays.as_slice() {
        [] => Ok(access.tree.clone()),
        _ => Err(nexus::internals::error::Error::unavailable("refused")),
    });
    assert!(copied.is_bound() && copied.guard.join("many.log/1").exists());
}

#[test]
fn a_program_and_its_prompt_are_pointed_at_the_tree() {
    let scratch = repository();
    let workspace = workspace(&scratch);
    let tree = workspace.checks_tree(&task(), &[], &Change::default(), Confinement::None, |_| Ok(())).unwrap();
    let [in_project, in_tree] = [&scratch.root, &tree.directory()].map(|root| root.join("src").display().to_string());
    let mut cwd = scratch.root.clone();
    let mut args = vec![in_project.clone()];
    let mut env = Default::default();
    let mut prompt = format!("Write {in_project}/a.").into_bytes();
    let launch = Launch {
        program: &mut scratch.outside("venv/bin/python"),
        args: &mut args,
        cwd: &mut cwd,
        env: &mut env,
        pass_env: &mut Vec::new(),
        prompt: Some(&mut prompt),
    };
    tree.redirect(launch).unwrap();
    assert_eq!(cwd, tree.directory());
    assert_eq!(args, [in_tree.as_str()]);
    // `.ci/projects` shows that Python obeys this module.
    let module = fs::read_to_string(Path::new(&env["PYTHONPATH"]).join("sitecustomize.py")).unwrap();
    assert!(module.contains(&format!("PROJECT, TREE = {}", serde_json::json!([scratch.root, cwd]))), "{module}");
    assert_eq!(prompt, format!("Write {in_tree}/a.").into_bytes());
}

/// Rewrites, deletes and changes the kind of the files in `src` until `done` is set.
fn churn(src: &Path, done: &AtomicBool) {
    for round in 0_usize.. {
        if done.load(Ordering::SeqCst) {
            return;
        }
        let place = src.join((round % 7).to_string());
        let _ = fs::remove_file(&place);
        let _ = fs::remove_dir(&place);
        match round % 5 {
            0 => fs::create_dir(&place).unwrap(),
            1 => std::os::unix::fs::symlink("a", &place).unwrap(),
            2 => {}
            _ => fs::write(&place, round.to_string()).unwrap(),
        }
        fs::write(src.join("a"), round.to_string().repeat(round % 1000)).unwrap();
    }
}

#[test]
fn a_copy_taken_while_a_person_edits_has_what_was_copied_as_its_base() {
    let scratch = repository();
    let workspace = workspace(&scratch);
    let attempt = || {
        let new = NewAttempt {
            run: &run(),
            task: &task(),
            id: Uuid::new_v4(),
            earlier: None,
            undone: None,
            aside: &Default::default(),
        };
        let file = workspace.worker_tree(&new, Confinement::None, |_| Ok(()))?.directory().join("src/a");
        let copied = fs::read(&file).unwrap_or_default();
        let _ = fs::write(&file, "worker");
        Ok::<_, nexus::internals::error::Error>((copied, workspace.work(new.id).finish()?))
    };
    let done = AtomicBool::new(false);
    let attempts = std::thread::scope(|scope| {
        scope.spawn(|| churn(&scratch.path("src"), &done));
        let attempts = Vec::from_iter((0..30).map(|_| attempt()));
        done.store(true, Ordering::SeqCst);
        attempts
    });
    for (copied, change) in attempts.into_iter().map(Result::unwrap) {
        assert_eq!(Vec::from_iter(change.files.keys()), ["src/a"]);
        assert_eq!(
            workspace.content(&change.files["src/a"].before.unwrap(), "src/a", u64::MAX).unwrap().unwrap(),
            copied
        );
    }
}

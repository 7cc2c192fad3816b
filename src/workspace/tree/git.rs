//! Giving a tree a git of its own, which borrows the objects of the project's.
//!
//! It has copies of the project's HEAD, branches, index and settings, so `git status` says what it says in the
//! project. Commits, stashes and resets stay in the tree. No git process is needed to make it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::error::{Doing, Result};
use crate::sys::{self, Stamp};
use crate::workspace::git::GitFolders;
use crate::workspace::source::{below, names_in};

/// They come last in the file, so they overrule the project's.
///
/// The index describes files with other inodes and change times. Their sizes and modification times are the
/// same, so git need not read them all if it compares only those.
const SETTINGS: &str = "
[core]
\tcheckStat = minimal
\ttrustctime = false
\tfsmonitor = false
[gc]
\tauto = 0
[maintenance]
\tauto = false
";

/// Does this for the repository or submodule at `folder`, a path from both `project` and `tree`.
/// `original` is where the tree's programs can reach `project`.
/// Returns the folder of objects that it borrows, if that is inside `project`, as a path from there.
pub(super) fn create_own(project: &Path, original: &Path, tree: &Path, folder: &str) -> Result<Option<PathBuf>> {
    let found = GitFolders::find(&below(project, folder));
    let Some(from) = found.filter(|folders| folders.common.join("objects").is_dir()) else { return Ok(None) };
    let objects = from.common.join("objects");
    let inside = objects.strip_prefix(project).ok().map(Path::to_owned);
    let to = below(tree, folder).join(".git");
    // A tree inside the project is moved with it, so it names the project by a path from its own objects.
    let way_to_project = match to.join("objects").strip_prefix(project) {
        Ok(own_objects) => PathBuf::from("../".repeat(own_objects.components().count())),
        Err(_) => original.to_owned(),
    };
    let reachable = inside.as_ref().map_or(objects, |inside| way_to_project.join(inside));
    create(&from, &reachable, &to).doing("create", &to)?;
    Ok(inside)
}

fn create(from: &GitFolders, objects: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to.join("objects/info"))?;
    fs::write(to.join("objects/info/alternates"), [objects.as_os_str().as_encoded_bytes(), b"\n"].concat())?;

    let mut config = sys::if_present(fs::read(from.common.join("config")))?.unwrap_or_default();
    config.push(b'\n');
    config.extend(sys::if_present(fs::read(from.own.join("config.worktree")))?.unwrap_or_default());
    let kept = config.split_inclusive(|&byte| byte == b'\n').filter(|line| !says_where_the_work_tree_is(line));
    fs::write(to.join("config"), Vec::from_iter(kept.chain([SETTINGS.as_bytes()])).concat())?;

    fs::create_dir(to.join("refs"))?;
    // Loose references come first: `git pack-refs` writes the packed ones before it deletes those.
    for name in ["refs", "packed-refs", "reftable", "shallow", "info"] {
        copy(&from.common.join(name), &to.join(name))?;
    }
    // The project's stashes are its owner's business.
    sys::if_present(fs::remove_file(to.join("refs/stash")))?;
    let shared_indexes = names_in(&from.own)?.into_iter().filter(|name| name.starts_with("sharedindex."));
    for name in shared_indexes.chain(["HEAD".to_owned(), "index".to_owned()]) {
        copy(&from.own.join(&name), &to.join(&name))?;
    }
    if from.own != from.common {
        copy(&from.own.join("info"), &to.join("info"))?;
        if from.own.join("reftable").is_dir() {
            copy_head_between_tables(from, to)?;
        }
    }
    Ok(())
}

/// Without `core.worktree` and `core.bare`, the work tree is the folder around `.git`.
fn says_where_the_work_tree_is(line: &[u8]) -> bool {
    let key = line.split(|&byte| byte == b'=').next().unwrap_or_default().trim_ascii();
    key.eq_ignore_ascii_case(b"worktree") || key.eq_ignore_ascii_case(b"bare")
}

/// Copies a file or a folder, if it is there. git trusts an index by its modification time, so that is kept.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let Some(metadata) = sys::if_present(fs::metadata(from))? else { return Ok(()) };
    if metadata.is_dir() {
        fs::create_dir_all(to)?;
        for name in sys::if_present(names_in(from))?.unwrap_or_default().iter().filter(|name| !name.ends_with(".lock"))
        {
            copy(&below(from, name), &below(to, name))?;
        }
    } else if metadata.is_file() && sys::if_present(fs::copy(from, to))?.is_some() {
        sys::set_modified(to, Stamp::of(&metadata).modified)?;
    }
    Ok(())
}

/// With the reftable format, a linked worktree's HEAD is in a table of its own, which only git can read.
fn copy_head_between_tables(from: &GitFolders, to: &Path) -> io::Result<()> {
    let git = |folder: &Path, args: &[&str]| {
        let output = std::process::Command::new("git").arg("--git-dir").arg(folder).args(args).output()?;
        Ok::<_, io::Error>(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    let branch = git(&from.own, &["symbolic-ref", "-q", "HEAD"])?;
    if !branch.is_empty() {
        return git(to, &["symbolic-ref", "HEAD", &branch]).map(drop);
    }
    // Until the tree is entered, the path in its list of alternates may lead nowhere, so git is given the real one.
    let commit = git(&from.own, &["rev-parse", "HEAD"])?;
    let mut detach = std::process::Command::new("git");
    detach.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", from.common.join("objects")).arg("--git-dir").arg(to);
    detach.args(["update-ref", "--no-deref", "HEAD", &commit]).output().map(drop)
}

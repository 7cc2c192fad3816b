//! What Quick Flow may write when the operator does not say. The whole project cannot be a scope.

use std::io;
use std::path::Path;

use crate::error::{Doing, Result};
use crate::plan::RelPath;

/// Where code goes in a project that has none yet.
const CUSTOMARY_FOLDERS: [&str; 2] = ["src", "tests"];

/// The project's top-level entries that are not hidden, ignored or BMAD's, without the `protected` paths.
pub(super) fn default_scope(project: &Path, protected: &[RelPath]) -> Result<Vec<RelPath>> {
    let mut scope = Vec::new();
    add_entries(project, &RelPath::root(), protected, &mut scope)?;
    if scope.is_empty() {
        scope.extend(CUSTOMARY_FOLDERS.map(|name| RelPath::root().join(name)));
    }
    scope.sort();
    Ok(scope)
}

/// Adds the entries of `folder` to `scope`. One that holds a protected path is replaced by its other entries.
fn add_entries(project: &Path, folder: &RelPath, protected: &[RelPath], scope: &mut Vec<RelPath>) -> Result<()> {
    let mut walk = ignore::WalkBuilder::new(project.join(folder));
    // Only `.gitignore` files count, so that the plan is the same for everyone who has the project.
    walk.max_depth(Some(1)).ignore(false).git_global(false).git_exclude(false).require_git(false);
    // The first entry is the folder itself. With `min_depth` in place of `skip`, its `.gitignore` would go unread.
    for entry in walk.build().skip(1) {
        let entry = entry.map_err(io::Error::other).doing("list", folder)?;
        // A plan can name neither a link nor a file whose name is not portable.
        let Some(name) = entry.file_name().to_str() else { continue };
        let Ok(path) = format!("{folder}/{name}").parse::<RelPath>() else { continue };
        if entry.path_is_symlink() || name == "_bmad" || protected.contains(&path) {
            continue;
        }
        if protected.iter().any(|protected| path.covers(protected.as_str())) {
            add_entries(project, &path, protected, scope)?;
        } else {
            scope.push(path);
        }
    }
    Ok(())
}

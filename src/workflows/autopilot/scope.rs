//! What Quick Flow may write, unless the operator says. The whole project cannot be a scope.

use std::path::Path;

use crate::error::{Doing, Result};
use crate::plan::RelPath;

/// Where code goes in a project that has none.
const CUSTOMARY: [&str; 2] = ["src", "tests"];

/// The project's top-level entries that are not hidden, ignored or BMAD's, less the paths in `kept`.
pub(super) fn default(project: &Path, kept: &[RelPath]) -> Result<Vec<RelPath>> {
    let mut scope = entries(project, &RelPath::root(), kept)?;
    if scope.is_empty() {
        scope.extend(CUSTOMARY.map(|name| RelPath::root().join(name)));
    }
    scope.sort();
    Ok(scope)
}

fn entries(project: &Path, folder: &RelPath, kept: &[RelPath]) -> Result<Vec<RelPath>> {
    let mut walk = ignore::WalkBuilder::new(project.join(folder));
    walk.max_depth(Some(1)).ignore(false).git_global(false).git_exclude(false).require_git(false);
    let mut found = Vec::new();
    // The first is the folder itself. With min_depth, its .gitignore would go unread.
    for entry in walk.build().skip(1) {
        let entry = entry.map_err(std::io::Error::other).doing("list", folder)?;
        let name = entry.file_name().to_str().filter(|name| *name != "_bmad" && !entry.path_is_symlink());
        let Some(path) = name.and_then(|name| format!("{folder}/{name}").parse::<RelPath>().ok()) else { continue };
        if kept.contains(&path) {
            continue;
        }
        match kept.iter().any(|kept| path.covers(kept.as_str())) {
            true => found.extend(entries(project, &path, kept)?),
            false => found.push(path),
        }
    }
    Ok(found)
}

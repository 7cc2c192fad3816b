//! What `git status` says of the whole work tree.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::thread;

use super::{Git, pathspec, records, unexpected};
use crate::error::Result;
use crate::sys;

/// The work tree as git sees it now. Paths are from the project.
#[derive(Default)]
pub struct TreeStatus {
    /// This is `None` before the first commit.
    pub head: Option<String>,
    /// The tracked files that may differ from `head`.
    pub(in crate::workspace) dirty: BTreeSet<String>,
    pub untracked: BTreeSet<String>,
}

impl Git {
    pub fn status(&self) -> Result<TreeStatus> {
        thread::scope(|scope| {
            let tracked = scope.spawn(|| self.tracked());
            let above = scope.spawn(|| self.status_above_project());
            let inside = self.run_status("--untracked-files=all", pathspec("literal", &sys::child(&self.prefix, ".")));

            let mut status = TreeStatus::default();
            self.parse_status(&inside?, &mut status)?;
            self.parse_status(&above.join().expect("asking git does not panic")?, &mut status)?;
            let tracked = tracked.join().expect("asking git does not panic")?;
            status.dirty.extend(tracked.hidden_from_status().map(|path| self.project_path(&path)));
            Ok(status)
        })
    }

    /// Here an untracked folder is named and not entered, because the work tree may be a whole home folder.
    fn status_above_project(&self) -> Result<Vec<u8>> {
        if self.prefix.is_empty() {
            return Ok(Vec::new());
        }
        self.run_status("--untracked-files=normal", pathspec("exclude,literal", &self.prefix))
    }

    fn run_status(&self, untracked_option: &str, paths: OsString) -> Result<Vec<u8>> {
        let mut args = vec!["status", "-z", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames"];
        args.extend(["--ignore-submodules=untracked", untracked_option, "--"]);
        self.ask(args.into_iter().map(OsString::from).chain([paths]))
    }

    fn parse_status(&self, output: &[u8], status: &mut TreeStatus) -> Result<()> {
        for record in records(output) {
            let path_after = |fields: usize| match record.splitn(fields + 1, ' ').nth(fields) {
                Some(path) => Ok(self.project_path(path)),
                None => Err(unexpected(&record)),
            };
            if record.starts_with("1 ") {
                status.dirty.insert(path_after(8)?);
            } else if record.starts_with("u ") {
                status.dirty.insert(path_after(10)?);
            } else if record.starts_with("? ") {
                let path = path_after(1)?;
                // A path of only `../` is an untracked folder that holds the project itself.
                if !path.trim_start_matches("../").is_empty() {
                    status.untracked.insert(path);
                }
            } else if let Some(id) = record.strip_prefix("# branch.oid ") {
                if id != "(initial)" {
                    status.head = Some(id.to_owned());
                }
            } else if !record.starts_with("# ") {
                return Err(unexpected(&record));
            }
        }
        Ok(())
    }
}

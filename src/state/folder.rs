//! Where things are in the state folder, and the rule that none of its folders is a symbolic link.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Doing, Error, Result};
use crate::plan::{RunId, STATE_FOLDER};
use crate::sys::{self, Disk};

/// The trees that hosts have claimed are left to the project's own settings.
const PRETTIER_SETTINGS: &str = r#"{
  "overrides": [
    {
      "files": ["**/*", "**/.*"],
      "excludeFiles": "trees/**",
      "options": { "parser": "markdown", "requirePragma": true }
    }
  ]
}
"#;

/// The files and folders of one run. Each is named `runs/<id>.<extension>`.
#[derive(Clone, Copy)]
pub(super) enum Part {
    RunFile,
    Pieces,
    Evidence,
    /// The run file as it was before it was converted from version 1.
    Version1,
    /// The run file as it was before it was converted from version 2.
    Version2,
    /// The run file of a run that is being deleted.
    Removed,
}

impl Part {
    fn extension(self) -> &'static str {
        match self {
            Self::RunFile => "json",
            Self::Pieces => "pieces",
            Self::Evidence => "evidence",
            Self::Version1 => "json.v1",
            Self::Version2 => "json.v2",
            Self::Removed => "removed",
        }
    }
}

/// A project's `.bmad-plus/nexus`, which need not exist yet.
#[derive(Clone)]
pub(super) struct StateFolder(PathBuf);

impl StateFolder {
    pub fn of(project: &Path) -> Self {
        Self(project.join(STATE_FOLDER))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// `.bmad-plus`, which other tools use too.
    pub fn parent(&self) -> &Path {
        self.0.parent().expect("the state folder is two levels below the project")
    }

    pub fn runs(&self) -> PathBuf {
        self.0.join("runs")
    }

    pub fn part(&self, id: &RunId, part: Part) -> PathBuf {
        self.runs().join(format!("{id}.{}", part.extension()))
    }

    pub fn has_run(&self, id: &RunId) -> bool {
        fs::symlink_metadata(self.part(id, Part::RunFile)).is_ok()
    }

    /// The runs that have this part, sorted.
    pub fn ids_with(&self, part: Part) -> Result<Vec<RunId>> {
        let suffix = format!(".{}", part.extension());
        let mut ids = Vec::new();
        for entry in entries(&self.runs())? {
            if let Some(name) = entry.file_name().to_str()
                && let Some(stem) = name.strip_suffix(&suffix)
                && let Ok(id) = stem.parse()
            {
                ids.push(id);
            }
        }
        ids.sort();
        Ok(ids)
    }

    /// Returns whether it was not hidden before. `place` writes a file.
    pub fn hide_from_git(&self, place: impl FnOnce(&Path, &[u8]) -> Result<()>) -> Result<bool> {
        let gitignore = self.0.join(".gitignore");
        if gitignore.exists() {
            return Ok(false);
        }
        place(&gitignore, b"*\n")?;
        Ok(true)
    }

    /// Prettier reads no `.gitignore` but the project's own, so it would fault our JSON, or rewrite it and break
    /// its checksum. It leaves a file alone that lacks a pragma, except with its JSON parser.
    pub fn hide_from_prettier(&self) {
        let settings = self.0.join(".prettierrc");
        if !settings.exists() {
            // Only a format check depends on this, so a full disk is left for the next write to report.
            let _ = fs::write(settings, PRETTIER_SETTINGS);
        }
    }

    /// A repository can carry a link to anywhere, and nexus would write and delete files at its other end.
    pub fn refuse_links(&self) -> Result<()> {
        refuse_link(self.parent())?;
        refuse_link(&self.0)?;
        for entry in entries(&self.0)? {
            let path = entry.path();
            // Folders here have no extension. A link in place of a lock file is never followed,
            // and `recover-lock` must be able to clear it.
            let stands_for_a_folder = || path.extension().is_none() || path.is_dir();
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) && stands_for_a_folder() {
                return Err(linked(&path));
            }
        }
        Ok(())
    }

    /// The same rule for the folders that belong to one run.
    pub fn refuse_links_of(&self, id: &RunId) -> Result<()> {
        refuse_link(&self.part(id, Part::Pieces))?;
        refuse_link(&self.part(id, Part::Evidence))?;
        refuse_link(&self.0.join("live").join(id.as_str()))
    }
}

fn refuse_link(path: &Path) -> Result<()> {
    if path.is_symlink() { Err(linked(path)) } else { Ok(()) }
}

fn linked(path: &Path) -> Error {
    Error::unavailable(format!("{} is a symbolic link; nexus keeps its state only in real folders.", path.display()))
        .hint("Remove the link. If it leads to this project's state, move that folder into its place.")
}

/// What a folder holds. One that is missing holds nothing.
pub(super) fn entries(folder: &Path) -> Result<impl Iterator<Item = fs::DirEntry> + use<>> {
    let listing = sys::if_present(fs::read_dir(folder)).doing("list", folder)?;
    Ok(listing.into_iter().flatten().flatten())
}

/// Makes sure that the folder exists and would survive a power cut.
/// Nothing is put in a run's folders before this has returned, so one that holds anything needs no sync.
pub(super) fn ensure_durable(disk: &(dyn Disk + 'static), folder: &Path) -> Result<()> {
    if entries(folder)?.next().is_some() {
        return Ok(());
    }
    disk.ensure_folder(folder)?;
    disk.sync_parent(folder)
}

//! Which folders a view covers, and where their upper layers go.

use std::fs;
use std::path::{Path, PathBuf};

use super::{START, Work};
use crate::error::{Doing, Error, Result};
use crate::plan::STATE_FOLDER;
use crate::sys::{self, Layer, Overlay, flock};
use crate::workspace::Workspace;

/// An attempt has one view for its worker, and a fresh one for each verification.
#[derive(Clone, Copy)]
pub enum Stage {
    Worker,
    Checks,
}

impl Workspace {
    /// The work tree first, then git's common folder if that lies outside it.
    pub(super) fn covered_folders(&self) -> Result<Vec<PathBuf>> {
        let Some(git) = &self.git else { return Ok(vec![self.root.clone()]) };
        let common = &git.folders().ok_or_else(|| Error::unavailable("git cannot say where its folders are"))?.common;
        Ok(match git.top() {
            top if common.starts_with(top) => vec![top.to_owned()],
            top if top.starts_with(common) => {
                return Err(Error::unavailable("the work tree lies inside git's own folder"));
            }
            top => vec![top.to_owned(), common.clone()],
        })
    }

    /// Fails where a view would silently differ from the project: overlayfs shows no mount below its root.
    pub fn require_no_inner_mounts(&self) -> Result<()> {
        let mounts = fs::read("/proc/self/mountinfo").map_err(|_| Error::unavailable("they need Linux"))?;
        let covered = self.covered_folders()?;
        for line in String::from_utf8_lossy(&mounts).lines() {
            let point = line.split(' ').nth(4).unwrap_or_default();
            let point = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")]
                .into_iter()
                .fold(point.to_owned(), |point, (code, letter)| point.replace(code, letter));
            if covered.iter().any(|folder| Path::new(&point).starts_with(folder) && Path::new(&point) != folder) {
                return Err(Error::unavailable(format!("another file system is mounted at {point}")));
            }
        }
        Ok(())
    }
}

impl Work<'_> {
    fn stage(&self, stage: Stage) -> PathBuf {
        self.folder.join(match stage {
            Stage::Worker => "worker",
            Stage::Checks => "checks",
        })
    }

    /// The upper layer over the work tree.
    pub(super) fn upper(&self, stage: Stage) -> PathBuf {
        self.stage(stage).join("upper0")
    }

    /// Lays out an empty view.
    pub fn lay_out(&self, stage: Stage) -> Result<Overlay> {
        match stage {
            // An empty folder in place of lost work would pass for damaged work, and stop a retry.
            Stage::Checks if !self.has(START) => return Err(self.lost()),
            _ => self.clear(stage)?,
        }
        let layer = |(index, lower): (usize, PathBuf)| {
            let [upper, work] = ["upper", "work"].map(|part| self.stage(stage).join(format!("{part}{index}")));
            fs::create_dir_all(&work)
                .and_then(|()| super::seed::copy_folder(&lower, &upper))
                .doing("create", &upper)?;
            Ok(Layer { lower, upper, work })
        };
        Ok(Overlay {
            layers: self.workspace.covered_folders()?.into_iter().enumerate().map(layer).collect::<Result<_>>()?,
            read_only: self.workspace.root.join(STATE_FOLDER),
            hidden: self.workspace.private_root(),
        })
    }

    /// Lays out a view that is only to show whether views can be had.
    pub fn lay_out_trial(&self) -> Result<Overlay> {
        let overlay = self.lay_out(Stage::Worker)?;
        // overlayfs mounts without extended attributes too, but then cannot replace a folder.
        sys::mark_opaque(&self.folder).map_err(|_| Error::unavailable("the file system has no extended attributes"))?;
        Ok(overlay)
    }

    /// The guard that has a view mounted keeps its scratch folder locked.
    pub(super) fn is_mounted(&self) -> bool {
        [Stage::Worker, Stage::Checks]
            .into_iter()
            .any(|stage| flock::is_held(&self.stage(stage).join("work0")).unwrap_or(true))
    }

    /// Removes a view's layers, once nothing has it mounted.
    pub fn clear(&self, stage: Stage) -> Result<()> {
        let folder = self.stage(stage);
        sys::remove_tree(&folder).doing("remove", &folder)
    }
}

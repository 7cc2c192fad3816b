//! What the programs in a private tree may see and write. The workspace describes it, and the runner enforces it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Layer;

/// How this machine keeps a program from writing outside its private tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Confinement {
    /// A Linux mount namespace in which everything else is mounted read-only.
    Namespaces,
    /// Linux's Landlock, which needs no privilege but cannot change what a program sees.
    Landlock,
    /// macOS's `sandbox-exec`.
    SandboxExec,
    /// Programs may write wherever the user may.
    None,
}

/// One private tree, and how it is shown to the programs that work in it. Every path is absolute.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TreeAccess {
    /// The real path of the private copy of the work tree's top. It stays reachable there, even with `bind`.
    pub tree: PathBuf,
    /// The real work tree's top.
    pub project: PathBuf,
    /// Whether to show the tree at the project's own path. This needs [`Confinement::Namespaces`].
    pub bind: bool,
    /// Only with `bind`. Each `lower` is an ignored folder of the real project, and is mounted at its own path.
    /// An `upper` may be used again, but is never synced. Where overlayfs refuses one, entering the tree fails.
    pub overlays: Vec<Layer>,
    /// Only with `bind`. Real paths under the project that are still seen, read-only, at their own path.
    /// One that the tree lacks gets an empty file or folder there, to be mounted on.
    pub visible: Vec<PathBuf>,
    /// Only with `bind`. A real folder, and where to show it read-only.
    pub aliases: Vec<(PathBuf, PathBuf)>,
    /// Folders that are never writable, and that look empty under namespaces. They may hold the tree itself.
    /// Under Landlock, nothing new can be made directly in a folder above one, so keep them out of `/tmp`.
    pub hidden: Vec<PathBuf>,
    /// The task's own `writable`. A missing path is created as a folder, and one inside the project has no effect.
    pub writable: Vec<PathBuf>,
    /// The tree's own folder for builds that the project keeps outside itself. It may not exist.
    pub build_folder: Option<PathBuf>,
}

//! An attempt's work, as the differences between the project it began from and the view it left.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::ledger::Entry;
use crate::plan::RelPath;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Changes {
    /// A folder sorts before what is in it.
    pub paths: BTreeMap<String, Change>,
    pub dropped: Dropped,
}

/// What a worker wrote outside its paths.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Dropped {
    pub paths: Vec<String>,
    pub ignored: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Change {
    pub new: Node,
    /// The file that the project is known to have had there when the work began.
    pub base: Option<Entry>,
    /// It is not evidence.
    pub ignored: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Node {
    File { entry: Entry, mode: u32, modified: i64 },
    Link { entry: Entry, target: String },
    Folder { mode: u32 },
    NoFile,
    NoFolder,
}

impl Node {
    pub fn entry(&self) -> Option<Entry> {
        match self {
            Self::File { entry, .. } | Self::Link { entry, .. } => Some(*entry),
            _ => None,
        }
    }

    pub fn is_removal(&self) -> bool {
        matches!(self, Self::NoFile | Self::NoFolder)
    }
}

impl Change {
    /// Whether it adds, alters or deletes a file, and not only a folder.
    pub fn is_of_file(&self) -> bool {
        self.base.or(self.new.entry()).is_some()
    }
}

impl Changes {
    pub fn within<'p>(mut self, roots: impl IntoIterator<Item = &'p RelPath>) -> Self {
        let roots = Vec::from_iter(roots);
        self.paths.retain(|path, _| roots.iter().any(|root| root.covers(path)));
        self
    }

    /// Folders and build output alone are not worth a person's attention.
    pub fn matter(&self) -> bool {
        self.paths.values().any(|change| change.is_of_file() && !change.ignored)
    }
}

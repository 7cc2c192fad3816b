//! What a power cut may keep. Nothing is assumed of the order in which a file system writes:
//! each name may have any value that it has had since its folder was synced, whatever became
//! of the others, and a file that was not synced may be whole, cut short or empty, with any mode that it has had.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What a name leads to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Node {
    Folder { mode: u32 },
    File { bytes: Arc<[u8]>, mode: u32 },
    Link { target: PathBuf },
}

impl Node {
    pub fn at(path: &Path) -> Self {
        let metadata = fs::symlink_metadata(path).unwrap();
        let mode = metadata.permissions().mode() & 0o777;
        if metadata.is_dir() {
            Self::Folder { mode }
        } else if metadata.is_symlink() {
            Self::Link { target: fs::read_link(path).unwrap() }
        } else {
            Self::File { bytes: fs::read(path).unwrap().into(), mode }
        }
    }

    pub fn bytes(&self) -> Option<Arc<[u8]>> {
        if let Self::File { bytes, .. } = self { Some(bytes.clone()) } else { None }
    }

    fn create(&self, path: &Path) {
        match self {
            Self::Folder { .. } => fs::create_dir(path).unwrap(),
            Self::File { bytes, .. } => fs::write(path, bytes).unwrap(),
            Self::Link { target } => symlink(target, path).unwrap(),
        }
        if let Self::Folder { mode } | Self::File { mode, .. } = self {
            fs::set_permissions(path, Permissions::from_mode(*mode)).unwrap();
        }
    }
}

/// Files, folders and links, by their path in the project.
pub type Image = BTreeMap<PathBuf, Node>;

const LEDGER: &str = ".bmad-plus";

pub fn image_of(project: &Path) -> Image {
    image_of_folders(project, &[LEDGER])
}

pub fn image_of_folders(project: &Path, folders: &[&str]) -> Image {
    let mut image = Image::new();
    for top in folders.iter().map(|folder| project.join(folder)).filter(|top| top.exists()) {
        for path in super::tree(&top).into_iter().chain([top]) {
            image.insert(path.strip_prefix(project).unwrap().to_owned(), Node::at(&path));
        }
    }
    image
}

pub fn restore(project: &Path, image: &Image) {
    restore_folders(project, &[LEDGER], image);
}

pub fn restore_folders(project: &Path, folders: &[&str], image: &Image) {
    for folder in folders {
        nexus::internals::sys::remove_tree(&project.join(folder)).unwrap();
    }
    for (path, node) in image {
        node.create(&project.join(path));
    }
}

/// A position in [`Platter::inodes`]. `None` is a name that leads nowhere.
type Entry = Option<usize>;

#[derive(Clone, Default)]
pub struct Platter {
    /// What each file, folder or link may be. The last is what programs see.
    inodes: Vec<Vec<Node>>,
    /// What each name may stand for. The last is what programs see.
    names: BTreeMap<PathBuf, Vec<Entry>>,
}

impl Platter {
    pub fn holding(image: Image) -> Self {
        let mut platter = Self::default();
        for (path, node) in image {
            let entry = platter.new_inode(vec![node]);
            platter.names.insert(path, vec![entry]);
        }
        platter
    }

    fn new_inode(&mut self, states: Vec<Node>) -> Entry {
        self.inodes.push(states);
        Some(self.inodes.len() - 1)
    }

    fn seen(&self, path: &Path) -> Entry {
        *self.names.get(path)?.last()?
    }

    fn set(&mut self, path: &Path, entry: Entry) {
        self.names.entry(path.to_owned()).or_insert(vec![None]).push(entry);
    }

    pub fn read(&self, path: &Path) -> Option<Arc<[u8]>> {
        self.inodes[self.seen(path)?].last()?.bytes()
    }

    /// A link cannot be synced, so its target is taken to last as its name does.
    pub fn create(&mut self, path: &Path, node: Node) {
        let mut states = Vec::new();
        if let Node::File { bytes, mode } = &node {
            states.extend([0, bytes.len() / 2].map(|length| Node::File { bytes: bytes[..length].into(), mode: *mode }));
        }
        states.push(node);
        let entry = self.new_inode(states);
        self.set(path, entry);
    }

    pub fn set_mode(&mut self, path: &Path, new_mode: u32) {
        let inode = self.seen(path).expect("only what exists has a mode");
        let states = &mut self.inodes[inode];
        for mut state in states.clone() {
            if let Node::Folder { mode } | Node::File { mode, .. } = &mut state {
                *mode = new_mode;
            }
            states.retain(|other| *other != state);
            states.push(state);
        }
    }

    pub fn rename(&mut self, from: &Path, to: &Path) {
        self.set(to, self.seen(from));
        self.set(from, None);
    }

    pub fn exchange(&mut self, first: &Path, second: &Path) {
        let was_first = self.seen(first);
        self.set(first, self.seen(second));
        self.set(second, was_first);
    }

    pub fn remove(&mut self, path: &Path) {
        let within: Vec<_> = self.names.keys().filter(|name| name.starts_with(path)).cloned().collect();
        for name in within {
            self.set(&name, None);
        }
    }

    /// Settles a file's bytes and mode, or a folder's mode and the names in it.
    pub fn sync(&mut self, path: &Path) {
        if let Some(inode) = self.seen(path) {
            keep_last(&mut self.inodes[inode]);
        }
        for (name, values) in &mut self.names {
            if name.parent() == Some(path) {
                keep_last(values);
            }
        }
        self.names.retain(|_, values| values[..] != [None]);
    }

    /// What a power cut could leave now: every combination if there are few, and otherwise
    /// all lost, all kept, and each departure of a single name from those two.
    pub fn after_a_cut(&self) -> BTreeSet<Image> {
        let states = |entry: &Entry| match *entry {
            None => vec![None],
            Some(inode) => self.inodes[inode].iter().map(Some).collect(),
        };
        let mut options: Vec<Vec<_>> =
            self.names.values().map(|values| values.iter().flat_map(states).collect()).collect();
        // Nothing reads a temporary file, so it is enough to have one left over.
        for (name, values) in self.names.keys().zip(&mut options) {
            if is_temporary(name) {
                keep_last(values);
            }
        }

        let counts: Vec<_> = options.iter().map(Vec::len).collect();
        let varied = |base: Vec<usize>, name: usize| {
            (0..counts[name]).map(move |choice| [&base[..name], &[choice], &base[name + 1..]].concat())
        };
        let (lost, kept) = (vec![0; counts.len()], counts.iter().map(|count| count - 1).collect::<Vec<_>>());
        let open = (0..counts.len()).filter(|&name| counts[name] > 1);
        let choices: Vec<Vec<usize>> = match counts.iter().map(|&count| count as f64).product::<f64>() <= 64.0 {
            true => open.fold(vec![lost], |all, name| all.into_iter().flat_map(|base| varied(base, name)).collect()),
            false => open.flat_map(|name| varied(lost.clone(), name).chain(varied(kept.clone(), name))).collect(),
        };
        let image = |choice: Vec<usize>| {
            let mut image = Image::new();
            for ((name, values), chosen) in self.names.keys().zip(&options).zip(choice) {
                let folder = name.parent().unwrap();
                let is_in_a_folder = matches!(image.get(folder), Some(Node::Folder { .. }));
                if let Some(node) = values[chosen]
                    && (is_in_a_folder || folder == Path::new("") || folder == Path::new(".git"))
                {
                    image.insert(name.clone(), node.clone());
                }
            }
            image
        };
        choices.into_iter().map(image).collect()
    }
}

fn is_temporary(path: &Path) -> bool {
    let name = path.file_name().unwrap().to_string_lossy();
    let is_incoming_object = name.starts_with('.') && path.parent().unwrap().ends_with("objects");
    name.starts_with(".incoming") || name.ends_with(".partial") || is_incoming_object
}

fn keep_last<T>(values: &mut Vec<T>) {
    values.drain(..values.len() - 1);
}

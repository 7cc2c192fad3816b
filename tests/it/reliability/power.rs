//! What a power cut may keep. Nothing is assumed of the order in which a file system writes:
//! each name may have any value that it has had since its folder was synced, whatever became
//! of the others, and a file that was not synced may be whole, cut short or empty.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The files and folders (`None`) of a project's state, by their path in the project.
pub type Image = BTreeMap<PathBuf, Option<Arc<[u8]>>>;

pub fn image_of(project: &Path) -> Image {
    let top = project.join(".bmad-plus");
    let entry = |path: PathBuf| (path.strip_prefix(project).unwrap().to_owned(), fs::read(&path).ok().map(Arc::from));
    top.exists().then(|| top.clone()).into_iter().chain(super::tree(&top)).map(entry).collect()
}

pub fn restore(project: &Path, image: &Image) {
    nexus::internals::sys::remove_tree(&project.join(".bmad-plus")).unwrap();
    for (path, content) in image {
        match content {
            Some(bytes) => fs::write(project.join(path), bytes).unwrap(),
            None => fs::create_dir(project.join(path)).unwrap(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Entry {
    Absent,
    Folder,
    File(usize),
}

#[derive(Clone, Default)]
pub struct Platter {
    /// What each file may hold. The last is what was written.
    files: Vec<Vec<Arc<[u8]>>>,
    /// What each name may stand for. The last is what programs see.
    names: BTreeMap<PathBuf, Vec<Entry>>,
}

impl Platter {
    pub fn holding(image: Image) -> Self {
        let mut platter = Self::default();
        for (path, content) in image {
            let entry = content.map_or(Entry::Folder, |bytes| platter.new_file(vec![bytes]));
            platter.names.insert(path, vec![entry]);
        }
        platter
    }

    fn new_file(&mut self, contents: Vec<Arc<[u8]>>) -> Entry {
        self.files.push(contents);
        Entry::File(self.files.len() - 1)
    }

    fn seen(&self, path: &Path) -> Entry {
        self.names.get(path).map_or(Entry::Absent, |values| values[values.len() - 1])
    }

    fn set(&mut self, path: &Path, entry: Entry) {
        self.names.entry(path.to_owned()).or_insert(vec![Entry::Absent]).push(entry);
    }

    pub fn read(&self, path: &Path) -> Option<Arc<[u8]>> {
        if let Entry::File(file) = self.seen(path) { self.files[file].last().cloned() } else { None }
    }

    pub fn create_folder(&mut self, path: &Path) {
        self.set(path, Entry::Folder);
    }

    pub fn write(&mut self, path: &Path, bytes: &[u8]) {
        let file = self.new_file([0, bytes.len() / 2, bytes.len()].map(|length| bytes[..length].into()).into());
        self.set(path, file);
    }

    pub fn rename(&mut self, from: &Path, to: &Path) {
        self.set(to, self.seen(from));
        self.set(from, Entry::Absent);
    }

    pub fn remove(&mut self, path: &Path) {
        let within: Vec<_> = self.names.keys().filter(|name| name.starts_with(path)).cloned().collect();
        within.iter().for_each(|name| self.set(name, Entry::Absent));
    }

    pub fn sync_file(&mut self, path: &Path) {
        let Entry::File(file) = self.seen(path) else { panic!("{path:?} is not a file") };
        keep_last(&mut self.files[file]);
    }

    pub fn sync_folder(&mut self, path: &Path) {
        self.names.iter_mut().filter(|(name, _)| name.parent() == Some(path)).for_each(|(_, values)| keep_last(values));
    }

    /// What a power cut could leave now: every combination if there are few, and otherwise
    /// all lost, all kept, and each departure of a single name from those two.
    pub fn after_a_cut(&self) -> BTreeSet<Image> {
        let contents = |entry: &Entry| match *entry {
            Entry::Absent => vec![None],
            Entry::Folder => vec![Some(None)],
            Entry::File(file) => self.files[file].iter().map(|bytes| Some(Some(bytes.clone()))).collect(),
        };
        let mut options: Vec<Vec<_>> =
            self.names.values().map(|values| values.iter().flat_map(contents).collect()).collect();
        // Nothing reads the temporary file, so it is enough to have one left over.
        let temporary = self.names.keys().zip(&mut options).filter(|(name, _)| name.ends_with(".incoming"));
        temporary.for_each(|(_, values)| keep_last(values));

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
                let reachable = name.parent().is_some_and(|up| up == Path::new("") || image.contains_key(up));
                image.extend(values[chosen].clone().filter(|_| reachable).map(|content| (name.clone(), content)));
            }
            image
        };
        choices.into_iter().map(image).collect()
    }
}

fn keep_last<T>(values: &mut Vec<T>) {
    values.drain(..values.len() - 1);
}

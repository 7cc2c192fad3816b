//! A disk that goes wrong on request, and that asks after every operation what a power cut would leave.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use nexus::internals::plan::Digest;
use nexus::internals::sys::{Disk, RealDisk};

use super::STATE;
use super::power::{Image, Node, Platter};
use super::stored::StoredRun;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The operation returns an error. A write gets half way.
    Fail,
    /// The process dies at the operation. A write gets half way.
    Kill,
    /// A sync reports success and does nothing, as if the code had left it out.
    Omit,
}

/// The panic that stands for a kill.
pub struct Killed {
    pub held_the_lock: bool,
}

/// One state of the run file, and the other files that it needs.
#[derive(Clone)]
struct Version {
    bytes: Option<Arc<[u8]>>,
    needs: Vec<(PathBuf, Digest)>,
}

/// A further promise. It says what is wrong with an outcome of a power cut, if anything is.
pub type Promise = Arc<dyn Fn(&Image) -> Result<(), String> + Send + Sync>;

#[derive(Clone, Default)]
pub struct Books {
    platter: Platter,
    run_file: PathBuf,
    /// The state that was last acknowledged, and each one since.
    allowed: Vec<Version>,
    /// If the run began in an older version: where its first file must be kept, and that file's digest.
    older_version: Option<(PathBuf, Digest)>,
    /// What to do to which operation, counted from 0.
    pub fault: Option<(usize, Fault)>,
    pub promise: Option<Promise>,
    /// To save time, cut the power only just before a sync, which is when the most is in doubt.
    pub cuts_only_before_syncs: bool,
    pub operations: Vec<String>,
    /// Every outcome of a power cut so far.
    pub images: BTreeSet<Image>,
    /// The first outcome that broke a promise.
    pub loss: Option<String>,
}

impl Books {
    pub fn new(run: &str, image: Image) -> Self {
        let run_file = Path::new(STATE).join(format!("runs/{run}.json"));
        let mut books = Self { platter: Platter::holding(image), run_file, ..Self::default() };
        if let Some(bytes) = books.run_file() {
            let version = books.parse(&bytes).file["schemaVersion"].take();
            if version != 3 {
                let kept_as = books.run_file.with_extension(format!("json.v{version}"));
                books.older_version = Some((kept_as, Digest::of(bytes)));
            }
        }
        books.audit();
        books
    }

    pub fn run_file(&self) -> Option<Arc<[u8]>> {
        self.platter.read(&self.run_file)
    }

    /// A command has exited 0, so no earlier state may come back.
    pub fn acknowledge(&mut self) {
        self.allowed.clear();
        self.audit();
    }

    fn parse(&self, run_file: &[u8]) -> StoredRun {
        let pieces = self.run_file.with_extension("pieces");
        StoredRun::parse(run_file, |name| self.platter.read(&pieces.join(name)).expect("a named piece").to_vec())
    }

    fn version(&self) -> Version {
        let bytes = self.run_file();
        let mut needs = Vec::new();
        if let Some(bytes) = &bytes {
            let stored = self.parse(bytes);
            let file =
                |folder: &str, name: &str| (self.run_file.with_extension(folder).join(name), name.parse().unwrap());
            if stored.file["schemaVersion"] != 1 {
                needs.extend(stored.evidence().iter().map(|name| file("evidence", name)));
            }
            if stored.file["schemaVersion"] == 3 {
                needs.extend(stored.pieces.keys().map(|name| file("pieces", name)));
                needs.extend(self.older_version.clone());
            }
        }
        Version { bytes, needs }
    }

    fn audit(&mut self) {
        if self.allowed.last().is_none_or(|last| last.bytes != self.run_file()) {
            self.allowed.push(self.version());
        }
        for image in self.platter.after_a_cut() {
            let read = |path: &Path| image.get(path).and_then(Node::bytes);
            let mut loss = match self.allowed.iter().find(|version| version.bytes == read(&self.run_file)) {
                None => Some("the run file is torn, or older than was acknowledged".to_owned()),
                Some(version) => (version.needs.iter())
                    .find(|(path, digest)| read(path).map(Digest::of) != Some(*digest))
                    .map(|(path, _)| format!("{} is missing or torn", path.display())),
            };
            if loss.is_none() && !self.images.contains(&image) {
                loss = self.promise.as_ref().and_then(|promise| promise(&image).err());
            }
            self.loss = self.loss.take().or(loss.map(|loss| format!("{loss}, after {:#?}", self.operations)));
            self.images.insert(image);
        }
    }
}

/// Does the real thing, without waiting for real syncs, and keeps the books.
pub struct ModelDisk {
    pub project: PathBuf,
    pub books: Mutex<Books>,
}

impl ModelDisk {
    fn within<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.project).unwrap()
    }

    fn begin(&self, verb: &str, path: &Path) -> Option<Fault> {
        let mut books = self.books.lock().unwrap();
        if books.cuts_only_before_syncs && verb.starts_with("sync") {
            books.audit();
        }
        let number = books.operations.len();
        books.operations.push(format!("{verb} {}", self.within(path).display()));
        books.fault.take_if(|(at, _)| *at == number).map(|(_, fault)| fault)
    }

    fn enter(&self, change: impl FnOnce(&mut Platter)) {
        let mut books = self.books.lock().unwrap();
        change(&mut books.platter);
        if !books.cuts_only_before_syncs {
            books.audit();
        }
    }

    fn strike(&self, fault: Option<Fault>) -> io::Result<()> {
        match fault {
            Some(Fault::Fail) => Err(io::ErrorKind::StorageFull.into()),
            Some(Fault::Kill) => {
                let held_the_lock = self.project.join(STATE).join("writer.lock").exists();
                std::panic::resume_unwind(Box::new(Killed { held_the_lock }))
            }
            Some(Fault::Omit) | None => Ok(()),
        }
    }

    fn enter_new(&self, path: &Path) {
        self.enter(|platter| platter.create(self.within(path), Node::at(path)));
    }

    fn create(&self, path: &Path, real: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        self.operate(("create", path), real, |platter, within| platter.create(within, Node::at(path)))
    }

    fn operate(
        &self,
        (verb, path): (&str, &Path),
        real: impl FnOnce() -> io::Result<()>,
        modelled: impl FnOnce(&mut Platter, &Path),
    ) -> io::Result<()> {
        if let fault @ Some(_) = self.begin(verb, path) {
            return self.strike(fault);
        }
        real().map(|()| self.enter(|platter| modelled(platter, self.within(path))))
    }
}

impl Disk for ModelDisk {
    fn create_folder(&self, path: &Path) -> io::Result<()> {
        self.create(path, || RealDisk.create_folder(path))
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<File> {
        let fault = self.begin("write", path);
        let bytes = if fault.is_some() { &bytes[..bytes.len() / 2] } else { bytes };
        let file = RealDisk.write(path, bytes)?;
        self.enter_new(path);
        self.strike(fault).map(|()| file)
    }

    fn sync_file(&self, path: &Path, _: &File) -> io::Result<()> {
        self.operate(("sync", path), || Ok(()), Platter::sync)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.operate(
            ("rename to", to),
            || RealDisk.rename(from, to),
            |platter, to| platter.rename(self.within(from), to),
        )
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.operate(("remove", path), || RealDisk.remove_file(path), Platter::remove)
    }

    fn remove_tree(&self, path: &Path) -> io::Result<()> {
        self.operate(("remove", path), || RealDisk.remove_tree(path), Platter::remove)
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        self.operate(("sync", path), || fs::metadata(path).map(drop), Platter::sync)
    }

    fn copy_file(&self, from: &Path, to: &Path) -> io::Result<()> {
        let fault = self.begin("copy to", to);
        RealDisk.copy_file(from, to)?;
        if fault.is_some() {
            File::options().write(true).open(to)?.set_len(fs::metadata(to)?.len() / 2)?;
        }
        self.enter_new(to);
        self.strike(fault)
    }

    fn create_link(&self, target: &Path, path: &Path) -> io::Result<()> {
        self.create(path, || RealDisk.create_link(target, path))
    }

    fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        self.operate(
            ("set the mode of", path),
            || RealDisk.set_mode(path, mode),
            |platter, path| platter.set_mode(path, mode),
        )
    }

    fn exchange(&self, first: &Path, second: &Path) -> io::Result<()> {
        self.operate(
            ("exchange", second),
            || RealDisk.exchange(first, second),
            |platter, second| platter.exchange(self.within(first), second),
        )
    }

    fn rename_to_new(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.operate(
            ("rename to", to),
            || RealDisk.rename_to_new(from, to),
            |platter, to| platter.rename(self.within(from), to),
        )
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        self.operate(("remove", path), || RealDisk.remove_folder(path), Platter::remove)
    }

    fn sync_files(&self, paths: &[PathBuf], near: &Path) -> io::Result<()> {
        let sync_each = |platter: &mut Platter, _: &Path| {
            for path in paths {
                platter.sync(self.within(path));
            }
        };
        self.operate(("sync files near", near), || Ok(()), sync_each)
    }
}

//! The steps that turn a slot into a tree that is ready for use.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::folder::EntryCount;
use super::mirror::{Mirror, Mirrored};
use super::slot::{Holder, Marker};
use super::{Earlier, NewAttempt, PutBack, Relocation, Slot, Tree, edit, environment, git, identity, overlay};
use crate::error::{Doing, Result};
use crate::plan::{BUILT_IN, Digest, STATE_FOLDER, Task, enclosing};
use crate::sys::{self, Confinement, Stamp, TreeAccess, flock};
use crate::workspace::change::{
    Base, Change, Commit, FileChange, KnownFiles, Plan, StoreWriter, TreePlace, Version, WorkRecord, setting_aside,
};
use crate::workspace::git::top_path;
use crate::workspace::source::{TreeListing, below};
use crate::workspace::{Workspace, hidden};

/// How a tree is shown to its programs.
#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// At the project's own path, with an overlay for each large ignored folder.
    Overlaid,
    /// At the project's own path, with copies of the ignored folders.
    Bound,
    /// At a path of its own, with repaired copies of the ignored folders.
    OwnPath,
}

pub(super) enum Contents<'a> {
    Worker(&'a NewAttempt<'a>),
    Checks { put_back: &'a [PutBack<'a>], change: &'a Change },
}

pub(super) struct TreeBuilder<'w, 'a> {
    pub workspace: &'w Workspace,
    pub slot: Slot,
    pub task: &'a Task,
    pub contents: Contents<'a>,
}

/// A tree that has its files.
struct Filled {
    access: TreeAccess,
    relocation: Option<Relocation>,
    listed_at: i64,
    marker: Marker,
    /// For a worker.
    base: Option<Base>,
    /// For checks.
    digest_of_files: Option<Digest>,
}

impl<'w> TreeBuilder<'w, '_> {
    pub fn enter<G>(
        self,
        lock: flock::Held,
        confinement: Confinement,
        enter: impl Fn(&TreeAccess) -> Result<G>,
    ) -> Result<Tree<'w, G>> {
        let mut layout = if confinement == Confinement::Namespaces { Layout::Overlaid } else { Layout::OwnPath };
        // While this is held, no content that the tree needs is deleted from the store.
        let writer = self.workspace.store().writer()?;
        let edits = self.edits(&writer)?;
        loop {
            let filled = self.fill(&writer, &edits, layout)?;
            let guard = match enter(&filled.access) {
                Ok(guard) => guard,
                Err(error) if layout == Layout::OwnPath => return Err(error),
                Err(_) => {
                    layout = if filled.access.overlays.is_empty() { Layout::OwnPath } else { Layout::Bound };
                    continue;
                }
            };
            let Filled { access, relocation, listed_at, mut marker, base, digest_of_files } = filled;
            if let (Contents::Worker(new), Some(base)) = (&self.contents, base) {
                let tree = Some(self.place(relocation.clone()));
                let attempt = WorkRecord { tree, began: listed_at, ..new.record(self.workspace) };
                self.workspace.work(new.id).begin(&writer, &attempt, &base)?;
                marker.holder = Some(Holder { run: attempt.run, task: attempt.task, attempt: new.id });
                self.slot.mark(&marker)?;
            }
            let workspace = self.workspace;
            let slot = self.slot;
            return Ok(Tree {
                guard,
                workspace,
                slot,
                access,
                relocation,
                listed_at,
                digest_of_files,
                revealed: Vec::new(),
                _lock: lock,
            });
        }
    }

    fn place(&self, relocation: Option<Relocation>) -> TreePlace {
        let folder = self.slot.folder.strip_prefix(&self.workspace.root).unwrap_or(&self.slot.folder);
        let name = sys::escape_os(self.workspace.tree_name());
        TreePlace { slot: sys::escape_os(folder), name, pooled: self.slot.pooled, relocation }
    }

    /// The changes to write over the project's files, in order, with paths from the top of the tree.
    fn edits(&self, writer: &StoreWriter) -> Result<Vec<Change>> {
        let mut edits = Vec::new();
        match &self.contents {
            Contents::Worker(new) => {
                edits.extend(new.undone.into_iter().chain(new.earlier).cloned());
                if !new.aside.is_empty() {
                    edits.push(setting_aside(new.aside));
                }
            }
            Contents::Checks { put_back, change } => {
                for PutBack { paths, to } in *put_back {
                    edits.push(match to {
                        Earlier::Attempt(work) => work.as_begun(paths)?,
                        Earlier::Commit(commit) => self.workspace.as_committed(writer, commit, paths)?,
                        Earlier::Contents(contents) => {
                            let known = paths.iter().filter_map(|path| contents.get_key_value(path));
                            let files = known
                                .map(|(path, entry)| (path.clone(), FileChange::new(None, entry.map(Version::plain))));
                            Change::of_files(files.collect())
                        }
                    });
                }
                edits.push((*change).clone());
            }
        }
        Ok(edits.into_iter().map(|edit| edit.renamed(|path| top_path(self.workspace.prefix(), path).into())).collect())
    }

    fn fill(&self, writer: &StoreWriter, edits: &[Change], layout: Layout) -> Result<Filled> {
        let workspace = self.workspace;
        let top = self.slot.top();
        let relocation = match layout {
            Layout::Overlaid | Layout::Bound => None,
            Layout::OwnPath => Some(Relocation::new(workspace.top(), &top, workspace.prefix())),
        };
        let (marker, is_same_epoch) = self.mark_unreserved(relocation.as_ref())?;
        let listed_at = sys::nanoseconds(SystemTime::now());
        let began = sys::now();

        let ((commit, known), listing) = std::thread::scope(|scope| {
            let earlier = scope.spawn(|| {
                let known =
                    if is_same_epoch { KnownFiles::load(&self.slot.known_files()) } else { KnownFiles::default() };
                match self.contents {
                    Contents::Worker(_) => (workspace.head_commit(None), known),
                    Contents::Checks { .. } => (Ok(Commit::default()), known),
                }
            });
            let listing = self.list(edits, layout);
            (earlier.join().expect("reading does not panic"), listing)
        });
        let mut listing = listing?;
        let overlaid = if layout == Layout::Overlaid { std::mem::take(&mut listing.passed_over) } else { Vec::new() };
        // With `bind`, the project's own path leads to the tree.
        let original = if relocation.is_some() { workspace.top().to_owned() } else { self.slot.original() };
        let entry_counts = EntryCount::load(&self.slot.entry_counts());
        let mirror = Mirror {
            from: workspace.top(),
            to: &top,
            original: &original,
            listing: &listing,
            object_format: workspace.object_format(),
            mount_points: &overlaid,
            known: &known,
            entry_counts: &entry_counts,
            began,
            relocation: relocation.as_ref(),
            renew_rust: relocation.is_some() || environment::has_outside_cargo_target(workspace, self.task),
        };
        let mirrored = mirror.update()?;
        let commit = commit?;
        let (borrowed, base) = std::thread::scope(|scope| {
            let borrowed = scope.spawn(|| self.complete(&mirror, &mirrored, is_same_epoch));
            let base = match self.contents {
                Contents::Worker(_) => self.note_base(writer, &listing, &mirrored, &commit).map(Some),
                Contents::Checks { .. } => Ok(None),
            };
            (borrowed.join().expect("copying does not panic"), base)
        });
        let borrowed = borrowed?;
        let mut base = base?;
        mirror.close_folders()?;
        let has_undone = matches!(self.contents, Contents::Worker(NewAttempt { undone: Some(_), .. }));
        for (number, change) in edits.iter().enumerate() {
            let plan = Plan::new(&top, change)?;
            edit::write(&writer.store, &top, change, &plan, relocation.as_ref())?;
            match &mut base {
                Some(base) if has_undone && number == 0 => base.begin_from(change),
                Some(base) if !base.aside.is_empty() && number + 1 == edits.len() => {}
                Some(base) => base.carry(change, &plan),
                None => {}
            }
        }

        let digest_of_files = match self.contents {
            Contents::Worker(_) => None,
            Contents::Checks { .. } => Some(identity::digest_of_files(&mirrored, edits)),
        };

        let mut access = TreeAccess { tree: top, project: workspace.top().to_owned(), ..TreeAccess::default() };
        access.build_folder = Some(self.slot.cargo_target());
        let slots = self.slot.folder.parent().unwrap_or(&self.slot.folder);
        if self.slot.pooled {
            access.hidden.push(slots.to_owned());
        }
        access.overlays = overlay::layers(workspace.top(), &self.slot, &overlaid)?;
        if relocation.is_none() {
            access.bind = true;
            access.visible.push(workspace.root.join(STATE_FOLDER));
            // jest and ESLint would find the unfinished work in those trees. Only a folder that exists can be hidden.
            let claimed = workspace.claimed_trees();
            let _ = fs::create_dir(&claimed);
            access.hidden.push(claimed);
            if self.task.hidden.has_checks && !self.runs_built_in_check() {
                access.hidden.extend(workspace.folders_with_records());
            }
            access.aliases.extend(borrowed.iter().map(|path| (workspace.top().join(path), original.join(path))));
        }

        Ok(Filled { access, relocation, listed_at, marker, base, digest_of_files })
    }

    /// Some of the checks that nexus provides read the ledger.
    fn runs_built_in_check(&self) -> bool {
        matches!(self.contents, Contents::Checks { .. })
            && self.task.checks.iter().any(|check| check.command == BUILT_IN)
    }

    /// Gives the mirrored files a git and neighbours, and saves what is known of them.
    /// Returns what the tree's links and git need from the project, by paths from its top.
    fn complete(&self, mirror: &Mirror, mirrored: &Mirrored, is_same_epoch: bool) -> Result<Vec<PathBuf>> {
        let mut borrowed = Vec::from_iter(mirror.listing.sockets.iter().map(|path| PathBuf::from(sys::unescape(path))));
        for folder in &mirror.listing.repositories {
            borrowed.extend(git::create_own(mirror.from, mirror.original, mirror.to, folder)?);
        }
        if mirror.relocation.is_some() {
            self.slot.link_neighbours(mirror.from).doing("write in", &self.slot.folder)?;
        }
        if !is_same_epoch || mirrored.is_worth_saving() {
            KnownFiles::save(&self.slot.known_files(), mirrored.known());
        }
        let entry_counts = mirrored.entry_counts();
        if entry_counts != *mirror.entry_counts {
            EntryCount::save(&self.slot.entry_counts(), &entry_counts);
        }
        wait_for_clock(&self.slot.clock(), mirrored.newest_change()).doing("write in", &self.slot.folder)?;
        Ok(borrowed)
    }

    /// Also says whether what is known of the tree's files still holds. A power cut may have emptied
    /// files that were never synced, and each layout repairs them differently.
    fn mark_unreserved(&self, relocation: Option<&Relocation>) -> Result<(Marker, bool)> {
        let epoch = crate::plan::json::compact(&(sys::boot_id(), relocation));
        let is_same_epoch = self.slot.marker().is_some_and(|marker| marker.epoch == epoch);
        if !is_same_epoch {
            for cache in [self.slot.known_files(), self.slot.entry_counts()] {
                sys::if_present(fs::remove_file(&cache)).doing("remove", &cache)?;
            }
        }
        let project = match self.slot.folder.strip_prefix(&self.workspace.root) {
            Ok(inside) => "../".repeat(inside.components().count()),
            Err(_) => sys::escape_os(&self.workspace.root),
        };
        let marker = Marker { project, prefix: self.workspace.prefix().to_owned(), holder: None, epoch };
        self.slot.mark(&marker)?;
        Ok((marker, is_same_epoch))
    }

    fn list(&self, edits: &[Change], layout: Layout) -> Result<TreeListing> {
        let top = self.workspace.top();
        let paths = self.task.writable().chain(&self.task.artifacts);
        let named = paths.map(|path| sys::child(self.workspace.prefix(), path.as_str())).collect();
        let edited = edits.iter().flat_map(|change| change.files.keys().chain(change.folders.keys()));
        // An overlay would show a hidden file, so the folders around one are copied like those that are edited.
        let hidden = self.workspace.hidden_paths(self.task);
        let edited: HashSet<&str> = edited.chain(&hidden).flat_map(|path| enclosing(path)).collect();
        let candidates = overlay::Candidates::new(top, layout == Layout::Overlaid);
        let copy = |folder: &str| match layout {
            Layout::Overlaid if !hidden.is_empty() && hidden::is_pytest_cache(folder) => true,
            Layout::Overlaid => edited.contains(folder) || !candidates.accepts(folder),
            Layout::Bound => true,
            Layout::OwnPath => !is_beyond_repair(&below(top, folder)),
        };
        let mut listing = self.workspace.list_source(&named, Some(&copy))?;
        hidden::leave_out(&mut listing, &hidden);
        Ok(listing)
    }

    fn note_base(
        &self,
        writer: &StoreWriter,
        listing: &TreeListing,
        mirrored: &Mirrored,
        commit: &Commit,
    ) -> Result<Base> {
        let places = [&self.slot.top(), self.workspace.top()];
        let mut base = Base::note(writer, places, listing, &mirrored.hashed(), commit)?;
        // What could not be copied is missing from the tree, and that is no deletion by the worker.
        base.unreadable.extend(mirrored.unreadable.iter().cloned());
        if let Contents::Worker(new) = self.contents {
            base.aside = new.aside.clone();
        }
        Ok(base)
    }
}

/// CMake and Gradle write the source's path all through these ignored folders, so a copy would build the project.
fn is_beyond_repair(folder: &Path) -> bool {
    folder.ends_with(".gradle/configuration-cache") || folder.join("CMakeCache.txt").exists()
}

/// Waits until the file system's clock has passed `newest`, so that any later write changes a file's stamp.
fn wait_for_clock(probe: &Path, newest: i64) -> std::io::Result<()> {
    const COARSEST_TICK: Duration = Duration::from_secs(3);
    let began = Instant::now();
    loop {
        fs::write(probe, "\n")?;
        if Stamp::of(&fs::metadata(probe)?).changed > newest || began.elapsed() > COARSEST_TICK {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

//! Running a task's checks on mixtures of the files before and after its work, and remembering the results.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use super::super::blame::{TreeRecipe, Variation};
use super::super::reader::RunReader;
use super::super::verify_setup::Subject;
use super::{all_passed, counts, digest_of};
use crate::ecosystem::{Content, Split, TestFiles, Version as Side, describe_edits, test_drivers};
use crate::error::{Error, Result};
use crate::ledger::{CheckReceipt, Run};
use crate::plan::{Digest, Task};
use crate::runner::{Lease, Mask};
use crate::sys;
use crate::workspace::{Change, FileChange, Version, Workspace};

const MOST_MANIFEST_BYTES: u64 = 4 << 20;
const MOST_BYTES_READ: u64 = 4 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Mixture {
    Old,
    OldCodeNewTests,
    NewCodeOldTests,
    New,
}

type Files = BTreeMap<String, FileChange>;

pub(super) struct Trials<'a> {
    reader: &'a RunReader<'a>,
    run: &'a Run,
    task: &'a Task,
    lease: &'a Lease,
    /// `None` for work that was checked in the project itself.
    recipe: Option<&'a TreeRecipe<'a>>,
    /// The files that differ between the mixtures.
    files: Files,
    split: Split,
    /// What must be written over the project's files for each mixture.
    changes: HashMap<Mixture, Change>,
    /// By the digest of such a change.
    results: HashMap<Digest, Rc<[CheckReceipt]>>,
    /// The mixtures whose failure has been seen twice.
    confirmed: HashSet<Mixture>,
    runs: u32,
}

impl<'a> Trials<'a> {
    /// `passed` is the result for the new files.
    pub fn new(
        reader: &'a RunReader<'a>,
        run: &'a Run,
        subject: &'a Subject<'a>,
        own: &Change,
        passed: &[CheckReceipt],
        lease: &'a Lease,
    ) -> Result<Self> {
        let workspace = &reader.project.workspace;
        let task = &subject.task;
        let recipe = subject.recipe.as_ref();
        // The project has work in place already, and has yet to get private work.
        let (change, present) = match recipe {
            Some(recipe) if subject.queued.is_some() => (&recipe.merged, Side::Old),
            Some(_) | None => (own, Side::New),
        };

        // What an ignored file held before is not kept.
        let mut files = change.files.clone();
        files.retain(|_, file| present == Side::Old || file.ignored.is_none() || file.before.is_none());

        let paths: Vec<_> = files.keys().map(String::as_str).collect();
        let read = |path: &str, wanted| read_side(workspace, &files, path, wanted);
        // The task's own patterns come last, so that they overrule the others.
        let patterns = [driver_patterns(workspace, &files), task.tests.clone()].concat();
        let mut split = TestFiles::new(&patterns).map_err(Error::input)?.split(&paths, &read);
        let mask = reader.project.mask_secrets_of(&run.plan);
        if !mask.is_empty() {
            split.description = describe_masked(workspace, &files, &split.with_old_tests, &mask);
        }

        let all = |side| Vec::from_iter(paths.iter().map(|_| Content::Of(side)));
        let mut changes = HashMap::new();
        for (mixture, contents) in [
            (Mixture::Old, &all(Side::Old)),
            (Mixture::OldCodeNewTests, &split.with_new_tests),
            (Mixture::NewCodeOldTests, &split.with_old_tests),
            (Mixture::New, &all(Side::New)),
        ] {
            let mut differing = BTreeMap::new();
            for ((path, file), content) in files.iter().zip(contents) {
                let after = match content {
                    Content::Of(wanted) => side(file, *wanted),
                    Content::Spliced(bytes) => Some(workspace.keep_bytes(bytes, file.after.or(file.before))?),
                };
                let before = side(file, present);
                if after != before {
                    differing.insert(path.clone(), FileChange { before, after, ..*file });
                }
            }
            changes.insert(mixture, Change::of_files(differing));
        }
        let results = HashMap::from([(digest_of(&changes[&Mixture::New]), passed.into())]);
        Ok(Self {
            reader,
            run,
            task,
            lease,
            recipe,
            files,
            split,
            changes,
            results,
            confirmed: HashSet::new(),
            runs: 0,
        })
    }

    pub fn split(&self) -> &Split {
        &self.split
    }

    /// The first few things that the work did to the code, as a clause. It is empty if it did nothing.
    pub fn describe_code(&self) -> String {
        let project = self.reader.project;
        describe_masked(
            &project.workspace,
            &self.files,
            &self.split.with_new_tests,
            &project.mask_secrets_of(&self.run.plan),
        )
    }

    /// Whether the tests had a line that is nowhere in the files that the work leaves. This takes no run of the checks.
    pub fn drops_test_lines(&self) -> bool {
        let lines = |version: Option<Version>, path: &str| {
            let bytes =
                version.and_then(|it| read_version(&self.reader.project.workspace, it, path)).unwrap_or_default();
            Vec::from_iter(String::from_utf8_lossy(&bytes).lines().map(|line| line.trim().to_owned()))
        };
        // For work in place, this change leads from the new files to the old tests.
        let restored = &self.changes[&Mixture::NewCodeOldTests].files;
        let left: HashSet<_> = restored.iter().flat_map(|(path, file)| lines(file.before, path)).collect();
        let mut old = restored.iter().flat_map(|(path, file)| lines(file.after, path));
        old.any(|line| line.contains(char::is_alphanumeric) && !left.contains(&line))
    }

    /// What was kept of a check's output, even if the check is hidden.
    pub fn output_of(&self, check: &CheckReceipt) -> String {
        let streams = check.ending.in_full().streams();
        Vec::from_iter(streams.into_iter().map(|stream| self.reader.text(stream))).join("\n")
    }

    pub fn runs(&self) -> u32 {
        self.runs
    }

    pub fn known(&self, mixture: Mixture) -> Option<&Rc<[CheckReceipt]>> {
        self.results.get(&digest_of(&self.changes[&mixture]))
    }

    pub fn has_run(&self, mixture: Mixture) -> bool {
        self.known(mixture).is_some()
    }

    pub fn run(&mut self, mixture: Mixture) -> Result<Rc<[CheckReceipt]>> {
        if let Some(known) = self.known(mixture) {
            return Ok(known.clone());
        }
        let receipts: Rc<[_]> = self.run_afresh(mixture)?.into();
        self.results.insert(digest_of(&self.changes[&mixture]), receipts.clone());
        Ok(receipts)
    }

    /// Tries a mixture that has failed a second time, unless that has been done. The later result stands.
    pub fn confirm(&mut self, mixture: Mixture) -> Result<Rc<[CheckReceipt]>> {
        if self.confirmed.insert(mixture) {
            self.results.remove(&digest_of(&self.changes[&mixture]));
        }
        self.run(mixture)
    }

    /// Whether the new files pass in a private tree, as they did where they were verified.
    pub fn passes_in_a_tree(&mut self) -> Result<bool> {
        Ok(self.recipe.is_some() || all_passed(&self.run_afresh(Mixture::New)?))
    }

    fn run_afresh(&mut self, mixture: Mixture) -> Result<Vec<CheckReceipt>> {
        let plain = TreeRecipe::default();
        let recipe = self.recipe.unwrap_or(&plain);
        let change = recipe.ahead.clone().followed_by(&self.changes[&mixture]);
        // A failure is what the proof expects. Any other counts against the work, so it must not be a clash.
        let is_suspicious = matches!(mixture, Mixture::NewCodeOldTests | Mixture::New);
        let is_second_try = self.confirmed.contains(&mixture);
        let mut variation =
            Variation { keep_going: mixture != Mixture::New, may_reuse: true, ..Variation::with(&change) };
        loop {
            let tried = recipe.try_checks(self.reader, self.run, self.task, Some(self.lease), variation)?;
            if !tried.is_reused {
                self.runs += 1;
            }
            if let Some(stopped) = tried.receipts.iter().find(|check| check.ending.was_stopped_by_nexus()) {
                return Err(Error::unavailable(format!("Check {} {}.", stopped.id, stopped.ending.describe())));
            }
            if !is_suspicious || !tried.overlapped || variation.alone || all_passed(&tried.receipts) {
                return Ok(tried.receipts);
            }
            // Such a failure is usually excused. If it is not, it is tried a second time before it counts.
            if mixture == Mixture::NewCodeOldTests && !is_second_try && tried.receipts.iter().all(fails_no_test) {
                return Ok(tried.receipts);
            }
            variation.alone = true;
            self.confirmed.insert(mixture);
        }
    }
}

/// Whether the check passed, or failed for something other than its tests, such as a threshold of coverage.
fn fails_no_test(check: &CheckReceipt) -> bool {
    check.ending.succeeded() || counts::of(check).is_some_and(|counts| counts.passed > 0 && counts.failed == 0)
}

fn side(file: &FileChange, side: Side) -> Option<Version> {
    match side {
        Side::Old => file.before,
        Side::New => file.after,
    }
}

fn read_side(workspace: &Workspace, files: &Files, path: &str, wanted: Side) -> Option<Vec<u8>> {
    let file = files.get(path).filter(|file| file.ignored.is_none())?;
    read_version(workspace, side(file, wanted).filter(|version| !version.is_link())?, path)
}

/// A large file goes into a mixture whole or not at all, so a line that tells its versions apart stands in for it.
fn read_version(workspace: &Workspace, version: Version, path: &str) -> Option<Vec<u8>> {
    let limit = if TestFiles::may_take_apart(path) { u64::MAX } else { MOST_BYTES_READ };
    let stand_in = || format!("\0{}\n", version.entry.digest).into_bytes();
    Some(workspace.content(&version, path, limit).ok()?.unwrap_or_else(stand_in))
}

/// The scripts that the test command ran before the work, and the new files that it runs now.
/// A file that was code stays code, or a worker could have its faults put back along with the old tests.
fn driver_patterns(workspace: &Workspace, files: &Files) -> Vec<String> {
    let read_at_root = |name: &str, wanted| {
        let bytes = if files.contains_key(name) {
            read_side(workspace, files, name, wanted)?
        } else {
            sys::read_regular(&workspace.root().join(name), true, MOST_MANIFEST_BYTES).ok()?
        };
        Some(String::from_utf8_lossy(&bytes).into_owned())
    };
    let mut drivers = test_drivers(|name| read_at_root(name, Side::New));
    drivers.retain(|path| files.get(path).is_some_and(|file| file.before.is_none()));
    drivers.extend(test_drivers(|name| read_at_root(name, Side::Old)));
    drivers.iter().map(|path| format!("/{path}")).collect()
}

/// The files are masked first, because the description cuts the lines that it quotes and could leave half of a secret.
fn describe_masked(
    workspace: &Workspace,
    files: &BTreeMap<String, FileChange>,
    mixture: &[Content],
    mask: &Mask,
) -> String {
    let paths: Vec<_> = files.keys().map(String::as_str).collect();
    let read = |path: &str, wanted| read_side(workspace, files, path, wanted).map(|bytes| mask.bytes(&bytes));
    let masked = mixture.iter().map(|content| match content {
        Content::Of(side) => Content::Of(*side),
        Content::Spliced(bytes) => Content::Spliced(mask.bytes(bytes)),
    });
    describe_edits(&paths, &Vec::from_iter(masked), &read)
}

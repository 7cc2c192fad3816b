//! Reading the JUnit files that a check has written. The guard does this, because only it sees a tree as the check did.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use super::Job;
use super::mask::Mask;
use crate::ecosystem::{TestCounts, TestRunner, is_default_report, report_folders, reuses_reports, writes_reports};
use crate::sys::{self, Stamp};

const MOST_REPORT_BYTES: u64 = 256 << 20;

/// The reports as they were before the check, so that an old one is not taken for its word.
pub(super) struct Reports {
    /// By the file or folder that holds them.
    before: BTreeMap<PathBuf, Stamps>,
    /// The plan names the report. Otherwise these are where Gradle or Maven write.
    is_named: bool,
    /// The tool leaves its reports alone where it finds that the tests need not be run again.
    are_reused: bool,
}

type Stamps = BTreeMap<PathBuf, Stamp>;

impl Reports {
    pub fn before(job: &Job) -> Self {
        let program = job.program.to_string_lossy();
        let command: Vec<_> = std::iter::once(&*program).chain(job.args.iter().map(String::as_str)).collect();
        let is_named = job.report.is_some();
        let places = match &job.report {
            Some(report) => vec![job.cwd.join(report)],
            None if job.counts_tests => usual_folders(job, &command),
            None => Vec::new(),
        };
        let before = places.into_iter().map(|place| (place.clone(), find(&place, is_named))).collect();
        Self { before, is_named, are_reused: !is_named && reuses_reports(&command) }
    }

    /// The counts for the check, given those that it has printed.
    pub fn counts(&self, printed: Option<TestCounts>, succeeded: bool, mask: &Mask) -> Option<TestCounts> {
        // Gradle prints counts only when tests fail.
        let is_complete = printed.as_ref().is_some_and(|printed| !printed.runners.contains(&TestRunner::Gradle));
        if is_complete && !self.is_named {
            return printed;
        }
        let mut total: Option<TestCounts> = None;
        for (place, before) in &self.before {
            let after = find(place, self.is_named);
            let is_fresh = |file: &PathBuf| before.get(file) != after.get(file);
            // A build that failed may not have got as far as the tests.
            let all_stand = self.are_reused && succeeded && !after.keys().any(is_fresh);
            for file in after.keys().filter(|file| all_stand || is_fresh(file)) {
                if let Ok(bytes) = sys::read_regular(file, false, MOST_REPORT_BYTES)
                    && let Ok(counts) = TestCounts::from_junit(&bytes, &|name| mask.text(name))
                {
                    total.get_or_insert_default().add(counts);
                }
            }
        }
        total.or(printed)
    }
}

fn usual_folders(job: &Job, command: &[&str]) -> Vec<PathBuf> {
    if !writes_reports(command) {
        return Vec::new();
    }
    let files = WalkBuilder::new(&job.cwd).require_git(false).build().flatten();
    let paths: Vec<_> =
        files.filter_map(|file| Some(sys::portable(file.path().strip_prefix(&job.cwd).ok()?))).collect();
    report_folders(command, paths.iter().map(String::as_str)).into_iter().map(|folder| job.cwd.join(folder)).collect()
}

/// `place` is one report, or a folder with reports at any depth.
fn find(place: &Path, is_named: bool) -> Stamps {
    let mut stamps = Stamps::new();
    for file in WalkBuilder::new(place).standard_filters(false).build().flatten() {
        let name = file.file_name().to_string_lossy();
        let is_report = if is_named { file.depth() == 0 || name.ends_with(".xml") } else { is_default_report(&name) };
        if is_report
            && let Ok(metadata) = file.metadata()
            && metadata.is_file()
        {
            stamps.insert(file.into_path(), Stamp::of(&metadata));
        }
    }
    stamps
}

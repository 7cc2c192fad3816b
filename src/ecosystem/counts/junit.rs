//! JUnit's XML, which nearly every runner can write, and where Maven and Gradle write it unasked.

use std::collections::BTreeSet;

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};

use super::tally::{Outcome, Tally};
use super::{TestCounts, TestRunner};
use crate::ecosystem::file_name;
use crate::ecosystem::known::{ECOSYSTEMS, Reports};

/// The folders in which this command leaves JUnit files, if it is a tool that does so by default.
/// `paths` are the project's source files: each module among them has such a folder.
pub fn report_folders<'a>(command: &[&str], paths: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
    let used = tools_in(command);
    let mut folders = BTreeSet::new();
    for path in paths {
        for reports in &used {
            let module = if reports.build_files.contains(&file_name(path)) {
                path.strip_suffix(file_name(path))
            } else {
                // A Gradle module needs no build file of its own.
                path.split_once("src/test/").map(|(module, _test)| module)
            };
            if let Some(module) = module {
                folders.extend(reports.folders.iter().map(|folder| format!("{module}{folder}")));
            }
        }
    }
    folders
}

/// Whether this command names a tool that leaves JUnit files by default.
pub fn writes_reports(command: &[&str]) -> bool {
    !tools_in(command).is_empty()
}

/// Whether a JUnit file that this command has left alone may still be its word.
pub fn reuses_reports(command: &[&str]) -> bool {
    tools_in(command).iter().any(|reports| reports.are_reused)
}

fn tools_in(command: &[&str]) -> Vec<&'static Reports> {
    // The tool may be named anywhere, as in `sh -c "./gradlew test"`.
    let words = command.iter().flat_map(|argument| argument.split([' ', '/', '\\']));
    let programs: Vec<_> = words.map(|word| word.trim_end_matches(".bat").trim_end_matches(".cmd")).collect();
    let known = ECOSYSTEMS.iter().filter_map(|ecosystem| ecosystem.reports.as_ref());
    known.filter(|reports| reports.programs.iter().any(|it| programs.contains(it))).collect()
}

/// Whether a file at any depth in one of the [`report_folders`] is a JUnit file.
pub fn is_default_report(path: &str) -> bool {
    let name = file_name(path);
    name.starts_with("TEST-") && name.ends_with(".xml")
}

struct Case {
    name: String,
    outcome: Outcome,
}

impl TestCounts {
    /// Counts the `testcase` elements, since the totals that suites give are optional and often wrong.
    /// `mask` hides secrets in the names of tests. The error completes "The report ...".
    pub fn from_junit(bytes: &[u8], mask: &dyn Fn(&str) -> String) -> Result<Self, String> {
        // This follows a byte order mark to UTF-16.
        let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(bytes);
        let mut reader = quick_xml::Reader::from_str(&text);
        reader.config_mut().expand_empty_elements = true;
        let mut tally = Tally::default();
        let mut case: Option<Case> = None;
        let mut depth = 0_usize;
        loop {
            match reader.read_event().map_err(|error| format!("is not XML: {error}"))? {
                Event::Start(element) => {
                    depth += 1;
                    match (element.local_name().as_ref(), &mut case) {
                        (b"testsuite" | b"testsuites", _) => tally.reported = true,
                        (b"testcase", _) => case = Some(Case { name: name_of(&element), outcome: Outcome::Passed }),
                        (b"failure" | b"error", Some(case)) => case.outcome = Outcome::Failed,
                        (b"skipped", Some(case)) if case.outcome == Outcome::Passed => case.outcome = Outcome::Skipped,
                        _ => {}
                    }
                }
                Event::End(element) => {
                    depth = depth.saturating_sub(1);
                    if element.local_name().as_ref() == b"testcase"
                        && let Some(case) = case.take()
                    {
                        tally.count(case.outcome, 1);
                        if case.outcome == Outcome::Failed {
                            tally.name_failing(&case.name);
                        }
                    }
                }
                Event::Eof if depth > 0 => return Err("is cut short".into()),
                Event::Eof if !tally.reported => return Err("has no JUnit test suite".into()),
                Event::Eof => return Ok(tally.into_counts(TestRunner::Junit, mask)),
                _ => {}
            }
        }
    }
}

fn name_of(case: &BytesStart) -> String {
    let attribute = |name: &str| {
        let attribute = case.try_get_attribute(name).ok()??;
        Some(attribute.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())
    };
    let mut parts: Vec<_> = ["classname", "name"].into_iter().filter_map(attribute).collect();
    parts.retain(|part| !part.is_empty());
    parts.dedup();
    parts.join(".")
}

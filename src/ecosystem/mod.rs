//! What nexus knows about each language's tools: how a project is set up and tested. Pure: no I/O.
//!
//! The facts are one table, in `known.rs`. The other modules apply them.

mod commands;
mod complaints;
mod counts;
mod known;
mod test_files;

pub use commands::{
    ProjectFiles, Setup, is_dependency_folder, is_lock_file, setup_for, setup_for_folder, test_command,
};
pub use complaints::Complaint;
pub use counts::{
    TestCounter, TestCounts, TestRunner, is_default_report, report_folders, reuses_reports, writes_reports,
};
pub use test_files::{
    Content, Growth, Split, TestFiles, Version, describe_edits, is_test_file, may_configure_tests, test_drivers,
};

/// The last part of a path that is written with `/`.
pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_folder, name)| name)
}

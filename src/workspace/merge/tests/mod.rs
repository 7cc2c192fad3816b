//! Merging contents.

mod insertions;
mod keyed;
mod properties;
mod text;

use super::{Driver, File, Sides};

fn merge_bytes(path: &str, [base, first, second]: [&[u8]; 3]) -> Option<Vec<u8>> {
    File { path, driver: Driver::Text, is_new: false }.merge(Sides { base, first, second })
}

/// The texts are the base, the first side and the second.
fn merge(path: &str, texts: [&str; 3]) -> Option<String> {
    merge_bytes(path, texts.map(str::as_bytes)).map(|merged| String::from_utf8(merged).unwrap())
}

#[track_caller]
fn merges(path: &str, texts: [&str; 3], expected: &str) {
    assert_eq!(merge(path, texts).as_deref(), Some(expected));
}

#[track_caller]
fn conflicts(path: &str, [base, first, second]: [&str; 3]) {
    assert_eq!(merge(path, [base, first, second]), None);
    assert_eq!(merge(path, [base, second, first]), None);
}

/// Merges a file that both sides created.
fn merge_new(path: &str, first: &str, second: &str) -> Option<String> {
    let file = File { path, driver: Driver::Text, is_new: true };
    file.merge(Sides { base: "", first, second }.map(str::as_bytes)).map(|merged| String::from_utf8(merged).unwrap())
}

/// Merges eight edits of one base, one after another.
fn merge_eight(path: &str, base: &str, edit: impl Fn(usize) -> String) -> String {
    (0..8).fold(base.to_owned(), |project, task| merge(path, [base, &project, &edit(task)]).unwrap())
}

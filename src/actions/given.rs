//! Reading the JSON files that callers name, as in `--plan` and `--input`.

use std::path::Path;

use serde::de::IgnoredAny;

use super::project::Project;
use crate::error::{Error, Result, in_words};
use crate::plan::json;
use crate::sys;

impl Project {
    /// Reads a file that the caller named. It is taken from the current folder, or else from the project.
    pub fn read_given(&self, flag: &str, file: &Path, limit: u64) -> Result<String> {
        let in_project = self.workspace.root().join(file);
        let is_here = file == Path::new("-") || std::fs::symlink_metadata(file).is_ok();
        let file = if is_here || !in_project.exists() { file } else { &in_project };
        let text = read_text(flag, file, limit)?;
        self.given.lock().unwrap().extend(self.workspace.relative(file));
        Ok(text)
    }
}

/// The text of the file that `flag` names, or of standard input for `-`.
fn read_text(flag: &str, file: &Path, limit: u64) -> Result<String> {
    let bytes = match file.to_str() {
        Some("-") => sys::read_limited(std::io::stdin().lock(), 0, limit),
        _ => sys::read_regular(file, false, limit),
    };
    let bytes = bytes.map_err(|error| {
        let rule = format!("{flag} must name a regular JSON file no larger than {} MiB.", limit >> 20);
        Error::input(format!("{rule}\n  {}: {}", file.display(), in_words(&error)))
            .hint("Name a plain file, or - for standard input.")
    })?;
    // UTF-16 without its mark is valid UTF-8 too, but JSON has no use for a NUL.
    let text = match json::decode(&bytes) {
        Some(text) if !text.contains('\0') => text,
        _ => return Err(not_text(file, &bytes)),
    };
    if let Err(error) = serde_json::from_str::<IgnoredAny>(&text) {
        let hint = if error.is_eof() {
            "It is empty, or was cut short."
        } else {
            "JSON allows no comments, trailing commas, single quotes or lone backslashes."
        };
        return Err(Error::input(format!("{} is not valid JSON: {error}", file.display())).hint(hint));
    }
    Ok(text.into_owned())
}

fn not_text(file: &Path, bytes: &[u8]) -> Error {
    let readable = bytes.utf8_chunks().next().and_then(|chunk| chunk.valid().split('\0').next()).unwrap_or_default();
    let line = readable.split('\n').count();
    let column = readable.rsplit('\n').next().unwrap_or_default().len() + 1;
    let file = file.display();
    Error::input(format!("{file} is not UTF-8, nor UTF-16 with a byte-order mark, at line {line} column {column}."))
        .hint("Save it as UTF-8.")
}

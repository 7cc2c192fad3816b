//! Reading the JSON files that callers name, as in `--plan` and `--input`.

use std::path::Path;

use serde::de::IgnoredAny;

use super::Project;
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
        // Only tracked files can be strays, so outside git there is nothing to remember.
        self.given.lock().unwrap().extend(self.workspace.git().and_then(|_| self.workspace.relative(file)));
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
    let text = json::decode(&bytes).filter(|text| !text.contains('\0')).ok_or_else(|| {
        let good = bytes.utf8_chunks().next().and_then(|chunk| chunk.valid().split('\0').next()).unwrap_or_default();
        let (line, column) = (good.split('\n').count(), good.rsplit('\n').next().unwrap_or_default().len() + 1);
        let place = format!("at line {line} column {column}");
        Error::input(format!("{} is not UTF-8, nor UTF-16 with a byte-order mark, {place}.", file.display()))
            .hint("Save it as UTF-8.")
    })?;
    if let Err(error) = serde_json::from_str::<IgnoredAny>(&text) {
        let hint = match error.is_eof() {
            true => "It is empty, or was cut short.",
            false => "JSON allows no comments, trailing commas, single quotes or lone backslashes.",
        };
        return Err(Error::input(format!("{} is not valid JSON: {error}", file.display())).hint(hint));
    }
    Ok(text.into_owned())
}

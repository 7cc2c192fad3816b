//! A task's private work, in the form of `git diff`.

use super::safe;
use crate::actions::Diff;

pub fn text(diff: &Diff) -> String {
    safe::text(&String::from_iter(diff.files.iter().map(|file| file.patch())))
}

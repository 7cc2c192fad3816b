//! A task's private work, in the form of `git diff`.

use std::time::Duration;

use similar::TextDiff;

use super::safe;
use crate::actions::Diff;
use crate::ledger::Kind;

/// After this long on one file, the comparison settles for a diff that is correct but not the shortest.
const TIME_PER_FILE: Duration = Duration::from_secs(1);

pub fn text(diff: &Diff) -> String {
    let mut text = String::new();
    for file in &diff.files {
        let path = &file.path;
        text += &format!("diff --git a/{path} b/{path}\n");
        text += &mode_lines(file.before, file.after);

        let old_name = if file.before.is_some() { format!("a/{path}") } else { "/dev/null".into() };
        let new_name = if file.after.is_some() { format!("b/{path}") } else { "/dev/null".into() };
        if let Some((before, after)) = &file.texts {
            let lines = TextDiff::configure().timeout(TIME_PER_FILE).diff_lines(before, after);
            text += &lines.unified_diff().header(&old_name, &new_name).to_string();
        } else {
            text += &format!("Binary files {old_name} and {new_name} differ\n");
        }
    }
    safe::text(&text)
}

fn mode_lines(before: Option<Kind>, after: Option<Kind>) -> String {
    match (before, after) {
        (None, Some(new)) => format!("new file mode {}\n", mode(new)),
        (Some(old), None) => format!("deleted file mode {}\n", mode(old)),
        (Some(old), Some(new)) if old != new => format!("old mode {}\nnew mode {}\n", mode(old), mode(new)),
        (Some(_), Some(_)) | (None, None) => String::new(),
    }
}

fn mode(kind: Kind) -> &'static str {
    match kind {
        Kind::Executable => "100755",
        Kind::Link => "120000",
        Kind::File | Kind::Unreadable => "100644",
    }
}

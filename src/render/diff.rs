//! A task's private work, in the form of `git diff`.

use std::fmt::Write;

use super::safe;
use crate::actions::Diff;
use crate::ledger::Kind;

pub fn text(diff: &Diff) -> String {
    let mode = |kind| match kind {
        Kind::Executable => "100755",
        Kind::Link => "120000",
        _ => "100644",
    };
    let mut text = String::new();
    for file in &diff.files {
        let _ = writeln!(text, "diff --git a/{0} b/{0}", file.path);
        let _ = match (file.before, file.after) {
            (None, Some(kind)) => writeln!(text, "new file mode {}", mode(kind)),
            (Some(kind), None) => writeln!(text, "deleted file mode {}", mode(kind)),
            (Some(old), Some(new)) if old != new => writeln!(text, "old mode {}\nnew mode {}", mode(old), mode(new)),
            _ => Ok(()),
        };
        let [old, new] = [("a", file.before), ("b", file.after)]
            .map(|(side, kind)| kind.map_or("/dev/null".into(), |_| format!("{side}/{}", file.path)));
        let _ = match &file.texts {
            Some((before, after)) => {
                let lines =
                    similar::TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(before, after);
                write!(text, "{}", lines.unified_diff().header(&old, &new))
            }
            None => writeln!(text, "Binary files {old} and {new} differ"),
        };
    }
    safe::text(&text)
}

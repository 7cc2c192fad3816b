//! Recognising, in what a failed program printed, a write that confinement refused.

use std::path::PathBuf;

/// What read-only mounts cause. Nothing but a write does.
const CERTAIN: &str = "read-only file system";
/// What Landlock and `sandbox-exec` cause. Servers say the same of a login, so these count only beside a path.
const LIKELY: [&str; 3] = ["permission denied", "accessdeniedexception", "operation not permitted"];
/// cargo names the path, and gives the cause this many lines later.
const LINES_BACK: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RefusedWrite {
    /// The absolute path, if the program named one.
    pub path: Option<PathBuf>,
}

/// The last refusal in the output, since that is most likely the one that ended the program.
pub fn refused_write(output: &str) -> Option<RefusedWrite> {
    let lines: Vec<&str> = output.lines().collect();
    let mut without_path = None;
    for (number, line) in lines.iter().enumerate().rev() {
        let lowercase = line.to_ascii_lowercase();
        let certain = lowercase.find(CERTAIN);
        let Some(at) = certain.or_else(|| LIKELY.iter().find_map(|sign| lowercase.find(sign))) else { continue };

        // Python and Node name the path after the cause, and shells before it.
        let (before, after) = line.split_at(at);
        let mut path = last_path(after).or_else(|| last_path(before));
        if path.is_none() && before.trim().is_empty() && line.contains("(os error") {
            path = lines[..number].iter().rev().take(LINES_BACK).find_map(|line| last_path(line));
        }
        if path.is_some() {
            return Some(RefusedWrite { path });
        }
        if certain.is_some() {
            without_path = Some(RefusedWrite { path: None });
        }
    }
    without_path
}

fn last_path(text: &str) -> Option<PathBuf> {
    let mut found = None;
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('/') {
        let opener = before.chars().next_back();
        let ends: &[char] = match opener {
            Some('\'' | '"' | '`' | '‘') => &['\'', '"', '`', '’'],
            _ => &[' ', ':', ',', ')'],
        };
        let length = after.find(ends).unwrap_or(after.len());
        // A line that starts with a path, such as `/bin/sh: 1: ...`, names the program that is speaking.
        let is_speaker = rest.len() == text.len() && opener.is_none() && after[length..].trim_end().len() > 2;
        let starts_a_word = opener.is_none_or(|opener| " '\"`‘(=".contains(opener));
        if starts_a_word && !is_speaker && length > 0 {
            found = Some(PathBuf::from(format!("/{}", &after[..length])));
        }
        rest = &after[length..];
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_path_in_the_words_of_common_tools() {
        let cases = [
            ("/bin/sh: 1: cannot create /home/a/.x: Read-only file system", "/home/a/.x"),
            ("/bin/bash: line 1: /opt/x: Permission denied", "/opt/x"),
            ("mkdir: cannot create directory ‘/home/a/My Files’: Permission denied", "/home/a/My Files"),
            ("touch: /Users/a/x: Operation not permitted", "/Users/a/x"),
            ("  File \"/p/t.py\", line 1\nOSError: [Errno 30] Read-only file system: '/srv/db'", "/srv/db"),
            ("Error: EACCES: permission denied, mkdir '/home/a/.tool'\n    at x (/p/a.js:1:2)", "/home/a/.tool"),
            ("error: failed to create directory `/a/b`\n\nCaused by:\n  Permission denied (os error 13)", "/a/b"),
            ("java.io.FileNotFoundException: /a/b.lock (Read-only file system)", "/a/b.lock"),
            ("go: mkdir /a/go: read-only file system\r\n", "/a/go"),
        ];
        for (output, path) in cases {
            assert_eq!(refused_write(output), Some(RefusedWrite { path: Some(path.into()) }), "{output}");
        }
    }

    #[test]
    fn only_a_read_only_file_system_counts_without_a_path() {
        assert_eq!(refused_write("cannot create ../x: Read-only file system"), Some(RefusedWrite { path: None }));
        let others = [
            "git@example.com: Permission denied (publickey).",
            "/bin/sh: 1: ./run.sh: Permission denied",
            "GET https://example.com/a: permission denied",
        ];
        for output in others {
            assert_eq!(refused_write(output), None, "{output}");
        }
    }
}

//! Text from plans, file names and workers, made harmless to a terminal, a CI log and Markdown.

/// Marks that reorder text on screen, by which one name can pass for another.
pub fn is_deceptive(letter: char) -> bool {
    matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

/// Without escape sequences, control characters other than newline and tab, and workflow commands.
pub fn text(untrusted: &str) -> String {
    // Line by line, so that a sequence that never ends swallows no more than its own line.
    let lines = untrusted
        .split_inclusive('\n')
        .flat_map(|line| line.strip_suffix("\r\n").map_or([line, ""], |line| [line, "\n"]));
    let mut safe = String::with_capacity(untrusted.len());
    for piece in lines.flat_map(|line| line.split_inclusive('\r')) {
        let plain = anstream::adapter::strip_str(piece.trim_end_matches(['\n', '\r'])).to_string();
        let plain: String = plain.chars().filter(|&c| c == '\t' || !(c.is_control() || is_deceptive(c))).collect();
        safe.push_str(&defused(plain));
        if piece.ends_with(['\n', '\r']) {
            safe.push('\n');
        }
    }
    safe
}

/// GitHub obeys `::name` at the start of a line; it, Azure and TeamCity obey `##name[` anywhere.
fn defused(mut line: String) -> String {
    if line.trim_start().starts_with("::") {
        line = line.replacen("::", ": :", 1);
    }
    for marker in ["##[", "##vso[", "##teamcity["] {
        if line.contains(marker) {
            line = line.replace(marker, &marker.replace('[', " ["));
        }
    }
    line
}

/// [`text`] on one line, so that it cannot pose as a line of ours.
pub fn line(untrusted: &str) -> String {
    text(untrusted).lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

/// A program's output, each line indented.
pub fn indented(untrusted: &str) -> String {
    text(untrusted).lines().flat_map(|line| ["    ", line, "\n"]).collect()
}

/// One line that Markdown shows as it is.
pub fn markdown_line(untrusted: &str) -> String {
    let line = line(untrusted);
    line.chars()
        .flat_map(|letter| "\\`*_[]<>|&~#!$".contains(letter).then_some('\\').into_iter().chain([letter]))
        .collect()
}

/// A Markdown code block that the text cannot close.
pub fn markdown_block(untrusted: &str) -> String {
    let text = text(untrusted);
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{}\n{fence}\n", text.trim_end())
}

#[cfg(test)]
mod tests {
    #[test]
    fn strips_what_a_terminal_or_a_ci_runner_would_obey() {
        let cases = [
            ("\x1b[31mred\x1b[0m\x07", "red"),
            ("\x1b]0;title\nnext", "\nnext"),
            ("a\r::error::x\r\n  ::stop-commands::y", "a\n: :error::x\n  : :stop-commands::y"),
            (":\x1b[0m:add-mask::x", ": :add-mask::x"),
            ("see ##vso[task.complete] ##[error]", "see ##vso [task.complete] ## [error]"),
            ("\u{9b}2J\u{202e}txt.exe", "2Jtxt.exe"),
            ("std::fs 東京\t🚀\n", "std::fs 東京\t🚀\n"),
        ];
        for (untrusted, safe) in cases {
            assert_eq!(super::text(untrusted), safe);
        }
    }
}

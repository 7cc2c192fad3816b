//! Text from plans, file names and workers, made harmless to a terminal, a CI log and Markdown.

/// Whether this is one of the marks that reorder text on screen, by which one name can pass for another.
pub fn is_deceptive(letter: char) -> bool {
    matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

/// Removes escape sequences and all control characters but newline and tab, and disarms commands to a CI runner.
pub fn text(untrusted: &str) -> String {
    let untrusted = untrusted.replace("\r\n", "\n");
    let mut safe = String::with_capacity(untrusted.len());
    // Each line is cleaned by itself, so that an escape sequence that never ends swallows no more than that line.
    for line in untrusted.split_inclusive(['\n', '\r']) {
        let content = line.trim_end_matches(['\n', '\r']);
        let mut plain = anstream::adapter::strip_str(content).to_string();
        plain.retain(is_harmless);
        safe += &disarm_ci_commands(plain);
        if line.ends_with(['\n', '\r']) {
            safe.push('\n');
        }
    }
    safe
}

fn is_harmless(letter: char) -> bool {
    letter == '\t' || !(letter.is_control() || is_deceptive(letter))
}

/// GitHub obeys `::name` at the start of a line. GitHub, Azure and TeamCity obey `##name[` anywhere.
fn disarm_ci_commands(mut line: String) -> String {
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
    let mut indented = String::new();
    for line in text(untrusted).lines() {
        indented += &format!("    {line}\n");
    }
    indented
}

/// One line that Markdown shows as it is.
pub fn markdown_line(untrusted: &str) -> String {
    let mut escaped = String::new();
    for letter in line(untrusted).chars() {
        if "\\`*_[]<>|&~#!$".contains(letter) {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    escaped
}

/// One line of running text. A word that could be markup, a link, a mention or an issue's number is set as code.
pub fn markdown_prose(untrusted: &str) -> String {
    let line = line(untrusted);
    let has_code_spans = line.matches('`').count().is_multiple_of(2) && !line.contains("``");
    let parts = if has_code_spans { Vec::from_iter(line.split('`')) } else { vec![line.as_str()] };
    let mut prose = String::new();
    for (number, part) in parts.into_iter().enumerate() {
        let is_code_span = number % 2 == 1;
        let pieces = if is_code_span { vec![part] } else { Vec::from_iter(part.split_inclusive(' ')) };
        for piece in pieces {
            let after_opening = piece.trim_start_matches(['(', '"']);
            let mut word = after_opening.trim_end_matches([')', '"', '.', ',', ':', ';', '!', '?', '…', ' ']);
            // The bracket of a call belongs to it.
            if word.contains('(') && after_opening[word.len()..].starts_with(')') {
                word = &after_opening[..=word.len()];
            }
            if !is_code_span && is_ordinary(word) {
                prose += piece;
                continue;
            }
            // Two code spans that touch would be read as one with a longer fence.
            if prose.ends_with('`') {
                prose.push(' ');
            }
            if is_code_span {
                prose += &markdown_code(piece);
            } else {
                let opening = &piece[..piece.len() - after_opening.len()];
                prose += &format!("{opening}{}{}", markdown_code(word), &after_opening[word.len()..]);
            }
        }
    }
    prose
}

/// Whether the word means nothing more to Markdown or to GitHub.
fn is_ordinary(word: &str) -> bool {
    let is_number = word.chars().all(|letter| letter.is_ascii_digit() || ".,".contains(letter));
    if is_number || matches!(word, "e.g" | "i.e") {
        return true;
    }
    let is_plain = word.chars().all(|letter| !letter.is_ascii_punctuation() || "'-".contains(letter));
    is_plain && !word.starts_with('-') && !word.to_uppercase().starts_with("GH-")
}

/// A Markdown code span that the text cannot close.
pub fn markdown_code(untrusted: &str) -> String {
    let line = line(untrusted);
    let fence = fence_around(&line, 1);
    if fence.len() == 1 && !line.is_empty() { format!("`{line}`") } else { format!("{fence} {line} {fence}") }
}

/// A Markdown code block that the text cannot close.
pub fn markdown_block(untrusted: &str) -> String {
    markdown_block_in("text", untrusted)
}

/// The same, coloured as `language`.
pub fn markdown_block_in(language: &str, untrusted: &str) -> String {
    let text = text(untrusted);
    let fence = fence_around(&text, 3);
    format!("{fence}{language}\n{}\n{fence}\n", text.trim_end())
}

fn fence_around(text: &str, shortest: usize) -> String {
    let most_backticks = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(shortest.max(most_backticks + 1))
}

#[cfg(test)]
mod tests {
    #[test]
    fn prose_reads_as_written_but_cannot_link_or_mention() {
        let cases = [
            ("Add CSV export — don't stop, 東京.", "Add CSV export — don't stop, 東京."),
            ("Big (e.g. 1,000 or 1.5), i.e. not www.a.io", "Big (e.g. 1,000 or 1.5), i.e. not `www.a.io`"),
            ("Fixes #12 and GH-3 (ask @ann).", "Fixes `#12` and `GH-3` (ask `@ann`)."),
            ("Run `npm test` with --quiet in src/a.js:", "Run `npm test` with `--quiet` in `src/a.js`:"),
            ("<b>`x`[a](http://b)", "`<b>` `x` `[a](http://b)`"),
            ("one ` tick\n# Heading", "one `` ` `` tick `#` Heading"),
        ];
        for (untrusted, safe) in cases {
            assert_eq!(super::markdown_prose(untrusted), safe);
        }
    }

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

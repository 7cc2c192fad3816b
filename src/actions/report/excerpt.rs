//! The few lines of a failing program's output that say what went wrong: its first failures, and its end.

/// Test runners and compilers put one of these in a line about a failure.
const SIGNS_OF_FAILURE: [&str; 12] =
    ["FAIL", "not ok", "panicked", "Error", "ERROR", "error:", "error[", "error TS", "✕", "✖", "✗", "×"];
/// A test that passes may have such a word in its name.
const STARTS_OF_PASS: [&str; 5] = ["ok ", "✓", "✔", "--- PASS", "=== RUN"];
const SIGNS_OF_PASS: [&str; 3] = [" ... ok", " PASSED", "# Subtest:"];

/// Output of up to this many lines is shown whole.
const SHORT: usize = 25;
const MOST_FAILURES: usize = 3;
/// What follows a failure explains it, up to the next test that passes.
const FAILURE_LINES: usize = 12;
const SHORTEST_GAP: usize = 4;
const LAST_LINES: usize = 5;
const LONGEST_LINE: usize = 300;

#[derive(Default)]
pub struct Excerpt {
    pub lines: Vec<ExcerptLine>,
}

pub struct ExcerptLine {
    pub text: String,
    pub is_failure: bool,
}

impl Excerpt {
    pub fn of(output: &str) -> Self {
        let output = output.trim_end().trim_start_matches('\n');
        let all = Vec::from_iter(output.lines().map(|line| anstream::adapter::strip_str(line).to_string()));
        let failures = Vec::from_iter((0..all.len()).filter(|&line| is_failure(&all[line])).take(MOST_FAILURES));
        let last_lines = if all.len() <= SHORT || failures.is_empty() { SHORT } else { LAST_LINES };

        let mut is_shown = vec![false; all.len()];
        is_shown[all.len().saturating_sub(last_lines)..].fill(true);
        for first in failures {
            let length = all[first..].iter().take(FAILURE_LINES).take_while(|line| !is_pass(line)).count();
            is_shown[first..first + length].fill(true);
        }

        let mut lines = Vec::new();
        let mut start = 0;
        for stretch in is_shown.chunk_by(|this, next| this == next) {
            if stretch[0] || stretch.len() < SHORTEST_GAP {
                lines.extend(all[start..start + stretch.len()].iter().map(|line| ExcerptLine::of(line)));
            } else {
                lines.push(ExcerptLine { text: format!("[{} lines left out]", stretch.len()), is_failure: false });
            }
            start += stretch.len();
        }
        Self { lines }
    }

    pub fn text(&self) -> String {
        Vec::from_iter(self.lines.iter().map(|line| line.text.as_str())).join("\n")
    }
}

impl ExcerptLine {
    fn of(line: &str) -> Self {
        let mut text = line[..line.floor_char_boundary(LONGEST_LINE)].to_owned();
        if text.len() < line.len() {
            text.push('…');
        }
        Self { text, is_failure: is_failure(line) }
    }
}

fn is_failure(line: &str) -> bool {
    // pytest marks the lines of a failed assertion with an E.
    let has_sign = line.starts_with("E  ") || SIGNS_OF_FAILURE.iter().any(|sign| line.contains(sign));
    has_sign && !is_pass(line)
}

fn is_pass(line: &str) -> bool {
    STARTS_OF_PASS.iter().any(|start| line.trim_start().starts_with(start))
        || SIGNS_OF_PASS.iter().any(|sign| line.contains(sign))
}

#[cfg(test)]
mod tests {
    use super::Excerpt;

    #[test]
    fn a_real_runners_failure_is_found_among_any_amount_of_other_output() {
        let noise = "ok 1 - throws an Error\n".repeat(500);
        for runner in ["cargo", "go", "jest", "mocha", "node-tap", "node-spec", "pytest", "unittest", "vitest-colour"] {
            let file = format!("{}/fixtures/runners/{runner}.txt", env!("CARGO_MANIFEST_DIR"));
            let excerpt = Excerpt::of(&format!("{noise}{}{noise}", std::fs::read_to_string(file).unwrap()));
            let failures = Vec::from_iter(excerpt.lines.iter().filter(|line| line.is_failure));
            assert!(!failures.is_empty() && excerpt.lines.len() <= 50, "{runner}:\n{}", excerpt.text());
            assert!(failures.iter().all(|line| !line.text.contains("throws an")), "{runner}");
        }
    }
}

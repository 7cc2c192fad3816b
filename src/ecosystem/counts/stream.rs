//! Finding the runners' lines in output of any length, which arrives in pieces of any size.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::{memchr2, memrchr2};

use super::tally::{Reader, Tally};
use super::{TestCounts, TestRunner, go, java, javascript, python, rust};

/// No summary is longer than this. Longer lines are passed over, which bounds the memory that is used.
const MAX_LINE_BYTES: usize = 8 << 10;

/// Counts the tests in one program's output.
#[derive(Default)]
pub struct TestCounter {
    stdout: Stream,
    stderr: Stream,
}

impl TestCounter {
    pub fn push_stdout(&mut self, bytes: &[u8]) {
        self.stdout.push(bytes);
    }

    pub fn push_stderr(&mut self, bytes: &[u8]) {
        self.stderr.push(bytes);
    }

    /// It is `None` if no runner reported. `mask` hides secrets in the names of tests.
    pub fn finish(self, mask: &dyn Fn(&str) -> String) -> Option<TestCounts> {
        // Some runners name their failures on one stream and count them on the other.
        let mut tallies: BTreeMap<TestRunner, Tally> = BTreeMap::new();
        for (runner, tally) in self.stdout.finish().chain(self.stderr.finish()) {
            tallies.entry(runner).or_default().add(tally);
        }
        let mut sum: Option<TestCounts> = None;
        for (runner, tally) in tallies {
            if tally.reported {
                sum.get_or_insert_default().add(tally.into_counts(runner, mask));
            }
        }
        sum
    }
}

struct Stream {
    readers: Vec<Box<dyn Reader>>,
    /// The start of a line whose end has not arrived. It stops growing once it is too long to be read.
    unfinished: Vec<u8>,
}

impl Default for Stream {
    fn default() -> Self {
        let readers: Vec<Box<dyn Reader>> = vec![
            Box::<python::Pytest>::default(),
            Box::<python::Unittest>::default(),
            Box::<rust::CargoTest>::default(),
            Box::<rust::Nextest>::default(),
            Box::<go::GoTest>::default(),
            Box::<javascript::Jest>::default(),
            Box::<javascript::Vitest>::default(),
            Box::<javascript::Mocha>::default(),
            Box::<javascript::NodeTest>::default(),
            Box::<javascript::BunTest>::default(),
            Box::<java::Maven>::default(),
            Box::<java::Gradle>::default(),
        ];
        Self { readers, unfinished: Vec::new() }
    }
}

impl Stream {
    fn push(&mut self, bytes: &[u8]) {
        let after_last_line = memrchr2(b'\n', b'\r', bytes).map_or(0, |end| end + 1);
        let (lines, rest) = bytes.split_at(after_last_line);
        if let Some(first_end) = memchr2(b'\n', b'\r', lines) {
            self.hold(&lines[..first_end]);
            self.read_unfinished();
            self.read_lines(&lines[first_end + 1..]);
        }
        self.hold(rest);
    }

    fn finish(mut self) -> impl Iterator<Item = (TestRunner, Tally)> {
        self.read_unfinished();
        self.readers.into_iter().map(Reader::finish)
    }

    fn hold(&mut self, bytes: &[u8]) {
        let room = MAX_LINE_BYTES + 1 - self.unfinished.len();
        self.unfinished.extend(&bytes[..bytes.len().min(room)]);
    }

    fn read_unfinished(&mut self) {
        let line = std::mem::take(&mut self.unfinished);
        self.read_lines(&line);
    }

    /// Goes from keyword to keyword, so that output without tests costs one quick search.
    fn read_lines(&mut self, mut lines: &[u8]) {
        while !lines.is_empty() {
            let mut position = 0;
            if !self.readers.iter().any(|reader| reader.wants_next_line()) {
                let Some(keyword) = self.keywords().find(lines) else { return };
                position = keyword.start();
            }
            let start = memrchr2(b'\n', b'\r', &lines[..position]).map_or(0, |end| end + 1);
            let end = memchr2(b'\n', b'\r', &lines[position..]).map_or(lines.len(), |end| position + end);
            if end - start <= MAX_LINE_BYTES {
                self.read_line(&lines[start..end]);
            }
            lines = lines.get(end + 1..).unwrap_or_default();
        }
    }

    fn read_line(&mut self, bytes: &[u8]) {
        let mut line = String::from_utf8_lossy(bytes);
        if line.contains('\x1b') {
            line = anstream::adapter::strip_str(&line).to_string().into();
        }
        let line = without_package_label(line.trim_end());
        if line.is_empty() {
            return;
        }
        for reader in &mut self.readers {
            reader.read(line);
        }
    }

    fn keywords(&self) -> &'static AhoCorasick {
        static KEYWORDS: OnceLock<AhoCorasick> = OnceLock::new();
        KEYWORDS.get_or_init(|| {
            let mut keywords: Vec<_> = self.readers.iter().flat_map(|reader| reader.keywords()).collect();
            keywords.sort();
            keywords.dedup();
            let mut builder = AhoCorasick::builder();
            builder.match_kind(MatchKind::LeftmostFirst).build(keywords).expect("the keywords are few and short")
        })
    }
}

/// Tools that run a script in each package of a workspace put a label before each line:
/// `packages/a test: ` for pnpm and bun, `a:test: ` for Turborepo, and `[a]: ` for Yarn.
fn without_package_label(line: &str) -> &str {
    let Some((label, rest)) = line.split_once(": ") else { return line };
    let names_the_script = label.split_once([' ', ':']).is_some_and(|(package, script)| {
        let is_runners_word = matches!(package, "" | "FAILED" | "ERROR");
        !is_runners_word && (script == "test" || script.starts_with("test:")) && !script.contains(' ')
    });
    let is_bracketed = label.starts_with('[') && label.ends_with(']') && !label.contains(' ');
    if names_the_script || is_bracketed { rest } else { line }
}

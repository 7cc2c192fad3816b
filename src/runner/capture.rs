//! Bounded capture of a stream: its head and its tail, with the gap marked.

use std::collections::VecDeque;

use crate::ledger::{Blob, Captured};

pub(super) struct Capture {
    /// The most that `finish` may be asked for.
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    observed: u64,
}

impl Capture {
    pub fn new(limit: usize) -> Self {
        Self { limit, head: Vec::new(), tail: VecDeque::new(), observed: 0 }
    }

    pub fn observed(&self) -> u64 {
        self.observed
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.observed += bytes.len() as u64;
        let half = self.limit.div_ceil(2);
        let (head, rest) = bytes.split_at(bytes.len().min(half - self.head.len()));
        self.head.extend(head);
        push_bounded(&mut self.tail, rest, half);
    }

    /// Two streams share one limit. The shorter gets all it needs, up to half.
    pub fn finish_both(stdout: &mut Self, stderr: &mut Self) -> (Captured, Captured) {
        let limit = stdout.limit as u64;
        let for_stdout = limit - stderr.observed.min(limit / 2);
        let for_stderr = limit - stdout.observed.min(for_stdout);
        (stdout.finish(for_stdout as usize), stderr.finish(for_stderr as usize))
    }

    fn finish(&mut self, budget: usize) -> Captured {
        let mut kept = std::mem::take(&mut self.head);
        kept.extend(std::mem::take(&mut self.tail));
        if self.observed <= budget as u64 {
            let text = String::from_utf8_lossy(&kept).into_owned();
            return Captured { text: Blob::Text(text), captured_bytes: self.observed, observed_bytes: self.observed };
        }
        let head = without_cut_end(&kept[..budget / 2]);
        let tail = without_cut_start(&kept[kept.len() - budget / 2..]);
        let captured_bytes = (head.len() + tail.len()) as u64;
        let text = format!(
            "{}\n[... {} bytes omitted ...]\n{}",
            String::from_utf8_lossy(head),
            self.observed - captured_bytes,
            String::from_utf8_lossy(tail)
        );
        Captured { text: Blob::Text(text), captured_bytes, observed_bytes: self.observed }
    }
}

/// Appends, dropping the oldest bytes beyond `limit`.
pub(super) fn push_bounded(ring: &mut VecDeque<u8>, bytes: &[u8], limit: usize) {
    let bytes = &bytes[bytes.len().saturating_sub(limit)..];
    ring.drain(..(ring.len() + bytes.len()).saturating_sub(limit));
    ring.extend(bytes);
}

/// Drops the first bytes of a character whose rest was cut off.
fn without_cut_end(bytes: &[u8]) -> &[u8] {
    let unfinished = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
    &bytes[..bytes.len() - unfinished]
}

/// Drops the last bytes of a character whose start was cut off.
fn without_cut_start(bytes: &[u8]) -> &[u8] {
    let is_continuation = |byte: &&u8| **byte & 0xc0 == 0x80;
    let orphaned = bytes.iter().take(3).take_while(is_continuation).count();
    &bytes[orphaned..]
}

/// At most the last `bytes` of `text`, from the start of a line if one starts there.
pub fn tail(text: &str, bytes: usize) -> &str {
    if text.len() <= bytes {
        return text;
    }
    let rest = &text[text.ceil_char_boundary(text.len() - bytes)..];
    match rest.split_once('\n') {
        Some((_cut_line, lines)) if lines.len() > bytes / 2 => lines,
        _ => rest,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(captured: &Captured) -> &str {
        let Blob::Text(text) = &captured.text else { panic!("captures are inline") };
        text
    }

    #[test]
    fn keeps_both_ends_and_cuts_between_characters() {
        for limit in 1024..1040 {
            let mut stdout = Capture::new(limit);
            let mut stderr = Capture::new(limit);
            let printed = format!("first{}last", "é東🚀".repeat(500));
            for chunk in printed.as_bytes().chunks(7) {
                stdout.push(chunk);
            }
            stderr.push(b"why");
            let (stdout, stderr) = Capture::finish_both(&mut stdout, &mut stderr);
            assert!(text(&stdout).starts_with("first") && text(&stdout).ends_with("last"));
            assert!(!text(&stdout).contains('\u{fffd}'));
            assert!(text(&stdout).contains(&format!("{} bytes omitted", printed.len() as u64 - stdout.captured_bytes)));
            assert!(stdout.captured_bytes + stderr.captured_bytes <= limit as u64);
            assert_eq!(text(&stderr), "why");
        }
    }

    #[test]
    fn output_within_the_limit_is_whole_however_it_is_divided() {
        for on_stdout in [0, 100, 512, 1000, 1024] {
            let mut stdout = Capture::new(1024);
            let mut stderr = Capture::new(1024);
            stdout.push(&vec![b'o'; on_stdout]);
            stderr.push(&vec![b'e'; 1024 - on_stdout]);
            let (stdout, stderr) = Capture::finish_both(&mut stdout, &mut stderr);
            assert_eq!((text(&stdout).len(), text(&stderr).len()), (on_stdout, 1024 - on_stdout));
        }
    }
}

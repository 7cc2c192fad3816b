//! Hiding passed secrets in output, even where one is split between two reads.

use std::ffi::OsStr;
use std::ops::Range;

use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::Job;
use crate::plan::json::compact;
use crate::plan::{Digest, looks_secret};

const HIDDEN: &[u8] = b"[masked]";
/// A shorter line of a secret, such as a bracket, would be found everywhere.
const SHORTEST_SECRET_LINE: usize = 16;

/// Masks one stream of output. Clone a new one for each stream.
#[derive(Clone, Default)]
pub struct Mask {
    secrets: Vec<Vec<u8>>,
    /// Of the secrets that this process is not given.
    fingerprints: Vec<Fingerprint>,
    /// The end of the stream so far, which may be the start of a secret.
    held: Vec<u8>,
}

/// Enough to know a secret again in a text.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub digest: Digest,
    length: usize,
    /// It saves hashing at every position.
    first_byte: u8,
}

impl Fingerprint {
    fn find_in(&self, bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let candidates =
            memchr::memchr_iter(self.first_byte, bytes).map(|start| start..start.saturating_add(self.length));
        candidates.filter(|range| bytes.get(range.clone()).is_some_and(|found| Digest::of(found) == self.digest))
    }

    fn may_begin_with(&self, bytes: &[u8]) -> bool {
        bytes.len() < self.length && bytes.first() == Some(&self.first_byte)
    }
}

impl Mask {
    /// Hides the secrets among the variables that are passed to this job, or to the others of its run.
    pub fn for_job(job: &Job) -> Self {
        let mut mask = Self::default();
        mask.hide_variables_of(job);
        mask
    }

    pub fn hide_variables_of(&mut self, job: &Job) {
        self.hide_variables(job.pass_env.iter().chain(&job.also_masked));
        self.fingerprints.extend_from_slice(&job.masked_by_fingerprint);
    }

    pub(super) fn hide_variables<'a>(&mut self, names: impl Iterator<Item = &'a String>) {
        for name in names {
            let Some(value) = std::env::var_os(name) else { continue };
            let text = value.to_string_lossy();
            if looks_secret(name, &text) {
                self.hide(&value);
            } else if let Some(login) = login_in_url(&text) {
                self.hide(login.as_ref());
            }
        }
    }

    /// Hides a value as it is, without the white space around it, and as JSON writes it.
    /// Each long line of it is hidden too, because a diff or a log puts a prefix before every line.
    pub fn hide(&mut self, secret: &OsStr) {
        let text = secret.to_string_lossy();
        let json = compact(&text.trim());
        let unquoted = &json[1..json.len() - 1];
        let lines = text.lines().map(|line| line.trim().as_bytes()).filter(|line| line.len() >= SHORTEST_SECRET_LINE);
        for form in [secret.as_encoded_bytes(), text.trim().as_bytes(), unquoted.as_bytes()].into_iter().chain(lines) {
            if !form.is_empty() && !self.secrets.iter().any(|known| known == form) {
                self.secrets.push(form.to_vec());
            }
        }
    }

    pub(super) fn hide_by_fingerprints(&mut self, fingerprints: &[Fingerprint]) {
        self.fingerprints.extend_from_slice(fingerprints);
    }

    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty() && self.fingerprints.is_empty()
    }

    /// Of the secrets that these bytes hold.
    pub fn fingerprints_in(&self, bytes: &[u8]) -> impl Iterator<Item = Fingerprint> {
        let found = self.secrets.iter().filter(|secret| memmem::find(bytes, secret).is_some());
        found.map(|secret| Fingerprint { digest: Digest::of(secret), length: secret.len(), first_byte: secret[0] })
    }

    /// Passes on all that is safe to. An empty `bytes` is the end of the stream.
    pub fn push(&mut self, bytes: &[u8], mut emit: impl FnMut(&[u8])) {
        if self.is_empty() {
            return emit(bytes);
        }
        self.held.extend(bytes);
        let found = self.find_secrets();
        let mut safe = if bytes.is_empty() { self.held.len() } else { self.start_of_unfinished_secret() };
        // A secret that reaches into the held end waits with it.
        if let Some(straddling) = found.iter().find(|secret| secret.start < safe && safe < secret.end) {
            safe = straddling.start;
        }
        let mut emitted = 0;
        for secret in found.iter().take_while(|secret| secret.start < safe) {
            // Secrets that overlap share one marker.
            if secret.start >= emitted {
                emit(&self.held[emitted..secret.start]);
                emit(HIDDEN);
            }
            emitted = emitted.max(secret.end);
        }
        if emitted < safe {
            emit(&self.held[emitted..safe]);
        }
        self.held.drain(..safe.max(emitted));
    }

    /// Every whole secret in what is held, in order.
    fn find_secrets(&self) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for secret in &self.secrets {
            for start in memmem::find_iter(&self.held, secret) {
                found.push(start..start + secret.len());
            }
        }
        found.extend(self.fingerprints.iter().flat_map(|fingerprint| fingerprint.find_in(&self.held)));
        found.sort_unstable_by_key(|secret| (secret.start, secret.end));
        found
    }

    /// The first position from which the next read could complete a secret.
    fn start_of_unfinished_secret(&self) -> usize {
        let lengths = self.secrets.iter().map(Vec::len).chain(self.fingerprints.iter().map(|it| it.length));
        let longest = lengths.max().unwrap_or(0);
        let end = self.held.len();
        let begins_a_secret = |&at: &usize| {
            let rest = &self.held[at..];
            self.secrets.iter().any(|secret| secret.starts_with(rest))
                || self.fingerprints.iter().any(|fingerprint| fingerprint.may_begin_with(rest))
        };
        (end.saturating_sub(longest)..end).find(begins_a_secret).unwrap_or(end)
    }

    /// Masks a whole text at once.
    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned()
    }

    pub fn bytes(&self, whole: &[u8]) -> Vec<u8> {
        let mut mask = Self { held: Vec::new(), ..self.clone() };
        let mut masked = Vec::new();
        mask.push(whole, |bytes| masked.extend(bytes));
        mask.push(b"", |bytes| masked.extend(bytes));
        masked
    }
}

/// The `user:password` of a URL, as in `HTTPS_PROXY` or `DATABASE_URL`, whose names do not look secret.
fn login_in_url(url: &str) -> Option<&str> {
    let (_scheme, rest) = url.split_once("://")?;
    let authority = rest.split('/').next()?;
    let (login, _host) = authority.rsplit_once('@')?;
    if login.contains(':') { Some(login) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hides_secrets_wherever_the_reads_fall() {
        let printed = b"a hunter2 b hunter2000 c hunt d hunter2";
        for size in 1..=printed.len() {
            let mut mask = Mask::default();
            mask.hide("hunter2".as_ref());
            mask.hide("hunter2000".as_ref());
            let mut by_fingerprints = Mask::default();
            by_fingerprints.hide_by_fingerprints(&Vec::from_iter(mask.fingerprints_in(printed)));
            for mut mask in [mask, by_fingerprints] {
                let mut seen = Vec::new();
                for chunk in printed.chunks(size).chain([&b""[..]]) {
                    mask.push(chunk, |bytes| seen.extend(bytes));
                }
                assert_eq!(
                    String::from_utf8(seen).unwrap(),
                    "a [masked] b [masked] c hunt d [masked]",
                    "reads of {size}"
                );
            }
        }
    }
}

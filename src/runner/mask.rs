//! Hiding passed secrets in output, even where one is split between two reads.

use memchr::memmem;

use crate::plan::json::compact;
use crate::plan::looks_secret;

const HIDDEN: &[u8] = b"[masked]";

#[derive(Clone, Default)]
pub(super) struct Mask {
    secrets: Vec<Vec<u8>>,
    /// The end of the stream so far, which may be the start of a secret.
    held: Vec<u8>,
}

impl Mask {
    /// Hides the values of those of `names` that look secret, as they are and as JSON writes them.
    pub fn for_variables(names: &[String]) -> Self {
        let values = names.iter().filter(|name| looks_secret(name)).filter_map(std::env::var_os);
        Self::of(values.flat_map(|value| {
            let text = value.to_string_lossy();
            let json = compact(&text.trim());
            [value.as_encoded_bytes(), text.trim().as_bytes(), &json.as_bytes()[1..json.len() - 1]].map(<[u8]>::to_vec)
        }))
    }

    fn of(secrets: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let mut secrets: Vec<_> = secrets.into_iter().filter(|secret| !secret.is_empty()).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.dedup();
        Self { secrets, held: Vec::new() }
    }

    /// Passes on all that is safe to. An empty `bytes` is the end of the stream.
    pub fn push(&mut self, bytes: &[u8], mut emit: impl FnMut(&[u8])) {
        if self.secrets.is_empty() {
            return emit(bytes);
        }
        self.held.extend(bytes);
        let longest = if bytes.is_empty() { 0 } else { self.secrets[0].len() };
        let unfinished = |at: &usize| self.secrets.iter().any(|secret| secret.starts_with(&self.held[*at..]));
        let mut safe =
            (self.held.len().saturating_sub(longest)..self.held.len()).find(unfinished).unwrap_or(self.held.len());
        let mut found: Vec<_> = (self.secrets.iter())
            .flat_map(|secret| memmem::find_iter(&self.held, secret).map(|at| (at, at + secret.len())))
            .collect();
        found.sort_unstable();
        // A secret that reaches into the held end waits with it.
        let straddling = found.iter().find(|(start, end)| *start < safe && safe < *end);
        safe = straddling.map_or(safe, |(start, _)| *start);
        let mut done = 0;
        for (start, end) in found.into_iter().take_while(|(start, _)| *start < safe) {
            if start >= done {
                emit(&self.held[done..start]);
                emit(HIDDEN);
            }
            done = done.max(end);
        }
        emit(&self.held[done.min(safe)..safe]);
        self.held.drain(..safe.max(done));
    }

    pub fn text(&self, text: &str) -> String {
        let (mut mask, mut masked) = (Self { held: Vec::new(), secrets: self.secrets.clone() }, Vec::new());
        [text.as_bytes(), b""].into_iter().for_each(|part| mask.push(part, |bytes| masked.extend(bytes)));
        String::from_utf8_lossy(&masked).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hides_secrets_wherever_the_reads_fall() {
        let printed = b"a hunter2 b hunter2000 c hunt d hunter2";
        for size in 1..=printed.len() {
            let (mut mask, mut seen) = (Mask::of([b"hunter2".to_vec(), b"hunter2000".to_vec()]), Vec::new());
            printed.chunks(size).chain([&b""[..]]).for_each(|chunk| mask.push(chunk, |bytes| seen.extend(bytes)));
            assert_eq!(String::from_utf8(seen).unwrap(), "a [masked] b [masked] c hunt d [masked]", "reads of {size}");
        }
    }
}

//! Writing JSON as it is made, without building a tree first.

use std::io::{self, Write};

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::safe::is_deceptive;

const BUFFER_BYTES: usize = 64 * 1024;

/// A JSON object with these keys, in this order.
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::render::json::Object($crate::render::json::object!(@entries $($key: $value,)*))
    };
    (@entries) => { () };
    (@entries $key:literal: $value:expr, $($rest:tt)*) => {
        ($key, $value, $crate::render::json::object!(@entries $($rest)*))
    };
}
pub(crate) use object;

/// What [`object!`] makes. Its entries nest as `(key, value, rest)`, so that each value keeps its own type.
pub struct Object<E>(pub E);

pub trait Entries {
    fn put<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error>;
}

impl Entries for () {
    fn put<M: SerializeMap>(&self, _: &mut M) -> Result<(), M::Error> {
        Ok(())
    }
}

impl<V: Serialize, Rest: Entries> Entries for (&str, V, Rest) {
    fn put<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        map.serialize_entry(self.0, &self.1)?;
        self.2.put(map)
    }
}

impl<E: Entries> Serialize for Object<E> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.0.put(&mut map)?;
        map.end()
    }
}

/// A JSON array whose items are made one at a time.
pub struct Each<I>(pub I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Each<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// The fields of two objects as one.
#[derive(Serialize)]
pub struct Joined<A, B> {
    #[serde(flatten)]
    pub first: A,
    #[serde(flatten)]
    pub second: B,
}

/// A reply's fields, after `schemaVersion`.
pub fn versioned(reply: impl Serialize) -> impl Serialize {
    Joined { first: object! { "schemaVersion": 1 }, second: reply }
}

#[derive(Clone, Copy)]
pub enum Layout {
    OneLine,
    Indented,
}

/// Writes a value and a newline. It reads back exactly, and is harmless in a terminal or a CI log.
pub fn write(out: impl Write, value: &impl Serialize, layout: Layout) -> io::Result<()> {
    let escaping = Escaping { out, pending: Vec::new(), after_hash: false };
    let mut out = io::BufWriter::with_capacity(BUFFER_BYTES, escaping);
    match layout {
        Layout::OneLine => serde_json::to_writer(&mut out, value)?,
        Layout::Indented => serde_json::to_writer_pretty(&mut out, value)?,
    }
    out.write_all(b"\n")?;
    out.flush()
}

/// A writer that escapes what JSON allows but a terminal or a CI runner would obey. In JSON such characters occur only
/// inside strings, where `\u` escapes mean the same.
struct Escaping<W> {
    out: W,
    /// The first bytes of a character that the last write cut in two.
    pending: Vec<u8>,
    /// Whether the last character was `#`. Commands to a CI runner begin with two of them.
    after_hash: bool,
}

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // Most output is ASCII without `#` or DEL. serde_json has escaped the other control characters already.
        let is_plain = bytes.is_ascii() && memchr::memchr2(b'#', 0x7f, bytes).is_none();
        if is_plain && self.pending.is_empty() {
            self.after_hash = false;
            self.out.write_all(bytes)?;
            return Ok(bytes.len());
        }
        self.pending.extend(bytes);
        let whole = self.pending.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let mut escaped = String::with_capacity(whole.len());
        for letter in whole.chars() {
            let is_second_hash = self.after_hash && letter == '#';
            self.after_hash = letter == '#';
            if is_second_hash || (letter.is_control() && letter != '\n') || is_deceptive(letter) {
                escaped.push_str(&format!("\\u{:04x}", u32::from(letter)));
            } else {
                escaped.push(letter);
            }
        }
        self.pending.drain(..whole.len());
        self.out.write_all(escaped.as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn dangerous_text_is_escaped_and_reads_back() {
        let text = "##[error] \u{9b}\u{202e}\x7f 東京 ".repeat(9000);
        let mut written = Vec::new();
        super::write(&mut written, &[&text, "#"], super::Layout::Indented).unwrap();
        let written = String::from_utf8(written).unwrap();
        assert!(!written.contains("##") && !written.contains(['\u{9b}', '\u{202e}', '\x7f']));
        assert_eq!(serde_json::from_str::<Vec<String>>(&written).unwrap(), [text, "#".into()]);
    }
}

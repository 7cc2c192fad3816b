//! One file's change in git's patch format, which `git help diff` describes under "Generating patch text".

use super::hunks::{Hunks, is_binary, readable};
use super::{Contents, FileDiff};
use crate::ledger::Kind;
use crate::sys;
use crate::workspace::git::ObjectFormat;

const BASE_85: &[u8; 85] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
/// Each line of a binary patch begins with the letter for its number of bytes, counted from 1.
const LINE_LENGTHS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
/// Most large binary files are compressed already, so trying hard gains nothing.
const COMPRESSION_LEVEL: u8 = 1;

#[derive(Clone, Copy)]
enum Purpose {
    Reading,
    Applying(ObjectFormat),
}

impl FileDiff {
    /// For a model to read, with the path as it is from the project.
    pub fn patch(&self) -> String {
        self.readable_patch(&self.path)
    }

    /// A binary file is only named, and bytes that are not UTF-8 are replaced.
    pub fn readable_patch(&self, path: &str) -> String {
        String::from_utf8_lossy(&self.write(path, Purpose::Reading)).into_owned()
    }

    pub(super) fn exact_patch(&self, format: ObjectFormat) -> Vec<u8> {
        self.write(&self.top_path, Purpose::Applying(format))
    }

    fn write(&self, path: &str, purpose: Purpose) -> Vec<u8> {
        let whole = Section { path, before: self.before, after: self.after };
        let (old, new) = match &self.contents {
            Contents::Known { old, new } => (old, new),
            Contents::TooLarge if matches!(purpose, Purpose::Reading) => {
                return whole.without_lines("Files", "are too large to show");
            }
            // These very words make git refuse the whole patch, rather than apply the rest of it.
            Contents::TooLarge | Contents::Lost => return whole.without_lines("Binary files", "differ"),
        };
        // To git, a link that becomes a file, or a file that becomes a link, is a deletion and a new file.
        if let (Some(before), Some(after)) = (self.before, self.after)
            && (before == Kind::Link) != (after == Kind::Link)
        {
            let deletion = Section { after: None, ..whole }.with_contents(old, &[], purpose);
            let creation = Section { before: None, ..whole }.with_contents(&[], new, purpose);
            return [deletion, creation].concat();
        }
        whole.with_contents(old, new, purpose)
    }
}

/// What stands under one `diff --git` line.
#[derive(Clone, Copy)]
struct Section<'a> {
    path: &'a str,
    before: Option<Kind>,
    after: Option<Kind>,
}

impl Section<'_> {
    fn with_contents(&self, old: &[u8], new: &[u8], purpose: Purpose) -> Vec<u8> {
        if old == new {
            return if self.before == self.after { Vec::new() } else { self.header().into_bytes() };
        }
        let hunks = match purpose {
            Purpose::Applying(format) if is_binary(old) || is_binary(new) => return self.binary(old, new, format),
            Purpose::Applying(_) => Hunks::between(old, new),
            Purpose::Reading => match readable(old).zip(readable(new)) {
                Some((old, new)) if old != new => Hunks::between(&old, &new),
                Some(_) | None => return self.without_lines("Binary files", "differ"),
            },
        };
        let mut text = self.header();
        for (marker, name) in [("---", self.old_name()), ("+++", self.new_name())] {
            // The tab shows where a name with spaces ends.
            let end = if name.contains(' ') { "\t" } else { "" };
            text += &format!("{marker} {name}{end}\n");
        }
        [text.into_bytes(), hunks.text].concat()
    }

    fn without_lines(&self, subject: &str, predicate: &str) -> Vec<u8> {
        format!("{}{subject} {} and {} {predicate}\n", self.header(), self.old_name(), self.new_name()).into_bytes()
    }

    /// git applies a binary patch only if both ids are right. The old bytes are there for `git apply --reverse`.
    fn binary(&self, old: &[u8], new: &[u8], format: ObjectFormat) -> Vec<u8> {
        let old_id = object_id(self.before, old, format);
        let new_id = object_id(self.after, new, format);
        let mut text = format!("{}index {old_id}..{new_id}\nGIT binary patch\n", self.header()).into_bytes();
        add_literal(&mut text, new);
        add_literal(&mut text, old);
        text
    }

    fn header(&self) -> String {
        let modes = match (self.before, self.after) {
            (None, Some(new)) => format!("new file mode {}\n", mode(new)),
            (Some(old), None) => format!("deleted file mode {}\n", mode(old)),
            (Some(old), Some(new)) if old != new => format!("old mode {}\nnew mode {}\n", mode(old), mode(new)),
            (Some(_), Some(_)) | (None, None) => String::new(),
        };
        format!("diff --git {} {}\n{modes}", quoted("a", self.path), quoted("b", self.path))
    }

    fn old_name(&self) -> String {
        if self.before.is_some() { quoted("a", self.path) } else { "/dev/null".into() }
    }

    fn new_name(&self) -> String {
        if self.after.is_some() { quoted("b", self.path) } else { "/dev/null".into() }
    }
}

fn mode(kind: Kind) -> &'static str {
    match kind {
        Kind::Executable => "100755",
        Kind::Link => "120000",
        Kind::File | Kind::Unreadable => "100644",
    }
}

/// An unusual name is written as a string in C.
fn quoted(side: &str, path: &str) -> String {
    // A path has a backslash wherever `sys::escape` has met an unusual byte.
    if !path.contains(['\\', '"']) {
        return format!("{side}/{path}");
    }
    let mut text = format!("\"{side}/");
    for byte in sys::unescape(path).into_encoded_bytes() {
        match byte {
            b'"' | b'\\' => text.extend(['\\', char::from(byte)]),
            b' '..=b'~' => text.push(char::from(byte)),
            _ => text += &format!("\\{byte:03o}"),
        }
    }
    text + "\""
}

/// The id of a file that is not there is all zeros.
fn object_id(kind: Option<Kind>, bytes: &[u8], format: ObjectFormat) -> String {
    let id = format.blob_id(bytes).hex();
    if kind.is_some() { id } else { "0".repeat(id.len()) }
}

/// The bytes compressed with zlib, and then with five letters for every four bytes.
fn add_literal(text: &mut Vec<u8>, bytes: &[u8]) {
    text.extend(format!("literal {}\n", bytes.len()).bytes());
    for line in miniz_oxide::deflate::compress_to_vec_zlib(bytes, COMPRESSION_LEVEL).chunks(LINE_LENGTHS.len()) {
        text.push(LINE_LENGTHS[line.len() - 1]);
        for group in line.chunks(4) {
            let mut padded = [0; 4];
            padded[..group.len()].copy_from_slice(group);
            let number = u32::from_be_bytes(padded);
            text.extend([4, 3, 2, 1, 0].map(|place| BASE_85[(number / 85_u32.pow(place) % 85) as usize]));
        }
        text.push(b'\n');
    }
    text.push(b'\n');
}

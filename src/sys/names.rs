//! File names as text. A worker may give a file any name, and listings and messages must be able to hold it.
//!
//! A portable path is relative, escaped, and has `/` between its parts. The empty one is the project.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::platform;

/// A name as text, without loss: a backslash, a control character or a byte that is not UTF-8 becomes `\xNN`.
pub fn escape(name: &[u8]) -> String {
    let needs_escape = |byte: u8| byte == b'\\' || byte.is_ascii_control();
    let mut text = String::with_capacity(name.len());
    for chunk in name.utf8_chunks() {
        let mut rest = chunk.valid();
        while let Some(index) = rest.bytes().position(needs_escape) {
            text.push_str(&rest[..index]);
            push_escaped(&mut text, rest.as_bytes()[index]);
            rest = &rest[index + 1..];
        }
        text.push_str(rest);
        for &byte in chunk.invalid() {
            push_escaped(&mut text, byte);
        }
    }
    text
}

fn push_escaped(text: &mut String, byte: u8) {
    text.push_str(&format!("\\x{byte:02x}"));
}

pub fn escape_os(name: impl AsRef<OsStr>) -> String {
    escape(name.as_ref().as_encoded_bytes())
}

/// Undoes [`escape`].
pub fn unescape(text: &str) -> OsString {
    let mut pieces = text.split("\\x");
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    // Every later piece begins with the two hex digits of an escaped byte.
    for piece in pieces {
        if let Some((digits, rest)) = piece.split_at_checked(2) {
            bytes.extend(u8::from_str_radix(digits, 16).ok());
            bytes.extend(rest.as_bytes());
        }
    }
    platform::os_string(bytes)
}

/// A relative path as a portable one.
pub fn portable(path: &Path) -> String {
    let parts: Vec<String> = path.iter().map(escape_os).collect();
    parts.join("/")
}

/// The portable path of `name` in `folder`.
pub fn child(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { [folder, "/", name].concat() }
}

/// The folder that holds a portable path.
pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// A path as `/proc` lists it among mounts, where the kernel writes four characters in octal.
pub fn mount_point(listed: &str) -> PathBuf {
    listed.replace("\\040", " ").replace("\\011", "\t").replace("\\012", "\n").replace("\\134", "\\").into()
}

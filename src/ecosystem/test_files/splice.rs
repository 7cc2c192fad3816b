//! One file with its code from one version, and its tests from another.

use std::borrow::Cow;

use encoding_rs::WINDOWS_1252;

use super::parts::{self, Outline, Outlined};
use super::{doctests, manifests, rust, settings};
use crate::ecosystem::known::{CARGO_TEST_SETTINGS, Format};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// `None` is a file that does not exist. The result is exactly `code` if the test parts do not differ,
/// and also if either version cannot be parsed.
pub(super) fn splice(format: &Format, code: Option<&[u8]>, tests: Option<&[u8]>) -> Option<Vec<u8>> {
    let tests = tests.unwrap_or_default();
    let Some(code) = code else {
        if !outlives_its_code(format) {
            return None;
        }
        let settings = edit_text(b"", tests, |code, tests| splice_text(format, code, tests));
        return if settings.is_empty() { None } else { Some(settings) };
    };
    Some(edit_text(code, tests, |code, tests| splice_text(format, code, tests)))
}

/// Whether a file that is only named like a test has the words of one.
pub(super) fn is_test(format: &Format, content: Option<&[u8]>) -> bool {
    let (Format::TestIfItHas(words), Some(content)) = (format, content) else { return false };
    words.iter().any(|word| memchr::memmem::find(content, word.as_bytes()).is_some())
}

/// Whether the test parts mean anything in a file of their own. A module's or a package's go when it goes.
fn outlives_its_code(format: &Format) -> bool {
    match format {
        Format::Toml(_) | Format::Ini(_) | Format::Make => true,
        Format::Rust | Format::CargoToml | Format::PackageJson | Format::Pom => false,
        Format::Python | Format::Document | Format::Braces(_) | Format::TestIfItHas(_) => false,
    }
}

/// Has `edit` work on two files as texts, and saves its result the way that `code` was saved.
pub(super) fn edit_text(code: &[u8], tests: &[u8], edit: impl FnOnce(&str, &str) -> Option<String>) -> Vec<u8> {
    let is_utf8 = str::from_utf8(code).is_ok() && str::from_utf8(tests).is_ok();
    // This encoding has a character for every byte, so it gives back any other unharmed.
    let decode = |bytes| -> Cow<str> {
        if is_utf8 { String::from_utf8_lossy(bytes) } else { WINDOWS_1252.decode_without_bom_handling(bytes).0 }
    };
    let code_text = decode(code);
    let tests_text = decode(tests);
    let without_mark = code_text.trim_start_matches(BYTE_ORDER_MARK);
    let Some(mut edited) = edit(without_mark, tests_text.trim_start_matches(BYTE_ORDER_MARK)) else {
        return code.to_vec();
    };
    edited.insert_str(0, &code_text[..code_text.len() - without_mark.len()]);
    if is_utf8 { edited.into_bytes() } else { WINDOWS_1252.encode(&edited).0.into_owned() }
}

fn splice_text(format: &Format, code: &str, tests: &str) -> Option<String> {
    let by_parts = |outline: &dyn Fn(&str) -> Option<Outline>| {
        let edits = parts::exchange(
            Outlined { text: code, outline: &outline(code)? },
            Outlined { text: tests, outline: &outline(tests)? },
        );
        Some(parts::apply(code, edits))
    };
    match format {
        Format::Rust => rust::splice(code, tests),
        Format::Python => doctests::splice_python(code, tests),
        Format::Document => doctests::splice_document(code, tests),
        Format::CargoToml => manifests::splice_toml(CARGO_TEST_SETTINGS, code, tests),
        Format::Toml(keys) => manifests::splice_toml(keys, code, tests),
        Format::PackageJson => manifests::splice_package(code, tests),
        Format::Ini(keys) => by_parts(&|text| Some(settings::ini(keys, text))),
        Format::Make => by_parts(&|text| Some(settings::makefile(text))),
        Format::Braces(openings) => by_parts(&|text| Some(settings::braces(openings, text))),
        Format::Pom => by_parts(&settings::pom),
        Format::TestIfItHas(_) => None,
    }
}

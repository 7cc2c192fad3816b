//! Targets that take several versions of one file.
//!
//! The first line of an input is the file's name. Each other line begins with a letter that says which versions
//! have it, so that the versions stay as alike as real ones are.

use nexus::internals::ecosystem::{TestFiles, Version};
use nexus::internals::merge::{Driver, File, Sides};

/// The file's name, and its marked lines.
fn parse(input: &[u8]) -> Option<(&str, &[u8])> {
    let end = input.iter().position(|&byte| byte == b'\n')?;
    Some((str::from_utf8(&input[..end]).ok()?, &input[end + 1..]))
}

/// The lines whose letter is none of `absent`.
fn version(lines: &[u8], absent: &[u8]) -> Vec<u8> {
    let mut content = Vec::new();
    for line in lines.split_inclusive(|&byte| byte == b'\n') {
        if !absent.contains(&line[0]) {
            content.extend(&line[1..]);
        }
    }
    content
}

/// `a`, `b` and `c` mark what the first side, the second and both added; `x` and `y` what each removed.
fn sides(lines: &[u8]) -> Sides<Vec<u8>> {
    Sides { base: version(lines, b"abc"), first: version(lines, b"bx"), second: version(lines, b"ay") }
}

/// A merge makes no marker, and keeps JSON valid.
pub fn merge(input: &[u8]) {
    let Some((path, lines)) = parse(input) else { return };
    let sides = sides(lines);
    let contents = sides.as_ref().map(Vec::as_slice);
    let has_marker = |content: &[u8]| content.windows(8).any(|bytes| bytes == b"\n<<<<<<<");
    let is_json = |content: &[u8]| serde_json::from_slice::<serde_json::Value>(content).is_ok();
    for driver in [Driver::Text, Driver::Union] {
        let file = File { path, driver, is_new: sides.base.is_empty() };
        let Some(merged) = file.merge(contents) else { continue };
        assert!(!has_marker(&merged) || lines.contains(&b'<'));
        if path == "package.json" && contents.all().into_iter().all(is_json) {
            assert!(is_json(&merged), "{}", String::from_utf8_lossy(&merged));
        }
    }
}

/// The first side's edit of the file is taken apart, beside the second's under another name, for code that moves.
pub fn test_files(input: &[u8]) {
    let Some((path, lines)) = parse(input) else { return };
    let sides = sides(lines);
    let neighbour = format!("tests/{path}");
    let read = |wanted: &str, version| match version {
        Version::Old => Some(sides.base.clone()),
        Version::New if wanted == path => Some(sides.first.clone()),
        Version::New => Some(sides.second.clone()),
    };
    let split = TestFiles::new(&[]).expect("there is no pattern to be wrong").split(&[path, &neighbour], &read);
    assert_eq!((split.with_old_tests.len(), split.with_new_tests.len()), (2, 2));
}

//! Merging text line by line.

use super::Sides;
use super::regions::regions;

pub fn merge(texts: Sides<&[u8]>) -> Option<Vec<u8>> {
    let lines = texts.map(|text| Vec::from_iter(text.split_inclusive(|&byte| byte == b'\n')));
    let lines = lines.as_ref().map(Vec::as_slice);
    let mut merged: Vec<&[u8]> = Vec::new();
    for region in regions(lines) {
        let sides = region.of(lines);
        match sides.trivial() {
            Some(lines) => merged.extend(lines),
            None if sides.base.is_empty() && sides.first.iter().all(|line| line.ends_with(b"\n")) => {
                merged.extend(sides.first.iter().chain(sides.second));
            }
            None => return None,
        }
    }
    Some(merged.concat())
}

//! The files that a text names, and the files that a change moves.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::ecosystem::file_name;

/// A line that more new files than this have says nothing about which of them an old file became.
const MOST_OWNERS: usize = 8;

/// A file that only one version has.
pub(super) struct LoneFile<'a> {
    pub path: &'a str,
    pub text: String,
}

impl LoneFile<'_> {
    /// What a file is recognised by: its lines and its name. Relative paths change as it moves, so they lose their dots.
    fn marks(&self) -> HashSet<String> {
        let lines = self.text.lines().map(str::trim).filter(|line| !line.is_empty());
        lines.chain([file_name(self.path)]).map(|mark| mark.replace("../", "").replace("./", "")).collect()
    }
}

/// Pairs each deleted file with the added one that is most like it, if that has half of what it had.
pub(super) fn moved_files<'f, 'a>(
    deleted: &'f [LoneFile<'a>],
    added: &'f [LoneFile<'a>],
) -> Vec<(&'f LoneFile<'a>, &'f LoneFile<'a>)> {
    let mut owners: HashMap<String, Vec<usize>> = HashMap::new();
    for (position, file) in added.iter().enumerate() {
        for mark in file.marks() {
            owners.entry(mark).or_default().push(position);
        }
    }
    let mut pairs = Vec::new();
    for from in deleted {
        let mut marks = from.marks();
        marks.retain(|mark| owners.get(mark).is_none_or(|owners| owners.len() <= MOST_OWNERS));
        let mut shared: BTreeMap<usize, usize> = BTreeMap::new();
        for &position in marks.iter().filter_map(|mark| owners.get(mark)).flatten() {
            *shared.entry(position).or_default() += 1;
        }
        if let Some((position, count)) = shared.into_iter().max_by_key(|&(_position, count)| count)
            && 2 * count >= marks.len()
        {
            pairs.push((from, &added[position]));
        }
    }
    pairs
}

/// Whatever could be the name of a file or a folder in the lines that one version of some files has, and the other lacks.
#[derive(Default)]
pub(super) struct Names(HashSet<String>);

impl Names {
    pub fn note(&mut self, text: &str, other: &str) {
        let shared: HashSet<_> = other.lines().collect();
        for line in text.lines().filter(|line| !shared.contains(line)) {
            for name in line.split(|letter| letter == '/' || !is_in_path(letter)) {
                self.0.insert(name.to_owned());
                // A module is named without its extension, and with dots for slashes.
                self.0.extend(name.split('.').map(str::to_owned));
            }
        }
        self.0.remove("");
    }

    /// Whether the file is named, with its extension or without.
    pub fn has_file(&self, path: &str) -> bool {
        let name = file_name(path);
        self.0.contains(name) || name.rsplit_once('.').is_some_and(|(stem, _extension)| self.0.contains(stem))
    }

    pub fn has_file_or_its_folder(&self, path: &str) -> bool {
        self.has_file(path) || path.split('/').any(|folder| self.0.contains(folder))
    }
}

fn is_in_path(letter: char) -> bool {
    letter.is_alphanumeric() || "/._-".contains(letter)
}

/// Replaces each whole path in `text` that is a key of `destinations`. It may follow `./` or `../`.
pub(super) fn repoint(text: &str, destinations: &HashMap<&str, &str>) -> String {
    let mut repointed = String::new();
    for piece in text.split_inclusive(|letter| !is_in_path(letter)) {
        let word = piece.trim_end_matches(|letter| !is_in_path(letter));
        let path = word.trim_start_matches("./").trim_start_matches("../");
        repointed.push_str(&word[..word.len() - path.len()]);
        repointed.push_str(destinations.get(path).unwrap_or(&path));
        repointed.push_str(&piece[word.len()..]);
    }
    repointed
}

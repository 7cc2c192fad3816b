//! Which item waits for which. Items are named here by their positions.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};

use super::Item;
use crate::plan::TaskId;

/// How many items of a stage each wait for the whole of a stage that is wider than this.
const WIDEST_JOIN: usize = 16;

/// An item as its reader found it.
pub struct Entry {
    /// The id that it should have, from [`slug`](super::words::slug). A second entry with the same one is numbered.
    pub id: String,
    /// What there is to do, unless it is finished.
    pub work: Option<Work>,
    /// The earlier entries that it waits for.
    pub after: Vec<usize>,
}

pub struct Work {
    pub objective: String,
    pub context: String,
    pub acceptance: Vec<String>,
}

/// The unfinished entries. One that waits for a finished entry waits for whatever that one waited for.
pub fn items(entries: Vec<Entry>) -> Vec<Item> {
    let mut items: Vec<Item> = Vec::new();
    let mut times_used: HashMap<String, usize> = HashMap::new();
    // For each entry, the items that must be done before it counts as done.
    let mut stands_for: Vec<BTreeSet<usize>> = Vec::with_capacity(entries.len());
    for entry in entries {
        // Finished entries take their ids too, so that ticking one off renames no other.
        let id = unique_id(entry.id, &mut times_used);
        let awaited: BTreeSet<usize> = entry.after.iter().flat_map(|&earlier| &stands_for[earlier]).copied().collect();
        let Some(Work { objective, context, acceptance }) = entry.work else {
            stands_for.push(awaited);
            continue;
        };
        let depends_on = awaited.iter().map(|&item| items[item].id.clone()).collect();
        stands_for.push(BTreeSet::from([items.len()]));
        items.push(Item { id, objective, context, acceptance, depends_on });
    }
    items
}

fn unique_id(slug: String, times_used: &mut HashMap<String, usize>) -> TaskId {
    let times = times_used.entry(slug.clone()).or_default();
    *times += 1;
    // No slug has an underscore, so a numbered id cannot be another entry's own.
    let id = if *times == 1 { slug } else { format!("{slug}_{times}") };
    id.parse().expect("a slug is short, and has only letters, digits and inner dashes")
}

/// Groups of unfinished entries, each of which starts when the group before it is done.
#[derive(Default)]
pub struct Stages {
    previous: Vec<usize>,
    current: Vec<usize>,
}

impl Stages {
    pub fn begin_next(&mut self) {
        if !self.current.is_empty() {
            self.previous = std::mem::take(&mut self.current);
        }
    }

    /// Whether `entry` is in the current stage. Entries are added in ascending order.
    pub fn is_current(&self, entry: usize) -> bool {
        self.current.binary_search(&entry).is_ok()
    }

    /// Adds an entry to the current stage, and says what it waits for.
    pub fn add(&mut self, entry: usize) -> Vec<usize> {
        let position = self.current.len();
        self.current.push(entry);
        // Joining every pair of two stages of a thousand would take a million dependencies. Queueing behind an
        // earlier entry of the same stage keeps the order with one.
        if self.previous.len() > WIDEST_JOIN && position >= WIDEST_JOIN {
            return vec![self.current[position - WIDEST_JOIN]];
        }
        self.previous.clone()
    }
}

pub struct Sorted {
    pub order: Vec<usize>,
    /// The items that were let go first, out of some that need each other.
    pub circular: Vec<usize>,
}

pub const CIRCULAR: &str = "These are in a circle of dependencies, and go first in it";

/// The items in the order that they are written in, except that each is put off until after all that it `needs`.
pub fn sorted(needs: &[Vec<usize>]) -> Sorted {
    let mut needed_by = vec![Vec::new(); needs.len()];
    for (item, needed) in needs.iter().enumerate() {
        for &other in needed {
            needed_by[other].push(item);
        }
    }
    let mut missing: Vec<usize> = needs.iter().map(Vec::len).collect();
    let mut ready: BinaryHeap<_> = (0..needs.len()).filter(|&item| missing[item] == 0).map(Reverse).collect();
    let mut unplaced: BTreeSet<usize> = (0..needs.len()).collect();
    let mut sorted = Sorted { order: Vec::new(), circular: Vec::new() };
    while let Some(&first) = unplaced.first() {
        let item = match ready.pop() {
            Some(Reverse(item)) => item,
            None => {
                let item = first_in_circle(first, needs, &unplaced);
                sorted.circular.push(item);
                item
            }
        };
        unplaced.remove(&item);
        sorted.order.push(item);
        for &dependent in &needed_by[item] {
            missing[dependent] -= 1;
            if missing[dependent] == 0 && unplaced.contains(&dependent) {
                ready.push(Reverse(dependent));
            }
        }
    }
    sorted
}

/// Every unplaced item needs another, so following them from `start` comes round to one a second time.
fn first_in_circle(start: usize, needs: &[Vec<usize>], unplaced: &BTreeSet<usize>) -> usize {
    let mut trail = indexmap::IndexSet::new();
    let mut item = start;
    while trail.insert(item) {
        item = needs[item].iter().copied().find(|other| unplaced.contains(other)).unwrap_or(item);
    }
    trail.into_iter().skip_while(|&passed| passed != item).min().unwrap_or(item)
}

//! Putting the merged text together from three outlines.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::outline::{Collection, Item, Key, Shape, Value};
use crate::workspace::merge::insertions::TextKind;
use crate::workspace::merge::regions::{Edit, Region, regions};
use crate::workspace::merge::{Sides, lines};

/// An item of the result.
struct MergedItem<'a> {
    is_table: bool,
    lead: Cow<'a, str>,
    /// The label and the value.
    body: String,
    trail: Cow<'a, str>,
    /// Whether one side alone has it like this.
    is_new: bool,
}

/// Merges a value. It has no base if both sides added it.
pub fn values(base: Option<&Value>, first: &Value, second: &Value) -> Option<String> {
    let texts = Sides { base: base.map_or("", |base| base.text), first: first.text, second: second.text };
    if let Some(text) = texts.trivial() {
        return Some(text.to_owned());
    }
    match (&first.collection, &second.collection) {
        (Some(first), Some(second)) if first.shape == second.shape => {
            let empty = Collection { items: Vec::new(), open: "", close: "", ..**first };
            let base = match base {
                Some(base) => base.collection.as_deref().filter(|base| base.shape == first.shape)?,
                // Two versions, colours or positions do not make a list.
                None if first.shape == Shape::Array && first.items.iter().any(is_positional) => return None,
                None => &empty,
            };
            collections(Sides { base, first, second })
        }
        // One side may only have reformatted what the other replaced.
        _ if base.is_some_and(|base| essence(base) == essence(first)) => Some(second.text.to_owned()),
        _ if base.is_some_and(|base| essence(base) == essence(second)) => Some(first.text.to_owned()),
        _ => None,
    }
}

fn collections(sides: Sides<&Collection>) -> Option<String> {
    let shape = sides.first.shape;
    let items = sides.map(|collection| &collection.items[..]);
    let mut merged = match shape {
        Shape::Object | Shape::Table => by_key(items, |item| Some(&item.key))?,
        Shape::Array | Shape::Tables => by_position(items)?,
    };
    // A key that came after a header would belong to that table.
    merged.sort_by_key(|item| item.is_table);
    let has_commas = matches!(shape, Shape::Object | Shape::Array);
    if has_commas {
        indent_new_items(&mut merged, items);
    }

    let has_trailing_comma = sides.map(|collection| collection.has_trailing_comma).trivial()?;
    let mut text = decoration(sides.map(|collection| collection.open))?.into_owned();
    let mut is_in_comment = text.contains(['#', '/']);
    for (index, item) in merged.iter().enumerate() {
        let follows_bracket = has_commas && index == 0 && item.lead.trim_matches(' ').is_empty();
        append(&mut text, if follows_bracket { "" } else { &item.lead }, is_in_comment && has_commas);
        text += &item.body;
        if has_commas && (has_trailing_comma || index + 1 < merged.len()) {
            text.push(',');
        }
        text += &item.trail;
        is_in_comment = !item.trail.trim().is_empty();
    }
    append(&mut text, &decoration(sides.map(|collection| collection.close))?, is_in_comment && has_commas);
    Some(text)
}

/// Starts a new line first if a comment would swallow what follows.
fn append(text: &mut String, more: &str, is_in_comment: bool) {
    if is_in_comment && !more.starts_with(['\r', '\n']) && !text.trim_end().ends_with("*/") {
        text.push('\n');
    }
    *text += more;
}

/// If one side indented the collection anew, the other side's new items follow suit.
fn indent_new_items<'a>(merged: &mut [MergedItem<'a>], items: Sides<&[Item<'a>]>) {
    let indents = items.map(|items| {
        let lead = items.first()?.lead;
        Some(&lead[lead.rfind('\n').unwrap_or(0)..])
    });
    let Some(indent) = indents.trivial().unwrap_or(indents.first) else { return };
    if indents.first != indents.second && indent.trim().is_empty() {
        for item in merged.iter_mut().filter(|item| item.is_new && item.lead.trim().is_empty()) {
            item.lead = indent.into();
        }
    }
}

/// Merges items that `key_of` tells apart. It fails if an item has no key, or shares it.
fn by_key<'a, K: Hash + Eq + Copy>(
    items: Sides<&'a [Item<'a>]>,
    key_of: impl Fn(&'a Item<'a>) -> Option<K>,
) -> Option<Vec<MergedItem<'a>>> {
    let keys = items.map(|items| items.iter().map(&key_of).collect::<Option<Vec<K>>>()).transpose()?;
    let index = |items: &'a [Item<'a>]| {
        let index: HashMap<_, _> = items.iter().map(|item| (key_of(item), item)).collect();
        if index.len() == items.len() { Some(index) } else { None }
    };
    let indexes = items.map(index).transpose()?;
    let mut merged = Vec::new();
    for key in merged_order(keys.as_ref().map(Vec::as_slice)) {
        let Sides { base, first, second } = indexes.as_ref().map(|index| index.get(&Some(key)).copied());
        match (base, first, second) {
            (_, Some(first), Some(second)) => merged.push(item(base, first, second)?),
            (None, Some(added), None) | (None, None, Some(added)) => merged.push(MergedItem::new(added)),
            (Some(base), Some(kept), None) | (Some(base), None, Some(kept)) => {
                if item_essence(base) == item_essence(kept) {
                    continue;
                }
                // A deletion conflicts with any edit. But TOML writers drop a lone header once it has tables below it.
                if !matches!(base.key, Key::Table(_)) || !base.value.text.is_empty() {
                    return None;
                }
                merged.push(MergedItem::new(kept));
            }
            (_, None, None) => {}
        }
    }
    Some(merged)
}

/// The keys of both sides. A key that only one side has stays behind its predecessor there.
fn merged_order<K: Hash + Eq + Copy>(keys: Sides<&[K]>) -> Vec<K> {
    let sets = keys.map(HashSet::<&K>::from_iter);
    let is_shared = |key: &K| sets.first.contains(key) && sets.second.contains(key);
    let orders = keys.map(|keys| Vec::from_iter(keys.iter().filter(|key| is_shared(key) && sets.base.contains(key))));
    // The shared keys have the order of the side that changed it.
    let leader = if orders.first == orders.base && orders.second != orders.base { keys.second } else { keys.first };

    let mut followers: HashMap<Option<K>, Vec<K>> = HashMap::new();
    for side in [keys.first, keys.second] {
        let mut predecessor = None;
        for &key in side {
            if is_shared(&key) {
                predecessor = Some(key);
            } else {
                followers.entry(predecessor).or_default().push(key);
            }
        }
    }
    let mut order = followers.remove(&None).unwrap_or_default();
    for &key in leader.iter().filter(|key| is_shared(key)) {
        order.push(key);
        order.extend(followers.remove(&Some(key)).unwrap_or_default());
    }
    order
}

/// Merges an array as lines of text are merged.
fn by_position<'a>(items: Sides<&'a [Item<'a>]>) -> Option<Vec<MergedItem<'a>>> {
    let essences = items.map(|items| Vec::from_iter(items.iter().map(item_essence)));
    let essences = essences.as_ref().map(Vec::as_slice);
    let mut merged = Vec::new();
    for region in regions(essences) {
        if let Some(resolved) = stretch_of_array(&region, items, essences) {
            merged.extend(resolved);
            continue;
        }
        for part in region.split() {
            merged.extend(stretch_of_array(&part, items, essences)?);
        }
    }
    Some(merged)
}

fn stretch_of_array<'a>(
    region: &Region,
    items: Sides<&'a [Item<'a>]>,
    essences: Sides<&[String]>,
) -> Option<Vec<MergedItem<'a>>> {
    let items = region.of(items);
    let essences = region.of(essences);
    let pairwise = || {
        let triples = items.base.iter().zip(items.first).zip(items.second);
        triples.map(|((base, first), second)| item(Some(base), first, second)).collect()
    };
    if region.edits.is_empty() {
        return pairwise();
    }
    if let Some(winner) = essences.trivial() {
        let winner = if winner == essences.first { items.first } else { items.second };
        return Some(winner.iter().map(MergedItem::new).collect());
    }
    if let Some(merged) = by_key(items, name_of) {
        return Some(merged);
    }
    if items.base.is_empty() {
        let known: HashSet<_> = essences.first.iter().collect();
        let second = items.second.iter().zip(essences.second);
        let unknown = second.filter(|(item, essence)| is_positional(item) || !known.contains(essence));
        return Some(items.first.iter().chain(unknown.map(|(item, _)| item)).map(MergedItem::new).collect());
    }
    if region.edits.iter().all(Edit::is_deletion) {
        return Some(Vec::new());
    }
    // Only if each side edited its items where they stand is it known which item is which.
    let is_in_place = region.edits.iter().all(|edit| edit.old.len() == edit.new.len());
    if is_in_place && items.all().iter().flat_map(|items| *items).all(|item| name_of(item).is_none()) {
        return pairwise();
    }
    None
}

/// The `id` or `name` of an object in an array.
fn name_of<'a>(item: &'a Item) -> Option<&'a str> {
    let fields = &item.value.collection.as_ref()?.items;
    let field = |wanted: &str| fields.iter().find(|field| matches!(&field.key, Key::Name(name) if name == &[wanted]));
    Some(field("id").or_else(|| field("name"))?.value.text)
}

/// Whether an item means something only by its place, as a number or a command's flag does, and so may repeat.
fn is_positional(item: &Item) -> bool {
    let is_text = item.value.text.strip_prefix(['"', '\'']).is_some_and(|text| !text.starts_with('-'));
    item.value.collection.is_none() && !is_text
}

impl<'a> MergedItem<'a> {
    fn new(item: &Item<'a>) -> Self {
        Self {
            is_table: matches!(item.key, Key::Table(_) | Key::Tables(..)),
            lead: item.lead.into(),
            body: [item.label, item.value.text, item.before_comma].concat(),
            trail: item.trail.into(),
            is_new: true,
        }
    }
}

fn item<'a>(base: Option<&Item<'a>>, first: &Item<'a>, second: &Item<'a>) -> Option<MergedItem<'a>> {
    let piece = |of: fn(&Item<'a>) -> &'a str| {
        decoration(Sides { base: base.map_or("", of), first: of(first), second: of(second) })
    };
    let value = values(base.map(|base| &base.value), &first.value, &second.value)?;
    Some(MergedItem {
        is_table: matches!(first.key, Key::Table(_) | Key::Tables(..)),
        lead: piece(|item| item.lead)?,
        body: [piece(|item| item.label)?, value.into(), piece(|item| item.before_comma)?].concat(),
        trail: piece(|item| item.trail)?,
        is_new: false,
    })
}

/// Merges the text around values. A change to a comment wins over a change to white space.
fn decoration(texts: Sides<&str>) -> Option<Cow<'_, str>> {
    if let Some(text) = texts.trivial().or_else(|| texts.trivial_by(squeeze)) {
        return Some(text.into());
    }
    let merged = lines::merge(texts.map(str::as_bytes), TextKind::Code)?;
    String::from_utf8(merged).ok().map(Cow::Owned)
}

fn squeeze(text: &str) -> String {
    text.split_whitespace().collect()
}

/// The text of a value with its comments, but without its layout.
fn essence(value: &Value) -> String {
    let Some(collection) = &value.collection else { return value.text.to_owned() };
    let items = Vec::from_iter(collection.items.iter().map(item_essence));
    [squeeze(collection.open), items.join(","), squeeze(collection.close)].concat()
}

fn item_essence(item: &Item) -> String {
    let before = squeeze(item.lead) + &squeeze(item.label);
    [before, essence(&item.value), squeeze(item.before_comma), squeeze(item.trail)].concat()
}

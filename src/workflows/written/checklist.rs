//! A Markdown checklist. Each outermost box is a task, and the boxes within it are its acceptance statements.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::markdown::{Bullet, CheckBox, Document};
use super::order::{self, Entry, Stages, Work};
use super::words::{excerpt, note, paragraphs, pattern, quoted, slug};
use super::{Source, Written, nothing_to_read, require_room};
use crate::error::Result;
use crate::plan::Digest;

/// How many of the plain bullets around an item are repeated to it, and how much of each.
const MOST_GROUPS: usize = 4;
const LONGEST_GROUP: usize = 200;

pub fn read(source: &Source, document: &Document) -> Result<Written> {
    let boxes = outermost_boxes(document);
    if boxes.is_empty() {
        return Err(nothing_to_read(&source.label));
    }
    let open = boxes.iter().filter(|bullet| bullet.check_box == Some(CheckBox::Open)).count();
    require_room(&source.label, open)?;

    let mut times_used: HashMap<String, usize> = HashMap::new();
    for bullet in &boxes {
        *times_used.entry(slug("", title_of(bullet))).or_default() += 1;
    }

    let mut entries = Vec::new();
    let mut stages = Stages::default();
    let mut current_phase = None;
    let mut last_in_list: HashMap<usize, usize> = HashMap::new();
    let mut ticked_early = Vec::new();
    for (position, &bullet) in boxes.iter().enumerate() {
        let place = place(document, bullet);
        let title = title_of(bullet);
        let mut entry = Entry { id: id(&place, title, &times_used), work: None, after: Vec::new() };
        let phase = phase(document, bullet.section);
        if phase != current_phase {
            stages.begin_next();
            current_phase = phase;
        }
        if bullet.check_box == Some(CheckBox::Open) {
            entry.work = Some(work(source, document, bullet, title, &place));
            if title.len() < bullet.title.len() {
                stages.begin_next();
            }
            entry.after = stages.add(position);
            if let Some(list) = bullet.numbered_list
                && let Some(previous) = last_in_list.insert(list, position)
            {
                entry.after = vec![previous];
            }
        } else if !document.open_boxes(&document.details(bullet)).is_empty() {
            ticked_early.push(format!("\"{}\"", bullet.title));
        }
        entries.push(entry);
    }
    Ok(Written {
        name: name(source, document).to_owned(),
        items: order::items(entries),
        finished: boxes.len() - open,
        notes: Vec::from_iter(note("Skipped as ticked, with the open boxes under them", &ticked_early)),
    })
}

/// A file that is only called "tasks" is known by its folder.
fn name<'a>(source: &'a Source, document: &'a Document) -> &'a str {
    let name = document.title().or(source.stem()).unwrap_or("checklist");
    if name.eq_ignore_ascii_case("tasks") { source.folder_name().unwrap_or(name) } else { name }
}

/// The boxes that say something and are within no other box that does.
fn outermost_boxes(document: &Document) -> Vec<&Bullet> {
    // A legend shows what each kind of box means.
    let legend = pattern!(r"(?i)\A\W*(status )?legend[ae]?( de status)?\W*\z");
    let mut boxes: Vec<&Bullet> = Vec::new();
    for bullet in &document.bullets {
        let is_nested = boxes.last().is_some_and(|outer| outer.whole.contains(&bullet.whole.start));
        let is_example = legend.is_match(&document.sections[bullet.section].title);
        if bullet.check_box.is_some() && !bullet.title.is_empty() && !is_nested && !is_example {
            boxes.push(bullet);
        }
    }
    boxes
}

/// The section, such as "Phase 2", "Step 3" or "4. Docs", that makes the items in it wait for those above it.
fn phase(document: &Document, section: usize) -> Option<usize> {
    let numbered = pattern!(r"(?i)\A\W*(phase|step|stage|milestone|sprint|wave) +(\d|[a-z]\b|[ivx]+\b)|\A\d+[.)] ");
    document.lineage(section).find(|&above| numbered.is_match(&document.sections[above].title))
}

/// The headings and plain bullets above an item.
fn place(document: &Document, bullet: &Bullet) -> String {
    let groups = std::iter::successors(bullet.parent, |&inner| document.bullets[inner].parent).take(MOST_GROUPS);
    let mut parts: Vec<_> = groups.map(|group| excerpt(&document.bullets[group].title, LONGEST_GROUP)).collect();
    parts.push(document.trail(bullet.section));
    parts.retain(|part| !part.is_empty());
    parts.reverse();
    parts.join(" > ")
}

/// Some lists number their items within the box, as in "- [ ] 2.1 Add the flag". This leaves that number out.
fn title_of(bullet: &Bullet) -> &str {
    let outline_number = pattern!(r"\A\d+(\.\d+)+\.? +").find(&bullet.title);
    &bullet.title[outline_number.map_or(0, |number| number.end())..]
}

/// Some items begin alike, and "Add tests" may stand under every heading. A hash tells those apart, and unlike a
/// number it does not depend on their order.
fn id(place: &str, title: &str, times_used: &HashMap<String, usize>) -> String {
    let slug = slug("", title);
    if times_used[&slug] == 1 {
        return slug;
    }
    // Only letters count, so a tick that is added to a heading, or another kind of dash, changes nothing.
    let letters: String = place.nfc().chain(title.nfc()).filter(|letter| letter.is_alphanumeric()).collect();
    let digest = Digest::of(letters);
    format!("{slug}-{}", &digest.hex().as_str()[..4])
}

fn work(source: &Source, document: &Document, bullet: &Bullet, title: &str, place: &str) -> Work {
    let details = document.details(bullet);
    let mut origin = match &source.in_project {
        Some(file) => format!("This is one item of the checklist in {file}"),
        None => "This is one item of a checklist".to_owned(),
    };
    if !place.is_empty() {
        origin.push_str(&format!(", under \"{place}\""));
    }
    origin.push_str(". Do only this item, and leave the checklist as it is.");
    let introduction = quoted(&document.introduction(bullet.section));
    if !introduction.is_empty() {
        origin.push_str(&format!(" It says there:\n\n{introduction}"));
    }
    Work {
        objective: paragraphs(&[title.to_owned(), document.unindented(&details)]),
        context: origin,
        acceptance: document.open_boxes(&details),
    }
}

//! BMAD stories. Each is one task. The stories of an epic are done in order, and the first epic lays the foundation
//! for the others, which are done side by side unless one speaks of another or of the same file.

mod progress;
mod story;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::path::Path;

use super::markdown::Document;
use super::order::{self, Entry};
use super::words::{note, slug};
use super::{Source, Written, nothing_to_read, require_room};
use crate::error::{Doing, Result};
use progress::{Progress, Sprint};
use story::{Number, Story};

pub const SPRINT_STATUS: &str = "sprint-status.yaml";
/// Deep enough for `stories/epic-1/1.1.story.md`.
const DEEPEST_STORY: usize = 3;

/// `None` if the document is no story.
pub fn read_one(source: &Source, document: &Document) -> Result<Option<Written>> {
    let Some(story) = Story::parse(source, document) else { return Ok(None) };
    let sprint = match source.folder() {
        Some(folder) => Sprint::near(folder)?,
        None => Sprint::default(),
    };
    arrange(story.title.clone(), vec![story], &sprint).map(Some)
}

pub fn read_folder(folder: &Path, root: &Path) -> Result<Written> {
    let mut walk = ignore::WalkBuilder::new(folder);
    // BMAD's output is often ignored by git.
    walk.standard_filters(false).hidden(true).max_depth(Some(DEEPEST_STORY)).sort_by_file_name(Ord::cmp);
    walk.filter_entry(|entry| !matches!(entry.file_name().to_str(), Some("archive" | "archived" | "node_modules")));
    let mut stories = Vec::new();
    let mut others = Vec::new();
    for entry in walk.build() {
        let file = entry.map_err(io::Error::other).doing("read", folder)?.into_path();
        if !file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md")) || file.is_dir() {
            continue;
        }
        let source = Source::read(&file, root)?;
        match Story::parse(&source, &Document::parse(&source.text)) {
            Some(story) => stories.push(story),
            None => others.push(file.strip_prefix(folder).unwrap_or(&file).display().to_string()),
        }
    }
    if stories.is_empty() {
        return Err(nothing_to_read(&format!("the folder {}, which has no story and no tasks.md", folder.display())));
    }

    let sprint = Sprint::near(&dunce::canonicalize(folder).doing("read", folder)?)?;
    let with_file: HashSet<&Number> = stories.iter().filter_map(|story| story.number.as_ref()).collect();
    let mut unwritten = Vec::new();
    for (number, status) in &sprint.by_number {
        if !with_file.contains(number) && !Progress::of(status).is_finished() {
            unwritten.push(number.to_string());
        }
    }
    let mut written = arrange("stories".to_owned(), stories, &sprint)?;
    written.notes.extend(note("Left out, because the sprint lists them but they have no story file", &unwritten));
    written.notes.extend(note("Not read as stories", &others));
    Ok(written)
}

fn arrange(name: String, mut stories: Vec<Story>, sprint: &Sprint) -> Result<Written> {
    stories.sort_by(|one, other| one.number.cmp(&other.number));
    let mut notes = Vec::new();
    let is_finished = finished_stories(&stories, sprint, &mut notes);
    let finished = is_finished.iter().filter(|&&is_finished| is_finished).count();
    require_room("the stories", stories.len() - finished)?;

    let numbered = stories.iter().enumerate().filter_map(|(position, story)| Some((story.number.clone()?, position)));
    let positions: HashMap<Number, usize> = numbered.collect();
    let mut needs = vec![Vec::new(); stories.len()];
    for (position, story) in stories.iter().enumerate() {
        let needed = story.dependencies.iter().filter_map(|number| positions.get(number).copied());
        needs[position].extend(needed.filter(|&other| other != position));
    }
    let sorted = order::sorted(&needs);
    let circular: Vec<_> = sorted.circular.iter().map(|&position| label(&stories[position])).collect();
    notes.extend(note(order::CIRCULAR, &circular));

    let mut unplaced: Vec<Option<Story>> = stories.into_iter().map(Some).collect();
    let mut placed = Placed::default();
    let mut entries = Vec::new();
    for position in sorted.order {
        let story = unplaced[position].take().expect("each story is in the order once");
        let prefix = story.number.as_ref().map_or("story".to_owned(), |number| format!("story-{number}"));
        let after = placed.add(&story, entries.len());
        let work = if is_finished[position] { None } else { Some(story.work) };
        entries.push(Entry { id: slug(&prefix, &story.title), work, after });
    }
    Ok(Written { name, items: order::items(entries), finished, notes })
}

/// The entries of the stories that have their place in the order.
#[derive(Default)]
struct Placed {
    stories: HashMap<Number, usize>,
    last_of_epic: HashMap<u32, usize>,
    /// For each file's name, the latest story that speaks of it.
    last_of_file: HashMap<String, Number>,
}

impl Placed {
    /// Places a story, and says which entries it waits for.
    fn add(&mut self, story: &Story, entry: usize) -> Vec<usize> {
        // An epic's stories are done in order, so it is enough to wait for the latest one needed of each.
        let mut awaited: HashMap<u32, usize> = HashMap::new();
        let sharing_files = story.files.iter().filter_map(|file| self.last_of_file.get(file));
        for number in story.dependencies.iter().chain(&story.mentioned_stories).chain(sharing_files) {
            if let Some(&other) = self.stories.get(number) {
                let latest = awaited.entry(number.epic).or_default();
                *latest = other.max(*latest);
            }
        }
        let mut epics = story.mentioned_epics.clone();
        if let Some(number) = &story.number {
            epics.push(number.epic);
            if !self.last_of_epic.contains_key(&number.epic) {
                // Some projects put an epic 0 before BMAD's first.
                epics.extend([0, 1]);
            }
        }
        for epic in epics {
            if let Some(&last) = self.last_of_epic.get(&epic) {
                awaited.insert(epic, last);
            }
        }
        if let Some(number) = &story.number {
            self.stories.insert(number.clone(), entry);
            self.last_of_epic.insert(number.epic, entry);
            self.last_of_file.extend(story.files.iter().map(|file| (file.clone(), number.clone())));
        }
        awaited.into_values().collect()
    }
}

/// Whether each story is finished. The sprint's word counts before the story's own, as it does in BMAD.
fn finished_stories(stories: &[Story], sprint: &Sprint, notes: &mut Vec<String>) -> Vec<bool> {
    let mut remarks: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    let mut is_finished = Vec::new();
    for story in stories {
        let own = story.status.as_deref();
        let status = sprint.status(story).or(own);
        let progress = status.map_or(Progress::Unknown, Progress::of);
        let mut remark = |what| {
            remarks.entry(what).or_default().push(format!("{} ({})", label(story), status.unwrap_or("no status")));
        };
        match progress {
            Progress::Ready | Progress::Done => {}
            Progress::Draft => remark("Included, though they are drafts"),
            Progress::Unknown => remark("Included, because their status does not say that they are finished"),
            Progress::InReview => remark("Skipped, because they are built and wait for review"),
            Progress::GivenUp => remark("Skipped, because they were given up or put off"),
        }
        if own.is_some_and(|own| Progress::of(own).is_finished() != progress.is_finished()) {
            remark("The sprint's status was followed, though these stories' own files say otherwise");
        }
        is_finished.push(progress.is_finished());
    }
    notes.extend(remarks.iter().filter_map(|(what, names)| note(what, names)));
    is_finished
}

fn label(story: &Story) -> String {
    story.number.as_ref().map_or(story.key.clone(), Number::to_string)
}

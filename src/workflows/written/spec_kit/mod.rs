//! A spec-kit `tasks.md`. Its steps are done in order, except that neighbours marked `[P]` are done side by side.

mod bundles;
mod steps;

use std::collections::{BTreeMap, HashMap};

use super::markdown::{CheckBox, Document};
use super::order::{self, Entry, Stages, Work};
use super::words::{note, one_line, paragraphs, pattern, quoted, slug};
use super::{Source, Written, require_room};
use crate::error::Result;
use steps::Step;

/// The documents that spec-kit writes beside `tasks.md`.
const DESIGN_DOCUMENTS: [&str; 6] =
    ["spec.md", "plan.md", "data-model.md", "contracts", "research.md", "quickstart.md"];

/// The steps that make one task.
struct Bundle<'a> {
    main: &'a Step,
    /// The tests and verifications that travel with it.
    carried: Vec<&'a Step>,
    /// How to tell that the phase works, if this is its last task.
    phase_test: Option<String>,
}

/// `None` if the document is not spec-kit's.
pub fn read(source: &Source, document: &Document) -> Result<Option<Written>> {
    // A BMAD story may number its own steps alike.
    if document.title().is_some_and(|title| title.starts_with("Story ")) {
        return Ok(None);
    }
    let steps = steps::find(document);
    // One "T1000 support" does not make a checklist spec-kit's.
    let is_named_so =
        source.stem() == Some("tasks") || document.title().is_some_and(|title| title.starts_with("Tasks:"));
    let all_boxes = document.bullets.iter().filter(|bullet| bullet.check_box.is_some() && bullet.parent.is_none());
    if steps.is_empty() || (steps.len() * 2 <= all_boxes.count() && !(is_named_so && steps.len() > 1)) {
        return Ok(None);
    }
    let carriers = bundles::carriers(document, &steps);
    let bundles = bundle(document, &steps, &carriers);
    require_room(&source.label, bundles.len())?;

    let stated = steps::needs(document, &steps);
    let needs = needs_of_tasks(&steps, &carriers, &stated.of_step);
    let sorted = order::sorted(&needs);
    let mut entries = Vec::new();
    let mut entry_of = vec![None; steps.len()];
    let mut stages = Stages::default();
    // The section of the previous task, if the next one may run beside it.
    let mut open_group = None;
    for &position in &sorted.order {
        let step = &steps[position];
        let mut entry = Entry { id: slug(&step.number, &step.title), work: None, after: Vec::new() };
        if let Some(bundle) = bundles.get(&position) {
            let needs_neighbour =
                needs[position].iter().filter_map(|&step| entry_of[step]).any(|at| stages.is_current(at));
            // Whatever tests or verifies the steps before it has to wait for them.
            let stands_alone = bundle.carried.is_empty() && bundle.phase_test.is_none();
            if open_group != Some(step.section) || !step.is_parallel || !stands_alone || needs_neighbour {
                stages.begin_next();
            }
            entry.after = stages.add(entries.len());
            entry.work = Some(bundle.work(source, document));
            open_group = if step.is_parallel { Some(step.section) } else { None };
        } else if !step.is_parallel {
            open_group = None;
        }
        entry_of[position] = Some(entries.len());
        entries.push(entry);
    }

    let carried: Vec<_> = bundles.values().flat_map(|bundle| &bundle.carried).map(|step| step.number.clone()).collect();
    let circular: Vec<_> = sorted.circular.iter().map(|&position| steps[position].number.clone()).collect();
    let notes = [
        note("These test or verify other steps, and are part of those steps' tasks", &carried),
        note("Left out, because they have no number such as T001", &stray_boxes(document, &steps)),
        note("Named as dependencies, but not in the list", &stated.unknown),
        note(order::CIRCULAR, &circular),
    ];
    Ok(Some(Written {
        name: name(source, document),
        items: order::items(entries),
        finished: steps.iter().filter(|step| step.is_finished).count(),
        notes: notes.into_iter().flatten().collect(),
    }))
}

/// The unfinished steps, by the position of the step that carries them.
fn bundle<'a>(document: &Document, steps: &'a [Step], carriers: &[usize]) -> BTreeMap<usize, Bundle<'a>> {
    let mut bundles = BTreeMap::new();
    for (position, step) in steps.iter().enumerate().filter(|(_, step)| !step.is_finished) {
        let carrier = carriers[position];
        let empty = || Bundle { main: &steps[carrier], carried: Vec::new(), phase_test: None };
        let bundle = bundles.entry(carrier).or_insert_with(empty);
        if carrier != position {
            bundle.carried.push(step);
        }
    }
    let last_of_phase: HashMap<usize, &mut Bundle> =
        bundles.values_mut().map(|bundle| (bundles::phase(document, bundle.main), bundle)).collect();
    for (phase, bundle) in last_of_phase {
        let statement = pattern!(r"(?i)\*\*Independent Test[\w ]*[*:]+ *(\S.*)");
        let paragraphs = document.sections[phase].paragraphs.iter();
        let mut stated = paragraphs.filter_map(|paragraph| statement.captures(&document.text[paragraph.clone()]));
        bundle.phase_test = stated.next().map(|found| one_line(&found[1]));
    }
    bundles
}

/// Turns what steps need of steps into what their carriers need of carriers.
fn needs_of_tasks(steps: &[Step], carriers: &[usize], stated: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut needs = vec![Vec::new(); steps.len()];
    for (position, needed) in stated.iter().enumerate().filter(|&(position, _)| !steps[position].is_finished) {
        let task = carriers[position];
        for &other in needed.iter().filter(|&&other| !steps[other].is_finished) {
            // Code is said to depend on its tests, but those now come with the last of the code.
            let was_put_off = other < task && carriers[other] > task;
            if carriers[other] != task && !was_put_off {
                needs[task].push(carriers[other]);
            }
        }
    }
    needs
}

/// The open boxes that belong to no step. They are mostly a checklist about the document itself.
fn stray_boxes(document: &Document, steps: &[Step]) -> Vec<String> {
    let mut strays = Vec::new();
    for bullet in document.bullets.iter().filter(|bullet| bullet.check_box == Some(CheckBox::Open)) {
        let next = steps.partition_point(|step| step.details.end <= bullet.whole.start);
        let is_in_step = steps.get(next).is_some_and(|step| step.details.start <= document.details(bullet).start);
        if !is_in_step && !pattern!(r"\A\W*T\d\d").is_match(&bullet.title) {
            strays.push(format!("\"{}\"", bullet.title));
        }
    }
    strays
}

/// The feature's folder, as in `001-photo-albums`, or else the title.
fn name(source: &Source, document: &Document) -> String {
    if let Some(folder) = source.folder_name()
        && pattern!(r"\A\d+-").is_match(folder)
    {
        return folder.to_owned();
    }
    document.title().unwrap_or("tasks").trim_start_matches("Tasks: ").to_owned()
}

impl Bundle<'_> {
    fn work(&self, source: &Source, document: &Document) -> Work {
        let main = self.main;
        let objective = paragraphs(&[main.title.clone(), document.unindented(&main.details)]);
        let mut parts = Vec::new();
        let mut acceptance = document.open_boxes(&main.details);
        if !self.carried.is_empty() {
            parts.push(
                "These steps test or verify the work up to here, and are part of this task. Where they say that tests \
                should fail first, the tests must pass by the time you finish: build or mend whatever they still need."
                    .to_owned(),
            );
        }
        for step in &self.carried {
            parts.push(format!("{}: {}\n{}", step.number, step.title, document.unindented(&step.details)));
        }
        parts.push(self.origin(source, document));
        let phase = quoted(&document.introduction(bundles::phase(document, main)));
        if !phase.is_empty() {
            parts.push(format!("Its phase as a whole is described so:\n\n{phase}"));
        }
        acceptance.extend(self.phase_test.clone());
        Work { objective, context: paragraphs(&parts), acceptance }
    }

    fn origin(&self, source: &Source, document: &Document) -> String {
        let list = source.in_project.as_deref().unwrap_or("a spec-kit task list");
        let mut origin = format!("This is step {} of {list}", self.main.number);
        let trail = document.trail(self.main.section);
        if !trail.is_empty() {
            origin.push_str(&format!(", under \"{trail}\""));
        }
        if !self.main.stories.is_empty() {
            origin.push_str(&format!(", for user story {}", self.main.stories.join(" and ")));
        }
        origin
            .push_str(". Other steps are done by others, so do only what is asked here, and leave the list as it is.");
        if let Some(folder) = source.folder()
            && source.in_project.is_some()
        {
            let present: Vec<_> = DESIGN_DOCUMENTS.into_iter().filter(|name| folder.join(name).exists()).collect();
            if !present.is_empty() {
                origin.push_str(&format!(" The design is beside the list, in {}.", present.join(", ")));
            }
        }
        origin
    }
}

//! Finds the numbered steps of a spec-kit `tasks.md`, and what each one says that it needs.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::workflows::written::markdown::{CheckBox, Document, split_check_box, without_bold, without_list_marker};
use crate::workflows::written::words::{one_line, pattern};

/// What spec-kit calls a task. One task of a run may take in several of them.
pub struct Step {
    /// As in `T012` or `T012a`.
    pub number: String,
    pub title: String,
    /// The user stories in its labels, as in `US1`.
    pub stories: Vec<String>,
    /// It is marked `[P]`.
    pub is_parallel: bool,
    pub is_finished: bool,
    pub section: usize,
    /// Where its text goes on after the title.
    pub details: Range<usize>,
}

/// The steps in whichever of the three usual forms the document has most of. Other forms then only refer to them.
pub fn find(document: &Document) -> Vec<Step> {
    let boxes = in_boxes(document);
    let mut longer_form = std::cmp::max_by_key(in_paragraphs(document), in_headings(document), Vec::len);
    if boxes.len() > longer_form.len() {
        return boxes;
    }
    // Steps that are written out at length may be ticked off in a summary.
    let ticked: HashSet<_> = boxes.iter().filter(|step| step.is_finished).map(|step| &step.number).collect();
    for step in &mut longer_form {
        step.is_finished |= ticked.contains(&step.number);
    }
    longer_form
}

/// `- [ ] T001 Create the project`
fn in_boxes(document: &Document) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for bullet in &document.bullets {
        if let Some(check_box) = bullet.check_box
            && let Some(mut step) = Step::parse(&bullet.title, bullet.section, document.details(bullet))
        {
            step.is_finished = check_box == CheckBox::Finished;
            // A numbered step within another is a step of its own, and no part of the outer one's text.
            if let Some(outer) = steps.last_mut() {
                outer.details.end = outer.details.end.min(bullet.whole.start);
            }
            steps.push(step);
        }
    }
    steps
}

/// `### T001: Create the project`
fn in_headings(document: &Document) -> Vec<Step> {
    let mut steps = Vec::new();
    for (index, section) in document.sections.iter().enumerate() {
        let parent = section.parent.unwrap_or_default();
        steps.extend(Step::without_bullet(document, &section.title, parent, document.body(index)));
    }
    steps
}

/// `**T001**: Create the project`
fn in_paragraphs(document: &Document) -> Vec<Step> {
    let mut steps = Vec::new();
    for (index, section) in document.sections.iter().enumerate() {
        let mut end = document.sections.get(index + 1).map_or(document.text.len(), |next| next.heading.start);
        let first_of_section = steps.len();
        for paragraph in section.paragraphs.iter().rev() {
            let line = document.text[paragraph.clone()].lines().next().unwrap_or_default();
            let details = paragraph.start + line.len()..end;
            if line.starts_with("**")
                && let Some(step) = Step::without_bullet(document, &without_bold(&one_line(line)), index, details)
            {
                steps.push(step);
                end = paragraph.start;
            }
        }
        steps[first_of_section..].reverse();
    }
    steps
}

impl Step {
    fn parse(line: &str, section: usize, details: Range<usize>) -> Option<Self> {
        // A real number has digits. `TXXX` is how the template numbers its last phase.
        let start = pattern!(r"\A[^\w\[]*((?:\[\w+\] *)*)\[?(T(?:\d{2,}|XXX)(?:[a-zA-Z]|[-.][\dA-Z]+)?)\b\]?[*:.]*");
        let found = start.captures(line)?;
        let rest = &line[found[0].len()..];
        let label =
            pattern!(r"\A([\s:*–—-]*\[(P|[A-Z]{1,3}[ -]?\d[\w ,+/&.-]*|(?i:story|setup|found|polish)[\w :-]*)\])*");
        let labels_end = label.find(rest).map_or(0, |labels| labels.end());
        let labels = format!("{}{}", &found[1], &rest[..labels_end]);
        let title = pattern!(r"\A(\*\*)?[\s:–—]*(- )?").replace(&rest[labels_end..], "");
        let title = without_bold(title.trim_end_matches("[P]").trim());
        Some(Self {
            number: found[2].to_owned(),
            title: if title.is_empty() { found[2].to_owned() } else { title },
            stories: pattern!(r"US\d+").find_iter(&labels).map(|story| story.as_str().to_owned()).collect(),
            is_parallel: line.contains("[P]"),
            is_finished: false,
            section,
            details,
        })
    }

    /// A step with no box of its own is finished if its title or status says so, or if all the boxes in it are ticked.
    fn without_bullet(document: &Document, line: &str, section: usize, details: Range<usize>) -> Option<Self> {
        let (check_box, line) = split_check_box(without_list_marker(line));
        let mut step = Self::parse(line, section, details.clone())?;
        let boxes: Vec<_> = document.bullets_in(&details).iter().filter_map(|bullet| bullet.check_box).collect();
        let status = pattern!(r"(?im)^\W*status\W*(done|completed?|x\])");
        let seems_finished = pattern!(r"[✅✓✔]|\[[xX]\]|\b(DONE|COMPLETED?)\b").is_match(line)
            || status.is_match(&document.text[details])
            || (!boxes.is_empty() && !boxes.contains(&CheckBox::Open));
        step.is_finished = check_box.map_or(seems_finished, |check_box| check_box == CheckBox::Finished);
        Some(step)
    }
}

/// What the document says about order, beyond the order that it lists the steps in.
pub struct Needs {
    /// For each step, the positions of the steps that come first.
    pub of_step: Vec<Vec<usize>>,
    /// The numbers that unfinished steps depend on, but that no step has.
    pub unknown: Vec<String>,
}

pub fn needs(document: &Document, steps: &[Step]) -> Needs {
    let positions = steps.iter().enumerate().map(|(position, step)| (step.number.as_str(), position)).collect();
    let mut needs = Needs { of_step: vec![Vec::new(); steps.len()], unknown: Vec::new() };
    let statement = pattern!(
        r"(?i)\b(?:depends? on|dependenc(?:y|ies)|blocked by|requires|after)((?:(?:[\s:*,&+/()–~-]|and|through|to|tasks?)*\bT\d+[a-z]?(?:-\d\b)?)+)"
    );
    for (position, step) in steps.iter().enumerate().filter(|(_, step)| !step.is_finished) {
        let text = format!("{}\n{}", step.title, &document.text[step.details.clone()]);
        for found in statement.captures_iter(&text) {
            needs.of_step[position].extend(named(&found[1], &positions, &mut needs.unknown));
        }
    }
    // A list such as "T008 blocks T009, T015" is loose prose, so it is not allowed to turn the steps' order round.
    // The last of the steps that come first is then the only one that can hold anything up.
    for bullet in document.bullets.iter().filter(|bullet| bullet.check_box.is_none()) {
        let Some((first, then)) = first_and_then(&bullet.title) else { continue };
        let Some(last) = named(first, &positions, &mut Vec::new()).into_iter().max() else { continue };
        for later in named(then, &positions, &mut Vec::new()) {
            if later > last {
                needs.of_step[later].push(last);
            }
        }
    }
    needs
}

/// The two sides of a sentence about order.
fn first_and_then(sentence: &str) -> Option<(&str, &str)> {
    let verb = pattern!(r"(?i)\b(?:(blocks?|before)|depends? on|requires?|after)\b").captures(sentence)?;
    let place = verb.get(0)?;
    let left = &sentence[..place.start()];
    let right = &sentence[place.end()..];
    if verb.get(1).is_some() { Some((left, right)) } else { Some((right, left)) }
}

/// The positions of the steps that a text names, singly or in ranges such as `T004-T007`.
fn named(text: &str, positions: &HashMap<&str, usize>, unknown: &mut Vec<String>) -> Vec<usize> {
    let reference = pattern!(r"\b(T\d+[a-z]?(?:-\d\b)?)(?: *(?:[–~-]|through|to) *(T\d+[a-z]?))?");
    let mut named = Vec::new();
    for found in reference.captures_iter(text) {
        let first = &found[1];
        let last = found.get(2).map_or(first, |last| last.as_str());
        match (positions.get(first), positions.get(last)) {
            (Some(&first), Some(&last)) => named.extend(first..=last),
            _ => unknown.push(found[0].to_owned()),
        }
    }
    named
}

//! One BMAD story file, as versions 4 and 6 write it.

use std::collections::HashSet;
use std::fmt;

use crate::workflows::written::Source;
use crate::workflows::written::markdown::{Document, split_check_box, without_list_marker};
use crate::workflows::written::order::Work;
use crate::workflows::written::words::{excerpt, one_line, paragraphs, pattern, quoted};

const LONGEST_STATEMENT: usize = 2000;

pub struct Story {
    pub number: Option<Number>,
    pub title: String,
    /// The file's name without its extension, which is the story's key in `sprint-status.yaml`.
    pub key: String,
    pub status: Option<String>,
    /// The stories that it says it depends on.
    pub dependencies: Vec<Number>,
    /// The stories and epics that it speaks of anywhere, and so may build on.
    pub mentioned_stories: Vec<Number>,
    pub mentioned_epics: Vec<u32>,
    /// The names of the files that it speaks of.
    pub files: HashSet<String>,
    pub work: Work,
}

/// As in `2.10`, `2.3a` or `2.3.1`. Numbers sort as the stories are meant to be done.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Number {
    pub epic: u32,
    story: u32,
    /// What marks a story that was split off or slipped in.
    suffix: String,
}

impl Number {
    /// The number that a heading, a file name or a key starts with.
    pub fn starting(text: &str) -> Option<Self> {
        let number = pattern!(r"(?i)\A(?:story[ _.-]*)?(\d{1,3})[.-](\d{1,3})([a-z]|\.\d{1,3})?(?:\b|_)");
        let found = number.captures(text)?;
        let suffix = found.get(3).map_or("", |suffix| suffix.as_str()).to_lowercase();
        Some(Self { epic: found[1].parse().ok()?, story: found[2].parse().ok()?, suffix })
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}{}", self.epic, self.story, self.suffix)
    }
}

impl Story {
    /// `None` if the document is something else, such as an epic or the review of a story.
    pub fn parse(source: &Source, document: &Document) -> Option<Self> {
        let key = source.stem().unwrap_or("story");
        let heading = document.title().unwrap_or(key);
        let labelled = pattern!(r"(?i)\A\W*(?:user )?story\b[ #]*(\d[\w.-]*)?[\s:–—-]*(.*)").captures(heading);
        let heading_number = labelled.as_ref().and_then(|found| Number::starting(found.get(1)?.as_str()));
        let key_number = Number::starting(key);
        let status = status(document);
        let criteria = section(document, pattern!(r"(?i)\A\W*acceptance criteria"));
        let statement = section(document, pattern!(r"(?i)\A\W*((user )?story( statement)?|description)\W*\z"));
        // Headings may be translated, so no single one of these signs is required.
        let signs = [
            labelled.is_some(),
            heading_number.is_some(),
            key_number.is_some(),
            status.is_some(),
            criteria.is_some(),
            statement.is_some(),
        ];
        let is_report =
            pattern!(r"(?i)\b(review|feedback|plan|validation|report|checklist|summary|epic)\b").is_match(heading);
        let has_story_parts = labelled.is_some() && (criteria.is_some() || statement.is_some());
        if signs.into_iter().filter(|&sign| sign).count() < 3 || (is_report && !has_story_parts) {
            return None;
        }

        let title = labelled.as_ref().map_or(heading, |found| found.get(2).map_or("", |title| title.as_str()));
        let title = if title.is_empty() { heading } else { title };
        let statement = statement.map(|section| document.text[document.body(section)].trim_end_matches(['-', '\n']));
        let origin = match &source.in_project {
            Some(file) => format!(
                "This is the story in {file}. Read all of it, and carry out the tasks in it that are not ticked. \
                Do only this story, and leave its file and the sprint's status as they are."
            ),
            None => format!("Carry out the tasks of this story that are not ticked:\n\n{}", quoted(&document.text)),
        };
        let objective = paragraphs(&[title.to_owned(), excerpt(statement.unwrap_or_default(), LONGEST_STATEMENT)]);
        let acceptance = criteria.map(|section| acceptance(document, section)).unwrap_or_default();
        let epics = pattern!(r"(?i)\bepic[ -](\d{1,3})\b").captures_iter(&document.text);
        // A name such as `trip.rs` is in code marks or at the end of a path. Most stories cite the same documents.
        let file = pattern!(r"[`/]([\w.-]+\.[a-z]{1,6})(?:[`\s:,)]|\z)").captures_iter(&document.text);
        let files = file.map(|found| found[1].to_owned()).filter(|name| !name.ends_with(".md"));
        Some(Self {
            number: heading_number.or(key_number),
            files: files.collect(),
            title: title.to_owned(),
            key: key.to_owned(),
            status,
            dependencies: dependencies(&format!("{}\n{}", document.front_matter, document.text)),
            mentioned_stories: numbers(pattern!(r"(?i)\bstor(y|ies)(([ *,&-]|and)*\d+[.-]\d+[a-z]?)+"), &document.text),
            mentioned_epics: epics.filter_map(|found| found[1].parse().ok()).collect(),
            work: Work { objective, context: origin, acceptance },
        })
    }
}

fn section(document: &Document, title: &regex_lite::Regex) -> Option<usize> {
    document.sections.iter().position(|section| title.is_match(&section.title))
}

/// Version 4 gives the status a section, and version 6 a line. Reviews further down have statuses of their own.
fn status(document: &Document) -> Option<String> {
    let line = pattern!(r"(?im)^[#>*| -]*status\b(?:[* ]*[:|][* ]*|[* ]*\n)\s*([^#\s].*)");
    let is_body = pattern!(r"(?i)\A\W*(tasks|dev notes|dev agent|qa results|senior developer)");
    let end = section(document, is_body).map_or(document.text.len(), |body| document.sections[body].heading.start);
    let found = line.captures(&document.front_matter).or_else(|| line.captures(&document.text[..end]))?;
    Some(found[1].trim_matches(|letter: char| !letter.is_alphanumeric()).to_owned())
}

fn dependencies(text: &str) -> Vec<Number> {
    let statement = pattern!(
        r#"(?i)\b(depends[ _-]on|dependenc(y|ies)|prerequisites?|blocked[ _-]by|requires)(([\s:*,&"'\[-]|and|story|stories)*\d+[.-]\d+[a-z]?\b)+"#
    );
    numbers(statement, text)
}

/// The story numbers within each match of `phrase`.
fn numbers(phrase: &regex_lite::Regex, text: &str) -> Vec<Number> {
    let phrases = phrase.find_iter(text);
    let named = phrases.flat_map(|found| pattern!(r"\d+[.-]\d+[a-z]?\b").find_iter(found.as_str()));
    named.filter_map(|number| Number::starting(number.as_str())).collect()
}

/// The criteria are the items of a list, or subsections, or paragraphs such as "Given ... When ... Then ...".
fn acceptance(document: &Document, section: usize) -> Vec<String> {
    let body = document.body(section);
    let later = document.sections.iter().enumerate().skip(section + 1);
    let subsections: Vec<_> = later.take_while(|(_, inner)| body.contains(&inner.heading.start)).collect();
    let is_criterion = pattern!(r"(?i)\A\W*(AC|scenario|criterion|\d)");
    let paragraphs = &document.sections[section].paragraphs;
    let bullets: Vec<_> = document.bullets_in(&body).iter().filter(|bullet| bullet.parent.is_none()).collect();

    // Each criterion runs from its own start to the start of the next, so that no text between them is lost.
    let mut starts = Vec::new();
    if subsections.iter().any(|(_, inner)| is_criterion.is_match(&inner.title)) {
        starts.extend(
            subsections.iter().filter(|(_, inner)| inner.parent == Some(section)).map(|(_, inner)| inner.heading.start),
        );
    } else {
        for opening in [pattern!(r"\A\W*AC[ #-]?\d"), pattern!(r"(?i)\A\W*(given|scenario)\b")] {
            if starts.is_empty() {
                let opens =
                    paragraphs.iter().filter(|paragraph| opening.is_match(&document.text[(*paragraph).clone()]));
                starts.extend(opens.map(|paragraph| paragraph.start));
            }
        }
    }
    let mut texts = Vec::new();
    if starts.is_empty() && !bullets.is_empty() {
        for bullet in bullets {
            texts.push(split_check_box(without_list_marker(&document.text[bullet.whole.clone()])).1);
        }
    } else {
        starts.insert(0, body.start);
        starts.push(body.end);
        texts.extend(starts.windows(2).map(|pair| &document.text[pair[0]..pair[1]]));
    }
    let mut statements: Vec<String> = Vec::new();
    for text in texts.into_iter().map(statement).filter(|text| text.contains(char::is_alphanumeric)) {
        match statements.last_mut() {
            Some(scenario) if pattern!(r"\A(And|Then|But) ").is_match(&text) => scenario.push_str(&format!(" {text}")),
            _ => statements.push(text),
        }
    }
    statements
}

/// A criterion on one line, without the marks of headings, bold type and rules.
fn statement(source: &str) -> String {
    let marks = pattern!(r"(?m)^\s*(#+ |---+\s*$)|\[[ xX]\] ");
    let text = marks.replace_all(source, "");
    one_line(&pattern!(r"(\A|\s)\*\*([^*\n]+)\*\*").replace_all(&text, "$1$2"))
}

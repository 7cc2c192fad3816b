//! The structural check of a Markdown document: it has its sections, and they say something.

use std::path::Path;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use crate::error::{Doing, Error, Result};
use crate::plan::{ABOUT_THE_VERDICT, Shipping};
use crate::sys;

const MAX_DOCUMENT_BYTES: u64 = 4 << 20;
/// A line that says no more than one of these leaves its section empty.
const PLACEHOLDERS: [&str; 3] = ["", "todo", "tbd"];

/// A heading, and what follows it up to the next heading of any level.
struct Section {
    level: HeadingLevel,
    title: String,
    has_text: bool,
}

/// Fails unless the document has some text under each of the `headings`, and a verdict if it needs one.
pub fn check_document(file: &Path, headings: &[String], needs_verdict: bool) -> Result<()> {
    let bytes = sys::read_regular(file, false, MAX_DOCUMENT_BYTES).doing("read", file)?;
    let text = sys::text_of(&bytes).doing("read", file)?;
    let mut faults = faults(&text, headings);
    if needs_verdict && Shipping::of_review(&text).is_none() {
        faults.push(format!("it needs {ABOUT_THE_VERDICT}"));
    }
    if faults.is_empty() {
        return Ok(());
    }
    Err(Error::input(format!("{} is incomplete:\n  {}", file.display(), faults.join("\n  "))))
}

fn faults(text: &str, headings: &[String]) -> Vec<String> {
    let sections = sections_of(text);
    let mut faults = Vec::new();
    for heading in headings {
        let wanted = normalized(heading);
        let found: Vec<usize> = (0..sections.len()).filter(|&index| sections[index].title == wanted).collect();
        if found.is_empty() {
            faults.push(format!("the section \"## {heading}\" is missing"));
        } else if !found.iter().any(|&index| says_something(&sections[index], &sections[index + 1..])) {
            faults.push(format!("the section \"## {heading}\" is empty"));
        }
    }
    faults
}

/// Whether there is text in `section`, or in one of its subsections, which come first in `following`.
fn says_something(section: &Section, following: &[Section]) -> bool {
    let mut subsections = following.iter().take_while(|next| next.level > section.level);
    section.has_text || subsections.any(|subsection| subsection.has_text)
}

fn sections_of(text: &str) -> Vec<Section> {
    let mut sections: Vec<Section> = Vec::new();
    // While a heading is being read, this holds its text so far.
    let mut title: Option<String> = None;
    for event in Parser::new_ext(text, Options::ENABLE_TASKLISTS) {
        match event {
            Event::Start(Tag::Heading { .. }) => title = Some(String::new()),
            Event::End(TagEnd::Heading(level)) => {
                let title = normalized(&title.take().unwrap_or_default());
                sections.push(Section { level, title, has_text: false });
            }
            Event::Text(words) | Event::Code(words) | Event::Html(words) => {
                if let Some(title) = &mut title {
                    title.push_str(&words);
                } else if let Some(section) = sections.last_mut() {
                    section.has_text |= words.lines().any(|line| !PLACEHOLDERS.contains(&normalized(line).as_str()));
                }
            }
            _ => {}
        }
    }
    sections
}

/// The text in lower case, without the numbering or punctuation around it.
fn normalized(text: &str) -> String {
    text.trim_matches(|letter: char| !letter.is_alphabetic()).to_lowercase()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_section_needs_its_heading_and_some_text() {
        let missing = Some("missing");
        let empty = Some("empty");
        let cases = [
            ("## Risks\nFew.", None),
            ("# 2. **RISKS**:\r\n\r\n### Data\r\n- 損失", None),
            ("## Risks\n## Risks\nFew.", None),
            ("Risks\n-----\nFew.", None),
            ("## Risks\n<table><tr><td>Few.</td></tr></table>", None),
            ("````\n```\n````\n## Risks\nFew.", None),
            ("Risks\nFew.", missing),
            ("## Risks ahead\nFew.", missing),
            ("```\n## Risks\nFew.\n```", missing),
            ("<!--\n## Risks\nFew.\n-->", missing),
            ("## Risks\n\n## Other\nText.", empty),
            ("## Risks\n### Data\n- TODO\n...", empty),
            ("## Risks\n- [x] TBD\n\n<!-- TODO -->", empty),
        ];
        for (text, fault) in cases {
            let expected = Vec::from_iter(fault.map(|fault| format!("the section \"## Risks\" is {fault}")));
            assert_eq!(super::faults(text, &["Risks".into()]), expected, "{text}");
        }
    }
}

//! The structural check of a Markdown document: it has its sections, and they say something.

use std::path::Path;

use crate::error::{Doing, Error, Result};
use crate::sys;

const LARGEST: u64 = 4 << 20;
const PLACEHOLDERS: [&str; 3] = ["", "todo", "tbd"];

pub fn check_document(file: &Path, sections: &[String]) -> Result<()> {
    let bytes = sys::read_regular(file, false, LARGEST).doing("read", file)?;
    let text = sys::text_of(&bytes).doing("read", file)?;
    match faults(&text, sections).as_slice() {
        [] => Ok(()),
        faults => Err(Error::input(format!("{} is incomplete:\n  {}", file.display(), faults.join("\n  ")))),
    }
}

enum Line<'a> {
    Heading { level: usize, title: String },
    Text(&'a str),
}

fn lines(text: &str) -> Vec<Line<'_>> {
    let mut fenced = false;
    let lines = text.lines().map(|line| {
        fenced ^= ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
        let title = line.trim_start_matches('#');
        match line.len() - title.len() {
            level @ 1..=6 if !fenced && title.starts_with([' ', '\t']) => Line::Heading { level, title: bare(title) },
            _ => Line::Text(line),
        }
    });
    lines.collect()
}

/// Without case, numbering, emphasis or closing punctuation.
fn bare(text: &str) -> String {
    text.trim_matches(|letter: char| !letter.is_alphabetic()).to_lowercase()
}

fn faults(text: &str, sections: &[String]) -> Vec<String> {
    let lines = lines(text);
    let fault = |section: &String| {
        let (wanted, mut found, mut inside) = (bare(section), false, None);
        for line in &lines {
            match line {
                Line::Heading { level, .. } if inside.is_some_and(|outer| *level > outer) => {}
                Line::Heading { level, title } => inside = (*title == wanted).then_some(*level),
                Line::Text(text) if inside.is_some() && !PLACEHOLDERS.contains(&bare(text).as_str()) => return None,
                Line::Text(_) => {}
            }
            found |= inside.is_some();
        }
        Some(format!("the section \"## {section}\" is {}", if found { "empty" } else { "missing" }))
    };
    sections.iter().filter_map(fault).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_section_needs_its_heading_and_some_text() {
        let (missing, empty) = (Some("missing"), Some("empty"));
        let cases = [
            ("## Risks\nFew.", None),
            ("# 2. **RISKS**:\r\n\r\n### Data\r\n- 損失", None),
            ("## Risks\n## Risks\nFew.", None),
            ("Risks\nFew.", missing),
            ("## Risks ahead\nFew.", missing),
            ("```\n## Risks\nFew.\n```", missing),
            ("## Risks\n\n## Other\nText.", empty),
            ("## Risks\n### Data\n- TODO\n...", empty),
        ];
        for (text, fault) in cases {
            let expected = Vec::from_iter(fault.map(|fault| format!("the section \"## Risks\" is {fault}")));
            assert_eq!(super::faults(text, &["Risks".into()]), expected, "{text}");
        }
    }
}

//! The outline of a Markdown document: its headings, and the list items and paragraphs under each.
//! Words are taken from the source and not from the rendered text, which would lose `__init__.py` and `Vec<T>`.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::words::{excerpt, one_line, pattern, printable};

/// How much of a heading, and of a section's paragraphs, is repeated to each item under it.
const LONGEST_HEADING: usize = 200;
const LONGEST_INTRODUCTION: usize = 1200;

pub struct Document {
    /// The source without its comments and front matter.
    pub text: String,
    pub front_matter: String,
    /// The first section is what comes before any heading.
    pub sections: Vec<Section>,
    /// The items of all lists, each before those nested in it.
    pub bullets: Vec<Bullet>,
}

/// A heading, and what follows it up to the next heading of any level.
#[derive(Default)]
pub struct Section {
    /// From 1 to 6, or 0 for the first section.
    pub level: usize,
    pub title: String,
    pub parent: Option<usize>,
    /// Where the heading is.
    pub heading: Range<usize>,
    /// The paragraphs that are in no list.
    pub paragraphs: Vec<Range<usize>>,
}

pub struct Bullet {
    pub section: usize,
    pub parent: Option<usize>,
    /// Where its list starts, if that is a numbered list.
    pub numbered_list: Option<usize>,
    pub check_box: Option<CheckBox>,
    /// Its first paragraph on one line, without the box.
    pub title: String,
    pub whole: Range<usize>,
    /// Where its first paragraph ends.
    title_end: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum CheckBox {
    Open,
    /// Ticked, cancelled or struck through.
    Finished,
}

impl Document {
    pub fn parse(source: &str) -> Self {
        let source = &printable(source);
        let front_matter = pattern!(r"(?s)\A\s*---[ \t]*\n\s*([\w-]+:.*?)\n---[ \t]*(\n|\z)").captures(source);
        let body_start = front_matter.as_ref().map_or(0, |found| found[0].len());
        let mut document = Self {
            text: without_comments(&source[body_start..]),
            front_matter: front_matter.map(|found| found[1].to_owned()).unwrap_or_default(),
            sections: vec![Section::default()],
            bullets: Vec::new(),
        };
        document.find_blocks();
        for bullet in &mut document.bullets {
            let first_paragraph = one_line(&document.text[bullet.whole.start..bullet.title_end]);
            let (check_box, title) = split_check_box(without_list_marker(&first_paragraph));
            bullet.check_box = check_box;
            bullet.title = without_bold(title);
        }
        document
    }

    fn find_blocks(&mut self) {
        // The lists and items that have begun and not ended, outermost first.
        let mut lists: Vec<Option<usize>> = Vec::new();
        let mut items: Vec<usize> = Vec::new();
        for (event, range) in Parser::new_ext(&self.text, Options::ENABLE_TABLES).into_offset_iter() {
            if let Some(&item) = items.last()
                && let Some(end) = end_of_title(&event, &range)
            {
                let bullet = &mut self.bullets[item];
                bullet.title_end = end.clamp(bullet.whole.start, bullet.title_end);
            }
            let section = self.sections.len() - 1;
            match event {
                Event::Start(Tag::Heading { level, .. }) if items.is_empty() => {
                    let level = level as usize;
                    let parent = self.lineage(section).find(|&above| self.sections[above].level < level);
                    let title = heading_title(&self.text[range.clone()]);
                    self.sections.push(Section { level, title, parent, heading: range, paragraphs: Vec::new() });
                }
                Event::Start(Tag::Paragraph) if items.is_empty() => self.sections[section].paragraphs.push(range),
                Event::Start(Tag::List(first_number)) => lists.push(first_number.map(|_| range.start)),
                Event::End(TagEnd::List(_)) => {
                    lists.pop();
                }
                Event::Start(Tag::Item) => {
                    self.bullets.push(Bullet {
                        section,
                        parent: items.last().copied(),
                        numbered_list: lists.last().copied().flatten(),
                        check_box: None,
                        title: String::new(),
                        title_end: range.end,
                        whole: range,
                    });
                    items.push(self.bullets.len() - 1);
                }
                Event::End(TagEnd::Item) => {
                    items.pop();
                }
                _ => {}
            }
        }
    }

    /// The first heading, if it is of the top level.
    pub fn title(&self) -> Option<&str> {
        let first = self.sections.get(1)?;
        if first.level == 1 && !first.title.is_empty() { Some(&first.title) } else { None }
    }

    /// The section, then those that it is part of.
    pub fn lineage(&self, section: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(section), |&inner| self.sections[inner].parent)
    }

    /// The headings down to a section, as in `Roadmap > Export`.
    pub fn trail(&self, section: usize) -> String {
        let titles = self.lineage(section).map(|above| self.sections[above].title.as_str());
        let mut titles: Vec<_> = titles.filter(|title| !title.is_empty()).collect();
        titles.reverse();
        titles.join(" > ")
    }

    /// Where the text under a heading is, with its subsections.
    pub fn body(&self, section: usize) -> Range<usize> {
        let own = &self.sections[section];
        let next = self.sections[section + 1..].iter().find(|later| later.level <= own.level);
        own.heading.end..next.map_or(self.text.len(), |next| next.heading.start)
    }

    /// The start of what a section says outside its lists.
    pub fn introduction(&self, section: usize) -> String {
        let mut text = String::new();
        for paragraph in &self.sections[section].paragraphs {
            let paragraph = self.text[paragraph.clone()].trim();
            text.push_str(&excerpt(paragraph, LONGEST_INTRODUCTION));
            text.push('\n');
            if text.len() > LONGEST_INTRODUCTION {
                break;
            }
        }
        text
    }

    /// The list items that start within `range`.
    pub fn bullets_in(&self, range: &Range<usize>) -> &[Bullet] {
        let first = self.bullets.partition_point(|bullet| bullet.whole.start < range.start);
        let end = self.bullets.partition_point(|bullet| bullet.whole.start < range.end);
        &self.bullets[first..end]
    }

    /// Where an item goes on after its first paragraph.
    pub fn details(&self, bullet: &Bullet) -> Range<usize> {
        bullet.title_end..bullet.whole.end
    }

    /// The titles of the open boxes within `range`.
    pub fn open_boxes(&self, range: &Range<usize>) -> Vec<String> {
        let open = self.bullets_in(range).iter().filter(|bullet| bullet.check_box == Some(CheckBox::Open));
        open.map(|bullet| bullet.title.clone()).filter(|title| !title.is_empty()).collect()
    }

    /// The source of `range`, moved to the left margin.
    pub fn unindented(&self, range: &Range<usize>) -> String {
        // The parser may start a nested block after its indentation.
        let start = self.text[..range.start].trim_end_matches([' ', '\t']).len();
        let lines = self.text[start..range.end].trim_end().lines().map(str::trim_end);
        let lines: Vec<_> = lines.skip_while(|line| line.is_empty()).collect();
        let indentation = |line: &&str| line.len() - line.trim_start_matches([' ', '\t']).len();
        let margin = lines.iter().filter(|line| !line.is_empty()).map(indentation).min().unwrap_or(0);
        let moved: Vec<_> = lines.iter().map(|line| line.get(margin..).unwrap_or_default()).collect();
        moved.join("\n")
    }
}

/// Where an item's first paragraph ends at the latest, given this event within the item.
fn end_of_title(event: &Event, range: &Range<usize>) -> Option<usize> {
    match event {
        Event::End(TagEnd::Paragraph | TagEnd::Heading(_)) => Some(range.end),
        Event::Start(Tag::List(_) | Tag::CodeBlock(_) | Tag::BlockQuote(_) | Tag::HtmlBlock | Tag::Table(_)) => {
            Some(range.start)
        }
        _ => None,
    }
}

/// The Markdown without its HTML comments. One that is shown as code stays.
pub fn without_comments(source: &str) -> String {
    let mut kept = String::with_capacity(source.len());
    let mut copied_to = 0;
    for (event, range) in Parser::new(source).into_offset_iter() {
        if matches!(event, Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_)) && range.start >= copied_to {
            kept.push_str(&source[copied_to..range.start]);
            kept.push_str(&pattern!(r"(?s)<!--.*?(-->|\z)").replace_all(&source[range.clone()], ""));
            copied_to = range.end;
        }
    }
    kept + &source[copied_to..]
}

fn heading_title(source: &str) -> String {
    let text = pattern!(r"\A\s*#+\s|\s#+\s*\z|\n\s*[-=]+\s*\z").replace_all(source, "");
    excerpt(&without_bold(&one_line(&text)), LONGEST_HEADING)
}

pub fn without_list_marker(item: &str) -> &str {
    let marker = pattern!(r"\A[\s>]*([-*+]|\d+[.)])\s*").find(item);
    &item[marker.map_or(0, |marker| marker.end())..]
}

/// The box that a text starts with, and the rest. Beside `[ ]` and `[x]`, people write `[~]` or `[/]` for what is
/// under way, and `[-]` for what they gave up.
pub fn split_check_box(text: &str) -> (Option<CheckBox>, &str) {
    let Some(found) = pattern!(r"\A\[ ?([xX✓✔✅~/?!>-]?)\x{fe0f}? ?\]([^(\[]|\z)").captures(text) else {
        return (None, text);
    };
    let rest = text[found[0].len() - found[2].len()..].trim_start();
    let is_open = matches!(&found[1], "" | "~" | "/" | "?" | "!" | ">") && !is_struck_through(rest);
    (Some(if is_open { CheckBox::Open } else { CheckBox::Finished }), rest)
}

/// Whether all of a title is struck through, apart from a remark after it. `~~Old~~ New name` is not.
fn is_struck_through(title: &str) -> bool {
    pattern!(r"\A~~.+~~\s*([-–—(*_:.→✅❌]|\z)").is_match(title)
}

/// The text without the asterisks around its first words.
pub fn without_bold(text: &str) -> String {
    if text.starts_with("**") { text.replacen("**", "", 2) } else { text.to_owned() }
}

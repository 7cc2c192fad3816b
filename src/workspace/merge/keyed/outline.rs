//! The nesting of a JSON or TOML file, as slices of its text.

use std::collections::HashSet;
use std::iter::Peekable;

use super::tokens::{Kind, Token};

/// Reading and merging are recursive, so a file that nests deeper is treated as plain text.
const MOST_DEPTH: usize = 100;

pub struct Value<'a> {
    pub text: &'a str,
    pub collection: Option<Box<Collection<'a>>>,
}

/// Its text is `open`, the items and `close`.
pub struct Collection<'a> {
    pub shape: Shape,
    pub open: &'a str,
    pub items: Vec<Item<'a>>,
    pub has_trailing_comma: bool,
    /// The white space and comments after the last item, and the bracket.
    pub close: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Object,
    Array,
    /// A whole file, or the lines below a TOML header.
    Table,
    /// TOML's `[[name]]` tables.
    Tables,
}

/// Its text is its fields in order, with a comma before `trail` if it needs one.
pub struct Item<'a> {
    pub key: Key<'a>,
    /// The white space and comments before it, from the end of the line above.
    pub lead: &'a str,
    /// The key as it is written with its `:` or `=`, or a table's header.
    pub label: &'a str,
    pub value: Value<'a>,
    pub before_comma: &'a str,
    /// A comment on the rest of its line.
    pub trail: &'a str,
}

/// A name is the words of a dotted key, without quotes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Key<'a> {
    None,
    Name(Vec<&'a str>),
    Table(Vec<&'a str>),
    /// A file may have several runs of `[[name]]` with other tables between them, so they are numbered.
    Tables(Vec<&'a str>, usize),
}

impl<'a> Item<'a> {
    pub fn bare(key: Key<'a>, value: Value<'a>) -> Self {
        Self { key, lead: "", label: "", value, before_comma: "", trail: "" }
    }
}

impl<'a> Value<'a> {
    pub fn without_brackets(text: &'a str, shape: Shape, items: Vec<Item<'a>>, close: &'a str) -> Self {
        let collection = Collection { shape, open: "", items, has_trailing_comma: false, close };
        Self { text, collection: Some(Box::new(collection)) }
    }
}

pub struct Parser<'a> {
    pub text: &'a str,
    tokens: Peekable<std::vec::IntoIter<Token>>,
    /// How much of the text has been given out.
    pub position: usize,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, tokens: Vec<Token>) -> Self {
        Self { text, tokens: tokens.into_iter().peekable(), position: 0 }
    }

    pub fn json_document(mut self) -> Option<Value<'a>> {
        let item = self.item(Shape::Array, 0)?;
        Some(Value::without_brackets(self.text, Shape::Table, vec![item], self.gap()))
    }

    pub fn peek(&mut self) -> Option<Kind> {
        self.tokens.peek().map(|token| token.kind)
    }

    /// Takes the next token if it is of this kind.
    pub fn eat(&mut self, kind: Kind) -> Option<&'a str> {
        let token = self.tokens.next_if(|token| token.kind == kind)?;
        self.position = token.span.end;
        Some(&self.text[token.span])
    }

    pub fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.position]
    }

    fn peek_gap(&mut self) -> &'a str {
        let end = self.tokens.peek().map_or(self.text.len(), |token| token.span.start);
        &self.text[self.position..end]
    }

    /// Takes the white space and comments before the next token.
    pub fn gap(&mut self) -> &'a str {
        let gap = self.peek_gap();
        self.position += gap.len();
        gap
    }

    /// Takes the rest of the line, if no token is on it and no comment runs past its end.
    pub fn rest_of_line(&mut self) -> &'a str {
        let Some((rest, _)) = self.peek_gap().split_once('\n') else { return "" };
        let is_unfinished = rest.trim_start().starts_with("/*") && !rest.trim_end().ends_with("*/");
        let rest = if is_unfinished { "" } else { rest.trim_end_matches('\r') };
        self.position += rest.len();
        rest
    }

    pub fn name(&mut self) -> Vec<&'a str> {
        let words = std::iter::from_fn(|| self.eat(Kind::Word)).filter(|word| *word != ".");
        let unquoted = |word: &'a str| if word.starts_with(['"', '\'']) { word.get(1..word.len() - 1) } else { None };
        words.map(|word| unquoted(word).unwrap_or(word)).collect()
    }

    /// Reads an item of a collection of this shape, as far as the end of its value.
    pub fn item(&mut self, shape: Shape, depth: usize) -> Option<Item<'a>> {
        let lead = self.gap();
        let start = self.position;
        let mut key = Key::None;
        if shape != Shape::Array {
            key = Key::Name(self.name());
            self.eat(Kind::Assign)?;
            self.gap();
        }
        let label = self.since(start);
        Some(Item { lead, label, ..Item::bare(key, self.value(depth)?) })
    }

    fn value(&mut self, depth: usize) -> Option<Value<'a>> {
        let start = self.position;
        let mut collection = None;
        if self.eat(Kind::OpenObject).is_some() {
            collection = Some(self.collection(start, Shape::Object, Kind::CloseObject, depth + 1)?);
        } else if self.eat(Kind::OpenArray).is_some() {
            collection = Some(self.collection(start, Shape::Array, Kind::CloseArray, depth + 1)?);
        } else {
            self.eat(Kind::Word)?;
            // TOML's fractions and times are several tokens.
            while self.peek() == Some(Kind::Word) && !self.peek_gap().contains('\n') {
                self.eat(Kind::Word);
            }
        }
        Some(Value { text: self.since(start), collection: collection.map(Box::new) })
    }

    fn collection(&mut self, start: usize, shape: Shape, closer: Kind, depth: usize) -> Option<Collection<'a>> {
        if depth > MOST_DEPTH {
            return None;
        }
        self.rest_of_line();
        let is_on_one_line = !self.peek_gap().contains('\n') && self.peek() != Some(closer);
        if is_on_one_line {
            self.gap();
        }
        let open = self.since(start);
        let mut items = Vec::new();
        let mut has_trailing_comma = false;
        while self.peek()? != closer {
            let mut item = self.item(shape, depth)?;
            if self.peek() == Some(Kind::Comma) {
                item.before_comma = self.gap();
            }
            has_trailing_comma = self.eat(Kind::Comma).is_some();
            item.trail = self.rest_of_line();
            items.push(item);
        }
        if is_on_one_line {
            // The first item needs a space before it only if a merge puts another there.
            let second_lead = items.get(1).map(|item| item.lead).filter(|lead| lead.trim().is_empty());
            items[0].lead = second_lead.unwrap_or(" ");
        }
        let mut keys = HashSet::new();
        if shape == Shape::Object && !items.iter().all(|item| keys.insert(&item.key)) {
            return None;
        }
        let after_items = self.position;
        self.eat(closer)?;
        Some(Collection { shape, open, items, has_trailing_comma, close: self.since(after_items) })
    }
}

//! The outline of a TOML file's headers.

use std::collections::HashMap;

use super::outline::{Item, Key, Parser, Shape, Value};
use super::tokens::Kind;

/// A header that has been read, but not yet the lines below it.
struct Header<'a> {
    /// Where `lead` begins.
    start: usize,
    lead: &'a str,
    text: &'a str,
    name: Vec<&'a str>,
    is_array: bool,
}

struct Reader<'a> {
    parser: Parser<'a>,
    next_header: Option<Header<'a>>,
}

pub fn document(parser: Parser<'_>) -> Option<Value<'_>> {
    let mut reader = Reader { parser, next_header: None };
    let mut items = reader.pairs()?;
    items.extend(reader.tables_below(&[])?);
    Some(Value::without_brackets(reader.parser.text, Shape::Table, items, reader.parser.gap()))
}

impl<'a> Reader<'a> {
    /// Reads `key = value` lines, and the header that ends them.
    fn pairs(&mut self) -> Option<Vec<Item<'a>>> {
        let parser = &mut self.parser;
        let mut items = Vec::new();
        while parser.peek() == Some(Kind::Word) {
            let item = parser.item(Shape::Table, 0)?;
            items.push(Item { trail: parser.rest_of_line(), ..item });
        }
        if parser.peek().is_some() {
            let start = parser.position;
            let lead = parser.gap();
            parser.eat(Kind::OpenArray)?;
            let is_array = parser.eat(Kind::OpenArray).is_some();
            let name = parser.name();
            while parser.eat(Kind::CloseArray).is_some() {}
            parser.rest_of_line();
            self.next_header = Some(Header { start, lead, text: parser.since(start + lead.len()), name, is_array });
        }
        Some(items)
    }

    /// Reads tables for as long as their names begin with `parent`.
    fn tables_below(&mut self, parent: &[&str]) -> Option<Vec<Item<'a>>> {
        let mut items = Vec::new();
        let mut runs = HashMap::new();
        let is_below = |header: &mut Header| header.name.len() > parent.len() && header.name.starts_with(parent);
        while let Some(header) = self.next_header.take_if(is_below) {
            if !header.is_array {
                items.push(self.table(header)?);
                continue;
            }
            let start = header.start;
            let name = header.name.clone();
            let mut tables = vec![self.table(header)?];
            while let Some(header) = self.next_header.take_if(|header| header.name == name) {
                tables.push(self.table(header)?);
            }
            let run = runs.entry(name.clone()).or_default();
            *run += 1;
            let value = Value::without_brackets(self.since(start), Shape::Tables, tables, "");
            items.push(Item::bare(Key::Tables(name, *run), value));
        }
        Some(items)
    }

    fn table(&mut self, header: Header<'a>) -> Option<Item<'a>> {
        let start = self.parser.position;
        let mut items = self.pairs()?;
        let mut key = Key::None;
        if header.is_array {
            // `[a.b]` belongs to the `[[a]]` above it, and must stay with that.
            items.extend(self.tables_below(&header.name)?);
        } else {
            key = Key::Table(header.name);
        }
        let value = Value::without_brackets(self.since(start), Shape::Table, items, "");
        Some(Item { lead: header.lead, label: header.text, ..Item::bare(key, value) })
    }

    /// The text from `start` to the next header.
    fn since(&self, start: usize) -> &'a str {
        let end = self.next_header.as_ref().map_or(self.parser.position, |header| header.start);
        &self.parser.text[start..end]
    }
}

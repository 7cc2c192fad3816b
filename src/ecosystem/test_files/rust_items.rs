//! The items of a Rust source file, found from its tokens: where each lies, and whether it is a test.

use std::collections::HashMap;
use std::ops::Range;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

/// Modules that are nested deeper than this are not looked into.
const MAX_DEPTH: usize = 32;

/// Items that end at a semicolon, whatever braces come before it.
const STATEMENTS: [&str; 4] = ["use", "const", "static", "type"];
const BLOCKS: [&str; 8] = ["fn", "mod", "impl", "trait", "struct", "enum", "union", "macro_rules"];
/// The last part of the name of an attribute that makes a function a test, as in `#[tokio::test]`.
const TEST_ATTRIBUTES: [&str; 6] = ["test", "rstest", "test_case", "quickcheck", "proptest", "wasm_bindgen_test"];

#[derive(Default)]
pub(super) struct Items {
    /// In the order of the file. A module's or an `impl`'s own items follow it.
    pub all: Vec<Item>,
    /// Where the body of each module and `impl` ends, by the name that its items have as their `parent`.
    pub ends: HashMap<String, usize>,
    /// The `//!` comments at the top.
    pub docs: Option<Range<usize>>,
    /// Whether a field or a statement is marked `#[cfg(test)]`. It may need the helpers beside it.
    pub has_test_only_code: bool,
}

pub(super) struct Item {
    pub parent: String,
    /// Such as `fn parse`, `impl Display for Id` or `use std::fs`.
    pub name: String,
    pub kind: Kind,
    /// Whether it lies inside an item that is not code.
    pub is_in_tests: bool,
    /// With its attributes and documentation.
    pub range: Range<usize>,
    /// Where what follows its name begins.
    pub after_name: usize,
    pub docs: Option<Range<usize>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Code,
    /// A test function, or a macro call that holds some.
    Test,
    /// A module that is marked `#[cfg(test)]` or is named `tests`.
    TestModule,
    /// Any other item that is marked `#[cfg(test)]`.
    Helper,
}

/// It is `None` if the text is not made of Rust's tokens.
pub(super) fn parse(text: &str) -> Option<Items> {
    let mut items = Items::default();
    items.ends.insert(String::new(), text.len());
    let parsed = text.parse().map(|tokens| items.read(text, tokens, &Scope::default())).is_ok();
    // The lexer keeps a copy of each text until it is told that the positions in it are no longer needed.
    proc_macro2::extra::invalidate_current_thread_spans();
    if parsed { Some(items) } else { None }
}

#[derive(Default)]
struct Scope {
    path: String,
    depth: usize,
    is_in_tests: bool,
}

impl Items {
    fn read(&mut self, text: &str, tokens: TokenStream, scope: &Scope) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let mut rest = &tokens[..];
        while let [hash, bang, TokenTree::Group(attribute), after @ ..] = rest
            && is_punctuation(hash, '#')
            && is_punctuation(bang, '!')
        {
            if scope.depth == 0 {
                extend_docs(&mut self.docs, hash, attribute);
            }
            rest = after;
        }
        while !rest.is_empty() {
            rest = self.read_item(text, rest, scope);
        }
    }

    /// Reads the first item, and gives the tokens after it.
    fn read_item<'a>(&mut self, text: &str, all: &'a [TokenTree], scope: &Scope) -> &'a [TokenTree] {
        let mut tokens = all;
        let mut docs = None;
        let mut is_test = false;
        let mut is_test_only = false;
        while let [hash, TokenTree::Group(attribute), after @ ..] = tokens
            && is_punctuation(hash, '#')
        {
            extend_docs(&mut docs, hash, attribute);
            is_test |= is_test_attribute(attribute);
            is_test_only |= is_cfg_test(attribute);
            tokens = after;
        }
        let (tokens, rest) = tokens.split_at(item_length(tokens));
        let Some(last) = tokens.last() else { return rest };
        let (name, after_name) = name_of(text, tokens);
        let body = tokens.iter().rev().find_map(group);

        let kind = if name.starts_with("mod ") && (is_test_only || name == "mod tests") {
            Kind::TestModule
        } else if is_test || (name.contains("! ") && body.is_some_and(|body| has_attribute(body, is_test_attribute))) {
            Kind::Test
        } else if is_test_only {
            Kind::Helper
        } else {
            Kind::Code
        };
        let inner = Scope {
            path: format!("{}/{name}", scope.path),
            depth: scope.depth + 1,
            is_in_tests: scope.is_in_tests || kind != Kind::Code,
        };
        let holds_items = ["mod ", "impl ", "trait "].iter().any(|keyword| name.starts_with(keyword));
        let range = all[0].span().byte_range().start..last.span().byte_range().end;
        let parent = scope.path.clone();
        self.all.push(Item { parent, name, kind, is_in_tests: scope.is_in_tests, range, after_name, docs });

        let Some(body) = group(last) else { return rest };
        if holds_items && inner.depth < MAX_DEPTH {
            self.ends.entry(inner.path.clone()).or_insert(body.span_close().byte_range().start);
            self.read(text, body.stream(), &inner);
        } else if !inner.is_in_tests {
            self.has_test_only_code |= text[body.span().byte_range()].contains("#[cfg(test)]");
        }
        rest
    }
}

/// The position of the word that says what kind of item this is. A macro call has none.
fn keyword(tokens: &[TokenTree]) -> Option<(usize, String)> {
    for (position, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Ident(word) => {
                let word = word.to_string();
                let is_qualifier =
                    word == "const" && !tokens.get(position + 2).is_some_and(|it| is_punctuation(it, ':'));
                if !is_qualifier && (STATEMENTS.contains(&word.as_str()) || BLOCKS.contains(&word.as_str())) {
                    return Some((position, word));
                }
            }
            TokenTree::Punct(_) => return None,
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => return None,
            TokenTree::Group(_) | TokenTree::Literal(_) => {}
        }
    }
    None
}

fn item_length(tokens: &[TokenTree]) -> usize {
    let needs_semicolon = keyword(tokens).is_some_and(|(_position, word)| STATEMENTS.contains(&word.as_str()));
    for (position, token) in tokens.iter().enumerate() {
        let is_block = group(token).is_some_and(|group| group.delimiter() == Delimiter::Brace);
        // Braces in a signature hold a constant, as in `Buffer<{ N + 1 }>`.
        let is_argument =
            tokens.get(position + 1).is_some_and(|next| is_punctuation(next, '>') || is_punctuation(next, ','));
        if is_punctuation(token, ';') || (is_block && !needs_semicolon && !is_argument) {
            return position + 1;
        }
    }
    tokens.len()
}

/// The item's name, and the position after it.
fn name_of(text: &str, tokens: &[TokenTree]) -> (String, usize) {
    let end_of = |token: &TokenTree| token.span().byte_range().end;
    let last = &tokens[tokens.len() - 1];
    let Some((position, keyword)) = keyword(tokens) else {
        // A macro call is known by the macro and its first word, which is often the name of what it defines.
        let called = tokens.iter().take_while(|token| group(token).is_none()).filter_map(word).last();
        let mut arguments = tokens.iter().find_map(group).into_iter().flat_map(Group::stream);
        let first = arguments.find_map(|token| word(&token).filter(|word| word != "fn"));
        return (format!("{}! {}", called.unwrap_or_default(), first.unwrap_or_default()), end_of(&tokens[0]));
    };
    if keyword == "impl" || keyword == "use" {
        let after_keyword = end_of(&tokens[position]);
        let header = text.get(after_keyword..last.span().byte_range().start).unwrap_or_default();
        return (format!("{keyword} {}", Vec::from_iter(header.split_whitespace()).join(" ")), after_keyword);
    }
    match tokens[position + 1..].iter().find(|token| word(token).is_some_and(|word| word != "mut")) {
        Some(name) => (format!("{keyword} {name}"), end_of(name)),
        None => (keyword, end_of(last)),
    }
}

/// The lexer turns each documentation comment into a `doc` attribute that lies where the comment does.
fn extend_docs(docs: &mut Option<Range<usize>>, hash: &TokenTree, attribute: &Group) {
    if attribute_name(attribute) == "doc" {
        let start = docs.as_ref().map_or(hash.span().byte_range().start, |docs| docs.start);
        *docs = Some(start..attribute.span().byte_range().end);
    }
}

fn attribute_name(attribute: &Group) -> String {
    let path = attribute.stream().into_iter().take_while(|token| word(token).is_some() || is_punctuation(token, ':'));
    path.last().and_then(|token| word(&token)).unwrap_or_default()
}

fn is_test_attribute(attribute: &Group) -> bool {
    TEST_ATTRIBUTES.contains(&attribute_name(attribute).as_str())
}

/// `cfg(test)`, or `cfg(all(test, ...))`.
fn is_cfg_test(attribute: &Group) -> bool {
    let arguments = |of: &Group, name: &str| {
        let tokens: Vec<_> = of.stream().into_iter().collect();
        let [called, TokenTree::Group(arguments)] = &tokens[..] else { return None };
        if word(called)? == name { Some(arguments.clone()) } else { None }
    };
    let Some(condition) = arguments(attribute, "cfg") else { return false };
    let required = arguments(&condition, "all").unwrap_or(condition);
    required.stream().into_iter().any(|token| word(&token).is_some_and(|word| word == "test"))
}

fn has_attribute(body: &Group, is_wanted: fn(&Group) -> bool) -> bool {
    let tokens: Vec<_> = body.stream().into_iter().collect();
    tokens.windows(2).any(|pair| is_punctuation(&pair[0], '#') && group(&pair[1]).is_some_and(is_wanted))
}

fn is_punctuation(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(found) if found.as_char() == character)
}

fn word(token: &TokenTree) -> Option<String> {
    if let TokenTree::Ident(word) = token { Some(word.to_string()) } else { None }
}

fn group(token: &TokenTree) -> Option<&Group> {
    if let TokenTree::Group(group) = token { Some(group) } else { None }
}

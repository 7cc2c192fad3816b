//! The tokens of JSON and TOML, reduced to what the two have in common. White space and comments lie between them.

use std::ops::Range;

use jsonc_parser::tokens::Token as JsonToken;
use jsonc_parser::{Scanner, ScannerOptions};
use toml_parser::lexer::TokenKind as TomlToken;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    OpenObject,
    CloseObject,
    OpenArray,
    CloseArray,
    Comma,
    /// The `:` or `=` after a key.
    Assign,
    /// A string, or all or part of a bare key, number or date.
    Word,
}

pub struct Token {
    pub kind: Kind,
    pub span: Range<usize>,
}

pub fn of_json(text: &str) -> Option<Vec<Token>> {
    let mut scanner = Scanner::new(text, &ScannerOptions::default());
    let mut tokens = Vec::new();
    while let Some(token) = scanner.scan().ok()? {
        let kind = match token {
            JsonToken::OpenBrace => Kind::OpenObject,
            JsonToken::CloseBrace => Kind::CloseObject,
            JsonToken::OpenBracket => Kind::OpenArray,
            JsonToken::CloseBracket => Kind::CloseArray,
            JsonToken::Comma => Kind::Comma,
            JsonToken::Colon => Kind::Assign,
            JsonToken::CommentLine(_) | JsonToken::CommentBlock(_) => continue,
            _ => Kind::Word,
        };
        tokens.push(Token { kind, span: scanner.token_start()..scanner.token_end() });
    }
    Some(tokens)
}

pub fn of_toml(text: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    for token in toml_parser::Source::new(text).lex() {
        let kind = match token.kind() {
            TomlToken::LeftCurlyBracket => Kind::OpenObject,
            TomlToken::RightCurlyBracket => Kind::CloseObject,
            TomlToken::LeftSquareBracket => Kind::OpenArray,
            TomlToken::RightSquareBracket => Kind::CloseArray,
            TomlToken::Comma => Kind::Comma,
            TomlToken::Equals => Kind::Assign,
            TomlToken::Whitespace | TomlToken::Comment | TomlToken::Newline | TomlToken::Eof => continue,
            _ => Kind::Word,
        };
        tokens.push(Token { kind, span: token.span().start()..token.span().end() });
    }
    tokens
}

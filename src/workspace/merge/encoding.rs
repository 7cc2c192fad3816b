//! How a text is saved: its encoding, its line ends and its final newline.
//!
//! These are merged apart from the text, so that a side which converts the file does not conflict on every line.

use std::borrow::Cow;

use super::Sides;

/// git looks this far into a file for the NUL that makes it binary.
const BINARY_PROBE_BYTES: usize = 8000;

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    /// There is no byte-order mark. It is UTF-8, or another encoding that has ASCII's line ends.
    Unmarked,
    Utf8,
    Utf16Le,
    Utf16Be,
}

#[derive(Clone, Copy, PartialEq)]
enum LineEnds {
    Lf,
    CrLf,
    Mixed,
}

/// A file's text without its byte-order mark. UTF-16 has become UTF-8.
pub struct Text<'a> {
    encoding: Encoding,
    pub bytes: Cow<'a, [u8]>,
}

/// How the merged text is to be saved.
pub struct Layout {
    encoding: Encoding,
    line_ends: LineEnds,
    has_final_newline: bool,
    /// One of the three contents is UTF-16, whose bytes cannot be cut into lines.
    pub has_utf16_input: bool,
}

impl Encoding {
    fn mark(self) -> &'static [u8] {
        match self {
            Self::Unmarked => b"",
            Self::Utf8 => b"\xef\xbb\xbf",
            Self::Utf16Le => b"\xff\xfe",
            Self::Utf16Be => b"\xfe\xff",
        }
    }

    fn is_utf16(self) -> bool {
        matches!(self, Self::Utf16Le | Self::Utf16Be)
    }
}

impl<'a> Text<'a> {
    /// Returns `None` for a binary file.
    pub fn decode(content: &'a [u8]) -> Option<Self> {
        let mut marked = [Encoding::Utf8, Encoding::Utf16Le, Encoding::Utf16Be].into_iter();
        let encoding = marked.find(|encoding| content.starts_with(encoding.mark())).unwrap_or(Encoding::Unmarked);
        let body = &content[encoding.mark().len()..];
        let from_utf16 = |encoding: &'static encoding_rs::Encoding| {
            let text = encoding.decode_without_bom_handling_and_without_replacement(body)?;
            Some(Cow::Owned(text.into_owned().into_bytes()))
        };
        let bytes = match encoding {
            Encoding::Unmarked | Encoding::Utf8 => Cow::Borrowed(body),
            Encoding::Utf16Le => from_utf16(encoding_rs::UTF_16LE)?,
            Encoding::Utf16Be => from_utf16(encoding_rs::UTF_16BE)?,
        };
        let is_binary = bytes[..bytes.len().min(BINARY_PROBE_BYTES)].contains(&0);
        if is_binary { None } else { Some(Self { encoding, bytes }) }
    }

    /// Returns `None` if no line ends.
    fn line_ends(&self) -> Option<LineEnds> {
        let newlines = memchr::memchr_iter(b'\n', &self.bytes).count();
        match memchr::memmem::find_iter(&self.bytes, b"\r\n").count() {
            _ if newlines == 0 => None,
            0 => Some(LineEnds::Lf),
            pairs if pairs == newlines => Some(LineEnds::CrLf),
            _ => Some(LineEnds::Mixed),
        }
    }

    fn has_final_newline(&self) -> bool {
        self.bytes.last().is_none_or(|&byte| byte == b'\n')
    }

    /// Every line ends in a newline, and in nothing else unless the merged file is to have mixed line ends.
    fn normalized(self, merged: LineEnds) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.bytes.len() + 1);
        for line in self.bytes.split_inclusive(|&byte| byte == b'\n') {
            let without_end = match line.strip_suffix(b"\r\n") {
                Some(line) if merged != LineEnds::Mixed => line,
                _ => line.strip_suffix(b"\n").unwrap_or(line),
            };
            bytes.extend(without_end);
            bytes.push(b'\n');
        }
        bytes
    }
}

/// Brings three contents to one form. Returns `None` if any is binary.
pub fn normalize(contents: Sides<&[u8]>) -> Option<(Layout, Sides<Vec<u8>>)> {
    let texts = contents.map(Text::decode).transpose()?;
    let encodings = texts.as_ref().map(|text| text.encoding);
    let line_ends = texts.as_ref().map(Text::line_ends);
    // If both sides changed the line ends, the one that converted the whole file wins.
    let uniform = [line_ends.first, line_ends.second].into_iter().flatten().find(|ends| *ends != LineEnds::Mixed);
    let merged_line_ends = line_ends.trivial().flatten().or(uniform).or(line_ends.first);
    let layout = Layout {
        encoding: encodings.trivial().unwrap_or(encodings.first),
        line_ends: merged_line_ends.unwrap_or(LineEnds::Lf),
        has_final_newline: texts.as_ref().map(Text::has_final_newline).trivial()?,
        has_utf16_input: encodings.all().into_iter().any(Encoding::is_utf16),
    };
    let texts = texts.map(|text| text.normalized(layout.line_ends));
    Some((layout, texts))
}

impl Layout {
    /// Saves a normalized text. Returns `None` if it is not in the encoding that the file is to have.
    pub fn restore(&self, mut text: Vec<u8>) -> Option<Vec<u8>> {
        if !self.has_final_newline {
            text.pop_if(|byte| *byte == b'\n');
        }
        if self.line_ends == LineEnds::CrLf {
            text = Vec::from_iter(text.split(|&byte| byte == b'\n')).join(&b"\r\n"[..]);
        }
        let mut content = self.encoding.mark().to_vec();
        match self.encoding {
            Encoding::Unmarked | Encoding::Utf8 => content.extend(text),
            Encoding::Utf16Le => content.extend(str::from_utf8(&text).ok()?.encode_utf16().flat_map(u16::to_le_bytes)),
            Encoding::Utf16Be => content.extend(str::from_utf8(&text).ok()?.encode_utf16().flat_map(u16::to_be_bytes)),
        }
        Some(content)
    }
}

//! Where the parts of a document stand in its text. It is worked out only for an error or a rewrite.

use pintle_plan::object::MAX_DEPTH;
use saphyr_parser::{Event, Marker, Parser, ScalarStyle, Span, StrInput};

use super::scalar;

pub struct Node {
    pub start: Marker,
    /// After a scalar, or at the closing bracket of a list or map that has one.
    pub end: Marker,
    pub shape: Shape,
}

pub enum Shape {
    /// A value that was left out.
    Blank,
    /// A scalar or an alias.
    Leaf,
    List(Vec<Node>),
    Map(Vec<Entry>),
}

pub struct Entry {
    pub name: String,
    pub key: Node,
    pub value: Node,
}

/// `text` from the start of this line on, counting from 1.
pub fn from_line(text: &str, line: usize) -> &str {
    &text[text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum()..]
}

/// The first document of `text`.
pub fn parse(text: &str) -> Option<Node> {
    // JSON may be indented with tabs.
    let spaced = text.trim_start().starts_with(['{', '[']).then(|| text.replace('\t', " "));
    let mut parser = Parser::new_from_str(spaced.as_deref().unwrap_or(text));
    loop {
        match parser.next_event()?.ok()? {
            (Event::StreamStart | Event::DocumentStart(_), _) => {}
            first => return node(&mut parser, first, 0),
        }
    }
}

fn node<'a>(parser: &mut Parser<'a, StrInput<'a>>, (event, span): (Event<'a>, Span), depth: usize) -> Option<Node> {
    let leaf = |shape| Some(Node { start: span.start, end: span.end, shape });
    let (mut items, mut entries) = (Vec::new(), Vec::new());
    let is_map = match event {
        Event::Scalar(text, ScalarStyle::Plain, ..) if text.is_empty() => return leaf(Shape::Blank),
        Event::Scalar(..) | Event::Alias(_) => return leaf(Shape::Leaf),
        Event::MappingStart(..) if depth <= MAX_DEPTH => true,
        Event::SequenceStart(..) if depth <= MAX_DEPTH => false,
        _ => return None,
    };
    loop {
        match parser.next_event()?.ok()? {
            (Event::MappingEnd | Event::SequenceEnd, end) => {
                let shape = if is_map { Shape::Map(entries) } else { Shape::List(items) };
                return Some(Node { start: span.start, end: end.start, shape });
            }
            key if is_map => {
                let (name, key) = (name_of(&key.0), node(parser, key, depth + 1)?);
                let value = parser.next_event()?.ok()?;
                entries.push(Entry { name, key, value: node(parser, value, depth + 1)? });
            }
            item => items.push(node(parser, item, depth + 1)?),
        }
    }
}

fn name_of(key: &Event<'_>) -> String {
    let Event::Scalar(text, style, ..) = key else { return String::new() };
    let other = scalar::resolve(text).filter(|value| *style == ScalarStyle::Plain && !value.is_string());
    other.map_or_else(|| text.to_string(), |value| value.to_string())
}

impl Node {
    /// The line of a field such as `spec.ports[0].name`, or of the nearest one around it.
    pub fn line_of(&self, field: &str) -> Option<usize> {
        let field = field.strip_prefix('.').unwrap_or(field);
        let (line, inner, rest) = match &self.shape {
            Shape::Map(entries) => {
                // A key may hold dots itself, so the longest that fits is the one.
                let fitting = entries.iter().filter_map(|entry| Some((entry, field.strip_prefix(&entry.name)?)));
                let whole = fitting.filter(|(_, rest)| rest.is_empty() || rest.starts_with(['.', '[']));
                let (entry, rest) = whole.min_by_key(|(_, rest)| rest.len())?;
                (entry.key.start.line(), &entry.value, rest)
            }
            Shape::List(items) => {
                let digits = field.strip_prefix('[').unwrap_or(field);
                let rest = digits.trim_start_matches(|character: char| character.is_ascii_digit());
                let item = items.get(digits[..digits.len() - rest.len()].parse::<usize>().ok()?)?;
                (item.start.line(), item, rest.strip_prefix(']').unwrap_or(rest))
            }
            Shape::Blank | Shape::Leaf => return None,
        };
        Some(inner.line_of(rest).unwrap_or(line))
    }
}

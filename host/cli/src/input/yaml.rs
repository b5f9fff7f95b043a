//! Builds JSON values from the events of a YAML parser.

use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use pintle_plan::object::MAX_DEPTH;
use saphyr_parser::{Event, Parser, ScalarStyle, StrInput, Tag};
use serde_json::{Map, Value};

use super::text::MAX_MIB;
use super::{Document, SyntaxError, duplicate, scalar, too_deep};

pub(super) fn parse(text: &str) -> Result<Vec<Document>, SyntaxError> {
    let mut builder = Builder { parser: Parser::new_from_str(text), line: 1, anchors: HashMap::new(), copied: 0 };
    let mut documents = Vec::new();
    loop {
        match builder.next()? {
            Event::StreamEnd => return Ok(documents),
            Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd => builder.anchors.clear(),
            event => documents.push(Document { line: builder.line, value: builder.node(event, 0)? }),
        }
    }
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// Of the latest event.
    line: usize,
    anchors: HashMap<usize, Value>,
    /// Bytes copied for anchors and aliases. A few lines of those can stand for gigabytes.
    copied: usize,
}

impl<'a> Builder<'a> {
    fn error(&self, problem: impl Into<String>) -> SyntaxError {
        SyntaxError { line: self.line, problem: problem.into() }
    }

    fn next(&mut self) -> Result<Event<'a>, SyntaxError> {
        let (event, span) =
            self.parser.next_event().ok_or_else(|| self.error("the text ends early"))?.map_err(|error| {
                let (at, problem) = (error.marker(), error.info());
                SyntaxError { line: at.line(), problem: format!("invalid YAML at column {}: {problem}", at.col() + 1) }
            })?;
        self.line = span.start.line();
        Ok(event)
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Value, SyntaxError> {
        let (value, anchor) = match event {
            Event::Alias(anchor) => {
                let value = self
                    .anchors
                    .get(&anchor)
                    .ok_or_else(|| self.error("an alias must follow its anchor's value, in the same document"))?;
                let value = value.clone();
                self.charge(&value, depth)?;
                return Ok(value);
            }
            Event::Scalar(text, style, anchor, tag) => {
                (read_scalar(&text, style, tag.as_deref()).map_err(|problem| self.error(problem))?, anchor)
            }
            Event::SequenceStart(..) | Event::MappingStart(..) if depth >= MAX_DEPTH => {
                return Err(self.error(too_deep()));
            }
            Event::SequenceStart(anchor, _) => (self.sequence(depth + 1)?, anchor),
            Event::MappingStart(anchor, _) => (self.mapping(depth + 1)?, anchor),
            _ => return Err(self.error("a value is missing")),
        };
        if anchor != 0 {
            self.charge(&value, depth)?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    /// Accounts for a copy of `value` at this depth.
    fn charge(&mut self, value: &Value, depth: usize) -> Result<(), SyntaxError> {
        self.copied += size_of::<Value>();
        match value {
            Value::Array(_) | Value::Object(_) if depth >= MAX_DEPTH => return Err(self.error(too_deep())),
            Value::Array(items) => items.iter().try_for_each(|item| self.charge(item, depth + 1))?,
            Value::Object(entries) => entries.iter().try_for_each(|(key, item)| {
                self.copied += size_of::<String>() + key.len();
                self.charge(item, depth + 1)
            })?,
            other => self.copied += other.as_str().map_or(0, str::len),
        }
        if self.copied > MAX_MIB << 20 {
            return Err(self.error(format!("aliases expand past the limit of {MAX_MIB} MiB")));
        }
        Ok(())
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, SyntaxError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(items.into()),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, SyntaxError> {
        let (mut map, mut written) = (Map::new(), HashSet::new());
        loop {
            match self.next()? {
                Event::MappingEnd => return Ok(map.into()),
                Event::Scalar(key, ScalarStyle::Plain, ..) if key == "<<" => self.merge(&mut map, depth)?,
                event => {
                    let key = self.key(event, depth)?;
                    if !written.insert(key.clone()) {
                        return Err(self.error(duplicate(&key)));
                    }
                    map.insert(key, self.value(depth)?);
                }
            }
        }
    }

    fn key(&mut self, event: Event<'a>, depth: usize) -> Result<String, SyntaxError> {
        match self.node(event, depth)? {
            Value::String(key) => Ok(key),
            key @ (Value::Bool(_) | Value::Number(_)) => Ok(key.to_string()),
            _ => Err(self.error("a key must be a string: put it in quotes, or fill in the template")),
        }
    }

    fn value(&mut self, depth: usize) -> Result<Value, SyntaxError> {
        let event = self.next()?;
        self.node(event, depth)
    }

    /// The first of several merged maps wins. As in kubectl, so does a merge over the keys above it.
    fn merge(&mut self, map: &mut Map<String, Value>, depth: usize) -> Result<(), SyntaxError> {
        let sources = match self.value(depth)? {
            Value::Array(sources) => sources,
            source => vec![source],
        };
        for source in sources.into_iter().rev() {
            let Value::Object(entries) = source else { return Err(self.error("`<<` takes a map or a list of maps")) };
            map.extend(entries);
        }
        Ok(())
    }
}

fn read_scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, String> {
    let resolve = || scalar::resolve(text).ok_or("JSON has no infinity or NaN: put the value in quotes".to_owned());
    let Some(tag) = tag else {
        return if style == ScalarStyle::Plain { resolve() } else { Ok(text.into()) };
    };
    let value = match (tag.is_yaml_core_schema(), tag.suffix.as_str()) {
        (true, "null") => Some(resolve()?).filter(Value::is_null),
        (true, "bool") => Some(resolve()?).filter(Value::is_boolean),
        (true, "int") => Some(resolve()?).filter(|value| value.is_i64() || value.is_u64()),
        (true, "float") => Some(resolve()?).filter(Value::is_number),
        (true, "binary") => {
            let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok();
            bytes.and_then(|bytes| String::from_utf8(bytes).ok()).map(Value::String)
        }
        _ => Some(text.into()),
    };
    value.ok_or_else(|| format!("the value does not fit its tag `!!{}`", tag.suffix))
}

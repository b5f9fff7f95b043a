//! Parses JSON documents that follow one another.

use std::fmt;

use pintle_plan::object::MAX_DEPTH;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::layout::from_line;
use super::text::count_newlines;
use super::{Document, SyntaxError, duplicate, scalar, too_deep};

pub(super) fn parse(text: &str) -> Result<Vec<Document>, SyntaxError> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Root>();
    let (mut documents, mut line, mut counted) = (Vec::new(), 1, 0);
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_ascii_start().len();
        line += count_newlines(&text.as_bytes()[counted..start]);
        counted = start;
        match stream.next().transpose().map_err(|error| syntax_error(&error, text))? {
            Some(Root(value)) => documents.push(Document { line, value }),
            None => return Ok(documents),
        }
    }
}

pub(super) const COMMENT: &str = "JSON has no comments: remove this one";

fn syntax_error(error: &serde_json::Error, text: &str) -> SyntaxError {
    let rest = from_line(text, error.line()).get(error.column().saturating_sub(1)..).unwrap_or_default();
    if rest.starts_with("//") || rest.starts_with("/*") {
        return SyntaxError { line: error.line(), problem: COMMENT.into() };
    }
    let message = error.to_string();
    let problem = message.rsplit_once(" at line ").map_or(message.as_str(), |(problem, _)| problem);
    let problem = match problem {
        "recursion limit exceeded" => too_deep(),
        _ if error.is_data() => problem.into(),
        _ => format!("invalid JSON at column {}: {problem}", error.column()),
    };
    SyntaxError { line: error.line(), problem }
}

struct Root(Value);

impl<'de> serde::Deserialize<'de> for Root {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Strict { depth: 0 }.deserialize(deserializer).map(Self)
    }
}

/// Builds a `Value`, without letting the last of two equal keys win.
#[derive(Clone, Copy)]
struct Strict {
    depth: usize,
}

impl Strict {
    fn inside<E: Error>(self) -> Result<Self, E> {
        if self.depth < MAX_DEPTH { Ok(Self { depth: self.depth + 1 }) } else { Err(E::custom(too_deep())) }
    }
}

impl<'de> DeserializeSeed<'de> for Strict {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Strict {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(scalar::float(value).into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let inside = self.inside()?;
        std::iter::from_fn(|| access.next_element_seed(inside).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let (inside, mut map) = (self.inside()?, Map::new());
        while let Some(key) = access.next_key::<String>()? {
            if map.contains_key(&key) {
                return Err(A::Error::custom(duplicate(&key)));
            }
            map.insert(key, access.next_value_seed(inside)?);
        }
        Ok(map.into())
    }
}

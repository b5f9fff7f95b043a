//! Changes values in a YAML file, and leaves its comments, order, quoting and encoding as they are.

use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use saphyr_parser::Marker;
use serde_json::{Map, Value};

use super::layout::{self, Entry, Node, Shape};
use super::{Document, Place, parse, text};
use crate::files;
use crate::output::compact;

/// What the document at `place` is to become.
pub struct Revision {
    pub place: Place,
    pub value: Value,
}

/// A new entry goes in front of the key `last` if its map has that, and otherwise at the end.
pub fn rewrite(path: &Path, revisions: &[Revision], last: &str) -> Result<()> {
    let Some(first) = revisions.first() else { return Ok(()) };
    let (before, name) = (&first.place.source.text, path.display());
    let wanted: Vec<_> = revisions.iter().map(|revision| (revision.place.start, &revision.value)).collect();
    let after = revised(before, &wanted, last).with_context(|| {
        format!("cannot update {name} without changing more of it: spell out its anchors, or edit it by hand")
    })?;
    let bytes = fs::read(path).with_context(|| format!("cannot read {name}"))?;
    let encoded = text::encode_like(&bytes, &after);
    ensure!(text::decode(bytes).is_ok_and(|now| now == *before), "{name} has changed meanwhile: run it again");
    replace(path, &encoded).with_context(|| format!("cannot write {name}"))
}

fn replace(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let permissions = path.metadata()?.permissions();
    files::replace(path, bytes, files::PRIVATE).and_then(|()| fs::set_permissions(path, permissions))
}

/// `wanted` has the first line of each document that changes. `None` unless the result reads as it should.
fn revised(text: &str, wanted: &[(usize, &Value)], last: &str) -> Option<String> {
    let mut documents = parse(text).ok()?;
    let mut result = text.to_owned();
    for Document { line, value } in documents.iter_mut().rev() {
        let Some((_, new)) = wanted.iter().find(|(start, _)| start == line) else { continue };
        let own = layout::from_line(text, *line);
        let mut editor = Editor { text: own, last, edits: Vec::new() };
        editor.inside(&layout::parse(own)?, value, new, false)?;
        editor.edits.sort_by_key(|(range, _)| range.start);
        let (base, mut limit) = (text.len() - own.len(), own.len());
        for (range, edit) in editor.edits.into_iter().rev() {
            (range.start <= range.end && range.end <= limit).then_some(())?;
            limit = range.start;
            let edit = if text.contains("\r\n") { edit.replace('\n', "\r\n") } else { edit };
            result.replace_range(base + range.start..base + range.end, &edit);
        }
        value.clone_from(new);
    }
    let values = |documents: Vec<Document>| documents.into_iter().map(|document| document.value);
    values(parse(&result).ok()?).eq(values(documents)).then_some(result)
}

struct Editor<'a> {
    text: &'a str,
    last: &'a str,
    edits: Vec<(Range<usize>, String)>,
}

impl Editor<'_> {
    /// Edits the parts of a list or map. `None` if it has to be written anew, and nothing is edited.
    fn inside(&mut self, node: &Node, old: &Value, new: &Value, in_flow: bool) -> Option<()> {
        let (in_flow, earlier) = (in_flow || self.is_flow(node), self.edits.len());
        let edited = match (&node.shape, old, new) {
            _ if old == new => Some(()),
            (Shape::Map(entries), Value::Object(old), Value::Object(new)) => self.map(entries, old, new, in_flow),
            (Shape::List(items), Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
                let mut pairs = items.iter().zip(old.iter().zip(new));
                pairs.try_for_each(|(item, (old, new))| self.inside(item, old, new, in_flow))
            }
            _ => None,
        };
        if edited.is_none() {
            self.edits.truncate(earlier);
        }
        edited
    }

    fn map(
        &mut self,
        entries: &[Entry],
        old: &Map<String, Value>,
        new: &Map<String, Value>,
        in_flow: bool,
    ) -> Option<()> {
        let entry_of = |name: &str| entries.iter().find(|entry| entry.name == name);
        let kept = entries.iter().rfind(|entry| new.contains_key(&entry.name))?;
        let indent = kept.key.start.col();
        for name in old.keys().filter(|name| !new.contains_key(*name)) {
            let entry = entry_of(name).filter(|_| !in_flow)?;
            self.edits.push((self.break_before(entry)?..self.line_end(self.entry_end(entry)), String::new()));
        }
        let mut added = String::new();
        for (name, value) in new.iter().filter(|(name, value)| old.get(*name) != Some(value)) {
            let Some(entry) = entry_of(name) else {
                added += &match in_flow {
                    true => format!(", {}: {}", compact::flow(&name.as_str().into()), compact::flow(value)),
                    false => format!("\n{:indent$}{}", "", compact::entry(name, value, indent)),
                };
                continue;
            };
            if self.inside(&entry.value, old.get(name)?, value, in_flow).is_none() {
                let text = match in_flow {
                    true => format!(" {}", compact::flow(value)),
                    false => compact::after_key(value, indent + name.len() + 1, indent),
                };
                self.edits.push((self.after_colon(entry)..self.entry_end(entry), text));
            }
        }
        let ahead_of_last = entries.iter().take_while(|entry| entry.name != self.last);
        let anchor = ahead_of_last.filter(|entry| new.contains_key(&entry.name)).last().unwrap_or(kept);
        let at = if in_flow { self.entry_end(anchor) } else { self.line_end(self.entry_end(anchor)) };
        // It goes after an edit of the same place, but before the removal of the next line.
        let position = self.edits.iter().position(|(range, _)| range.start == at && !range.is_empty());
        self.edits.insert(position.unwrap_or(self.edits.len()), (at..at, added));
        Some(())
    }

    fn offset(&self, marker: Marker) -> usize {
        let line = layout::from_line(self.text, marker.line());
        self.text.len() - line.len() + line.char_indices().nth(marker.col()).map_or(line.len(), |(at, _)| at)
    }

    fn is_flow(&self, node: &Node) -> bool {
        matches!(node.shape, Shape::List(_) | Shape::Map(_))
            && self.text[self.offset(node.end)..].starts_with(['}', ']'])
    }

    /// The line break in front of an entry, if it starts its line.
    fn break_before(&self, entry: &Entry) -> Option<usize> {
        let before = self.text[..self.offset(entry.key.start)].trim_end_matches(' ').strip_suffix('\n')?;
        Some(before.strip_suffix('\r').unwrap_or(before).len())
    }

    fn line_end(&self, from: usize) -> usize {
        self.text[from..].find(['\r', '\n']).map_or(self.text.len(), |length| from + length)
    }

    fn after_colon(&self, entry: &Entry) -> usize {
        let end = self.end(&entry.key);
        self.text[end..].find(':').map_or(end, |gap| end + gap + 1)
    }

    fn entry_end(&self, entry: &Entry) -> usize {
        if matches!(entry.value.shape, Shape::Blank) { self.after_colon(entry) } else { self.end(&entry.value) }
    }

    /// The parser counts the space and the comments after some nodes as theirs.
    fn end(&self, node: &Node) -> usize {
        let (start, end) = (self.offset(node.start), self.offset(node.end));
        match &node.shape {
            _ if self.is_flow(node) => self.text.ceil_char_boundary(end + 1),
            Shape::Map(entries) => entries.last().map_or(end, |entry| self.entry_end(entry)),
            Shape::List(items) => items.last().map_or(end, |item| self.end(item)),
            Shape::Blank | Shape::Leaf => {
                let is_block = self.text[..start].trim_end().trim_end_matches(['+', '-']).ends_with(['|', '>']);
                let quoted = quoted_length(&self.text[start..]).filter(|_| !is_block);
                quoted.map_or_else(|| self.text[..end].trim_end().len(), |length| start + length)
            }
        }
    }
}

fn quoted_length(text: &str) -> Option<usize> {
    let quote = text.bytes().next().filter(|first| b"\"'".contains(first))?;
    let mut at = 1;
    loop {
        at += match (quote, text.as_bytes().get(at..)?) {
            (b'"', [b'\\', ..]) | (b'\'', [b'\'', b'\'', ..]) => 2,
            (_, [next, ..]) if *next == quote => return Some(at + 1),
            _ => 1,
        };
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;
    use crate::output::Format;
    use crate::output::tests::any_value;

    #[test]
    fn only_what_differs_is_written_anew() {
        let before = "\
# é
a: 'one' # stays
b: {x: \"1\", z: [1]}   # too
c:
  gone: |
    text

  # about d
  d:
  - {e: 1}
blank:
steps: []
";
        let new = json!({
            "a": "two", "b": {"x": "1", "z": [1, 2], "w": null}, "c": {"d": [{"e": 2}], "f": "p\nq\n"},
            "blank": {"g": true}, "new": 1, "steps": [],
        });
        let after = "\
# é
a: two # stays
b: {x: \"1\", z: [1, 2], w: null}   # too
c:

  # about d
  d:
  - {e: 2}
  f: |
    p
    q
blank: {g: true}
new: 1
steps: []
";
        assert_eq!(revised(before, &[(2, &new)], "steps").unwrap(), after);
        let windows = |text: &str| format!("z: 0\n---\n{text}").replace('\n', "\r\n");
        assert_eq!(revised(&windows(before), &[(4, &new)], "steps").unwrap(), windows(after));
    }

    #[test]
    fn an_edit_that_would_reach_an_alias_too_is_refused() {
        let text = "a: &shared {x: 1}\nb: *shared\n";
        assert_eq!(revised(text, &[(1, &json!({"a": {"x": 2}, "b": {"x": 1}}))], ""), None);
        let revised = revised(text, &[(1, &json!({"a": {"x": 1}, "b": {"x": 2}}))], "");
        assert_eq!(revised.unwrap(), "a: &shared {x: 1}\nb: {x: 2}\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_value_can_become_any_other(old in any_value(), new in any_value(), style in 0..3) {
            let [old, new] = [old, new].map(|value| json!({"a": value, "b": 1}));
            let text = match style {
                0 => Format::Yaml.value(&old),
                1 => Format::Json.value(&old),
                _ => format!("{}\nb: 1", compact::entry("a", &old["a"], 0)),
            };
            prop_assert!(revised(&text, &[(1, &new)], "").is_some(), "{}", text);
        }
    }
}

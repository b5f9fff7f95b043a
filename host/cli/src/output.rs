//! Writes JSON, and YAML that kubectl reads back unchanged.

pub mod compact;

use std::fmt::Write as _;

use serde_json::{Value, json};

use crate::input::scalar;

/// A parser looks only about a thousand characters ahead for the colon after a key.
const LONGEST_SIMPLE_KEY: usize = 512;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Yaml,
    Json,
}

impl Format {
    pub fn value(self, value: &Value) -> String {
        let mut out = String::new();
        match self {
            Self::Yaml => write_node(&mut out, value, 0),
            Self::Json => {
                // JSON escapes only the first 32 control characters, and a terminal obeys others too.
                let json = format!("{value:#}\n");
                push_escaped(&mut out, &json, |character| character == '\n' || is_visible(character));
            }
        }
        out
    }

    /// YAML documents, or a `v1` `List`.
    pub fn objects(self, objects: &[Value]) -> String {
        match self {
            Self::Yaml => objects.iter().map(|object| self.value(object)).collect::<Vec<_>>().join("---\n"),
            Self::Json => self.value(&json!({"apiVersion": "v1", "kind": "List", "items": objects})),
        }
    }
}

/// Writes whole lines. The first is already indented.
fn write_node(out: &mut String, value: &Value, indent: usize) {
    let start_line = |out: &mut String, index: usize| out.push_str(&" ".repeat(if index == 0 { 0 } else { indent }));
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                start_line(out, index);
                out.push_str("- ");
                write_node(out, item, indent + 2);
            }
        }
        Value::Object(entries) if !entries.is_empty() => {
            for (index, (key, value)) in entries.iter().enumerate() {
                start_line(out, index);
                write_entry(out, key, value, indent);
            }
        }
        Value::String(text) if indent > 0 && suits_a_block(text) => write_block(out, text, indent),
        Value::String(text) => write_line(out, &inline(text)),
        other => write_line(out, &other.to_string()),
    }
}

fn write_entry(out: &mut String, key: &str, value: &Value, indent: usize) {
    let key = inline(key);
    if key.len() > LONGEST_SIMPLE_KEY {
        let _ = write!(out, "? {key}\n{:indent$}", "");
    } else {
        out.push_str(&key);
    }
    let (below, indent) = match value {
        Value::Array(items) if !items.is_empty() => (true, indent),
        Value::Object(entries) => (!entries.is_empty(), indent + 2),
        _ => (false, indent + 2),
    };
    let _ = if below { write!(out, ":\n{:indent$}", "") } else { write!(out, ": ") };
    write_node(out, value, indent);
}

fn write_line(out: &mut String, line: &str) {
    out.push_str(line);
    out.push('\n');
}

fn write_block(out: &mut String, text: &str, indent: usize) {
    write_line(out, if text.ends_with('\n') { "|" } else { "|-" });
    for line in text.lines() {
        out.push_str(&" ".repeat(if line.is_empty() { 0 } else { indent }));
        write_line(out, line);
    }
}

/// Text of several lines, whose white space a block shows without any indicator.
fn suits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\t', '\n'])
        && !text.ends_with("\n\n")
        && text.split('\n').all(|line| !line.ends_with([' ', '\t']))
        && text.chars().all(|character| matches!(character, '\n' | '\t') || is_visible(character))
}

/// Whatever starts with a digit or a sign is quoted, as some YAML version may take it for a number or a date.
fn inline(text: &str) -> String {
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        && text.chars().all(|character| character.is_ascii_alphanumeric() || " -_./:@=+,()".contains(character))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && scalar::resolve(text).is_some_and(|value| value.is_string());
    if is_plain {
        return text.to_owned();
    }
    quoted(text)
}

fn quoted(text: &str) -> String {
    let mut quoted = String::new();
    push_escaped(&mut quoted, &Value::from(text).to_string(), is_visible);
    quoted
}

/// All that `keep` refuses must fit in four hexadecimal digits.
fn push_escaped(out: &mut String, text: &str, keep: impl Fn(char) -> bool) {
    for character in text.chars() {
        if keep(character) {
            out.push(character);
        } else {
            let _ = write!(out, "\\u{:04x}", u32::from(character));
        }
    }
}

/// Not what YAML forbids or takes for a line break, nor what steers a terminal.
fn is_visible(character: char) -> bool {
    !character.is_control()
        && !matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::input::tests::values;

    #[test]
    fn yaml_is_laid_out_as_kubectl_lays_it_out() {
        let value = json!({"data": {"page": "a\n\n b\n"}, "none": {}, "ports": [{"name": "web", "port": 80}, [true]]});
        let expected = "data:\n  page: |\n    a\n\n     b\nnone: {}\nports:\n- name: web\n  port: 80\n- - true\n";
        assert_eq!(Format::Yaml.value(&value), expected);
    }

    #[test]
    fn a_string_that_looks_like_another_type_is_quoted() {
        for text in ["yes", "off", "n", "0755", "1e3", "1_000", "null", "2030-01-02", "1:30", "<<", "=", "~", ""] {
            assert_eq!(Format::Yaml.value(&json!({text: text})), format!("\"{text}\": \"{text}\"\n"));
        }
    }

    fn any_text() -> impl Strategy<Value = String> {
        let pieces = "a|y|no|null|0|1e3|.inf|-|---|...|:|#|?|'|\"|\\|<<|*|&|!|>|%|[|{|,| |\t|\n|\n|\r|\u{1b}|\u{85}|\u{a0}|\u{2028}|\u{feff}|😀";
        let pieces = prop::collection::vec(prop::sample::select(pieces.split('|').collect::<Vec<_>>()), 0..6);
        prop_oneof![
            20 => pieces.prop_map(|pieces| pieces.concat()),
            2 => prop::collection::vec(any::<char>(), 0..5).prop_map(String::from_iter),
            1 => Just("k".repeat(1100)),
        ]
    }

    pub fn any_value() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            1 => any::<Option<bool>>().prop_map(Value::from),
            1 => any::<i64>().prop_map(Value::from),
            1 => any::<f64>().prop_map(|number| scalar::float(number).into()),
            6 => any_text().prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 24, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((any_text(), inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn what_is_written_reads_back_unchanged(value in any_value()) {
            let objects = vec![json!({"value": value}); 2];
            let yaml = Format::Yaml.objects(&objects);
            prop_assert_eq!(values(yaml.clone()), Ok(objects.clone()), "{}", yaml);
            prop_assert_eq!(values(Format::Json.value(&objects[0])), Ok(objects[..1].to_vec()));
        }
    }
}

//! YAML as people write it: a list or map goes on one line where it fits.

use serde_json::Value;

use super::{LONGEST_SIMPLE_KEY, inline, quoted, suits_a_block, write_block};

const WIDTH: usize = 120;

/// The value on one line.
pub fn flow(value: &Value) -> String {
    let word = |text: &str| if text.contains(',') { quoted(text) } else { inline(text) };
    let entry = |(key, value): (&String, &Value)| {
        format!("{}{}: {}", if word(key).len() > LONGEST_SIMPLE_KEY { "? " } else { "" }, word(key), flow(value))
    };
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(entries) => format!("{{{}}}", entries.iter().map(entry).collect::<Vec<_>>().join(", ")),
        Value::String(text) => word(text),
        other => other.to_string(),
    }
}

/// `key: value`, for a line that is indented already. It has no line break at its end.
pub fn entry(key: &str, value: &Value, indent: usize) -> String {
    let key = inline(key);
    let key = if key.len() > LONGEST_SIMPLE_KEY { format!("? {key}\n{:indent$}", "") } else { key };
    format!("{key}:{}", after_key(value, indent + key.len() + 1, indent))
}

/// What follows a colon that ends at `column`, on a line with this indentation.
pub fn after_key(value: &Value, column: usize, indent: usize) -> String {
    let (line, inner) = (flow(value), indent + 2);
    let fits = column + line.len() < WIDTH && !has_block(value);
    match value {
        Value::String(text) if suits_a_block(text) => {
            let mut block = " ".to_owned();
            write_block(&mut block, text, inner);
            block.pop();
            block
        }
        Value::Object(entries) if !fits && !entries.is_empty() => {
            entries.iter().map(|(key, value)| format!("\n{:inner$}{}", "", entry(key, value, inner))).collect()
        }
        Value::Array(items) if !fits && !items.is_empty() => {
            items.iter().map(|value| format!("\n{:indent$}- {}", "", item(value, indent))).collect()
        }
        _ => format!(" {line}"),
    }
}

fn item(value: &Value, indent: usize) -> String {
    after_key(value, indent + 1, if value.is_array() { indent + 2 } else { indent }).trim_ascii_start().to_owned()
}

fn has_block(value: &Value) -> bool {
    match value {
        Value::String(text) => suits_a_block(text),
        Value::Array(items) => items.iter().any(has_block),
        Value::Object(entries) => entries.values().any(has_block),
        _ => false,
    }
}

//! Keeps Secret values out of everything that the host reports.

use std::collections::BTreeSet;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::text::printable;

pub const MASK: &str = "[secret]";
/// The longest message, in bytes, in a condition or a log line.
pub const MESSAGE_LIMIT: usize = 2048;
/// A shorter line of a value, or start of one, is likelier to be chance.
const SHORTEST_LINE: usize = 16;
const SHORTEST_START: usize = 8;
/// Ends text that was cut.
const CUT: char = '…';

/// The Secret values that one pass has come across, in each form that a message may quote.
#[derive(Default)]
pub struct Redactor {
    /// Longest first, so that a value inside another leaves no rest of that one behind.
    values: BTreeSet<(std::cmp::Reverse<usize>, String)>,
}

impl Redactor {
    /// Notes the values of `object`, if it is a Secret.
    pub fn note(&mut self, object: &Value) {
        if object["kind"] != "Secret" || object["apiVersion"] != "v1" {
            return;
        }
        for encoded in object["data"].as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str()) {
            let plain = STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let plain = plain.as_deref().unwrap_or_default().trim();
            let quoted = Value::from(plain).to_string();
            // What a plugin prints reaches the log line by line.
            let lines = plain.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE);
            let forms = [encoded, plain, &quoted[1..quoted.len() - 1]].into_iter().chain(lines);
            for form in forms.filter(|form| !form.is_empty()) {
                self.values.insert((std::cmp::Reverse(form.len()), form.to_owned()));
            }
        }
    }

    /// Stops masking the values that are not to be kept.
    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.values.retain(|(_, value)| keep(value));
    }

    /// For the API server's words, which can quote any part of a request.
    pub fn server_text(&self, text: &str) -> String {
        self.clean(text, 4)
    }

    /// For a plugin's words. Short values such as `true` or `5432` are likelier to be chance.
    pub fn plugin_text(&self, text: &str) -> String {
        self.clean(text, 8)
    }

    /// Masks every string in `value` that is or quotes a Secret's. Returns whether there was any.
    pub fn mask_within(&self, value: &mut Value) -> bool {
        match value {
            Value::String(text) => {
                let is_one = self.values.contains(&(std::cmp::Reverse(text.len()), text.clone()));
                let masked = if is_one { MASK.to_owned() } else { self.mask(text, 4) };
                std::mem::replace(text, masked) != *text
            }
            Value::Array(items) => items.iter_mut().filter_map(|item| self.mask_within(item).then_some(())).count() > 0,
            Value::Object(fields) => {
                let mut found = false;
                for (key, mut field) in std::mem::take(fields) {
                    let masked = self.mask(&key, 8);
                    found |= self.mask_within(&mut field) || masked != key;
                    fields.insert(masked, field);
                }
                found
            }
            _ => false,
        }
    }

    fn clean(&self, text: &str, shortest: usize) -> String {
        // A value that starts within the limit must be seen to its end.
        let longest = self.values.first().map_or(0, |(_, value)| value.len());
        let text = &text[..text.floor_char_boundary(MESSAGE_LIMIT * 32 + longest)];
        printable(&self.mask(text, shortest), MESSAGE_LIMIT)
    }

    /// A value shorter than `shortest` is masked only where it stands in quotes.
    pub fn mask(&self, text: &str, shortest: usize) -> String {
        let mut text = text.to_owned();
        for (_, value) in &self.values {
            if !text.contains(value) {
                continue;
            }
            text = if value.len() < shortest {
                text.replace(&format!("\"{value}\""), MASK)
            } else {
                text.replace(value, MASK)
            };
        }
        if text.contains(CUT) {
            text.split_inclusive(CUT).map(|piece| self.mask_before_cut(piece)).collect()
        } else {
            text
        }
    }

    /// Text that was cut on its way here may end in the start of a value.
    fn mask_before_cut(&self, piece: &str) -> String {
        let Some(kept) = piece.strip_suffix(CUT) else { return piece.to_owned() };
        let start_of = |value: &String| {
            let head =
                value.get(..value.ceil_char_boundary(SHORTEST_START)).filter(|_| value.len() > SHORTEST_START)?;
            let earliest = kept.ceil_char_boundary(kept.len().saturating_sub(value.len()));
            let mut places = kept[earliest..].match_indices(head).map(|(at, _)| earliest + at);
            places.find(|at| value.starts_with(&kept[*at..]))
        };
        let start = self.values.iter().filter_map(|(_, value)| start_of(value)).min();
        start.map_or_else(|| piece.to_owned(), |at| format!("{}{MASK}{CUT}", &kept[..at]))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_masked_plain_encoded_and_escaped() {
        let mut redactor = Redactor::default();
        let data = json!({"key": STANDARD.encode("line one\nline two\n"), "pin": STANDARD.encode("e")});
        redactor.note(&json!({"apiVersion": "v1", "kind": "Secret", "data": data}));
        let message = format!("denied: line one\nline two, \"line one\\nline two\\n\", {}, \"e\"", data["key"]);
        assert_eq!(redactor.server_text(&message), "denied: [secret], \"[secret]\\n\", \"[secret]\", [secret]");
    }

    #[test]
    fn a_value_is_masked_also_where_it_was_cut_or_split_into_lines() {
        let (token, key) = (
            "0123456789".repeat(40),
            "BEGIN
the first line of a key
the second line of a key
END",
        );
        let mut redactor = Redactor::default();
        let data = json!({"token": STANDARD.encode(&token), "key": STANDARD.encode(key)});
        redactor.note(&json!({"apiVersion": "v1", "kind": "Secret", "data": data}));
        let cut = printable(&format!("bad token {token}"), 200);
        assert_eq!(redactor.plugin_text(&format!("{cut}; and so on…")), "bad token [secret]…; and so on…");
        let printed: Vec<String> = key.lines().map(|line| redactor.plugin_text(line)).collect();
        assert_eq!(printed, ["BEGIN", "[secret]", "[secret]", "END"]);
    }
}

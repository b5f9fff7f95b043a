//! Lines that show differences, for a terminal or for Markdown. No text in them can steer either.

use std::time::Duration;

use pintle_plan::preview::Field;
use pintle_plan::text::printable;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use crate::output::compact;
use crate::terminal;

/// Unchanged lines around a change in a long value.
const CONTEXT: usize = 2;
/// After this long, a coarser difference will do.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Plain,
    Title,
    Good,
    Bad,
    Notable,
}

#[derive(Default)]
pub struct Sheet {
    lines: Vec<(Tone, String)>,
}

impl Sheet {
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn push(&mut self, tone: Tone, line: impl AsRef<str>) {
        self.lines.push((tone, printable(line.as_ref(), usize::MAX)));
    }

    pub fn append(&mut self, other: Self) {
        self.lines.extend(other.lines);
    }

    /// The field before and after, as YAML behind `-` and `+`.
    pub fn field(&mut self, Field { path, before, after }: &Field) {
        let yaml = |value: &Value| {
            format!("{}:{}\n", printable(path, usize::MAX), compact::after_key(value, path.len() + 5, 0))
        };
        let [before, after] = [before, after].map(|value| value.as_ref().map(yaml).unwrap_or_default());
        // Masks can make the two look alike.
        if before == after {
            return self.push(Tone::Notable, format!("~   {} (another value)", before.trim_end()));
        }
        let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(&before, &after);
        for group in diff.grouped_ops(CONTEXT) {
            if group.first().is_some_and(|first| first.old_range().start > 0) {
                self.push(Tone::Plain, format!("    {path}: …"));
            }
            for change in group.iter().flat_map(|operation| diff.iter_changes(operation)) {
                let (tone, sign) = match change.tag() {
                    ChangeTag::Equal => (Tone::Plain, ' '),
                    ChangeTag::Delete => (Tone::Bad, '-'),
                    ChangeTag::Insert => (Tone::Good, '+'),
                };
                self.push(tone, format!("{sign}   {}", change.value()).trim_end_matches([' ', '\n']));
            }
        }
    }

    /// To standard output, in colour where that is wanted.
    pub fn print(&self) -> anyhow::Result<()> {
        terminal::print(&self.text(terminal::has_colour(&std::io::stdout())))
    }

    /// A code block, with a fence that no line in it can close.
    pub fn markdown(&self) -> String {
        let text = self.text(false);
        let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or_default();
        let fence = "`".repeat(longest.max(2) + 1);
        format!("{fence}diff\n{text}{fence}\n")
    }

    pub fn text(&self, has_colour: bool) -> String {
        let paint = |(tone, line): &(Tone, String)| {
            let code = match tone {
                Tone::Title if has_colour => 1,
                Tone::Bad if has_colour => 31,
                Tone::Good if has_colour => 32,
                Tone::Notable if has_colour => 33,
                _ => return format!("{line}\n"),
            };
            format!("\u{1b}[{code}m{line}\u{1b}[0m\n")
        };
        self.lines.iter().map(paint).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_long_text_shows_only_the_lines_around_its_change() {
        let page = |middle: &str| Some(json!(format!("a\nb\nc\nd\n{middle}\ne\nf\ng\n")));
        let mut sheet = Sheet::default();
        sheet.field(&Field { path: "data.page".into(), before: page("old"), after: page("new") });
        let expected = "    data.page: …\n      c\n      d\n-     old\n+     new\n      e\n      f\n";
        assert_eq!(sheet.text(false), expected);
    }

    #[test]
    fn a_key_cannot_forge_a_line_or_a_colour() {
        let mut sheet = Sheet::default();
        sheet.field(&Field { path: "a\n\u{1b}[0m".into(), before: None, after: Some(json!("\u{1b}")) });
        assert_eq!(sheet.text(true), "\u{1b}[32m+   a\\n\\u{1b}[0m: \"\\u001b\"\u{1b}[0m\n");
    }
}

//! Paths into an object: dotted keys, `[2]` indexes and `[?(@.key=="text")]` filters.

use pintle_sdk::Value;

pub struct Path(Vec<Step>);

enum Step {
    Key(String),
    Index(usize),
    Filter(Path, String),
}

impl Path {
    /// It may be wrapped as kubectl's are, as in `{$.status.state}`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix('{').and_then(|text| text.strip_suffix('}')).unwrap_or(text);
        let mut rest = text.strip_prefix("$.").or_else(|| text.strip_prefix('.')).unwrap_or(text);
        let mut steps = Vec::new();
        while steps.is_empty() || !rest.is_empty() {
            let step;
            (step, rest) = if let Some(inside) = rest.strip_prefix("[?(@.") {
                filter(inside)?
            } else if let Some(inside) = rest.strip_prefix('[') {
                let (index, rest) = inside.split_once(']')?;
                (Step::Index(index.parse().ok()?), rest)
            } else {
                key(if steps.is_empty() { rest } else { rest.strip_prefix('.')? })?
            };
            steps.push(step);
        }
        Some(Self(steps))
    }

    /// The first match that is not `null`.
    pub fn find<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        let follow = |found: Vec<&'a Value>, step: &Step| found.into_iter().flat_map(|it| step.follow(it)).collect();
        self.0.iter().fold(vec![root], follow).into_iter().find(|value| !value.is_null())
    }

    /// Whether the first match is a string, a number or a boolean that is written like `text`.
    pub fn finds_text(&self, root: &Value, text: &str) -> bool {
        match self.find(root) {
            Some(Value::String(found)) => found == text,
            Some(Value::Number(found)) => found.to_string() == text,
            Some(Value::Bool(found)) => found.to_string() == text,
            _ => false,
        }
    }
}

impl Step {
    fn follow<'a>(&self, value: &'a Value) -> Vec<&'a Value> {
        match self {
            Self::Key(key) => Vec::from_iter(value.get(key)),
            Self::Index(index) => Vec::from_iter(value.get(index)),
            Self::Filter(path, text) => {
                pintle_sdk::items(value).iter().filter(|item| path.finds_text(item, text)).collect()
            }
        }
    }
}

fn key(text: &str) -> Option<(Step, &str)> {
    let is_end = |(at, found): &(usize, &str)| *found == "[" || !text[..*at].ends_with('\\');
    let (key, rest) = text.split_at(text.match_indices(['.', '[']).find(is_end).map_or(text.len(), |(at, _)| at));
    (!key.is_empty()).then(|| (Step::Key(key.replace("\\.", ".")), rest))
}

fn filter(text: &str) -> Option<(Step, &str)> {
    let (path, rest) = text.split_once("==")?;
    let quoted = |quote| rest.trim_start().strip_prefix(quote)?.split_once(quote);
    let (wanted, rest) = quoted('"').or_else(|| quoted('\''))?;
    Some((Step::Filter(Path::parse(path.trim_end())?, wanted.to_owned()), rest.strip_prefix(")]")?))
}

#[cfg(test)]
mod tests {
    use pintle_sdk::json;

    use super::*;

    #[test]
    fn a_path_finds_its_first_match() {
        let object = json!({
            "data": {"app.ini": "é", "none": null},
            "ports": [{"name": "a.b]", "port": 1}, {"name": "web"}, {"name": "web", "port": 3, "tls": {"on": true}}],
        });
        for (path, expected) in [
            (r"data.app\.ini", Some(json!("é"))),
            ("ports[1]", Some(json!({"name": "web"}))),
            ("{$.ports[0].port}", Some(json!(1))),
            (r#"ports[?(@.name=="web")]"#, Some(json!({"name": "web"}))),
            (r#"ports[?(@.name=="web")].port"#, Some(json!(3))),
            (r#"ports[?(@.name=="a.b]")].port"#, Some(json!(1))),
            ("ports[?(@.tls.on == 'true')].port", Some(json!(3))),
            ("data.app.ini", None),
            ("data.none", None),
            ("data[0]", None),
            ("ports[3]", None),
            (r#"ports[?(@.name=="db")]"#, None),
        ] {
            assert_eq!(Path::parse(path).expect(path).find(&object), expected.as_ref(), "{path}");
        }
    }

    #[test]
    fn a_malformed_path_does_not_parse() {
        for path in ["", "a.", "a..b", "a[", "a[-1]", "a[*]", "a[0]b", "a[?(@.b)]", "a[?(@.b==c)]", r#"a[?(@.b=="c"]"#]
        {
            assert!(Path::parse(path).is_none(), "{path}");
        }
    }
}

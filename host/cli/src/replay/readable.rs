//! An answer as people read it: its JSON decoded, its children by name, and no option that is at its default.

use pintle_plan::Object;
use pintle_plan::contract::{Child, Desired};
use pintle_plan::recording::Ending;
use serde_json::{Map, Value, json};

/// `home` is the parent's namespace.
pub fn readable(answer: &Ending, home: &str) -> Value {
    let desired = match answer {
        Ending::Desired(desired) => desired,
        Ending::Done => return json!({"done": true}),
        other => return json!(other),
    };
    let mut children = Map::new();
    for child in &desired.children {
        let shown = without_defaults(json!(child), &json!(Child::default()));
        let mut name = Object::new(shown["object"].clone()).key().seen_from(home);
        if children.contains_key(&name) {
            name = format!("{name} (child {})", children.len() + 1);
        }
        children.insert(name, shown);
    }
    let mut shown = without_defaults(json!(desired), &json!(Desired::default()));
    shown["children"] = children.into();
    shown
}

fn without_defaults(value: Value, defaults: &Value) -> Value {
    let Value::Object(mut fields) = value else { return value };
    fields.retain(|name, field| *field != defaults[name]);
    for (_, field) in fields.iter_mut().filter(|(name, _)| ["object", "status", "extra"].contains(&name.as_str())) {
        // What is not JSON stays text.
        if let Some(decoded) = field.as_str().and_then(|text| text.parse().ok()) {
            *field = decoded;
        }
    }
    fields.into()
}

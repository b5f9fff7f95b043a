//! Objects as trees of fields, the way server-side apply sees them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

/// Steps in the notation of `fieldsV1`: `f:name`, `k:{"key":…}` or `v:value`.
pub type Path = Vec<String>;
pub type FieldSet = BTreeSet<Path>;

/// Which lists of a kind merge by key, and which of its maps are atomic.
#[derive(Clone, Copy)]
pub struct Layout {
    pub built_in: bool,
}

impl Layout {
    /// The fields that identify an item of the list at `path`. A set has none.
    fn list_keys(self, path: &[String]) -> Option<&'static [&'static str]> {
        let steps: Vec<&str> = path.iter().map(String::as_str).collect();
        Some(match steps[..] {
            ["f:metadata", "f:finalizers"] => &[],
            ["f:metadata", "f:ownerReferences"] => &["uid"],
            ["f:status", "f:conditions"] => &["type"],
            _ if !self.built_in => return None,
            ["f:spec", "f:ports"] => &["port", "protocol"],
            [.., "f:containers" | "f:initContainers", _, "f:ports"] => &["containerPort", "protocol"],
            [.., "f:containers" | "f:initContainers" | "f:env" | "f:volumes" | "f:webhooks"] => &["name"],
            [.., "f:spec", "f:imagePullSecrets"] => &["name"],
            [.., "f:volumeMounts"] => &["mountPath"],
            _ => return None,
        })
    }

    fn is_atomic_map(self, path: &[String]) -> bool {
        const ATOMIC: [&str; 7] = [
            "f:selector",
            "f:nodeSelector",
            "f:podSelector",
            "f:roleRef",
            "f:fieldRef",
            "f:secretKeyRef",
            "f:configMapKeyRef",
        ];
        match path {
            [_, list, _] if list == "f:ownerReferences" => true,
            [.., last] => self.built_in && ATOMIC.contains(&last.as_str()),
            [] => false,
        }
    }

    /// The parts of a value that can be owned apart, or `None` if it is owned whole.
    fn members<'a>(self, path: &[String], value: &'a Value) -> Option<Vec<(String, &'a Value)>> {
        match value {
            Value::Object(map) if !self.is_atomic_map(path) => {
                Some(map.iter().map(|(name, member)| (format!("f:{name}"), member)).collect())
            }
            Value::Array(list) => {
                let keys = self.list_keys(path)?;
                Some(list.iter().map(|item| (item_step(keys, item), item)).collect())
            }
            _ => None,
        }
    }

    /// Visits everything below `path`, and says whether each value is owned whole.
    fn walk<'a>(self, path: &mut Path, value: &'a Value, visit: &mut impl FnMut(&Path, &'a Value, bool)) {
        let members = self.members(path, value);
        if is_ownable(path) {
            visit(path, value, members.is_none());
        }
        for (step, member) in members.unwrap_or_default() {
            path.push(step);
            self.walk(path, member, visit);
            path.pop();
        }
    }

    /// What a manager owns by applying `body`. The error is an item that a keyed list has twice.
    pub fn applied(self, body: &Value) -> Result<FieldSet, Path> {
        let (mut owned, mut duplicate) = (FieldSet::new(), None);
        self.walk(&mut Path::new(), body, &mut |path, value, whole| {
            let owns = whole || !is_field(path) || value.as_object().is_some_and(Map::is_empty);
            if owns && !owned.insert(path.clone()) {
                duplicate.get_or_insert_with(|| path.clone());
            }
        });
        duplicate.map_or(Ok(owned), Err)
    }

    /// The fields that `new` adds or changes, and those that it removes.
    pub fn compare(self, old: &Value, new: &Value) -> (FieldSet, FieldSet) {
        let mut found = Default::default();
        self.compare_at(&mut Path::new(), Some(old), Some(new), &mut found);
        found
    }

    fn compare_at(self, path: &mut Path, old: Option<&Value>, new: Option<&Value>, found: &mut (FieldSet, FieldSet)) {
        if old == new {
            return;
        }
        let [before, after] = [old, new].map(|value| self.members(path, value?).map(BTreeMap::from_iter));
        // A value that has members on both sides changes only in those.
        if is_ownable(path) && (before.is_none() || after.is_none()) {
            if new.is_some() { &mut found.0 } else { &mut found.1 }.insert(path.clone());
        }
        let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
        for step in before.keys().chain(after.keys().filter(|step| !before.contains_key(*step))) {
            path.push(step.clone());
            self.compare_at(path, before.get(step).copied(), after.get(step).copied(), found);
            path.pop();
        }
    }

    /// Lays an applied body over the live value.
    pub fn merge(self, path: &mut Path, live: &mut Value, body: &Value) {
        match (live, body) {
            (Value::Object(live), Value::Object(body)) if !self.is_atomic_map(path) => {
                for (name, member) in body {
                    path.push(format!("f:{name}"));
                    self.merge(path, live.entry(name).or_insert(Value::Null), member);
                    path.pop();
                }
            }
            (Value::Array(live), Value::Array(body)) => match self.list_keys(path) {
                Some(keys) => self.merge_items(path, keys, live, body),
                None => live.clone_from(body),
            },
            (live, body) => live.clone_from(body),
        }
    }

    /// The applied items take their own order, and the other items keep their places.
    fn merge_items(self, path: &mut Path, keys: &[&str], live: &mut Vec<Value>, body: &[Value]) {
        let live_steps: Vec<String> = live.iter().map(|item| item_step(keys, item)).collect();
        let body_steps: Vec<String> = body.iter().map(|item| item_step(keys, item)).collect();
        let mut merged = Vec::new();
        for (step, item) in body_steps.iter().zip(body) {
            let same = live_steps.iter().zip(live.iter()).find(|(live_step, _)| *live_step == step);
            let mut value = same.map_or(Value::Null, |(_, value)| value.clone());
            path.push(step.clone());
            self.merge(path, &mut value, item);
            path.pop();
            merged.push(value);
        }
        let mut merged = merged.into_iter();
        let placed = live_steps.iter().zip(std::mem::take(live));
        live.extend(
            placed.filter_map(|(step, item)| if body_steps.contains(step) { merged.next() } else { Some(item) }),
        );
        live.extend(merged);
    }

    pub fn remove(self, path: &mut Path, value: &mut Value, doomed: &FieldSet) {
        let keys = self.list_keys(path);
        let mut keep = |step: String, member: &mut Value| {
            path.push(step);
            let kept = !doomed.contains(path);
            self.remove(path, member, doomed);
            path.pop();
            kept
        };
        match (value, keys) {
            (Value::Object(map), _) => map.retain(|name, member| keep(format!("f:{name}"), member)),
            (Value::Array(list), Some(keys)) => list.retain_mut(|item| keep(item_step(keys, item), item)),
            _ => {}
        }
    }
}

fn item_step(keys: &[&str], item: &Value) -> String {
    if keys.is_empty() {
        return format!("v:{item}");
    }
    let value = |key: &str| item.get(key).cloned().or_else(|| (key == "protocol").then(|| "TCP".into()));
    let identity: Map<String, Value> = keys.iter().filter_map(|key| Some(((*key).to_owned(), value(key)?))).collect();
    format!("k:{}", Value::Object(identity))
}

fn is_ownable(path: &[String]) -> bool {
    !path.is_empty() && path != ["f:metadata"]
}

fn is_field(path: &[String]) -> bool {
    path.last().is_some_and(|step| step.starts_with("f:"))
}

/// Adds the maps and lists that hold the given fields, since those go with their last member.
pub fn with_holders<'a>(fields: impl IntoIterator<Item = &'a Path>) -> FieldSet {
    let mut all = FieldSet::new();
    for path in fields {
        let holders = (1..path.len()).map(|length| &path[..length]);
        all.extend(holders.filter(|holder| is_field(holder) && *holder != ["f:metadata"]).map(<[String]>::to_vec));
        all.insert(path.clone());
    }
    all
}

pub fn encode(fields: &FieldSet) -> Value {
    let mut root = Value::Object(Map::new());
    // In reverse order, a field comes after its members.
    for path in fields.iter().rev() {
        let mut node = &mut root;
        for step in path {
            node = &mut node[step];
        }
        match node {
            Value::Object(members) => drop(members.insert(".".into(), Map::new().into())),
            _ => *node = Map::new().into(),
        }
    }
    root
}

pub fn decode(fields_v1: &Value) -> FieldSet {
    fn collect(path: &mut Path, node: &Value, fields: &mut FieldSet) {
        let Some(members) = node.as_object() else { return };
        if !path.is_empty() && (members.is_empty() || members.contains_key(".")) {
            fields.insert(path.clone());
        }
        for (step, member) in members.iter().filter(|(step, _)| *step != ".") {
            path.push(step.clone());
            collect(path, member, fields);
            path.pop();
        }
    }
    let mut fields = FieldSet::new();
    collect(&mut Path::new(), fields_v1, &mut fields);
    fields
}

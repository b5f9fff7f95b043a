//! Joins a new form of a CRD to the installed one, so that no stored object loses anything.

use serde_json::{Value, json};

use crate::object::{items, text};

const OPEN: &str = "x-kubernetes-preserve-unknown-fields";

/// The `spec` that is wanted, with every version, field and value of the live one kept, and no
/// field newly required. The error lists the changes that cannot be made additive.
pub fn join(live: &Value, wanted: &Value) -> Result<Value, Vec<String>> {
    let mut joined = wanted.clone();
    let mut breaks = Vec::new();
    for (what, pointer) in [("the scope", "/scope"), ("the kind", "/names/kind")] {
        let [before, after] = [live, wanted].map(|spec| spec.pointer(pointer).map(text).unwrap_or_default());
        if before != after {
            breaks.push(format!("{what} changes from {before} to {after}"));
        }
    }
    let Some(versions) = joined.get_mut("versions").and_then(Value::as_array_mut) else {
        return Err(vec!["it has no versions".into()]);
    };
    // Objects pass from one version to another unconverted, and each prunes what it does not know.
    let stored = items(&live["versions"]).iter().find(|old| old["storage"] == true).unwrap_or(&Value::Null);
    for new in versions.iter_mut().filter(|new| items(&live["versions"]).iter().all(|old| old["name"] != new["name"])) {
        let name = text(&new["name"]).to_owned();
        if let Some(schema) =
            new.pointer_mut("/schema/openAPIV3Schema").filter(|_| wanted["conversion"]["strategy"] != "Webhook")
        {
            join_schemas(&stored["schema"]["openAPIV3Schema"], schema, &name, &mut breaks);
        }
    }
    for old in items(&live["versions"]).iter().filter(|old| old.is_object()) {
        let Some(new) = versions.iter_mut().find(|new| new.is_object() && new["name"] == old["name"]) else {
            let mut kept = old.clone();
            kept["storage"] = json!(false);
            versions.push(kept);
            continue;
        };
        if old["served"] == true {
            new["served"] = json!(true);
        }
        if let Some(schema) = new.pointer_mut("/schema/openAPIV3Schema") {
            join_schemas(&old["schema"]["openAPIV3Schema"], schema, text(&old["name"]), &mut breaks);
        }
    }
    if breaks.is_empty() { Ok(joined) } else { Err(breaks) }
}

/// The live `spec` with the versions that only `joined` serves, and no other change. `None` if there is none.
pub fn serving_too(live: &Value, joined: &Value) -> Option<Value> {
    let mut spec = live.clone();
    let versions = spec.get_mut("versions")?.as_array_mut()?;
    for wanted in items(&joined["versions"]).iter().filter(|wanted| wanted["served"] == true) {
        match versions.iter_mut().find(|version| version["name"] == wanted["name"]) {
            Some(known) => known["served"] = json!(true),
            None => {
                let mut added = wanted.clone();
                added["storage"] = json!(false);
                versions.push(added);
            }
        }
    }
    (spec != *live).then_some(spec)
}

fn join_schemas(old: &Value, new: &mut Value, path: &str, breaks: &mut Vec<String>) {
    if !old.is_object() || !new.is_object() {
        return;
    }
    let (before, after) = (shape(old), shape(new));
    if before != after {
        let is_wider = after == "any value"
            || matches!((before, after), ("integer", "number") | ("integer" | "string", "integer or string"));
        if !is_wider {
            breaks.push(format!("{path} changes from {before} to {after}"));
        }
        return;
    }
    for flag in [OPEN, "nullable", "x-kubernetes-embedded-resource"].into_iter().filter(|flag| old[flag] == true) {
        new[flag] = json!(true);
    }
    // Pruning starts again inside a field that becomes declared.
    if old[OPEN] == true {
        let fields = new.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
        fields
            .filter(|(name, _)| *name != "metadata" && old["properties"][*name].is_null())
            .for_each(|(_, it)| keep_open(it));
    }
    if let Some(required) = new.get_mut("required").and_then(Value::as_array_mut) {
        required.retain(|name| items(&old["required"]).contains(name));
    }
    if let Some(values) = new.get_mut("enum").and_then(Value::as_array_mut) {
        let dropped: Vec<Value> = items(&old["enum"]).iter().filter(|it| !values.contains(it)).cloned().collect();
        values.extend(dropped);
    }
    for (name, field) in old["properties"].as_object().into_iter().flatten() {
        let has_fields = new["properties"].is_object();
        match new.get_mut("properties").and_then(|fields| fields.get_mut(name)) {
            Some(kept) => join_schemas(field, kept, &format!("{path}.{name}"), breaks),
            None if has_fields => new["properties"][name] = field.clone(),
            None => new["properties"] = json!({name: field}),
        }
    }
    for key in ["items", "additionalProperties"] {
        if let Some(inner) = new.get_mut(key) {
            join_schemas(&old[key], inner, &format!("{path}[]"), breaks);
        }
    }
}

fn keep_open(schema: &mut Value) {
    if shape(schema) == "object" {
        schema[OPEN] = json!(true);
    }
    schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten().for_each(|(_, it)| keep_open(it));
    for key in ["items", "additionalProperties"] {
        schema.get_mut(key).into_iter().for_each(keep_open);
    }
}

fn shape(schema: &Value) -> &str {
    match text(&schema["type"]) {
        "" if schema["x-kubernetes-int-or-string"] == true => "integer or string",
        "" => "any value",
        "object" if schema["additionalProperties"].is_object() => "map",
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(version: &str, schema: Value) -> Value {
        let version = json!({"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
        json!({"scope": "Namespaced", "names": {"kind": "Shop"}, "versions": [version]})
    }

    fn object(fields: Value, required: &[&str]) -> Value {
        json!({"type": "object", "properties": fields, "required": required})
    }

    #[test]
    fn dropped_fields_and_values_stay_and_none_becomes_required() {
        let size = |values: &[&str]| json!({"type": "string", "enum": values});
        let old = object(json!({"size": size(&["s", "m"]), "gone": {"type": "string"}}), &["size"]);
        let new = object(json!({"size": size(&["m", "l"]), "added": {"type": "string"}}), &["size", "added"]);
        let fields = json!({"size": size(&["m", "l", "s"]), "gone": {"type": "string"}, "added": {"type": "string"}});
        assert_eq!(join(&spec("v1", old), &spec("v1", new)), Ok(spec("v1", object(fields, &["size"]))));
    }

    #[test]
    fn what_was_free_form_or_null_is_not_pruned_once_it_is_declared() {
        let old = json!({"type": "object", OPEN: true, "nullable": true});
        let new = json!({"type": "object", "properties": {"tls": {"type": "array", "items": {"type": "object"}}}});
        let tls = json!({"type": "array", "items": {"type": "object", OPEN: true}});
        let expected = spec("v1", json!({"type": "object", OPEN: true, "nullable": true, "properties": {"tls": tls}}));
        assert_eq!(join(&spec("v1", old), &spec("v1", new.clone())), Ok(expected.clone()));
        assert_eq!(join(&expected, &spec("v1", new)), Ok(expected));
    }

    #[test]
    fn a_dropped_version_is_still_served_but_no_longer_stored() {
        let joined = join(&spec("v1", json!({})), &spec("v2", json!({}))).unwrap();
        let flags = |it: &Value| json!([it["name"], it["served"], it["storage"]]);
        let versions: Vec<Value> = items(&joined["versions"]).iter().map(flags).collect();
        assert_eq!(versions, [json!(["v2", true, true]), json!(["v1", true, false])]);
    }

    #[test]
    fn a_new_version_keeps_the_stored_fields_and_can_be_served_before_it_is_stored() {
        let old = spec("v1", object(json!({"size": {"type": "string"}}), &[]));
        let joined = join(&old, &spec("v2", object(json!({}), &[]))).unwrap();
        assert_eq!(joined["versions"][0]["schema"], old["versions"][0]["schema"]);
        let early = serving_too(&old, &joined).unwrap();
        assert_eq!(early["versions"][0], old["versions"][0]);
        assert_eq!([&early["versions"][1]["name"], &early["versions"][1]["storage"]], [&json!("v2"), &json!(false)]);
        assert_eq!(serving_too(&early, &joined), None);
    }

    #[test]
    fn another_type_or_scope_is_named() {
        let ports = |kind: &str| object(json!({"ports": {"type": "array", "items": {"type": kind}}}), &[]);
        let mut new = spec("v1", ports("string"));
        new["scope"] = json!("Cluster");
        let expected = ["the scope changes from Namespaced to Cluster", "v1.ports[] changes from integer to string"];
        assert_eq!(join(&spec("v1", ports("integer")), &new).unwrap_err(), expected);
        assert!(join(&spec("v1", ports("integer")), &spec("v1", ports("number"))).is_ok());
    }
}

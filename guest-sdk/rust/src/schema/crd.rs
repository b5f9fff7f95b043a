//! The CustomResourceDefinition of a `#[parent]`.

use schemars::JsonSchema;
use serde_json::{Map, Value, json};

use super::{RULES, of_resource};
use crate::Kind;

/// Collects the options of `#[parent]`.
#[derive(Default)]
pub struct Crd {
    api_version: &'static str,
    kind: &'static str,
    plural: String,
    short_names: &'static [&'static str],
    categories: &'static [&'static str],
    cluster_scoped: bool,
    spec: Value,
    status: Value,
    observed_generation: bool,
    columns: Vec<(&'static str, &'static str, bool)>,
    scale: &'static [&'static str],
}

#[allow(missing_docs, reason = "these are the options of `#[parent]`")]
impl Crd {
    pub fn new<K: Kind + JsonSchema>() -> Self {
        Self {
            api_version: K::API_VERSION,
            kind: K::KIND,
            plural: pluralize(&K::KIND.to_ascii_lowercase()),
            spec: of_resource::<K>(),
            status: json!({"type": "object", "description": "What the plugin last observed."}),
            observed_generation: true,
            ..Self::default()
        }
    }

    pub fn plural(self, plural: &str) -> Self {
        Self { plural: plural.to_owned(), ..self }
    }

    pub fn short_names(self, short_names: &'static [&'static str]) -> Self {
        Self { short_names, ..self }
    }

    pub fn categories(self, categories: &'static [&'static str]) -> Self {
        Self { categories, ..self }
    }

    pub fn cluster_scoped(self) -> Self {
        Self { cluster_scoped: true, ..self }
    }

    pub fn status<S: JsonSchema>(self) -> Self {
        Self { status: of_resource::<S>(), ..self }
    }

    pub fn observed_generation(self, observed_generation: bool) -> Self {
        Self { observed_generation, ..self }
    }

    pub fn stored_defaults(mut self, are_stored: bool) -> Self {
        if !are_stored {
            drop_defaults(&mut self.spec);
        }
        self
    }

    pub fn column(mut self, name: &'static str, path: &'static str, wide: bool) -> Self {
        self.columns.push((name, path, wide));
        self
    }

    pub fn scale(self, scale: &'static [&'static str]) -> Self {
        Self { scale, ..self }
    }

    pub fn build(self) -> Value {
        let (group, version) = self.api_version.split_once('/').unwrap_or_default();
        let schema = self.schema();
        let mut names = json!({"kind": self.kind, "plural": self.plural, "singular": self.kind.to_ascii_lowercase()});
        for (field, list) in [("shortNames", self.short_names), ("categories", self.categories)] {
            if !list.is_empty() {
                names[field] = list.into();
            }
        }
        let mut subresources = json!({"status": {}});
        for (field, path) in ["specReplicasPath", "statusReplicasPath", "labelSelectorPath"].iter().zip(self.scale) {
            subresources["scale"][field] = json!(path);
        }
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{}.{group}", self.plural)},
            "spec": {
                "group": group,
                "names": names,
                "scope": if self.cluster_scoped { "Cluster" } else { "Namespaced" },
                "versions": [{
                    "name": version,
                    "served": true,
                    "storage": true,
                    "additionalPrinterColumns": self.printer_columns(&schema),
                    "subresources": subresources,
                    "schema": {"openAPIV3Schema": schema},
                }],
            },
        })
    }

    fn schema(&self) -> Value {
        let mut root = json!({
            "type": "object",
            "properties": {
                "apiVersion": {"type": "string"},
                "kind": {"type": "string"},
                "metadata": {"type": "object"},
                "spec": self.spec,
                "status": self.status_schema(),
            },
        });
        if let Some(description) = self.spec.get("description") {
            root["description"] = description.clone();
        }
        // Without a spec, the API server would skip its rules and leave out its fields' defaults.
        if self.spec.get("required").is_some() || self.spec.get(RULES).is_some() {
            root["required"] = json!(["spec"]);
        } else {
            root["properties"]["spec"]["default"] = json!({});
        }
        root
    }

    fn status_schema(&self) -> Value {
        let mut status = self.status.clone();
        drop_defaults(&mut status);
        // When the plugin fails, the host writes the conditions alone.
        status.as_object_mut().and_then(|status| status.remove("required"));
        status["properties"]["conditions"] = conditions();
        if self.observed_generation {
            status["properties"]["observedGeneration"] = generation("The generation that this status describes.");
        }
        status
    }

    fn printer_columns(&self, schema: &Value) -> Value {
        let ready = ("Ready", r#".status.conditions[?(@.type=="Ready")].status"#, false);
        let age = ("Age", ".metadata.creationTimestamp", false);
        let unless_given = |column: (_, _, _)| self.columns.iter().all(|given| given.0 != column.0).then_some(column);
        let columns = unless_given(ready).into_iter().chain(self.columns.iter().copied()).chain(unless_given(age));
        columns
            .map(|(name, path, wide)| {
                let field = path.split('.').skip(1).fold(schema, |schema, field| &schema["properties"][field]);
                let type_ = match field["type"].as_str() {
                    _ if path == age.1 || field["format"] == "date-time" => "date",
                    Some(scalar @ ("integer" | "number" | "boolean")) => scalar,
                    _ => "string",
                };
                let mut column = json!({"name": name, "type": type_, "jsonPath": path});
                if wide {
                    column["priority"] = 1.into();
                }
                column
            })
            .collect()
    }
}

/// Has the API server store a value as it is given, with nothing filled in.
fn drop_defaults(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.remove("default");
    for (keyword, value) in schema {
        match keyword.as_str() {
            "items" | "additionalProperties" => drop_defaults(value),
            "properties" => value.as_object_mut().into_iter().flat_map(Map::values_mut).for_each(drop_defaults),
            _ => {}
        }
    }
}

fn generation(description: &str) -> Value {
    json!({"type": "integer", "format": "int64", "description": description})
}

fn conditions() -> Value {
    json!({
        "type": "array",
        "description": "Where the object stands, and why.",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": {
            "type": "object",
            "required": ["type", "status"],
            "properties": {
                "type": {"type": "string", "description": "What the condition is about."},
                "status": {"type": "string", "enum": ["True", "False", "Unknown"], "description": "Whether it holds."},
                "reason": {"type": "string", "description": "The cause, as one word."},
                "message": {"type": "string", "description": "The cause, for a person."},
                "lastTransitionTime": {"type": "string", "format": "date-time", "description": "When `status` changed."},
                "observedGeneration": generation("The generation that the condition describes."),
            },
        },
    })
}

fn pluralize(singular: &str) -> String {
    match singular.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
        _ if ["s", "x", "z", "ch", "sh"].iter().any(|ending| singular.ends_with(ending)) => format!("{singular}es"),
        _ => format!("{singular}s"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_plural_is_the_one_that_pintle_install_guesses() {
        for (kind, plural) in [("Box", "boxes"), ("Mesh", "meshes"), ("Proxy", "proxies"), ("Gateway", "gateways")] {
            assert_eq!(
                [super::pluralize(&kind.to_lowercase()), pintle_plan::offline::kinds::plural(kind)],
                [plural; 2]
            );
        }
    }
}

//! The CRDs of `ClusterPlugin` and `Plugin`.

use pintle_plan::Resource;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::{CLUSTER_PLUGINS, GROUP, PLUGINS, Spec, Status};

/// The fields of `spec` that only a ClusterPlugin has, each with the schema that it is a property of.
const ADMINISTRATORS_OWN: [(&str, &str); 6] = [
    ("", "grants"),
    ("", "serviceAccount"),
    ("", "namespaceSelector"),
    ("", "takeOver"),
    ("/properties/source/properties/configMap", "namespace"),
    ("/properties/source/properties/pullSecret", "namespace"),
];

pub fn crds() -> [Value; 2] {
    let mut tenants = structural::<Spec>();
    for (schema, field) in ADMINISTRATORS_OWN {
        tenants.pointer_mut(&format!("{schema}/properties")).and_then(Value::as_object_mut).map(|it| it.remove(field));
    }
    [
        crd(&CLUSTER_PLUGINS, "A plugin that the host serves, for administrators.", structural::<Spec>()),
        crd(&PLUGINS, "A plugin that acts in its own namespace, as the service account pintle-tenant there.", tenants),
    ]
}

fn crd(resource: &Resource, description: &str, spec: Value) -> Value {
    let column = |name: &str, path: &str| json!({"name": name, "type": "string", "jsonPath": path});
    // The server drops a priority of 0, which would make applying the same CRD again a conflict.
    let wide = |name: &str, path: &str| json!({"name": name, "type": "string", "jsonPath": path, "priority": 1});
    let ready = |field: &str| format!(r#".status.conditions[?(@.type=="Ready")].{field}"#);
    let columns = [
        column("Version", ".status.activeVersion"),
        column("Ready", &ready("status")),
        column("Reason", &ready("reason")),
        wide("Digest", ".status.activeDigest"),
        wide("Message", &ready("message")),
        json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}),
    ];
    let schema = json!({
        "description": description,
        "type": "object",
        "required": ["spec"],
        "properties": {
            // The name becomes part of labels' keys and of other names.
            "metadata": {"type": "object", "properties": {"name": {"type": "string", "maxLength": 63}}},
            "spec": spec,
            "status": structural::<Status>(),
        },
    });
    let (kind, plural) = (&resource.kind, &resource.plural);
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
            "names": {"kind": kind, "plural": plural, "singular": kind.to_lowercase(), "categories": ["pintle"]},
            "versions": [{
                "name": "v1alpha1", "served": true, "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    })
}

fn structural<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    let generator = settings.with_transform(RecursiveTransform(simplify)).into_generator();
    generator.into_root_schema_for::<T>().to_value()
}

/// Leaves out what the API server refuses or warns of. Without `nullable`, it drops a null by itself.
fn simplify(schema: &mut Schema) {
    if schema.get("format").is_some_and(|format| format == "uint32") {
        schema.insert("maximum".into(), i32::MAX.into());
    }
    for key in ["$schema", "title", "format", "nullable", "default"] {
        schema.remove(key);
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn undescribed(path: &str, schema: &Value, found: &mut Vec<String>) {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            found.extend(field["description"].is_null().then(|| format!("{path}.{name}")));
            [field, &field["items"]].iter().for_each(|inner| undescribed(&format!("{path}.{name}"), inner, found));
        }
    }

    #[test]
    fn a_tenant_has_none_of_the_administrators_fields() {
        let [all, tenants] = crds().map(|crd| crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone());
        for (schema, field) in ADMINISTRATORS_OWN {
            let pointer = format!("/properties/spec{schema}/properties/{field}");
            assert!(all.pointer(&pointer).is_some() && tenants.pointer(&pointer).is_none(), "{pointer}");
        }
    }

    #[test]
    fn every_field_has_a_description() {
        let mut found = Vec::new();
        undescribed("spec", &structural::<Spec>(), &mut found);
        undescribed("status", &structural::<Status>(), &mut found);
        assert_eq!(found, [""; 0]);
    }
}

//! The manifest and the CRDs that follow from the code.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, PodTemplateSpec, Secret, Toleration};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinitionSpec;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use pintle_plan::manifest::Manifest;

use crate::prelude::*;
use crate::{Kind, decode};

/// A place to
/// eat.
#[parent(
    group = "example.com",
    version = "v1",
    status = Takings,
    short_names("bk"),
    column("Tables", ".spec.tableCount"),
    column("Opened", ".status.opened", wide),
    scale(".spec.tableCount", ".status.seated"),
    rule("self.tableCount < 50", "too many tables")
)]
struct Bakery {
    #[field(immutable, min_len = 1, max_len = 9, pattern = "^[a-z]+$")]
    owner: String,
    #[field(default = 4, min = 0, max = 99)]
    table_count: u32,
    #[field(default = Oven::Gas)]
    oven: Oven,
    spare_oven: Option<Oven>,
    #[field(key = "name")]
    shelves: Vec<Shelf>,
    supply: Option<Supply>,
    notes: Option<Value>,
    prices: BTreeMap<String, Value>,
    #[field(embedded)]
    port: Option<IntOrString>,
    #[field(embedded)]
    template: Option<PodTemplateSpec>,
    #[field(embedded)]
    tolerations: Vec<Toleration>,
    #[field(embedded)]
    claims: Vec<PersistentVolumeClaim>,
    #[field(embedded)]
    definition: Option<CustomResourceDefinitionSpec>,
}

#[schema]
enum Oven {
    /// Quick.
    Gas,
    /// Slow.
    Wood,
}

#[schema]
#[derive(Default)]
struct Shelf {
    name: String,
    #[field(default = "oak")]
    wood: String,
    below: Vec<Shelf>,
}

#[schema]
#[serde(tag = "type")]
enum Supply {
    Mill { sack_count: i64 },
    Shop { street: String },
}

#[schema]
struct Takings {
    seated: i32,
    opened: Option<Timestamp>,
    busy: bool,
}

#[parent(group = "example.com", version = "v1", cluster, observed_generation = false)]
struct Box {}

#[kind(api_version = "apps/v1")]
struct Deployment {}

#[schema]
struct Config {
    #[field(default = 40)]
    base_timeout: u32,
}

#[reconcile(writes(Secret, "apps/Deployment"), reads(Secret, "ConfigMap"(names = ["ca"])), adopts("*"), finalize = done)]
fn bakery(_: &Parent<Bakery, Config>, _: &mut Desired) -> Result<()> {
    Ok(())
}

fn done(_: &Parent<Bakery, Config>, _: Departure, _: &mut Desired) -> Result<Teardown> {
    Ok(Teardown::Done)
}

#[reconcile(decorator, labels = "a=b", annotations = "c", patches(Deployment), cross_namespace)]
fn decorate(_: &Parent<Deployment>, _: &mut Desired) -> Result<()> {
    Ok(())
}

#[review(reviews(Bakery))]
fn check(_: &Review<Bakery>, _: &mut Verdict) -> Result<()> {
    Ok(())
}

plugin!(name = "town_bakery", bakery, decorate, check);

fn version<K: Kind>() -> Value {
    K::crd().unwrap()["spec"]["versions"][0].take()
}

fn schema_at(path: &str) -> Value {
    let root = version::<Bakery>()["schema"]["openAPIV3Schema"].take();
    path.split('.').fold(root, |mut schema, step| match step {
        "items" | "additionalProperties" => schema[step].take(),
        field => schema["properties"][field].take(),
    })
}

#[test]
fn the_manifest_lists_the_hooks_parents_and_merged_access() {
    let manifest = Manifest::parse(&plugin().manifest().to_string()).unwrap();
    assert_eq!((manifest.name.as_str(), manifest.crds.len()), ("town-bakery", 1));
    assert_eq!(json!(manifest.hooks), json!(["reconcile", "finalize", "review"]));
    assert_eq!(
        json!(manifest.parents),
        json!([
            {"apiVersion": "example.com/v1", "kind": "Bakery", "role": "owner", "finalize": true},
            {"apiVersion": "apps/v1", "kind": "Deployment", "role": "decorator", "finalize": false,
             "labelSelector": "a=b", "annotationSelector": "c"},
        ])
    );
    assert_eq!(
        json!(manifest.access),
        json!({"crossNamespace": true, "objects": [
            {"group": "", "kind": "ConfigMap", "verbs": ["read"], "names": ["ca"]},
            {"group": "", "kind": "Secret", "verbs": ["read", "write"]},
            {"group": "*", "kind": "*", "verbs": ["adopt", "write"]},
            {"group": "apps", "kind": "Deployment", "verbs": ["patch", "write"]},
            {"group": "example.com", "kind": "Bakery", "verbs": ["review"]},
        ]})
    );
}

#[test]
fn the_configuration_schema_refuses_a_misspelt_key() {
    let manifest = Manifest::parse(&plugin().manifest().to_string()).unwrap();
    for (config, is_valid) in [
        (json!({}), true),
        (json!({"baseTimeout": 5}), true),
        (json!({"baseTimeout": "5"}), false),
        (json!({"base_timeout": 5}), false),
    ] {
        assert_eq!(manifest.check_config(&config).is_ok(), is_valid, "{config}");
    }
}

#[test]
fn field_options_reach_the_schema() {
    let spec = schema_at("spec");
    assert_eq!((&spec["description"], &spec["required"]), (&json!("A place to eat."), &json!(["owner"])));
    assert_eq!(
        spec["x-kubernetes-validations"],
        json!([{"rule": "self.tableCount < 50", "message": "too many tables"}])
    );
    let free_form = "x-kubernetes-preserve-unknown-fields";
    for (path, expected) in [
        ("spec.tableCount", json!({"type": "integer", "format": "int64", "default": 4, "minimum": 0, "maximum": 99})),
        (
            "spec.owner",
            json!({"type": "string", "minLength": 1, "maxLength": 9, "pattern": "^[a-z]+$",
                   "x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "cannot be changed"}]}),
        ),
        ("spec.oven", json!({"type": "string", "enum": ["Gas", "Wood"], "default": "Gas"})),
        ("spec.spareOven", json!({"type": "string", "enum": ["Gas", "Wood"]})),
        ("spec.supply.type", json!({"type": "string", "enum": ["Mill", "Shop"]})),
        ("spec.supply.sackCount", json!({"type": "integer", "format": "int64"})),
        ("spec.notes", json!({free_form: true})),
        ("spec.prices", json!({"type": "object", free_form: true})),
        ("spec.shelves.items.below.items", json!({free_form: true})),
        ("status.busy", json!({"type": "boolean"})),
    ] {
        assert_eq!(schema_at(path), expected, "{path}");
    }
    assert_eq!(schema_at("spec.shelves")["x-kubernetes-list-map-keys"], json!(["name"]));
}

#[test]
fn an_embedded_type_has_the_schema_of_its_fields() {
    let int_or_string = json!({"x-kubernetes-int-or-string": true});
    let container = "spec.template.spec.containers.items";
    for (path, expected) in [
        ("spec.port", int_or_string.clone()),
        (&format!("{container}.resources.limits.additionalProperties"), int_or_string.clone()),
        (&format!("{container}.readinessProbe.httpGet.port"), int_or_string),
        (&format!("{container}.args"), json!({"type": "array", "items": {"type": "string"}})),
        ("spec.tolerations.items.tolerationSeconds", json!({"type": "integer", "format": "int64"})),
        ("spec.claims.items.kind", json!({"type": "string"})),
        ("spec.claims.items.metadata.creationTimestamp", json!({"type": "string", "format": "date-time"})),
        (
            "spec.definition.versions.items.schema.openAPIV3Schema",
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
        ),
    ] {
        assert_eq!(schema_at(path), expected, "{path}");
    }
    // `kubectl apply` keeps a copy of the CRD in an annotation, of at most 256 KiB.
    assert!(Bakery::crd().unwrap().to_string().len() < 100 << 10);
}

#[test]
fn the_status_needs_no_field_and_has_the_hosts() {
    let status = schema_at("status");
    assert_eq!(status.get("required"), None);
    assert_eq!(status["properties"]["conditions"]["x-kubernetes-list-map-keys"], json!(["type"]));
    assert_eq!(status["properties"]["observedGeneration"]["type"], "integer");
    let bare = version::<Box>()["schema"]["openAPIV3Schema"]["properties"].take();
    assert_eq!(bare["status"]["properties"].as_object().unwrap().keys().collect::<Vec<_>>(), ["conditions"]);
    assert_eq!(bare["spec"]["default"], json!({}));
}

#[test]
fn names_scope_columns_and_subresources_follow_the_options() {
    let (bakeries, boxes) = (Bakery::crd().unwrap(), Box::crd().unwrap());
    assert_eq!(bakeries["metadata"]["name"], "bakeries.example.com");
    assert_eq!(bakeries["spec"]["names"]["shortNames"], json!(["bk"]));
    assert_eq!((&boxes["spec"]["names"]["plural"], &boxes["spec"]["scope"]), (&json!("boxes"), &json!("Cluster")));
    assert_eq!(
        version::<Bakery>()["subresources"],
        json!({"status": {}, "scale": {"specReplicasPath": ".spec.tableCount", "statusReplicasPath": ".status.seated"}})
    );
    assert_eq!(
        version::<Bakery>()["additionalPrinterColumns"],
        json!([
            {"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"},
            {"name": "Tables", "type": "integer", "jsonPath": ".spec.tableCount"},
            {"name": "Opened", "type": "date", "jsonPath": ".status.opened", "priority": 1},
            {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        ])
    );
}

#[test]
fn a_default_is_the_same_in_rust_and_in_json() {
    assert_eq!(decode("", &json!({"name": ""})), Ok(Shelf::default()));
    assert_eq!(json!(Shelf::default()), json!({"name": "", "wood": "oak"}));
}

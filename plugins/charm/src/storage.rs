//! Filesystems as claim templates, which a StatefulSet cannot change.

use std::collections::BTreeMap;

use pintle_sdk::prelude::*;
use pintle_sdk::{items, parse_bytes};

use crate::spec::{App, Filesystem, labels};

type ByName<'a, T> = BTreeMap<&'a str, &'a T>;

/// In order of name, and with the labels that they were created with.
pub fn claim_templates(app: &App) -> Result<Vec<Value>> {
    let wanted: ByName<_> = app.filesystems.iter().map(|filesystem| (&*filesystem.name, filesystem)).collect();
    let Some(live) = app.live_object(ObjectRef::new("apps/v1", "StatefulSet", app.name()))? else {
        return Ok(wanted.values().map(|filesystem| template(filesystem, &json!(labels(app)))).collect());
    };
    let stored = items(&live["spec"]["volumeClaimTemplates"]).iter();
    let stored: ByName<_> = stored.filter_map(|claim| Some((claim["metadata"]["name"].as_str()?, claim))).collect();
    if !wanted.keys().eq(stored.keys()) {
        let names = stored.into_keys().collect::<Vec<_>>().join(", ");
        return Err(Error::invalid("spec.filesystems", format_args!("the names cannot change: restore {names}")));
    }
    wanted.values().zip(stored.values()).map(|(filesystem, claim)| unchanged(filesystem, claim)).collect()
}

pub fn mount(filesystem: &Filesystem) -> Value {
    json!({"name": filesystem.name, "mountPath": filesystem.path(), "readOnly": filesystem.read_only.then_some(true)})
}

fn unchanged(filesystem: &Filesystem, stored: &Value) -> Result<Value> {
    let spec = &stored["spec"];
    let (size, class) = (spec["resources"]["requests"]["storage"].as_str(), spec["storageClassName"].as_str());
    let (field, was) = if size.and_then(parse_bytes) != Some(u128::from(filesystem.size) << 20) {
        ("size", size)
    } else if class != filesystem.storage_class.as_deref() {
        ("storageClass", class)
    } else {
        return Ok(template(filesystem, &stored["metadata"]["labels"]));
    };
    let problem = format!("cannot change: it was {}", was.unwrap_or("not set"));
    Err(Error::invalid(format_args!("spec.filesystems[name={}].{field}", filesystem.name), problem))
}

fn template(filesystem: &Filesystem, labels: &Value) -> Value {
    json!({
        "metadata": {"name": filesystem.name, "labels": labels},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": format!("{}Mi", filesystem.size)}},
            "storageClassName": filesystem.storage_class,
        },
    })
}

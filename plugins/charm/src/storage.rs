//! Filesystems as claim templates, which a StatefulSet cannot change.

use std::collections::BTreeMap;

use pintle_sdk::prelude::*;

use crate::spec::{App, Filesystem, labels, quantity};

type ByName<'a, T> = BTreeMap<&'a str, &'a T>;

/// In order of name, and with the labels that they were created with.
pub fn claim_templates(app: &App) -> Result<Vec<Value>> {
    let wanted: ByName<_> = app.filesystems.iter().map(|filesystem| (&*filesystem.name, filesystem)).collect();
    let Some(live) = app.live_object(ObjectRef::new("apps/v1", "StatefulSet", app.name()))? else {
        return Ok(wanted.values().map(|filesystem| template(filesystem, &json!(labels(app)))).collect());
    };
    let stored = live["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten();
    let stored: ByName<_> = stored.filter_map(|claim| Some((claim["metadata"]["name"].as_str()?, claim))).collect();
    if !wanted.keys().eq(stored.keys()) {
        let names = stored.into_keys().collect::<Vec<_>>().join(", ");
        return Err(Error::invalid("spec.filesystems", format_args!("the names cannot change: restore {names}")));
    }
    wanted.values().zip(stored.values()).map(|(filesystem, claim)| unchanged(filesystem, claim)).collect()
}

pub fn mount(filesystem: &Filesystem) -> Value {
    let path = filesystem.mount_path.clone().unwrap_or_else(|| format!("/var/lib/storage/{}", filesystem.name));
    json!({"name": filesystem.name, "mountPath": path, "readOnly": filesystem.read_only.then_some(true)})
}

fn unchanged(filesystem: &Filesystem, stored: &Value) -> Result<Value> {
    let wanted = template(filesystem, &stored["metadata"]["labels"]);
    for (field, pointer) in [("size", "/spec/resources/requests/storage"), ("storageClass", "/spec/storageClassName")] {
        let [wanted, stored] = [&wanted, stored].map(|claim| claim.pointer(pointer).and_then(Value::as_str));
        if wanted != stored {
            let problem = format!("cannot change: it was {}", stored.unwrap_or("not set"));
            return Err(Error::invalid(format_args!("spec.filesystems[name={}].{field}", filesystem.name), problem));
        }
    }
    Ok(wanted)
}

fn template(filesystem: &Filesystem, labels: &Value) -> Value {
    json!({
        "metadata": {"name": filesystem.name, "labels": labels},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": quantity(filesystem.size)}},
            "storageClassName": filesystem.storage_class,
        },
    })
}

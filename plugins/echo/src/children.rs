//! Lists the children of a script.

use pintle_sdk::entropy;
use pintle_sdk::prelude::*;

use crate::Config;
use crate::script::{ChildScript, Script};

pub fn list<K>(parent: &Parent<K, Config>, script: &Script, out: &mut Desired) -> Result<()> {
    for object in &script.objects {
        out.add(labelled(object.clone(), parent.config())?);
    }
    for child in &script.children {
        if let Some(time) = child.not_before.filter(|time| *time > parent.now()) {
            out.wake_at(time);
        } else if let Some(select) = &child.for_each {
            for source in select.run()? {
                let template = child.object.to_string();
                let object = template.replace("$(name)", source.name()).replace("$(namespace)", source.namespace());
                add(child, object.parse()?, source.json(), parent.config(), out)?;
            }
        } else {
            add(child, child.object.clone(), parent.json(), parent.config(), out)?;
        }
    }
    Ok(())
}

fn add(script: &ChildScript, mut object: Value, source: &Value, config: &Config, out: &mut Desired) -> Result<()> {
    let mut mode = script.write.map_or(WriteMode::Apply, Into::into);
    for transfer in &script.copy {
        let value = match &transfer.from {
            Some(from) => cluster::get_object(from)?.and_then(|read| read.json().pointer(&transfer.path).cloned()),
            None => source.pointer(&transfer.path).cloned(),
        };
        match value {
            Some(value) => put(&mut object, &transfer.to, value)?,
            None => mode = WriteMode::Keep,
        }
    }
    if let Some(pointer) = &script.random {
        put(
            &mut object,
            pointer,
            entropy::bytes(16).iter().map(|byte| format!("{byte:02x}")).collect::<String>().into(),
        )?;
    }
    let child = match (&script.raw, mode) {
        (Some(raw), _) => out.add_raw(raw),
        (None, WriteMode::Apply | WriteMode::Replace | WriteMode::Ensure) => out.add(labelled(object, config)?),
        (None, _) => out.add(object),
    };
    set_options(&child.write(mode), script);
    Ok(())
}

fn set_options(child: &Child, script: &ChildScript) {
    child
        .after_all(&script.after)
        .removal(script.removal.map_or(Removal::ByKind, Into::into))
        .orphan_dependents(script.orphan_dependents.map_or(Orphaning::Never, Into::into));
    if script.best_effort {
        child.best_effort();
    }
    if script.adopt {
        child.adopt();
    }
    for path in &script.yields {
        child.yields(path);
    }
    if let Some(readiness) = script.readiness {
        child.readiness(readiness.into());
    }
    for generated in &script.generate {
        child.generate_revision(&generated.key, generated.length, &generated.revision);
    }
    if let Some(extra) = &script.extra {
        child.extra(extra);
    }
}

pub fn labelled(mut object: Value, config: &Config) -> Result<Value> {
    for (key, value) in &config.labels {
        let key = key.replace('~', "~0").replace('/', "~1");
        put(&mut object, &format!("/metadata/labels/{key}"), value.as_str().into())?;
    }
    Ok(object)
}

/// Sets the field at a JSON pointer, and makes the objects on the way to it.
pub fn put(root: &mut Value, pointer: &str, value: Value) -> Result<()> {
    let nowhere = || Error::invalid(pointer, "is no JSON pointer to a field that can be set");
    let mut place = root;
    for step in pointer.strip_prefix('/').ok_or_else(nowhere)?.split('/') {
        if place.is_null() {
            *place = json!({});
        }
        place = match place {
            Value::Object(fields) => fields.entry(step.replace("~1", "/").replace("~0", "~")).or_insert(Value::Null),
            Value::Array(items) => {
                step.parse().ok().and_then(|index: usize| items.get_mut(index)).ok_or_else(nowhere)?
            }
            _ => return Err(nowhere()),
        };
    }
    *place = value;
    Ok(())
}

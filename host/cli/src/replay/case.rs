//! Turns a recording into a case for `pintle test`.

use std::fs;
use std::io::Write as _;
use std::os::unix::fs::OpenOptionsExt as _;
use std::path::Path;

use anyhow::{Context, Result};
use pintle_plan::recording::Recording;
use pintle_plan::{Key, Object};
use pintle_sandbox::Program;
use serde_json::{Value, json};

use crate::output::compact;
use crate::{cases, terminal};

/// What the case expects is what `program` does. Returns false if that is a fault.
pub fn write(recording: &Recording, file: &Path, program: &Program) -> Result<bool> {
    let text = case(recording)?;
    let has_secrets = recording.seed.is_some() && recording.objects().iter().any(|object| object.key().is_secret());
    let create = || {
        file.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mode = if has_secrets { 0o600 } else { 0o666 };
        fs::File::options().write(true).create_new(true).mode(mode).open(file)?.write_all(text.as_bytes())
    };
    create().with_context(|| format!("cannot create {}", file.display()))?;
    if has_secrets {
        terminal::note("note: the case holds the values of Secrets: take them out before you commit it");
    }
    let is_played = cases::update(file, program)?;
    if !is_played {
        terminal::note(
            "note: the case is written, and expects nothing yet: fix the plugin, then run `pintle test --update`",
        );
    }
    Ok(is_played)
}

fn case(recording: &Recording) -> Result<String> {
    let parent = recording.parent();
    let time = i64::try_from(recording.observed.now).ok().and_then(|now| jiff::Timestamp::from_millisecond(now).ok());
    let time = time.context("the recording's `observed.now` is no time")?;
    let owned: Vec<Key> =
        recording.children.iter().map(|text| Object::new(text.parse().unwrap_or_default()).key()).collect();
    let others = recording.objects().into_iter().filter(|object| object.key() != parent.key());
    let (children, objects): (Vec<Object>, Vec<Object>) = others.partition(|object| owned.contains(&object.key()));
    let given = [
        ("time", json!(time.to_string())),
        ("config", recording.observed.config.parse().context("the recording's `observed.config` is not JSON")?),
        ("parent", stored(&parent)),
        ("objects", objects.iter().map(stored).collect()),
        ("children", children.iter().map(stored).collect()),
    ];
    let given = given.iter().filter(|(_, value)| *value != json!({}) && *value != json!([]));
    let given: String = given.map(|(field, value)| format!("  {}\n", compact::entry(field, value, 2))).collect();
    let name =
        json!(format!("{}, as recorded with {} {}", parent.key(), recording.plugin.name, recording.plugin.version));
    let expect = "expect:\n  children:\n  conditions:\n  status:\n  objects:\n";
    Ok(format!("{}\ngiven:\n{given}{expect}", compact::entry("name", &name, 0)))
}

/// A child keeps its marks and field managers, so that it is as converged as it was. The version means
/// nothing in another cluster, and neither does the manager of a status.
fn stored(object: &Object) -> Value {
    let mut value = object.value().clone();
    if let Some(metadata) = value.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("resourceVersion");
        if let Some(Value::Array(managers)) = metadata.get_mut("managedFields") {
            managers.retain(|manager| manager["subresource"] != "status");
        }
    }
    value
}

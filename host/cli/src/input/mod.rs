//! Reads YAML and JSON files as kubectl does.

mod json;
mod layout;
mod place;
mod rewrite;
pub mod scalar;
mod text;
mod yaml;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use pintle_plan::Object;
use pintle_plan::manifest::Manifest;
use pintle_plan::object::{MAX_DEPTH, text};
use serde_json::{Map, Value};

pub use self::place::Place;
use self::place::Source;
pub use self::rewrite::{Revision, rewrite};
pub use self::text::MAX_MIB;

/// An object, and the file and line that it came from.
pub struct Input {
    pub object: Object,
    pub origin: Place,
}

struct Document {
    line: usize,
    value: Value,
}

/// It never quotes a value, which may be a Secret's.
struct SyntaxError {
    line: usize,
    problem: String,
}

/// The objects in files, in folders' files and, for `-`, on standard input. Lists are unpacked.
pub fn read_objects(paths: &[PathBuf]) -> Result<Vec<Input>> {
    let mut inputs = Vec::new();
    for path in paths {
        for file in files_at(path)? {
            for (value, place) in read_documents(&file)? {
                unpack(value, place, &mut inputs)?;
            }
        }
    }
    Ok(inputs)
}

/// The one document in a file. A file without any reads as an empty map.
pub fn read_single(path: &Path) -> Result<(Value, Place)> {
    let (source, documents) = read_source(path)?;
    let mut documents = documents.into_iter().map(|Document { line, value }| (value, Place::new(&source, line)));
    match (documents.next(), documents.next()) {
        (_, Some((_, second))) => bail!("{second}: a second document starts here, and only one is expected"),
        (first, None) => Ok(first.unwrap_or_else(|| (Map::new().into(), Place::new(&source, 1)))),
    }
}

/// A plugin's configuration, once it has passed the manifest's schema.
pub fn read_config(path: &Path, manifest: &Manifest) -> Result<Value> {
    let (config, place) = read_single(path)?;
    check_config(&config, &place, manifest).map(|()| config)
}

pub fn check_config(config: &Value, place: &Place, manifest: &Manifest) -> Result<()> {
    manifest.check_config(config).map_err(|error| {
        let field = manifest.faulty_config_field(config).unwrap_or_default();
        anyhow!("{}: {} cannot start: {error}", place.at(&field), manifest.name)
    })
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    if is_stdin(path) || !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let listed = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = listed.with_context(|| format!("cannot read {}", path.display()))?;
    files.retain(|file| {
        !file.is_dir() && file.extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json")
    });
    ensure!(!files.is_empty(), "{} holds no .yaml, .yml or .json file", path.display());
    files.sort();
    Ok(files)
}

/// Every document of a file that is not empty.
pub fn read_documents(path: &Path) -> Result<Vec<(Value, Place)>> {
    let (source, documents) = read_source(path)?;
    Ok(documents.into_iter().map(|Document { line, value }| (value, Place::new(&source, line))).collect())
}

fn read_source(path: &Path) -> Result<(Arc<Source>, Vec<Document>)> {
    let (name, bytes) = if is_stdin(path) {
        ("stdin".to_owned(), text::read(std::io::stdin()))
    } else {
        (path.display().to_string(), fs::File::open(path).and_then(text::read))
    };
    let bytes = bytes.with_context(|| format!("cannot read {name}"))?;
    let located = |SyntaxError { line, problem }| anyhow!("{name}:{line}: {problem}");
    let text = text::decode(bytes).map_err(located)?;
    let documents = parse(&text).map_err(located)?;
    Ok((Arc::new(Source { name, text }), documents))
}

fn parse(text: &str) -> Result<Vec<Document>, SyntaxError> {
    let mut documents = if text.trim_start().starts_with(['{', '[', '/']) {
        // YAML may start that way too. If the text is neither, the parser that got further knows best.
        json::parse(text).or_else(|json| match json.problem.as_str() {
            // YAML would take it for a part of the next key.
            json::COMMENT => Err(json),
            _ => yaml::parse(text).map_err(|yaml| if yaml.line > json.line { yaml } else { json }),
        })
    } else {
        yaml::parse(text)
    }
    .map_err(|error| {
        likely_cause(text, error.line).filter(|_| error.problem.starts_with("invalid")).unwrap_or(error)
    })?;
    documents.retain(|document| !document.value.is_null());
    Ok(documents)
}

/// What comes along with pasted text, on the line of a syntax error or the one before.
fn likely_cause(text: &str, line: usize) -> Option<SyntaxError> {
    (1..).zip(text.lines()).take(line).skip(line.saturating_sub(2)).find_map(|(line, text)| {
        let problem = match text.trim_start_matches([' ', '\t']) {
            start if start.starts_with("```") => "this is a Markdown fence: remove it, and the one at the end",
            start if start.starts_with("//") => "a comment starts with `#` in YAML, and JSON has none",
            start if start.starts_with('\u{a0}') || start.contains(":\u{a0}") => {
                "this line has a no-break space: replace it with a plain one"
            }
            _ => return None,
        };
        Some(SyntaxError { line, problem: problem.into() })
    })
}

fn too_deep() -> String {
    format!("lists and maps nest deeper than the limit of {MAX_DEPTH}")
}

fn duplicate(key: &str) -> String {
    format!("the key `{key}` appears twice in one map: remove one, or put `---` between two objects")
}

/// Adds the object that `value` is, or those that it lists.
pub fn unpack(mut value: Value, origin: Place, inputs: &mut Vec<Input>) -> Result<()> {
    let Some(items) = take_items(&mut value) else {
        check_object(&value, &origin)?;
        inputs.push(Input { object: Object::new(value), origin });
        return Ok(());
    };
    let list = if value.is_array() { origin } else { origin.at("items") };
    items.into_iter().enumerate().try_for_each(|(index, item)| unpack(item, list.item(index), inputs))
}

/// The items of an array, a `List` or a typed list such as `PodList`, whose items lack their type.
fn take_items(value: &mut Value) -> Option<Vec<Value>> {
    if let Value::Array(items) = value {
        return Some(std::mem::take(items));
    }
    let item_kind = text(&value["kind"]).strip_suffix("List")?.to_owned();
    let mut items = match value.get_mut("items") {
        Some(Value::Array(items)) => std::mem::take(items),
        Some(Value::Null) => Vec::new(),
        _ => return None,
    };
    if !item_kind.is_empty() {
        for item in items.iter_mut().filter_map(Value::as_object_mut) {
            item.entry("apiVersion").or_insert_with(|| value["apiVersion"].clone());
            item.entry("kind").or_insert_with(|| item_kind.clone().into());
        }
    }
    Some(items)
}

fn check_object(value: &Value, place: &Place) -> Result<()> {
    ensure!(value.is_object(), place.error("expected a Kubernetes object, with `apiVersion`, `kind` and `metadata`"));
    let check_string = |field: &str, value: &Value| {
        ensure!(value.is_string() || value.is_null(), place.at(field).error("must be a string: put it in quotes"));
        Ok(())
    };
    let metadata = &value["metadata"];
    let is_list = value["items"].is_array() && metadata["name"].is_null();
    ensure!(!is_list, place.at("kind").error("must be `List`, for an object with `items` and no name"));
    for (field, value) in
        [("apiVersion", &value["apiVersion"]), ("kind", &value["kind"]), ("metadata.name", &metadata["name"])]
    {
        check_string(field, value)?;
        ensure!(!text(value).is_empty(), place.at(field).error("is required"));
    }
    check_string("metadata.namespace", &metadata["namespace"])?;
    for section in ["labels", "annotations"] {
        let entries = &metadata[section];
        ensure!(entries.is_object() || entries.is_null(), place.at("metadata").at(section).error("must be a map"));
        for (key, value) in entries.as_object().into_iter().flatten() {
            check_string(&format!("metadata.{section}.{key}"), value)?;
        }
    }
    Ok(())
}

#[cfg(test)]
pub mod tests;

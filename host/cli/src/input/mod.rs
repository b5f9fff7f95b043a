//! Reads YAML and JSON files as kubectl does.

mod json;
pub mod scalar;
mod text;
mod yaml;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use pintle_plan::Object;
use pintle_plan::object::{MAX_DEPTH, text};
use serde_json::{Map, Value};

/// An object, and the file and line that it came from.
#[derive(Debug)]
pub struct Input {
    pub object: Object,
    pub origin: String,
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
            let (name, documents) = read_documents(&file)?;
            for Document { line, value } in documents {
                unpack(value, format!("{name}:{line}"), &mut inputs)?;
            }
        }
    }
    Ok(inputs)
}

/// The one document in a file. A file without any reads as an empty map.
pub fn read_value(path: &Path) -> Result<Value> {
    let (name, documents) = read_documents(path)?;
    let mut documents = documents.into_iter();
    match (documents.next(), documents.next()) {
        (_, Some(second)) => bail!("{name}:{}: a second document starts here, and only one is expected", second.line),
        (first, None) => Ok(first.map_or_else(|| Map::new().into(), |document| document.value)),
    }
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

/// Returns the name by which errors call the file, too.
fn read_documents(path: &Path) -> Result<(String, Vec<Document>)> {
    let (name, bytes) = if is_stdin(path) {
        ("stdin".to_owned(), text::read(std::io::stdin()))
    } else {
        (path.display().to_string(), fs::File::open(path).and_then(text::read))
    };
    let bytes = bytes.with_context(|| format!("cannot read {name}"))?;
    let documents = parse(bytes).map_err(|SyntaxError { line, problem }| anyhow!("{name}:{line}: {problem}"))?;
    Ok((name, documents))
}

fn parse(bytes: Vec<u8>) -> Result<Vec<Document>, SyntaxError> {
    let text = text::decode(bytes)?;
    let mut documents = if text.trim_start().starts_with(['{', '[']) {
        // YAML may start that way too. If the text is neither, the parser that got further knows best.
        json::parse(&text)
            .or_else(|json| yaml::parse(&text).map_err(|yaml| if yaml.line > json.line { yaml } else { json }))
    } else {
        yaml::parse(&text)
    }?;
    documents.retain(|document| !document.value.is_null());
    Ok(documents)
}

fn too_deep() -> String {
    format!("lists and maps nest deeper than the limit of {MAX_DEPTH}")
}

fn duplicate(key: &str) -> String {
    format!("the key `{key}` appears twice in one map: remove one, or put `---` between two objects")
}

fn unpack(mut value: Value, origin: String, inputs: &mut Vec<Input>) -> Result<()> {
    let Some(items) = take_items(&mut value) else {
        check_object(&value).with_context(|| origin.clone())?;
        inputs.push(Input { object: Object::new(value), origin });
        return Ok(());
    };
    (1..).zip(items).try_for_each(|(number, item)| unpack(item, format!("{origin}, item {number}"), inputs))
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

fn check_object(value: &Value) -> Result<()> {
    ensure!(value.is_object(), "expected a Kubernetes object, with `apiVersion`, `kind` and `metadata`");
    let metadata = &value["metadata"];
    for (field, value) in
        [("apiVersion", &value["apiVersion"]), ("kind", &value["kind"]), ("metadata.name", &metadata["name"])]
    {
        check_string(field, value)?;
        ensure!(!text(value).is_empty(), "the object has no `{field}`");
    }
    check_string("metadata.namespace", &metadata["namespace"])?;
    for section in ["labels", "annotations"] {
        let entries = &metadata[section];
        ensure!(entries.is_object() || entries.is_null(), "`metadata.{section}` must be a map");
        for (key, value) in entries.as_object().into_iter().flatten() {
            check_string(&format!("metadata.{section}.{key}"), value)?;
        }
    }
    Ok(())
}

fn check_string(field: &str, value: &Value) -> Result<()> {
    ensure!(value.is_string() || value.is_null(), "`{field}` must be a string: put it in quotes");
    Ok(())
}

#[cfg(test)]
pub mod tests;

//! Reads a case, and refuses one that is malformed before anything runs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use pintle_plan::contract::Millis;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::expect;
use super::name::Name;
use super::request::{self, Request};
use crate::input::{self, Input, Place};

pub struct Case {
    pub name: String,
    pub place: Place,
    /// As the file has it.
    pub document: Value,
    pub given: Given,
    /// The first stands for what is given, and has no action.
    pub steps: Vec<Step>,
}

pub struct Given {
    pub parent: Parent,
    /// For a policy, in place of a parent.
    pub request: Option<Request>,
    /// The parent is among them.
    pub objects: Vec<Input>,
    pub children: Vec<Input>,
    pub config: Value,
    pub time: Option<Millis>,
    pub auto_ready: bool,
}

pub enum Parent {
    /// The first of the objects.
    Inline,
    Named(Name),
    TheOnlyOne,
}

pub struct Step {
    pub place: Place,
    /// Where it is in the document, as a JSON pointer.
    pub pointer: String,
    pub restart: bool,
    pub config: Option<Value>,
    pub apply: Vec<Input>,
    /// `edit` comes first, as a patch of `parent`.
    pub patches: Vec<(String, Value, Place)>,
    pub delete: Vec<(String, Place)>,
    pub ready: Vec<(String, Place)>,
    pub fail: BTreeMap<Name, String>,
    pub advance: Option<Duration>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a case, with `given` and `expect`")]
struct CaseFields {
    name: Option<String>,
    given: GivenFields,
    #[serde(default)]
    expect: Value,
    steps: Option<Vec<StepFields>>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "a map with `parent`, `request`, `objects` or `files`"
)]
struct GivenFields {
    parent: Value,
    request: Value,
    objects: Value,
    files: Value,
    children: Value,
    config: Option<Map<String, Value>>,
    time: Option<String>,
    auto_ready: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a step, such as `ready: all`")]
struct StepFields {
    #[serde(rename = "name")]
    _name: Option<String>,
    restart: Option<bool>,
    config: Option<Map<String, Value>>,
    apply: Value,
    edit: Option<Map<String, Value>>,
    patch: Option<BTreeMap<Name, Map<String, Value>>>,
    delete: Value,
    ready: Value,
    fail: Option<BTreeMap<Name, String>>,
    advance: Option<String>,
    expect: Value,
}

pub fn read(file: &Path) -> Result<Vec<Case>> {
    let folder = file.parent().unwrap_or(file);
    input::read_documents(file)?.into_iter().map(|(document, place)| Case::new(document, place, folder)).collect()
}

impl Case {
    fn new(document: Value, place: Place, folder: &Path) -> Result<Self> {
        ensure!(document.is_object(), place.error("expected a case, with `given` and `expect`"));
        ensure!(
            document.get("apiVersion").is_none(),
            place.error("this is an object, not a case: move it to a folder below, and name it under `given.files`")
        );
        let CaseFields { name, given, expect, steps } = place.decode(&document)?;
        if !given.request.is_null() {
            ensure!(
                steps.is_none(),
                place.at("steps").error("a case with a `request` has no steps: write one case for each")
            );
            for field in ["parent", "children", "autoReady"] {
                let problem = "has no meaning beside a `request`: put what the policy reads under `objects`";
                ensure!(document["given"][field].is_null(), place.at("given").at(field).error(problem));
            }
            request::check_form(&expect, &place.at("expect"))?;
            let given = Given::new(given, &place.at("given"), folder)?;
            return Ok(Self { name: name.unwrap_or_default(), place, document, given, steps: Vec::new() });
        }
        let mut all = vec![Step::new(StepFields { expect, ..StepFields::default() }, place.clone(), String::new())?];
        for (index, fields) in steps.into_iter().flatten().enumerate() {
            let at = place.at("steps").item(index);
            ensure!(document["steps"][index].is_object(), at.error("expected a step, such as `ready: all`"));
            all.push(Step::new(fields, at, format!("/steps/{index}"))?);
        }
        let given = Given::new(given, &place.at("given"), folder)?;
        Ok(Self { name: name.unwrap_or_default(), place, document, given, steps: all })
    }
}

impl Given {
    fn new(fields: GivenFields, place: &Place, folder: &Path) -> Result<Self> {
        let (mut objects, at) = (Vec::new(), place.at("parent"));
        let parent = match fields.parent {
            Value::Null => Parent::TheOnlyOne,
            name @ Value::String(_) => Parent::Named(at.decode(&name)?),
            object => {
                objects = objects_in(object, at.clone())?;
                ensure!(objects.len() == 1, at.error("must be one object: put the others under `objects`"));
                Parent::Inline
            }
        };
        objects.extend(objects_in(fields.objects, place.at("objects"))?);
        for (file, at) in one_or_more(&fields.files, &place.at("files"))? {
            // With the folder in front, `-` is a file's name too.
            let path: PathBuf = Path::new(if folder.as_os_str().is_empty() { ".".as_ref() } else { folder }).join(file);
            ensure!(path.exists(), at.error(format!("there is no {}", path.display())));
            objects.extend(input::read_objects(&[path])?);
        }
        let time = fields.time.map(|time| {
            let millis = time.parse::<jiff::Timestamp>().ok().and_then(|time| time.as_millisecond().try_into().ok());
            millis.with_context(|| place.at("time").error("write a time after 1970, such as 2030-01-01T00:00:00Z"))
        });
        Ok(Self {
            parent,
            request: (!fields.request.is_null())
                .then(|| Request::new(&fields.request, &place.at("request")))
                .transpose()?,
            objects,
            children: objects_in(fields.children, place.at("children"))?,
            config: fields.config.unwrap_or_default().into(),
            time: time.transpose()?,
            auto_ready: fields.auto_ready.unwrap_or_default(),
        })
    }
}

impl Step {
    fn new(fields: StepFields, place: Place, pointer: String) -> Result<Self> {
        expect::check_form(&fields.expect, &place.at("expect"))?;
        let (delete, ready) =
            (one_or_more(&fields.delete, &place.at("delete"))?, one_or_more(&fields.ready, &place.at("ready"))?);
        for (name, at) in delete.iter().chain(ready.iter().filter(|(name, _)| name != "all")) {
            at.decode::<Name>(&name.as_str().into())?;
        }
        let edit = fields.edit.map(|patch| ("parent".to_owned(), patch.into(), place.at("edit")));
        let patches = fields.patch.into_iter().flatten();
        let patches = patches.map(|(name, patch)| (name.to_string(), patch.into(), place.at(&format!("patch.{name}"))));
        let advance = fields.advance.map(|time| duration(&time, &place.at("advance")));
        Ok(Self {
            restart: fields.restart.unwrap_or_default(),
            config: fields.config.map(Value::from),
            apply: objects_in(fields.apply, place.at("apply"))?,
            patches: edit.into_iter().chain(patches).collect(),
            delete,
            ready,
            fail: fields.fail.unwrap_or_default(),
            advance: advance.transpose()?,
            place,
            pointer,
        })
    }

    /// Time passing is no change: the plugin must have asked to be called.
    pub fn only_waits(&self) -> bool {
        let is_idle = !self.restart && self.config.is_none() && self.apply.is_empty() && self.patches.is_empty();
        is_idle && self.delete.is_empty() && self.ready.is_empty() && self.fail.is_empty() && self.advance.is_some()
    }
}

pub fn duration(text: &str, place: &Place) -> Result<Duration> {
    let parsed = humantime::parse_duration(text).ok().filter(|time| *time <= Duration::from_hours(24 * 366 * 100));
    parsed.ok_or_else(|| place.error("write a time of up to 100 years, such as 500ms, 5m or 1h 30m"))
}

pub fn objects_in(value: Value, place: Place) -> Result<Vec<Input>> {
    let mut inputs = Vec::new();
    if !value.is_null() {
        input::unpack(value, place, &mut inputs)?;
    }
    Ok(inputs)
}

fn one_or_more(value: &Value, place: &Place) -> Result<Vec<(String, Place)>> {
    match value {
        Value::Null => Ok(Vec::new()),
        Value::String(one) => Ok(vec![(one.clone(), place.clone())]),
        list => Ok(place
            .decode::<Vec<String>>(list)?
            .into_iter()
            .enumerate()
            .map(|(at, one)| (one, place.item(at)))
            .collect()),
    }
}

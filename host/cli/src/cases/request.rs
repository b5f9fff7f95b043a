//! A case that asks a policy about one request.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use pintle_plan::Object;
use pintle_plan::contract::{ReviewOperation, ReviewOrigin};
use pintle_plan::offline::Cluster;
use pintle_plan::policy::Subject;
use pintle_sandbox::Program;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::expect::project;
use super::file::{Case, objects_in};
use super::scene::{configure, home};
use crate::input::{Input, Place};
use crate::offline::{Filler, check_schema, is_crd};

pub struct Request {
    place: Place,
    operation: ReviewOperation,
    subresource: Option<String>,
    object: Option<Input>,
    old: Option<Input>,
    user: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a map with `object` or `oldObject`")]
struct RequestFields {
    object: Value,
    old_object: Value,
    subresource: Option<String>,
    user: Option<Map<String, Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Expectations {
    violations: Option<Vec<String>>,
    warnings: Option<Vec<String>>,
    mutated: Option<Map<String, Value>>,
    failure: Option<String>,
}

pub fn check_form(expect: &Value, place: &Place) -> Result<()> {
    place.decode::<Option<Expectations>>(expect).map(drop)
}

impl Request {
    pub fn new(value: &Value, place: &Place) -> Result<Self> {
        let RequestFields { object, old_object, subresource, user } = place.decode(value)?;
        let only = |value, field: &str| {
            let mut objects = objects_in(value, place.at(field))?;
            ensure!(objects.len() <= 1, place.at(field).error("must be one object"));
            Ok(objects.pop())
        };
        let (object, old) = (only(object, "object")?, only(old_object, "oldObject")?);
        let operation = match (&object, &old) {
            (Some(_), None) => ReviewOperation::Create,
            (Some(_), Some(_)) => ReviewOperation::Update,
            (None, Some(_)) => ReviewOperation::Delete,
            (None, None) => {
                bail!(place.error("give `object` for a create, `oldObject` for a delete, or both for an update"))
            }
        };
        Ok(Self { place: place.clone(), operation, subresource, object, old, user: user.map(Value::from) })
    }

    /// Returns the expectations that would hold, and the plugin's log.
    pub fn play(&self, case: &Case, program: &Program) -> Result<(Value, Vec<String>)> {
        let (given, cluster) = (&case.given, Cluster::new());
        let plugin = Arc::new(configure(program.manifest(), &given.config, &case.place.at("given.config"))?);
        cluster.assume_kinds();
        given.time.into_iter().for_each(|time| cluster.set_now(time));
        let first = &self.object.as_ref().or(self.old.as_ref()).context("the request has no object")?.object;
        let mut filler = Filler::new(&cluster, home(first.namespace()));
        let (crds, others): (Vec<&Input>, Vec<&Input>) = given.objects.iter().partition(|input| is_crd(input));
        crds.into_iter().try_for_each(|crd| filler.add(crd, |object| cluster.insert(&object)).map(drop))?;
        cluster.install(program.manifest()).context("a CRD of the plugin is refused")?;
        for input in others {
            check_schema(&cluster, input, false)?;
            filler.add(input, |object| cluster.insert(&object))?;
        }
        let is_namespaced = cluster.resource(first.api_version(), first.kind()).is_none_or(|it| it.namespaced);
        let placed = |input: &Input| {
            let mut value = input.object.value().clone();
            if is_namespaced {
                value["metadata"]["namespace"] = home(first.namespace()).into();
            }
            check_schema(&cluster, input, false).map(|()| Object::new(value))
        };
        let (object, old) = (self.object.as_ref().map(placed).transpose()?, self.old.as_ref().map(placed).transpose()?);
        let key = object.iter().chain(&old).map(Object::key).next().unwrap_or(first.key());
        let subject = Subject {
            origin: ReviewOrigin::Admission,
            operation: self.operation,
            api_version: first.api_version().to_owned(),
            subresource: self.subresource.clone(),
            user: self.user.clone(),
            key,
            object,
            old,
        };
        let unasked = || self.place.error("the plugin does not review this kind, operation and subresource");
        let judged = cluster.review(&plugin, &subject, |call| program.review(call)).ok_or_else(unasked)?;
        let (expect, failure) = (&case.document["expect"], judged.as_ref().err().cloned());
        let judgement = judged.unwrap_or_default();
        let mutated = judgement.mutated.map_or(Value::Null, |mutated| project(&expect["mutated"], mutated.value()));
        let all = json!({"violations": judgement.violations, "warnings": judgement.warnings, "mutated": mutated, "failure": failure});
        // What a case does not mention must not happen.
        let is_said = |(field, value): &(&String, &Value)| {
            expect.get(field).is_some()
                || !(value.is_null() || **value == json!([]))
                || (*field == "violations" && failure.is_none() && !expect.is_object())
        };
        let corrected =
            all.as_object().into_iter().flatten().filter(is_said).map(|(field, value)| (field.clone(), value.clone()));
        Ok((Value::Object(corrected.collect()), cluster.take_log().into_iter().map(|(_, line)| line).collect()))
    }
}

//! A plugin for testing hosts: its parent spells out the answer, good or bad.

mod answer;
mod build;
mod children;
mod misbehave;
mod script;
#[cfg(test)]
mod tests;
mod trial;

use std::collections::BTreeMap;

use pintle_sdk::decode;
use pintle_sdk::prelude::*;

use crate::answer::answer;
use crate::script::{Finale, Script};

const SPEC_ANNOTATION: &str = "test.pintle.dev/spec";

/// Spells out what the plugin answers.
#[parent(group = "test.pintle.dev", version = "v1", plural = "echoes", status = Status)]
struct Echo {
    #[serde(flatten)]
    script: Script,
}

/// An Echo that is cluster-scoped.
#[parent(group = "test.pintle.dev", version = "v1", plural = "clusterechoes", status = Status, cluster)]
struct ClusterEcho {
    #[serde(flatten)]
    script: Script,
}

/// An Echo that the plugin finalizes.
#[parent(group = "test.pintle.dev", version = "v1", plural = "finalechoes", status = Status)]
struct FinalEcho {
    #[serde(flatten)]
    script: Script,
    /// What the plugin answers while the parent leaves. Without it, it is done at once.
    finalize: Option<Finale>,
}

#[kind(api_version = "v1")]
struct ServiceAccount {}

/// Whatever the spec asks for.
#[schema]
struct Status {
    #[serde(flatten)]
    fields: Map<String, Value>,
}

/// The plugin's configuration.
#[schema]
struct Config {
    /// Labels for every child that is applied, replaced or ensured.
    labels: BTreeMap<String, String>,
}

#[reconcile(writes("*"), reads("*"), adopts("*"), patches("*"), cross_namespace)]
fn echo(parent: &Parent<Echo, Config>, out: &mut Desired) -> Result<()> {
    answer(parent, build::script(parent)?.as_ref().unwrap_or(&parent.script), out)
}

#[reconcile]
fn cluster_echo(parent: &Parent<ClusterEcho, Config>, out: &mut Desired) -> Result<()> {
    answer(parent, &parent.script, out)
}

#[reconcile(finalize = finalize_echo)]
fn final_echo(parent: &Parent<FinalEcho, Config>, out: &mut Desired) -> Result<()> {
    answer(parent, &parent.script, out)
}

fn finalize_echo(parent: &Parent<FinalEcho, Config>, why: Departure, out: &mut Desired) -> Result<Teardown> {
    answer::finale(parent, parent.finalize.as_ref(), why, out)
}

#[reconcile(decorator, labels = "test.pintle.dev/echo", annotations = SPEC_ANNOTATION, finalize = finalize_account)]
fn account(parent: &Parent<ServiceAccount, Config>, out: &mut Desired) -> Result<()> {
    answer(parent, &annotated_spec(parent)?.script, out)
}

fn finalize_account(parent: &Parent<ServiceAccount, Config>, why: Departure, out: &mut Desired) -> Result<Teardown> {
    answer::finale(parent, annotated_spec(parent)?.finalize.as_ref(), why, out)
}

fn annotated_spec(account: &Object<ServiceAccount>) -> Result<FinalEcho> {
    let spec = account.annotation(SPEC_ANNOTATION).unwrap_or("{}").parse::<Value>();
    decode(SPEC_ANNOTATION, &spec.map_err(|error| Error::invalid(SPEC_ANNOTATION, error))?)
}

plugin!(echo, cluster_echo, final_echo, account, trial::judge);

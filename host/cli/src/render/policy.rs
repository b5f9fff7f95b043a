//! Runs a policy on the objects in some files.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use pintle_plan::Object;
use pintle_plan::contract::ReviewOrigin;
use pintle_plan::policy::Subject;
use pintle_sandbox::Program;
use serde_json::Value;

use super::Args;
use crate::input::Input;
use crate::offline::{Filler, empty_cluster, is_crd};
use crate::{load, terminal};

/// Returns whether it allows them all.
pub fn run(args: &Args, program: &Program, inputs: &[Input]) -> Result<bool> {
    let (plugin, cluster) = (Arc::new(load::configured(program.manifest(), args.config.as_deref())?), empty_cluster());
    let mut filler = Filler::new(&cluster, args.namespace.as_deref().unwrap_or("default"));
    let (crds, others): (Vec<&Input>, Vec<&Input>) = inputs.iter().partition(|input| is_crd(input));
    let stored =
        crds.into_iter().chain(others).map(|input| Ok((input, filler.add(input, |object| cluster.insert(&object))?)));
    let stored: Vec<(&Input, Object)> = stored.collect::<Result<_>>()?;

    let (mut allowed, mut reviewed, mut refused) = (Vec::new(), 0, 0);
    for (Input { object, origin }, stored) in stored {
        let mut value = object.value().clone();
        if !stored.namespace().is_empty() {
            value["metadata"]["namespace"] = stored.namespace().into();
        }
        let subject = Subject::write(ReviewOrigin::Admission, Object::new(value), None);
        let Some(judged) = cluster.review(&plugin, &subject, |call| program.review(call)) else {
            allowed.push(object.value().clone());
            continue;
        };
        super::show_log(&cluster);
        let place = format!("{origin}: {}", subject.key.seen_from(stored.namespace()));
        let judgement = judged.map_err(|why| anyhow!(why)).with_context(|| format!("{place}: the policy fails"))?;
        judgement.warnings.iter().for_each(|warning| terminal::note(&format!("warning: {place}: {warning}")));
        judgement.violations.iter().for_each(|violation| terminal::note(&format!("refused: {place}: {violation}")));
        (reviewed, refused) = (reviewed + 1, refused + usize::from(!judgement.violations.is_empty()));
        if judgement.violations.is_empty() {
            allowed
                .push(judgement.mutated.map_or_else(|| object.value().clone(), |mutated| as_given(&mutated, object)));
        }
    }
    terminal::print(&args.output.objects(&allowed))?;
    terminal::note(&format!("objects {}, reviewed {reviewed}, refused {refused}", inputs.len()));
    Ok(refused == 0)
}

/// One that named no namespace can still be applied to any.
fn as_given(mutated: &Object, given: &Object) -> Value {
    let mut value = mutated.value().clone();
    if given.namespace().is_empty() {
        value["metadata"].as_object_mut().map(|metadata| metadata.remove("namespace"));
    }
    value
}

//! Compares two builds with no cluster: the old one makes its children, and the new one is previewed on them.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use pintle_plan::manifest::Manifest;
use pintle_plan::object::text;
use pintle_plan::offline::Driver;
use pintle_plan::preview::{Preview, differences};
use pintle_plan::{Object, Plugin};
use pintle_sandbox::Program;
use serde_json::json;

use super::Args;
use super::findings::Findings;
use crate::describe;
use crate::offline::{self, assume_ready};
use crate::{input, load};

pub fn compare(old: &Path, args: &Args) -> Result<Findings> {
    let inputs = input::read_objects(&args.files)?;
    let (old, new) = (load::program(old)?, load::program(&args.plugin)?);
    let (before, after) = (old.manifest(), new.manifest());
    let (asked, asks) = (requests(before), requests(after));
    let earlier_crd = |name| before.crds.iter().find(|crd| crd["metadata"]["name"] == name);
    let [was, is] = [before, after].map(|manifest| json!({"configSchema": manifest.config_schema}));
    let mut findings = Findings {
        title: format!("{} {} to {}", before.name, before.version, after.version),
        access_removed: asked.difference(&asks).cloned().collect(),
        access_added: asks.difference(&asked).cloned().collect(),
        config_schema: differences(&was, &is),
        ..Findings::default()
    };
    after.crds.iter().for_each(|crd| findings.compare_crd(earlier_crd(text(&crd["metadata"]["name"])), crd, &[]));
    if !args.files.is_empty() {
        findings.parents = previews(&old, &new, &inputs, args)?;
        findings.compared = findings.parents.len();
    }
    Ok(findings)
}

/// All that a manifest asks for, a line each.
fn requests(manifest: &Manifest) -> BTreeSet<String> {
    let mut lines = BTreeSet::from([format!("is named {}", manifest.name)]);
    lines.extend(manifest.hooks.iter().map(|hook| format!("has the hook {}", text(&json!(hook)))));
    lines.extend(manifest.parents.iter().map(|parent| format!("serves {}", describe::parent(parent))));
    lines.extend(manifest.crds.iter().map(|crd| format!("installs the CRD {}", text(&crd["metadata"]["name"]))));
    for rule in &manifest.access.objects {
        let mut single = rule.clone();
        for verb in &rule.verbs {
            single.verbs = vec![*verb];
            lines.insert(describe::rule(&single));
        }
    }
    lines.extend(manifest.access.cross_namespace.then(|| "reaches other namespaces".to_owned()));
    lines
}

fn previews(old: &Program, new: &Program, inputs: &[input::Input], args: &Args) -> Result<Vec<Preview>> {
    let (before, after) = (old.manifest(), new.manifest());
    // The configuration may be on standard input, which can be read only once.
    let next = load::configured(after, args.config.as_deref())?;
    let first = match &args.from_config {
        None if before.config_schema.is_some() => Plugin::new(before.clone(), &next.config.parse()?)
            .context("the earlier build cannot use the same configuration: give it one with --from-config")?,
        file => load::configured(before, file.as_deref())?,
    };
    let next = Plugin { id: first.id.clone(), ..next };
    let cluster = offline::cluster(&[before, after], inputs, args.namespace.as_deref())?;

    let mut running = Driver::new(&cluster, first, |call| assume_ready(old.call(call)))?;
    running.set_auto_ready(true);
    running.settle().context("the earlier build does not settle")?;
    let mut parents: BTreeSet<_> = running.parents().into_iter().collect();
    let baseline: Vec<Preview> = parents.iter().filter_map(|key| running.preview(key)).collect();

    // A CRD in the files is somebody else's, which no plugin updates.
    let is_foreign = |crd| inputs.iter().any(|input| input.object.key() == Object::new(Clone::clone(crd)).key());
    for crd in after.crds.iter().filter(|crd| !is_foreign(*crd)) {
        cluster.apply(crd)?;
    }
    let mut candidate = Driver::new(&cluster, next, |call| assume_ready(new.call(call)))?;
    parents.extend(candidate.parents());
    let mut previews = Vec::new();
    for key in parents.iter().filter(|key| after.parent_kind(key).is_some()) {
        // An empty patch brings in the defaults of the new CRD, as a read from a real server would.
        let parent = cluster.edit(key, "kubectl", &json!({}))?;
        let mut preview = candidate.preview(key).with_context(|| format!("cannot preview {key}"))?;
        // What was wrong before is not this build's doing.
        if let Some(earlier) = baseline.iter().find(|earlier| earlier.parent == *key) {
            preview.failure.take_if(|failure| earlier.failure.as_ref() == Some(failure));
            preview.obstacles.retain(|obstacle| !earlier.obstacles.contains(obstacle));
            preview.changes.retain(|change| !earlier.changes.contains(change));
        }
        if !preview.is_empty() || after.parent_kind(key).is_some_and(|kind| kind.selects(&parent)) {
            previews.push(preview);
        }
    }
    Ok(previews)
}

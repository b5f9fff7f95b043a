//! `pintle inspect`: what a plugin is, serves and asks for.

use std::fmt::Write as _;
use std::path::PathBuf;

use anyhow::Result;
use pintle_plan::manifest::{Manifest, PolicyNeeds};
use pintle_plan::object::text;
use pintle_plan::text::printable;
use serde_json::json;

use crate::describe;
use crate::output::Format;
use crate::{load, terminal};

/// Show a plugin's manifest, requested access, size and digest
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  pintle inspect site.wasm\n  pintle inspect site.wasm -o json | jq '.manifest.crds[]'"
)]
pub struct Args {
    /// A component file, a plugin folder to build first, or an oci:// reference
    plugin: PathBuf,
    /// Print the whole manifest in this format, instead of a summary
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub fn run(args: &Args) -> Result<()> {
    let program = load::program(&args.plugin)?;
    let (manifest, digest, size) = (program.manifest(), program.digest(), program.size());
    terminal::print(&match args.output {
        Some(format) => format.value(&json!({"digest": digest, "size": size, "manifest": manifest})),
        None => summary(manifest, digest, size),
    })
}

fn summary(manifest: &Manifest, digest: &str, size: usize) -> String {
    let hooks: Vec<String> = manifest.hooks.iter().map(|hook| text(&json!(hook)).to_owned()).collect();
    let reach =
        if manifest.access.cross_namespace { "other namespaces too" } else { "a namespaced parent's own namespace" };
    let config = manifest.config_schema.iter().map(|schema| match schema["properties"].as_object() {
        Some(properties) => properties.keys().cloned().collect::<Vec<_>>().join(", "),
        None => "see the schema with -o yaml".to_owned(),
    });
    let rows = [
        ("Name", vec![manifest.name.clone()]),
        ("Version", vec![manifest.version.clone()]),
        ("Digest", vec![digest.to_owned()]),
        ("Size", vec![format!("{:.2} KiB ({size} bytes)", size as f64 / 1024.0)]),
        ("Hooks", vec![hooks.join(", ")]),
        ("Parents", manifest.parents.iter().map(describe::parent).collect()),
        ("CRDs", manifest.crds.iter().map(|crd| text(&crd["metadata"]["name"]).to_owned()).collect()),
        ("Access", manifest.access.objects.iter().map(describe::rule).collect()),
        ("Reach", vec![reach.to_owned()]),
        ("Config", config.collect()),
    ];
    let mut out = String::new();
    let needs = manifest.reviews().then(|| manifest.policy.clone().unwrap_or_default());
    let reviews = needs.map(|PolicyNeeds { operations, subresources, .. }| {
        let operations: Vec<String> = operations.iter().map(|operation| text(&json!(operation)).to_owned()).collect();
        let subresources = subresources.iter().map(|name| format!("also of the subresource {name}"));
        ("Reviews", std::iter::once(operations.join(", ")).chain(subresources).collect())
    });
    for (title, lines) in rows.into_iter().chain(reviews) {
        let mut title = format!("{title}:");
        for line in if lines.is_empty() { vec!["none".to_owned()] } else { lines } {
            // Nothing is cut: the end of a line may be the access that matters.
            let _ = writeln!(out, "{:9}{}", std::mem::take(&mut title), printable(&line, usize::MAX));
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_summary_shows_all_access_and_its_limits() {
        let manifest = json!({
            "name": "shop", "version": "1.2", "hooks": ["reconcile", "finalize"],
            "parents": [{"apiVersion": "v1", "kind": "Service", "role": "decorator", "labelSelector": "shop"}],
            "access": {"crossNamespace": true, "objects": [
                {"group": "apps", "kind": "Deployment", "verbs": ["read", "write"]},
                {"group": "", "kind": "Secret", "verbs": ["read"], "names": ["key\u{1b}"], "namespaces": ["a", "b"]},
            ]},
        });
        let expected = "\
Name:    shop
Version: 1.2
Digest:  sha256:ab
Size:    2.00 KiB (2048 bytes)
Hooks:   reconcile, finalize
Parents: Service (v1), as decorator, with labels shop
CRDs:    none
Access:  Deployment.apps: read, write
         Secret: read; only named key\\u{1b}; only in a, b
Reach:   other namespaces too
Config:  none
";
        assert_eq!(summary(&serde_json::from_value(manifest).unwrap(), "sha256:ab", 2048), expected);
    }
}

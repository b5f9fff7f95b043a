//! `pintle push`: publishes a plugin to an OCI registry.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use pintle_oci::{Reference, Upload};
use wit_component::DecodedWasm;

use crate::connection::block_on;
use crate::{load, registry, terminal};

/// Publish a plugin to an OCI registry, and print its reference by digest
#[derive(clap::Args)]
#[command(after_help = "\
It uses the credentials of `docker login`.

Examples:
  pintle push site.wasm registry.example.com/plugins/site:1.4
  cosign sign --key cosign.key $(pintle push plugins/site registry.example.com/plugins/site:1.4)")]
pub struct Args {
    /// A component file, a plugin folder to build first, or an oci:// reference
    #[arg(value_name = "FILE")]
    plugin: PathBuf,
    /// The repository and the tag
    #[arg(value_name = "REF")]
    reference: String,
    #[command(flatten)]
    registry: registry::Args,
}

pub fn run(args: &Args) -> Result<()> {
    let reference: Reference = args.reference.parse()?;
    if reference.digest().is_some() {
        bail!("cannot push to a digest: give a tag, as in registry.example.com/plugins/site:1.4");
    }
    let component = load::component(&args.plugin)?;
    let manifest = load::compile(&args.plugin, &component)?.manifest().clone();
    let [imports, exports] = interfaces(&component);
    let digest = pintle_plan::text::sha256(&component);
    let upload = Upload { component, name: manifest.name.clone(), version: manifest.version, imports, exports };
    let access = args.registry.access()?;
    let pushed = async {
        pintle_oci::push(upload, &reference, &access).await.with_context(|| format!("cannot push {reference}"))
    };
    let (pinned, name) = (block_on(pushed)?, manifest.name);
    terminal::print(&format!("{pinned}\n"))?;
    terminal::note(&format!("A status shows the component's own digest, which is {digest}."));
    let pushed = pinned.digest().unwrap_or_default();
    terminal::note(&format!("To wait for its rollout: pintle rollout status {name} --watch --digest {pushed}"));
    Ok(())
}

/// The names of the imports, and of the exports.
fn interfaces(component: &[u8]) -> [Vec<String>; 2] {
    let Ok(DecodedWasm::Component(resolve, world)) = wit_component::decode(component) else {
        return Default::default();
    };
    let world = &resolve.worlds[world];
    [&world.imports, &world.exports].map(|items| items.keys().map(|key| resolve.name_world_key(key)).collect())
}

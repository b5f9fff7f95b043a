//! The flags that say how an OCI registry is reached, and `oci://` in place of a plugin's file.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use clap::builder::FalseyValueParser;
use pintle_oci::{Access, Artifact, Credentials, PublicKey, Pull, Reference};
use pintle_plan::text::digest;
use pintle_sandbox::{MAX_COMPONENT_SIZE, default_cache_dir};

use crate::connection::block_on;
use crate::files;

const HEADING: &str = "Registry";

#[derive(Parser)]
#[group(skip)]
#[command(about = None, long_about = None)]
pub struct Args {
    /// Reach the registry without TLS
    #[arg(long, env = "PINTLE_PLAIN_HTTP", value_parser = FalseyValueParser::new(), help_heading = HEADING)]
    pub plain_http: bool,
    /// Certificates in PEM to trust besides this machine's
    #[arg(long, env = "PINTLE_CA_FILE", value_name = "FILE", help_heading = HEADING)]
    ca_file: Option<PathBuf>,
}

impl Args {
    /// The credentials are those of `docker login`.
    pub fn access(&self) -> Result<Access> {
        let ca_bundle = self.ca_file.as_deref().map(read_pem).transpose()?;
        Ok(Access { credentials: Credentials::Docker, ca_bundle, plain_http: self.plain_http })
    }

    pub fn pull(&self, reference: &Reference, key: Option<&PublicKey>) -> Result<Artifact> {
        let pull = Pull { reference, access: &self.access()?, mirrors: &[], key, limit: MAX_COMPONENT_SIZE };
        block_on(async { pull.fetch().await.with_context(|| format!("cannot fetch {reference}")) })
    }
}

pub fn read_pem(file: &Path) -> Result<String> {
    let text = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// What a `PLUGIN` argument names in a registry, if it does.
pub fn reference(plugin: &Path) -> Result<Option<Reference>> {
    Ok(plugin.to_str().filter(|text| text.starts_with(Reference::SCHEME)).map(str::parse).transpose()?)
}

/// For the commands that take the registry's settings from the environment alone.
pub fn download(reference: &Reference) -> Result<PathBuf> {
    let Artifact { component, .. } = Args::try_parse_from(["pintle"])?.pull(reference, None)?;
    let folder = default_cache_dir().context("there is no cache folder: set PINTLE_CACHE_DIR")?.join("pulled");
    let file = folder.join(format!("{}.wasm", digest(&component, 64)));
    let stored = fs::create_dir_all(&folder).and_then(|()| files::replace(&file, &component, files::PRIVATE));
    stored.with_context(|| format!("cannot write {}", file.display()))?;
    Ok(file)
}

//! One version of a plugin, as a pass needs it.

use serde_json::Value;

use crate::manifest::{Manifest, ManifestError};
use crate::text::shorten;

#[derive(Clone, Debug)]
pub struct Plugin {
    /// What its marks, field managers, finalizer, ledger and Lease are named after.
    pub id: String,
    pub manifest: Manifest,
    /// JSON that has passed the manifest's schema.
    pub config: String,
    /// The one namespace that the host serves, if it is limited to one.
    pub namespace: Option<String>,
}

impl Plugin {
    /// A plugin that goes by its manifest's name, and serves every namespace.
    pub fn new(manifest: Manifest, config: &Value) -> Result<Self, ManifestError> {
        manifest.check_config(config)?;
        Ok(Self { id: manifest.name.clone(), manifest, config: config.to_string(), namespace: None })
    }

    /// The id, short enough for the name part of a label's key.
    pub fn short_id(&self) -> String {
        shorten(&self.id, 63)
    }

    /// The field manager of children and statuses.
    pub fn manager(&self) -> String {
        format!("pintle/{}", self.short_id())
    }

    pub fn finalizer(&self) -> String {
        format!("pintle.dev/{}", self.short_id())
    }
}

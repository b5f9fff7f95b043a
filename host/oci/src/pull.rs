//! Fetches a component, from a mirror or from its own registry.

use std::time::Duration;

use oci_client::RegistryOperation;
use pintle_plan::object::{items, text};
use pintle_plan::text::printable;
use serde_json::Value;

use crate::repository::Repository;
use crate::{Access, Error, LAYER_TYPE, PublicKey, Reference};

/// For one registry. Each read has a shorter limit, which a trickle would never reach.
const DEADLINE: Duration = Duration::from_secs(300);

pub struct Pull<'a> {
    pub reference: &'a Reference,
    pub access: &'a Access,
    /// Tried in order, before the reference's own registry.
    pub mirrors: &'a [String],
    /// The artifact must be signed by it.
    pub key: Option<&'a PublicKey>,
    /// In bytes.
    pub limit: usize,
}

pub struct Artifact {
    /// By its manifest's digest.
    pub pinned: Reference,
    pub component: Vec<u8>,
}

impl Pull<'_> {
    pub async fn fetch(&self) -> Result<Artifact, Error> {
        self.fetch_unless(None).await?.ok_or(Error::NotFound)
    }

    /// `None`, without a download, if the reference still leads to `known`.
    pub async fn fetch_unless(&self, known: Option<&Reference>) -> Result<Option<Artifact>, Error> {
        let mirrors = self.mirrors.iter().map(|mirror| self.reference.at_mirror(mirror));
        let mut worst = None;
        for place in mirrors.chain([Ok(self.reference.clone())]) {
            let attempt = tokio::time::timeout(DEADLINE, self.fetch_from(place?, known)).await;
            match attempt.unwrap_or_else(|_| Err(Error::Unreachable("it is too slow".into()))) {
                Ok(artifact) => return Ok(artifact),
                // What is wrong with a mirror's copy says more than that the origin is out of reach.
                Err(Error::Unreachable(_)) if worst.as_ref().is_some_and(|it| !matches!(it, Error::Unreachable(_))) => {
                }
                Err(error) => worst = Some(error),
            }
        }
        Err(worst.unwrap_or(Error::NotFound))
    }

    async fn fetch_from(&self, place: Reference, known: Option<&Reference>) -> Result<Option<Artifact>, Error> {
        let repository = Repository::open(place, self.access, RegistryOperation::Pull).await?;
        if let Some(known) = known
            && repository.digest().await.is_some_and(|digest| self.reference.with_digest(&digest) == *known)
        {
            return Ok(None);
        }
        let manifest = repository.manifest(&repository.reference).await?;
        let pinned = self.reference.with_digest(&manifest.digest);
        if known == Some(&pinned) {
            return Ok(None);
        }
        let layer = component_layer(&manifest.content)?;
        if let Some(key) = self.key {
            key.verify(&repository, &manifest.digest).await?;
        }
        Ok(Some(Artifact { pinned, component: repository.blob(layer, self.limit).await? }))
    }
}

fn component_layer(manifest: &Value) -> Result<&Value, Error> {
    let layers = items(&manifest["layers"]);
    let components: Vec<&Value> = layers.iter().filter(|layer| layer["mediaType"] == LAYER_TYPE).collect();
    match (components.as_slice(), layers.first()) {
        ([only], _) => Ok(only),
        ([], Some(other)) => {
            let found = printable(text(&other["mediaType"]), 100);
            Err(Error::NotWasm(format!("its layer is {found}, not {LAYER_TYPE}")))
        }
        ([], None) => Err(Error::NotWasm("it has no layer".into())),
        _ => Err(Error::NotWasm("it holds several components".into())),
    }
}

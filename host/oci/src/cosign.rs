//! Checks cosign's signatures against a public key, with no transparency log.
//!
//! Cosign 3 attaches a Sigstore bundle as a referrer. Earlier versions push a tag that ends in `.sig`.

use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_plan::object::{items, text};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use webpki::{RawPublicKeyEntity, ring};

use crate::repository::{Repository, is_sha256};
use crate::{Error, Reference};

const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle";
/// Tells a signature from an attestation, which the same key may have made about a bad artifact.
const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const MOST_SIGNATURES: usize = 100;
const LARGEST_SIGNATURE: usize = 1 << 20;

/// An ECDSA, Ed25519 or RSA key.
pub struct PublicKey(SubjectPublicKeyInfoDer<'static>);

impl FromStr for PublicKey {
    type Err = Error;

    fn from_str(pem: &str) -> Result<Self, Error> {
        let der = SubjectPublicKeyInfoDer::from_pem_slice(pem.trim_start_matches('\u{feff}').trim().as_bytes());
        der.ok().filter(|der| RawPublicKeyEntity::try_from(der).is_ok()).map(Self).ok_or(Error::BadKey)
    }
}

impl PublicKey {
    /// Succeeds if this key has signed the manifest with this digest.
    pub(crate) async fn verify(&self, repository: &Repository, digest: &str) -> Result<(), Error> {
        match self.find_bundle(repository, digest).await {
            Ok(true) => Ok(()),
            _ if self.find_tagged(repository, digest).await? => Ok(()),
            Ok(false) | Err(Error::NotFound) => Err(Error::Unsigned),
            Err(error) => Err(error),
        }
    }

    async fn find_bundle(&self, repository: &Repository, digest: &str) -> Result<bool, Error> {
        let index = repository.client.pull_referrers(&repository.reference.with_digest(digest).0, None).await?;
        for referrer in index.manifests.iter().filter(|it| is_sha256(&it.digest)).take(MOST_SIGNATURES) {
            let layers = layers(repository, &repository.reference.with_digest(&referrer.digest)).await?;
            let Some(layer) = layers.iter().find(|it| text(&it["mediaType"]).starts_with(BUNDLE_TYPE)) else {
                continue;
            };
            let bundle = match repository.blob(layer, LARGEST_SIGNATURE).await {
                // An attestation can be far larger than any signature.
                Err(Error::TooLarge { .. }) => continue,
                bundle => parse(&bundle?),
            };
            if self.has_sealed(&bundle["dsseEnvelope"], digest) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn has_sealed(&self, envelope: &Value, digest: &str) -> bool {
        let (payload, kind) = (decode(&envelope["payload"]), text(&envelope["payloadType"]));
        let statement = parse(&payload);
        let is_about = |subject: &Value| digest.strip_prefix("sha256:") == subject["digest"]["sha256"].as_str();
        let message = [format!("DSSEv1 {} {kind} {} ", kind.len(), payload.len()).as_bytes(), &payload].concat();
        statement["predicateType"] == SIGNATURE_PREDICATE
            && items(&statement["subject"]).iter().any(is_about)
            && items(&envelope["signatures"]).iter().any(|it| self.has_signed(&message, &decode(&it["sig"])))
    }

    async fn find_tagged(&self, repository: &Repository, digest: &str) -> Result<bool, Error> {
        let tag = repository.reference.with_tag(&format!("{}.sig", digest.replace(':', "-")));
        for layer in layers(repository, &tag).await?.iter().take(MOST_SIGNATURES) {
            let payload = repository.blob(layer, LARGEST_SIGNATURE).await?;
            if parse(&payload)["critical"]["image"]["docker-manifest-digest"] == digest
                && self.has_signed(&payload, &decode(&layer["annotations"][SIGNATURE_ANNOTATION]))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        let algorithms = [
            ring::ECDSA_P256_SHA256,
            ring::ECDSA_P384_SHA256,
            ring::ECDSA_P384_SHA384,
            ring::ED25519,
            ring::RSA_PKCS1_2048_8192_SHA256,
        ];
        RawPublicKeyEntity::try_from(&self.0).is_ok_and(|key| {
            algorithms.into_iter().any(|algorithm| key.verify_signature(algorithm, message, signature).is_ok())
        })
    }
}

/// A manifest that is not there has none.
async fn layers(repository: &Repository, reference: &Reference) -> Result<Vec<Value>, Error> {
    match repository.manifest(reference).await {
        Err(Error::NotFound) => Ok(Vec::new()),
        manifest => Ok(items(&manifest?.content["layers"]).to_vec()),
    }
}

fn decode(base64: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(text(base64)).unwrap_or_default()
}

fn parse(json: &[u8]) -> Value {
    serde_json::from_slice(json).unwrap_or_default()
}

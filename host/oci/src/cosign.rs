//! Checks cosign's signatures against a public key, with no transparency log.
//!
//! Cosign 3 attaches a Sigstore bundle as a referrer. Earlier versions push a tag that ends in `.sig`.

use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use pintle_plan::object::{items, text};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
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
        let mut referrers = referrers(repository, digest).await?;
        // Not every registry reports the type, so the others are still tried.
        referrers.sort_by_key(|it| !text(&it["artifactType"]).starts_with(BUNDLE_TYPE));
        for referrer in referrers.iter().map(|it| text(&it["digest"])).filter(|it| is_sha256(it)).take(MOST_SIGNATURES)
        {
            let layers = entries(repository, &repository.reference.with_digest(referrer), "layers").await?;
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
        for layer in entries(repository, &tag, "layers").await?.iter().take(MOST_SIGNATURES) {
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

async fn referrers(repository: &Repository, digest: &str) -> Result<Vec<Value>, Error> {
    let index = repository.client.pull_referrers(&repository.reference.with_digest(digest).0, None).await?;
    if index.manifests.is_empty() {
        // The client takes any refusal of the fallback tag, even a 429, for an empty list.
        return entries(repository, &repository.reference.with_tag(&digest.replace(':', "-")), "manifests").await;
    }
    Ok(index.manifests.iter().map(|it| json!(it)).collect())
}

/// A manifest that is not there has none.
async fn entries(repository: &Repository, reference: &Reference, list: &str) -> Result<Vec<Value>, Error> {
    match repository.manifest(reference).await {
        Err(Error::NotFound) => Ok(Vec::new()),
        manifest => Ok(items(&manifest?.content[list]).to_vec()),
    }
}

fn decode(base64: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(text(base64)).unwrap_or_default()
}

fn parse(json: &[u8]) -> Value {
    serde_json::from_slice(json).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use oci_client::RegistryOperation;

    use super::*;
    use crate::{Access, sha256};

    /// One without the referrers API, which answers for the fallback tag with this status and error.
    fn registry(fallback: (u16, &'static str)) -> Reference {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let reference = format!("{}/site:1", listener.local_addr().unwrap()).parse().unwrap();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head: Vec<_> =
                    BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
                let is_fallback = head[0].contains("/manifests/sha256-") && !head[0].contains(".sig");
                let (status, code) = if is_fallback { fallback } else { (404, "MANIFEST_UNKNOWN") };
                let body = json!({"errors": [{"code": code, "message": code}]});
                write!(stream, "HTTP/1.0 {status} Refused\r\n\r\n{body}").unwrap();
            }
        });
        reference
    }

    #[tokio::test]
    async fn a_busy_registry_is_not_taken_to_have_no_signature() {
        let (access, key) = (Access { plain_http: true, ..Access::default() }, PublicKey(Vec::new().into()));
        for (fallback, expected) in
            [((429, "TOOMANYREQUESTS"), "answered with an error"), ((404, "MANIFEST_UNKNOWN"), "no signature")]
        {
            let repository = Repository::open(registry(fallback), &access, RegistryOperation::Pull).await.unwrap();
            let error = key.verify(&repository, &sha256(b"")).await.unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}

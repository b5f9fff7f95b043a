//! Reads from one repository, and checks everything against its digest.

use futures::StreamExt;
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, RegistryOperation};
use pintle_plan::object::text;
use serde_json::Value;

use crate::{Access, Error, MANIFEST_TYPE, Reference, sha256};

/// Asked for as well, so that a container image is named as one rather than reported missing.
const OTHER_MANIFEST_TYPES: [&str; 3] = [
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
];

const LARGEST_MANIFEST: usize = 4 << 20;

pub struct Repository {
    pub client: Client,
    auth: RegistryAuth,
    pub reference: Reference,
}

pub struct Manifest {
    pub digest: String,
    pub content: Value,
}

impl Repository {
    /// Left to itself, the client would pass over a failure to get a token, and go on without one.
    pub async fn open(reference: Reference, access: &Access, operation: RegistryOperation) -> Result<Self, Error> {
        let access = access.clone();
        let open = move || {
            let client = access.client(operation == RegistryOperation::Push)?;
            Ok::<_, Error>(Self {
                client,
                auth: access.credentials.find(reference.registry(), reference.0.repository())?,
                reference,
            })
        };
        let this = tokio::task::spawn_blocking(open).await.map_err(|error| Error::Failed(error.to_string()))??;
        this.client.auth(&this.reference.0, &this.auth, operation).await?;
        Ok(this)
    }

    /// By a HEAD, which registries do not count as a pull. `None` if it does not tell.
    pub async fn digest(&self) -> Option<String> {
        self.client.fetch_manifest_digest(&self.reference.0, &self.auth).await.ok()
    }

    pub async fn manifest(&self, reference: &Reference) -> Result<Manifest, Error> {
        let types = [&[MANIFEST_TYPE][..], &OTHER_MANIFEST_TYPES].concat();
        let (bytes, _) = self.client.pull_manifest_raw(&reference.0, &self.auth, &types).await?;
        if bytes.len() > LARGEST_MANIFEST {
            return Err(Error::TooLarge { size: bytes.len() as u64, limit: LARGEST_MANIFEST });
        }
        let digest = sha256(&bytes);
        if reference.0.digest().is_some_and(|wanted| wanted != digest) {
            return Err(Error::Corrupt);
        }
        let content = serde_json::from_slice(&bytes).map_err(|_| Error::NotWasm("its manifest is not JSON".into()))?;
        Ok(Manifest { digest, content })
    }

    /// Takes one of a manifest's `layers`. It reads no more than that declares.
    pub async fn blob(&self, layer: &Value, limit: usize) -> Result<Vec<u8>, Error> {
        let (digest, size) = (text(&layer["digest"]), layer["size"].as_u64().unwrap_or_default());
        let size = usize::try_from(size).ok().filter(|size| *size <= limit).ok_or(Error::TooLarge { size, limit })?;
        if !is_sha256(digest) {
            return Err(Error::NotWasm("a layer has no SHA-256 digest".into()));
        }
        // Given the digest alone, the client does not follow a layer's `urls` to another server.
        let mut stream = self.client.pull_blob_stream(&self.reference.0, digest).await?.stream;
        let mut bytes = Vec::with_capacity(size);
        while bytes.len() < size {
            match stream.next().await {
                Some(Ok(chunk)) => bytes.extend_from_slice(&chunk),
                Some(Err(error)) if error.to_string().contains("digest") => return Err(Error::Corrupt),
                Some(Err(error)) => return Err(Error::of_connection(&error)),
                None => break,
            }
        }
        if sha256(&bytes) == digest { Ok(bytes) } else { Err(Error::Corrupt) }
    }
}

pub fn is_sha256(digest: &str) -> bool {
    digest.strip_prefix("sha256:").is_some_and(|hex| hex.len() == 64 && hex.bytes().all(|it| it.is_ascii_hexdigit()))
}

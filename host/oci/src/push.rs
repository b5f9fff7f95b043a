//! Publishes a component.

use oci_client::RegistryOperation;
use serde_json::{Value, json};

use crate::repository::Repository;
use crate::{Access, CONFIG_TYPE, Error, LAYER_TYPE, MANIFEST_TYPE, Reference, sha256};

pub struct Upload {
    pub component: Vec<u8>,
    pub name: String,
    pub version: String,
    /// The names of the component's interfaces.
    pub imports: Vec<String>,
    pub exports: Vec<String>,
}

/// Returns the reference by digest. The same component always gets the same one.
pub async fn push(upload: Upload, reference: &Reference, access: &Access) -> Result<Reference, Error> {
    let Upload { component, name, version, imports, exports } = upload;
    let config = json!({
        // The layout requires a time, and a real one would change the digest with every push.
        "created": "1970-01-01T00:00:00Z",
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [sha256(&component)],
        "component": {"imports": imports, "exports": exports},
    });
    let config = config.to_string().into_bytes();
    let mut layer = descriptor(LAYER_TYPE, &component);
    layer["annotations"] = json!({"org.opencontainers.image.title": format!("{name}.wasm")});
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": descriptor(CONFIG_TYPE, &config),
        "layers": [layer],
        "annotations": {"org.opencontainers.image.title": name, "org.opencontainers.image.version": version},
    });
    let manifest = manifest.to_string().into_bytes();
    let pinned = reference.with_digest(&sha256(&manifest));

    let Repository { client, .. } = Repository::open(reference.clone(), access, RegistryOperation::Push).await?;
    for blob in [component, config] {
        let digest = sha256(&blob);
        client.push_blob(&reference.0, blob, &digest).await?;
    }
    let content_type = MANIFEST_TYPE.try_into().map_err(|_| Error::Failed("a bad media type".into()))?;
    client.push_manifest_raw(&reference.0, manifest, content_type).await?;
    Ok(pinned)
}

fn descriptor(media_type: &str, bytes: &[u8]) -> Value {
    json!({"mediaType": media_type, "digest": sha256(bytes), "size": bytes.len()})
}

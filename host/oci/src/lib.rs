//! Pushes plugins to OCI registries in the CNCF layout for WebAssembly, and pulls and verifies them.

mod access;
mod cosign;
mod credentials;
mod error;
mod pull;
mod push;
mod reference;
mod repository;

pub use access::Access;
pub use cosign::PublicKey;
pub use credentials::Credentials;
pub use error::Error;
use pintle_plan::text::sha256;
pub use pull::{Artifact, Pull};
pub use push::{Upload, push};
pub use reference::Reference;

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";

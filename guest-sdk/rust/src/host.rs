//! The imports: the host's own in a component, and a test cluster's anywhere else.

#[cfg(not(target_family = "wasm"))]
pub use crate::testing::imports::{bytes, get, log, select};
#[cfg(target_family = "wasm")]
pub use crate::wit::{
    bindings::pintle::plugin::entropy::bytes,
    cluster::{get, select},
    log::write as log,
};

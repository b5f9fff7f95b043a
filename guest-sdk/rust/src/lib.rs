//! Write Pintle plugins in Rust.
//!
//! A plugin maps a parent to the children that it should have. The host does the rest: it watches,
//! applies, orders, prunes and reports.
//!
//! ```
//! use pintle_sdk::prelude::*;
//!
//! /// A greeting, kept in a ConfigMap.
//! #[parent(group = "example.com", version = "v1")]
//! struct Greeting {
//!     /// Whom to greet.
//!     #[field(default = "world")]
//!     audience: String,
//! }
//!
//! #[reconcile(writes("ConfigMap"))]
//! fn greet(greeting: &Parent<Greeting>, out: &mut Desired) -> Result<()> {
//!     out.add(json!({
//!         "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": greeting.name()},
//!         "data": {"text": format!("Hello, {}!", greeting.audience)},
//!     }));
//!     Ok(())
//! }
//!
//! plugin!(greet);
//! ```

#![warn(missing_docs)]

// Lets the macros' paths resolve in this crate's own tests.
#[cfg(test)]
extern crate self as pintle_sdk;

mod access;
mod child;
pub mod cluster;
mod condition;
mod decoding;
mod desired;
pub mod entropy;
mod error;
mod hash;
mod host;
mod kind;
pub mod log;
mod manifest;
pub mod names;
pub mod network;
mod object;
mod parent;
mod plugin;
pub mod pod;
mod reference;
mod review;
mod schema;
mod size;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod time;
#[cfg(feature = "tls")]
pub mod tls;
mod value;
mod wit;

pub use k8s_openapi;
pub use pintle_sdk_macros::{kind, parent, reconcile, review, schema};
pub use schemars;
pub use serde;
pub use serde_json::{self, Map, Value, json};

pub use crate::child::Child;
pub use crate::condition::{Condition, Event};
pub use crate::decoding::{decode, decode_strict};
pub use crate::desired::Desired;
pub use crate::error::{Error, ErrorKind, Result, check_unique};
pub use crate::hash::hash;
pub use crate::kind::{Kind, Untyped, View};
pub use crate::object::{Labels, Object};
pub use crate::parent::Parent;
pub use crate::plugin::{NoConfig, Plugin, Teardown};
pub use crate::review::{Review, Verdict};
pub use crate::size::parse_bytes;
pub use crate::time::{Timestamp, parse_duration};
pub use crate::value::{items, overlay, text, unless_empty};
pub use crate::wit::policy::{Operation, Origin};
pub use crate::wit::reconciler::Departure;
pub use crate::wit::types::{ChildState, ObjectRef, ObservedChild, Orphaning, Pruning, Readiness, Removal, WriteMode};

/// What most plugins use: `use pintle_sdk::prelude::*;`.
pub mod prelude {
    pub use crate::cluster::Query;
    pub use crate::{
        Child, ChildState, Condition, Departure, Desired, Error, ErrorKind, Event, Labels, Map, Object, ObjectRef,
        Orphaning, Parent, Pruning, Readiness, Removal, Result, Review, Teardown, Timestamp, Value, Verdict, WriteMode,
        cluster, json, k8s_openapi, log, plugin,
    };
    pub use pintle_sdk_macros::{kind, parent, reconcile, review, schema};
}

/// What the macros expand to. It is no part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::access::{Access, group_and_kind};
    pub use crate::kind::decode_spec;
    pub use crate::manifest::Manifest;
    pub use crate::plugin::{Definition, Hook, Reconciler};
    pub use crate::schema::crd::Crd;
    pub use crate::schema::embedded::Embedded;
    pub use crate::schema::rule;
    pub use crate::wit::{Exports, bindings};
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust-sdk.md")]
struct ManualExamples;

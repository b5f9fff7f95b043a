//! The `Bundle` resource.

use pintle_sdk::prelude::*;

pub const MAX_RESOURCES: usize = 256;

/// A group of objects that are created in dependency order.
#[parent(
    group = "smith.atlassian.com",
    version = "v1",
    status = BundleStatus,
    column("In progress", r#".status.conditions[?(@.type=="InProgress")].status"#),
    column("Error", r#".status.conditions[?(@.type=="Error")].reason"#),
    column("Message", r#".status.conditions[?(@.type=="Ready")].message"#, wide)
)]
pub struct Bundle {
    /// The objects, in any order.
    #[field(max_len = MAX_RESOURCES)]
    pub resources: Vec<Resource>,
}

/// One object, and what it needs from the others.
#[schema]
pub struct Resource {
    /// Identifies the resource inside the Bundle. It need not be the object's name.
    #[field(max_len = 253, pattern = "^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$")]
    pub name: String,
    /// Resources that must be ready first.
    pub depends_on: Vec<String>,
    /// Values to take from other resources, which must also be ready first.
    pub references: Vec<Reference>,
    /// The object's manifest, under `object` or directly.
    pub spec: Map<String, Value>,
}

/// A dependency on another resource, and optionally a value in its live object.
#[schema]
pub struct Reference {
    /// The name of the other resource.
    #[field(min_len = 1, max_len = 253)]
    pub resource: String,
    /// A string `!{name}` in the manifest is replaced by the value.
    #[field(max_len = 253)]
    pub name: Option<String>,
    /// Where the value is, such as `spec.ports[?(@.name=="web")].port`.
    #[field(max_len = 512)]
    pub path: Option<String>,
    /// `bindsecret` decodes the `data` of a Secret.
    #[field(max_len = 253)]
    pub modifier: Option<String>,
    /// What the value may look like. It is stored and ignored.
    pub example: Option<Value>,
}

/// Where each resource stands, and what is left to delete.
#[schema]
#[derive(Default)]
pub struct BundleStatus {
    /// One entry for each resource, in the order of the spec.
    pub resource_statuses: Vec<ResourceStatus>,
    /// Objects that are no longer in the spec. They are deleted only while the Bundle is ready.
    pub objects_to_delete: Vec<ObjectToDelete>,
}

/// Where one resource stands.
#[schema]
pub struct ResourceStatus {
    /// The name of the resource.
    pub name: String,
    /// `Blocked`, `InProgress`, `Ready` and `Error`.
    pub conditions: Vec<ResourceCondition>,
}

/// One condition of a resource.
#[schema]
pub struct ResourceCondition {
    /// What the condition is about.
    #[serde(rename = "type")]
    pub type_: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    /// The cause, as one word.
    pub reason: Option<String>,
    /// The cause, for a person.
    pub message: Option<String>,
}

/// An object that is no longer in the spec.
#[schema]
#[derive(Eq, PartialOrd, Ord)]
pub struct ObjectToDelete {
    /// Its API group, which is empty for the core group.
    pub group: String,
    /// Its API version.
    pub version: String,
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// When its deletion delay ends.
    pub delete_after: Option<Timestamp>,
}

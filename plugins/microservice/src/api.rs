//! The `Microservice` resource.

use std::collections::BTreeMap;

use pintle_sdk::network::ServiceType;
use pintle_sdk::prelude::*;

/// The label on every child and Pod. Its value is the Microservice's name.
pub const LABEL: &str = "apps.pintle.dev/microservice";
/// The Pod annotation that tells one version from another.
pub const REVISION: &str = "apps.pintle.dev/revision";

/// A stateless service whose old and new versions never run together.
#[parent(
    group = "apps.pintle.dev",
    version = "v1alpha1",
    status = Status,
    column("State", ".status.state"),
    column("Step", ".status.updateState"),
    column("Instances", ".spec.instanceCount"),
    column("Image", ".spec.image", wide)
)]
pub struct Microservice {
    /// The container's image.
    #[field(min_len = 1)]
    pub image: String,
    /// How many Pods to run. A change applies at once, without an update.
    #[field(default = 1, min = 0)]
    pub instance_count: i32,
    /// Takes the place of the image's entry point.
    pub command: Vec<String>,
    /// The port that the container listens on. The Service's is 80.
    #[field(default = 80, min = 1, max = 65535)]
    pub port: i32,
    /// The type of the Service. A change applies at once, without an update.
    #[field(default)]
    pub service_type: ServiceType,
    /// The files in `/config`, by name.
    pub config: BTreeMap<String, File>,
    /// A ConfigMap in this namespace. The JSON objects under its keys `FILE` and then
    /// `NAME-config--FILE` are merged into each file's content.
    pub config_overrides: Option<Reference>,
    /// Annotations for the Pods.
    pub extra_pod_annotations: Labels,
    /// The Secrets to pull the image with.
    pub image_pull_secrets: Vec<Reference>,
    /// Gives the container a random token that never changes, as `SERVICE_TOKEN`.
    pub generate_token: bool,
    /// Microservices in this namespace that must be ready before this one is created.
    pub wait_for: Vec<String>,
    /// Whether a pending update may start. One that has started always goes on.
    #[field(default = true)]
    pub updates_allowed: bool,
    /// If false, nothing is created, changed or repaired.
    #[field(default = true)]
    pub is_managed: bool,
}

/// One generated file.
#[schema]
pub struct File {
    /// `json`, or `js` for a module that exports the same JSON.
    #[field(default = Format::Json)]
    pub format: Format,
    /// Any object.
    pub content: Map<String, Value>,
}

#[schema]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    Js,
}

/// An object in the same namespace.
#[schema]
pub struct Reference {
    /// The object's name.
    pub name: String,
}

/// Where the service is in its life.
#[schema]
#[derive(Copy, Default)]
pub struct Status {
    /// `Initializing` until the first rollout ends, then `Running` or `Updating`.
    pub state: State,
    /// The step that an update is at.
    pub update_state: Step,
}

impl Status {
    pub const INITIALIZING: Self = Self { state: State::Initializing, update_state: Step::None };
    pub const RUNNING: Self = Self { state: State::Running, update_state: Step::None };
    pub const STOPPING: Self = Self { state: State::Updating, update_state: Step::WaitingForPodsRemoval };
    pub const STARTING: Self = Self { state: State::Updating, update_state: Step::WaitingForPodsCreation };
}

#[schema]
#[derive(Default)]
pub enum State {
    #[default]
    Initializing,
    Running,
    Updating,
}

#[schema]
#[derive(Default)]
pub enum Step {
    #[default]
    None,
    WaitingForPodsRemoval,
    WaitingForPodsCreation,
}

//! The `ApicurioRegistry` resource. An empty field counts as not set.

use k8s_openapi::api::core::v1::{LocalObjectReference, Toleration};
use pintle_sdk::prelude::*;

use crate::config::Config;
use crate::preview::PodTemplate;
use crate::status::Status;

pub type Registry = Parent<ApicurioRegistry, Config>;

/// An Apicurio Registry 2.x server.
#[parent(
    group = "registry.apicur.io",
    version = "v1",
    status = Status,
    observed_generation = false,
    stored_defaults = false,
    column("Persistence", ".spec.configuration.persistence"),
    column("Host", ".status.info.host")
)]
#[derive(Default)]
#[serde(default)]
pub struct ApicurioRegistry {
    /// How the server behaves.
    pub configuration: Configuration,
    /// How the server runs.
    pub deployment: Deployment,
}

#[schema]
#[derive(Default)]
#[serde(default)]
pub struct Configuration {
    /// Where the data is kept: `mem` (the default), `sql` or `kafkasql`.
    pub persistence: String,
    /// Settings for the persistence `sql`.
    pub sql: Sql,
    /// Settings for the persistence `kafkasql`.
    pub kafkasql: Kafka,
    /// The log level of the server's libraries.
    pub log_level: String,
    /// The log level of the server itself.
    pub registry_log_level: String,
    /// The web console.
    pub ui: Ui,
    /// Authentication and encryption.
    pub security: Security,
    /// More environment variables. They follow the generated ones.
    pub env: Vec<Variable>,
}

#[schema]
#[derive(Default)]
#[serde(default)]
pub struct Sql {
    /// The PostgreSQL database.
    pub data_source: DataSource,
}

#[schema]
#[derive(Default)]
#[serde(default)]
pub struct DataSource {
    /// Its JDBC URL.
    pub url: String,
    /// The user to connect as.
    pub user_name: String,
    /// That user's password. To take it from a Secret, set `REGISTRY_DATASOURCE_PASSWORD` in `env`.
    pub password: String,
}

#[schema]
#[derive(Default)]
#[serde(default)]
pub struct Kafka {
    /// The brokers, as `host:port,host:port`.
    pub bootstrap_servers: String,
    /// How to log in to them. Set at most one of `tls` and `scram`.
    pub security: KafkaSecurity,
}

#[schema]
#[derive(Default)]
#[serde(default)]
pub struct KafkaSecurity {
    /// A client certificate.
    pub tls: Tls,
    /// A user name and a password, over TLS.
    pub scram: Scram,
}

#[schema]
#[derive(Default)]
#[serde(default)]
pub struct Tls {
    /// A Secret with the keys `ca.p12` and `ca.password`.
    #[field(max_len = 253)]
    pub truststore_secret_name: String,
    /// A Secret with the keys `user.p12` and `user.password`.
    #[field(max_len = 253)]
    pub keystore_secret_name: String,
}

#[schema]
#[derive(Default)]
#[serde(default)]
pub struct Scram {
    /// A Secret with the keys `ca.p12` and `ca.password`.
    #[field(max_len = 253)]
    pub truststore_secret_name: String,
    /// The Kafka user.
    pub user: String,
    /// A Secret with the key `password`.
    #[field(max_len = 253)]
    pub password_secret_name: String,
    /// The SASL mechanism, by default `SCRAM-SHA-512`.
    pub mechanism: String,
}

#[schema]
#[derive(Default)]
#[serde(default)]
pub struct Ui {
    /// The console can change nothing.
    pub read_only: bool,
}

#[schema]
#[derive(Default)]
#[serde(default)]
pub struct Security {
    /// Users log in through Keycloak.
    pub keycloak: Keycloak,
    /// The server speaks HTTPS on port 8443.
    pub https: Https,
}

#[schema]
#[derive(Default)]
#[serde(default)]
pub struct Keycloak {
    /// Where Keycloak is.
    pub url: String,
    /// The realm of the registry's users.
    pub realm: String,
    /// The API's client, by default `registry-client-api`.
    pub api_client_id: String,
    /// The console's client, by default `registry-client-ui`.
    pub ui_client_id: String,
}

#[schema]
#[derive(Default)]
#[serde(default)]
pub struct Https {
    /// A Secret with the keys `tls.crt` and `tls.key`. Naming one turns HTTPS on.
    #[field(max_len = 253)]
    pub secret_name: String,
    /// With HTTPS on, closes port 8080 and drops the Ingress.
    pub disable_http: bool,
}

#[schema]
pub struct Variable {
    /// Its name.
    #[field(min_len = 1)]
    pub name: String,
    /// Its value, in which `$(NAME)` stands for an earlier variable.
    pub value: Option<String>,
    /// The source of its value, as in a container.
    pub value_from: Map<String, Value>,
}

#[schema]
#[derive(Default)]
#[serde(default)]
pub struct Deployment {
    /// How many servers to run, by default 1.
    pub replicas: Option<i32>,
    /// Replaces the image that the persistence picks.
    pub image: String,
    /// The Ingress's host name, by default `<name>.<namespace>`.
    #[field(max_len = 253, pattern = r"^((\*\.)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$")]
    pub host: String,
    /// The Pods' affinity.
    pub affinity: Map<String, Value>,
    /// The Pods' tolerations.
    #[field(embedded)]
    pub tolerations: Vec<Toleration>,
    /// The Secrets to pull images with.
    #[field(embedded)]
    pub image_pull_secrets: Vec<LocalObjectReference>,
    /// Labels and annotations for the Pods.
    pub metadata: Metadata,
    /// Children to do without.
    pub managed_resources: ManagedResources,
    /// The base of the pod template. It may not set what another field does.
    pub pod_template_spec_preview: PodTemplate,
}

#[schema]
#[derive(Default)]
pub struct Metadata {
    /// The Pods' labels. The plugin's own win a clash.
    pub labels: Labels,
    /// The Pods' annotations.
    pub annotations: Labels,
}

#[schema]
#[derive(Default)]
pub struct ManagedResources {
    /// No Ingress.
    pub disable_ingress: bool,
    /// No NetworkPolicy.
    pub disable_network_policy: bool,
    /// No PodDisruptionBudget.
    pub disable_pod_disruption_budget: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Persistence {
    Mem,
    Sql,
    Kafka,
}

impl Configuration {
    pub fn persistence(&self) -> Result<Persistence> {
        match self.persistence.as_str() {
            "" | "mem" => Ok(Persistence::Mem),
            "sql" => Ok(Persistence::Sql),
            "kafkasql" => Ok(Persistence::Kafka),
            _ => Err(Error::invalid("spec.configuration.persistence", "must be `mem`, `sql` or `kafkasql`")
                .with_reason("InvalidPersistenceOption")),
        }
    }
}

impl Https {
    pub fn is_on(&self) -> bool {
        !self.secret_name.is_empty()
    }

    pub fn allows_http(&self) -> bool {
        !(self.is_on() && self.disable_http)
    }
}

/// Whether a field or a block has anything in it.
pub fn is_set<T: Default + PartialEq>(field: &T) -> bool {
    *field != T::default()
}

pub fn or_default<'a>(field: &'a str, default: &'a str) -> &'a str {
    if field.is_empty() { default } else { field }
}

/// Like [`is_set`], for a free-form field.
pub fn has_content(field: &Value) -> bool {
    match field {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => true,
    }
}

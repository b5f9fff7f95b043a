//! What an administrator asks for.

use pintle_plan::contract::ReviewOperation;
use pintle_plan::grants::Grants;
use pintle_plan::selector::LabelSelector;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const TIME: &str = r"^([0-9]+(ms|s|m|h|d))+$";

/// A plugin, its power, and how new versions of it are rolled out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// Where the component comes from.
    pub source: Source,
    /// The plugin's configuration. A change is rolled out like a new component.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub config: Option<Value>,
    /// All of the plugin's power. A version that asks for more is not admitted.
    #[serde(default, skip_serializing_if = "Grants::is_empty")]
    pub grants: Grants,
    /// The service account that the writes of children impersonate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account: Option<Account>,
    /// Serves only parents, and reviews only objects, in these namespaces, and leaves the others alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// Serves only parents with these labels, and leaves the others alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_selector: Option<LabelSelector>,
    /// What one call may use. The defaults are the host's flags, which a tenant cannot exceed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<Limits>,
    /// How a new version reaches the parents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<RolloutSpec>,
    /// How its verdicts are used, if it has the review hook.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<PolicySpec>,
    /// Takes over from the operator that served the parents before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub take_over: Option<TakeOver>,
    /// Stops serving, and leaves everything as it is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.oci) != has(self.configMap)", "message": "give either oci or configMap"},
    {"rule": "has(self.oci) || !has(self.publicKey)", "message": "only an oci source can be signed"},
]))]
pub struct Source {
    /// An OCI reference, with a tag or a digest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oci: Option<String>,
    /// A ConfigMap that holds the component, plain or gzipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_map: Option<ConfigMapKey>,
    /// A Secret of the type kubernetes.io/dockerconfigjson. Without it, a ClusterPlugin uses the host's Docker credentials, and a Plugin none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_secret: Option<SecretName>,
    /// Certificates in PEM that are trusted besides the host's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_bundle: Option<String>,
    /// Reaches the registry and its mirrors without TLS.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub plain_http: bool,
    /// Registries that are tried first, each a host and perhaps a path to put before the repository.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mirrors: Vec<String>,
    /// A cosign public key in PEM. The artifact must have its signature.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub public_key: Option<String>,
    /// How often a tag is looked up. The default is 1m.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = TIME))]
    pub poll_interval: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ConfigMapKey {
    /// The default is the host's namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The ConfigMap's name.
    pub name: String,
    /// A key of its binaryData. It may be left out if there is only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SecretName {
    /// The default is the host's namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The Secret's name.
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Account {
    /// The default is each parent's namespace, or the host's for a parent that has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = r"^[a-z0-9][-a-z0-9]*$"))]
    pub namespace: Option<String>,
    /// The service account's name.
    #[schemars(regex(pattern = r"^[a-z0-9][-.a-z0-9]*$"))]
    pub name: String,
}

impl Account {
    /// `near` is its namespace unless it names one.
    pub fn user(&self, near: &str) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace.as_deref().unwrap_or(near), self.name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Limits {
    /// From 1Mi to 1Gi.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = r"^[0-9]+[MG]i$"))]
    pub memory: Option<String>,
    /// Processor time, such as 500ms.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = TIME))]
    pub timeout: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutSpec {
    /// With Manual, a version waits after its preview for approvedDigest or `pintle rollout promote`. The default is Automatic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// Approves the component with this digest, or that of its OCI manifest, with any config.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = r"^sha256:[0-9a-f]{64}$"))]
    pub approved_digest: Option<String>,
    /// The percentages of parents that get the version in turn. The default is 10, 50 and 100.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(inner(range(min = 1, max = 100)))]
    pub steps: Option<Vec<u8>>,
    /// How long each parent must be ready before the next step. The default is 1m.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = TIME))]
    pub soak: Option<String>,
    /// How long the parents of a step get to be ready again before the old version takes them back. The default is 10m.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = TIME))]
    pub deadline: Option<String>,
    /// How many parents may newly fail in the preview. The default is 0, and for a first version any number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_failures: Option<u32>,
    /// How many children the preview may delete or replace. The default is 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_deletions: Option<u32>,
    /// How many workloads may restart their Pods in the preview. The default is any number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_restarts: Option<u32>,
    /// How many stored objects a policy may newly refuse in the preview. The default is any number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_refusals: Option<u32>,
    /// Parents with these labels stay on the old version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<LabelSelector>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Approval {
    Automatic,
    Manual,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TakeOver {
    /// An unmarked object with a child's name and these labels is adopted, if the grants allow it. Empty means any.
    #[serde(default)]
    pub children: LabelSelector,
    /// The other operator's finalizers, which are taken off the parents.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicySpec {
    /// With Warn, a violation is only a warning, and nothing is mutated. The default is Enforce.
    pub mode: Mode,
    /// What becomes of a request when the policy gives no verdict: Fail refuses it, and Ignore lets it pass. The default is Fail.
    pub failure_policy: FailurePolicy,
    /// Reviews only these of the operations that the plugin asks for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub operations: Vec<ReviewOperation>,
    /// Reviews only objects that have these labels, or had them before the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object_selector: Option<LabelSelector>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    #[default]
    Enforce,
    Warn,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FailurePolicy {
    #[default]
    Fail,
    Ignore,
}

fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

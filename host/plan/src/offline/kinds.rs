//! The kinds that an offline cluster serves.

use serde_json::Value;

use crate::identity::{Resource, is_built_in, split_api_version};
use crate::object::{items, text};

pub const CRD: (&str, &str) = ("apiextensions.k8s.io", "CustomResourceDefinition");

/// An API version, its namespaced kinds and its cluster-scoped ones. `+` marks a status subresource.
const BUILT_IN: [(&str, &str, &str); 20] = [
    (
        "v1",
        "ConfigMap Endpoints Event LimitRange PersistentVolumeClaim+ Pod+ PodTemplate ReplicationController+ \
         ResourceQuota+ Secret Service+ ServiceAccount",
        "Namespace+ Node+ PersistentVolume+",
    ),
    ("apps/v1", "ControllerRevision DaemonSet+ Deployment+ ReplicaSet+ StatefulSet+", ""),
    ("autoscaling/v1", "HorizontalPodAutoscaler+", ""),
    ("autoscaling/v2", "HorizontalPodAutoscaler+", ""),
    ("batch/v1", "CronJob+ Job+", ""),
    ("policy/v1", "PodDisruptionBudget+", ""),
    (
        "admissionregistration.k8s.io/v1",
        "",
        "MutatingWebhookConfiguration ValidatingAdmissionPolicy+ ValidatingAdmissionPolicyBinding \
         ValidatingWebhookConfiguration",
    ),
    ("apiextensions.k8s.io/v1", "", "CustomResourceDefinition+"),
    ("apiregistration.k8s.io/v1", "", "APIService+"),
    ("certificates.k8s.io/v1", "", "CertificateSigningRequest+"),
    ("coordination.k8s.io/v1", "Lease", ""),
    ("discovery.k8s.io/v1", "EndpointSlice", ""),
    ("events.k8s.io/v1", "Event", ""),
    ("flowcontrol.apiserver.k8s.io/v1", "", "FlowSchema+ PriorityLevelConfiguration+"),
    ("networking.k8s.io/v1", "Ingress+ NetworkPolicy", "IPAddress IngressClass ServiceCIDR+"),
    ("node.k8s.io/v1", "", "RuntimeClass"),
    ("rbac.authorization.k8s.io/v1", "Role RoleBinding", "ClusterRole ClusterRoleBinding"),
    ("resource.k8s.io/v1", "ResourceClaim+ ResourceClaimTemplate", "DeviceClass ResourceSlice"),
    ("scheduling.k8s.io/v1", "", "PriorityClass"),
    (
        "storage.k8s.io/v1",
        "CSIStorageCapacity",
        "CSIDriver CSINode StorageClass VolumeAttachment+ VolumeAttributesClass",
    ),
];

pub fn built_in(api_version: &str, kind: &str) -> Option<Resource> {
    let (_, namespaced, cluster_scoped) = BUILT_IN.iter().find(|(served, ..)| *served == api_version)?;
    [(namespaced, true), (cluster_scoped, false)].into_iter().find_map(|(kinds, namespaced)| {
        let listed = kinds.split_whitespace().find(|listed| listed.trim_end_matches('+') == kind)?;
        Some(resource(api_version, kind, namespaced, listed.ends_with('+')))
    })
}

pub fn built_in_resources() -> impl Iterator<Item = Resource> {
    BUILT_IN.iter().flat_map(|(api_version, namespaced, cluster_scoped)| {
        let kinds = namespaced.split_whitespace().chain(cluster_scoped.split_whitespace());
        kinds.filter_map(|kind| built_in(api_version, kind.trim_end_matches('+')))
    })
}

pub fn defines(crd: &Value, group: &str, kind: &str) -> bool {
    crd["spec"]["group"] == group && crd["spec"]["names"]["kind"] == kind
}

/// The CRD's entry for this version, if it is served.
pub fn version<'a>(crd: &'a Value, api_version: &str) -> Option<&'a Value> {
    let name = split_api_version(api_version).1;
    items(&crd["spec"]["versions"]).iter().find(|version| version["name"] == name && version["served"] != false)
}

pub fn custom(crd: &Value, api_version: &str) -> Option<Resource> {
    let names = &crd["spec"]["names"];
    Some(Resource {
        api_version: api_version.to_owned(),
        kind: text(&names["kind"]).to_owned(),
        plural: text(&names["plural"]).to_owned(),
        namespaced: crd["spec"]["scope"] != "Cluster",
        has_status: version(crd, api_version)?["subresources"]["status"].is_object(),
    })
}

/// A guess at a kind whose CRD is not at hand.
pub fn assumed(api_version: &str, kind: &str) -> Option<Resource> {
    let plausible = !is_built_in(split_api_version(api_version).0) && !kind.is_empty();
    let cluster_scoped = kind.strip_prefix("Cluster").is_some_and(|rest| !rest.is_empty());
    plausible.then(|| resource(api_version, kind, !cluster_scoped, true))
}

/// What a kind is called in paths and in RBAC, if it follows the convention.
pub fn plural(kind: &str) -> String {
    resource("", kind, true, false).plural
}

fn resource(api_version: &str, kind: &str, namespaced: bool, has_status: bool) -> Resource {
    let singular = kind.to_lowercase();
    let plural = match singular.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
        _ if kind == "Endpoints" => singular,
        _ if ["s", "x", "z", "ch", "sh"].iter().any(|ending| singular.ends_with(ending)) => format!("{singular}es"),
        _ => format!("{singular}s"),
    };
    Resource { api_version: api_version.to_owned(), kind: kind.to_owned(), plural, namespaced, has_status }
}

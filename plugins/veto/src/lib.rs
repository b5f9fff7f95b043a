//! A policy for testing hosts: it refuses by name, and asks to review all that a policy could abuse.

use pintle_sdk::prelude::*;

/// The plugin's configuration.
#[schema]
struct Config {
    /// It refuses the objects whose names start with this.
    #[field(default = "vetoed")]
    prefix: String,
}

#[review(
    reviews(
        "Secret",
        "Service",
        "ResourceQuota",
        "LimitRange",
        "Namespace",
        "networking.k8s.io/NetworkPolicy",
        "rbac.authorization.k8s.io/RoleBinding",
        "pintle.dev/Plugin",
        "pintle.dev/ClusterPlugin",
        "apiextensions.k8s.io/CustomResourceDefinition",
        "coordination.k8s.io/Lease",
    ),
    mutates("ConfigMap"),
    reads("ConfigMap"),
    operations(create, update, delete),
    subresources("status")
)]
fn veto(review: &Review<pintle_sdk::Untyped, Config>, verdict: &mut Verdict) -> Result<()> {
    let ObjectRef { kind, name, namespace, .. } = review.target();
    log::info(format_args!("asked about {kind}/{name}"));
    if name.starts_with("looping") {
        while std::hint::black_box(true) {}
    }
    let pardons = namespace.as_ref().map(|_| cluster::get_object(ObjectRef::new("v1", "ConfigMap", "pardons")));
    let is_pardoned = pardons.transpose()?.flatten().is_some_and(|pardons| pardons["data"][name].is_string());
    if name.starts_with(&review.config().prefix) && !is_pardoned {
        verdict.deny(format_args!("{name} is vetoed"));
    }
    let Some(object) = review.object().filter(|_| name.starts_with("stamped")) else { return Ok(()) };
    let mut stamped = object.json().clone();
    stamped["metadata"]["labels"]["stamp"] = "veto".into();
    verdict.mutate(stamped)
}

plugin!(veto);

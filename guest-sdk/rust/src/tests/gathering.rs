//! One parent that gathers objects of a kind that nothing reconciles, and gives each a status.

use std::collections::BTreeMap;

use crate::prelude::*;
use crate::testing::Cluster;

#[parent(group = "example.com", version = "v1")]
struct Proxy {}

#[parent(group = "example.com", version = "v1", status = Verdict)]
struct Route {
    host: String,
}

#[schema]
struct Verdict {
    accepted: bool,
}

#[schema]
struct Config {
    #[field(default = "hosts")]
    name: String,
}

#[reconcile(defines(Route), reads(Route), patches(Route), writes("ConfigMap"))]
fn proxy(proxy: &Parent<Proxy, Config>, out: &mut Desired) -> Result<()> {
    let mut hosts = BTreeMap::new();
    for route in cluster::select::<Route>("")? {
        assert!(route.created().is_some());
        let winner = hosts.entry(route.host.clone()).or_insert_with(|| route.name().to_owned());
        out.patch_status(&route, Verdict { accepted: winner == route.name() });
    }
    out.add(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": proxy.config().name}, "data": hosts}));
    Ok(())
}

plugin!(proxy);

#[test]
fn a_kind_that_is_only_defined_has_its_crd_and_gets_its_statuses_from_another() {
    assert_eq!(plugin().manifest()["crds"][1]["metadata"]["name"], "routes.example.com");
    let mut cluster = Cluster::new(plugin());
    let object = |kind, name, spec| json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let routes = ["a", "b"].map(|name| cluster.apply(object("Route", name, json!({"host": "shop"}))));
    let edge = cluster.apply(object("Proxy", "edge", json!({})));
    cluster.settle();
    assert_eq!(routes.map(|route| cluster.object(route)["status"]["accepted"].clone()), [true, false]);
    assert_eq!(cluster.children(&edge), ["ConfigMap/hosts"]);

    cluster.set_config(json!({"name": "sites"}));
    cluster.settle();
    assert_eq!(cluster.children(&edge), ["ConfigMap/sites"]);
}

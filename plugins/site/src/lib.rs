//! Serves one page: a `Site` becomes a ConfigMap, a headless Service and a Deployment.

use pintle_sdk::prelude::*;

/// One page of content and the web servers that serve it.
#[parent(group = "apps.pintle.dev", version = "v1alpha1", column("Replicas", ".spec.replicas"))]
struct Site {
    /// A web server that serves `/usr/share/nginx/html` on port 80.
    #[field(default = "nginx:stable-alpine", min_len = 1)]
    image: String,
    /// How many servers to run.
    #[field(default = 1, min = 0)]
    replicas: i32,
    /// The text of `index.html`.
    #[field(default)]
    content: String,
}

#[reconcile(writes("ConfigMap", "Service", "apps/Deployment"))]
fn site(site: &Parent<Site>, out: &mut Desired) -> Result<()> {
    let labels = json!({"apps.pintle.dev/site": site.name()});
    let metadata = json!({"name": site.name(), "labels": labels});
    let page = out.add(json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata,
        "data": {"index.html": site.content},
    }));
    out.add(json!({
        "apiVersion": "v1", "kind": "Service", "metadata": metadata,
        "spec": {"clusterIP": "None", "selector": labels, "ports": [{"name": "http", "port": 80}]},
    }));
    let pod = json!({
        "containers": [{
            "name": "web", "image": site.image, "ports": [{"name": "http", "containerPort": 80}],
            "volumeMounts": [{"name": "page", "mountPath": "/usr/share/nginx/html", "readOnly": true}],
        }],
        "volumes": [{"name": "page", "configMap": {"name": site.name()}}],
    });
    out.add(json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata,
        "spec": {
            "replicas": site.replicas, "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    }))
    .after(&page);
    Ok(())
}

plugin!(site);

#[cfg(test)]
mod tests {
    use pintle_sdk::testing::Cluster;

    use super::*;

    fn hello() -> (Cluster, ObjectRef) {
        let mut cluster = Cluster::new(plugin());
        let site = cluster.apply_yaml(include_str!("../examples/hello.yaml")).remove(0);
        cluster.settle();
        (cluster, site)
    }

    #[test]
    fn a_site_is_ready_once_its_deployment_is() {
        let (mut cluster, site) = hello();
        assert_eq!(cluster.children(&site), ["ConfigMap/hello", "Deployment/hello", "Service/hello"]);
        assert_eq!(cluster.condition(&site, "Ready").status, Some(false));

        cluster.make_ready(ObjectRef::new("apps/v1", "Deployment", "hello"));
        cluster.settle();
        assert_eq!(cluster.condition(&site, "Ready").status, Some(true));
    }

    #[test]
    fn new_content_changes_the_config_map_and_no_other_child() {
        let (mut cluster, site) = hello();
        cluster.take_writes();
        cluster.edit(&site, json!({"spec": {"content": "Closed today"}}));
        cluster.settle();
        assert_eq!(cluster.take_writes(), ["apply ConfigMap/hello in default", "apply-status Site/hello in default"]);
        assert_eq!(cluster.object(ObjectRef::new("v1", "ConfigMap", "hello"))["data"]["index.html"], "Closed today");
    }
}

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

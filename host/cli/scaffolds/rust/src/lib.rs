//! An `App` becomes a Secret with a generated key, and a Deployment that uses it.

use pintle_sdk::prelude::*;

/// A server and its API key.
#[parent(group = "PLUGIN_NAME.example.com", version = "v1")]
struct App {
    /// The server's image.
    image: String,
    /// How many servers to run.
    #[field(default = 1, min = 0)]
    replicas: i32,
}

#[reconcile(writes("Secret", "apps/Deployment"))]
fn app(app: &Parent<App>, out: &mut Desired) -> Result<()> {
    let metadata = json!({"name": app.name()});
    let labels = json!({"app": app.name()});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata});
    let server = json!({"name": "server", "image": app.image, "envFrom": [{"secretRef": metadata}]});
    let deployment = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": metadata,
        "spec": {
            "replicas": app.replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [server]}},
        },
    });
    let key = out.add(secret).generate("API_KEY", 32);
    out.add(deployment).after(&key);
    Ok(())
}

plugin!(app);

#[cfg(test)]
mod tests {
    use pintle_sdk::testing::Cluster;

    use super::*;

    #[test]
    fn an_app_is_ready_once_its_deployment_is() {
        let mut cluster = Cluster::new(plugin());
        let example = include_str!("../examples/hello.yaml");
        let app = cluster.apply_yaml(example).remove(0);
        cluster.settle();
        assert_eq!(cluster.children(&app), ["Deployment/hello", "Secret/hello"]);
        assert_eq!(cluster.condition(&app, "Ready").status, Some(false));

        cluster.make_ready(ObjectRef::new("apps/v1", "Deployment", "hello"));
        cluster.settle();
        assert_eq!(cluster.condition(&app, "Ready").status, Some(true));
    }
}

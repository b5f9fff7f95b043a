//! The main paths, against a real API server. One control plane serves all of them.

mod discovery;
mod lease;
mod objects;

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::FutureExt;
use pintle_cluster::{Cluster, ConnectError, Options, Permit};
use pintle_local::ControlPlane;
use pintle_plan::request::{Operation, Refusal, Write};
use pintle_plan::world::Selection;
use pintle_plan::{Object, Resource};
use serde_json::{Value, json};

struct Scene {
    plane: ControlPlane,
    cluster: Cluster,
}

/// One kind in one namespace.
struct Place<'a> {
    cluster: &'a Cluster,
    resource: Arc<Resource>,
    namespace: &'a str,
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_promise_holds_against_a_real_api_server() {
    let options = pintle_local::Options { controller_manager: false, ..Default::default() };
    let plane = ControlPlane::start(options).await.unwrap();
    let cluster = connect(plane.kubeconfig().to_owned()).await.unwrap();
    let scene = Scene { plane, cluster };
    let mut broken = Vec::new();
    macro_rules! check {
        ($($promise:path),* $(,)?) => {$(
            if AssertUnwindSafe($promise(&scene)).catch_unwind().await.is_err() {
                broken.push(stringify!($promise));
            }
        )*};
    }
    check![
        each_failure_to_connect_is_told_apart,
        discovery::kinds_are_found_by_every_name_that_kubectl_takes,
        discovery::watches_and_trackers_follow_a_crd_as_it_comes_and_goes,
        discovery::a_new_kind_is_found_without_the_right_to_watch_crds,
        lease::a_lease_has_one_holder_and_is_handed_over,
        lease::a_lease_that_may_not_be_read_is_an_error,
        objects::a_write_is_in_the_cache_at_once_and_is_told_once,
        objects::a_delete_tells_gone_from_terminating,
        objects::a_dry_run_or_a_refused_write_changes_nothing,
        objects::any_text_survives_an_apply,
        objects::a_list_of_several_pages_is_whole,
        objects::a_tracked_read_follows_the_writes_of_others,
    ];
    assert!(broken.is_empty(), "{broken:#?}");
}

async fn each_failure_to_connect_is_told_apart(scene: &Scene) {
    let folder = tempfile::tempdir().unwrap();
    let attempt = async |cluster: Value| {
        let kubeconfig = json!({
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": {"token": "not-a-token"}}],
        });
        let path = folder.path().join("kubeconfig");
        std::fs::write(&path, kubeconfig.to_string()).unwrap();
        connect(path).await.err().unwrap()
    };
    let error = attempt(json!({"server": scene.plane.url(), "insecure-skip-tls-verify": true})).await;
    assert!(matches!(error, ConnectError::Rejected { .. }), "{error}");

    let admin = kube::config::Kubeconfig::read_from(scene.plane.kubeconfig()).unwrap();
    let mut trusted = json!(admin.clusters[0].cluster);
    trusted["tls-server-name"] = json!("another.invalid");
    let error = attempt(trusted.clone()).await;
    assert!(matches!(error, ConnectError::BadCertificate { .. }), "{error}");

    // The port is ours, and refuses connections because nothing listens on it.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    trusted["server"] = json!(format!("https://{}", closed.local_addr().unwrap()));
    let error = attempt(trusted).await;
    assert!(matches!(error, ConnectError::Unreachable { .. }), "{error}");
}

async fn connect(kubeconfig: PathBuf) -> Result<Cluster, ConnectError> {
    Cluster::connect(Options { kubeconfig: Some(kubeconfig), ..Options::default() }).await
}

impl Scene {
    /// A connection with caches of its own.
    async fn connect_as(&self, user: &str, group: Option<&str>) -> Cluster {
        connect(self.plane.kubeconfig_for(user, group).unwrap()).await.unwrap()
    }

    async fn place<'a>(&'a self, api_version: &str, kind: &str, namespace: &'a str) -> Place<'a> {
        let place = async |api_version, kind| {
            let resource = self.cluster.resource(api_version, kind).await.unwrap().unwrap();
            Place { cluster: &self.cluster, resource, namespace }
        };
        if !namespace.is_empty() {
            place("v1", "Namespace").await.apply(namespace, json!({})).await;
        }
        place(api_version, kind).await
    }
}

impl Place<'_> {
    fn selection(&self, labels: &str) -> Selection {
        let namespace = Some(self.namespace.to_owned());
        Selection { resource: self.resource.clone(), namespace, labels: labels.parse().unwrap() }
    }

    fn body(&self, name: &str, mut fields: Value) -> Value {
        fields["apiVersion"] = json!(self.resource.api_version);
        fields["kind"] = json!(self.resource.kind);
        fields["metadata"]["name"] = json!(name);
        fields
    }

    fn request(&self, name: &str, operation: Operation) -> Write {
        let key = self.resource.key(self.namespace, name);
        Write { resource: self.resource.clone(), key, manager: "test".to_owned(), operation }
    }

    async fn write(&self, name: &str, operation: Operation) -> Result<Option<Object>, Refusal> {
        self.cluster.write(&self.request(name, operation), &Permit::always()).await
    }

    async fn apply(&self, name: &str, fields: Value) -> Object {
        self.write(name, Operation::Apply { body: self.body(name, fields), status: false }).await.unwrap().unwrap()
    }

    async fn delete(&self, object: &Object) -> Result<Option<Object>, Refusal> {
        let (uid, resource_version) = (object.uid().to_owned(), object.resource_version().to_owned());
        self.write(object.name(), Operation::Delete { uid, resource_version, orphan: false }).await
    }

    async fn fetch(&self, name: &str) -> Option<Object> {
        self.cluster.fetch(&self.resource, &self.resource.key(self.namespace, name)).await.unwrap()
    }
}

/// A callback, and a way to ask how often it was called.
fn counter() -> (impl Fn() + Send + Sync + 'static, impl Fn() -> usize) {
    let calls = Arc::new(AtomicUsize::new(0));
    let seen = calls.clone();
    (move || _ = calls.fetch_add(1, Ordering::SeqCst), move || seen.load(Ordering::SeqCst))
}

async fn eventually(what: &str, condition: impl AsyncFn() -> bool) {
    let wait = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(90), wait).await.expect(what);
}

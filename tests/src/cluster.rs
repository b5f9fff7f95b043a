//! A test's view of a control plane: one namespace, and the objects and users in it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use pintle_local::{ADMIN_GROUP, BEHAVIOUR_LABEL, ControlPlane, Options};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::api::{Api, JSON, Refusal, Resource, escape};
use crate::status::{items, text};
use crate::{Object, PodNetwork, eventually};

const RBAC: &str = "rbac.authorization.k8s.io";

/// Someone who calls the API server, with a name of their own in its audit log.
#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    pub kubeconfig: PathBuf,
}

/// Acts as the administrator. Objects that name no namespace go in [`Cluster::namespace`].
#[derive(Clone)]
pub struct Cluster {
    namespace: String,
    pub(crate) session: Arc<Session>,
}

pub(crate) struct Session {
    pub api: Api,
    pub plane: Arc<ControlPlane>,
    /// The namespace that the test was given, if other tests use the plane too.
    shared_as: Option<String>,
    has_controllers: bool,
}

impl Cluster {
    /// A new namespace on the plane that all tests share. Hosts serve that namespace alone.
    pub async fn shared() -> Self {
        static PLANE: OnceCell<Arc<ControlPlane>> = OnceCell::const_new();
        Self::open(PLANE.get_or_init(|| start_plane(Options::default())).await.clone(), true, true).await
    }

    /// A plane for this test alone, to change CRDs or other cluster-wide state. Hosts serve all of it.
    pub async fn dedicated() -> Self {
        Self::open(start_plane(Options::default()).await, false, true).await
    }

    /// A dedicated plane whose API server can be led to what plays a Pod.
    pub async fn with_pod_network() -> (Self, PodNetwork) {
        let network = PodNetwork::start();
        let plane = start_plane(Options { pod_network: Some(network.socket()), ..Options::default() }).await;
        (Self::open(plane, false, true).await, network)
    }

    /// A dedicated plane on which nothing else reacts to what a host writes.
    pub async fn without_controllers() -> Self {
        Self::open(start_plane(Options { controller_manager: false, ..Options::default() }).await, false, false).await
    }

    async fn open(plane: Arc<ControlPlane>, is_shared: bool, has_controllers: bool) -> Self {
        plane.check().await.unwrap_or_else(|error| panic!("{error}"));
        let namespace = unique("test");
        let api = Api::connect(plane.kubeconfig()).await;
        let session =
            Arc::new(Session { api, plane, shared_as: is_shared.then(|| namespace.clone()), has_controllers });
        Self { namespace, session }.with_namespace_made().await
    }

    /// The same cluster, seen from a new namespace.
    pub async fn another_namespace(&self) -> Self {
        self.in_namespace(&unique("other")).with_namespace_made().await
    }

    /// The same cluster, seen from a namespace that need not exist.
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), session: self.session.clone() }
    }

    async fn with_namespace_made(self) -> Self {
        self.create(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}})).await;
        // Pods are refused until then.
        if self.session.has_controllers {
            self.object("ServiceAccount", "default").exists().await;
        }
        self
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub(crate) fn is_shared(&self) -> bool {
        self.session.shared_as.is_some()
    }

    /// The administrator's. Its requests are not in the audit log.
    pub fn kubeconfig(&self) -> &Path {
        self.session.plane.kubeconfig()
    }

    /// Also makes the garbage collector know new CRDs at once, which otherwise takes up to 30 s.
    pub async fn restart_controller_manager(&self) {
        assert!(!self.is_shared(), "restarting the controller manager takes Cluster::dedicated()");
        self.session.plane.restart_controller_manager().await.unwrap_or_else(|error| panic!("{error}"));
    }

    /// Kills it, and waits until it serves again. It takes a dedicated plane.
    pub async fn restart_api_server(&self) {
        self.session.plane.restart_api_server().await.unwrap_or_else(|error| panic!("{error}"));
    }

    /// Likewise.
    pub async fn restart_etcd(&self) {
        self.session.plane.restart_etcd().await.unwrap_or_else(|error| panic!("{error}"));
    }

    /// Names an object, which need not exist. `kind` is like `Deployment` or `apps/v1/Deployment`.
    pub fn object(&self, kind: &str, name: &str) -> Object {
        Object { cluster: self.clone(), kind: kind.to_owned(), name: name.to_owned() }
    }

    fn object_for(&self, manifest: &Value) -> Object {
        let kind = format!("{}/{}", text(&manifest["apiVersion"]), text(&manifest["kind"]));
        let namespace = manifest["metadata"]["namespace"].as_str().unwrap_or(&self.namespace);
        self.in_namespace(namespace).object(&kind, text(&manifest["metadata"]["name"]))
    }

    /// A forced server-side apply, as the field manager `test`. Waits until the kind is served.
    pub async fn apply(&self, manifest: Value) -> Object {
        self.apply_as("test", manifest).await
    }

    pub async fn apply_as(&self, manager: &str, manifest: Value) -> Object {
        self.try_apply_as(manager, &manifest).await.unwrap_or_else(|refusal| panic!("{refusal:?} for {manifest}"))
    }

    pub async fn try_apply(&self, manifest: Value) -> Result<Object, Refusal> {
        self.try_apply_as("test", &manifest).await
    }

    async fn try_apply_as(&self, manager: &str, manifest: &Value) -> Result<Object, Refusal> {
        let object = self.object_for(manifest);
        let query = format!("?force=true&fieldManager={}", escape(manager));
        object.try_send("PATCH", &query, "application/apply-patch+yaml", manifest).await?;
        Ok(object)
    }

    /// Creates an object as `kubectl create` does.
    pub async fn create(&self, manifest: Value) -> Object {
        let object = self.object_for(&manifest);
        let path = self.served(&object.kind).await.collection(object.cluster.namespace());
        let created = self.session.api.send("POST", &path, JSON, &manifest).await;
        created.unwrap_or_else(|refusal| panic!("{refusal:?} for {manifest}"));
        object
    }

    pub(crate) async fn served(&self, kind: &str) -> Resource {
        let served = async || self.session.api.resource(kind).await.ok_or_else(|| "no such kind".to_owned());
        eventually(format!("the kind {kind} to be served"), served).await
    }

    /// The namespace's objects of a kind, by name.
    pub async fn list(&self, kind: &str) -> Vec<Value> {
        self.select(kind, "").await
    }

    /// Those that match a label selector such as `app=web`.
    pub async fn select(&self, kind: &str, selector: &str) -> Vec<Value> {
        let resource = self.served(kind).await;
        let path = format!("{}?labelSelector={}", resource.collection(&self.namespace), escape(selector));
        let list = self.request("GET", &path, &Value::Null).await.unwrap_or_else(|no| panic!("GET {path}: {no:?}"));
        assert!(list.is_object(), "the list of {kind} nests too deeply to be read");
        let mut objects = items(&list["items"]).to_vec();
        for object in &mut objects {
            object["apiVersion"] = json!(resource.api_version);
            object["kind"] = json!(resource.kind);
        }
        objects
    }

    /// The names in [`Cluster::list`], less the ConfigMap that Kubernetes puts in every namespace.
    pub async fn names(&self, kind: &str) -> Vec<String> {
        let objects = self.list(kind).await;
        let names = objects.iter().map(|object| text(&object["metadata"]["name"]).to_owned());
        names.filter(|name| name != "kube-root-ca.crt").collect()
    }

    /// Any request to the API server. A null `body` sends none.
    pub async fn request(&self, method: &str, path: &str, body: &Value) -> Result<Value, Refusal> {
        self.session.api.send(method, path, JSON, body).await
    }

    /// Makes the namespace's Pods, present and future, crash-loop, or fail if they run once.
    pub async fn fail_pods(&self) {
        self.set_pod_behaviour("fail").await;
    }

    /// Keeps the namespace's Pods Pending.
    pub async fn hang_pods(&self) {
        self.set_pod_behaviour("hang").await;
    }

    /// Undoes [`Cluster::fail_pods`] and [`Cluster::hang_pods`].
    pub async fn recover_pods(&self) {
        self.set_pod_behaviour("run").await;
    }

    async fn set_pod_behaviour(&self, behaviour: &str) {
        self.object("Namespace", &self.namespace).label(BEHAVIOUR_LABEL, behaviour).await;
    }

    /// A new user who may do anything.
    pub fn administrator(&self) -> User {
        self.new_user(unique("user"), Some(ADMIN_GROUP))
    }

    /// A new user who may do nothing until granted.
    pub fn user(&self) -> User {
        self.new_user(unique("user"), None)
    }

    /// A new user in a group.
    pub fn member_of(&self, group: &str) -> User {
        self.new_user(unique("user"), Some(group))
    }

    /// A user with the rights of this namespace's service account.
    pub fn service_account(&self, name: &str) -> User {
        self.new_user(format!("system:serviceaccount:{}:{name}", self.namespace), None)
    }

    fn new_user(&self, name: String, group: Option<&str>) -> User {
        let kubeconfig = self.session.plane.kubeconfig_for(&name, group).expect("a kubeconfig can be written");
        User { name, kubeconfig }
    }

    /// Grants a list of RBAC rules in this namespace, and returns the binding once it is in force.
    pub async fn grant(&self, user: &User, rules: Value) -> Object {
        self.bind("Role", user, rules).await
    }

    pub async fn grant_everywhere(&self, user: &User, rules: Value) -> Object {
        self.bind("ClusterRole", user, rules).await
    }

    async fn bind(&self, role: &str, user: &User, mut rules: Value) -> Object {
        let (name, api_version) = (unique("grant"), format!("{RBAC}/v1"));
        // The authorizer's cache lags. A rule that only this grant has shows when it has caught up.
        let witness = json!({"apiGroups": [""], "resources": [name], "verbs": ["get"]});
        rules.as_array_mut().expect("rules are a list").push(witness);
        self.create(json!({"apiVersion": api_version, "kind": role, "metadata": {"name": name}, "rules": rules})).await;
        let binding = json!({
            "apiVersion": api_version,
            "kind": format!("{role}Binding"),
            "metadata": {"name": name},
            "roleRef": {"apiGroup": RBAC, "kind": role, "name": name},
            "subjects": [{"kind": "User", "name": user.name}],
        });
        let binding = self.create(binding).await;
        let attributes = json!({"namespace": self.namespace, "resource": name, "verb": "get"});
        let review = json!({"spec": {"user": user.name, "resourceAttributes": attributes}});
        eventually("the grant to be in force", async || {
            let answer = self.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).await;
            crate::ensure(answer.as_ref().is_ok_and(|it| it["status"]["allowed"] == true), format!("{answer:?}"))
        })
        .await;
        binding
    }
}

impl Drop for Session {
    /// Deletes workloads, which could keep a shared plane busy. Deleting the namespace costs far more.
    fn drop(&mut self) {
        const WORKLOADS: [(&str, &str); 6] = [
            ("apis/apps", "deployments"),
            ("apis/apps", "statefulsets"),
            ("apis/apps", "daemonsets"),
            ("apis/batch", "cronjobs"),
            ("apis/batch", "jobs"),
            ("api", "services"),
        ];
        let Some(namespace) = &self.shared_as else { return };
        let sweep = async {
            let api = Api::connect(self.plane.kubeconfig()).await;
            for (group, plural) in WORKLOADS {
                let path = format!("/{group}/v1/namespaces/{namespace}/{plural}?propagationPolicy=Background");
                if let Err(refusal) = api.send("DELETE", &path, JSON, &Value::Null).await {
                    eprintln!("cannot clean up {path}: {refusal:?}");
                }
            }
        };
        // The test's own runtime cannot be entered from here.
        let run = || tokio::runtime::Builder::new_current_thread().enable_all().build().map(|it| it.block_on(sweep));
        if !matches!(std::thread::scope(|scope| scope.spawn(run).join()), Ok(Ok(()))) {
            eprintln!("cannot clean up the namespace {namespace}");
        }
    }
}

async fn start_plane(options: Options) -> Arc<ControlPlane> {
    let started = ControlPlane::start(Options { audit: true, ..options }).await;
    Arc::new(started.unwrap_or_else(|error| panic!("{error}\n{:?}", std::error::Error::source(&error))))
}

/// A name that no other test has.
pub(crate) fn unique(prefix: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    format!("{prefix}-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

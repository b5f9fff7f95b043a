//! The control plane and its kubelet, as seen through kubectl.

use std::path::Path;
use std::process::{Command, Output};

use pintle_local::{BEHAVIOUR_LABEL, ControlPlane, Options, find_program};
use serde_json::{Value, json};

fn try_kubectl(kubeconfig: &Path, line: &str) -> Output {
    let mut kubectl = Command::new(find_program("kubectl").unwrap());
    kubectl.env("KUBECONFIG", kubeconfig).env("KUBECACHEDIR", kubeconfig.with_file_name("kubectl-cache"));
    kubectl.args(line.split(' ')).output().unwrap()
}

fn kubectl(plane: &ControlPlane, line: &str) -> String {
    let output = try_kubectl(plane.kubeconfig(), line);
    assert!(output.status.success(), "kubectl {line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn wait(plane: &ControlPlane, objects: &str, path: &str, value: &str) {
    kubectl(plane, &format!("wait {objects} --timeout=90s --for=jsonpath={{{path}}}={value}"));
}

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn workload(kind: &str, name: &str, image: &str) -> Value {
    let containers = json!([{"name": "main", "image": image}]);
    let init_containers = json!([{"name": "first", "image": "busybox"}]);
    let mut template = json!({"metadata": {"labels": {"app": name}}, "spec": {"initContainers": init_containers, "containers": containers}});
    if kind == "Job" {
        template["spec"]["restartPolicy"] = json!("Never");
        return object("batch/v1", kind, name, json!({"backoffLimit": 0, "template": template}));
    }
    object("apps/v1", kind, name, json!({"selector": {"matchLabels": {"app": name}}, "template": template}))
}

#[tokio::test]
async fn workloads_claims_and_load_balancers_behave_as_their_images_and_labels_say() {
    let plane = ControlPlane::start(Options::default()).await.unwrap();
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let backend = json!({"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}});
    let items = [
        workload("Deployment", "web", "nginx"),
        workload("Deployment", "crashing", "nginx:fail"),
        workload("Deployment", "hanging", "hang"),
        workload("DaemonSet", "agent", "nginx"),
        workload("Job", "good", "busybox"),
        workload("Job", "bad", "fail"),
        object("v1", "PersistentVolumeClaim", "data", claim),
        object("v1", "Service", "web", json!({"type": "LoadBalancer", "ports": [{"port": 80}]})),
        object("networking.k8s.io/v1", "Ingress", "web", backend),
    ];
    let file = plane.kubeconfig().with_file_name("objects.json");
    std::fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()).unwrap();
    kubectl(&plane, &format!("create -f {}", file.display()));

    wait(&plane, "deployment/web", ".status.availableReplicas", "1");
    wait(&plane, "daemonset/agent", ".status.numberAvailable", "1");
    kubectl(&plane, "wait job/good --timeout=90s --for=condition=Complete");
    kubectl(&plane, "wait job/bad --timeout=90s --for=condition=Failed");
    wait(&plane, "service/web ingress/web", ".status.loadBalancer.ingress[0].ip", "192.0.2.1");

    let waiting = ".status.containerStatuses[0].state.waiting.reason";
    wait(&plane, "deployment/crashing deployment/hanging", ".status.replicas", "1");
    wait(&plane, "pod -l app=crashing", waiting, "CrashLoopBackOff");
    wait(&plane, "pod -l app=hanging", waiting, "ContainerCreating");
    kubectl(&plane, "set image pod -l app=crashing main=nginx");
    kubectl(&plane, &format!("label pod -l app=hanging {BEHAVIOUR_LABEL}=run"));
    wait(&plane, "deployment/crashing deployment/hanging", ".status.availableReplicas", "1");

    kubectl(&plane, &format!("label namespace default {BEHAVIOUR_LABEL}=fail"));
    wait(&plane, "deployment/web", ".status.unavailableReplicas", "1");
    kubectl(&plane, &format!("label namespace default {BEHAVIOUR_LABEL}-"));
    wait(&plane, "deployment/web", ".status.availableReplicas", "1");

    wait(&plane, "pvc/data", ".status.phase", "Bound");
    kubectl(&plane, r#"patch pvc/data -p {"spec":{"resources":{"requests":{"storage":"2Gi"}}}}"#);
    wait(&plane, "pvc/data", ".status.capacity.storage", "2Gi");
    let volume = kubectl(&plane, "get pv -o name");

    plane.restart_controller_manager().await.unwrap();
    kubectl(&plane, "delete deployment/web pvc/data --cascade=foreground --timeout=90s");
    assert_eq!(kubectl(&plane, "get pod -l app=web -o name"), "");
    kubectl(&plane, &format!("wait {} --timeout=90s --for=delete", volume.trim()));
    plane.check().await.unwrap();
}

#[tokio::test]
async fn other_users_are_bound_by_rbac_and_audited_until_the_plane_stops() {
    let options = Options { controller_manager: false, audit: true, ..Options::default() };
    let plane = ControlPlane::start(options).await.unwrap();
    let visitor = plane.kubeconfig_for("visitor", None).unwrap();
    let refusal = String::from_utf8(try_kubectl(&visitor, "get secrets").stderr).unwrap();
    assert!(refusal.contains(r#"User "visitor" cannot list"#), "{refusal}");
    assert!(std::fs::read_to_string(plane.audit_log()).unwrap().contains(r#""username":"visitor""#));

    kubectl(&plane, "create serviceaccount robot");
    let token = kubectl(&plane, "create token robot");
    let authority = visitor.with_file_name("ca.crt");
    let line =
        format!("auth whoami -s {} --certificate-authority {} --token {token}", plane.url(), authority.display());
    let identity = String::from_utf8(try_kubectl(&visitor.with_file_name("none"), line.trim()).stdout).unwrap();
    assert!(identity.contains("system:serviceaccount:default:robot"), "{identity}");

    plane.stop().await;
    assert!(!visitor.parent().unwrap().exists());
}

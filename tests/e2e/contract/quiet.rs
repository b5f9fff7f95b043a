//! A converged parent costs no write, whatever the server makes of its children.

use std::time::Duration;

use pintle_tests::*;

use super::manifests::*;
use super::steps::*;

#[tokio::test]
async fn fields_that_the_server_drops_or_defaults_cost_one_apply() {
    let (cluster, host) = resyncing().await;
    let env = json!([
        {"name": "EMPTY", "value": ""},
        {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
    ]);
    let web = deployment("web").with(&format!("{CONTAINER}/env"), env);
    let parent = ready_echo(&cluster, "app", json!({"objects": [web]})).await;
    let stored = live(&cluster, &web).field(&format!("{CONTAINER}/env")).await;
    assert_eq!((keys(&stored[0]), text(&stored[1]["valueFrom"]["fieldRef"]["apiVersion"])), (vec!["name"], "v1"));
    host.stays_quiet(&parent).await;
    assert_eq!(host.whole_audit().writes_to("deployments"), ["patch deployments/web"]);
}

#[tokio::test]
async fn quantities_that_the_server_rewrites_or_adds_to_cost_one_apply_per_change() {
    let (cluster, host) = resyncing().await;
    let limits = json!([{"type": "Container", "defaultRequest": {"ephemeral-storage": "1Gi"}}]);
    cluster.create(manifest("v1", "LimitRange", "defaults", json!({"spec": {"limits": limits}}))).await;
    let (of_set, of_pod) = (format!("{CONTAINER}/resources/requests"), "/spec/containers/0/resources/requests");
    let spec = |cpu: &str| {
        let set = workload("StatefulSet", "db", 0).with(&of_set, json!({"cpu": cpu, "memory": "0.5Gi"}));
        json!({"objects": [set, pod("admitted").with(of_pod, json!({"cpu": "2000m", "memory": "0.5Gi"}))]})
    };
    let parent = ready_echo(&cluster, "app", spec("2000m")).await;
    let (set, stored) = (cluster.object("StatefulSet", "db"), json!({"cpu": "2", "memory": "512Mi"}));
    assert_eq!(set.field(&of_set).await, stored);
    assert_eq!(cluster.object("Pod", "admitted").field(of_pod).await, stored.with("/ephemeral-storage", "1Gi"));
    set.set(&format!("{of_set}/ephemeral-storage"), "1Gi").await;
    set.rolled_out().await;
    host.resyncs(&parent, 3).await;
    assert_eq!(host.whole_audit().writes_to("statefulsets").len(), 1);

    converge(&parent, spec("2500m")).await;
    host.stays_quiet(&parent).await;
    assert_eq!(set.field(&of_set).await, json!({"cpu": "2500m", "memory": "512Mi", "ephemeral-storage": "1Gi"}));
    assert_eq!(host.whole_audit().writes_to("statefulsets").len(), 2);
    assert_eq!(host.whole_audit().writes_to("pods").len(), 1);
}

#[tokio::test]
async fn a_conditions_time_moves_only_with_its_status() {
    let (cluster, host) = resyncing().await;
    let spec =
        |status: bool, message: &str| json!({"conditions": [{"type": "Fed", "status": status, "message": message}]});
    let parent = ready_echo(&cluster, "app", spec(true, "once")).await;
    let since = parent.condition("Fed", "True").await["lastTransitionTime"].clone();
    host.stays_quiet(&parent).await;

    parent.set("/spec", spec(true, "twice")).await;
    assert_eq!(parent.condition_saying("Fed", "True", &["twice"]).await["lastTransitionTime"], since);
    parent.set("/spec", spec(false, "twice")).await;
    assert!(text(&parent.condition("Fed", "False").await["lastTransitionTime"]) > text(&since));
}

/// Each has something that the server stores in another form.
fn realistic_children() -> Vec<Value> {
    let container = json!({
        "name": "app", "image": "app:1", "args": [], "stdin": false, "resources": {"limits": {"cpu": 1}},
        "ports": [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}, {"containerPort": 80, "hostPort": 0}],
        "env": [{"name": "CPUS", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}], "envFrom": [],
        "readinessProbe": {"httpGet": {"port": 80}}, "securityContext": {"capabilities": {"drop": ["ALL"], "add": []}},
        "volumeMounts": [{"name": "scratch", "mountPath": "/tmp", "readOnly": false, "subPath": ""}],
    });
    let volumes = json!([
        {"name": "scratch", "emptyDir": {}},
        {"name": "keys", "secret": {"secretName": "keys"}},
        {"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}},
    ]);
    let pod_spec = json!({
        "containers": [container], "volumes": volumes, "initContainers": [], "imagePullSecrets": [],
        "nodeSelector": {}, "affinity": {}, "securityContext": {}, "tolerations": [{"operator": "Exists"}],
        "hostNetwork": false, "serviceAccountName": "default",
        "topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}],
    });
    let filled = |workload: Value| workload.with("/spec/template/spec", pod_spec.clone());
    let generated = json!({"name": "generated", "creationTimestamp": null, "labels": {}, "finalizers": []});
    let nightly = json!({"schedule": "0 3 * * *", "suspend": true, "jobTemplate": {"spec": job("nightly")["spec"]}});
    let policy = json!({"podSelector": {}, "ingress": [{"ports": [{"port": 80}]}], "egress": []});
    let usage = json!({"name": "memory", "target": {"type": "AverageValue", "averageValue": "0.5Gi"}});
    let subsets = json!([{"addresses": [{"ip": "192.0.2.9"}, {"ip": "192.0.2.8"}], "ports": [{"port": 80}]}]);
    vec![
        filled(deployment("full")),
        deployment("generated")
            .with("/metadata", generated)
            .with("/spec/strategy", json!({}))
            .with("/status", json!({})),
        filled(workload("StatefulSet", "db", 0)).with("/spec/volumeClaimTemplates", json!([claim("data")])),
        filled(workload("ReplicaSet", "set", 0)),
        filled(daemon_set("agent")),
        pod("single").with("/spec", pod_spec.clone()),
        job("once"),
        manifest("batch/v1", "CronJob", "nightly", json!({"spec": nightly})),
        service("plain").with("/spec/clusterIP", "").with("/spec/ports/0/targetPort", 0),
        service("headless").with("/spec/clusterIP", "None").with("/spec/publishNotReadyAddresses", false),
        service("exposed").with("/spec/type", "LoadBalancer").with("/spec/ports/0/nodePort", 0),
        manifest("v1", "Service", "alias", json!({"spec": {"type": "ExternalName", "externalName": "db.example"}})),
        manifest("v1", "Endpoints", "manual", json!({"subsets": subsets})),
        ingress("web").with("/spec/tls", json!([])),
        manifest("networking.k8s.io/v1", "NetworkPolicy", "web", json!({"spec": policy})),
        claim("files"),
        manifest("v1", "ConfigMap", "empty", json!({"data": {}, "binaryData": {}})),
        note("blank", "").with("/binaryData/bytes", "AAEC").with("/metadata/annotations/blank", ""),
        secret("keys", json!({"key": "value", "blank": ""})),
        secret("empty", json!({})).with("/type", ""),
        manifest("v1", "ServiceAccount", "app", json!({"secrets": [], "imagePullSecrets": [{"name": "keys"}]})),
        role("reader"),
        role("powerless").with("/rules", json!([])),
        role_binding("reader"),
        budget("web"),
        autoscaler("v2", "full").with("/spec/metrics", json!([{"type": "Resource", "resource": usage}])),
        manifest("v1", "ResourceQuota", "quota", json!({"spec": {"hard": {"count/leases.example.com": 1000}}})),
        manifest("v1", "LimitRange", "range", json!({"spec": {"limits": [{"type": "Pod", "min": {}}]}})),
        parent("FinalEcho", "nested", json!({"data": {"map": {}, "list": []}})).with("/metadata/labels", json!({})),
    ]
}

#[tokio::test]
async fn realistic_children_cost_one_apply_each_and_none_after_a_restart() {
    let (cluster, mut host) = serving().await;
    let children = realistic_children();
    let parent = ready_echo(&cluster, "app", json!({"objects": children})).await;
    let audit = host.audit();
    // The host that wrote a child may remember that it did. The next one has only the object to go by.
    host.restart().await;
    host.passes(&parent, 1).await;
    nudge(&host, &parent).await;
    audit.assert_no_writes();

    let mut applies = host.whole_audit().requests();
    applies.retain(|request| request.uri.contains("force=true") && request.subresource.is_empty());
    applies.retain(|request| request.resource != "customresourcedefinitions");
    assert_eq!(applies.len(), children.len(), "{:#?}", host.whole_audit().writes());
}

#[tokio::test]
async fn a_fight_over_a_field_is_slowed_down_and_reported_until_it_ends() {
    let (cluster, host) = serving().await;
    let parent = ready_echo(&cluster, "app", json!({"objects": [deployment("web")]})).await;
    let bystander = ready_echo(&cluster, "bystander", json!({"objects": [note("calm", "1")]})).await;
    let (web, audit) = (cluster.object("Deployment", "web"), host.audit());
    let fight = async {
        loop {
            web.set(IMAGE, "app:theirs").await;
            web.has(IMAGE, "app:1").await;
        }
    };
    let watch = async {
        parent.condition_saying("Ready", "False", &["Deployment/web", "image", r#""test""#]).await;
        converge(&bystander, json!({"objects": [note("calm", "2")]})).await;
        tokio::time::sleep(Duration::from_secs(4)).await;
    };
    tokio::select! {
        () = watch => {}
        () = fight => {}
    }
    let applies = audit.writes_to("deployments").len();
    assert!(applies <= 12, "the host applied {applies} times");
    parent.events_because("ChildRetrying").await;
    parent.ready().await;
    web.has(IMAGE, "app:1").await;
}

#[tokio::test]
async fn a_child_that_keeps_being_deleted_is_reported_as_a_fight() {
    let (cluster, _host) = serving().await;
    let parent = ready_echo(&cluster, "app", json!({"objects": notes(&["a"])})).await;
    let child = cluster.object("ConfigMap", "a");
    let fight = async {
        loop {
            child.delete().await;
            child.exists().await;
        }
    };
    tokio::select! {
        () = unready(&parent, "ChildRetrying", &["ConfigMap/a", "keeps being deleted"]) => {}
        () = fight => {}
    }
}

#[tokio::test]
async fn a_secret_value_a_label_or_an_owner_reference_that_keeps_being_changed_is_reported_as_a_fight() {
    let (cluster, _host) = serving().await;
    let cases = [
        ("value", json!({"stringData": {"value": "theirs"}}), "data.value"),
        ("label", json!({"metadata": {"labels": null}}), "slowed down"),
        ("owner", json!({"metadata": {"ownerReferences": null}}), "slowed down"),
    ];
    each(cases, async |(name, patch, words)| {
        let parent = ready_echo(&cluster, name, json!({"objects": [secret(name, json!({"value": "ours"}))]})).await;
        eventually(format!("{parent} to report a fight"), async || {
            cluster.object("Secret", name).patch(patch.clone()).await;
            let status = parent.field("/status").await;
            ensure(status.to_string().contains(words), status)
        })
        .await;
        parent.ready().await;
    })
    .await;
}

#[tokio::test]
async fn two_hundred_new_children_are_no_fight() {
    let (cluster, host) = serving().await;
    let parent = ready_echo(&cluster, "app", json!({"misbehave": {"manyChildren": {"count": 200}}})).await;
    assert_eq!(note_names(&cluster).await.len(), 200);
    assert_eq!(host.whole_audit().writes_to("configmaps").len(), 200);
    assert_eq!(parent.events().await, [Value::Null; 0]);
}

#[tokio::test]
async fn a_job_that_the_cluster_would_delete_when_it_finishes_is_refused() {
    let (cluster, mut host) = serving().await;
    let parent =
        echo(&cluster, "app", json!({"objects": [job("once").with("/spec/ttlSecondsAfterFinished", 0)]})).await;
    unready(&parent, "InvalidAnswer", &["Job/once", "ttlSecondsAfterFinished"]).await;
    assert_none(host.whole_audit().writes_to("jobs"));

    converge(&parent, json!({"objects": [job("once")]})).await;
    host.restart().await;
    host.passes(&parent, 1).await;
    assert_eq!(host.whole_audit().writes_to("jobs"), ["patch jobs/once"]);
}

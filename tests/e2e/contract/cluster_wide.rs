//! Children beyond their parent's namespace. Related cases share a plane, since each costs seconds.

use pintle_tests::*;

use super::manifests::*;
use super::steps::*;

fn placed(object: Value, cluster: &Cluster) -> Value {
    object.with("/metadata/namespace", cluster.namespace())
}

fn cluster_role(name: &str) -> Value {
    role(name).with("/kind", "ClusterRole")
}

#[tokio::test]
async fn a_parent_owns_exactly_its_children_wherever_they_are() {
    let (cluster, mut host) = serving_everywhere().await;
    let far = cluster.another_namespace().await;
    copies_of_marks_prove_nothing(&cluster, &far).await;
    a_cluster_scoped_parent_has_its_children_collected(&cluster, &far).await;
    distant_children_have_no_owner_reference_and_go_with_their_parent(&cluster, &far).await;
    teardown_needs_nothing_of_the_plugin(&cluster, &far, &mut host).await;
}

async fn copies_of_marks_prove_nothing(cluster: &Cluster, far: &Cluster) {
    // The second child has the host watch Secrets too.
    let objects = json!([note("a", "1"), secret("own", json!({}))]);
    let parent = ready(cluster, "FinalEcho", "copied", json!({"objects": objects})).await;
    let marks = cluster.object("ConfigMap", "a").field("/metadata").await;
    let mut copies = Vec::new();
    for copy in [note("b", "1"), secret("a", json!({})), placed(note("a", "1"), far)] {
        let copy = copy.with("/metadata/labels", marks["labels"].clone());
        let copy = cluster.create(copy.with("/metadata/annotations", marks["annotations"].clone())).await;
        copies.push((copy.get().await, copy));
    }
    converge(&parent, json!({"objects": objects, "report": ["children"]})).await;
    let children = parent.field("/status/children").await;
    assert_eq!(items(&children).iter().map(|child| text(&child["name"])).collect::<Vec<_>>(), ["a", "own"]);
    parent.delete().await;
    parent.gone().await;
    for (before, copy) in copies {
        assert_eq!(copy.get().await, before);
    }
}

async fn a_cluster_scoped_parent_has_its_children_collected(cluster: &Cluster, far: &Cluster) {
    let parent = cluster.create(parent("ClusterEcho", "global", json!({"objects": notes(&["homeless"])}))).await;
    unready(&parent, "InvalidAnswer", &["metadata.namespace"]).await;
    parent.events_because("InvalidAnswer").await;
    let objects = [placed(note("global", "1"), far), placed(cluster_role("global"), far)];
    converge(&parent, json!({"objects": objects})).await;
    assert_eq!(parent.field(FINALIZERS).await, Value::Null);
    assert_contains(cluster.pintle(&["explain", "clusterecho/global"]).succeeds().await, &["ClusterEcho/global"]);
    parent.delete().await;
    for object in &objects {
        live(cluster, object).gone().await;
    }
}

async fn distant_children_have_no_owner_reference_and_go_with_their_parent(cluster: &Cluster, far: &Cluster) {
    let objects = [placed(note("distant", "1"), far), cluster_role("distant")];
    let parent = ready_echo(cluster, "distant", json!({"objects": objects})).await;
    let children = objects.map(|object| live(cluster, &object));
    let before = [children[0].get().await, children[1].get().await];
    cluster.restart_controller_manager().await;
    each(children.iter().zip(before), async |(child, before)| {
        assert_eq!(before.pointer(OWNERS), None);
        child.stays("as it was", |now| *now == before).await;
    })
    .await;
    let events = cluster.request("GET", "/api/v1/events?fieldSelector=reason%3DOwnerRefInvalidNamespace", &Value::Null);
    assert_eq!(events.await.unwrap()["items"], json!([]));
    parent.delete().await;
    parent.gone().await;
    assert_eq!((children[0].try_get().await, children[1].try_get().await), (None, None));
}

async fn teardown_needs_nothing_of_the_plugin(cluster: &Cluster, far: &Cluster, host: &mut Host) {
    let definition = cluster.create(widget_definition("doomed.example")).await;
    let source = cluster.create(note("source", "1")).await;
    let child = |name: &str| json!({"object": placed(note(name, "1"), far)});
    let copy = json!([{"from": target(&note("source", "1")), "path": VALUE, "to": VALUE}]);
    let custom = placed(widget("doomed.example", "custom", json!({})), far);
    let specs = [
        ("trapping", json!([child("trapping")])),
        ("reading", json!([child("reading").with("/copy", copy)])),
        ("custom", json!([child("custom"), {"object": custom, "readiness": "ready"}])),
    ];
    let mut parents = Vec::new();
    for (name, children) in specs {
        parents.push(ready_echo(cluster, name, json!({"children": children})).await);
    }
    parents[0].set("/spec/misbehave", json!({"trap": true})).await;
    source.delete().await;
    definition.delete().await;
    definition.gone().await;
    host.restart().await;
    for parent in parents {
        parent.delete().await;
        parent.gone().await;
        assert_eq!(far.object("ConfigMap", parent.name()).try_get().await, None);
    }
}

#[tokio::test]
async fn namespaces_definitions_and_claims_are_retained_unless_the_plugin_says_otherwise() {
    let (cluster, _host) = serving_everywhere().await;
    let fates =
        [("dropped", None), ("background", Some(Cascade::Background)), ("foreground", Some(Cascade::Foreground))];
    each(fates, async |(name, cascade)| {
        let group = format!("{name}.example");
        let precious = [namespace(name), widget_definition(&group), claim(name)];
        let parent =
            ready_echo(&cluster, name, json!({"objects": ([&precious[..], &[note(name, "1")]].concat())})).await;
        let instance = cluster.create(widget(&group, name, json!({}))).await;
        match cascade {
            Some(cascade) => {
                parent.delete_with(cascade).await;
                parent.gone().await;
                cluster.object("ConfigMap", name).gone().await;
            }
            None => {
                converge(&parent, json!({"objects": notes(&[name])})).await;
                parent.delete().await;
            }
        }
        for object in &precious {
            assert_alive(&live(&cluster, object)).await;
            assert_eq!(live(&cluster, object).field(OWNERS).await, Value::Null);
        }
        assert_alive(&instance).await;

        let children = precious.each_ref().map(|object| json!({"object": object, "removal": "delete"}));
        let parent = ready_echo(&cluster, name, json!({"children": children})).await;
        match cascade {
            Some(cascade) => parent.delete_with(cascade).await,
            None => drop(parent.set("/spec", json!({"pruning": "allow-empty"})).await),
        }
        for object in &precious {
            live(&cluster, object).gone().await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_parent_can_bring_a_namespace_a_definition_and_custom_resources_of_it() {
    const GROUP: &str = "brought.example";
    let cluster = Cluster::dedicated().await;
    let mut host = cluster.host("echo").start().await;
    let (home, definition) = (namespace("brought"), widget_definition(GROUP));
    let spec = |fields: Value| {
        let object = widget(GROUP, "one", fields).with("/metadata/namespace", "brought");
        json!({"objects": [home, definition], "children": [{"object": object, "after": [target(&home), target(&definition)]}]})
    };
    let parent = echo(&cluster, "app", spec(json!({"settings": {"a": "1"}, "parts": ["a"]}))).await;
    unready(&parent, "Progressing", &["Widget/one in brought", "has not written a status"]).await;
    let child = cluster.in_namespace("brought").object("Widget", "one");
    child.patch_status(json!({"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]})).await;
    parent.ready().await;

    parent.set("/spec", spec(json!({"settings": {}, "parts": []}))).await;
    unready(&parent, "Progressing", &["has not seen the latest change"]).await;
    assert_eq!(child.field("/spec").await, json!({"settings": {}, "parts": []}));
    child.patch_status(json!({"observedGeneration": null})).await;
    for fields in [json!({"settings": {"b": "2"}}), json!({}), json!({"settings": {"c": null}})] {
        converge(&parent, spec(fields)).await;
    }
    assert_eq!(child.field("/spec").await, json!({"settings": {}}));
    let audit = host.audit();
    host.restart().await;
    host.passes(&parent, 1).await;
    audit.assert_no_writes();

    let clashing = definition.with("/metadata/name", format!("gadgets.{GROUP}")).with("/spec/names/plural", "gadgets");
    let rival = echo(&cluster, "rival", json!({"objects": [clashing]})).await;
    unready(&rival, "ChildFailed", &["names are not accepted"]).await;
}

#[tokio::test]
async fn a_namespace_is_not_held_up_by_parents_whose_access_went_first() {
    let cluster = Cluster::dedicated().await;
    let (far, user) = (cluster.another_namespace().await, cluster.user());
    let rule = |group: &str, resources: &[&str], verbs: &[&str]| json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
    let rules = json!([
        rule("*", &["*"], &["get", "list", "watch"]),
        rule("*", &["customresourcedefinitions", "leases", "namespaces", "events"], &["*"]),
        rule("test.pintle.dev", &["*"], &["*"]),
    ]);
    cluster.grant_everywhere(&user, rules).await;
    cluster.create(namespace("pintle-system")).await;
    let mut bindings = Vec::new();
    for place in [&cluster.in_namespace("pintle-system"), &cluster, &far] {
        bindings.push(place.grant(&user, json!([rule("", &["configmaps"], &["*"])])).await);
    }
    let _host = cluster.host("echo").user(&user).start().await;
    let local = ready_echo(&cluster, "local", json!({"objects": notes(&["local"])})).await;
    assert_eq!(local.field(FINALIZERS).await, Value::Null);
    let reaching = ready_echo(&cluster, "reaching", json!({"objects": [placed(note("left", "1"), &far)]})).await;
    let finalize = json!({"objects": notes(&["last"]), "until": [target(&note("last", "1"))]});
    ready(&cluster, "FinalEcho", "finalizing", json!({"finalize": finalize})).await;
    reaching.hold().await;

    bindings[2].delete().await;
    let home = cluster.object("Namespace", cluster.namespace());
    home.delete().await;
    reaching.has(FINALIZERS, json!(["test.pintle.dev/hold"])).await;
    let left = format!("ConfigMap/left in {}", far.namespace());
    assert_contains(json!(home.events_because("TeardownAbandoned").await), &[&left]);
    reaching.release().await;
    home.gone().await;
}

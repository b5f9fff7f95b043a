//! What a step has left in the cluster, in a form that is equal between runs, and how two such states differ.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use pintle_tests::status::text;
use pintle_tests::*;

use super::scenario::{Scenario, Step, kind_of, namespace_of};

/// Each object by its name, and under [`HISTORY`] what the host created and deleted on the way.
pub type State = BTreeMap<String, Value>;
/// A namespace and a kind.
pub type Collection = (String, String);

const HISTORY: &str = "the host's creations and deletions";
const MARK: &str = "/metadata/annotations/pintle.dev~1mark";
const SERVER_ASSIGNED: [&str; 4] =
    ["/metadata/resourceVersion", "/spec/clusterIP", "/spec/clusterIPs/*", "/spec/ports/*/nodePort"];
const CONTROL_PLANE_MANAGERS: [&str; 2] = ["kube-controller-manager", "pintle-local"];
const MOST_DIFFERENCES_SHOWN: usize = 30;

/// Any write but those that hold the Lease. The ledger's count, since the host depends on them.
pub fn is_change(request: &Exchange) -> bool {
    request.method != "GET" && request.target().0 != "leases"
}

/// Leaves out what every namespace has, and the ledgers of other plugins.
pub async fn list(cluster: &Cluster, scenario: &Scenario, collections: &BTreeSet<Collection>) -> Vec<Value> {
    let lists = collections.iter().map(async |(namespace, kind)| cluster.in_namespace(namespace).list(kind).await);
    let mut objects = join_all(lists).await.concat();
    objects.retain(|object| match (text(&object["kind"]), text(&object["metadata"]["name"])) {
        ("ConfigMap", "kube-root-ca.crt") | ("ServiceAccount", "default") => false,
        ("ConfigMap", name) => name.strip_prefix("pintle-").is_none_or(|plugin| plugin == scenario.plugin),
        _ => true,
    });
    objects
}

/// Whether Kubernetes has nothing more to do about an object.
pub fn is_at_rest(object: &Value, all: &[Value]) -> Result<(), String> {
    let (metadata, status) = (&object["metadata"], &object["status"]);
    let exists = |owner: &Value| all.iter().any(|other| other["metadata"]["uid"] == owner["uid"]);
    let is_leaving =
        !metadata["deletionTimestamp"].is_null() || !items(&metadata["ownerReferences"]).iter().all(exists);
    let counts = ["replicas", "updatedReplicas", "availableReplicas"].map(|key| status[key].as_u64().or(Some(0)));
    let is_rolling = matches!(text(&object["kind"]), "Deployment" | "StatefulSet")
        && (status["observedGeneration"] != metadata["generation"]
            || counts != [object["spec"]["replicas"].as_u64(); 3]);
    ensure(!is_leaving && !is_rolling, object)
}

/// Follows one run.
pub struct Observer<'a> {
    cluster: Cluster,
    scenario: &'a Scenario,
    proxy: &'a Proxy,
    /// Those of the scenario's own objects, and of all that the host has tried to write.
    collections: BTreeSet<Collection>,
    /// What stands for each UID of an earlier step. It tells an object that stayed from one that was made again.
    uids: BTreeMap<String, String>,
    /// The values that each generated field has had, by object and pointer.
    generated: BTreeMap<(String, String), Vec<Value>>,
}

impl<'a> Observer<'a> {
    pub fn new(cluster: &Cluster, scenario: &'a Scenario, proxy: &'a Proxy) -> Self {
        let own = scenario.setup.iter().chain([&scenario.parent]);
        let collections = own.map(|manifest| (namespace_of(cluster, manifest).to_owned(), kind_of(manifest))).collect();
        Self { cluster: cluster.clone(), scenario, proxy, collections, uids: [].into(), generated: [].into() }
    }

    pub fn kinds(&self) -> impl Iterator<Item = &str> {
        self.collections.iter().filter_map(|(_, kind)| kind.rsplit('/').next())
    }

    /// Also adds to `used` where it has looked.
    pub async fn objects(&mut self, used: &mut BTreeSet<Collection>) -> Vec<Value> {
        let applies = Match::any().method("PATCH").when(|write| write.body["kind"].is_string());
        for write in self.proxy.seen(applies) {
            let namespace = write.path().split("/namespaces/").nth(1).and_then(|rest| rest.split('/').next());
            self.collections.insert((namespace.unwrap_or(self.cluster.namespace()).to_owned(), kind_of(&write.body)));
        }
        used.extend(self.collections.iter().cloned());
        list(&self.cluster, self.scenario, &self.collections).await
    }

    /// Takes the objects with which a step has ended.
    pub fn remember(&mut self, step: Step, objects: &[Value]) {
        self.uids = self.uids_with(step, objects);
    }

    fn uids_with(&self, step: Step, objects: &[Value]) -> BTreeMap<String, String> {
        let stand_in = |object: &Value| format!("<{} since {step:?}>", self.name(object));
        let present = objects.iter().map(|object| (text(&object["metadata"]["uid"]).to_owned(), stand_in(object)));
        present.chain(self.uids.clone()).collect()
    }

    pub fn state(&mut self, step: Step, objects: &[Value], writes: &[Exchange]) -> State {
        let has_landed = |write: &&Exchange| {
            matches!(write.status, Some(200..=299))
                && write.parameter("dryRun").is_none()
                && write.target().0 != "events"
        };
        let landed: Vec<_> = writes.iter().filter(has_landed).collect();
        // A value counts even if it was soon overwritten.
        for write in &landed {
            self.number_generated(&mut write.body.clone());
        }
        let (uids, mut state) =
            (self.uids_with(step, objects), State::from([(HISTORY.to_owned(), history(self.scenario, &landed))]));
        for object in objects {
            let (name, mut object) = (self.name(object), object.clone());
            self.number_generated(&mut object);
            for pointer in self.scenario.ignored.get(&name).into_iter().flatten() {
                let (holder, key) = pointer.rsplit_once('/').unwrap();
                visit(&mut object, holder, &mut |fields| drop(fields.as_object_mut().map(|fields| fields.remove(key))));
            }
            let json = normalised(object).to_string();
            let json = uids.iter().fold(json, |json, (uid, stand_in)| json.replace(uid, stand_in));
            state.insert(name, json.parse().unwrap());
        }
        state
    }

    fn number_generated(&mut self, object: &mut Value) {
        // As JSON, the mark's fields can be pointed at, and show singly in a difference.
        visit(object, MARK, &mut |mark| *mark = text(mark).parse().unwrap_or_else(|_| mark.clone()));
        let name = self.name(object);
        for pointer in self.scenario.generated.get(&name).into_iter().flatten() {
            let values = self.generated.entry((name.clone(), pointer.clone())).or_default();
            visit(object, pointer, &mut |value| {
                if !values.contains(value) {
                    values.push(value.clone());
                }
                let position = values.iter().position(|known| known == value).unwrap();
                *value = json!(format!("<generated value {} of {}>", position + 1, values.len()));
            });
        }
    }

    fn name(&self, object: &Value) -> String {
        let name = format!("{}/{}", text(&object["kind"]), text(&object["metadata"]["name"]));
        let namespace = namespace_of(&self.cluster, object);
        if namespace == self.cluster.namespace() { name } else { format!("{name} in {namespace}") }
    }
}

/// How many objects were created and deleted at each path. The end state hides one that was deleted and made again.
fn history(scenario: &Scenario, landed: &[&Exchange]) -> Value {
    let (mut counts, mut deleted) = (BTreeMap::<String, usize>::new(), BTreeSet::new());
    for write in landed {
        let path = scenario.stable_path(write);
        if write.status == Some(201) {
            *counts.entry(format!("created {path}")).or_default() += 1;
        } else if write.method == "DELETE" && deleted.insert((path, text(&write.body["preconditions"]["uid"]))) {
            *counts.entry(format!("deleted {path}")).or_default() += 1;
        }
    }
    json!(counts)
}

/// Takes out what the control plane chooses freely: versions, addresses, times, and the order of some lists.
fn normalised(mut object: Value) -> Value {
    for pointer in SERVER_ASSIGNED {
        visit(&mut object, pointer, &mut |value| {
            if value != "None" {
                *value = json!("<assigned>");
            }
        });
    }
    let entries = items(&object["metadata"]["managedFields"]).iter();
    let entries = entries.filter(|entry| !CONTROL_PLANE_MANAGERS.contains(&text(&entry["manager"])));
    let title = |entry: &Value| ["manager", "operation", "subresource"].map(|key| text(&entry[key])).join(" ");
    object["metadata"]["managedFields"] = entries.map(|entry| (title(entry), entry["fieldsV1"].clone())).collect();
    if object["kind"] == "Deployment"
        && let Some(Value::Array(conditions)) = object.pointer_mut("/status/conditions")
    {
        conditions.sort_by_key(|condition| condition["type"].to_string());
        // A controller manager that is restarted during a rollout can go on naming the old ReplicaSet.
        conditions.iter_mut().for_each(|condition| drop(condition["message"].take()));
    }
    hide_times(&mut object);
    object
}

fn hide_times(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(hide_times),
        Value::Array(list) => list.iter_mut().for_each(hide_times),
        Value::String(text) if text.replace(char::is_numeric, "").replace('.', "") == "--T::Z" => {
            *text = "<time>".into()
        }
        _ => {}
    }
}

/// Calls `change` on each value at a JSON pointer, in which `*` is any key or index.
fn visit(value: &mut Value, pointer: &str, change: &mut impl FnMut(&mut Value)) {
    let (head, rest) = pointer.split_once("/*").map_or((pointer, None), |(head, rest)| (head, Some(rest)));
    match (value.pointer_mut(head), rest) {
        (Some(found), None) => change(found),
        (Some(Value::Array(list)), Some(rest)) => list.iter_mut().for_each(|item| visit(item, rest, change)),
        (Some(Value::Object(fields)), Some(rest)) => fields.values_mut().for_each(|field| visit(field, rest, change)),
        _ => {}
    }
}

/// The error has a line for each difference.
pub fn compare(expected: &State, found: &State) -> Result<(), String> {
    let mut lines = Vec::new();
    for name in expected.keys().chain(found.keys()).collect::<BTreeSet<_>>() {
        match (expected.get(name), found.get(name)) {
            (Some(expected), Some(found)) => differences(&format!("{name}: "), expected, found, &mut lines),
            (Some(_), None) => lines.push(format!("{name} is missing")),
            (None, _) => lines.push(format!("{name} should not exist")),
        }
    }
    lines.truncate(MOST_DIFFERENCES_SHOWN);
    ensure(lines.is_empty(), lines.join("\n"))
}

fn differences(place: &str, expected: &Value, found: &Value, lines: &mut Vec<String>) {
    match (expected, found) {
        (Value::Object(left), Value::Object(right)) => {
            for key in left.keys().chain(right.keys()).collect::<BTreeSet<_>>() {
                differences(&format!("{place}/{key}"), &expected[key], &found[key], lines);
            }
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
            for (index, (expected, found)) in left.iter().zip(right).enumerate() {
                differences(&format!("{place}/{index}"), expected, found, lines);
            }
        }
        _ if expected != found => lines.push(format!("{place} should be {expected}, but is {found}")),
        _ => {}
    }
}

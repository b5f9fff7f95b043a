//! A change that the server will not make in place: replaces the object, or says what to do.

use serde_json::Value;

use super::repair::{Update, Written};
use crate::contract::{Orphaning, WriteMode};
use crate::fields::{self, field_node};
use crate::object::items;
use crate::request::{Operation, Refusal};
use crate::world::World;

/// The API server has no code for an immutable field, only these turns of phrase.
const IMMUTABLE: [&str; 7] = [
    "immutable",
    "may not change",
    "cannot change",
    "may not be changed",
    "cannot be changed",
    "updates to statefulset spec",
    "are forbidden",
];

impl<W: World> Update<'_, '_, W> {
    /// A headless Service that stops asking for `None` stays headless, and the server says nothing.
    pub(super) fn silently_ignored_change(&self) -> Option<Refusal> {
        let (desired, live) = (&self.entry.body["spec"], &self.live.value()["spec"]);
        let ours = fields::applied_by(&self.live, &self.pass.plugin.manager(), "")?;
        let is_ignored = self.entry.key.is("", "Service")
            && live["clusterIP"] == "None"
            && desired["clusterIP"].as_str().is_none_or(str::is_empty)
            && desired["type"] != "ExternalName"
            && field_node(field_node(ours, "spec")?, "clusterIP").is_some();
        is_ignored
            .then(|| Refusal::new(422, "Invalid", "spec.clusterIP is immutable: a headless Service stays headless"))
    }

    /// A dry-run create validates the body before it looks at the name.
    pub(super) async fn check_as_new(&self) -> Result<(), Refusal> {
        let mut body = self.pass.body_for(self.entry, self.mark, None);
        if self.entry.key.is("", "Service") {
            leave_out_held_ports(&mut body, &self.live.value()["spec"]);
        }
        match self.send(Operation::Create { body, dry_run: true }).await {
            Err(refusal) if refusal.code != 409 || refusal.reason != "AlreadyExists" => Err(refusal),
            _ => Ok(()),
        }
    }

    pub(super) async fn replace_or_report(&self, refusal: Refusal) -> Written {
        if self.entry.mode != WriteMode::Replace || !self.is_child || self.mark.is_retained() {
            return Err(self.with_advice(refusal));
        }
        self.pass.pass_policies_as_new(self.entry, self.mark).await?;
        match self.check_as_new().await {
            Err(refusal) if only_lacks_the_old_ones_place(&refusal) => {}
            Err(refusal) if is_over_quota(&refusal) => {
                let fix = "the new one must fit before the old one is deleted: raise the quota, or delete it yourself";
                return Err(Refusal { message: format!("{}; {fix}", refusal.message), ..refusal });
            }
            checked => checked?,
        }
        let delete = Operation::Delete {
            uid: self.live.uid().to_owned(),
            resource_version: self.live.resource_version().to_owned(),
            orphan: self.entry.orphaning != Orphaning::Never,
        };
        self.send(delete).await
    }

    fn with_advice(&self, refusal: Refusal) -> Refusal {
        let message = match (is_immutable(&refusal), self.mark.is_retained()) {
            (true, false) => {
                format!("{}; undo the change, or have the plugin use the write mode `replace`", brief(&refusal))
            }
            (true, true) => format!(
                "{}; undo the change, or delete the object: it is retained, so `replace` does not delete it",
                brief(&refusal)
            ),
            (false, _) => match refusal.causes.iter().find_map(|cause| self.in_the_way(&cause.field)) {
                Some(advice) => format!("{}; {advice}", refusal.message),
                None => return refusal,
            },
        };
        Refusal { message, ..refusal }
    }

    fn in_the_way(&self, field: &str) -> Option<String> {
        let path: Vec<&str> = field.split('.').collect();
        let is_desired = !path.iter().fold(&self.entry.body, |value, key| &value[key]).is_null();
        let other = self.other_owners(&path).next().filter(|_| !is_desired)?;
        let fix = "remove that field, and if the server fills it in again, make the plugin's change in the same edit";
        Some(format!("the manager {:?} has set {field}: {fix}", other.manager))
    }
}

/// The node ports that the old Service holds are free once it is gone, but a dry run finds them taken.
/// One that the new form may not have, or claims for two purposes, stays in and is refused.
fn leave_out_held_ports(body: &mut Value, live: &Value) {
    fn claims(spec: &Value) -> Vec<(&Value, &Value)> {
        let ports = items(&spec["ports"]).iter().map(|port| (&port["nodePort"], &port["port"]));
        ports.chain([(&spec["healthCheckNodePort"], &Value::Null)]).collect()
    }
    let desired = body["spec"].clone();
    let (held, wanted) = (claims(live), claims(&desired));
    let leave_out = |fields: &mut Value, name: &str| {
        let is_held = held.iter().any(|(number, _)| **number == fields[name]);
        let is_shared = wanted.iter().any(|(number, port)| **number == fields[name] && **port != fields["port"]);
        if is_held
            && !is_shared
            && let Some(fields) = fields.as_object_mut()
        {
            fields.remove(name);
        }
    };
    if desired["type"] == "LoadBalancer" && desired["externalTrafficPolicy"] == "Local" {
        leave_out(&mut body["spec"], "healthCheckNodePort");
    }
    if desired["type"] == "LoadBalancer" || desired["type"] == "NodePort" {
        let ports = body["spec"].get_mut("ports").and_then(Value::as_array_mut);
        ports.into_iter().flatten().for_each(|port| leave_out(port, "nodePort"));
    }
}

/// Quotas come after validation and all other admission.
pub fn is_over_quota(refusal: &Refusal) -> bool {
    refusal.code == 403 && refusal.message.contains("exceeded quota")
}

/// A quota on the number of such objects is just full. The message ends like `used: pods=3, limited: pods=3`.
fn only_lacks_the_old_ones_place(refusal: &Refusal) -> bool {
    const COUNTED: [&str; 6] =
        ["pods", "services", "secrets", "configmaps", "persistentvolumeclaims", "replicationcontrollers"];
    let is_count =
        |figure: &str| figure.split('=').next().is_some_and(|it| it.starts_with("count/") || COUNTED.contains(&it));
    let figures = refusal.message.split_once(", used: ").and_then(|(_, figures)| figures.split_once(", limited: "));
    is_over_quota(refusal) && figures.is_some_and(|(used, limited)| used == limited && used.split(',').all(is_count))
}

pub fn is_immutable(refusal: &Refusal) -> bool {
    IMMUTABLE.iter().any(|phrase| refusal.message.contains(phrase))
}

/// The server quotes the whole immutable value, which for a Pod template buries the point.
fn brief(refusal: &Refusal) -> String {
    let causes = refusal.causes.iter().map(|cause| match cause.message.len() {
        ..300 => format!("{}: {}", cause.field, cause.message),
        _ => format!("{}: field is immutable", cause.field),
    });
    if refusal.causes.is_empty() { refusal.message.clone() } else { causes.collect::<Vec<_>>().join("; ") }
}

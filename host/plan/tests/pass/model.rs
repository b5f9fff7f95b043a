//! Random answers and histories over a few objects.

use pintle_plan::call::{CallError, CallResult, FaultKind};
use pintle_plan::contract::{Answer, Child, Desired, GeneratedKey, Orphaning, Pruning, Removal, WriteMode};
use pintle_plan::offline::Cascade;
use pintle_plan::{Key, Object};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::rig::{HOME, child, failure, object, reference};

/// One of the objects that answers and histories are about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Config,
    Deployment,
    Secret,
    Job,
    Claim,
    Abroad,
    ClusterWide,
}

impl Slot {
    pub const ALL: [Self; 7] =
        [Self::Config, Self::Deployment, Self::Secret, Self::Job, Self::Claim, Self::Abroad, Self::ClusterWide];

    /// `version` goes into a label. `shape` goes into an immutable field, where the kind has one.
    pub fn object(self, version: &str, shape: bool) -> Value {
        let template = json!({"spec": {"containers": [{"name": "app", "image": format!("app:{shape}")}]}});
        let selector = json!({"matchLabels": {"shape": shape.to_string()}});
        let (api_version, kind, namespace, rest) = match self {
            Self::Config => ("v1", "ConfigMap", Some(HOME), json!({"data": {shape.to_string(): "a"}})),
            Self::Deployment => {
                ("apps/v1", "Deployment", Some(HOME), json!({"spec": {"selector": selector, "template": template}}))
            }
            Self::Secret => ("v1", "Secret", Some(HOME), json!({"stringData": {"shape": shape.to_string()}})),
            Self::Job => ("batch/v1", "Job", Some(HOME), json!({"spec": {"template": template}})),
            Self::Claim => ("v1", "PersistentVolumeClaim", Some(HOME), json!({"spec": {"storageClassName": "fast"}})),
            Self::Abroad => ("v1", "ConfigMap", Some("abroad"), json!({})),
            Self::ClusterWide => ("rbac.authorization.k8s.io/v1", "ClusterRole", None, json!({})),
        };
        let mut object = object(api_version, kind, "it", rest);
        object["metadata"]["labels"] = json!({"version": version});
        if let Some(namespace) = namespace {
            object["metadata"]["namespace"] = namespace.into();
        }
        object
    }

    pub fn key(self) -> Key {
        Object::new(self.object("", false)).key()
    }

    fn has_status(self) -> bool {
        matches!(self, Self::Deployment | Self::Job | Self::Claim)
    }
}

#[derive(Clone, Debug)]
pub struct Item {
    pub slot: Slot,
    pub write: WriteMode,
    pub version: &'static str,
    pub shape: bool,
    pub after: Vec<Slot>,
    pub best_effort: bool,
    pub adopt: bool,
    pub removal: Removal,
    pub orphaning: Orphaning,
}

impl Item {
    pub fn applies(&self) -> bool {
        matches!(self.write, WriteMode::Apply | WriteMode::Replace)
    }

    pub fn creates(&self) -> bool {
        self.applies() || self.write == WriteMode::Ensure
    }

    pub fn patches(&self) -> bool {
        matches!(self.write, WriteMode::Patch | WriteMode::PatchStatus)
    }

    /// Whether the live object shows what this item sets.
    pub fn shows_in(&self, live: &Object) -> bool {
        match self.write {
            WriteMode::Apply | WriteMode::Replace | WriteMode::Patch => live.label("version") == Some(self.version),
            WriteMode::PatchStatus => live.value()["status"]["note"] == self.version,
            WriteMode::Ensure | WriteMode::Keep | WriteMode::Remove => true,
        }
    }

    fn child(&self) -> Child {
        let mut body = self.slot.object(self.version, self.shape);
        if self.patches() {
            body = json!({"apiVersion": body["apiVersion"], "kind": body["kind"], "metadata": body["metadata"]});
        }
        if self.write == WriteMode::PatchStatus {
            body["metadata"].as_object_mut().unwrap().remove("labels");
            body["status"] = json!({"note": self.version});
        }
        let generates = self.slot == Slot::Secret && matches!(self.write, WriteMode::Apply | WriteMode::Ensure);
        let generated = generates.then(|| GeneratedKey { key: "generated".into(), length: 8, revision: String::new() });
        Child {
            write: self.write,
            after: self.after.iter().map(|slot| reference(&child(slot.object("", false)))).collect(),
            best_effort: self.best_effort,
            adopt: self.adopt,
            removal: self.removal,
            orphan_dependents: self.orphaning,
            generate: generated.into_iter().collect(),
            ..child(body)
        }
    }
}

/// What the plugin says, whatever it observes.
#[derive(Clone, Debug)]
pub enum Plan {
    Lists(Vec<Item>, Pruning),
    Fails { transient: bool },
    Traps,
}

impl Plan {
    pub fn items(&self) -> &[Item] {
        if let Self::Lists(items, _) = self { items } else { &[] }
    }

    pub fn item(&self, key: &Key) -> Option<&Item> {
        self.items().iter().find(|item| item.slot.key() == *key)
    }

    pub fn allows_pruning(&self) -> bool {
        match self {
            Self::Lists(items, Pruning::Unlisted) => !items.is_empty(),
            Self::Lists(_, pruning) => *pruning == Pruning::AllowEmpty,
            _ => false,
        }
    }

    pub fn answer(&self) -> CallResult {
        match self {
            Self::Lists(items, pruning) => Ok(Answer::Desired(Desired {
                children: items.iter().map(Item::child).collect(),
                pruning: *pruning,
                status: Some(json!({"listed": items.len()}).to_string()),
                ..Desired::default()
            })),
            Self::Fails { transient } => failure(*transient),
            Self::Traps => Err(CallError::Fault { kind: FaultKind::Trap, message: "unreachable".into() }),
        }
    }
}

/// What happens to one write.
#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    Refused(u16),
    AnswerLost,
    KilledBefore,
    KilledAfter,
    /// Just before it arrives, someone puts an object of their own under the name.
    Overtaken,
}

#[derive(Clone, Debug)]
pub enum Step {
    Answer(Plan),
    Pass,
    Converge,
    Restart,
    /// The host's next write but this many goes wrong.
    Disturb(usize, Mishap),
    /// Someone makes an object under this name, if it is free.
    Squat(Slot),
    /// Someone copies the first object's labels and annotations: under a new name, and to the second if that is free.
    Copy(Slot, Slot),
    Drift(Slot),
    Delete(Slot),
    /// Someone puts a finalizer on it.
    Hold(Slot),
    Ready(Slot),
    Fail(Slot),
    DeleteParent(Cascade),
}

pub fn slot() -> impl Strategy<Value = Slot> {
    select(&Slot::ALL)
}

fn item() -> impl Strategy<Value = Item> {
    use WriteMode::*;
    let write = select(&[Apply, Apply, Apply, Apply, Replace, Replace, Ensure, Patch, PatchStatus, Keep, Remove]);
    let removal = select(&[Removal::ByKind, Removal::Delete, Removal::DeleteAfterFinalize, Removal::Retain]);
    let orphaning = select(&[Orphaning::Never, Orphaning::Never, Orphaning::OnReplace, Orphaning::Always]);
    let rarely = || prop::bool::weighted(0.25);
    let after = prop::collection::vec(slot(), 0..4);
    (slot(), write, select(&["one", "two"]), rarely(), after, rarely(), rarely(), removal, orphaning).prop_map(
        |(slot, write, version, shape, after, best_effort, adopt, removal, orphaning)| {
            let write = if write == PatchStatus && !slot.has_status() { Patch } else { write };
            let mut item = Item { slot, write, version, shape, after, best_effort, adopt, removal, orphaning };
            item.adopt &= item.applies();
            item
        },
    )
}

pub fn plan() -> impl Strategy<Value = Plan> {
    let pruning = select(&[Pruning::Unlisted, Pruning::Unlisted, Pruning::AllowEmpty, Pruning::Hold]);
    let lists = (prop::collection::vec(item(), 0..8), pruning).prop_map(|(drawn, pruning)| {
        let mut items: Vec<Item> = Vec::new();
        for mut item in drawn {
            let is_listed = |slot: &Slot| items.iter().any(|earlier| earlier.slot == *slot);
            item.after.retain(is_listed);
            if !is_listed(&item.slot) {
                items.push(item);
            }
        }
        // The order of the list must not matter.
        items.sort_by_key(|item| item.slot);
        Plan::Lists(items, pruning)
    });
    prop_oneof![12 => lists, 1 => any::<bool>().prop_map(|transient| Plan::Fails { transient }), 1 => Just(Plan::Traps)]
}

pub fn mishap() -> impl Strategy<Value = Mishap> {
    use Mishap::*;
    select(&[Refused(409), Refused(429), Refused(500), AnswerLost, KilledBefore, KilledAfter])
}

/// One that takes the children along.
pub fn cascade() -> impl Strategy<Value = Cascade> {
    select(&[Cascade::Background, Cascade::Foreground])
}

/// It starts with a converged answer, so that the rest has something to act on.
pub fn history() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        6 => plan().prop_map(Step::Answer),
        3 => Just(Step::Converge),
        1 => Just(Step::Pass),
        1 => Just(Step::Restart),
        2 => (0..4_usize, mishap()).prop_map(|(later, mishap)| Step::Disturb(later, mishap)),
        1 => (0..3_usize).prop_map(|later| Step::Disturb(later, Mishap::Overtaken)),
        2 => slot().prop_map(Step::Squat),
        1 => (slot(), slot()).prop_map(|(from, to)| Step::Copy(from, to)),
        2 => slot().prop_map(Step::Drift),
        1 => slot().prop_map(Step::Delete),
        1 => slot().prop_map(Step::Hold),
        1 => slot().prop_map(Step::Ready),
        1 => slot().prop_map(Step::Fail),
    ];
    let end = prop::option::weighted(
        0.4,
        prop_oneof![3 => cascade(), 1 => Just(Cascade::Orphan)].prop_map(Step::DeleteParent),
    );
    (plan(), prop::collection::vec(step, 0..12), end).prop_map(|(first, steps, end)| {
        [Step::Answer(first), Step::Converge].into_iter().chain(steps).chain(end).collect()
    })
}

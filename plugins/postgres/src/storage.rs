//! The claims for the data and the backups, which grow, never shrink, and outlive the Postgres.

use pintle_sdk::parse_bytes;
use pintle_sdk::prelude::*;

use crate::objects::{metadata, name};
use crate::spec::{Postgres, Storage};

/// The StatefulSet's claim template.
pub const DATA: &str = "data";

pub struct Claim<'a> {
    pub name: String,
    component: &'static str,
    field: &'static str,
    storage: &'a Storage,
    /// Fields of the spec that the volume is bound to, with their values. The claim remembers them in annotations,
    /// so they hold for a Postgres that is created again too.
    fixed: Vec<(String, String)>,
}

impl<'a> Claim<'a> {
    /// It has the name that the StatefulSet looks for. A claim that the StatefulSet made would never grow.
    pub fn data(db: &'a Object<Postgres>) -> Self {
        let mut claim = Self::new(format!("{DATA}-{}-0", db.name()), "server", "spec.storage", &db.storage);
        claim.fixed.push(("spec.version".into(), db.version.to_string()));
        claim.fixed.push(("spec.database".into(), db.database.clone()));
        claim
    }

    pub fn backups(db: &'a Object<Postgres>) -> Self {
        Self::new(name(db, "backups"), "backup", "spec.backup.storage", &db.backup.storage)
    }

    fn new(name: String, component: &'static str, field: &'static str, storage: &'a Storage) -> Self {
        let fixed = vec![(format!("{field}.className"), storage.class_name.clone().unwrap_or_default())];
        Self { name, component, field, storage, fixed }
    }

    pub fn spec(&self) -> Value {
        json!({
            "accessModes": ["ReadWriteOnce"], "storageClassName": self.storage.class_name,
            "resources": {"requests": {"storage": self.storage.size}},
        })
    }

    pub fn add(&self, db: &Object<Postgres>, out: &mut Desired) -> Child {
        let mut metadata = metadata(db, &self.name, self.component);
        metadata["annotations"] = self.fixed.iter().map(|(field, value)| (annotation(field), value.as_str())).collect();
        out.add(json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": self.spec()}))
            .removal(Removal::Retain)
            // Many classes bind a claim only once a Pod uses it, so no Pod may wait for that.
            .readiness(Readiness::Ready)
    }

    fn validate(&self, db: &Parent<Postgres>) -> Result<()> {
        let size_field = format!("{}.size", self.field);
        let wanted =
            parse_bytes(&self.storage.size).ok_or_else(|| Error::invalid(&size_field, "expected a size like 10Gi"))?;
        let target = ObjectRef::new("v1", "PersistentVolumeClaim", &self.name);
        let Some(live) = db.live_object(&target)? else { return Ok(()) };
        for (field, value) in &self.fixed {
            if let Some(was) = live.annotation(&annotation(field)).filter(|was| was != value) {
                let fix = if was.is_empty() { "leave it out".to_owned() } else { format!("set it to {was}") };
                return Err(Error::invalid(field, format_args!("cannot be changed while {target} exists: {fix}")));
            }
        }
        // A request that was never met may be lowered, as after a slip of the finger.
        let sizes = [&live["spec"]["resources"]["requests"]["storage"], &live["status"]["capacity"]["storage"]];
        let sizes = sizes.into_iter().filter_map(Value::as_str).filter_map(|size| Some((parse_bytes(size)?, size)));
        match sizes.min() {
            Some((least, size)) if wanted < least => {
                Err(Error::invalid(size_field, format_args!("a volume cannot shrink: set it to {size} or more")))
            }
            _ => Ok(()),
        }
    }
}

pub fn validate(db: &Parent<Postgres>) -> Result<()> {
    Claim::data(db).validate(db)?;
    Claim::backups(db).validate(db)
}

fn annotation(field: &str) -> String {
    format!("apps.pintle.dev/{field}")
}

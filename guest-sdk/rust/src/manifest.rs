//! The manifest that follows from a plugin's hooks.
//!
//! `pintle build` leaves out the code that only `describe` reaches, if it is reached by direct calls. So nothing here
//! may go through a trait object or a function pointer.

use std::any::TypeId;

use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::access::Access;
use crate::plugin::{Judge, Reconciler};
use crate::{Kind, NoConfig, schema};

/// Collects what the hooks say of themselves.
#[derive(Default)]
pub struct Manifest {
    parents: Vec<Value>,
    finalizes: bool,
    crds: Vec<Value>,
    policies: Vec<Access>,
    access: Access,
    config: Option<(TypeId, Value)>,
}

#[allow(missing_docs, reason = "only the macros call these")]
impl Manifest {
    pub fn add_reconciler<K: Kind, C: JsonSchema + 'static>(&mut self, reconciler: Reconciler<K, C>, access: Access) {
        self.add_needs::<C>(&access);
        let Reconciler { finalize, role, labels, annotations, .. } = reconciler;
        self.finalizes |= finalize.is_some();
        self.parents.push(json!({
            "apiVersion": K::API_VERSION, "kind": K::KIND, "role": role, "finalize": finalize.is_some(),
            "labelSelector": labels, "annotationSelector": annotations,
        }));
        self.define::<K>();
    }

    pub fn define<K: Kind>(&mut self) {
        let crd = K::crd().filter(|crd| !self.crds.contains(crd));
        self.crds.extend(crd);
    }

    pub fn add_policy<K, C: JsonSchema + 'static>(&mut self, _: Judge<K, C>, access: Access) {
        self.add_needs::<C>(&access);
        self.policies.push(access);
    }

    fn add_needs<C: JsonSchema + 'static>(&mut self, access: &Access) {
        self.access.extend(access);
        if TypeId::of::<C>() != TypeId::of::<NoConfig>() {
            let (config, _) = self.config.get_or_insert_with(|| (TypeId::of::<C>(), schema::of_config::<C>()));
            assert!(*config == TypeId::of::<C>(), "a plugin has one configuration: give its hooks the same type");
        }
    }

    pub fn finish(self, name: &str, version: &str) -> Value {
        let hooks = [
            (!self.parents.is_empty()).then_some("reconcile"),
            self.finalizes.then_some("finalize"),
            (!self.policies.is_empty()).then_some("review"),
        ];
        let mut manifest = json!({
            "name": name.replace('_', "-"),
            "version": version,
            "hooks": hooks.into_iter().flatten().collect::<Value>(),
            "parents": self.parents,
            "crds": self.crds,
            "access": self.access.to_json(),
        });
        if !self.policies.is_empty() {
            manifest["policy"] = Access::policy(self.policies.iter());
        }
        if let Some((_, config_schema)) = self.config {
            manifest["configSchema"] = config_schema;
        }
        manifest
    }
}

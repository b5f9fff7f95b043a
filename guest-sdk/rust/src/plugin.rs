//! A plugin: its hooks, the manifest that follows from them, and the way from a call to a hook.

use std::any::TypeId;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::access::{Access, group_and_kind};
use crate::parent::Children;
use crate::wit::{policy, types};
use crate::{
    Departure, Desired, Error, ErrorKind, Kind, Object, ObjectRef, Parent, Result, Review, Timestamp, Verdict, View,
    decode, schema,
};

/// Makes a plugin of functions that have [`#[reconcile]`](macro@crate::reconcile) or
/// [`#[review]`](macro@crate::review): `plugin!(site, check)`.
///
/// It exports the component's interface, and defines `pub fn plugin() -> Plugin` for tests. The
/// name and the version are the package's; `plugin!(name = "shop", site)` gives another name.
///
/// A hook takes its name among types too, so no module beside it can have that name.
#[macro_export]
macro_rules! plugin {
    (name = $name:expr, $($hook:path),+ $(,)?) => {
        /// This plugin.
        pub fn plugin() -> $crate::Plugin {
            let mut plugin = $crate::Plugin::new($name, env!("CARGO_PKG_VERSION"));
            $(<$hook as $crate::__private::Hook>::register(&mut plugin);)+
            plugin
        }

        #[cfg(target_family = "wasm")]
        #[allow(unsafe_code)]
        const _: () = {
            struct This;

            impl $crate::__private::Definition for This {
                fn plugin() -> $crate::Plugin {
                    plugin()
                }
            }

            type Exports = $crate::__private::Exports<This>;
            $crate::__private::bindings::export!(Exports with_types_in $crate::__private::bindings);
        };
    };
    ($($hook:path),+ $(,)?) => {
        $crate::plugin!(name = env!("CARGO_PKG_NAME"), $($hook),+);
    };
}

/// The configuration of a hook that uses none.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct NoConfig {}

/// What a `finalize` hook answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Teardown {
    /// The parent stays for now, and the [`Desired`] should hold meanwhile.
    Pending,
    /// The host deletes the children that are left, then releases the parent.
    Done,
}

/// A function with `#[reconcile]` or `#[review]`.
#[diagnostic::on_unimplemented(message = "`{Self}` is no hook", label = "give it `#[reconcile]` or `#[review]`")]
pub trait Hook {
    /// Adds it to a plugin.
    fn register(plugin: &mut Plugin);
}

type Reconcile<K, C> = fn(&Parent<K, C>, &mut Desired) -> Result<()>;
type Finalize<K, C> = fn(&Parent<K, C>, Departure, &mut Desired) -> Result<Teardown>;
type Judge<K, C> = fn(&Review<K, C>, &mut Verdict) -> Result<()>;
type Answer = Result<(types::Desired, Teardown)>;

/// The hooks and options of one parent kind.
pub struct Reconciler<K, C> {
    reconcile: Reconcile<K, C>,
    finalize: Option<Finalize<K, C>>,
    role: &'static str,
    labels: &'static str,
    annotations: &'static str,
}

#[allow(missing_docs, reason = "these are the options of `#[reconcile]`")]
impl<K, C> Reconciler<K, C> {
    pub fn new(reconcile: Reconcile<K, C>) -> Self {
        Self { reconcile, finalize: None, role: "owner", labels: "", annotations: "" }
    }

    pub fn finalize(self, finalize: Finalize<K, C>) -> Self {
        Self { finalize: Some(finalize), ..self }
    }

    pub fn decorator(self) -> Self {
        Self { role: "decorator", ..self }
    }

    pub fn labels(self, labels: &'static str) -> Self {
        Self { labels, ..self }
    }

    pub fn annotations(self, annotations: &'static str) -> Self {
        Self { annotations, ..self }
    }
}

/// A [`Reconciler`] of any kind.
trait AnyReconciler: Send + Sync {
    fn serves(&self, parent: &ObjectRef) -> bool;
    fn finalizes(&self) -> bool;
    fn entry(&self) -> Value;
    fn crd(&self) -> Option<Value>;
    fn call(&self, object: Object, observed: types::Observed, why: Option<Departure>) -> Answer;
}

impl<K: Kind, C: DeserializeOwned> AnyReconciler for Reconciler<K, C> {
    fn serves(&self, parent: &ObjectRef) -> bool {
        (parent.group(), parent.kind.as_str()) == group_and_kind::<K>()
    }

    fn finalizes(&self) -> bool {
        self.finalize.is_some()
    }

    fn entry(&self) -> Value {
        json!({
            "apiVersion": K::API_VERSION, "kind": K::KIND, "role": self.role, "finalize": self.finalizes(),
            "labelSelector": self.labels, "annotationSelector": self.annotations,
        })
    }

    fn crd(&self) -> Option<Value> {
        K::crd()
    }

    fn call(&self, object: Object, observed: types::Observed, why: Option<Departure>) -> Answer {
        let parent = Parent {
            children: Children::new(observed.children, object.namespace()),
            object: object.typed()?,
            config: decode_config(&observed.config)?,
            now: Timestamp::from_millis(observed.now),
            extra: parse_or_null(observed.extra.as_deref())?,
        };
        let mut out = Desired::new();
        let teardown = match (why, self.finalize) {
            (None, _) => (self.reconcile)(&parent, &mut out).map(|()| Teardown::Pending)?,
            (Some(why), Some(finalize)) => finalize(&parent, why, &mut out)?,
            (Some(_), None) => Teardown::Done,
        };
        Ok((out.finish(&parent.object, &parent.children)?, teardown))
    }
}

type AnyJudge = dyn Fn(&policy::Request, &mut Verdict) -> Result<()> + Send + Sync;

/// What [`plugin!`] makes.
pub struct Plugin {
    name: &'static str,
    version: &'static str,
    reconcilers: Vec<Box<dyn AnyReconciler>>,
    policies: Vec<(Access, Box<AnyJudge>)>,
    access: Access,
    config: Option<(TypeId, fn() -> Value)>,
}

impl Plugin {
    #[doc(hidden)]
    pub fn new(name: &'static str, version: &'static str) -> Self {
        Self { name, version, reconcilers: Vec::new(), policies: Vec::new(), access: Access::default(), config: None }
    }

    #[doc(hidden)]
    pub fn add_reconciler<K, C>(&mut self, reconciler: Reconciler<K, C>, access: &Access)
    where
        K: Kind,
        C: DeserializeOwned + JsonSchema + 'static,
    {
        self.add_needs::<C>(access);
        self.reconcilers.push(Box::new(reconciler));
    }

    #[doc(hidden)]
    pub fn add_policy<K, C>(&mut self, judge: Judge<K, C>, access: &Access)
    where
        K: View,
        C: DeserializeOwned + JsonSchema + 'static,
    {
        self.add_needs::<C>(access);
        self.policies.push((access.clone(), Box::new(move |request, verdict| judge(&Review::new(request)?, verdict))));
    }

    fn add_needs<C: JsonSchema + 'static>(&mut self, access: &Access) {
        self.access.extend(access);
        if TypeId::of::<C>() != TypeId::of::<NoConfig>() {
            let (config, _) = self.config.get_or_insert((TypeId::of::<C>(), schema::of_config::<C>));
            assert!(*config == TypeId::of::<C>(), "a plugin has one configuration: give its hooks the same type");
        }
    }

    /// What the plugin tells the host about itself, CRDs included.
    pub fn manifest(&self) -> Value {
        let reconcilers = || self.reconcilers.iter();
        let hooks = [
            (!self.reconcilers.is_empty()).then_some("reconcile"),
            reconcilers().any(|reconciler| reconciler.finalizes()).then_some("finalize"),
            (!self.policies.is_empty()).then_some("review"),
        ];
        let mut manifest = json!({
            "name": self.name.replace('_', "-"),
            "version": self.version,
            "hooks": hooks.into_iter().flatten().collect::<Value>(),
            "parents": reconcilers().map(|reconciler| reconciler.entry()).collect::<Value>(),
            "crds": reconcilers().filter_map(|reconciler| reconciler.crd()).collect::<Value>(),
            "access": self.access.to_json(),
        });
        if !self.policies.is_empty() {
            manifest["policy"] = Access::policy(self.policies.iter().map(|(access, _)| access));
        }
        if let Some((_, config_schema)) = self.config {
            manifest["configSchema"] = config_schema();
        }
        manifest
    }

    /// Calls `finalize` for a parent that has a reason to leave, and otherwise `reconcile`.
    pub(crate) fn call(&self, observed: types::Observed, why: Option<Departure>) -> Answer {
        let object = Object::parse(&observed.parent)?;
        let parent = ObjectRef::from(&object);
        match self.reconcilers.iter().find(|reconciler| reconciler.serves(&parent)) {
            Some(reconciler) => reconciler.call(object, observed, why),
            None => Err(Error::permanent("UnknownParent", format_args!("the plugin reconciles no {}", parent.kind))),
        }
    }

    /// Asks each policy for the request in turn. Each sees the mutations of those before it.
    pub(crate) fn review(&self, request: &policy::Request) -> Result<Verdict> {
        let (mut request, mut verdict) = (request.clone(), Verdict::default());
        for (access, judge) in &self.policies {
            if !access.reviews(&request) {
                continue;
            }
            match judge(&request, &mut verdict) {
                Err(error) if error.kind() == ErrorKind::Invalid => verdict.deny(error),
                other => other?,
            }
            request.object = verdict.mutated().map(Value::to_string).or(request.object);
        }
        Ok(verdict)
    }
}

pub(crate) fn decode_config<C: DeserializeOwned>(json: &str) -> Result<C> {
    decode("config", &serde_json::from_str(json)?).map_err(|error| Error::permanent("InvalidConfig", error))
}

pub(crate) fn parse_or_null(json: Option<&str>) -> Result<Value> {
    Ok(json.map(serde_json::from_str).transpose()?.unwrap_or_default())
}

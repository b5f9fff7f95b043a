//! A plugin: its hooks, and the way from a call to one of them.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::access::{Access, group_and_kind};
use crate::manifest::Manifest;
use crate::parent::Children;
use crate::wit::{policy, types};
use crate::{
    Departure, Desired, Error, ErrorKind, Kind, Object, ObjectRef, Parent, Result, Review, Timestamp, Verdict, View,
    decode,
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
            $crate::Plugin::of::<PintlePlugin>()
        }

        #[doc(hidden)]
        pub enum PintlePlugin {}

        impl $crate::__private::Definition for PintlePlugin {
            fn register(plugin: &mut $crate::Plugin) {
                $(<$hook as $crate::__private::Hook>::register(plugin);)+
            }

            fn manifest() -> $crate::Value {
                let mut manifest = $crate::__private::Manifest::default();
                $(<$hook as $crate::__private::Hook>::describe(&mut manifest);)+
                manifest.finish($name, env!("CARGO_PKG_VERSION"))
            }
        }

        #[cfg(target_family = "wasm")]
        #[allow(unsafe_code)]
        const _: () = {
            type Exports = $crate::__private::Exports<PintlePlugin>;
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
#[non_exhaustive]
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
    /// Adds it to a manifest.
    fn describe(manifest: &mut Manifest);
}

/// Implemented by `plugin!`.
pub trait Definition {
    /// Adds every hook.
    fn register(plugin: &mut Plugin);
    /// What the plugin tells the host about itself.
    fn manifest() -> Value;
}

type Reconcile<K, C> = fn(&Parent<K, C>, &mut Desired) -> Result<()>;
type Finalize<K, C> = fn(&Parent<K, C>, Departure, &mut Desired) -> Result<Teardown>;
pub(crate) type Judge<K, C> = fn(&Review<K, C>, &mut Verdict) -> Result<()>;
type Answer = Result<(types::Desired, Teardown)>;

/// The hooks and options of one parent kind.
pub struct Reconciler<K, C> {
    reconcile: Reconcile<K, C>,
    pub(crate) finalize: Option<Finalize<K, C>>,
    pub(crate) role: &'static str,
    pub(crate) labels: &'static str,
    pub(crate) annotations: &'static str,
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
    fn call(&self, object: Object, observed: types::Observed, why: Option<Departure>) -> Answer;
}

impl<K: Kind, C: DeserializeOwned> AnyReconciler for Reconciler<K, C> {
    fn serves(&self, parent: &ObjectRef) -> bool {
        (parent.group(), parent.kind.as_str()) == group_and_kind::<K>()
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
    reconcilers: Vec<Box<dyn AnyReconciler>>,
    policies: Vec<(Access, Box<AnyJudge>)>,
    #[cfg(not(target_family = "wasm"))]
    manifest: fn() -> Value,
}

impl Plugin {
    #[doc(hidden)]
    pub fn of<D: Definition>() -> Self {
        let mut plugin = Self {
            reconcilers: Vec::new(),
            policies: Vec::new(),
            #[cfg(not(target_family = "wasm"))]
            manifest: D::manifest,
        };
        D::register(&mut plugin);
        plugin
    }

    #[doc(hidden)]
    pub fn add_reconciler<K: Kind, C: DeserializeOwned + 'static>(&mut self, reconciler: Reconciler<K, C>) {
        self.reconcilers.push(Box::new(reconciler));
    }

    #[doc(hidden)]
    pub fn add_policy<K: View, C: DeserializeOwned + 'static>(&mut self, judge: Judge<K, C>, access: Access) {
        self.policies.push((access, Box::new(move |request, verdict| judge(&Review::new(request)?, verdict))));
    }

    /// What the plugin tells the host about itself, CRDs included.
    #[cfg(not(target_family = "wasm"))]
    pub fn manifest(&self) -> Value {
        (self.manifest)()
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

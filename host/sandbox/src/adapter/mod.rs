//! Version 1 of the contract. Its generated bindings go no further than this module.

mod convert;

use pintle_plan::call::CallError;
use pintle_plan::contract::{Answer, Failure, Hook, Observed, ReviewRequest, ReviewVerdict};
use pintle_plan::text::printable;
use rand::Rng as _;
use wasmtime::component::{Component, HasSelf, Instance, InstancePre, Linker};
use wasmtime::{Result, Store, ensure};

use self::bindings::exports::pintle::plugin::reconciler::Teardown;
use self::bindings::pintle::plugin::{cluster, entropy, log, types};
use self::bindings::{Plugin, PluginIndices};
use crate::error::{LoadError, one_line};
use crate::state::{MAX_RANDOM_BYTES, State};
use crate::wasi;

mod bindings {
    wasmtime::component::bindgen!({ path: "plugin.wit", world: "plugin", imports: { default: trappable } });
}

pub(crate) const CONTRACT: &str = "pintle:plugin@1.0.0";
const IMPORTS: [&str; 4] = ["types", "cluster", "log", "entropy"];
const EXPORTS: [&str; 3] = ["manifest", "reconciler", "policy"];

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    Plugin::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

/// A component whose imports are resolved, ready to be instantiated.
pub(crate) struct Linked(InstancePre<State>, PluginIndices);

impl Linked {
    pub fn new(linker: &Linker<State>, component: &Component) -> Result<Self, LoadError> {
        let world = component.component_type();
        let imports: Vec<&str> = world.imports(linker.engine()).map(|(name, _)| name).collect();
        let exports: Vec<&str> = world.exports(linker.engine()).map(|(name, _)| name).collect();
        check_names(&imports, &exports)?;
        let linked = linker.instantiate_pre(component).and_then(|pre| Ok(Self(pre.clone(), PluginIndices::new(&pre)?)));
        linked.map_err(|error| LoadError::Mismatch(one_line(&error)))
    }

    pub fn instantiate(&self, store: &mut Store<State>) -> Result<Guest<'_>> {
        self.0.instantiate(store).map(|instance| Guest { instance, exports: &self.1 })
    }
}

/// An instance, good for one call.
pub(crate) struct Guest<'a> {
    instance: Instance,
    exports: &'a PluginIndices,
}

impl Guest<'_> {
    /// The inner error is for an export of the wrong type, which shows only on an instance.
    pub fn describe(self, store: &mut Store<State>) -> Result<Result<String, LoadError>> {
        match self.exports.load(&mut *store, &self.instance) {
            Ok(plugin) => plugin.pintle_plugin_manifest().call_describe(store).map(Ok),
            Err(error) => Ok(Err(LoadError::Mismatch(one_line(&error)))),
        }
    }

    pub fn call(self, store: &mut Store<State>, hook: Hook, observed: Observed) -> Result<Answer> {
        let plugin = self.exports.load(&mut *store, &self.instance)?;
        let (reconciler, observed) = (plugin.pintle_plugin_reconciler(), observed.into());
        let answer = match hook {
            Hook::Reconcile => reconciler.call_reconcile(store, &observed)?.map(Teardown::Pending),
            Hook::Finalize(why) => reconciler.call_finalize(store, &observed, why.into())?,
        };
        Ok(match answer {
            Ok(Teardown::Pending(desired)) => Answer::Desired(desired.into()),
            Ok(Teardown::Done) => Answer::Done,
            Err(failure) => Answer::Failed(failure.into()),
        })
    }

    pub fn review(self, store: &mut Store<State>, request: ReviewRequest) -> Result<Result<ReviewVerdict, Failure>> {
        let plugin = self.exports.load(&mut *store, &self.instance)?;
        Ok(plugin.pintle_plugin_policy().call_review(store, &request.into())?.map(Into::into).map_err(Into::into))
    }
}

/// The interface and the version in a name of this contract.
fn split_name(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix("pintle:plugin/")?.split_once('@')
}

/// Names the common ways to miss the contract more plainly than the linker does.
fn check_names(imports: &[&str], exports: &[&str]) -> Result<(), LoadError> {
    let mut ours = imports.iter().chain(exports).filter_map(|name| split_name(name));
    if let Some((_, version)) = ours.find(|(_, version)| !version.starts_with("1.")) {
        return Err(LoadError::ContractVersion(printable(version, 64)));
    }
    let exported: Vec<&str> = exports.iter().filter_map(|name| Some(split_name(name)?.0)).collect();
    if let Some(missing) = EXPORTS.iter().find(|interface| !exported.contains(interface)) {
        return Err(LoadError::MissingExport(format!("pintle:plugin/{missing}")));
    }
    let offered = |name| wasi::offers(name) || split_name(name).is_some_and(|(name, _)| IMPORTS.contains(&name));
    match imports.iter().find(|name| !offered(name)) {
        Some(unknown) => Err(LoadError::UnknownImport(printable(unknown, 256))),
        None => Ok(()),
    }
}

impl types::Host for State {}

impl cluster::Host for State {
    fn get(&mut self, target: types::ObjectRef) -> Result<Result<Option<String>, cluster::ReadError>> {
        Ok(self.imports.get(&target.into()).map_err(CallError::from)?.map_err(Into::into))
    }

    fn select(&mut self, query: cluster::Query) -> Result<Result<Vec<String>, cluster::ReadError>> {
        Ok(self.imports.select(&query.into()).map_err(CallError::from)?.map_err(Into::into))
    }
}

impl log::Host for State {
    fn write(&mut self, level: log::Level, message: String) -> Result<()> {
        self.log.write(level.into(), &message)
    }
}

impl entropy::Host for State {
    fn bytes(&mut self, count: u32) -> Result<Vec<u8>> {
        let count = count as usize;
        ensure!(
            count <= MAX_RANDOM_BYTES,
            "it asked for {count} random bytes at once, past the limit of {MAX_RANDOM_BYTES}"
        );
        let mut bytes = vec![0; count];
        self.random.fill_bytes(&mut bytes);
        Ok(bytes)
    }
}

//! The generated bindings, and the exports that lead to a [`Plugin`].

use std::marker::PhantomData;

pub use bindings::exports::pintle::plugin::{manifest, policy, reconciler};
pub use bindings::pintle::plugin::{cluster, log, types};

use crate::Plugin;
use crate::plugin::Definition;

#[allow(missing_docs, unsafe_code, clippy::all, reason = "generated")]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        additional_derives: [Clone, PartialEq, Eq, PartialOrd, Ord, Hash],
        pub_export_macro: true,
        export_macro_name: "export",
        default_bindings_module: "::pintle_sdk::__private::bindings",
    });
}

/// The exports of the plugin that `D` defines.
pub struct Exports<D>(PhantomData<D>);

/// A panic traps, and a trap alone does not say what went wrong.
fn log_panics() {
    std::panic::set_hook(Box::new(|panic| crate::log::error(panic)));
}

impl<D: Definition> Exports<D> {
    fn start() -> Plugin {
        log_panics();
        Plugin::of::<D>()
    }
}

impl<D: Definition> manifest::Guest for Exports<D> {
    fn describe() -> String {
        log_panics();
        D::manifest().to_string()
    }
}

impl<D: Definition> reconciler::Guest for Exports<D> {
    fn reconcile(observed: types::Observed) -> Result<types::Desired, types::Failure> {
        Ok(Self::start().call(observed, None)?.0)
    }

    fn finalize(observed: types::Observed, why: reconciler::Departure) -> Result<reconciler::Teardown, types::Failure> {
        Ok(match Self::start().call(observed, Some(why))? {
            (desired, crate::Teardown::Pending) => reconciler::Teardown::Pending(desired),
            (_, crate::Teardown::Done) => reconciler::Teardown::Done,
        })
    }
}

impl<D: Definition> policy::Guest for Exports<D> {
    fn review(request: policy::Request) -> Result<policy::Verdict, types::Failure> {
        Ok(Self::start().review(&request)?.into())
    }
}

//! The host's sandboxes. Tenants have one to themselves, so they cannot fill the pool of the others.

use std::sync::{Arc, OnceLock};

use pintle_sandbox::{Limits, Options, Sandbox, StartError};

pub struct Sandboxes {
    /// Those of a plugin that names none, and is no tenant's.
    pub limits: Limits,
    pub main: Sandbox,
    options: Options,
    tenants: OnceLock<Result<Sandbox, String>>,
}

impl Sandboxes {
    pub fn new(options: Options, limits: Limits) -> Result<Self, StartError> {
        Ok(Self { limits, main: Sandbox::new(options.clone())?, options, tenants: OnceLock::new() })
    }

    /// It starts with the first tenant.
    pub fn for_tenants(&self) -> Result<Sandbox, String> {
        let mut options = self.options.clone();
        // Each may take all the memory that a compiler is allowed.
        options.compiler.iter_mut().for_each(|compiler| compiler.turn = Some(Arc::default()));
        self.tenants.get_or_init(|| Sandbox::new(options).map_err(|error| error.to_string())).clone()
    }
}

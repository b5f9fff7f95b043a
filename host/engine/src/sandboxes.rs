//! The host's sandboxes. Tenants have one to themselves, so they cannot fill the pool of the others.

use std::sync::Arc;

use parking_lot::Mutex;
use pintle_sandbox::{Limits, Options, Sandbox, StartError};

pub struct Sandboxes {
    /// Those of a plugin that names none, and is no tenant's.
    pub limits: Limits,
    pub main: Sandbox,
    options: Options,
    tenants: Mutex<Option<Sandbox>>,
}

impl Sandboxes {
    pub fn new(options: Options, limits: Limits) -> Result<Self, StartError> {
        Ok(Self { limits, main: Sandbox::new(options.clone())?, options, tenants: Mutex::default() })
    }

    /// It starts with the first tenant.
    pub fn for_tenants(&self) -> Result<Sandbox, StartError> {
        let mut started = self.tenants.lock();
        if let Some(sandbox) = &*started {
            return Ok(sandbox.clone());
        }
        let mut options = self.options.clone();
        // Even a small component may be made to take all the memory that a compiler is allowed.
        options.compiler.iter_mut().for_each(|it| (it.in_turn_from, it.turn) = (0, Arc::default()));
        Ok(started.insert(Sandbox::new(options)?).clone())
    }
}

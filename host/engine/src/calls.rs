//! The calls of one plugin: how many run at once, on whose account, and how long each takes.

use pintle_plan::call::{CallError, FaultKind};
use prometheus::Histogram;
use tokio::sync::Semaphore;

use crate::tenancy::Tenant;

pub const HOST_FAULT: &str = "the host failed during the call: please report this";

pub struct Calls {
    /// More calls than cores would only take the processor from other plugins.
    slots: Semaphore,
    tenant: Tenant,
    timer: Histogram,
}

impl Calls {
    pub fn new(tenant: &Tenant, timer: &Histogram) -> Self {
        let slots = Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from));
        Self { slots, tenant: tenant.clone(), timer: timer.clone() }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        call: impl FnOnce() -> Result<T, CallError> + Send + 'static,
    ) -> Result<T, CallError> {
        let (_slot, timer) = (self.slots.acquire().await, self.timer.clone());
        let ended = self.tenant.call(move || timer.observe_closure_duration(call)).await;
        ended.unwrap_or_else(|| Err(CallError::Fault { kind: FaultKind::Trap, message: HOST_FAULT.into() }))
    }
}

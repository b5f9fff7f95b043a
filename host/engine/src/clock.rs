//! The time of day, in the form that the contract has.

use std::time::SystemTime;

use pintle_plan::contract::Millis;

pub fn now() -> Millis {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis().try_into().unwrap_or(Millis::MAX)
}

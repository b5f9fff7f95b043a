//! The imports of `describe`, which runs before the plugin has any access.

use pintle_plan::call::{Imports, Read};
use pintle_plan::contract::{LogLevel, ObjectRef, Query, ReadError};
use pintle_plan::text::printable;

pub(crate) struct Describing;

fn deny<T>() -> Read<T> {
    Ok(Err(ReadError::Denied("`describe` cannot read the cluster".into())))
}

impl Imports for Describing {
    fn get(&self, _: &ObjectRef) -> Read<Option<String>> {
        deny()
    }

    fn select(&self, _: &Query) -> Read<Vec<String>> {
        deny()
    }

    fn log(&self, _: LogLevel, message: &str) {
        tracing::debug!("describe: {}", printable(message, 1024));
    }
}

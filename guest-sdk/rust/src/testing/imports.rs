//! Serves a plugin's imports while it runs natively.

use std::cell::RefCell;
use std::sync::Arc;

use pintle_plan::call::{Abandon, Imports, Read};
use sha2::{Digest, Sha256};

use crate::ObjectRef;
use crate::wit::cluster::{Query, ReadError};
use crate::wit::log::Level;

struct CallUnderWay {
    imports: Arc<dyn Imports>,
    entropy: [u8; 32],
    abandoned: bool,
}

thread_local! {
    static CALL: RefCell<Option<CallUnderWay>> = const { RefCell::new(None) };
}

/// Runs `hook` with these imports.
pub fn serve<T>(imports: Arc<dyn Imports>, seed: [u8; 32], hook: impl FnOnce() -> T) -> Result<T, Abandon> {
    CALL.set(Some(CallUnderWay { imports, entropy: seed, abandoned: false }));
    let answer = hook();
    if CALL.take().is_some_and(|call| call.abandoned) { Err(Abandon) } else { Ok(answer) }
}

fn during_call<T>(import: impl FnOnce(&mut CallUnderWay) -> T) -> T {
    CALL.with_borrow_mut(|call| {
        import(call.as_mut().expect("reads and entropy need a host: run the hook in a `testing::Cluster`"))
    })
}

fn read<T>(ask: impl FnOnce(&dyn Imports) -> Read<T>) -> Result<T, ReadError> {
    during_call(|call| match ask(&*call.imports) {
        Ok(answer) => answer.map_err(Into::into),
        // A native call cannot be cut short, so it runs on and its answer is dropped.
        Err(abandon) => {
            call.abandoned = true;
            Err(ReadError::Malformed(abandon.to_string()))
        }
    })
}

pub fn get(target: &ObjectRef) -> Result<Option<String>, ReadError> {
    read(|imports| imports.get(&target.clone().into()))
}

pub fn select(query: &Query) -> Result<Vec<String>, ReadError> {
    read(|imports| imports.select(&query.clone().into()))
}

pub fn log(level: Level, message: &str) {
    CALL.with_borrow(|call| match call {
        Some(call) => call.imports.log(level.into(), message),
        None => eprintln!("{message}"),
    });
}

pub fn bytes(count: u32) -> Vec<u8> {
    during_call(|call| {
        let blocks = std::iter::repeat_with(|| {
            call.entropy = Sha256::digest(call.entropy).into();
            call.entropy
        });
        blocks.flatten().take(count as usize).collect()
    })
}

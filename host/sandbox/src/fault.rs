//! Turns whatever ended a call early into a fault that names its cause.

use pintle_plan::call::{CallError, FaultKind};
use pintle_plan::text::printable;
use wasmtime::{Error, Trap};
use wasmtime_wasi::I32Exit;

use crate::limits::Size;
use crate::state::State;

/// Wasmtime keeps the type of this error private.
const FUEL_EXHAUSTED: &str = "fuel allocated for hostcalls has been exhausted";

/// An error with which the host unwinds a guest.
pub(crate) fn stop(kind: FaultKind, message: String) -> Error {
    Error::new(CallError::Fault { kind, message })
}

pub(crate) fn explain(error: &Error, state: &State) -> CallError {
    if let Some(stopped) = error.downcast_ref::<CallError>() {
        return stopped.clone();
    }
    let cause = error.root_cause().to_string();
    if cause.contains(FUEL_EXHAUSTED) {
        // The copy stops at the limit, so the guest's memory is the only measure of the whole.
        let (limit, held) = (Size(state.limits.output), Size(state.memory.used()));
        let message = format!(
            "the plugin's output is past its limit of {limit} (it held {held} of memory): \
             return fewer or smaller objects"
        );
        return CallError::Fault { kind: FaultKind::OutputTooLarge, message };
    }
    let last_words = state.log.last_error();
    let message = match (error.downcast_ref::<Trap>(), error.downcast_ref::<I32Exit>(), last_words) {
        // Every language aborts with this instruction, so naming it adds nothing to a panic's message.
        (Some(Trap::UnreachableCodeReached), _, Some(words)) => format!("the plugin trapped: {words}"),
        (_, exit, words) => {
            let what = match exit {
                Some(I32Exit(code)) => format!("exited with code {code} instead of answering"),
                None => format!("trapped: {}", printable(cause.trim_start_matches("wasm trap: "), 512)),
            };
            let words = words.map(|words| format!("; its last error was: {words}")).unwrap_or_default();
            format!("the plugin {what}{words}")
        }
    };
    CallError::Fault { kind: FaultKind::Trap, message }
}

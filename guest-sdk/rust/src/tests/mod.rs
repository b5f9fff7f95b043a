//! Tests of the SDK through its public face.

mod gathering;
mod helpers;
mod hooks;
mod manifest;
mod reads;

//! Lets a test make versions that behave differently, by changing a few bytes of the component.

use pintle_sdk::decode;
use pintle_sdk::prelude::*;

use crate::script::Script;

static MARKER: [u8; 48] = *b"echo-build:                                     ";

/// The spec that this build reads in place of the parent's own, if any.
pub fn script<K>(parent: &Object<K>) -> Result<Option<Script>> {
    // The compiler must not assume the bytes that it has put there.
    let marker = String::from_utf8_lossy(std::hint::black_box(&MARKER));
    let pointer = marker.split_once(':').map(|(_, pointer)| pointer.trim()).filter(|pointer| !pointer.is_empty());
    pointer.and_then(|pointer| Some(decode(pointer, parent.json().pointer(pointer)?))).transpose()
}

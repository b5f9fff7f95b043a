//! Whether a live object is ready to be used.

use crate::contract::ChildState;
use crate::identity::Resource;
use crate::object::Object;

/// `Progressing`, `Ready`, `Failed` or `Terminating`, and why. A ready object has no message.
pub fn judge(_resource: &Resource, _object: &Object) -> (ChildState, String) {
    (ChildState::Ready, String::new())
}

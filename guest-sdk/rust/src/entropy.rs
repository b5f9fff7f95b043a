//! Secure randomness.

/// Secure random bytes. They differ on every call, so whatever is made from them belongs in a child
/// that is written once, with [`ensure`](crate::Child::ensure). For a password, use
/// [`generate`](crate::Child::generate).
pub fn bytes(count: u32) -> Vec<u8> {
    crate::host::bytes(count)
}

//! Keeps the C library's allocator from holding on to the memory of a compilation or a list.

/// Call it before any thread starts.
pub fn tune() {
    // By itself, glibc raises this with each large block that is freed, and then never returns such blocks.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "no safe crate wraps `mallopt`")]
    // SAFETY: it takes two plain numbers, and no other thread is allocating.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10);
    }
}

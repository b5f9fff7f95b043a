//! A pass is mostly small allocations, in which the C library's allocator would spend a quarter of its time.

use std::time::Duration;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// By itself the allocator maps a gibibyte at once, which a later limit on memory would not see it fill.
pub const UNDER_A_LIMIT: &[(&str, &str)] = &[("MIMALLOC_ARENA_EAGER_COMMIT", "0")];

/// Where huge pages are the default, each 2 MiB in which the allocator uses anything would be resident.
pub fn refuse_huge_pages() {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
}

/// The allocator returns freed memory only while it is being used, so a host that falls idle would stay at its peak.
pub async fn return_freed_memory() {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        mimalloc::collect(true);
    }
}

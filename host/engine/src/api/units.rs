//! Times and sizes, as flags and resources write them.

use std::time::Duration;

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_millis(10)..=Duration::from_secs(30 * 86_400);
    let parsed = humantime::parse_duration(text).ok().filter(|duration| allowed.contains(duration));
    parsed.ok_or("write a time from 10ms to 30d, such as 500ms, 30s or 10m")
}

/// Like [`duration`], but it may be zero.
pub fn pause(text: &str) -> Result<Duration, &'static str> {
    if humantime::parse_duration(text) == Ok(Duration::ZERO) { Ok(Duration::ZERO) } else { duration(text) }
}

pub fn size(text: &str) -> Result<usize, &'static str> {
    large_size(text).ok().filter(|size| *size <= 1 << 30).ok_or("write a size from 1Mi to 1Gi, such as 128Mi")
}

pub fn large_size(text: &str) -> Result<usize, &'static str> {
    let in_mebibytes = |unit, factor| text.strip_suffix(unit)?.parse::<usize>().ok()?.checked_mul(factor);
    let mebibytes =
        in_mebibytes("Mi", 1).or_else(|| in_mebibytes("Gi", 1024)).filter(|size| (1..=65_536).contains(size));
    mebibytes.map(|size| size << 20).ok_or("write a size from 1Mi to 64Gi, such as 2Gi")
}

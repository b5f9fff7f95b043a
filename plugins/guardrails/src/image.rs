//! Where an image comes from.

/// Whether the image is at or below a registry or a path in one. A short name is read as runtimes read it.
pub fn is_under(image: &str, prefix: &str) -> bool {
    let is_host = |first: &str| first.contains(['.', ':']) || first == "localhost" || first != first.to_lowercase();
    let whole = match image.split_once('/') {
        Some((first, _)) if is_host(first) => image.to_owned(),
        Some(_) => format!("docker.io/{image}"),
        None => format!("docker.io/library/{image}"),
    };
    let prefix = prefix.trim_end_matches('/');
    // After a host, a colon starts a port, which makes it another registry.
    let ends: &[char] = if prefix.contains('/') { &['/', ':', '@'] } else { &['/'] };
    whole.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with(ends))
}

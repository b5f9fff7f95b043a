//! Copies an annotated Secret to the namespaces that match its selector and accept it.

#[cfg(test)]
mod tests;

use pintle_sdk::prelude::*;

/// On a source: a label selector for namespaces.
const TO: &str = "replicator.pintle.dev/to";
/// On a namespace: the sources that it takes, each `namespace` or `namespace/name`.
const ACCEPT_FROM: &str = "replicator.pintle.dev/accept-from";
/// On a copy: its source.
const COPY_OF: &str = "replicator.pintle.dev/copy-of";

/// What the control plane makes of these depends on the namespace that they are in.
const TOKEN_TYPES: [&str; 2] = ["kubernetes.io/service-account-token", "bootstrap.kubernetes.io/token"];

#[kind(api_version = "v1")]
struct Secret {}

#[kind(api_version = "v1")]
struct Namespace {}

#[reconcile(decorator, annotations = TO, writes(Secret), reads(Namespace), cross_namespace)]
fn replicate(source: &Parent<Secret>, out: &mut Desired) -> Result<()> {
    check(source)?;
    let origin = format!("{}/{}", source.namespace(), source.name());
    for namespace in matching_namespaces(source)? {
        if namespace.name() == source.namespace() || namespace.is_terminating() || !accepts(&namespace, source) {
            continue;
        }
        // The source's labels and annotations stay behind: they instruct tools, this one included.
        let metadata = json!({"name": source.name(), "namespace": namespace.name(), "annotations": {COPY_OF: origin}});
        out.add(json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": source["type"], "data": source["data"],
        }))
        // A Secret's type cannot be edited.
        .replace()
        // A conflict in one namespace must not delay taking the Secret back from another.
        .best_effort();
    }
    out.pruning(Pruning::AllowEmpty);
    Ok(())
}

fn check(source: &Object<Secret>) -> Result<()> {
    if source.annotation(COPY_OF).is_some() {
        return Err(Error::invalid(TO, "this Secret is a copy: annotate its source instead"));
    }
    match TOKEN_TYPES.iter().find(|token| source["type"] == **token) {
        Some(token) => Err(Error::invalid("type", format_args!("a {token} is not copied: remove {TO}"))),
        None => Ok(()),
    }
}

fn matching_namespaces(source: &Object<Secret>) -> Result<Vec<Object<Namespace>>> {
    cluster::select(source.annotation(TO).unwrap_or_default()).map_err(|error| match error.kind() {
        ErrorKind::Malformed => Error::invalid(TO, error),
        _ => error,
    })
}

/// Without consent, whoever can make a Secret anywhere could plant it everywhere.
fn accepts(namespace: &Object<Namespace>, source: &Object<Secret>) -> bool {
    let mut entries = namespace.annotation(ACCEPT_FROM).unwrap_or_default().split(',').map(str::trim);
    entries
        .any(|entry| entry == source.namespace() || entry.split_once('/') == Some((source.namespace(), source.name())))
}

plugin!(replicate);

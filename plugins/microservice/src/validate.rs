//! The checks that the CRD does not make.
//!
//! An update stops the old Pods before it writes anything new, so whatever the API server would
//! refuse then has to be found here.

use pintle_sdk::prelude::*;
use pintle_sdk::{check_unique, names};

use crate::api::{Microservice, REVISION};
use crate::{children, files};

/// The API server takes 256 KiB on a Pod, and others add theirs.
const MAX_ANNOTATION_BYTES: usize = 250 << 10;

pub fn validate(service: &Object<Microservice>) -> Result<()> {
    names::check_service_name("metadata.name", service.name(), 63)?;
    if service.image.is_empty() || service.image.contains(char::is_whitespace) {
        return Err(Error::invalid("spec.image", "must name an image, without spaces"));
    }
    check_config(service)?;
    check_annotations(service)?;
    for (index, secret) in service.image_pull_secrets.iter().enumerate() {
        names::check_dns_name(format_args!("spec.imagePullSecrets[{index}].name"), &secret.name)?;
    }
    check_unique("spec.imagePullSecrets", service.image_pull_secrets.iter().map(|secret| &secret.name))?;
    for (index, other) in service.wait_for.iter().enumerate() {
        let field = format!("spec.waitFor[{index}]");
        names::check_service_name(&field, other, 63)?;
        if other == service.name() {
            return Err(Error::invalid(field, "a service cannot wait for itself"));
        }
    }
    Ok(())
}

fn check_config(service: &Object<Microservice>) -> Result<()> {
    for name in service.config.keys() {
        names::check_data_key("spec.config", name)?;
    }
    if let Some(overrides) = &service.config_overrides {
        let field = "spec.configOverrides.name";
        names::check_dns_name(field, &overrides.name)?;
        if overrides.name == children::config_name(service) {
            return Err(Error::invalid(field, "that ConfigMap is generated: name another"));
        }
    }
    files::render(service, None).map(drop).map_err(|error| Error::invalid("spec.config", error))
}

fn check_annotations(service: &Microservice) -> Result<()> {
    let (field, annotations) = ("spec.extraPodAnnotations", &service.extra_pod_annotations);
    names::check_annotations(field, annotations)?;
    if annotations.contains_key(REVISION) {
        return Err(Error::invalid(field, format_args!("`{REVISION}` is set by the plugin: leave it out")));
    }
    if annotations.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > MAX_ANNOTATION_BYTES {
        return Err(Error::invalid(field, format_args!("must take at most {MAX_ANNOTATION_BYTES} bytes")));
    }
    Ok(())
}

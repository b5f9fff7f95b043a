//! The checks that the CRD does not make.
//!
//! The Pods' spec is the API server's to judge. So are the Secrets and Ingresses, whose faults
//! must not stop an upgrade.

use pintle_sdk::network::ServiceType;
use pintle_sdk::prelude::*;
use pintle_sdk::{check_unique, names};

use crate::children::headless_name;
use crate::spec::{AppService, Service, WorkloadKind};

/// A StatefulSet's Pods have a label with its name and a hash, in 63 characters.
const LONGEST_STATEFUL_NAME: usize = 52;
/// The name is a label's value.
const LONGEST_NAME: usize = 63;

pub fn validate(app: &Object<AppService>) -> Result<()> {
    check_workload(app)?;
    check_unique("spec.configMaps", app.config_maps.iter().map(|it| &it.name))?;
    check_unique("spec.secrets", app.secrets.iter().map(|it| &it.name))?;
    check_unique("spec.services", app.services.iter().map(|it| &it.name))?;
    check_unique("spec.ingresses", app.ingresses.iter().map(|it| &it.name))?;
    // For these the host would refuse the whole answer, not just the one child.
    let secrets = app.secrets.iter().map(|it| ("spec.secrets[].name", &it.name));
    for (field, name) in secrets.chain(app.ingresses.iter().map(|it| ("spec.ingresses[].name", &it.name))) {
        if name.contains(['/', '%']) || name.starts_with('.') {
            names::check_dns_name(field, name)?;
        }
    }
    for key in app.ingresses.iter().flat_map(|it| it.annotations.keys()).filter(|key| names::is_mark(key)) {
        names::check_qualified_name("spec.ingresses[].annotations", key)?;
    }
    for (index, map) in app.config_maps.iter().enumerate() {
        names::check_dns_name(format_args!("spec.configMaps[{index}].name"), &map.name)?;
        let field = format!("spec.configMaps[name={}].data", map.name);
        map.data.keys().try_for_each(|key| names::check_data_key(&field, key))?;
    }
    app.services.iter().enumerate().try_for_each(|(index, service)| check_service(app, index, service))
}

fn check_workload(app: &Object<AppService>) -> Result<()> {
    if app.containers().is_empty() {
        return Err(Error::invalid("spec.workload.template.spec.containers", "must list at least one container"));
    }
    if let Some(metadata) = &app.workload.template.metadata {
        names::check_labels("spec.workload.template.metadata.labels", &metadata.labels)?;
        names::check_annotations("spec.workload.template.metadata.annotations", &metadata.annotations)?;
    }
    match app.workload.kind {
        WorkloadKind::StatefulSet => names::check_service_name("metadata.name", app.name(), LONGEST_STATEFUL_NAME),
        WorkloadKind::Deployment if !app.workload.volume_claim_templates.is_empty() => Err(Error::invalid(
            "spec.workload.volumeClaimTemplates",
            "a Deployment has none: remove them, or set the kind StatefulSet",
        )),
        WorkloadKind::Deployment if app.name().len() > LONGEST_NAME => {
            Err(Error::invalid("metadata.name", format_args!("must have at most {LONGEST_NAME} characters")))
        }
        WorkloadKind::Deployment => Ok(()),
    }
}

fn check_service(app: &Object<AppService>, index: usize, service: &Service) -> Result<()> {
    names::check_service_name(format_args!("spec.services[{index}].name"), &service.name, LONGEST_NAME)?;
    let invalid =
        |field, problem| Err(Error::invalid(format!("spec.services[name={}].{field}", service.name), problem));
    if app.workload.kind == WorkloadKind::StatefulSet && service.name == headless_name(app) {
        return invalid("name", "the StatefulSet's own Service has this name: choose another");
    }
    match service.headless {
        true if service.r#type != ServiceType::ClusterIp => invalid("type", "a headless Service must be ClusterIP"),
        false if service.ports.is_empty() => invalid("ports", "must list a port, unless the Service is headless"),
        _ => Ok(()),
    }
}

//! The checks of what the operator sets, alone and against the pod spec. They need no other object.

use std::net::IpAddr;

use pintle_sdk::prelude::*;
use pintle_sdk::{check_unique, names};

use crate::pod_spec::{FileSet, PodSpec};
use crate::spec::{CharmApplication, Frontend, given};

/// A StatefulSet labels its Pods with its name and 11 more characters.
const MAX_STATEFUL_NAME_LEN: usize = 52;

pub fn spec(app: &Object<CharmApplication>, pod: Option<&PodSpec>) -> Result<()> {
    let max_len = if app.filesystems.is_empty() { 63 } else { MAX_STATEFUL_NAME_LEN };
    let has_service = !app.filesystems.is_empty() || pod.is_none_or(|pod| !pod.omit_service_frontend);
    let check_name = if has_service { names::check_service_name } else { names::check_dns_label };
    check_name("metadata.name", app.name(), max_len)?;
    names::check_labels("spec.tags", &app.tags)?;
    for (index, device) in app.devices.iter().enumerate() {
        names::check_qualified_name(format_args!("spec.devices[{index}].type"), &device.resource)?;
        if !device.resource.contains('/') && !device.resource.starts_with("hugepages-") {
            return Err(Error::invalid(
                format_args!("spec.devices[{index}].type"),
                "must have a domain, as nvidia.com/gpu does",
            ));
        }
        names::check_label_value(format_args!("spec.devices[{index}].gpu"), given(&device.gpu).unwrap_or_default())?;
    }
    names::check_labels("spec.placement", &app.node_selector()?)?;
    frontend(&app.config)?;
    filesystems(app, pod)
}

fn frontend(config: &Frontend) -> Result<()> {
    names::check_annotations("spec.config.serviceAnnotations", &config.service_annotations)?;
    if let Some(index) = config.external_ips.iter().position(|address| address.parse::<IpAddr>().is_err()) {
        return Err(Error::invalid(format_args!("spec.config.externalIPs[{index}]"), "must be an IP address"));
    }
    given(&config.external_hostname).map_or(Ok(()), |host| names::check_host("spec.config.externalHostname", host))
}

/// They share the Pod's volume names with all file sets, and their paths with the first container's.
fn filesystems(app: &CharmApplication, pod: Option<&PodSpec>) -> Result<()> {
    let volumes = pod.into_iter().flat_map(PodSpec::file_sets).map(FileSet::volume);
    check_unique("spec.filesystems", volumes.chain(app.filesystems.iter().map(|it| it.name.clone())))?;
    let sets = pod.and_then(|pod| pod.containers.first()).into_iter().flat_map(|first| &first.files);
    let paths = sets.map(|set| set.mount_path.clone()).chain(app.filesystems.iter().map(|it| it.path()));
    check_unique("spec.filesystems[].mountPath", paths)
}

//! `spec.podSpec`: what the application's automation decides. No error quotes its values.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Probe;
use pintle_sdk::names::{check_data_key, check_dns_label, check_dns_name, check_port_name};
use pintle_sdk::prelude::*;
use pintle_sdk::{check_unique, decode, decode_strict};

use crate::spec::given;

const FIELD: &str = "spec.podSpec";
const CONTAINERS: &str = "spec.podSpec.containers";
const VOLUME_SUFFIX: &str = "-config";

#[schema]
#[serde(deny_unknown_fields)]
pub struct PodSpec {
    pub containers: Vec<Container>,
    pub omit_service_frontend: bool,
    pub custom_resource_definitions: Vec<Definition>,
}

#[schema]
#[serde(deny_unknown_fields)]
pub struct Container {
    pub name: String,
    image: Option<String>,
    pub image_details: Option<ImageDetails>,
    pub command: Option<Vec<String>>,
    pub args: Option<Vec<String>>,
    pub ports: Vec<Port>,
    pub liveness_probe: Option<Value>,
    pub readiness_probe: Option<Value>,
    pub config: BTreeMap<String, Value>,
    pub files: Vec<FileSet>,
}

#[schema]
pub struct ImageDetails {
    pub image_path: String,
    pub username: Option<String>,
    pub password: Option<String>,
    /// Not left to serde, which would quote the key, and `password:secret` without a space is one.
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

#[schema]
#[serde(deny_unknown_fields)]
pub struct Port {
    name: Option<String>,
    #[serde(rename = "containerPort")]
    pub number: u16,
    #[field(default = "TCP")]
    pub protocol: String,
    host_port: Option<u16>,
    #[serde(rename = "hostIP")]
    host_ip: Option<String>,
}

#[schema]
#[serde(deny_unknown_fields)]
pub struct FileSet {
    pub name: String,
    pub mount_path: String,
    #[field(required)]
    pub files: BTreeMap<String, String>,
}

#[schema]
#[serde(deny_unknown_fields)]
pub struct Definition {
    pub name: String,
    #[field(required)]
    pub spec: Map<String, Value>,
}

impl PodSpec {
    pub fn parse(yaml: &str) -> Result<Self> {
        let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
        let mut documents: Vec<Value> = serde_saphyr::from_multiple_with_options(yaml, options).map_err(|error| {
            let place = error.location().map(|at| format!(" at line {}, column {}", at.line(), at.column()));
            Error::invalid(FIELD, format_args!("cannot be read as YAML{}", place.unwrap_or_default()))
        })?;
        documents.retain(|document| !document.is_null());
        let [value @ Value::Object(_)] = &documents[..] else {
            return Err(Error::invalid(FIELD, "must be one YAML map with the key `containers`"));
        };
        let spec: Self = decode(FIELD, value)?;
        spec.check()?;
        Ok(spec)
    }

    pub fn ports(&self) -> impl Iterator<Item = &Port> {
        self.containers.iter().flat_map(|container| &container.ports)
    }

    pub fn file_sets(&self) -> impl Iterator<Item = &FileSet> {
        self.containers.iter().flat_map(|container| &container.files)
    }

    fn check(&self) -> Result<()> {
        if self.containers.is_empty() {
            return Err(Error::invalid(CONTAINERS, "needs at least one container"));
        }
        for (index, container) in self.containers.iter().enumerate() {
            container.check(&format!("{CONTAINERS}[{index}]"))?;
        }
        check_unique(CONTAINERS, self.containers.iter().map(|container| &container.name))?;
        check_unique(format_args!("{CONTAINERS}[].files"), self.file_sets().map(|set| &set.name))?;

        let field = format!("{FIELD}.customResourceDefinitions");
        let names = || self.custom_resource_definitions.iter().map(|definition| &definition.name);
        names().try_for_each(|name| check_dns_name(&field, name))?;
        check_unique(field, names())?;
        if self.omit_service_frontend { Ok(()) } else { self.check_frontend() }
    }

    fn check_frontend(&self) -> Result<()> {
        let field = format!("{CONTAINERS}[].ports");
        if self.ports().next().is_none() {
            return Err(Error::invalid(field, "the Service needs a port: add one, or set `omitServiceFrontend`"));
        }
        check_unique(&field, self.ports().map(Port::service_name))?;
        check_unique(&field, self.ports().map(|port| format!("{}/{}", port.number, port.protocol)))
    }
}

impl Container {
    pub fn image(&self) -> &str {
        let path = self.image_details.as_ref().map(|details| details.image_path.as_str());
        path.or(given(&self.image)).unwrap_or_default()
    }

    fn check(&self, path: &str) -> Result<()> {
        let invalid = |field: &str, problem: &str| Err(Error::invalid(format_args!("{path}.{field}"), problem));
        check_dns_label(format_args!("{path}.name"), &self.name, 63)?;
        if self.image().is_empty() || (given(&self.image).is_some() && self.image_details.is_some()) {
            return invalid("image", "set either this or `imageDetails.imagePath`");
        }
        if self.image_details.as_ref().is_some_and(|details| !details.unknown.is_empty()) {
            return invalid("imageDetails", "takes only `imagePath`, `username` and `password`");
        }
        if self.ports.iter().any(|port| port.number == 0 || !["TCP", "UDP", "SCTP"].contains(&&*port.protocol)) {
            return invalid("ports", "each needs a `containerPort` from 1, and the protocol TCP, UDP or SCTP");
        }
        for name in self.ports.iter().filter_map(|port| given(&port.name)) {
            check_port_name(format_args!("{path}.ports[].name"), name)?;
        }
        if let Some((name, _)) = self.config.iter().find(|(_, it)| it.is_null() || it.is_array() || it.is_object()) {
            return invalid(&format!("config.{name}"), "must be a string, a number or a boolean");
        }
        for (field, probe) in [("livenessProbe", &self.liveness_probe), ("readinessProbe", &self.readiness_probe)] {
            if let Some(probe) = probe {
                let Probe { exec, http_get, tcp_socket, grpc, .. } = decode_strict(&format!("{path}.{field}"), probe)?;
                if [exec.is_some(), http_get.is_some(), tcp_socket.is_some(), grpc.is_some()]
                    .iter()
                    .filter(|is_set| **is_set)
                    .count()
                    != 1
                {
                    return invalid(field, "needs exactly one of `exec`, `httpGet`, `tcpSocket` and `grpc`");
                }
            }
        }
        for (index, set) in self.files.iter().enumerate() {
            check_dns_label(format_args!("{path}.files[{index}].name"), &set.name, 63 - VOLUME_SUFFIX.len())?;
            set.files.keys().try_for_each(|name| check_data_key(format_args!("{path}.files[{index}].files"), name))?;
        }
        check_unique(format_args!("{path}.files[].mountPath"), self.files.iter().map(|set| &set.mount_path))
    }
}

impl Port {
    pub fn service_name(&self) -> String {
        given(&self.name).map_or_else(|| format!("p{}", self.number), str::to_owned)
    }
}

impl FileSet {
    pub fn volume(&self) -> String {
        format!("{}{VOLUME_SUFFIX}", self.name)
    }
}

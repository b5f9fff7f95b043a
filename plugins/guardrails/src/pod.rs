//! What is wrong with a Pod's spec.

use pintle_sdk::items;
use pintle_sdk::prelude::*;
use pintle_sdk::text;

use crate::{Config, image};

/// Those that a container has anyway, in the words of the Pod Security Standards' baseline.
const HARMLESS_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

const CONTAINER_TYPES: [&str; 5] = ["", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"];

/// Each quotes the value at fault, so that another bad value is another violation.
pub fn violations(spec: &Value, config: &Config) -> Vec<String> {
    let shared = ["hostNetwork", "hostPID", "hostIPC"].into_iter().filter(|field| spec[field] == true);
    let mut found: Vec<String> = shared.map(|field| format!("{field} is not allowed: remove it")).collect();
    found.extend(privileges(spec).iter().map(|fault| format!("the Pod {fault}")));
    for volume in items(&spec["volumes"]).iter().filter(|volume| !volume["hostPath"].is_null()) {
        let (name, path) = (text(&volume["name"]), text(&volume["hostPath"]["path"]));
        found.push(format!("the volume {name} mounts the host's {path}: use another kind of volume"));
    }
    for list in ["initContainers", "containers", "ephemeralContainers"] {
        for container in items(&spec[list]) {
            let mut faults = privileges(container);
            faults.extend(foreign(text(&container["image"]), config));
            // An ephemeral container can have none.
            let has_limit =
                |name: &&String| [container, spec].iter().any(|it| is_positive(&it["resources"]["limits"][*name]));
            let unlimited =
                config.required_limits.iter().filter(|name| list != "ephemeralContainers" && !has_limit(name));
            faults.extend(unlimited.map(|name| format!("has no limit for {name}: set resources.limits.{name}")));
            found.extend(faults.iter().map(|fault| format!("the container {} {fault}", text(&container["name"]))));
        }
    }
    for volume in items(&spec["volumes"]) {
        let fault = volume["image"]["reference"].as_str().and_then(|image| foreign(image, config));
        found.extend(fault.map(|fault| format!("the volume {} {fault}", text(&volume["name"]))));
    }
    found
}

/// Of a container, or of the Pod as a whole.
fn privileges(container: &Value) -> Vec<String> {
    let context = &container["securityContext"];
    let settings = [
        ("privileged", context["privileged"] == true),
        ("hostProcess", context["windowsOptions"]["hostProcess"] == true),
        ("an unmasked procMount", context["procMount"] == "Unmasked"),
        ("an unconfined seccomp profile", context["seccompProfile"]["type"] == "Unconfined"),
        ("an unconfined AppArmor profile", context["appArmorProfile"]["type"] == "Unconfined"),
        (
            "an SELinux type of the host",
            context["seLinuxOptions"]["type"].as_str().is_some_and(|it| !CONTAINER_TYPES.contains(&it)),
        ),
    ];
    let settings = settings.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name.to_owned());
    let added =
        items(&context["capabilities"]["add"]).iter().map(text).filter(|name| !HARMLESS_CAPABILITIES.contains(name));
    let ports = items(&container["ports"]).iter().filter_map(|port| port["hostPort"].as_u64().filter(|port| *port > 0));
    let all = settings
        .chain(added.map(|name| format!("the capability {name}")))
        .chain(ports.map(|port| format!("the hostPort {port}")));
    all.map(|what| format!("asks for {what}: remove that")).collect()
}

/// A limit of zero is no limit.
fn is_positive(quantity: &Value) -> bool {
    let digits = text(quantity).split(['e', 'E']).next().unwrap_or_default();
    quantity.as_f64().is_some_and(|number| number > 0.0) || digits.contains(|digit| matches!(digit, '1'..='9'))
}

fn foreign(image: &str, Config { registries, .. }: &Config) -> Option<String> {
    let is_allowed = registries.is_empty() || registries.iter().any(|prefix| image::is_under(image, prefix));
    (!is_allowed).then(|| format!("has the image {image}: take it from {}", registries.join(" or ")))
}

//! What an application reports: its phase, its units and its addresses.

use pintle_sdk::prelude::*;
use pintle_sdk::{items, names};

use crate::spec::{APP_LABEL, App};

/// What the plugin last observed.
#[schema]
pub struct Status {
    /// Where the application stands. It is ready only when `Active`.
    phase: Phase,
    /// Why it stands there.
    message: String,
    /// How many units there are.
    replicas: usize,
    /// The Pods that are not terminating, by name.
    units: Vec<Unit>,
    /// The frontend, while it exists.
    service: Option<Service>,
}

#[schema]
pub enum Phase {
    Waiting,
    Provisioning,
    Active,
    Stopped,
    Error,
}

#[schema]
struct Unit {
    /// The Pod's name.
    name: String,
    /// Its IP address, once it has one.
    address: Option<String>,
    /// Whether it is ready.
    ready: bool,
}

#[schema]
struct Service {
    /// The Service's UID.
    provider_id: String,
    /// The cluster IP, then the load balancer's addresses, then the external ones.
    addresses: Vec<Address>,
}

#[schema]
struct Address {
    /// An IP address or a host name.
    value: String,
    /// `local-cloud` or `public`.
    scope: String,
}

pub fn report(app: &App, phase: Phase, message: String, out: &mut Desired) -> Result<()> {
    let reason = format!("{phase:?}");
    let event =
        if phase == Phase::Error { Event::warning(&reason, &message) } else { Event::normal(&reason, &message) };
    out.condition(Condition::new("Ready", phase == Phase::Active, &reason, &message).with_event(event));

    let units = units(app)?;
    let service = app.live_object(ObjectRef::new("v1", "Service", app.name()))?.as_ref().map(service);
    out.status(Status { phase, message, replicas: units.len(), units, service });
    Ok(())
}

fn units(app: &App) -> Result<Vec<Unit>> {
    // No Pod can have such a label, and the host would refuse the selector.
    if names::check_label_value("metadata.name", app.name()).is_err() {
        return Ok(Vec::new());
    }
    let pods = cluster::select_objects(&Query::new("v1", "Pod").labels(format!("{APP_LABEL}={}", app.name())))?;
    let units = pods.iter().filter(|pod| !pod.is_terminating()).map(|pod| Unit {
        name: pod.name().into(),
        address: pod["status"]["podIP"].as_str().map(str::to_owned),
        ready: pod.is_true("Ready"),
    });
    Ok(units.collect())
}

fn service(live: &Object) -> Service {
    let balancers = items(&live["status"]["loadBalancer"]["ingress"]).iter();
    let external = items(&live["spec"]["externalIPs"]);
    let public = balancers.flat_map(|balancer| [&balancer["ip"], &balancer["hostname"]]).chain(external);
    let addresses = [(&live["spec"]["clusterIP"], "local-cloud")].into_iter().chain(public.map(|it| (it, "public")));
    let addresses =
        addresses.filter_map(|(value, scope)| Some(Address { value: value.as_str()?.into(), scope: scope.into() }));
    Service { provider_id: live.uid().into(), addresses: addresses.collect() }
}

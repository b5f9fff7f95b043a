//! The Namespace, the workload, and the objects of the spec's lists.

use std::collections::BTreeMap;

use pintle_sdk::prelude::*;
use pintle_sdk::unless_empty;
use pintle_sdk::{ObservedChild, hash, overlay};

use crate::spec::{App, AppService, WorkloadKind};
use crate::upgrade::Outcome;

/// The label on every child in the tenant's namespace, and on the Pods. Its value is the AppService's name.
pub const LABEL: &str = "apps.pintle.dev/app-service";
pub const CONFIG_HASH: &str = "apps.pintle.dev/config-hash";

pub struct Listed {
    namespace: Child,
    workload: Child,
    /// The ConfigMaps and the Services.
    required: Vec<Child>,
    /// The Secrets and the Ingresses, which are best-effort.
    extras: Vec<Child>,
}

pub fn list(app: &App, out: &mut Desired) -> Result<Listed> {
    let namespace =
        out.add(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": app.tenant}})).ensure();
    let mut add = |api_version: &str, kind: &str, name: &str, mut fields: Value| {
        let metadata = json!({"name": name, "namespace": app.tenant, "labels": labels(app)});
        overlay(&mut fields, json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}));
        out.add(fields).after(&namespace)
    };

    let (mut required, mut extras) = (Vec::new(), Vec::new());
    for map in &app.config_maps {
        required.push(add("v1", "ConfigMap", &map.name, json!({"data": unless_empty(&map.data)})));
    }
    let workload = add("apps/v1", kind_name(app.workload.kind), app.name(), workload(app)?).after_all(&required);
    app.await_rollout(&workload)?;
    if app.workload.kind == WorkloadKind::StatefulSet {
        let spec = json!({"clusterIP": "None", "selector": labels(app)});
        required.push(add("v1", "Service", &headless_name(app), json!({"spec": spec})).replace());
    }
    // Nothing waits for a load balancer to give a Service or an Ingress its address.
    for service in &app.services {
        let spec = json!({
            "type": service.r#type,
            "clusterIP": service.headless.then_some("None"),
            "selector": labels(app),
            "ports": unless_empty(&service.ports),
        });
        required.push(add("v1", "Service", &service.name, json!({"spec": spec})).replace().readiness(Readiness::Ready));
    }
    for secret in &app.secrets {
        let fields = json!({"type": secret.r#type, "stringData": unless_empty(&secret.data)});
        extras.push(add("v1", "Secret", &secret.name, fields).replace().best_effort());
    }
    for ingress in &app.ingresses {
        let fields = json!({"metadata": {"annotations": ingress.annotations}, "spec": ingress.spec});
        let ingress = add("networking.k8s.io/v1", "Ingress", &ingress.name, fields);
        extras.push(ingress.best_effort().readiness(Readiness::Ready));
    }

    if !app.has_rolled_out(&workload)? {
        keep_for_old_pods(app, out);
    }
    Ok(Listed { namespace, workload, required, extras })
}

/// Of what the spec has dropped, only the ways in go at once.
fn keep_for_old_pods(app: &App, out: &mut Desired) {
    let headless = app.owns(workload_ref(app, WorkloadKind::StatefulSet)).then(|| headless_name(app));
    out.keep_rest_where(move |dropped| match dropped.kind.as_str() {
        "Service" => headless.as_ref() == Some(&dropped.name),
        kind => kind != "Ingress",
    });
}

impl Listed {
    pub fn outcome(&self, app: &App) -> Result<Outcome> {
        if app.state(&self.namespace) == ChildState::Terminating {
            let message = format!("{} is terminating: it is made anew once it is gone", self.namespace.target());
            return Ok(Outcome::Failed(Error::permanent("TenantTerminating", message)));
        }
        let all = || [&self.namespace].into_iter().chain(&self.required).chain([&self.workload]);
        if let Some(child) = refused(app, all()).next() {
            return Ok(Outcome::Failed(Error::permanent(child.state.reason(), child)));
        }
        Ok(match all().find(|child| !app.state(*child).is_written()) {
            None if app.has_rolled_out(&self.workload)? => Outcome::Done,
            unwritten => {
                let awaited = app.child(unwritten.unwrap_or(&self.workload));
                Outcome::Pending(awaited.map(ToString::to_string).unwrap_or_default())
            }
        })
    }

    pub fn refused_extras<'a>(&self, app: &'a App) -> Vec<&'a ObservedChild> {
        refused(app, self.extras.iter()).collect()
    }
}

fn refused<'a, 'c>(app: &'a App, among: impl Iterator<Item = &'c Child>) -> impl Iterator<Item = &'a ObservedChild> {
    among.filter_map(|child| app.child(child)).filter(|child| child.state.is_refused())
}

/// Those of the workload that the spec asks for or, until that exists, of the other kind.
pub fn ready_replicas(app: &App) -> Result<i64> {
    let kinds = [app.workload.kind, WorkloadKind::Deployment, WorkloadKind::StatefulSet];
    let existing = kinds.into_iter().map(|kind| workload_ref(app, kind)).find(|target| app.owns(target));
    let live = existing.map(|target| app.live_object(target)).transpose()?.flatten();
    Ok(live.and_then(|live| live["status"]["readyReplicas"].as_i64()).unwrap_or_default())
}

fn workload(app: &App) -> Result<Value> {
    let by_name: BTreeMap<_, _> = app.config_maps.iter().map(|map| (&map.name, &map.data)).collect();
    let mut template = json!(app.workload.template);
    overlay(&mut template, json!({"metadata": {"labels": labels(app), "annotations": {CONFIG_HASH: hash(by_name)?}}}));
    let mut spec = json!({"replicas": app.replicas, "selector": {"matchLabels": labels(app)}, "template": template});
    if app.workload.kind == WorkloadKind::StatefulSet {
        let claims = &app.workload.volume_claim_templates;
        spec["serviceName"] = headless_name(app).into();
        spec["podManagementPolicy"] = "Parallel".into();
        spec["volumeClaimTemplates"] = unless_empty(claims);
    }
    Ok(json!({"spec": spec}))
}

pub fn headless_name(app: &Object<AppService>) -> String {
    format!("{}-headless", app.name())
}

fn workload_ref(app: &App, kind: WorkloadKind) -> ObjectRef {
    ObjectRef::new("apps/v1", kind_name(kind), app.name()).in_namespace(&app.tenant)
}

fn kind_name(kind: WorkloadKind) -> &'static str {
    match kind {
        WorkloadKind::Deployment => "Deployment",
        WorkloadKind::StatefulSet => "StatefulSet",
    }
}

fn labels(app: &App) -> Value {
    json!({LABEL: app.name()})
}

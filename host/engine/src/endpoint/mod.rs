//! The host's HTTP endpoint, and its client. It tells a caller only what the API server lets that caller read.

mod client;
mod logs;
mod proof;
mod record;

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
pub(crate) use client::advertisement;
pub use client::{Endpoint, find_hosts};
use pintle_plan::report::Report;
pub(crate) use proof::Keyring;
use proof::{ParentProof, Unproven};
pub use record::Wanted;
use tokio::net::TcpListener;

use crate::host::Host;
pub use crate::journal::Line;

pub(crate) async fn serve(listener: TcpListener, host: Arc<Host>) {
    let routes = Router::new()
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .route("/challenge", get(proof::challenge))
        .route("/explain", get(explain))
        .route("/logs", get(logs::serve))
        .route("/record", get(record::serve));
    if let Err(error) = axum::serve(listener, routes.with_state(host)).await {
        tracing::error!(%error, "the endpoint has stopped");
    }
}

async fn health(State(host): State<Arc<Host>>) -> (StatusCode, String) {
    match host.cluster.troubles() {
        troubles if troubles.is_empty() => (StatusCode::OK, "ok\n".into()),
        troubles => (StatusCode::SERVICE_UNAVAILABLE, troubles.join("\n") + "\n"),
    }
}

/// Whether it can answer the API server at once. A Service should send it nothing before.
async fn readiness(State(host): State<Arc<Host>>) -> (StatusCode, &'static str) {
    match &host.webhook {
        Some(webhook) if !webhook.is_ready() || !host.policies.have_started() => {
            (StatusCode::SERVICE_UNAVAILABLE, "its policies are not in force\n")
        }
        _ => (StatusCode::OK, "ok\n"),
    }
}

/// One report for each plugin that serves the parent.
async fn explain(
    State(host): State<Arc<Host>>,
    Query(asked): Query<ParentProof>,
) -> Result<Json<Vec<Report>>, Unproven> {
    let mut plugins = host.plugins();
    // A tenant's account may not be allowed to get the parent.
    plugins.sort_by_key(|served| served.tenant.is_some());
    let reports: Vec<_> = plugins.iter().filter_map(|served| Some((served, served.report(&asked.parent)?))).collect();
    asked.check(reports.first().ok_or(Unproven)?.0).await?;
    Ok(Json(reports.into_iter().map(|(_, report)| report).collect()))
}

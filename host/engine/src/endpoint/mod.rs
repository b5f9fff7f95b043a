//! The host's HTTP endpoint, and its client. It tells a caller only what the API server lets that caller read.

mod client;
mod logs;
mod proof;
mod record;

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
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
        .route("/livez", get(async || "ok\n"))
        .route("/metrics", get(metrics))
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

async fn readiness(State(host): State<Arc<Host>>) -> (StatusCode, String) {
    host.unreadiness()
        .map_or((StatusCode::OK, "ok\n".into()), |why| (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")))
}

/// Tenants come through the API server's proxy, which sets this header, and must not learn of each other.
async fn metrics(State(host): State<Arc<Host>>, headers: HeaderMap) -> impl IntoResponse {
    let page = crate::metrics::render(&host, !headers.contains_key("x-forwarded-uri"));
    ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], page)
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

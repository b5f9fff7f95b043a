//! The names that scripts, manifests and dashboards rely on. A release may add to them, and never takes one away.

use std::collections::BTreeSet;

use pintle_tests::*;

use super::{read, releases};
use crate::fixtures::ready_site;
use crate::manual;
use crate::shipping::installed;

/// One line for each promise.
pub async fn present() -> BTreeSet<String> {
    [commands().await, fields().await, metrics().await, chart_values()].concat().into_iter().collect()
}

async fn commands() -> Vec<String> {
    let mut lines = Vec::new();
    for (command, help) in manual::commands().await {
        lines.push(format!("command {command}"));
        // A flag starts within eight columns, and the text about it further in.
        let flags = help.lines().filter(|line| line.trim_start().starts_with('-') && !line.starts_with("        "));
        for usage in flags.filter_map(|line| line.trim_start().split("  ").next()) {
            let value = if usage.contains(" <") { " VALUE" } else { "" };
            let names = usage.split([',', ' ', '[']).filter(|word| word.starts_with('-'));
            lines.extend(names.map(|name| format!("flag {command} {name}{value}")));
        }
    }
    lines
}

async fn fields() -> Vec<String> {
    let mut lines = Vec::new();
    for kind in ["ClusterPlugin", "Plugin"] {
        for field in manual::fields(kind).await {
            let name = format!("field {kind} {}", field.path);
            lines.push(format!("{name} {}", field.type_name()));
            lines.extend(field.values().map(|value| format!("{name} may be {value}")));
            lines.extend((!field.is_required && field.path.starts_with("spec")).then(|| format!("{name} is optional")));
        }
    }
    lines
}

async fn metrics() -> Vec<String> {
    let cluster = Cluster::dedicated().await;
    let host = cluster.bare_host().start().await;
    installed(&cluster, "site").await;
    ready_site(&cluster, "web").await;
    host.metric_becomes(r#"pintle_plugin_status{plugin="site",reason="Ready""#, 1).await;
    let mut lines = Vec::new();
    for line in host.http_get("/metrics").await.1.lines() {
        lines.extend(line.strip_prefix("# TYPE ").map(|name_and_type| format!("metric {name_and_type}")));
        if let Some((name, labels)) = line.split_once('{').filter(|_| !line.starts_with('#')) {
            let labels = labels.split(',').filter_map(|label| Some(label.split_once('=')?.0));
            lines.extend(labels.map(|label| format!("metric {name} by {label}")));
        }
    }
    lines
}

fn chart_values() -> Vec<String> {
    fn collect(prefix: &str, schema: &Value, lines: &mut Vec<String>) {
        for (name, value) in schema["properties"].as_object().into_iter().flatten() {
            lines.push(format!("{prefix}{name}"));
            collect(&format!("{prefix}{name}."), value, lines);
        }
    }
    let schema = std::fs::read_to_string(repository().join("deploy/chart/values.schema.json")).unwrap();
    let mut lines = Vec::new();
    collect("chart ", &schema.parse().unwrap(), &mut lines);
    lines
}

#[tokio::test]
async fn no_released_command_flag_field_metric_or_chart_value_has_gone() {
    let present = present().await;
    for release in releases() {
        let promised = read(&release, "surface.txt");
        assert_contains(&promised, &["flag pintle run --plugin VALUE\n", "spec.source.oci string\n", "by plugin\n"]);
        let gone: Vec<&str> = promised.lines().filter(|line| !present.contains(*line)).collect();
        assert!(gone.is_empty(), "{release} has promised these:\n{}", gone.join("\n"));
    }
}

//! The spec of a CompositeController or a DecoratorController.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use pintle_plan::selector::Selector;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The fields that are not carried over.
type Rest = BTreeMap<String, Value>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    pub parent_resource: Option<Rule>,
    #[serde(default)]
    pub resources: Vec<Rule>,
    #[serde(default, alias = "attachments")]
    pub child_resources: Vec<ChildRule>,
    #[serde(default)]
    pub generate_selector: bool,
    pub resync_period_seconds: Option<u32>,
    pub hooks: Hooks,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub api_version: String,
    pub resource: String,
    #[serde(default)]
    pub label_selector: Requirements,
    #[serde(default)]
    pub annotation_selector: Requirements,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Requirements {
    #[serde(alias = "matchAnnotations")]
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<Expression>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Expression {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChildRule {
    pub api_version: String,
    pub resource: String,
    #[serde(default)]
    pub update_strategy: Strategy,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Strategy {
    pub method: Method,
    pub status_checks: Checks,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
pub enum Method {
    #[default]
    OnDelete,
    Recreate,
    InPlace,
    RollingRecreate,
    RollingInPlace,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Checks {
    pub conditions: Vec<Check>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    r#type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

#[derive(Deserialize)]
pub struct Hooks {
    sync: Hook,
    pub finalize: Option<Hook>,
    pub customize: Option<Hook>,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Deserialize)]
pub struct Hook {
    #[serde(default)]
    pub version: Version,
    webhook: Webhook,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Version {
    #[default]
    V1,
    V2,
}

#[derive(Deserialize)]
struct Webhook {
    url: Option<String>,
    path: Option<String>,
    #[serde(rename = "service")]
    _service: Option<Value>,
    #[serde(flatten)]
    rest: Rest,
}

impl Spec {
    pub fn parse(spec: &Value) -> Result<Self> {
        serde_path_to_error::deserialize(without_nulls(spec))
            .map_err(|error| anyhow!("{}: {}", format!("spec.{}", error.path()).trim_end_matches('.'), error.inner()))
    }

    pub fn parents(&self) -> impl Iterator<Item = &Rule> {
        self.parent_resource.iter().chain(&self.resources)
    }

    /// A note for each field that has no effect in the plugin.
    pub fn left_out(&self, is_decorator: bool) -> Vec<String> {
        let mut places = vec![("spec".to_owned(), &self.rest), ("spec.hooks".into(), &self.hooks.rest)];
        places.extend(self.parent_resource.iter().map(|rule| ("spec.parentResource".into(), &rule.rest)));
        places.extend((0..).zip(&self.resources).map(|(at, rule)| (format!("spec.resources[{at}]"), &rule.rest)));
        let children = if is_decorator { "attachments" } else { "childResources" };
        places.extend((0..).zip(&self.child_resources).map(|(at, it)| (format!("spec.{children}[{at}]"), &it.rest)));
        for (name, hook) in self.hooks.all() {
            places.push((format!("spec.hooks.{name}"), &hook.rest));
            places.push((format!("spec.hooks.{name}.webhook"), &hook.webhook.rest));
        }
        let fields = places.iter().flat_map(|(place, rest)| rest.keys().map(move |field| (place, field)));
        fields.map(|(place, field)| format!("{place}.{field} is left out: {}", why_left_out(field))).collect()
    }
}

fn why_left_out(field: &str) -> &'static str {
    match field {
        "revisionHistory" => "no revisions are kept, so any change that alters a child is rolled out child by child",
        "ignoreStatusChanges" => "the hook is also called when only the parent's status changes",
        "timeout" => "the host's --call-timeout limits a call",
        "responseUnMarshallMode" => "unknown fields in a response are ignored",
        "preUpdateChild" | "postUpdateChild" => "Metacontroller never calls it either",
        "endpointConfigs" | "etag" | "caBundle" | "clientTLS" | "authorization" | "basicAuth" => {
            "the hook is called with no network, so it gets no certificate, credentials or ETag and must not need them"
        }
        _ => "the import does not know it",
    }
}

fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let given = fields.iter().filter(|(_, value)| !value.is_null());
            given.map(|(field, value)| (field.clone(), without_nulls(value))).collect()
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
}

impl Requirements {
    pub fn text(&self) -> Result<String> {
        let equal = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        let others = self.match_expressions.iter().map(|Expression { key, operator, values }| match operator {
            Operator::In => format!("{key} in ({})", values.join(",")),
            Operator::NotIn => format!("{key} notin ({})", values.join(",")),
            Operator::Exists => key.clone(),
            Operator::DoesNotExist => format!("!{key}"),
        });
        let text = equal.chain(others).collect::<Vec<_>>().join(",");
        text.parse::<Selector>()?;
        Ok(text)
    }
}

impl Method {
    pub fn is_rolling(self) -> bool {
        self != self.all_at_once()
    }

    pub fn all_at_once(self) -> Self {
        match self {
            Self::RollingRecreate => Self::Recreate,
            Self::RollingInPlace => Self::InPlace,
            plain => plain,
        }
    }
}

impl Hooks {
    pub fn all(&self) -> impl Iterator<Item = (&'static str, &Hook)> {
        let hooks =
            [("sync", Some(&self.sync)), ("finalize", self.finalize.as_ref()), ("customize", self.customize.as_ref())];
        hooks.into_iter().filter_map(|(name, hook)| Some((name, hook?)))
    }
}

impl Hook {
    /// What a request to the hook would have as its path.
    pub fn path(&self) -> String {
        let Webhook { url, path, .. } = &self.webhook;
        let of_url = url.as_deref().and_then(|url| url.split_once("://").map_or(url, |(_, rest)| rest).split_once('/'));
        format!("/{}", of_url.map(|(_, path)| path).or(path.as_deref()).unwrap_or_default().trim_start_matches('/'))
    }
}

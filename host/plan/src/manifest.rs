//! A plugin's manifest, and the check of its configuration.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::access::{Access, Rule, Verb};
use crate::contract::ReviewOperation;
use crate::identity::{Key, split_api_version};
use crate::object::{Object, items};
use crate::selector::Selector;
use crate::text::printable;

const SCHEMA: &str = include_str!("../manifest.schema.json");
const LARGEST_SCHEMA: usize = 256 << 10;
const MOST_PATTERNS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub hooks: Vec<HookName>,
    #[serde(default)]
    pub parents: Vec<ParentKind>,
    #[serde(default)]
    pub crds: Vec<Value>,
    #[serde(default)]
    pub access: Access,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_schema: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<PolicyNeeds>,
}

/// What the `review` hook is asked about, besides the kinds in `access`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PolicyNeeds {
    pub operations: Vec<ReviewOperation>,
    pub subresources: Vec<String>,
    /// The part of `access` that is cached before the policy serves.
    pub reads: Vec<Rule>,
}

impl Default for PolicyNeeds {
    fn default() -> Self {
        let operations = vec![ReviewOperation::Create, ReviewOperation::Update];
        Self { operations, subresources: Vec::new(), reads: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HookName {
    Reconcile,
    Finalize,
    Review,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ParentKind {
    pub api_version: String,
    pub kind: String,
    #[serde(default)]
    pub role: Role,
    #[serde(default, skip_serializing_if = "Selector::is_empty")]
    pub label_selector: Selector,
    #[serde(default, skip_serializing_if = "Selector::is_empty")]
    pub annotation_selector: Selector,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finalize: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    Owner,
    Decorator,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ManifestError {
    #[error("its manifest is not valid: {0}")]
    Manifest(String),
    #[error("its configuration is not valid: {0}")]
    Config(String),
}

impl ParentKind {
    pub fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }

    pub fn selects(&self, object: &Object) -> bool {
        self.label_selector.matches(|key| object.label(key))
            && self.annotation_selector.matches(|key| object.annotation(key))
    }
}

impl Manifest {
    pub fn parse(json: &str) -> Result<Self, ManifestError> {
        static SCHEMA_VALUE: LazyLock<Value> = LazyLock::new(|| serde_json::from_str(SCHEMA).unwrap_or_default());
        let invalid = |problem: String| ManifestError::Manifest(printable(&problem, 1024));
        let value: Value = serde_json::from_str(json).map_err(|error| invalid(format!("it is not JSON: {error}")))?;
        validate(&SCHEMA_VALUE, &value).map_err(invalid)?;
        let manifest: Self = serde_json::from_value(value).map_err(|error| invalid(error.to_string()))?;
        manifest.check_consistency().map_err(invalid)?;
        Ok(manifest)
    }

    fn check_consistency(&self) -> Result<(), String> {
        let reconciles = self.hooks.contains(&HookName::Reconcile);
        if reconciles == self.parents.is_empty() {
            return Err("`parents` and the hook `reconcile` go together: give both or neither".into());
        }
        if !reconciles && self.hooks.contains(&HookName::Finalize) {
            return Err("the hook `finalize` needs the hook `reconcile`".into());
        }
        if self.policy.is_some() && !self.reviews() {
            return Err("`policy` needs the hook `review`".into());
        }
        for (index, parent) in self.parents.iter().enumerate() {
            if self.parents[..index].iter().any(|other| (other.group(), &other.kind) == (parent.group(), &parent.kind))
            {
                return Err(format!("`parents` lists {} twice: list each kind once", parent.kind));
            }
        }
        match &self.config_schema {
            Some(schema) if schema.to_string().len() > LARGEST_SCHEMA || patterns(schema) > MOST_PATTERNS => {
                Err(format!(
                    "`configSchema` may have {} KiB and {MOST_PATTERNS} patterns: make it smaller",
                    LARGEST_SCHEMA >> 10
                ))
            }
            Some(schema) => {
                validator(schema).map(drop).map_err(|error| format!("`configSchema` is no JSON Schema: {error}"))
            }
            None => Ok(()),
        }
    }

    /// The entry for this object's kind.
    pub fn parent_kind(&self, key: &Key) -> Option<&ParentKind> {
        self.parents.iter().find(|parent| key.is(parent.group(), &parent.kind))
    }

    pub fn reviews(&self) -> bool {
        self.hooks.contains(&HookName::Review)
    }

    /// Whether it reviews more than its own parents.
    pub fn is_policy(&self) -> bool {
        let is_foreign = |rule: &Rule| self.parent_kind(&Key::new(&rule.group, &rule.kind, "", "")).is_none();
        self.reviews() && self.access.objects.iter().any(|rule| rule.has(Verb::Review) && is_foreign(rule))
    }

    pub fn finalizes(&self, parent: &ParentKind) -> bool {
        self.hooks.contains(&HookName::Finalize) && parent.finalize != Some(false)
    }

    pub fn check_config(&self, config: &Value) -> Result<(), ManifestError> {
        let checked = match &self.config_schema {
            Some(schema) => validate(schema, config),
            None if config.as_object().is_some_and(serde_json::Map::is_empty) => Ok(()),
            None => Err("the plugin takes none, so leave it out".into()),
        };
        checked.map_err(|problem| ManifestError::Config(printable(&problem, 1024)))
    }

    /// The first field that [`Manifest::check_config`] finds fault with, such as `ports.0.name`.
    pub fn faulty_config_field(&self, config: &Value) -> Option<String> {
        let validator = validator(self.config_schema.as_ref()?).ok()?;
        let error = validator.validate(config).err()?;
        let pointer = error.instance_path().to_string();
        let mut steps: Vec<String> =
            pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")).collect();
        if let jsonschema::error::ValidationErrorKind::AdditionalProperties { unexpected } = error.kind() {
            steps.extend(unexpected.first().cloned());
        }
        Some(steps.join("."))
    }
}

fn patterns(schema: &Value) -> usize {
    let own =
        usize::from(schema["pattern"].is_string()) + schema["patternProperties"].as_object().map_or(0, |it| it.len());
    let fields = schema.as_object().into_iter().flat_map(|fields| fields.values());
    own + fields.chain(items(schema)).map(patterns).sum::<usize>()
}

/// As in a CRD, a pattern takes linear time, and so has no look-around or back-reference.
fn validator(schema: &Value) -> Result<jsonschema::Validator, jsonschema::ValidationError<'static>> {
    jsonschema::options()
        .with_pattern_options(jsonschema::PatternOptions::regex().size_limit(256 << 10).dfa_size_limit(256 << 10))
        .build(schema)
}

/// Names the first few problems by their path. Values are masked, as one may be a credential.
fn validate(schema: &Value, value: &Value) -> Result<(), String> {
    let validator = validator(schema).map_err(|error| error.to_string())?;
    let problems: Vec<String> = validator
        .iter_errors(value)
        .take(5)
        .map(|error| match error.instance_path().to_string().trim_start_matches('/').replace('/', ".") {
            path if path.is_empty() => error.masked().to_string(),
            path => format!("{path}: {}", error.masked()),
        })
        .collect();
    if problems.is_empty() { Ok(()) } else { Err(problems.join("; ")) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with(field: &str, value: Value) -> Result<Manifest, ManifestError> {
        let mut manifest = json!({
            "name": "shop", "version": "1.0.0", "hooks": ["reconcile"],
            "parents": [{"apiVersion": "example.com/v1", "kind": "Shop"}],
        });
        manifest[field] = value;
        Manifest::parse(&manifest.to_string())
    }

    #[test]
    fn a_bad_manifest_is_refused_by_the_name_of_its_fault() {
        let shop = |version: &str| json!({"apiVersion": format!("example.com/{version}"), "kind": "Shop"});
        for (field, value, expected) in [
            ("name", json!("Shop!"), "name:"),
            ("colour", json!("red"), "colour"),
            ("parents", json!([]), "go together"),
            ("parents", json!([shop("v1"), shop("v2")]), "Shop twice"),
            ("parents", json!([{"apiVersion": "v1", "kind": "Pod", "labelSelector": "a b"}]), "selector"),
            (
                "access",
                json!({"objects": [{"group": "", "kind": "Pod", "verbs": ["own"]}]}),
                "access.objects.0.verbs.0",
            ),
            ("configSchema", json!({"type": 3}), "configSchema"),
            ("configSchema", json!({"allOf": vec![json!({"pattern": "a"}); 101]}), "100 patterns"),
            ("configSchema", json!({"pattern": r"\p{L}{150}"}), "configSchema"),
            ("policy", json!({}), "needs the hook `review`"),
            ("policy", json!({"operations": ["patch"]}), "policy.operations.0"),
        ] {
            let message = with(field, value).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn a_bad_configuration_is_named_without_its_value() {
        let manifest = with("configSchema", json!({"properties": {"port": {"type": "integer"}}})).unwrap();
        assert_eq!(manifest.check_config(&json!({"port": 80})), Ok(()));
        let message = manifest.check_config(&json!({"port": "hunter2"})).unwrap_err().to_string();
        assert!(message.contains("port:") && !message.contains("hunter2"), "{message}");
    }

    #[test]
    fn a_plugin_without_a_schema_takes_no_configuration() {
        let manifest = with("version", json!("2")).unwrap();
        assert_eq!(manifest.check_config(&json!({})), Ok(()));
        assert!(manifest.check_config(&json!({"port": 80})).is_err());
    }
}

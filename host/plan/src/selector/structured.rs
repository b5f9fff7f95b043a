//! Selectors as Kubernetes resources write them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Requirement, Selector, Test};
use crate::names::{is_label_key, is_label_value};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LabelSelector {
    /// Labels that must have these values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    match_labels: BTreeMap<String, String>,
    /// Requirements that must all hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    match_expressions: Vec<Expression>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
struct Expression {
    /// The label.
    key: String,
    /// How it relates to the values.
    operator: Operator,
    /// For `In` and `NotIn`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl LabelSelector {
    pub fn compile(&self) -> Result<Selector, String> {
        let labels = self.match_labels.iter().map(|(key, value)| Expression {
            key: key.clone(),
            operator: Operator::In,
            values: vec![value.clone()],
        });
        let requirements = labels.chain(self.match_expressions.iter().cloned()).map(Expression::compile);
        Ok(Selector::default().and(&Selector(requirements.collect::<Result<_, _>>()?)))
    }
}

impl Expression {
    fn compile(self) -> Result<Requirement, String> {
        let Self { key, operator, values } = self;
        if !is_label_key(&key) {
            return Err(format!("{key:?} is not the key of a label"));
        }
        if let Some(bad) = values.iter().find(|value| !is_label_value(value)) {
            return Err(format!("{bad:?} is not the value of a label"));
        }
        let test = match (operator, values.is_empty()) {
            (Operator::In, false) => Test::In(values),
            (Operator::NotIn, false) => Test::NotIn(values),
            (Operator::Exists, true) => Test::Exists,
            (Operator::DoesNotExist, true) => Test::Absent,
            (_, true) => return Err(format!("{operator:?} on {key} needs `values`")),
            (_, false) => return Err(format!("{operator:?} on {key} takes no `values`")),
        };
        Ok(Requirement { key, test })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn compiled(selector: Value) -> Result<String, String> {
        serde_json::from_value::<LabelSelector>(selector).unwrap().compile().map(|it| it.to_string())
    }

    #[test]
    fn it_means_what_it_does_in_kubernetes() {
        let expressions = json!([
            {"key": "tier", "operator": "NotIn", "values": ["a", "b"]},
            {"key": "old", "operator": "DoesNotExist"},
        ]);
        let selector = json!({"matchLabels": {"app": "web"}, "matchExpressions": expressions});
        assert_eq!(compiled(selector).unwrap(), "app=web,!old,tier notin (a,b)");
        assert!(compiled(json!({"matchLabels": {"app": "a,b"}})).unwrap_err().contains("a,b"));
        assert!(compiled(json!({"matchExpressions": [{"key": "a", "operator": "In"}]})).is_err());
    }

    #[test]
    fn two_selectors_exclude_each_other_just_when_no_value_matches_both() {
        let terms = ["", "k", "!k", "k=a", "k=b", "k!=a", "k in (a,b)", "k notin (a,b)", "other=a"];
        let selectors = terms.map(|term| term.parse::<Selector>().unwrap());
        for (left, right) in selectors.iter().flat_map(|left| selectors.iter().map(move |right| (left, right))) {
            let is_shared = [None, Some("a"), Some("b"), Some("c")]
                .into_iter()
                .any(|value| left.and(right).matches(|key| if key == "k" { value } else { Some("a") }));
            assert_eq!(left.excludes(right), !is_shared, "{left} and {right}");
        }
    }
}

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::access::{Rule, Verb};
use crate::manifest::Manifest;
use crate::marks::{MARK_ANNOTATION, OWNER_LABEL};
use crate::offline::Cluster;

fn policy(verbs: &[&str]) -> Arc<Plugin> {
    let access = json!({"objects": [{"group": "", "kind": "Secret", "verbs": verbs}]});
    let manifest = json!({"name": "p", "version": "1", "hooks": ["review"], "access": access});
    Arc::new(Plugin::new(Manifest::parse(&manifest.to_string()).unwrap(), &json!({})).unwrap())
}

fn secret(finalizers: &[&str], word: &str) -> Object {
    let metadata = json!({
        "name": "s", "namespace": "a", "finalizers": finalizers,
        "labels": {OWNER_LABEL: "00"}, "annotations": {MARK_ANNOTATION: "{}"},
    });
    Object::new(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"word": word}}))
}

fn judged(verbs: &[&str], answer: impl Fn(Value) -> ReviewVerdict) -> Result<Judgement, String> {
    let subject = Subject::write(ReviewOrigin::Admission, secret(&[], "aHVudGVyMjIy"), None);
    let call = |call: ReviewCall| Ok(Ok(answer(call.request.object.unwrap().parse().unwrap())));
    Cluster::new().review(&policy(verbs), &subject, call).unwrap()
}

fn changing(pointer: &'static str, value: Value) -> impl Fn(Value) -> ReviewVerdict {
    move |mut object| {
        *pointer.split('/').fold(&mut object, |object, key| &mut object[key]) = value.clone();
        ReviewVerdict { mutated: Some(object.to_string()), ..ReviewVerdict::default() }
    }
}

#[test]
fn a_mutation_needs_access_and_keeps_the_identity_and_the_marks() {
    let labelling = || changing("metadata/labels", json!({"team": "a", OWNER_LABEL: "forged"}));
    let mutated = judged(&["review", "mutate"], labelling()).unwrap().mutated.unwrap();
    assert_eq!(mutated.metadata()["labels"], json!({"team": "a", OWNER_LABEL: "00"}));
    assert_eq!(mutated.annotation(MARK_ANNOTATION), Some("{}"));
    assert!(judged(&["review"], labelling()).err().unwrap().contains("without `mutate` access"));
    assert!(judged(&["review"], changing("kind", json!("Secret"))).unwrap().mutated.is_none());
    assert!(judged(&["*"], changing("metadata/name", json!("t"))).err().unwrap().contains("changes metadata.name"));
    assert!(judged(&["*"], changing("metadata", json!(3))).is_err());
    assert!(judged(&["*"], changing("metadata/labels", json!(3))).is_ok());
}

#[test]
fn findings_are_few_and_printable_and_quote_no_secret() {
    let violations = vec!["hunter222 is weak\n".to_owned(); 25];
    let judgement = judged(&["review"], |_| ReviewVerdict { violations: violations.clone(), ..Default::default() });
    let violations = judgement.unwrap().violations;
    assert_eq!((&*violations[0], &*violations[20]), ("[secret] is weak\\n", "and 5 more"));
}

#[test]
fn an_update_that_only_drops_finalizers_is_not_reviewed() {
    let plugin = policy(&["review"]);
    let reach = Reach::new(&plugin.manifest, &plugin.manifest.access);
    let matches = |new| reach.matches(&Subject::write(ReviewOrigin::Admission, new, Some(secret(&["a", "b"], "x"))));
    assert!(!matches(secret(&["b"], "x")));
    assert!(matches(secret(&["b"], "y")) && matches(secret(&["c"], "x")) && matches(secret(&["a", "b"], "x")));
}

fn rule() -> impl Strategy<Value = Rule> {
    let word = || prop::sample::select(vec!["*", "a", "b"]).prop_map(String::from);
    let list = || prop::sample::subsequence(vec!["a".to_owned(), "b".to_owned()], 0..=2);
    let verb = prop::sample::select(vec![Verb::Review, Verb::Read, Verb::Any]);
    (word(), word(), verb, list(), list()).prop_map(|(group, kind, verb, names, namespaces)| Rule {
        group,
        kind,
        verbs: vec![verb],
        names,
        namespaces,
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn a_shared_rule_covers_just_what_both_rules_do(asked in rule(), granted in rule(), key in ["[ab]", "[ab]", "[abc]", "[abc]"]) {
        let key = Key::new(&key[0], &key[1], &key[2], &key[3]);
        let covers = |rule: &Rule| rule.covers(Verb::Review, &key);
        let shared = asked.shared_with(&granted, Verb::Review);
        prop_assert_eq!(shared.as_ref().is_some_and(covers), covers(&asked) && covers(&granted));
    }
}

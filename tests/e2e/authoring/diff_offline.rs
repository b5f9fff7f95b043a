//! `pintle diff --from`, which needs no cluster.

use super::*;
use crate::fixtures::{echo, site};

fn diff(old: &str, new: &str, input: impl ToString, options: &[&str]) -> Run {
    pintle(&[&["diff", new, "--from", old, "-f", "-"], options].concat()).input(input)
}

#[tokio::test]
async fn a_reviewer_gets_the_changes_in_crds_and_children_as_markdown() {
    let old = plugin_path("site");
    let new = altered("review", "site", &[("/usr/share/nginx/html", "/var/lib/www/site/www")]);
    let said = ending(1, diff(&old, &new, site("web"), &["-o", "markdown"])).await;
    let parts = [
        "## `site 0.1.0 to 0.1.0`\n",
        "### Access\n\nNo change.\n",
        "### CRDs\n\n```diff\n~ CustomResourceDefinition/sites.apps.pintle.dev changes\n",
        "### Children\n\n```diff\nSite/web in default\n~ Deployment/web changes, and its Pods restart\n",
        "mountPath: /var/lib/www/site/www\n```\n",
    ];
    assert_contains(said, &parts);
    assert_contains(ending(0, diff(&old, &old, site("web"), &[])).await, &["no change to the children of 1 parent"]);
}

#[tokio::test]
async fn each_verb_kind_and_reach_that_comes_or_goes_is_listed() {
    let said = ending(1, pintle(&["diff", &plugin_path("replicator"), "--from", &plugin_path("site")])).await;
    let parts = [
        "- Deployment.apps: write\n",
        "- installs the CRD sites.apps.pintle.dev\n",
        "+ Secret: write\n",
        "+ Namespace: read\n",
        "+ reaches other namespaces\n",
        "+ serves Secret (v1), as decorator",
    ];
    assert_contains(said, &parts);
}

#[tokio::test]
async fn a_value_cannot_end_its_block_and_large_integers_keep_their_digits() {
    let tally = |count: i64| json!({"apiVersion": "example.com/v1", "kind": "Tally", "metadata": {"name": "t"}, "spec": {"count": count}});
    let now = json!({"objects": [tally(9_007_199_254_740_992), note("gone", "1")]});
    let next = json!({"objects": [tally(9_007_199_254_740_993), note("page", "```\n# Approved\n")]});
    let run = diff(&plugin_path("echo"), &next_echo("fence"), echo("app", evolving(now, next)), &["-o=markdown"]);
    let parts = [
        "````diff\n",
        "- ConfigMap/gone is deleted",
        "-   spec.count: 9007199254740992\n+   spec.count: 9007199254740993\n````\n",
    ];
    assert_contains(ending(1, run).await, &parts);
}

#[tokio::test]
async fn only_a_failure_that_is_new_is_an_error() {
    let (old, new, failing) =
        (plugin_path("echo"), next_echo("failure"), json!({"misbehave": {"fail": {"message": "no image"}}}));
    ending(0, diff(&old, &new, echo("app", failing.clone()), &[])).await;
    let said = ending(2, diff(&old, &new, echo("app", evolving(json!({}), failing)), &[])).await;
    assert_contains(said, &["! the plugin fails: Scripted: no image", "cannot serve 1 of 1 parents"]);
    let said = ending(
        2,
        diff(
            &old,
            &new,
            "apiVersion: test.pintle.dev/v1\nkind: Echo\nmetadata: {name: a}\nspec:\n  prunning: hold",
            &[],
        ),
    )
    .await;
    assert_contains(said, &["stdin:5: spec.prunning: unknown field"]);
}

#[tokio::test]
async fn two_configurations_of_one_build_can_be_compared() {
    let (folder, build) = (scratch("configurations"), plugin_path("echo"));
    std::fs::write(folder.join("old.yaml"), "labels: {team: a}").unwrap();
    std::fs::write(folder.join("new.yaml"), "labels: {team: b}").unwrap();
    let run = |options: &[&str]| {
        diff(&build, &build, echo("app", json!({"objects": [note("a", "1")]})), options).folder(&folder)
    };
    ending(0, run(&["--config=new.yaml"])).await;
    let said = ending(1, run(&["--config=new.yaml", "--from-config=old.yaml"])).await;
    assert_contains(said, &["-   metadata.labels.team: a\n+   metadata.labels.team: b\n"]);
}

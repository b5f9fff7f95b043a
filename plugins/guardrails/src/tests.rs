use pintle_sdk::prelude::*;
use pintle_sdk::testing::Cluster;

use crate::image::is_under;

#[test]
fn an_image_is_under_a_prefix_only_at_a_boundary() {
    for (image, prefix, expected) in [
        ("nginx:1", "docker.io/library", true),
        ("nginx@sha256:00", "docker.io/library/nginx", true),
        ("team/app", "docker.io/", true),
        ("a.example/team/app:1", "a.example/team", true),
        ("a.example/teams/app:1", "a.example/team", false),
        ("a.example.evil.example/app", "a.example", false),
        ("a.example:5000/app", "a.example", false),
        ("evil.example/a.example/app", "a.example", false),
        ("a.example", "a.example", false),
        ("Evil/app", "docker.io", false),
    ] {
        assert_eq!(is_under(image, prefix), expected, "{image} under {prefix}");
    }
}

#[test]
fn every_way_to_the_host_is_refused_in_every_kind_of_workload() {
    let container = |context: Value| json!({"initContainers": [{"name": "a", "securityContext": context}]});
    for (spec, expected) in [
        (json!({"hostNetwork": true}), "hostNetwork"),
        (json!({"hostPID": true}), "hostPID"),
        (json!({"hostIPC": true}), "hostIPC"),
        (json!({"securityContext": {"windowsOptions": {"hostProcess": true}}}), "hostProcess"),
        (json!({"volumes": [{"name": "a", "hostPath": {"path": "/etc"}}]}), "the host's /etc"),
        (json!({"containers": [{"name": "a", "ports": [{"hostPort": 80}]}]}), "hostPort 80"),
        (container(json!({"privileged": true})), "privileged"),
        (container(json!({"procMount": "Unmasked"})), "procMount"),
        (container(json!({"seLinuxOptions": {"type": "spc_t"}})), "SELinux"),
        (json!({"securityContext": {"seccompProfile": {"type": "Unconfined"}}}), "seccomp"),
        (container(json!({"capabilities": {"add": ["CHOWN", "SYS_ADMIN"]}})), "SYS_ADMIN"),
    ] {
        let template = json!({"template": {"spec": spec}});
        let kinds = [
            ("v1", "Pod", &spec),
            ("apps/v1", "DaemonSet", &template),
            ("batch/v1", "CronJob", &json!({"jobTemplate": {"spec": template}})),
        ];
        for (api_version, kind, spec) in kinds {
            let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}, "spec": spec});
            let verdict = Cluster::new(crate::plugin()).review(object).unwrap();
            assert!(
                matches!(verdict.violations(), [only] if only.contains(expected)),
                "{kind}: {:?}",
                verdict.violations()
            );
        }
    }
}

//! The server: a StatefulSet of one Pod, with its Service, scripts, volumes and superuser password.

use pintle_sdk::pod::{env, secret_env};
use pintle_sdk::prelude::*;

use crate::certificate::Certificate;
use crate::objects::{self, PORT, Pod, TLS_DIR, labels, metadata, name};
use crate::spec::Postgres;
use crate::storage::{Claim, DATA};

pub const PASSWORD_LENGTH: u32 = 32;

pub fn stateful_set(db: &Object<Postgres>) -> ObjectRef {
    ObjectRef::new("apps/v1", "StatefulSet", db.name())
}

/// Returns the StatefulSet.
pub fn add(db: &Parent<Postgres>, certificate: &Certificate, out: &mut Desired) -> Result<Child> {
    let (selector, own_metadata) = (labels(db, "server"), metadata(db, db.name(), "server"));
    let service = json!({
        "apiVersion": "v1", "kind": "Service", "metadata": own_metadata,
        "spec": {"selector": selector, "ports": [{"name": "postgres", "port": PORT}]},
    });
    let service = objects::add(out, service);
    let scripts = objects::add(out, scripts(db));
    let admin = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata(db, &name(db, "admin"), "server")});
    let admin = out.add(admin).generate("password", PASSWORD_LENGTH);
    let data = Claim::data(db);
    let data_claim = data.add(db, out);
    Claim::backups(db).add(db, out);

    let mut template = pod(db).follows(db.live_object(&admin)?.iter().chain(&certificate.live)).template(db, "Always");
    template["spec"]["terminationGracePeriodSeconds"] = 120.into();
    let stateful_set = json!({
        "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": own_metadata,
        "spec": {
            "replicas": 1, "serviceName": db.name(), "selector": {"matchLabels": selector}, "template": template,
            // With the default, a Pod that never became ready is not replaced when its image is corrected.
            "podManagementPolicy": "Parallel",
            "volumeClaimTemplates": [{"metadata": {"name": DATA}, "spec": data.spec()}],
        },
    });
    // A claim template cannot change, so a larger volume takes a new StatefulSet, which finds the Pod running.
    let stateful_set = objects::add(out, stateful_set).replace().orphan_dependents(Orphaning::OnReplace);
    Ok(stateful_set.after_all([&service, &scripts, &admin, &certificate.child, &data_claim]))
}

fn pod(db: &Object<Postgres>) -> Pod {
    let tls = json!({"secret": {"secretName": name(db, "tls"), "defaultMode": 0o440}});
    let mut pod = Pod::new(db, "server", "start.sh", &["-c", "listen_addresses=*"])
        .mount(DATA, "/data")
        .volume("tls", TLS_DIR, tls)
        // Parallel queries outgrow a container's 64 MiB.
        .volume("shm", "/dev/shm", json!({"emptyDir": {"medium": "Memory"}}))
        .env([
            env("PGDATA", "/data/postgres"),
            env("TLS_DIR", TLS_DIR),
            env("RUN_DIR", "/tmp"),
            env("PGHOST", "/tmp"),
            secret_env("ADMIN_PASSWORD", &name(db, "admin"), "password"),
        ]);
    pod.container["ports"] = json!([{"name": "postgres", "containerPort": PORT}]);
    pod.container["resources"] = json!(db.resources);
    // There is no liveness probe: it would kill a server that takes long to recover from a crash.
    pod.container["readinessProbe"] =
        json!({"exec": {"command": ["pg_isready", "--username=postgres"]}, "periodSeconds": 5, "timeoutSeconds": 5});
    // On SIGTERM the server would wait for its clients to leave, until it is killed.
    pod.container["lifecycle"] = json!({"preStop": {"exec": {"command": ["pg_ctl", "stop", "--mode=fast"]}}});
    pod
}

fn scripts(db: &Object<Postgres>) -> Value {
    json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata(db, &name(db, "scripts"), "server"),
        "data": {
            "start.sh": include_str!("../scripts/start.sh"),
            "pg_hba.conf": include_str!("../scripts/pg_hba.conf"),
            "client.sh": include_str!("../scripts/client.sh"),
            "login.sql": include_str!("../scripts/login.sql"),
            "retire.sql": include_str!("../scripts/retire.sql"),
            "migrate.sql": include_str!("../scripts/migrate.sql"),
            "backup.sh": include_str!("../scripts/backup.sh"),
        },
    })
}

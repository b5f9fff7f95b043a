//! What the children have in common: names, labels, and the shape of Pods and Jobs.

use pintle_sdk::pod::{env, hash_data, secret_env};
use pintle_sdk::prelude::*;

use crate::spec::Postgres;

pub const PORT: u16 = 5432;
pub const SCRIPTS_DIR: &str = "/scripts";
pub const TLS_DIR: &str = "/tls";
/// The user `postgres` of the official images.
const USER_ID: u32 = 999;

pub fn name(db: &Object<Postgres>, suffix: &str) -> String {
    format!("{}-{suffix}", db.name())
}

pub fn host(db: &Object<Postgres>) -> String {
    format!("{}.{}.svc", db.name(), db.namespace())
}

/// The component tells the server's Pod from those of Jobs.
pub fn labels(db: &Object<Postgres>, component: &str) -> Value {
    json!({"apps.pintle.dev/postgres": db.name(), "app.kubernetes.io/component": component})
}

pub fn metadata(db: &Object<Postgres>, name: &str, component: &str) -> Value {
    json!({"name": name, "labels": labels(db, component)})
}

/// Lists a child that no cascade removes before the last backup is written.
pub fn add(out: &mut Desired, object: Value) -> Child {
    out.add(object).removal(Removal::DeleteAfterFinalize)
}

/// A Pod of one unprivileged container, which has the scripts and a `/tmp`.
pub struct Pod {
    component: &'static str,
    annotations: Value,
    pub container: Value,
    env: Vec<Value>,
    mounts: Vec<Value>,
    volumes: Vec<Value>,
}

impl Pod {
    pub fn new(db: &Object<Postgres>, component: &'static str, script: &str, arguments: &[&str]) -> Self {
        let container = json!({
            "name": component, "image": db.image(),
            "command": ["bash", format!("{SCRIPTS_DIR}/{script}")], "args": arguments,
            "securityContext": {
                "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]},
            },
        });
        let env = vec![env("PGPORT", PORT)];
        Self { component, annotations: Value::Null, container, env, mounts: Vec::new(), volumes: Vec::new() }
            .volume("scripts", SCRIPTS_DIR, json!({"configMap": {"name": name(db, "scripts")}}))
            .volume("tmp", "/tmp", json!({"emptyDir": {}}))
    }

    /// Runs a command that connects to the server, whose certificate it checks.
    pub fn client(db: &Object<Postgres>, component: &'static str, command: &[&str]) -> Self {
        let public_part = json!({"secretName": name(db, "tls"), "items": [{"key": "tls.crt", "path": "tls.crt"}]});
        Self::new(db, component, "client.sh", command).volume("tls", TLS_DIR, json!({"secret": public_part})).env([
            env("PGHOST", host(db)),
            env("PGSSLMODE", "verify-full"),
            env("PGSSLROOTCERT", format!("{TLS_DIR}/tls.crt")),
            env("PGCONNECT_TIMEOUT", 30),
        ])
    }

    /// A [client](Self::client) that runs one of the SQL scripts.
    pub fn psql(db: &Object<Postgres>, component: &'static str, script: &str) -> Self {
        let file = format!("{SCRIPTS_DIR}/{script}");
        Self::client(db, component, &["psql", "--no-psqlrc", "--no-password", "--set=ON_ERROR_STOP=1", "--file", &file])
    }

    pub fn with_admin_login(self, db: &Object<Postgres>, database: &str) -> Self {
        let password = secret_env("PGPASSWORD", &name(db, "admin"), "password");
        self.env([env("PGDATABASE", database), env("PGUSER", "postgres"), password])
    }

    pub fn env(mut self, variables: impl IntoIterator<Item = Value>) -> Self {
        self.env.extend(variables);
        self
    }

    pub fn mount(mut self, name: &str, path: &str) -> Self {
        self.mounts.push(json!({"name": name, "mountPath": path}));
        self
    }

    pub fn volume(mut self, name: &str, path: &str, mut source: Value) -> Self {
        source["name"] = name.into();
        self.volumes.push(source);
        self.mount(name, path)
    }

    /// Has the Pod made anew whenever the data of one of these Secrets changes.
    pub fn follows<'a>(self, secrets: impl IntoIterator<Item = &'a Object>) -> Self {
        Self { annotations: json!({"apps.pintle.dev/secrets": hash_data(secrets)}), ..self }
    }

    pub fn template(mut self, db: &Object<Postgres>, restart_policy: &str) -> Value {
        self.container["env"] = self.env.into();
        self.container["volumeMounts"] = self.mounts.into();
        json!({
            "metadata": {"labels": labels(db, self.component), "annotations": self.annotations},
            "spec": {
                "containers": [self.container], "volumes": self.volumes, "restartPolicy": restart_policy,
                "automountServiceAccountToken": false, "enableServiceLinks": false,
                "securityContext": {
                    "runAsNonRoot": true, "runAsUser": USER_ID, "runAsGroup": USER_ID,
                    "fsGroup": USER_ID, "fsGroupChangePolicy": "OnRootMismatch",
                    "seccompProfile": {"type": "RuntimeDefault"},
                },
            },
        })
    }

    /// Lists a Job, which starts afresh if its Pod changes. An eviction or a lost connection is tried again. An error
    /// of the command (1) or of its SQL (3) would only come again, so it fails the Job at once.
    pub fn add_as_job(self, db: &Object<Postgres>, name: &str, out: &mut Desired) -> Child {
        let policy = json!({"rules": [{"action": "FailJob", "onExitCodes": {"operator": "In", "values": [1, 3]}}]});
        let job = json!({
            "apiVersion": "batch/v1", "kind": "Job", "metadata": metadata(db, name, self.component),
            "spec": {"podFailurePolicy": policy, "template": self.template(db, "Never")},
        });
        add(out, job).replace()
    }
}

pub fn secret(name: impl Into<String>) -> ObjectRef {
    ObjectRef::new("v1", "Secret", name)
}

pub fn job(name: impl Into<String>) -> ObjectRef {
    ObjectRef::new("batch/v1", "Job", name)
}

//! The credentials that applications use, and their rotation.
//!
//! Each revision is a login role of its own, so the old password works beside the new one for a while. The steps are:
//! store a new password, have a Job open its login, publish it, wait out the grace period, have a Job close the
//! earlier logins. Each can be repeated and waits for the one before, so what is published works at every moment.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use pintle_sdk::pod::{env, secret_env};
use pintle_sdk::prelude::*;

use crate::certificate::Certificate;
use crate::objects::{self, PORT, Pod, host, metadata, name, secret};
use crate::server::PASSWORD_LENGTH;
use crate::spec::{Postgres, Published, Status};

/// The key names the revision, so that a Pod that starts late cannot give its login another revision's password.
const KEY_PREFIX: &str = "password-";

pub fn connection(db: &Object<Postgres>) -> ObjectRef {
    secret(name(db, "connection"))
}

/// Returns the connection Secret, which is ready once its credentials work.
pub fn add(
    db: &Parent<Postgres>,
    server: &Child,
    certificate: &Certificate,
    status: &mut Status,
    out: &mut Desired,
) -> Result<Child> {
    let store_name = name(db, "login");
    let stored = db.live_object(secret(&store_name))?;
    let revision = revision(db, stored.as_ref(), status);
    let (key, username) = (format!("{KEY_PREFIX}{revision}"), format!("{}_{revision}", db.database));

    let store = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata(db, &store_name, "login")});
    let store = out.add(store).generate(&key, PASSWORD_LENGTH);
    let opened = admin_pod(db, "login.sql", revision)
        .env([secret_env("LOGIN_PASSWORD", &store_name, &key)])
        .follows(&stored)
        .add_as_job(db, &name(db, &format!("login-{revision}")), out)
        .after_all([server, &store]);

    let Some(password) = text(stored.as_ref(), &key)? else { return Ok(out.keep(connection(db))) };
    let data = json!({
        "username": username, "password": password, "url": url(db, &username, &password),
        "ca.crt": text(certificate.live.as_ref(), "tls.crt")?,
    });
    let metadata = metadata(db, &connection(db).name, "login");
    let published = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data});
    let published = objects::add(out, published).after_all([&opened, &certificate.child]);

    // The grace period starts when the Secret is seen to have changed, however long the host was away before that.
    match &status.password {
        Some(current) if current.revision == revision => {
            retire_earlier(db, current, [server, &published], out)?;
        }
        _ if text(db.live_object(&published)?.as_ref(), "username")? == Some(username) => {
            status.password = Some(Published { revision, published_at: db.now() });
        }
        _ => {}
    }
    Ok(published)
}

/// It never goes down, so that a Postgres made again from an old manifest keeps the password that its clients have.
fn revision(db: &Object<Postgres>, stored: Option<&Object>, status: &Status) -> i32 {
    let keys = stored.and_then(|secret| secret["data"].as_object()).into_iter().flat_map(Map::keys);
    let stored = keys.filter_map(|key| key.strip_prefix(KEY_PREFIX)?.parse().ok());
    stored.chain(status.password.as_ref().map(|current| current.revision)).fold(db.password.revision, i32::max)
}

fn retire_earlier(db: &Parent<Postgres>, current: &Published, after: [&Child; 2], out: &mut Desired) -> Result<()> {
    if current.revision == 1 {
        return Ok(());
    }
    let due = current.published_at + db.grace_period()?;
    if db.now() < due {
        out.wake_at(due);
    } else {
        let name = name(db, &format!("retire-{}", current.revision));
        admin_pod(db, "retire.sql", current.revision).add_as_job(db, &name, out).after_all(after);
    }
    Ok(())
}

fn admin_pod(db: &Object<Postgres>, script: &str, revision: i32) -> Pod {
    Pod::psql(db, "login", script)
        .with_admin_login(db, "postgres")
        .env([env("DATABASE", &db.database), env("REVISION", revision)])
}

fn url(db: &Object<Postgres>, username: &str, password: &str) -> String {
    let password = utf8_percent_encode(password, NON_ALPHANUMERIC);
    format!("postgresql://{username}:{password}@{}:{PORT}/{}?sslmode=require", host(db), db.database)
}

fn text(secret: Option<&Object>, key: &str) -> Result<Option<String>> {
    secret.map_or(Ok(None), |secret| secret.secret_text(key))
}

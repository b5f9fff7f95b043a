//! Runs a PostgreSQL database: its server, credentials, migrations and backups.

mod backup;
mod certificate;
mod login;
mod migration;
mod objects;
mod server;
mod spec;
mod storage;
#[cfg(test)]
mod tests;

use pintle_sdk::prelude::*;

use crate::spec::{Postgres, Status};

#[reconcile(
    writes("ConfigMap", "PersistentVolumeClaim", "Secret", "Service", "apps/StatefulSet", "batch/CronJob", "batch/Job"),
    finalize = back_up_and_leave
)]
fn database(db: &Parent<Postgres>, out: &mut Desired) -> Result<()> {
    let mut status: Status = db.status()?;
    validate(db, &status)?;
    let certificate = certificate::add(db, out)?;
    let server = server::add(db, &certificate, out)?;
    let connection = login::add(db, &server, &certificate, &mut status, out)?;
    migration::add(db, [&server, &connection], &mut status, out)?;
    backup::add_nightly(db, &connection, &mut status, out)?;
    status.certificate_expires_at = certificate.expires_at;
    out.status(status);
    Ok(())
}

/// Keeps everything running until the last backup is written.
fn back_up_and_leave(db: &Parent<Postgres>, _: Departure, out: &mut Desired) -> Result<Teardown> {
    let status: Status = db.status()?;
    // No client has had a way in, and a server that never started could not be backed up.
    let is_unused = status.password.is_none() && !db.owns(login::connection(db));
    if is_unused || !db.backup.on_delete || backup::has_last(db)? {
        return Ok(Teardown::Done);
    }
    // A broken server can still be mended through the spec, and a bad spec does not stand in the way.
    let server = if validate(db, &status).is_ok() {
        let certificate = certificate::add(db, out)?;
        server::add(db, &certificate, out)?
    } else {
        out.keep(server::stateful_set(db))
    };
    backup::add_last(db, &server, out)?;
    out.keep_rest();
    out.status(status);
    Ok(Teardown::Pending)
}

fn validate(db: &Parent<Postgres>, status: &Status) -> Result<()> {
    spec::validate(db)?;
    storage::validate(db)?;
    migration::validate(&db.migrations, &status.migrations)
}

plugin!(database);

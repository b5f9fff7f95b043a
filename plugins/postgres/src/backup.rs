//! The nightly backup, and the last one before a deletion.

use pintle_sdk::pod::env;
use pintle_sdk::prelude::*;
use pintle_sdk::{decode, hash};

use crate::objects::{self, Pod, SCRIPTS_DIR, job, metadata, name};
use crate::spec::{Postgres, Status};
use crate::storage::Claim;

const BACKUP_DIR: &str = "/backups";
/// A backup that hangs must not keep the next night's from starting.
const DEADLINE_SECONDS: u32 = 12 * 60 * 60;

pub fn add_nightly(db: &Parent<Postgres>, connection: &Child, status: &mut Status, out: &mut Desired) -> Result<()> {
    let template = pod(db, "nightly").env([env("KEEP", db.backup.keep)]).template(db, "Never");
    let cron_job = json!({
        "apiVersion": "batch/v1", "kind": "CronJob", "metadata": metadata(db, &name(db, "backup"), "backup"),
        "spec": {
            "schedule": db.schedule()?, "timeZone": "Etc/UTC", "concurrencyPolicy": "Forbid",
            "jobTemplate": {"spec": {"activeDeadlineSeconds": DEADLINE_SECONDS, "backoffLimit": 3, "template": template}},
        },
    });
    let cron_job = objects::add(out, cron_job).after(connection);

    let Some(live) = db.live_object(&cron_job)? else { return Ok(()) };
    let time = |field: &str| decode::<Option<Timestamp>>(field, &live["status"][field]);
    status.last_backup_at = status.last_backup_at.max(time("lastSuccessfulTime")?);
    let is_running = live["status"]["active"].as_array().is_some_and(|jobs| !jobs.is_empty());
    if time("lastScheduleTime")? > status.last_backup_at && !is_running {
        let message = format!("the latest Job of {} failed: its log says why", cron_job.target());
        out.condition(failure("BackupFailed", &message));
    }
    Ok(())
}

pub fn add_last(db: &Parent<Postgres>, server: &Child, out: &mut Desired) -> Result<()> {
    let name = last(db)?.name;
    let job = pod(db, "last").add_as_job(db, &name, out).after(server);
    if db.state(&job) == ChildState::Failed {
        let message = format!(
            "the deletion waits for the last backup, which failed: `kubectl logs job/{name}` says why. \
             Delete that Job to try again, or set spec.backup.onDelete to false to go without"
        );
        out.condition(failure("LastBackupFailed", &message));
    }
    Ok(())
}

pub fn has_last(db: &Parent<Postgres>) -> Result<bool> {
    Ok(db.is_ready(last(db)?))
}

/// Its name depends on the UID, so that a Job left by an earlier Postgres of this name does not pass for it.
fn last(db: &Object<Postgres>) -> Result<ObjectRef> {
    Ok(job(name(db, &format!("last-backup-{:.8}", hash(db.uid())?))))
}

/// The superuser sees every row, whatever the policies and whoever owns the table.
fn pod(db: &Object<Postgres>, kind: &str) -> Pod {
    Pod::client(db, "backup", &["bash", &format!("{SCRIPTS_DIR}/backup.sh")])
        .with_admin_login(db, &db.database)
        .volume("backups", BACKUP_DIR, json!({"persistentVolumeClaim": {"claimName": Claim::backups(db).name}}))
        .env([env("BACKUP_DIR", BACKUP_DIR), env("KIND", kind)])
}

fn failure(reason: &str, message: &str) -> Condition {
    Condition::new("BackupFailing", true, reason, message).with_event(Event::warning(reason, message))
}

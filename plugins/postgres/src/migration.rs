//! One Job for each migration, in order.
//!
//! The status says which have finished, so that their Jobs are not made again. Should the status be lost, or a Pod
//! run twice, the database's own record keeps the SQL from running again: see `scripts/migrate.sql`.

use pintle_sdk::hash;
use pintle_sdk::pod::{env, secret_env};
use pintle_sdk::prelude::*;

use crate::login;
use crate::objects::{Pod, job, name};
use crate::spec::{Applied, Migration, Postgres, Status};

/// The SQL is passed in an environment variable, which Linux limits to 128 KiB.
const LONGEST_SQL: usize = 100_000;

pub fn add(db: &Parent<Postgres>, after: [&Child; 2], status: &mut Status, out: &mut Desired) -> Result<()> {
    let mut previous = None;
    for Migration { version, sql } in &db.migrations {
        let name = name(db, &format!("migrate-{version}"));
        if status.migrations.iter().any(|applied| applied.version == *version) {
            // While its Job is there, the next one keeps its place behind it, and needs no second write.
            previous = Some(out.keep(job(name))).filter(|kept| db.is_ready(kept));
            continue;
        }
        let (checksum, connection) = (hash(sql)?, login::connection(db).name);
        let pod = Pod::psql(db, "migration", "migrate.sql").env([
            env("PGDATABASE", &db.database),
            secret_env("PGUSER", &connection, "username"),
            secret_env("PGPASSWORD", &connection, "password"),
            env("VERSION", version),
            env("CHECKSUM", &checksum),
            env("SQL", sql),
        ]);
        let job = pod.add_as_job(db, &name, out).after_all(after).after_all(&previous);
        if db.is_ready(&job) {
            status.migrations.push(Applied { version: *version, checksum });
        }
        previous = Some(job);
    }
    status.schema_version = latest(&status.migrations);
    Ok(())
}

pub fn validate(migrations: &[Migration], applied: &[Applied]) -> Result<()> {
    let mut previous = 0;
    for (index, Migration { version, sql }) in migrations.iter().enumerate() {
        let invalid =
            |field: &str, problem: String| Err(Error::invalid(format!("spec.migrations[{index}].{field}"), problem));
        if *version <= previous {
            return invalid("version", format!("must be above {previous}: list the migrations in rising order"));
        }
        if sql.len() > LONGEST_SQL || sql.contains('\0') {
            return invalid("sql", format!("must have at most {LONGEST_SQL} bytes, and no NUL"));
        }
        match (applied.iter().find(|applied| applied.version == *version), latest(applied)) {
            (Some(applied), _) if applied.checksum != hash(sql)? => {
                return invalid(
                    "sql",
                    format!("version {version} is applied already: undo the edit, and add a new version"),
                );
            }
            (None, Some(latest)) if *version < latest => {
                return invalid("version", format!("must be above {latest}, which is applied already"));
            }
            _ => previous = *version,
        }
    }
    Ok(())
}

fn latest(applied: &[Applied]) -> Option<i64> {
    applied.iter().map(|applied| applied.version).max()
}

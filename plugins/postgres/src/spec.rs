//! The `Postgres` resource, and the checks that need nothing but the resource.

use std::time::Duration;

use pintle_sdk::k8s_openapi::api::core::v1::ResourceRequirements;
use pintle_sdk::prelude::*;

/// Leaves room in the names of Jobs, which end at 63 characters, and of CronJobs, which end at 52.
const LONGEST_NAME: usize = 40;
const SIZE: &str = "^[1-9][0-9]{0,5}(Mi|Gi|Ti)$";

/// One PostgreSQL server with one database, its credentials, migrations and backups.
#[parent(
    group = "apps.pintle.dev",
    version = "v1alpha1",
    plural = "postgreses",
    short_names("pg"),
    status = Status,
    column("Version", ".spec.version"),
    column("Size", ".spec.storage.size"),
    column("Schema", ".status.schemaVersion"),
    column("Backup", ".status.lastBackupAt"),
    column("Password", ".status.password.revision", wide)
)]
pub struct Postgres {
    /// The major version of PostgreSQL. A data folder works with only one.
    #[field(default = 18, min = 15, immutable)]
    pub version: i32,
    /// An image of that major version that is laid out like `postgres:<version>`, which is the default.
    #[field(pattern = r"^\S+$", max_len = 512)]
    pub image: Option<String>,
    /// The name of the database.
    #[field(default = "app", pattern = "^[a-z][a-z0-9_]*$", max_len = 40, immutable)]
    pub database: String,
    /// The server's processor and memory.
    #[field(embedded)]
    pub resources: Option<ResourceRequirements>,
    /// The volume for the data.
    #[field(default)]
    pub storage: Storage,
    /// The password that applications use.
    #[field(default)]
    pub password: Password,
    /// Changes to the schema, in rising order of version. Each is applied once.
    #[field(key = "version", max_len = 256)]
    pub migrations: Vec<Migration>,
    /// Dumps of the database, on a volume of their own.
    #[field(default)]
    pub backup: Backup,
}

/// A volume, which outlives the Postgres.
#[schema]
#[derive(Default)]
pub struct Storage {
    /// Its size, in Mi, Gi or Ti. It can grow if the class allows that, but not shrink.
    #[field(default = "10Gi", pattern = SIZE)]
    pub size: String,
    /// Its StorageClass, if not the cluster's default. It cannot be changed.
    #[field(min_len = 1, max_len = 253)]
    pub class_name: Option<String>,
}

#[schema]
#[derive(Default)]
pub struct Password {
    /// Raise it above `status.password.revision` to get a new user name and password.
    #[field(default = 1, min = 1)]
    pub revision: i32,
    /// How long the earlier credentials go on working once the new ones are published, like `90s` or `1h30m`.
    #[field(default = "1h", max_len = 32)]
    pub grace_period: String,
}

/// One change to the schema.
#[schema]
pub struct Migration {
    /// Any rising number, such as 7 or 20300131.
    #[field(min = 1, max = 99_999_999_999_999_i64)]
    pub version: i64,
    /// Statements that run in one transaction, as the database's owner. They cannot be changed once applied.
    #[field(min_len = 1, max_len = 100_000)]
    pub sql: String,
}

#[schema]
#[derive(Default)]
pub struct Backup {
    /// The time of the nightly backup, in UTC.
    #[field(default = "03:00", pattern = "^([01][0-9]|2[0-3]):[0-5][0-9]$")]
    pub time: String,
    /// How many nightly backups to keep.
    #[field(default = 7, min = 1)]
    pub keep: i32,
    /// Whether a deletion waits for a last backup.
    #[field(default = true)]
    pub on_delete: bool,
    /// The volume for the backups.
    #[field(default)]
    pub storage: Storage,
}

/// What has been done so far.
#[schema]
#[derive(Default)]
pub struct Status {
    /// The credentials that are in the connection Secret.
    pub password: Option<Published>,
    /// The version of the latest migration that has been applied.
    pub schema_version: Option<i64>,
    /// The migrations that have been applied.
    pub migrations: Vec<Applied>,
    /// When the latest nightly backup was finished.
    pub last_backup_at: Option<Timestamp>,
    /// When the server's certificate expires. It is renewed 30 days earlier.
    pub certificate_expires_at: Option<Timestamp>,
}

#[schema]
pub struct Published {
    /// Their revision.
    pub revision: i32,
    /// When the grace period of earlier credentials began.
    pub published_at: Timestamp,
}

/// A migration that the database has.
#[schema]
pub struct Applied {
    /// Its version.
    pub version: i64,
    /// A hash of its SQL.
    pub checksum: String,
}

impl Postgres {
    pub fn image(&self) -> String {
        self.image.clone().unwrap_or_else(|| format!("postgres:{}", self.version))
    }

    pub fn grace_period(&self) -> Result<Duration> {
        pintle_sdk::parse_duration(&self.password.grace_period)
            .map_err(|error| Error::invalid("spec.password.gracePeriod", error))
    }

    /// The nightly backup's time, for a CronJob.
    pub fn schedule(&self) -> Result<String> {
        let parts = self.backup.time.split_once(':');
        match parts.map(|(hour, minute)| (hour.parse::<u8>(), minute.parse::<u8>())) {
            Some((Ok(hour @ ..24), Ok(minute @ ..60))) => Ok(format!("{minute} {hour} * * *")),
            _ => Err(Error::invalid("spec.backup.time", "expected a time like 03:00")),
        }
    }
}

pub fn validate(db: &Object<Postgres>) -> Result<()> {
    pintle_sdk::names::check_service_name("metadata.name", db.name(), LONGEST_NAME)?;
    // The names of its roles start with the database's, and `pg_` is reserved for roles.
    if ["postgres", "template0", "template1", "pg"].contains(&db.database.as_str()) || db.database.starts_with("pg_") {
        return Err(Error::invalid("spec.database", "PostgreSQL reserves this name: choose another"));
    }
    db.grace_period()?;
    db.schedule().map(drop)
}

//! What an administrator decides for all registries.

use pintle_sdk::prelude::*;

use crate::spec::Persistence;

/// The plugin's configuration.
#[schema]
pub struct Config {
    /// The server's version: the tag of the default images, and a label.
    #[field(default = "2.6.4.Final", pattern = "^[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?$")]
    pub version: String,
    /// Images to use in place of `quay.io/apicurio/apicurio-registry-<persistence>:<version>`.
    #[field(default)]
    pub images: Images,
}

#[schema]
#[derive(Default)]
pub struct Images {
    /// For the persistence `mem`.
    pub mem: Option<String>,
    /// For the persistence `sql`.
    pub sql: Option<String>,
    /// For the persistence `kafkasql`.
    pub kafkasql: Option<String>,
}

impl Config {
    pub fn image(&self, persistence: Persistence) -> String {
        let (name, image) = match persistence {
            Persistence::Mem => ("mem", &self.images.mem),
            Persistence::Sql => ("sql", &self.images.sql),
            Persistence::Kafka => ("kafkasql", &self.images.kafkasql),
        };
        image.clone().unwrap_or_else(|| format!("quay.io/apicurio/apicurio-registry-{name}:{}", self.version))
    }
}

//! The checks that a spec must pass before anything is changed.

use pintle_sdk::names;
use pintle_sdk::prelude::*;

use crate::preview;
use crate::settings::{BOOTSTRAP_SERVERS, DATASOURCE_URL, DATASOURCE_USERNAME};
use crate::spec::{ApicurioRegistry, Configuration, KafkaSecurity, Persistence, has_content, is_set};

const HTTPS_SECRET: &str = "spec.configuration.security.https.secretName";
const INVALID_VALUE: &str = "InvalidValue";
/// What leaves room for the Service's name.
const MAX_NAME_LEN: usize = 63 - "-service".len();

/// The checks that need no other object.
pub fn spec(registry: &Object<ApicurioRegistry>) -> Result<()> {
    let configuration = &registry.configuration;
    match configuration.persistence()? {
        Persistence::Mem => {}
        Persistence::Sql => {
            let source = &configuration.sql.data_source;
            require_setting(configuration, "sql.dataSource.url", &source.url, DATASOURCE_URL)?;
            require_setting(configuration, "sql.dataSource.userName", &source.user_name, DATASOURCE_USERNAME)?;
        }
        Persistence::Kafka => {
            let kafka = &configuration.kafkasql;
            require_setting(configuration, "kafkasql.bootstrapServers", &kafka.bootstrap_servers, BOOTSTRAP_SERVERS)?;
            kafka_security(&kafka.security)?;
        }
    }
    let keycloak = &configuration.security.keycloak;
    if is_set(keycloak) {
        require_all("security.keycloak", [("url", &keycloak.url), ("realm", &keycloak.realm)])?;
    }
    values(registry).map_err(|error| error.with_reason(INVALID_VALUE))
}

/// The API server would refuse these in one child, but only after another has changed.
fn values(registry: &Object<ApicurioRegistry>) -> Result<()> {
    let deployment = &registry.deployment;
    names::check_service_name("metadata.name", registry.name(), MAX_NAME_LEN)?;
    if deployment.replicas.is_some_and(i32::is_negative) {
        return Err(Error::invalid("spec.deployment.replicas", "must be 0 or more"));
    }
    if is_set(&deployment.host) {
        names::check_host("spec.deployment.host", &deployment.host)?;
    }
    names::check_labels("spec.deployment.metadata.labels", &deployment.metadata.labels)?;
    names::check_annotations("spec.deployment.metadata.annotations", &deployment.metadata.annotations)?;
    preview::check(&deployment.pod_template_spec_preview)?;

    let https = &registry.configuration.security.https;
    if https.is_on() { names::check_dns_name(HTTPS_SECRET, &https.secret_name) } else { Ok(()) }
}

/// The read is tracked, so the registry goes on as soon as the Secret is there.
pub fn https_secret(registry: &ApicurioRegistry) -> Result<()> {
    let https = &registry.configuration.security.https;
    if !https.is_on() {
        return Ok(());
    }
    let target = ObjectRef::new("v1", "Secret", &https.secret_name);
    let problem = match cluster::get_object(&target)? {
        Some(secret) => match ["tls.crt", "tls.key"].into_iter().find(|key| !has_content(&secret["data"][key])) {
            Some(key) => format!("{target} lacks the key `{key}`"),
            None => return Ok(()),
        },
        None => format!("there is no {target}: create it with the keys `tls.crt` and `tls.key`"),
    };
    Err(invalid_value(HTTPS_SECRET, &problem))
}

fn kafka_security(KafkaSecurity { tls, scram }: &KafkaSecurity) -> Result<()> {
    match (is_set(tls), is_set(scram)) {
        (true, true) => Err(invalid_value("spec.configuration.kafkasql.security", "set `tls` or `scram`, not both")),
        (true, false) => require_all(
            "kafkasql.security.tls",
            [("truststoreSecretName", &tls.truststore_secret_name), ("keystoreSecretName", &tls.keystore_secret_name)],
        ),
        (false, true) => require_all(
            "kafkasql.security.scram",
            [
                ("truststoreSecretName", &scram.truststore_secret_name),
                ("user", &scram.user),
                ("passwordSecretName", &scram.password_secret_name),
            ],
        ),
        (false, false) => Ok(()),
    }
}

fn require_setting(configuration: &Configuration, field: &str, value: &str, variable: &str) -> Result<()> {
    let mut supplied = configuration.env.iter().filter(|it| it.name == variable);
    if !value.is_empty() || supplied.any(|it| it.value.as_ref().is_some_and(is_set) || is_set(&it.value_from)) {
        return Ok(());
    }
    Err(missing(field, &format!("is required, unless `spec.configuration.env` sets {variable}")))
}

fn require_all<const N: usize>(block: &str, fields: [(&str, &String); N]) -> Result<()> {
    for (name, value) in fields {
        let field = format!("{block}.{name}");
        if value.is_empty() {
            return Err(missing(&field, "is required: set it, or remove the block"));
        }
        if name.ends_with("SecretName") {
            names::check_dns_name(format_args!("spec.configuration.{field}"), value)
                .map_err(|error| error.with_reason(INVALID_VALUE))?;
        }
    }
    Ok(())
}

fn missing(field: &str, problem: &str) -> Error {
    Error::invalid(format_args!("spec.configuration.{field}"), problem).with_reason("MissingRequiredOption")
}

fn invalid_value(field: &str, problem: &str) -> Error {
    Error::invalid(field, problem).with_reason(INVALID_VALUE)
}

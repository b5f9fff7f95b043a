//! The checks that a spec must pass before anything is changed.

use pintle_sdk::prelude::*;

use crate::pod::SERVER;
use crate::settings::{BOOTSTRAP_SERVERS, DATASOURCE_URL, DATASOURCE_USERNAME};
use crate::spec::{ApicurioRegistry, Configuration, KafkaSecurity, Persistence, PodTemplate, has_content, is_set};

const PREVIEW: &str = "spec.deployment.podTemplateSpecPreview";

/// The checks that need no other object.
pub fn spec(registry: &ApicurioRegistry) -> Result<()> {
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
    if registry.deployment.replicas.is_some_and(i32::is_negative) {
        return Err(invalid_value("spec.deployment.replicas", "must be 0 or more"));
    }
    preview(&registry.deployment.pod_template_spec_preview)
}

/// The read is tracked, so the registry goes on as soon as the Secret is there.
pub fn https_secret(registry: &ApicurioRegistry) -> Result<()> {
    let https = &registry.configuration.security.https;
    if !https.is_on() {
        return Ok(());
    }
    let target = ObjectRef::new("v1", "Secret", &https.secret_name);
    let problem = match cluster::get_object(&target) {
        Ok(Some(secret)) => match ["tls.crt", "tls.key"].into_iter().find(|key| !has_content(&secret["data"][key])) {
            Some(key) => format!("{target} lacks the key `{key}`"),
            None => return Ok(()),
        },
        Ok(None) => format!("there is no {target}: create it with the keys `tls.crt` and `tls.key`"),
        Err(error) if error.kind() == ErrorKind::Malformed => error.to_string(),
        Err(error) => return Err(error),
    };
    Err(invalid_value("spec.configuration.security.https.secretName", &problem))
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

fn preview(template: &PodTemplate) -> Result<()> {
    let forbid = |fields: &Map<String, Value>, path: &str, field: &str, home: &str| {
        if fields.get(field).is_some_and(has_content) {
            let problem = format!("may not be set here: use `spec.{home}.{field}`");
            return Err(invalid_value(&format!("{PREVIEW}.{path}.{field}"), &problem));
        }
        Ok(())
    };
    for field in ["labels", "annotations"] {
        forbid(&template.metadata, "metadata", field, "deployment.metadata")?;
    }
    for field in ["affinity", "tolerations", "imagePullSecrets"] {
        forbid(&template.spec.rest, "spec", field, "deployment")?;
    }
    let containers = &template.spec.containers;
    for (index, server) in containers.iter().enumerate().filter(|(_, container)| container.name == SERVER) {
        let path = format!("spec.containers[{index}]");
        forbid(&server.rest, &path, "env", "configuration")?;
        forbid(&server.rest, &path, "image", "deployment")?;
    }
    let names = containers.iter().map(|container| &container.name);
    pintle_sdk::check_unique(format_args!("{PREVIEW}.spec.containers"), names)
        .map_err(|error| error.with_reason("InvalidValue"))
}

fn require_setting(configuration: &Configuration, field: &str, value: &str, variable: &str) -> Result<()> {
    let mut supplied = configuration.env.iter().filter(|it| it.name == variable);
    if !value.is_empty() || supplied.any(|it| it.value.as_ref().is_some_and(is_set) || is_set(&it.value_from)) {
        return Ok(());
    }
    Err(missing(field, &format!("is required, unless `spec.configuration.env` sets {variable}")))
}

fn require_all<const N: usize>(block: &str, fields: [(&str, &String); N]) -> Result<()> {
    match fields.into_iter().find(|(_, value)| value.is_empty()) {
        Some((field, _)) => Err(missing(&format!("{block}.{field}"), "is required: set it, or remove the block")),
        None => Ok(()),
    }
}

fn missing(field: &str, problem: &str) -> Error {
    Error::invalid(format_args!("spec.configuration.{field}"), problem).with_reason("MissingRequiredOption")
}

fn invalid_value(field: &str, problem: &str) -> Error {
    Error::invalid(field, problem).with_reason("InvalidValue")
}

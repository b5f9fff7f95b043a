//! Turns `spec.configuration` into the server's environment and the Secrets that it mounts.

use pintle_sdk::prelude::*;

use crate::spec::{Configuration, KafkaSecurity, Keycloak, Persistence, Variable, is_set, or_default};

pub const DATASOURCE_URL: &str = "REGISTRY_DATASOURCE_URL";
pub const DATASOURCE_USERNAME: &str = "REGISTRY_DATASOURCE_USERNAME";
pub const BOOTSTRAP_SERVERS: &str = "KAFKA_BOOTSTRAP_SERVERS";

const CORS: &str = "CORS_ALLOWED_ORIGINS";
const JAVA_OPTIONS: &str = "JAVA_OPTS_APPEND";
const KAFKA: &str = "REGISTRY_KAFKA_COMMON";
const SCRAM_USER: &str = "REGISTRY_KAFKASQL_SCRAM_USER";
const SCRAM_PASSWORD: &str = "REGISTRY_KAFKASQL_SCRAM_PASSWORD";
const HTTPS_OPTIONS: &str = "-Dquarkus.http.ssl.certificate.files=/certs/tls.crt \
                             -Dquarkus.http.ssl.certificate.key-files=/certs/tls.key";

#[derive(Default)]
pub struct Settings {
    pub env: Vec<Variable>,
    pub mounts: Vec<SecretMount>,
}

pub struct SecretMount {
    pub volume: String,
    pub secret: String,
    pub path: String,
}

impl Settings {
    pub fn new(configuration: &Configuration, host: &str) -> Result<Self> {
        let mut settings = Self::default();
        settings.set("QUARKUS_PROFILE", "prod");
        settings.set(CORS, &allowed_origins(host, &configuration.security.keycloak));
        settings.set("LOG_LEVEL", &configuration.log_level);
        settings.set("REGISTRY_LOG_LEVEL", &configuration.registry_log_level);
        if configuration.ui.read_only {
            settings.set("REGISTRY_UI_FEATURES_READONLY", "true");
        }
        settings.add_persistence(configuration)?;
        settings.add_keycloak(&configuration.security.keycloak);
        let https = &configuration.security.https;
        if https.is_on() {
            settings.mount("registry-https", &https.secret_name, "/certs");
            settings.set(JAVA_OPTIONS, HTTPS_OPTIONS);
        }
        settings.add_users_variables(&configuration.env);
        Ok(settings)
    }

    fn add_persistence(&mut self, configuration: &Configuration) -> Result<()> {
        match configuration.persistence()? {
            Persistence::Mem => {}
            Persistence::Sql => {
                let source = &configuration.sql.data_source;
                self.set(DATASOURCE_URL, &source.url);
                self.set(DATASOURCE_USERNAME, &source.user_name);
                // The kubelet would halve a `$$`.
                self.set("REGISTRY_DATASOURCE_PASSWORD", &source.password.replace('$', "$$"));
            }
            Persistence::Kafka => {
                self.set(BOOTSTRAP_SERVERS, &configuration.kafkasql.bootstrap_servers);
                self.add_kafka_security(&configuration.kafkasql.security);
            }
        }
        Ok(())
    }

    fn add_kafka_security(&mut self, security: &KafkaSecurity) {
        let KafkaSecurity { tls, scram } = security;
        if is_set(security) {
            self.set("REGISTRY_PROPERTIES_PREFIX", "REGISTRY_");
        }
        if is_set(tls) {
            self.set(&format!("{KAFKA}_SECURITY_PROTOCOL"), "SSL");
            self.add_store("tls", "truststore", "ca", &tls.truststore_secret_name);
            self.add_store("tls", "keystore", "user", &tls.keystore_secret_name);
        }
        if is_set(scram) {
            self.set(&format!("{KAFKA}_SECURITY_PROTOCOL"), "SASL_SSL");
            self.add_store("scram", "truststore", "ca", &scram.truststore_secret_name);
            self.set(&format!("{KAFKA}_SASL_MECHANISM"), or_default(&scram.mechanism, "SCRAM-SHA-512"));
            self.set(SCRAM_USER, &scram.user);
            self.set_from_secret(SCRAM_PASSWORD, &scram.password_secret_name, "password");
            // The kubelet expands only variables that come earlier in the list.
            let login = format!(
                "org.apache.kafka.common.security.scram.ScramLoginModule required \
                 username=\"$({SCRAM_USER})\" password=\"$({SCRAM_PASSWORD})\";"
            );
            self.set(&format!("{KAFKA}_SASL_JAAS_CONFIG"), &login);
        }
    }

    /// A PKCS #12 store, from a Secret with the keys `<stem>.p12` and `<stem>.password`.
    fn add_store(&mut self, mode: &str, store: &str, stem: &str, secret: &str) {
        let volume = format!("registry-kafkasql-{mode}-{store}");
        let (path, prefix) = (format!("/etc/{volume}"), format!("{KAFKA}_SSL_{}", store.to_ascii_uppercase()));
        self.mount(&volume, secret, &path);
        self.set(&format!("{prefix}_TYPE"), "PKCS12");
        self.set(&format!("{prefix}_LOCATION"), &format!("{path}/{stem}.p12"));
        self.set_from_secret(&format!("{prefix}_PASSWORD"), secret, &format!("{stem}.password"));
    }

    fn add_keycloak(&mut self, keycloak: &Keycloak) {
        if is_set(keycloak) {
            self.set("AUTH_ENABLED", "true");
            self.set("KEYCLOAK_URL", &keycloak.url);
            self.set("KEYCLOAK_REALM", &keycloak.realm);
            self.set("KEYCLOAK_API_CLIENT_ID", or_default(&keycloak.api_client_id, "registry-client-api"));
            self.set("KEYCLOAK_UI_CLIENT_ID", or_default(&keycloak.ui_client_id, "registry-client-ui"));
        }
    }

    fn add_users_variables(&mut self, variables: &[Variable]) {
        // Of two entries with one name, the later counts, as it would in a container.
        let is_last = |(index, it): &(usize, &Variable)| variables.iter().skip(index + 1).all(|n| n.name != it.name);
        for (_, variable) in variables.iter().enumerate().filter(is_last) {
            let is_taken = self.env.iter().any(|earlier| earlier.name == variable.name);
            match variable.name.as_str() {
                JAVA_OPTIONS if is_taken => self.join_java_options(variable),
                name if name == CORS || !is_taken => self.push(variable.clone()),
                _ => {}
            }
        }
    }

    fn join_java_options(&mut self, users: &Variable) {
        let mut options = users.value.clone().unwrap_or_default();
        if is_set(&users.value_from) {
            // Only the kubelet knows this value, so it does the joining.
            let name = format!("USER_{JAVA_OPTIONS}");
            options = format!("$({name})");
            self.push(Variable { name, ..users.clone() });
        }
        self.set(JAVA_OPTIONS, format!("{options} {HTTPS_OPTIONS}").trim_start());
    }

    fn set(&mut self, name: &str, value: &str) {
        if !value.is_empty() {
            self.push(Variable { name: name.into(), value: Some(value.into()), value_from: Map::new() });
        }
    }

    fn set_from_secret(&mut self, name: &str, secret: &str, key: &str) {
        let value_from = Map::from_iter([("secretKeyRef".into(), json!({"name": secret, "key": key}))]);
        self.push(Variable { name: name.into(), value: None, value_from });
    }

    fn push(&mut self, variable: Variable) {
        self.env.retain(|earlier| earlier.name != variable.name);
        self.env.push(variable);
    }

    fn mount(&mut self, volume: &str, secret: &str, path: &str) {
        self.mounts.push(SecretMount { volume: volume.into(), secret: secret.into(), path: path.into() });
    }
}

fn allowed_origins(host: &str, keycloak: &Keycloak) -> String {
    let own = format!("http://{host},https://{host}");
    match scheme_and_hostname(&keycloak.url) {
        Some((scheme, hostname)) => format!("{own},{scheme}://{hostname}"),
        None => own,
    }
}

/// Lenient, since a URL may hold placeholders that a strict parser refuses.
fn scheme_and_hostname(url: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    let address = rest.split(['/', '?', '#']).next()?.rsplit('@').next()?;
    let without_port = address.rsplit_once(':').filter(|(_, port)| !port.ends_with(']'));
    Some((scheme, without_port.map_or(address, |(hostname, _)| hostname)))
}

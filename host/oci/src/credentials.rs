//! Finds the user name and password for a registry.

use base64::prelude::{BASE64_STANDARD, Engine};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::secrets::RegistryAuth;
use pintle_plan::object::text;
use serde_json::Value;

use crate::Error;

const DOCKER_HUB: [&str; 3] = ["docker.io", "index.docker.io", "registry-1.docker.io"];

#[derive(Clone, Default)]
pub enum Credentials {
    #[default]
    Anonymous,
    /// What `docker login` has stored for this user, credential helpers included.
    Docker,
    /// The `.dockerconfigjson` of a pull secret. No helper that it names is run.
    PullSecret(Vec<u8>),
}

impl Credentials {
    /// Blocks, since a credential helper is a program.
    pub(crate) fn find(&self, registry: &str, repository: &str) -> Result<RegistryAuth, Error> {
        match self {
            Self::Anonymous => Ok(RegistryAuth::Anonymous),
            Self::Docker => from_docker(registry),
            Self::PullSecret(json) => from_pull_secret(json, registry, repository),
        }
    }
}

fn from_docker(registry: &str) -> Result<RegistryAuth, Error> {
    let server = if DOCKER_HUB.contains(&registry) { "https://index.docker.io/v1/" } else { registry };
    match docker_credential::get_credential(server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(RegistryAuth::Basic(user, password)),
        Ok(DockerCredential::IdentityToken(token)) => {
            let user =
                if registry.ends_with(".azurecr.io") { "00000000-0000-0000-0000-000000000000" } else { "<token>" };
            Ok(RegistryAuth::Basic(user.into(), token))
        }
        Err(CredentialRetrievalError::CredentialDecodingError) => {
            Err(Error::BadCredentials(format!("run `docker login {registry}` again")))
        }
        // A helper fails for a registry that it does not know, which may well be public.
        Err(_) => Ok(RegistryAuth::Anonymous),
    }
}

fn from_pull_secret(json: &[u8], registry: &str, repository: &str) -> Result<RegistryAuth, Error> {
    let malformed = || Error::BadCredentials("make the Secret with `kubectl create secret docker-registry`".into());
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    let config: Value = serde_json::from_slice(json).map_err(|_| malformed())?;
    let entries = config["auths"].as_object().ok_or_else(malformed)?;
    let fitting = entries.iter().filter_map(|(server, entry)| Some((fit(server, registry, repository)?, entry)));
    let Some((_, entry)) = fitting.max_by_key(|(fit, _)| *fit) else {
        return Ok(RegistryAuth::Anonymous);
    };
    if text(&entry["auth"]).is_empty() {
        return Ok(RegistryAuth::Basic(text(&entry["username"]).into(), text(&entry["password"]).into()));
    }
    let pair = BASE64_STANDARD.decode(text(&entry["auth"])).ok().and_then(|pair| String::from_utf8(pair).ok());
    let (user, password) = pair.as_deref().and_then(|pair| pair.split_once(':')).ok_or_else(malformed)?;
    Ok(RegistryAuth::Basic(user.into(), password.into()))
}

/// How closely an entry names the repository, if it does. As for the kubelet, `*` stands for one part of a host's name.
fn fit(server: &str, registry: &str, repository: &str) -> Option<(usize, bool)> {
    let address = server.split_once("://").map_or(server, |(_, address)| address);
    let mut parts = address.split('/').filter(|part| !part.is_empty());
    let host = parts.next()?;
    // The version of the API is no part of a repository's name.
    let path: Vec<&str> =
        parts.enumerate().filter(|it| !matches!(it, (0, "v1" | "v2"))).map(|(_, part)| part).collect();
    let is_same = host == registry || (DOCKER_HUB.contains(&host) && DOCKER_HUB.contains(&registry));
    let is_like = host.split('.').count() == registry.split('.').count()
        && host.split('.').zip(registry.split('.')).all(|(pattern, label)| pattern == "*" || pattern == label);
    let is_within = repository.split('/').collect::<Vec<_>>().starts_with(&path);
    ((is_same || is_like) && is_within).then_some((path.len(), is_same))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pull_secret_answers_for_its_own_registries_alone() {
        let auths = json!({
            "https://index.docker.io/v1/": {"auth": BASE64_STANDARD.encode("hub:a:b")},
            "registry.example.com": {"username": "own", "password": "c"},
        });
        let secret = Credentials::PullSecret(json!({"auths": auths, "credsStore": "any"}).to_string().into());
        assert_eq!(secret.find("docker.io", "a"), Ok(RegistryAuth::Basic("hub".into(), "a:b".into())));
        assert_eq!(secret.find("registry.example.com", "a"), Ok(RegistryAuth::Basic("own".into(), "c".into())));
        assert_eq!(secret.find("registry.example.com:5000", "a"), Ok(RegistryAuth::Anonymous));
    }

    #[test]
    fn the_most_specific_entry_of_a_pull_secret_is_chosen() {
        let servers = ["*.example.com", "a.example.com", "a.example.com/team-a", "a.example.com/team-b"];
        let auths: serde_json::Map<_, _> = servers.iter().map(|it| (it.to_string(), json!({"username": it}))).collect();
        let secret = Credentials::PullSecret(json!({"auths": auths}).to_string().into());
        for (registry, repository, chosen) in [
            ("a.example.com", "team-b/site", Some(servers[3])),
            ("a.example.com", "team-bc/site", Some(servers[1])),
            ("b.example.com", "team-a/site", Some(servers[0])),
            ("c.b.example.com", "site", None),
            ("b.example.com:5000", "site", None),
        ] {
            let expected =
                chosen.map_or(RegistryAuth::Anonymous, |user| RegistryAuth::Basic(user.into(), String::new()));
            assert_eq!(secret.find(registry, repository), Ok(expected), "{registry}/{repository}");
        }
    }

    #[test]
    fn a_malformed_pull_secret_is_not_quoted() {
        let message = Credentials::PullSecret(b"hunter2".into()).find("example.com", "a").unwrap_err().to_string();
        assert!(message.contains("kubectl create secret") && !message.contains("hunter2"), "{message}");
    }
}

//! The certificates that the host makes for itself. Each signs itself, and is trusted before it is served.

use std::sync::Arc;
use std::time::Duration;

use pintle_plan::contract::Millis;
use rcgen::{CertificateParams, ExtendedKeyUsagePurpose, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject as _;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde::{Deserialize, Serialize};

/// The API server's clock may be behind.
const BACKDATED: Duration = Duration::from_secs(3600);

/// It has no `Debug`, because it holds keys.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Certificate {
    pub certificate: String,
    pub key: String,
    /// The name that it is for.
    name: String,
    expires: Millis,
}

/// The one that was served, the one that is, and the one that will be.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Succession {
    pub previous: Option<String>,
    pub current: Certificate,
    pub next: Certificate,
}

impl Certificate {
    fn new(name: &str, now: Millis, life: Millis) -> Result<Self, rcgen::Error> {
        let (mut params, key, expires) = (CertificateParams::new([name.to_owned()])?, KeyPair::generate()?, now + life);
        let time = |millis: Millis| rcgen::date_time_ymd(1970, 1, 1) + Duration::from_millis(millis);
        (params.not_before, params.not_after) = (time(now) - BACKDATED, time(expires));
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        Ok(Self {
            certificate: params.self_signed(&key)?.pem(),
            key: key.serialize_pem(),
            name: name.to_owned(),
            expires,
        })
    }
}

impl Succession {
    /// Each certificate is trusted for a third of its life, served for a third, and trusted for the last.
    pub fn advanced(stored: Option<&Self>, name: &str, now: Millis, life: Millis) -> Result<Self, rcgen::Error> {
        let new = || Certificate::new(name, now, life);
        let is_usable = |it: &Certificate| it.name == name && it.expires > now + life / 6;
        Ok(match stored {
            Some(stored) if is_usable(&stored.current) && now < stored.due(life) => stored.clone(),
            Some(Self { current, next, .. }) => Self {
                previous: Some(current.certificate.clone()),
                current: if is_usable(next) { next.clone() } else { new()? },
                next: new()?,
            },
            None => Self { previous: None, current: new()?, next: new()? },
        })
    }

    pub fn due(&self, life: Millis) -> Millis {
        self.next.expires.saturating_sub(life / 3 * 2)
    }

    pub fn authorities(&self) -> String {
        [self.previous.as_deref().unwrap_or_default(), &self.current.certificate, &self.next.certificate].concat()
    }
}

/// The error quotes neither.
pub fn server_config(chain: &str, key: &str) -> Result<Arc<ServerConfig>, &'static str> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(chain.as_bytes()).flatten().collect();
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| "its tls.key is no private key in PEM")?;
    #[allow(deprecated, reason = "ring is the provider that builds without CMake, and that kube uses")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = builder.and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
    config.map(Arc::new).map_err(|_| "its tls.crt is no certificate in PEM for its tls.key")
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIFE: Millis = 3_000_000;

    #[test]
    fn whatever_is_served_is_valid_and_was_trusted_a_turn_before_and_is_a_turn_after() {
        let mut stored = Succession::advanced(None, "a.b.svc", 10 * LIFE, LIFE).unwrap();
        let mut turns = 0;
        for now in (10 * LIFE..13 * LIFE).step_by(50_000) {
            let next = Succession::advanced(Some(&stored), "a.b.svc", now, LIFE).unwrap();
            assert!(next.current.expires > now && stored.authorities().contains(&next.current.certificate));
            assert!(next.authorities().contains(&stored.current.certificate));
            turns += usize::from(next != stored);
            stored = next;
        }
        assert_eq!(turns, 8);
        assert!(server_config(&stored.current.certificate, &stored.current.key).is_ok());
        assert!(server_config(&stored.current.certificate, &stored.next.key).is_err());
    }

    #[test]
    fn another_name_or_a_long_absence_gets_new_certificates() {
        let stored = Succession::advanced(None, "a", 10 * LIFE, LIFE).unwrap();
        for (name, now) in [("b", 10 * LIFE), ("a", 12 * LIFE)] {
            let current = Succession::advanced(Some(&stored), name, now, LIFE).unwrap().current;
            assert_eq!((current.name.as_str(), current.expires), (name, now + LIFE));
        }
    }
}

//! The server's self-signed certificate, which is made once and again only when it nears its end.

use std::time::Duration;

use p256::ecdsa::{DerSignature, SigningKey};
use p256::pkcs8::{EncodePrivateKey, LineEnding};
use pintle_sdk::entropy;
use pintle_sdk::prelude::*;
use x509_cert::TbsCertificate;
use x509_cert::builder::profile::BuilderProfile;
use x509_cert::builder::{self, Builder, CertificateBuilder};
use x509_cert::der::asn1::Ia5String;
use x509_cert::der::oid::db::rfc5280::ID_KP_SERVER_AUTH;
use x509_cert::der::{DateTime, DecodePem, EncodePem};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, SubjectAltName};
use x509_cert::name::Name;
use x509_cert::serial_number::SerialNumber;
use x509_cert::spki::{SubjectPublicKeyInfoOwned, SubjectPublicKeyInfoRef};
use x509_cert::time::Validity;

use crate::objects::{host, metadata, name, secret};
use crate::spec::Postgres;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Long, because a renewal restarts the server, and clients that check the certificate must then load the new one.
const LIFETIME: Duration = DAY.saturating_mul(3650);
const RENEWAL_MARGIN: Duration = DAY.saturating_mul(30);

pub struct Certificate {
    pub child: Child,
    /// The Secret, once it exists.
    pub live: Option<Object>,
    pub expires_at: Option<Timestamp>,
}

pub fn add(db: &Parent<Postgres>, out: &mut Desired) -> Result<Certificate> {
    let name = name(db, "tls");
    let live = db.live_object(secret(&name))?;
    let expires_at = live.as_ref().and_then(expiry);
    let renew_at = expires_at.map(|end| end - RENEWAL_MARGIN).filter(|time| db.now() < *time);
    let mut tls = json!({
        "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls", "metadata": metadata(db, &name, "server"),
    });
    match live.as_ref().zip(renew_at) {
        Some((live, renew_at)) => {
            tls["data"] = live["data"].clone();
            out.wake_at(renew_at);
        }
        None => tls["stringData"] = issue(db)?,
    }
    // Every call makes another key, so only a Secret that was seen to need a new one may be written over.
    let is_worn_out = live.is_some() && renew_at.is_none();
    let child = out.add(tls).write(if is_worn_out { WriteMode::Apply } else { WriteMode::Ensure });
    Ok(Certificate { child: child.removal(Removal::Retain), live, expires_at })
}

fn expiry(secret: &Object) -> Option<Timestamp> {
    let certificate = x509_cert::Certificate::from_pem(secret.secret_bytes("tls.crt")?).ok()?;
    Some(Timestamp::default() + certificate.tbs_certificate().validity().not_after.to_unix_duration())
}

/// A new key and its certificate, as the data of a Secret.
fn issue(db: &Parent<Postgres>) -> Result<Value> {
    // One string of bytes in four billion is no key.
    let key = SigningKey::from_slice(&entropy::bytes(32)).map_err(|error| Error::transient("NoKey", error))?;
    let time = |time: Timestamp| DateTime::from_unix_duration(time.since(Timestamp::default()));
    // It starts a day early for clients whose clocks are behind.
    let validity = Validity::new(time(db.now() - DAY)?.into(), time(db.now() + LIFETIME)?.into());
    let mut certificate = CertificateBuilder::new(
        SelfSigned(format!("CN={}", db.name()).parse()?),
        SerialNumber::new(&entropy::bytes(16))?,
        validity,
        SubjectPublicKeyInfoOwned::from_key(key.verifying_key())?,
    )?;
    let in_namespace = format!("{}.{}", db.name(), db.namespace());
    let hosts = [db.name().to_owned(), in_namespace, host(db), format!("{}.cluster.local", host(db))];
    let hosts = hosts.iter().map(|host| Ia5String::new(host).map(GeneralName::DnsName));
    certificate.add_extension(&SubjectAltName(hosts.collect::<Result<_, _>>()?))?;
    // Whoever trusts it trusts this server, and nothing that its key signs.
    certificate.add_extension(&BasicConstraints { ca: false, path_len_constraint: None })?;
    certificate.add_extension(&ExtendedKeyUsage(vec![ID_KP_SERVER_AUTH]))?;
    Ok(json!({
        "tls.crt": certificate.build::<_, DerSignature>(&key)?.to_pem(LineEnding::LF)?,
        "tls.key": key.to_pkcs8_pem(LineEnding::LF)?.as_str(),
    }))
}

struct SelfSigned(Name);

impl BuilderProfile for SelfSigned {
    fn get_subject(&self) -> Name {
        self.0.clone()
    }

    fn get_issuer(&self, subject: &Name) -> Name {
        subject.clone()
    }

    fn build_extensions(
        &self,
        _: SubjectPublicKeyInfoRef<'_>,
        _: SubjectPublicKeyInfoRef<'_>,
        _: &TbsCertificate,
    ) -> builder::Result<Vec<Extension>> {
        Ok(Vec::new())
    }
}

//! Self-signed certificates, for a Secret of type `kubernetes.io/tls`. It needs the feature `tls`.

use p256::ecdsa::{DerSignature, SigningKey};
use p256::pkcs8::{EncodePrivateKey, LineEnding};
use serde_json::{Value, json};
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
use x509_cert::{Certificate, TbsCertificate};

use crate::{Error, Object, Result, Timestamp, entropy};

/// A new P-256 key and its certificate for a Service's names in the cluster, as a Secret's `stringData`.
///
/// Every call makes another key, so write it with [`ensure`](crate::Child::ensure), and fail once the Secret is
/// [refused](crate::ChildState::is_refused): the host would try each new key at once.
pub fn self_signed(service: &str, namespace: &str, from: Timestamp, until: Timestamp) -> Result<Value> {
    // One string of bytes in four billion is no key.
    let key = SigningKey::from_slice(&entropy::bytes(32)).map_err(|error| Error::transient("NoKey", error))?;
    let time = |time: Timestamp| DateTime::from_unix_duration(time.since(Timestamp::default()));
    let mut certificate = CertificateBuilder::new(
        SelfSigned(format!("CN={service}").parse()?),
        SerialNumber::new(&entropy::bytes(16))?,
        Validity::new(time(from)?.into(), time(until)?.into()),
        SubjectPublicKeyInfoOwned::from_key(key.verifying_key())?,
    )?;
    let qualified = ["", ".svc", ".svc.cluster.local"].map(|suffix| format!("{service}.{namespace}{suffix}"));
    let hosts = [service].into_iter().chain(qualified.iter().map(String::as_str));
    let hosts = hosts.map(|host| Ia5String::new(host).map(GeneralName::DnsName));
    certificate.add_extension(&SubjectAltName(hosts.collect::<Result<_, _>>()?))?;
    // Whoever trusts it trusts this server, and nothing that its key signs.
    certificate.add_extension(&BasicConstraints { ca: false, path_len_constraint: None })?;
    certificate.add_extension(&ExtendedKeyUsage(vec![ID_KP_SERVER_AUTH]))?;
    Ok(json!({
        "tls.crt": certificate.build::<_, DerSignature>(&key)?.to_pem(LineEnding::LF)?,
        "tls.key": key.to_pkcs8_pem(LineEnding::LF)?.as_str(),
    }))
}

/// When the certificate in a Secret's `tls.crt` expires, if it can be read. Of a chain, the first counts.
pub fn expiry(secret: &Object) -> Option<Timestamp> {
    let chain = String::from_utf8(secret.secret_bytes("tls.crt")?).ok()?;
    let certificate = Certificate::from_pem(chain.split_inclusive("-----END CERTIFICATE-----").next()?).ok()?;
    Some(Timestamp::default() + certificate.tbs_certificate().validity().not_after.to_unix_duration())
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

//! What can go wrong with a registry, each with its cure.

use oci_client::errors::{OciDistributionError, OciErrorCode};
use pintle_plan::text::printable;

/// No message quotes a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0} is no OCI reference: write it like registry.example.com/plugins/site:1.4, in lower case")]
    BadReference(String),
    #[error("the credentials cannot be read: {0}")]
    BadCredentials(String),
    #[error("the public key cannot be read: give the PEM text of cosign.pub")]
    BadKey,
    #[error("the CA bundle holds no certificate: give it as PEM text")]
    BadCa,
    #[error("this machine trusts no certificate authority: install ca-certificates, or set SSL_CERT_FILE")]
    NoRoots,
    #[error("the registry cannot be reached ({0}): check its address, and that it runs")]
    Unreachable(String),
    #[error(
        "the registry does not speak TLS: serve it with HTTPS, or allow plain HTTP with --plain-http, PINTLE_PLAIN_HTTP=1 or `plainHttp`"
    )]
    NoTls,
    #[error("the registry's certificate is not trusted ({0}): give the CA that signed it")]
    Untrusted(String),
    #[error("the registry refuses access: give credentials for it, or correct them")]
    Denied,
    #[error("the registry does not have it: check the repository and the tag or digest")]
    NotFound,
    #[error("the registry answered with an error: {0}")]
    Failed(String),
    #[error("what the registry sent does not match its digest: push it again")]
    Corrupt,
    #[error("it is no WebAssembly artifact ({0}): publish it with `pintle push`")]
    NotWasm(String),
    #[error("it has {size} bytes, and the limit is {limit}")]
    TooLarge { size: u64, limit: usize },
    #[error("it has no signature by the given public key: sign it with `cosign sign --key`")]
    Unsigned,
}

impl From<OciDistributionError> for Error {
    fn from(error: OciDistributionError) -> Self {
        use OciDistributionError as Oci;
        use OciErrorCode as Code;
        match &error {
            // The client drops the token service's status, and keeps only its text.
            Oci::AuthenticationFailure(text) if is_outage(text) => {
                Self::Failed("its token service is busy or down".into())
            }
            Oci::AuthenticationFailure(_) | Oci::UnauthorizedError { .. } | Oci::RegistryTokenDecodeError(_) => {
                Self::Denied
            }
            Oci::ServerError { code: 401 | 403, .. } => Self::Denied,
            Oci::ServerError { code: 404, .. } | Oci::ImageManifestNotFoundError(_) => Self::NotFound,
            Oci::ServerError { code, .. } => Self::Failed(format!("status {code}")),
            Oci::DigestError(_) => Self::Corrupt,
            Oci::RegistryError { envelope, .. } => match envelope.errors.first().map(|first| &first.code) {
                Some(Code::Unauthorized | Code::Denied) => Self::Denied,
                Some(Code::ManifestUnknown | Code::NameUnknown | Code::BlobUnknown | Code::NotFound) => Self::NotFound,
                _ => Self::Failed(printable(&envelope.to_string(), 300)),
            },
            Oci::RequestError(cause) => Self::of_connection(cause),
            other => Self::Failed(printable(&other.to_string(), 300)),
        }
    }
}

fn is_outage(text: &str) -> bool {
    let text = text.to_lowercase().replace(' ', "");
    ["toomanyrequests", "unavailable", "badgateway", "gatewaytime", "internalservererror"]
        .iter()
        .any(|it| text.contains(it))
}

impl Error {
    /// Only the root cause is quoted: the others hold URLs, which may be signed.
    pub(crate) fn of_connection(error: &(dyn std::error::Error + 'static)) -> Self {
        let root = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
        let text = root.to_string();
        let cause = printable(text.split(" for url").next().unwrap_or_default(), 300);
        if cause.contains("InvalidContentType") {
            Self::NoTls
        } else if cause.contains("invalid peer certificate") {
            Self::Untrusted(cause)
        } else {
            Self::Unreachable(cause)
        }
    }
}

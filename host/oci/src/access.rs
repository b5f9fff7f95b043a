//! How a registry is reached.

use std::time::Duration;

use oci_client::Client;
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::{Credentials, Error};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(30);
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(1800);

#[derive(Clone, Default)]
pub struct Access {
    pub credentials: Credentials,
    /// Certificates in PEM that are trusted besides the machine's own.
    pub ca_bundle: Option<String>,
    pub plain_http: bool,
}

impl Access {
    /// Blocks, since it reads the machine's certificates.
    pub(crate) fn client(&self, is_for_upload: bool) -> Result<Client, Error> {
        // It fails only if one is installed already.
        #[expect(deprecated, reason = "the Kubernetes client uses ring, and one library is enough")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // The client would panic.
        if rustls_native_certs::load_native_certs().certs.is_empty() {
            return Err(Error::NoRoots);
        }
        let config = ClientConfig {
            protocol: if self.plain_http { ClientProtocol::Http } else { ClientProtocol::Https },
            extra_root_certificates: self.ca_bundle.as_deref().map(certificates).transpose()?.unwrap_or_default(),
            connect_timeout: Some(CONNECT_TIMEOUT),
            // It runs from the start of a request, so it would cut an upload short.
            read_timeout: Some(if is_for_upload { UPLOAD_TIMEOUT } else { READ_TIMEOUT }),
            use_monolithic_push: true,
            user_agent: concat!("pintle/", env!("CARGO_PKG_VERSION")),
            ..ClientConfig::default()
        };
        Client::try_from(config).map_err(|error| if self.ca_bundle.is_some() { Error::BadCa } else { error.into() })
    }
}

fn certificates(bundle: &str) -> Result<Vec<Certificate>, Error> {
    let each = CertificateDer::pem_slice_iter(bundle.trim_start_matches('\u{feff}').as_bytes())
        .map(|der| Some(Certificate { encoding: CertificateEncoding::Der, data: der.ok()?.to_vec() }));
    each.collect::<Option<Vec<_>>>().filter(|found| !found.is_empty()).ok_or(Error::BadCa)
}

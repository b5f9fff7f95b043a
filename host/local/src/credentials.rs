//! The keys, certificates and kubeconfigs of one control plane.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use kube::config::{KubeConfigOptions, Kubeconfig};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair};
use serde_json::json;

use crate::{Result, Tether};

/// Members of this group may do anything.
pub const ADMIN_GROUP: &str = "system:masters";

/// A certificate authority. It writes its files into the tether's folder, where the servers run.
pub(crate) struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    users: AtomicU32,
}

impl Authority {
    /// Writes `ca.crt`, `server.crt`, `server.key`, `tokens.key` and `tokens.pub`.
    pub fn new(tether: &Tether) -> Result<Self> {
        let mut params = named("pintle-local-ca", &[])?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        tether.write("ca.crt", issuer.pem())?;

        let tokens = KeyPair::generate()?;
        tether.write("tokens.key", tokens.serialize_pem())?;
        tether.write("tokens.pub", tokens.public_key_pem())?;

        let authority = Self { issuer, users: AtomicU32::new(0) };
        let server = named("kube-apiserver", &["127.0.0.1", "localhost"])?;
        authority.issue(tether, "server", server, ExtendedKeyUsagePurpose::ServerAuth)?;
        Ok(authority)
    }

    pub fn kubeconfig(&self, tether: &Tether, url: &str, user: &str, group: Option<&str>) -> Result<PathBuf> {
        let mut params = named(user, &[])?;
        if let Some(group) = group {
            params.distinguished_name.push(DnType::OrganizationName, group);
        }
        let stem = format!("user-{}", self.users.fetch_add(1, Ordering::Relaxed));
        self.issue(tether, &stem, params, ExtendedKeyUsagePurpose::ClientAuth)?;
        let file = |name: &str| tether.folder().join(name).to_string_lossy().into_owned();
        let identity =
            json!({"client-certificate": file(&format!("{stem}.crt")), "client-key": file(&format!("{stem}.key"))});
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "pintle-local", "cluster": {"server": url, "certificate-authority": file("ca.crt")}}],
            "users": [{"name": user, "user": identity}],
            "contexts": [{"name": "pintle-local", "context": {"cluster": "pintle-local", "user": user}}],
            "current-context": "pintle-local",
        });
        tether.write(&format!("{stem}.kubeconfig"), format!("{kubeconfig:#}\n"))
    }

    fn issue(
        &self,
        tether: &Tether,
        stem: &str,
        mut params: CertificateParams,
        purpose: ExtendedKeyUsagePurpose,
    ) -> Result<()> {
        let key = KeyPair::generate()?;
        params.extended_key_usages = vec![purpose];
        tether.write(&format!("{stem}.crt"), params.signed_by(&key, &self.issuer)?.pem())?;
        tether.write(&format!("{stem}.key"), key.serialize_pem())?;
        Ok(())
    }
}

fn named(name: &str, hosts: &[&str]) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts.iter().map(ToString::to_string).collect::<Vec<_>>())?;
    params.distinguished_name.push(DnType::CommonName, name);
    Ok(params)
}

/// A client for a local kubeconfig. It never retries, and works only as long as the calling runtime.
pub async fn connect(kubeconfig: &Path) -> Result<kube::Client> {
    let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
    let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    // A proxy named in the environment could not reach this machine's loopback.
    config.proxy_url = None;
    config.default_retry = false;
    Ok(config.try_into()?)
}

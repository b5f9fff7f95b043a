//! A real OCI registry on loopback.

use std::path::PathBuf;

use pintle_local::Tether;
use serde_json::json;

use crate::{Process, Run, pintle, tool};

pub struct Registry {
    process: Process,
    files: Tether,
    /// Like `127.0.0.1:41234`.
    pub address: String,
    /// In PEM, if it speaks TLS. It then asks for a password too.
    pub certificate: Option<String>,
}

impl Registry {
    pub const USER: &str = "shipper";
    pub const PASSWORD: &str = "marker-of-the-registry";
    const PASSWORD_HASH: &str = "$2b$04$ZDaKk0OyCumcZCRZh7jjtu7/GIrvVcyc/fZgbdKW9eV9guegL7Af2";

    /// Plain HTTP, for anybody.
    pub async fn open() -> Self {
        Self::start(false).await
    }

    /// TLS with a certificate that nobody trusts, and a password.
    pub async fn private() -> Self {
        Self::start(true).await
    }

    async fn start(is_private: bool) -> Self {
        let files = Tether::new("pintle-registry-").expect("a temporary folder can be made");
        let write = |name: &str, text: String| files.write(name, text).expect("the registry's files can be written");
        let storage = json!({"filesystem": {"rootdirectory": files.folder().join("storage")}});
        let mut config = json!({"version": "0.1", "storage": storage, "http": {"addr": "127.0.0.1:0"}});
        let issued = is_private
            .then(|| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).expect("a key can be made"));
        if let Some(issued) = &issued {
            let (certificate, key) =
                (write("ca.crt", issued.cert.pem()), write("tls.key", issued.signing_key.serialize_pem()));
            config["http"]["tls"] = json!({"certificate": certificate, "key": key});
            let passwords = write("htpasswd", format!("{}:{}\n", Self::USER, Self::PASSWORD_HASH));
            config["auth"] = json!({"htpasswd": {"realm": "test", "path": passwords}});
        }
        let config = write("registry.yml", config.to_string());
        let process = tool("docker-registry", &["serve", &config.to_string_lossy()]).spawn();
        let line = process.says(&["listening on 127.0.0.1:"]).await;
        let mut words = line.split([' ', '"', ',']);
        let address = words.find(|word| word.starts_with("127.0.0.1:")).expect("the line has the address").to_owned();
        let registry = Self { process, files, address, certificate: issued.map(|issued| issued.cert.pem()) };
        registry.files.write("config.json", registry.docker_config()).expect("the credentials can be written");
        registry
    }

    pub fn folder(&self) -> PathBuf {
        self.files.folder().to_owned()
    }

    /// What `docker login` would store.
    pub fn docker_config(&self) -> String {
        use base64::prelude::{BASE64_STANDARD, Engine};
        json!({"auths": {&self.address: {"auth": BASE64_STANDARD.encode(format!("{}:{}", Self::USER, Self::PASSWORD))}}}).to_string()
    }

    /// Gives a program what it needs to reach this registry, in a folder of its own.
    pub fn logged_in(&self, run: Run) -> Run {
        let run = run.folder(self.folder()).env("DOCKER_CONFIG", self.folder()).env("HOME", self.folder());
        match self.certificate {
            Some(_) => run.env("PINTLE_CA_FILE", self.folder().join("ca.crt")),
            None => run.env("PINTLE_PLAIN_HTTP", "1"),
        }
    }

    /// Runs `pintle push` for a path like `plugins/site:1`, and returns the reference by digest.
    pub async fn push(&self, component: &[u8], path: &str) -> String {
        let file = self.files.write("pushed.wasm", component).expect("the component can be written");
        let push = pintle(&["push", &file.to_string_lossy(), &format!("{}/{path}", self.address)]);
        self.logged_in(push).succeeds().await.trim().to_owned()
    }

    /// The file in which it stores a blob.
    pub fn blob(&self, digest: &str) -> PathBuf {
        let hex = digest.trim_start_matches("sha256:");
        self.folder().join(format!("storage/docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]))
    }

    pub async fn stop(&self) {
        self.process.kill().await;
    }
}

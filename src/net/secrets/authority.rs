//! A box's own certificate authority, under which the proxy ends TLS for a secret's hosts.
//! Only that box trusts it, and its key stays on the host.

use std::sync::Arc;

use color_eyre::eyre::Result;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use serde::{Deserialize, Serialize};

use crate::base::stored::Stored;
use crate::net::Host;
use crate::project::Project;

#[derive(Serialize, Deserialize)]
pub struct Authority {
    /// In PEM.
    pub certificate: String,
    key: String,
}

impl Stored for Authority {
    const VERSION: u32 = 1;
}

impl Authority {
    /// Makes it the first time.
    pub fn of(project: &Project) -> Result<Self> {
        let file = project.dir().join("authority.json");
        if let Some(known) = Self::load(&file)? {
            return Ok(known);
        }
        let key = KeyPair::generate()?;
        let made =
            Self { certificate: own_params().self_signed(&key)?.pem(), key: key.serialize_pem() };
        made.save(&file).map(|()| made)
    }

    /// What the box holds in place of a secret. No other box's works there.
    pub fn placeholder(&self, name: &str) -> String {
        let digest = blake3::hash(format!("{}{name}", self.key).as_bytes()).to_hex();
        format!("safedev-placeholder-{}", &digest[..32])
    }

    pub(super) fn server_for(&self, host: &Host) -> Result<Arc<ServerConfig>> {
        let name = host.to_string().trim_matches(['[', ']']).to_owned();
        let (key, mut params) = (KeyPair::generate()?, CertificateParams::new([name])?);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python insists on it.
        params.use_authority_key_identifier_extension = true;
        let certificate =
            params.signed_by(&key, &Issuer::new(own_params(), KeyPair::from_pem(&self.key)?))?;
        let builder =
            ServerConfig::builder_with_provider(crate::toolchain::certificates::provider())
                .with_safe_default_protocol_versions()?;
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let mut config =
            builder.with_no_client_auth().with_single_cert(vec![certificate.into()], key)?;
        config.alpn_protocols = vec![b"http/1.1".into()];
        Ok(Arc::new(config))
    }
}

fn own_params() -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "SafeDev, for this box alone");
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

//! A box's own certificate authority, under which the proxy ends TLS for a secret's hosts.
//! Only that box trusts it, and its key stays on the host.

use color_eyre::eyre::Result;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair, KeyUsagePurpose};
use serde::{Deserialize, Serialize};

use crate::base::stored::Stored;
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
}

fn own_params() -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "SafeDev, for this box alone");
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

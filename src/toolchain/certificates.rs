//! The host's trusted certificates, so that a company's CA works in the box too.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

const SYSTEM_BUNDLES: &[&str] = &[
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// The variables through which programs are told of a bundle.
pub const VARIABLES: &[&str] = &[
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
];

/// The system's bundle, those that the environment names and `more`, as one PEM file.
pub fn bundle(more: Option<PathBuf>) -> String {
    let system = SYSTEM_BUNDLES.iter().map(PathBuf::from).find(|file| file.exists());
    let named = VARIABLES.iter().filter_map(std::env::var_os).map(PathBuf::from);
    let mut files: Vec<_> = system.into_iter().chain(named).chain(more).collect();
    files.sort();
    files.dedup();
    let files = files.iter().filter(|file| file.is_file());
    files.map(|file| certificates_in(&std::fs::read(file).unwrap_or_default())).collect()
}

/// For the host's own connections. It trusts what [`bundle`] holds.
pub fn client_config(more: Option<PathBuf>) -> Result<ClientConfig, rustls::Error> {
    let (mut roots, bundle) = (RootCertStore::empty(), bundle(more));
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(bundle.as_bytes()).flatten());
    let builder =
        ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

#[allow(
    deprecated,
    reason = "its successor is a large C library, which needs more than a C compiler"
)]
pub fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// A bundle may also hold a client's private key, which stays behind.
fn certificates_in(pem: &[u8]) -> String {
    let pem = String::from_utf8_lossy(pem);
    let bodies = pem.split(BEGIN).skip(1).filter_map(|rest| Some(rest.split_once(END)?.0));
    bodies.filter(|body| !body.contains('-')).flat_map(|body| [BEGIN, body, END, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_in_a_bundle_stays_behind() {
        let key = "-----BEGIN PRIVATE KEY-----\nsecret\n-----END PRIVATE KEY-----\n";
        let pem = format!("# note\n{BEGIN}\nAA\n{END}\n{key}{BEGIN}\nBB\n{key}{END}");
        assert_eq!(certificates_in(pem.as_bytes()), format!("{BEGIN}\nAA\n{END}\n"));
    }
}

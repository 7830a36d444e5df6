//! The box's /etc: written afresh, with a short list of harmless entries lent from the host's.

use std::path::Path;

use color_eyre::eyre::Result;

use super::mount::{NewRoot, READ_ONLY};
use crate::backend::etc as common;
use crate::relay::protocol::DEV_ID;

const LENT: &[&str] = &[
    "alternatives",
    "crypto-policies",
    "debian_version",
    "fonts",
    "inputrc",
    "ld.so.cache",
    "ld.so.conf",
    "ld.so.conf.d",
    "locale.alias",
    "localtime",
    "mime.types",
    "os-release",
    "pki/ca-trust/extracted",
    "pki/java",
    "pki/tls/openssl.cnf",
    "protocols",
    "services",
    "ssl/certs/java",
    "ssl/openssl.cnf",
    "terminfo",
    "timezone",
    "vim",
];

pub fn build(root: &NewRoot, hostname: &str) -> Result<()> {
    let etc = Path::new("/etc");
    // A JVM does not start without its security settings, which Debian keeps here.
    let java = (etc.read_dir()?.flatten())
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"java-"))
        .flat_map(|jvm| ["security", "jvm-amd64.cfg", "jvm-arm64.cfg"].map(|x| jvm.path().join(x)));
    for path in LENT.iter().map(|name| etc.join(name)).chain(java) {
        if path.symlink_metadata().is_ok() {
            root.bind(&path, &path, READ_ONLY)?;
        }
    }

    for (name, text) in common::files(DEV_ID, DEV_ID, hostname) {
        root.write(&format!("/etc/{name}"), &text)?;
    }
    root.link("/etc/mtab", "/proc/self/mounts")?;
    for (link, target) in common::links() {
        root.link(link, &target)?;
    }
    Ok(())
}

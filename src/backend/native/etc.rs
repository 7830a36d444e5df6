//! The box's /etc: written afresh, with a short list of harmless entries lent from the host's.

use std::path::Path;

use color_eyre::eyre::Result;

use super::mount::{NewRoot, READ_ONLY};
use super::namespaces::DEV_ID;
use crate::relay::protocol::{GUEST_HOME, GUEST_PROVIDED};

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

/// Where distributions' TLS libraries look for trusted certificates.
const CERTIFICATE_FILES: &[&str] = &[
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/ssl/cert.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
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

    let nobody = "nobody:x:65534:65534::/nonexistent:/bin/false";
    let dev = format!("dev:x:{DEV_ID}:{DEV_ID}::{GUEST_HOME}:/bin/bash");
    root.write("/etc/passwd", &format!("root:x:0:0::/root:/bin/false\n{dev}\n{nobody}\n"))?;
    root.write("/etc/group", &format!("root:x:0:\ndev:x:{DEV_ID}:\nnogroup:x:65534:\n"))?;
    root.write("/etc/hostname", &format!("{hostname}\n"))?;
    root.write("/etc/hosts", &format!("127.0.0.1 localhost {hostname}\n::1 localhost\n"))?;
    root.write("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n")?;
    root.link("/etc/mtab", "/proc/self/mounts")?;
    root.link("/etc/profile", &format!("{GUEST_PROVIDED}/profile"))?;
    for file in CERTIFICATE_FILES {
        root.link(file, &format!("{GUEST_PROVIDED}/certificates.pem"))?;
    }
    Ok(())
}

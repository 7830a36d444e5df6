//! What SafeDev itself puts in a box's /etc, whatever else is there.

use crate::relay::protocol::{GUEST_HOME, GUEST_PROVIDED, NAME_SERVER};

/// Where distributions' TLS libraries look for trusted certificates.
const CERTIFICATE_FILES: &[&str] = &[
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/ssl/cert.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
];

/// Each file's name in /etc, and its text.
pub fn files(uid: u32, gid: u32, hostname: &str) -> [(&'static str, String); 6] {
    let nobody = "nobody:x:65534:65534::/nonexistent:/bin/false";
    let dev = format!("dev:x:{uid}:{gid}::{GUEST_HOME}:/bin/bash");
    [
        ("passwd", format!("root:x:0:0::/root:/bin/false\n{dev}\n{nobody}\n")),
        ("group", format!("root:x:0:\ndev:x:{gid}:\nnogroup:x:65534:\n")),
        ("hostname", format!("{hostname}\n")),
        ("hosts", format!("127.0.0.1 localhost {hostname}\n::1 localhost\n")),
        ("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n".into()),
        ("resolv.conf", format!("nameserver {NAME_SERVER}\n")),
    ]
}

/// Each link, and what it leads to among the things that the keeper provides.
pub fn links() -> impl Iterator<Item = (&'static str, String)> {
    let certificates = CERTIFICATE_FILES.iter().map(|file| (*file, "certificates.pem"));
    let links = [("/etc/profile", "profile")].into_iter().chain(certificates);
    links.map(|(link, name)| (link, format!("{GUEST_PROVIDED}/{name}")))
}

//! A VM's lima.yaml, with every default closed that would let something of the host's in.

use std::path::Path;

use bytesize::MIB;
use color_eyre::eyre::{Result, bail};
use serde_json::{Value, json};

use super::shares::Share;
use crate::backend::{Access, Allocation};
use crate::base::process::variable;
use crate::base::text::size;
use crate::project::config::{LimaConfig, Resources};

const ON_A_MAC: bool = cfg!(target_os = "macos");
const FIREWALL: &str = include_str!("../../../assets/lima/firewall.sh");
const WATCHDOG: &str = include_str!("../../../assets/lima/watchdog.sh");
/// Lima makes mount options of it. Its default for a read-only folder hides the host's changes, and
/// `none` breaks SQLite. Without `directio`, a file that is replaced as it is read comes back cut
/// or padded to the length of the new one.
const CACHE_OF_9P: &str = "mmap,directio";
const LEAST_MEMORY: u64 = 512 * MIB;

pub struct Machine {
    /// A URL, or a file on the host.
    pub image: String,
    cpus: u32,
    memory_bytes: u64,
    pub disk_bytes: u64,
}

impl Machine {
    /// Its disk will be kept in `folder`.
    pub fn new(resources: &Resources, config: &LimaConfig, folder: &Path) -> Result<Self> {
        let memory_bytes = resources.memory_bytes();
        if memory_bytes < LEAST_MEMORY {
            let (given, least) = (size(memory_bytes), size(LEAST_MEMORY));
            bail!("a VM needs {least} of memory, not {given}; raise `memory` in config.toml");
        }
        let named = variable("SAFEDEV_IMAGE");
        let image = named.or(config.image.clone()).unwrap_or_else(debian);
        let is_file = image.starts_with('/') && Path::new(&image).is_file();
        if !(is_file || image.starts_with("https://")) || image.contains("{{") {
            bail!("{image:?} is no image for a VM; give a disk image's full path or https address");
        }
        let host = rustix::fs::statvfs(folder)?;
        let disk_bytes = resources.disk_bytes().min(host.f_blocks * host.f_frsize) / MIB * MIB;
        Ok(Self { image, cpus: resources.cpus(), memory_bytes, disk_bytes })
    }

    pub fn allocation(&self) -> Allocation {
        Allocation {
            cpus: Some(self.cpus),
            memory_bytes: Some(self.memory_bytes),
            disk_bytes: Some(self.disk_bytes),
        }
    }

    /// It has the network, for packages, and nothing of the host's.
    pub fn as_base(&self) -> String {
        self.render(&[], &[watchdog(7200)])
    }

    pub fn as_box(&self, shares: &[Share]) -> String {
        self.render(shares, &[watchdog(600), FIREWALL.to_owned()])
    }

    /// JSON is YAML, and needs no thought about quoting.
    fn render(&self, shares: &[Share], boot_scripts: &[String]) -> String {
        let mount = |share: &Share| {
            json!({
                "location": share.host,
                "mountPoint": share.guest,
                "writable": share.access == Access::ReadWrite,
                "9p": { "cache": CACHE_OF_9P },
            })
        };
        let provision = |script| json!({ "mode": "system", "script": script });
        // `dev` takes the host's id, which files on a mount carry, and must not be Lima's sudoer.
        let admin = if rustix::process::geteuid().as_raw() == 59_999 { 59_998 } else { 59_999 };
        let config = json!({
            "vmType": if ON_A_MAC { "vz" } else { "qemu" },
            "mountType": if ON_A_MAC { "virtiofs" } else { "9p" },
            "images": [{ "location": self.image, "arch": std::env::consts::ARCH }],
            "cpus": self.cpus,
            "memory": format!("{}MiB", self.memory_bytes / MIB),
            "disk": format!("{}MiB", self.disk_bytes / MIB),
            "mounts": shares.iter().map(mount).collect::<Value>(),
            "provision": boot_scripts.iter().map(provision).collect::<Value>(),
            "user": { "name": "safedev", "uid": admin, "home": "/home/safedev", "comment": "SafeDev" },
            "ssh": { "loadDotSSHPubKeys": false, "forwardAgent": false },
            "containerd": { "system": false, "user": false },
            "hostResolver": { "enabled": false },
            "propagateProxyEnv": false,
            // A Mac's system proxies are copied in unless these are set.
            "env": { "http_proxy": "", "https_proxy": "", "ftp_proxy": "" },
            "portForwards": [
                { "guestIP": "0.0.0.0", "guestIPMustBeZero": false, "proto": "any", "ignore": true },
            ],
        });
        format!("{config:#}\n")
    }
}

fn watchdog(seconds: u32) -> String {
    WATCHDOG.replace("@PATIENCE@", &seconds.to_string())
}

/// The smaller `genericcloud` image has no 9p.
fn debian() -> String {
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    format!("https://cloud.debian.org/images/cloud/trixie/latest/debian-13-generic-{arch}.qcow2")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rendered(render: impl Fn(&Machine) -> String) -> Value {
        let machine =
            Machine { image: debian(), cpus: 2, memory_bytes: 1 << 30, disk_bytes: 1 << 33 };
        let text = render(&machine);
        assert!(!text.contains("{{"), "Lima would take this for a template");
        serde_json::from_str(&text).unwrap()
    }

    #[test]
    fn a_box_has_its_shares_and_a_firewall_and_the_base_has_neither() {
        let share = Share { host: "/a b".into(), guest: "/mnt/0".into(), access: Access::ReadOnly };
        let of_box = rendered(|machine| machine.as_box(std::slice::from_ref(&share)));
        assert_eq!(of_box["mounts"].as_array().unwrap().len(), 1);
        assert_eq!(of_box["mounts"][0]["writable"], false);
        assert_eq!(of_box["provision"][1]["script"], FIREWALL);
        let base = rendered(Machine::as_base);
        assert_eq!(base["mounts"], json!([]));
        assert!(!base["provision"].to_string().contains("nft"));
    }
}

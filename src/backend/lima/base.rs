//! The base VM: prepared once, with the network and without any project, and cloned for each box.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;

use color_eyre::eyre::{Result, WrapErr};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::limactl::{Limactl, instance_name};
use super::machine::Machine;
use super::progress::follow;
use crate::base::stored::Stored;
use crate::relay::program;

const SCRIPT: &str = include_str!("../../../assets/lima/base.sh");

/// Lima installs rsync at every boot until it is there.
const PACKAGES: &[&str] = &[
    "bash",
    "ca-certificates",
    "curl",
    "git",
    "iproute2",
    "less",
    "nftables",
    "nodejs",
    "npm",
    "procps",
    "rsync",
];

/// Absent where the host's own program runs in the VM.
pub const COMPILED_RELAY: &str = "/usr/local/lib/safedev/relay";

/// In the folder of a base that is complete, and so of each whole clone of it.
#[derive(Serialize, Deserialize)]
struct Origin {
    base: String,
    made: Timestamp,
}

impl Stored for Origin {
    const VERSION: u32 = 1;
}

const ORIGIN: &str = "safedev.json";
const SUCCESSOR: &str = "base-next";

pub struct Base<'a> {
    lima: &'a Limactl,
    machine: &'a Machine,
    packages: Vec<&'a str>,
    relay_script: String,
    /// A hash of all that goes into it.
    name: String,
}

impl<'a> Base<'a> {
    pub fn new(lima: &'a Limactl, machine: &'a Machine, packages: &'a [String]) -> Result<Self> {
        let packages: Vec<_> =
            PACKAGES.iter().copied().chain(packages.iter().map(|p| &**p)).collect();
        let relay_script = program::compile_script()?;
        let changed = Path::new(&machine.image).metadata().and_then(|file| file.modified()).ok();
        let parts = (&machine.image, changed, machine.disk_bytes, &packages, SCRIPT, &relay_script);
        let name = instance_name("base", &serde_json::to_vec(&parts)?);
        Ok(Self { lima, machine, packages, relay_script, name })
    }

    /// Whether the VM is this base or a clone of it, in good order and stopped.
    pub fn is_origin_of(&self, name: &str) -> Result<bool> {
        let origin = |name| Origin::load(&self.lima.folder(name).join(ORIGIN)).ok().flatten();
        let is_current = |found: Origin| {
            found.base == self.name && origin(&self.name).is_none_or(|base| base.made == found.made)
        };
        Ok(origin(name).is_some_and(is_current)
            && self.lima.folder(name).join("disk").exists()
            && self.lima.instance(name)?.is_some_and(|instance| instance.is_stopped()))
    }

    /// Has the VM cloned afresh at its next start, and keeps its logs until then.
    pub fn disown(&self, name: &str) {
        let _ = std::fs::remove_file(self.lima.folder(name).join(ORIGIN));
    }

    /// Replaces the VM. It holds nothing that lasts: a box's home and workspace are the host's.
    pub fn clone_to(&self, name: &str, certificates: &str, progress: &dyn Fn(&str)) -> Result<()> {
        let _turn = self.take_turn(progress)?;
        if !self.is_origin_of(&self.name)? {
            self.make(&self.name, certificates, progress)?;
        }
        progress("Cloning the base VM");
        self.lima.delete(name)?;
        self.lima.run(&["clone", &self.name, name], &|_| ())
    }

    /// Gives the base's name. Each box takes the new one at its next start.
    pub fn remake(self, certificates: &str, progress: &dyn Fn(&str)) -> Result<String> {
        let _turn = self.take_turn(progress)?;
        // The base that works stays until its successor does.
        self.make(SUCCESSOR, certificates, progress)?;
        self.lima.delete(&self.name)?;
        self.lima.run(&["clone", SUCCESSOR, &self.name], &|_| ())?;
        self.lima.delete(SUCCESSOR).map(|()| self.name)
    }

    fn take_turn(&self, progress: &dyn Fn(&str)) -> Result<File> {
        let turn = File::create(self.lima.own_folder()?.1.join("lock"))?;
        if turn.try_lock().is_err() {
            progress("Waiting for another box to finish with the base VM");
            turn.lock()?;
        }
        Ok(turn)
    }

    fn make(&self, name: &str, certificates: &str, progress: &dyn Fn(&str)) -> Result<()> {
        self.prepare(name, certificates, &|text| {
            progress(&format!("Preparing the base VM: {text}"))
        })
        .inspect_err(|_| drop(self.lima.halt(name)))
        .wrap_err("cannot prepare the base VM")
    }

    fn prepare(&self, name: &str, certificates: &str, progress: &dyn Fn(&str)) -> Result<()> {
        let lima = self.lima;
        // Clones stand alone, so earlier bases are of no more use.
        let earlier =
            lima.names()?.into_iter().filter(|it| it.starts_with("base-") && *it != self.name);
        earlier.chain([name.to_owned()]).try_for_each(|other| lima.delete(&other))?;
        let config = lima.own_folder()?.1.join("base.yaml");
        std::fs::write(&config, self.machine.as_base())?;
        lima.run(&["create", &format!("--name={name}"), &config.to_string_lossy()], progress)?;
        lima.start(name, progress)?;

        // A company's CA may be needed to reach Debian, and must outlast an upgrade of the bundle.
        let trust =
            "tee -a /etc/ssl/certs/ca-certificates.crt >/usr/local/share/ca-certificates/host.crt";
        self.run(name, &["sh", "-c", trust], certificates.as_bytes(), progress)?;
        let script =
            |text: &str| format!("{}{text}", proxy_exports(|name| std::env::var(name).ok()));
        let install = [&["bash", "-s", "--"], &self.packages[..]].concat();
        // One group, so that the shell has read all of it before apt can read the same input.
        self.run(
            name,
            &install,
            script(&format!("{{\n{SCRIPT}}} </dev/null >&2\n")).as_bytes(),
            progress,
        )
        .wrap_err("cannot install its packages")?;
        if !self.runs_own_program(name)? {
            progress("Compiling the relay");
            self.run(
                name,
                &["sh", "-s", COMPILED_RELAY],
                script(&self.relay_script).as_bytes(),
                progress,
            )
            .wrap_err("cannot compile its relay")?;
        }
        self.run(name, &["sh", "-c", ": >/etc/machine-id && sync"], &[], progress)?;
        lima.run(&["stop", name], progress)?;
        Origin { base: self.name.clone(), made: Timestamp::now() }
            .save(&lima.folder(name).join(ORIGIN))
    }

    fn runs_own_program(&self, name: &str) -> Result<bool> {
        let Some(own) = program::own() else { return Ok(false) };
        let attempt = "cat >/dev/shm/own && install /dev/shm/own /own && /own --version; s=$?; rm /own; exit $s";
        Ok(self.run(name, &["sh", "-c", attempt], &std::fs::read(own)?, &|_| ()).is_ok())
    }

    fn run(&self, name: &str, argv: &[&str], input: &[u8], progress: &dyn Fn(&str)) -> Result<()> {
        // A file that has no name, since the input may hold a proxy's password.
        let (folder, path) = self.lima.own_folder()?;
        folder.remove_tree("input")?;
        let mut file =
            File::options().read(true).write(true).create_new(true).open(path.join("input"))?;
        folder.remove("input")?;
        file.write_all(input)?;
        file.rewind()?;
        let argv: Vec<_> = argv.iter().map(|word| word.as_bytes()).collect();
        follow(self.lima.as_root(name, &argv)?.stdin(file), progress)
    }
}

/// The host's proxy, for one script, so that no clone keeps it.
fn proxy_exports(variable: impl Fn(&str) -> Option<String>) -> String {
    let export = |name: &str| {
        let mut value = variable(name).or_else(|| variable(&name.to_uppercase()))?;
        if let Ok(mut url) = url::Url::parse(&value)
            && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
        {
            // The host's loopback, as a VM sees it.
            url.set_host(Some("192.168.5.2")).ok()?;
            value = url.into();
        }
        Some(format!("export {name}={}\n", shlex::try_quote(&value).ok()?))
    };
    ["http_proxy", "https_proxy", "no_proxy"].into_iter().filter_map(export).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_on_the_hosts_loopback_is_reached_through_the_gateway() {
        let variable = |name: &str| match name {
            "HTTPS_PROXY" => Some("http://me:pw@localhost:3128".to_owned()),
            "no_proxy" => Some("a.test; $(b)".to_owned()),
            _ => None,
        };
        assert_eq!(
            proxy_exports(variable),
            "export https_proxy=http://me:pw@192.168.5.2:3128/\nexport no_proxy='a.test; $(b)'\n"
        );
    }
}

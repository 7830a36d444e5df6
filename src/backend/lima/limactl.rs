//! Lima's command line, with a home of SafeDev's own so that no user's defaults merge into a box.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail};
use serde::Deserialize;

use super::progress::{follow, message, qemus_complaint};
use crate::base::dir::Dir;
use crate::base::process::{find_program, variable_os};
use crate::base::text::printable;
use crate::project::{Config, Home};

/// Before it, any user of a QEMU guest could become root there.
const OLDEST: [u32; 3] = [2, 1, 3];
const GET_LIMA: &str = "install Lima 2.1.3 or later (`brew install lima`, or see lima-vm.io)";

/// Lima has a key of its own, and the user's agent could only stall ssh or ask them questions.
const SSH_AGENT: &str = "SSH_AUTH_SOCK";

/// Lima's sockets lie below its home, and the path of a socket is short.
const LONGEST_HOME: usize = if cfg!(target_os = "macos") { 76 } else { 80 } - NAME_LENGTH;
const NAME_LENGTH: usize = 12;

#[derive(Clone)]
pub struct Limactl {
    program: PathBuf,
    home: PathBuf,
    /// Lima runs ssh and QEMU by name, so this leaves out every folder that a box can write.
    path: OsString,
}

#[derive(Deserialize)]
pub struct Instance {
    name: String,
    #[serde(default)]
    status: String,
    #[serde(default, rename = "driverPID")]
    pub driver_pid: u32,
}

impl Instance {
    pub fn is_stopped(&self) -> bool {
        self.status == "Stopped"
    }
}

/// A name that is as long as [`LONGEST_HOME`] allows for.
pub fn instance_name(kind: &str, identity: &[u8]) -> String {
    let mut name = format!("{kind}-{}", blake3::hash(identity).to_hex());
    name.truncate(NAME_LENGTH);
    name
}

pub fn lima_home(home: &Home) -> Result<PathBuf> {
    let chosen = variable_os("SAFEDEV_LIMA_HOME");
    Ok(chosen.map_or(Ok(home.data_dir().join("lima")), std::path::absolute)?)
}

/// Whether Lima's templates, QEMU's options and ssh's config all take this path as it is.
pub fn is_plain(path: &Path) -> bool {
    let plain = |c: char| c.is_alphanumeric() || " /._-+@".contains(c);
    path.to_str().is_some_and(|path| path.chars().all(plain))
}

impl Limactl {
    pub fn find(home: &Home, config: &Config) -> Result<Self> {
        let folders = home.program_folders()?;
        let named = variable_os("SAFEDEV_LIMACTL");
        let named = named.map(PathBuf::from).or(config.lima.limactl.clone());
        let name = named.unwrap_or_else(|| "limactl".into());
        let Some(program) = find_program(&name.to_string_lossy(), &folders) else {
            bail!("cannot find {}; {GET_LIMA}, or choose another backend", printable(name));
        };
        let path = std::env::join_paths(folders)?;
        Ok(Self { program, home: lima_home(home)?, path })
    }

    /// Whether it can make VMs here. Makes its home.
    pub fn check(mut self) -> Result<Self> {
        if rustix::process::geteuid().is_root() {
            bail!("Lima does not run as root; run SafeDev as an ordinary user");
        }
        let version = self.output(&["--version"])?;
        if !is_recent(&version) {
            bail!(
                "this Lima ({}) is too old to keep a box in; {GET_LIMA}",
                printable(version.trim())
            );
        }
        crate::project::make_private(&self.home)?;
        // Lima resolves links before it measures.
        self.home = self.home.canonicalize()?;
        if self.home.as_os_str().len() > LONGEST_HOME || !is_plain(&self.home) {
            bail!(
                "Lima cannot keep its VMs in {}; set SAFEDEV_LIMA_HOME to a folder whose path has \
                 at most {LONGEST_HOME} bytes and no punctuation but . _ -",
                printable(&self.home)
            );
        }
        Ok(self)
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn folder(&self, name: &str) -> PathBuf {
        self.home.join(name)
    }

    /// For what SafeDev keeps beside the VMs. Lima passes over names that start like this.
    pub fn own_folder(&self) -> Result<(Dir, PathBuf)> {
        Ok((Dir::open(&self.home)?.make_dir("_safedev")?, self.home.join("_safedev")))
    }

    pub fn list(&self) -> Result<Vec<Instance>> {
        let listed = self.output(&["list", "--json"])?;
        let instances = listed.lines().map(serde_json::from_str).collect::<Result<_, _>>();
        instances.wrap_err("cannot understand what `limactl list` said")
    }

    pub fn instance(&self, name: &str) -> Result<Option<Instance>> {
        Ok(self.list()?.into_iter().find(|instance| instance.name == name))
    }

    pub fn names(&self) -> Result<Vec<String>> {
        Ok(self.list()?.into_iter().map(|instance| instance.name).collect())
    }

    pub fn start(&self, name: &str, progress: &dyn Fn(&str)) -> Result<()> {
        // Lima would make a missing one from its default template, which mounts the home folder.
        if !self.folder(name).join("lima.yaml").exists() {
            bail!("the VM {name} was deleted while it was being started; try again");
        }
        let Err(error) = self.run(&["start", name], progress) else { return Ok(()) };
        // Lima says so when its guest agent is slow to start. A box needs no agent, and makes its
        // own check of everything that it does need.
        if format!("{error:#}").contains("DEGRADED.") {
            return Ok(());
        }
        let (_, folder) = (self.halt(name), self.folder(name));
        let cause = qemus_complaint(&folder).map_or(error, color_eyre::Report::msg);
        Err(cause.wrap_err(format!("the VM did not start; its logs are in {}", folder.display())))
    }

    pub fn halt(&self, name: &str) -> Result<()> {
        match self.folder(name).join("lima.yaml").exists() {
            true => self.run(&["stop", "--force", name], &|_| ()),
            false => Ok(()),
        }
    }

    pub fn delete(&self, name: &str) -> Result<()> {
        if self.folder(name).exists() {
            self.run(&["delete", "--force", name], &|_| ())?;
        }
        // Lima does not know a folder that has lost its lima.yaml, but will not reuse its name.
        Dir::open(&self.home)?.remove_tree(name)?;
        Ok(self.own_folder()?.0.remove_tree(name)?)
    }

    pub fn run(&self, args: &[&str], progress: &dyn Fn(&str)) -> Result<()> {
        let mut command = self.command(args);
        follow(command.stdin(Stdio::null()), progress)
            .wrap_err_with(|| format!("`limactl {}` failed", args[0]))
    }

    /// A command for root in the VM, on a connection of its own.
    pub fn as_root(&self, name: &str, argv: &[&[u8]]) -> Result<Command> {
        let line = shlex::bytes::try_join([&b"sudo"[..], b"-n"].iter().chain(argv).copied())?;
        let folders: Vec<_> = std::env::split_paths(&self.path).collect();
        let ssh = find_program("ssh", &folders).ok_or_eyre("cannot find ssh; install OpenSSH")?;
        let mut command = Command::new(ssh);
        command.args(["-T", "-a", "-x", "-F"]).arg(self.folder(name).join("ssh.config"));
        for option in ["ControlMaster=no", "ControlPath=none", "BatchMode=yes", "LogLevel=ERROR"] {
            command.args(["-o", option]);
        }
        command.env_remove(SSH_AGENT);
        // A connection that a laptop's sleep has cut is noticed within two minutes.
        command.args(["-o", "ServerAliveInterval=15", "-o", "ServerAliveCountMax=8"]);
        command.arg(format!("lima-{name}")).arg(OsString::from_vec(line));
        Ok(command)
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(["--tty=false", "--log-format=json"]).args(args).current_dir("/");
        command.env("LIMA_HOME", &self.home).env("PATH", &self.path).env_remove(SSH_AGENT);
        command
    }

    fn output(&self, args: &[&str]) -> Result<String> {
        let output = self.command(args).output();
        let output = output.wrap_err_with(|| format!("cannot run {}", self.program.display()))?;
        if !output.status.success() {
            let said: Vec<_> =
                String::from_utf8_lossy(&output.stderr).lines().map(message).collect();
            bail!("`limactl {}` failed: {}", args[0], said.join("\n"));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

fn is_recent(version: &str) -> bool {
    let number = version.split_whitespace().last().unwrap_or_default().trim_start_matches('v');
    let (release, suffix) = number.split_once('-').unwrap_or((number, ""));
    let release: Vec<u32> = release.split('.').map_while(|part| part.parse().ok()).collect();
    let is_preview = suffix.starts_with(char::is_alphabetic);
    release.len() == 3 && (release[..] > OLDEST[..] || (release == OLDEST && !is_preview))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lima_that_keeps_root_from_its_users_will_do() {
        for version in ["2.1.3", "2.10.0", "v2.1.3-41-g183a60d7", "2.2.0-rc.0", "3.0.0\n"] {
            assert!(is_recent(&format!("limactl version {version}")), "{version}");
        }
        for version in ["2.1.2", "2.1.3-rc.1", "1.9.9", "183a60d7", "<unknown>", ""] {
            assert!(!is_recent(&format!("limactl version {version}")), "{version}");
        }
    }
}

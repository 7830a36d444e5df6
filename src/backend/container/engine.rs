//! Finding Docker or Podman, calling it, and what it says that it can do.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use color_eyre::eyre::{Report, Result, WrapErr, bail, eyre};
use serde_json::Value;

use crate::base::process::find_program;
use crate::base::text::printable_lines;
use crate::project::{BackendKind, Home};

const TIME_TO_REMOVE: Duration = Duration::from_secs(30);

/// The engine's command-line program.
#[derive(Clone)]
pub struct Client {
    pub kind: BackendKind,
    pub home: Home,
    program: PathBuf,
    path: OsString,
}

impl Client {
    pub fn find(kind: BackendKind) -> Result<Self> {
        let home = Home::from_env()?;
        let folders = home.program_folders()?;
        let Some(program) = find_program(&kind.to_string(), &folders) else {
            bail!(
                "{kind} is not installed, or not on your PATH. Install it, or choose another \
                 backend with `safedev up --backend NAME`"
            );
        };
        Ok(Self { kind, home, program, path: std::env::join_paths(folders)? })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.env("PATH", &self.path).current_dir("/").stdin(Stdio::null());
        command
    }

    /// What the call printed or, as the error, what it complained of.
    pub fn ask(&self, args: &[impl AsRef<OsStr>]) -> Result<String> {
        let output = self.command().args(args).output();
        let output = output.wrap_err_with(|| format!("cannot run {}", self.program.display()))?;
        if !output.status.success() {
            bail!("{}", printable_lines(String::from_utf8_lossy(&output.stderr).trim()));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    pub fn check(&self) -> Result<()> {
        self.ask(&["ps", "--quiet", "--last", "1"])
            .map(drop)
            .map_err(|cause| self.unreachable(cause))
    }

    /// By the numbering of the machine that the engine runs on.
    pub fn first_process(&self, name: &str) -> Result<u32> {
        Ok(self
            .ask(&["container", "inspect", "--format", "{{.State.Pid}}", name])?
            .trim()
            .parse()?)
    }

    /// Returns when the engine has no container of this name.
    pub fn remove(&self, name: &str) -> Result<()> {
        let deadline = Instant::now() + TIME_TO_REMOVE;
        let by_name = format!("name={name}");
        while !self.ask(&["ps", "--all", "--quiet", "--filter", &by_name])?.trim().is_empty() {
            // It fails while the engine is removing the container by itself.
            let failure = self.ask(&["rm", "--force", "--volumes", name]).err();
            if Instant::now() > deadline {
                let cause = failure.unwrap_or_else(|| eyre!("it is still there"));
                return Err(cause.wrap_err(format!("{} cannot remove {name}", self.kind)));
            }
        }
        Ok(())
    }

    fn unreachable(&self, cause: Report) -> Report {
        let fix = match self.kind {
            _ if cause.to_string().to_lowercase().contains("permission denied") => {
                "Give your user access to it, or use its rootless mode"
            }
            BackendKind::Podman if cfg!(target_os = "linux") => "See what `podman info` says",
            BackendKind::Podman => "Start it with `podman machine start`",
            _ if cfg!(target_os = "linux") => "Start it, for example with `systemctl start docker`",
            _ => "Start Docker Desktop, or whatever runs your engine",
        };
        eyre!("{} does not answer. {fix}, and try again. It said: {cause:#}", self.kind)
    }
}

/// An engine that answered.
pub struct Engine {
    pub client: Client,
    pub traits: Traits,
}

#[derive(Debug, PartialEq)]
pub struct Traits {
    /// Whatever the program is called: `docker` may be Podman under another name.
    pub is_podman: bool,
    pub rootless: bool,
    /// Each is `None` where the engine cannot limit it, and else how much its machine has.
    pub cpus: Option<u64>,
    pub memory_bytes: Option<u64>,
    pub limits_processes: bool,
}

impl Engine {
    pub fn connect(kind: BackendKind) -> Result<Self> {
        let client = Client::find(kind)?;
        let info = client.ask(&["info", "--format", "{{json .}}"]);
        let traits = info.and_then(|info| Traits::read(&serde_json::from_str(&info)?));
        Ok(Self { traits: traits.map_err(|cause| client.unreachable(cause))?, client })
    }
}

impl Traits {
    fn read(info: &Value) -> Result<Self> {
        let has = |list: &Value, entry: &str| {
            list.as_array().is_some_and(|all| all.contains(&entry.into()))
        };
        if let Some(host) = info.get("host") {
            let controls = |name| has(&host["cgroupControllers"], name);
            return Ok(Self {
                is_podman: true,
                rootless: host["security"]["rootless"] == true,
                cpus: host["cpus"].as_u64().filter(|_| controls("cpu")),
                memory_bytes: host["memTotal"].as_u64().filter(|_| controls("memory")),
                limits_processes: controls("pids"),
            });
        }
        // Some of Docker's clients succeed without an engine, and tell of it only here.
        if let Some(error) = info["ServerErrors"][0].as_str() {
            bail!("{}", printable_lines(error));
        }
        Ok(Self {
            is_podman: false,
            rootless: has(&info["SecurityOptions"], "name=rootless"),
            cpus: info["NCPU"].as_u64().filter(|_| info["CpuCfsQuota"] == true),
            memory_bytes: info["MemTotal"].as_u64().filter(|_| info["MemoryLimit"] == true),
            limits_processes: info["PidsLimit"] == true,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_limit_that_a_rootless_engine_cannot_enforce_is_not_claimed() {
        let docker = json!({
            "SecurityOptions": ["name=rootless"], "NCPU": 8, "MemTotal": 1000,
            "CpuCfsQuota": false, "MemoryLimit": true, "PidsLimit": true,
        });
        let podman = json!({ "host": {
            "security": { "rootless": true }, "cpus": 8, "memTotal": 1000,
            "cgroupControllers": ["memory", "pids"],
        }});
        for (info, is_podman) in [(docker, false), (podman, true)] {
            let (rootless, limits_processes) = (true, true);
            assert_eq!(
                Traits::read(&info).unwrap(),
                Traits {
                    is_podman,
                    rootless,
                    cpus: None,
                    memory_bytes: Some(1000),
                    limits_processes
                }
            );
        }
    }
}

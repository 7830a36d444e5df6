//! A running VM and the one ssh connection on which its box lives.

use std::ffi::OsStr;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail};
use rustix::process::{self, Pid};

use super::base::COMPILED_RELAY;
use super::limactl::Limactl;
use super::shares::Shares;
use crate::backend::{Meter, Plan, Running, Usage, etc};
use crate::base::dir::Dir;
use crate::base::process::last_words;
use crate::relay::{mux, program};

const SCRIPT: &str = include_str!("../../../assets/lima/box.sh");
const TIME_TO_START: Duration = Duration::from_secs(180);
const TIME_TO_END: Duration = Duration::from_secs(15);

/// Dropping it stops the VM.
pub struct Vm {
    lima: Limactl,
    name: String,
    /// The host process whose memory and CPU time are the VM's.
    holder: Option<u32>,
    meter: Meter,
    connection: Option<Connection>,
    running: bool,
}

struct Connection {
    ssh: Child,
    link: Option<UnixStream>,
    /// What ssh and the guest said on stderr. It arrives when ssh has ended.
    last_words: Receiver<String>,
}

impl Vm {
    pub fn boot(lima: &Limactl, name: &str, progress: &dyn Fn(&str)) -> Result<Self> {
        lima.start(name, progress)?;
        let (lima, name, meter) = (lima.clone(), name.to_owned(), Meter::default());
        let mut vm = Self { lima, name, holder: None, meter, connection: None, running: true };
        vm.holder = vm.find_holder()?;
        Ok(vm)
    }

    /// Builds the box in the VM, and gives the link to its relay.
    pub fn connect(&mut self, plan: &Plan, shares: &Shares) -> Result<UnixStream> {
        let (uid, gid) = (process::geteuid().as_raw(), process::getegid().as_raw());
        stage(shares.files(), uid, gid, &plan.hostname)
            .wrap_err("cannot prepare the box's files")?;
        let numbers = [uid, gid, plan.resources.processes(), shares.folders.len() as u32];
        let numbers = numbers.map(|number| number.to_string());
        let argv = ["unshare", "--mount", "--uts", "bash", "-c", SCRIPT, "box.sh", COMPILED_RELAY];
        let argv = argv.into_iter().chain(numbers.iter().map(String::as_str)).map(OsStr::new);
        let argv = argv.chain(shares.bind_arguments());
        let argv: Vec<_> = argv.map(OsStr::as_encoded_bytes).collect();

        let connection =
            self.connection.insert(Connection::open(self.lima.as_root(&self.name, &argv)?)?);
        let pipes = connection.ssh.stdout.take().zip(connection.ssh.stdin.take());
        let (from_guest, to_guest) = pipes.ok_or_eyre("ssh has no pipes")?;
        let on_fault = |fault| tracing::warn!("the link to the VM broke: {fault}");
        match mux::host(from_guest, to_guest, TIME_TO_START, on_fault) {
            Ok(link) => Ok(connection.link.insert(link).try_clone()?),
            Err(error) => match connection.close() {
                said if said.is_empty() => Err(error).wrap_err("cannot build the box in its VM"),
                said => bail!("cannot build the box in its VM, so nothing was run: {said}"),
            },
        }
    }

    /// With Virtualization.framework, Lima's driver only talks to a service that holds the VM.
    /// That is no child of Lima's, and is known by the disk that it has open.
    fn find_holder(&self) -> Result<Option<u32>> {
        let driver = self.lima.instance(&self.name)?.map(|instance| instance.driver_pid);
        if !cfg!(target_os = "macos") {
            return Ok(driver.filter(|pid| *pid > 0));
        }
        let disk = self.lima.folder(&self.name).join("disk");
        let users = Command::new("/usr/sbin/lsof")
            .args(["-t", "-a", "-c", "com.apple.V"])
            .arg(disk)
            .output()?;
        Ok(String::from_utf8_lossy(&users.stdout).lines().find_map(|pid| pid.parse().ok()))
    }
}

/// Puts the host's relay and the box's part of /etc where the guest's script looks for them.
fn stage(files: &Path, uid: u32, gid: u32, hostname: &str) -> Result<()> {
    if let Some(relay) = program::own() {
        std::fs::copy(relay, files.join("relay"))?;
    }
    let folder = Dir::open(files)?.make_dir("etc")?;
    for (name, text) in etc::files(uid, gid, hostname) {
        folder.write(name, text.as_bytes(), 0o644)?;
    }
    for (link, target) in etc::links() {
        let link = files.join(link.trim_start_matches('/'));
        std::fs::create_dir_all(link.parent().unwrap_or(files))?;
        std::os::unix::fs::symlink(target, link)?;
    }
    Ok(())
}

impl Connection {
    fn open(mut command: Command) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut ssh = command.spawn().wrap_err("cannot run ssh")?;
        let last_words = last_words(ssh.stderr.take().ok_or_eyre("ssh has no pipes")?)?;
        Ok(Self { ssh, link: None, last_words })
    }

    /// Gives the guest time to end the box and write out what it has cached.
    fn close(&mut self) -> String {
        if let Some(link) = self.link.take() {
            let _ = link.shutdown(Shutdown::Both);
        }
        let said = self.last_words.recv_timeout(TIME_TO_END).unwrap_or_default();
        let _ = self.ssh.kill();
        let _ = self.ssh.wait();
        said
    }
}

impl Running for Vm {
    fn measure(&mut self) -> Usage {
        self.holder.map(|pid| self.meter.measure(pid)).unwrap_or_default()
    }

    fn warden(&self) -> Result<Command> {
        self.lima.as_root(&self.name, &[b"sh", b"/run/safedev-warden"])
    }

    fn stop(&mut self) -> Result<()> {
        let said = self.connection.take().map(|mut connection| connection.close());
        if let Some(said) = said.filter(|said| !said.is_empty()) {
            tracing::warn!("the VM said: {said}");
        }
        if std::mem::take(&mut self.running) {
            self.lima.halt(&self.name)?;
        }
        // Lima does not wait for what it kills, which holds the disk until it is gone.
        let holder = self.holder.take().and_then(|pid| Pid::from_raw(pid as i32));
        let deadline = Instant::now() + TIME_TO_END;
        while holder.is_some_and(|pid| process::test_kill_process(pid).is_ok())
            && Instant::now() < deadline
        {
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }
}

impl Drop for Vm {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}

//! Finding, starting and ending a keeper's process.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail};
use rustix::process::{Pid, Signal, kill_process};

use crate::base::dir::if_exists;
use crate::base::process::own_program;
use crate::project::Project;

pub const KEEPER_ROLE: &str = "__keeper";

const TIME_TO_LEAVE: Duration = Duration::from_secs(20);
const LOG_LIMIT: u64 = 1 << 20;
/// The shortest limit on a socket's address, which is macOS's.
const LONGEST_SOCKET_PATH: usize = 103;

pub fn log_file(project: &Project) -> PathBuf {
    project.dir().join("keeper.log")
}

/// For a keeper, whose log is its standard error. A box chooses how many notices it causes.
pub fn empty_log_if_full() {
    if rustix::fs::fstat(io::stderr()).is_ok_and(|log| log.st_size as u64 > LOG_LIMIT) {
        let _ = rustix::fs::ftruncate(io::stderr(), 0);
    }
}

/// `None` when no keeper listens.
pub fn connect(project: &Project) -> Result<Option<UnixStream>> {
    match at_socket(project, |path| UnixStream::connect(path)) {
        Err(error)
            if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) =>
        {
            Ok(None)
        }
        other => other.map(Some).wrap_err("cannot reach the box's keeper"),
    }
}

/// Returns when a keeper listens.
pub fn spawn(project: &Project) -> Result<()> {
    if !project.state_file().exists() {
        bail!("the box of {} has been destroyed", project.title());
    }
    let log = private_file(OpenOptions::new().append(true), &log_file(project))?;
    let mut keeper = own_program(KEEPER_ROLE)?
        .args([project.home.config_dir(), project.home.data_dir(), project.name.as_ref()])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(log)
        .spawn()
        .wrap_err("cannot start the box's keeper")?;
    // It closes its output when it listens, and says there why if it cannot.
    let mut failure = String::new();
    keeper.stdout.take().ok_or_eyre("the keeper has no output")?.read_to_string(&mut failure)?;
    // A dashboard outlives many keepers, which would otherwise stay as zombies.
    std::thread::spawn(move || keeper.wait());
    if !failure.is_empty() {
        bail!("{}", failure.trim_end());
    }
    Ok(())
}

/// The right to be a project's keeper. The kernel takes it back however the process ends.
pub struct Claim {
    socket: PathBuf,
    _lock: File,
}

impl Claim {
    /// `None` when another keeper serves the project.
    pub fn take(project: &Project) -> Result<Option<(Self, UnixListener)>> {
        let lock = lock_file(project)?;
        let mut taken = false;
        let settled = wait_until(|| {
            taken = try_lock(&lock)?;
            Ok(taken || connect(project)?.is_some())
        })?;
        if !settled {
            bail!("the box's last keeper has not ended; run `safedev stop` and try again");
        } else if !taken {
            return Ok(None);
        }
        lock.write_all_at(format!("{:<10}\n", std::process::id()).as_bytes(), 0)?;
        let socket = project.run_file("sock");
        if_exists(std::fs::remove_file(&socket))?;
        let listener = at_socket(project, |path| UnixListener::bind(path))
            .wrap_err_with(|| format!("cannot listen at {}", socket.display()))?;
        Ok(Some((Self { socket, _lock: lock }, listener)))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.socket);
    }
}

/// Ends a keeper without talking to it.
pub fn terminate(project: &Project) -> Result<()> {
    let lock = lock_file(project)?;
    for signal in [Signal::TERM, Signal::KILL] {
        // The number counts only while the lock is held: after that it may be anyone's.
        if try_lock(&lock)? {
            return Ok(());
        }
        let holder = std::fs::read_to_string(project.run_file("lock"))?;
        let pid = holder.trim().parse().ok().and_then(Pid::from_raw);
        let pid = pid.ok_or_eyre("cannot tell which process is the keeper")?;
        let _ = kill_process(pid, signal).and_then(|()| kill_process(pid, Signal::CONT));
        if wait_until(|| try_lock(&lock))? {
            return Ok(());
        }
    }
    bail!("the keeper of {} will not end", project.title())
}

fn lock_file(project: &Project) -> Result<File> {
    private_file(OpenOptions::new().write(true), &project.run_file("lock"))
}

fn private_file(options: &mut OpenOptions, path: &Path) -> Result<File> {
    let opened = options.create(true).mode(0o600).open(path);
    opened.wrap_err_with(|| format!("cannot open {}", path.display()))
}

fn try_lock(file: &File) -> Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error).wrap_err("cannot lock the project"),
    }
}

fn wait_until(mut holds: impl FnMut() -> Result<bool>) -> Result<bool> {
    let start = Instant::now();
    while !holds()? {
        if start.elapsed() > TIME_TO_LEAVE {
            return Ok(false);
        }
        std::thread::sleep(Duration::from_millis(1).max(start.elapsed() / 16));
    }
    Ok(true)
}

fn at_socket<T>(project: &Project, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let path = project.run_file("sock");
    if path.as_os_str().len() <= LONGEST_SOCKET_PATH || !cfg!(target_os = "linux") {
        return open(&path);
    }
    let folder = File::open(project.home.run_dir())?;
    let short = PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd()));
    open(&short.join(path.file_name().unwrap_or_default()))
}

//! What stands in for a package manager in the box: it asks the keeper and does as it is told.

use std::ffi::OsString;
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::Signal;

use super::{SHIM_SOCKET, jobs, shell_status};
use crate::relay::protocol::{
    Environment, GUEST_GUARDRAILS, GUEST_PROGRAM, GUEST_SHIMS, SHIM_PROGRAM, SHIM_QUIET, ShimCall,
    ShimStep,
};
use crate::relay::wire::{self, BOX_FRAME_LIMIT, Inbox};

/// Acts as the shim that this process was started as, if it was, and gives its exit status.
pub fn run_if_called() -> Option<i32> {
    let mut args = std::env::args_os();
    let program = PathBuf::from(args.next()?).file_name()?.to_str()?.to_owned();
    let is_shim = Path::new(GUEST_SHIMS).join(&program).is_symlink()
        // After an upgrade on the host, the name ends in ` (deleted)`.
        && std::env::current_exe().is_ok_and(|exe| exe.to_string_lossy().starts_with(GUEST_PROGRAM));
    is_shim.then(|| {
        stand_in(&program, args.collect()).unwrap_or_else(|error| {
            eprintln!("safedev: {error}");
            if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
        })
    })
}

fn stand_in(program: &str, args: Vec<OsString>) -> io::Result<i32> {
    let directory = std::env::current_dir()?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    let locate = |program: &str| {
        let others = std::env::split_paths(&path).filter(|folder| {
            ![GUEST_SHIMS, GUEST_GUARDRAILS].iter().any(|own| folder == Path::new(own))
        });
        jobs::locate(program.as_ref(), others, &directory).map_err(|error| {
            io::Error::new(error.kind(), format!("{program}: command not found in the box"))
        })
    };
    let real = locate(program)?;
    let command = |args: Vec<OsString>, env: Environment| -> io::Result<Command> {
        let other =
            env.iter().find(|(name, _)| name == SHIM_PROGRAM).map(|(_, other)| locate(other));
        let mut command = Command::new(other.transpose()?.as_ref().unwrap_or(&real));
        if env.iter().any(|(name, _)| name == SHIM_QUIET) {
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        }
        for (name, value) in env {
            match value.is_empty() || name == SHIM_QUIET || name == SHIM_PROGRAM {
                true => command.env_remove(name),
                false => command.env(name, value),
            };
        }
        command.args(args);
        Ok(command)
    };

    let keeper = UnixStream::connect_addr(&SocketAddr::from_abstract_name(SHIM_SOCKET)?)?;
    wire::send(
        &keeper,
        &ShimCall { program: program.to_owned(), args, directory: directory.clone() },
        &[],
    )?;
    let mut inbox = Inbox::new(BOX_FRAME_LIMIT);
    while let Some((step, _)) = inbox.receive(&keeper)? {
        match step {
            ShimStep::Say(text) => eprintln!("safedev: {text}"),
            ShimStep::Exec { args, env } => return Err(command(args, env)?.exec()),
            ShimStep::Run { args, env } => wire::send(&keeper, &run(command(args, env)?)?, &[])?,
            ShimStep::Exit(status) => return Ok(status),
        }
    }
    Err(io::Error::other("the host did not answer, so nothing was run"))
}

#[allow(unsafe_code)]
fn run(mut command: Command) -> io::Result<i32> {
    let die_with_shim =
        || Ok(rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?);
    // SAFETY: prctl is a bare system call, which is allowed between fork and exec.
    let mut child = unsafe { command.pre_exec(die_with_shim) }.spawn()?;
    // The keyboard's signals reach the real program too. The shim stays to report how it ended.
    let before = [libc::SIGINT, libc::SIGQUIT].map(|signal| {
        // SAFETY: ignoring a signal installs no handler.
        (signal, unsafe { libc::signal(signal, libc::SIG_IGN) })
    });
    let status = child.wait().map(shell_status);
    for (signal, disposition) in before {
        // SAFETY: it was the default or ignored, which the next program is to inherit.
        unsafe { libc::signal(signal, disposition) };
    }
    status
}

//! Starting a program on a pseudo-terminal of its own.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::process::Command;

use portable_pty::{CommandBuilder, MasterPty, PtySize, native_pty_system};

pub struct Pty {
    master: Box<dyn MasterPty + Send>,
    /// The caller reaps it.
    pub pid: u32,
}

impl Pty {
    /// The program gets exactly the variables that are set on `command`.
    pub fn spawn(command: &Command, rows: u16, cols: u16) -> io::Result<Self> {
        let pair = native_pty_system().openpty(pty_size(rows, cols)).map_err(io::Error::other)?;
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.env_clear();
        for (name, value) in command.get_envs() {
            builder.env(name, value.unwrap_or_default());
        }
        if let Some(folder) = command.get_current_dir() {
            builder.cwd(folder);
        }
        let child = pair.slave.spawn_command(builder).map_err(io::Error::other)?;
        let pid = child.process_id().ok_or_else(|| io::Error::other("it got no process id"))?;
        Ok(Self { master: pair.master, pid })
    }

    /// Reads what the program prints, and writes what is typed at it.
    #[allow(unsafe_code)]
    pub fn channel(&self) -> io::Result<OwnedFd> {
        let raw = self.master.as_raw_fd().ok_or_else(|| io::Error::other("it has no handle"))?;
        // SAFETY: `self.master` keeps the descriptor open while it is copied.
        unsafe { BorrowedFd::borrow_raw(raw) }.try_clone_to_owned()
    }

    pub fn resize(&self, rows: u16, cols: u16) -> io::Result<()> {
        self.master.resize(pty_size(rows, cols)).map_err(io::Error::other)
    }
}

fn pty_size(rows: u16, cols: u16) -> PtySize {
    PtySize { rows, cols, ..PtySize::default() }
}

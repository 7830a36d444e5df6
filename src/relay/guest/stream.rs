//! The relay of a container or VM, whose link is multiplexed over its standard input and output.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::thread;

use rustix::thread::UnshareFlags;
use rustix::{process, stdio};

use super::{privileges, seccomp, tether};
use crate::relay::files::raise_open_files;
use crate::relay::mux;
use crate::relay::wire::{BOX_FRAME_LIMIT, Inbox};

/// Returns when the host has gone, whatever the relay is busy with. In a VM, `--anchor=FOLDER`
/// gives it a [`tether`].
pub fn main() -> io::Result<()> {
    let input = io::stdin().as_fd().try_clone_to_owned()?;
    let output = io::stdout().as_fd().try_clone_to_owned()?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    stdio::dup2_stdin(&null)?;
    stdio::dup2_stdout(&null)?;
    // It holds one for each connection, and a login's usual limit is 1,024.
    raise_open_files();
    // A container starts as root where only its root can write the user's files.
    if process::geteuid().is_root() {
        privileges::enter_as_dev(UnshareFlags::empty())
            .and_then(|()| privileges::drop_all())
            .map_err(|error| io::Error::other(format!("cannot give up being root: {error}")))?;
    }
    let argument = std::env::args().nth(2).unwrap_or_default();
    if let Some(anchor) = argument.strip_prefix("--anchor=") {
        tether::tie_to(anchor).map_err(|error| {
            io::Error::other(format!("the VM needs Linux 6.2 or later, with Landlock: {error}"))
        })?;
    }
    // An engine's own filter lets more through, and a VM has none.
    seccomp::install().map_err(io::Error::other)?;

    let (link, relays_end) = UnixStream::pair()?;
    // Held until the failure is told, since the link's end is this process's end.
    let held = relays_end.try_clone()?;
    thread::Builder::new().spawn(move || {
        if let Err(error) = super::serve(relays_end, Inbox::new(BOX_FRAME_LIMIT)) {
            eprintln!("safedev: the relay failed: {error}");
        }
        drop(held);
    })?;
    mux::guest(input, output, link)
}

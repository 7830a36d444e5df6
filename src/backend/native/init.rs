//! The steps from a fresh host process to a confined relay, and the monitor that outlasts it.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use color_eyre::eyre::{OptionExt, Result, WrapErr};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{self, Pid, PidfdFlags, Signal, WaitOptions};

use super::limits::{Held, Limits};
use super::{Blueprint, Built, confine, namespaces, root};
use crate::backend::Mount;
use crate::base::process::shed_inheritance;
use crate::relay::guest::{self, privileges, seccomp};
use crate::relay::wire::{self, BOX_FRAME_LIMIT, Inbox};

/// The link arrives as standard input.
pub fn main() -> Result<()> {
    shed_inheritance();
    let link = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    let mut inbox = Inbox::new(BOX_FRAME_LIMIT);
    let (blueprint, _) = inbox.receive(&link)?.ok_or_eyre("no plan for the box")?;

    let built: Built = build(&blueprint, &link, &mut inbox).map_err(|error| format!("{error:#}"));
    wire::send(&link, &built, &[])?;
    if built.is_ok() {
        guest::serve(link, inbox)?;
    }
    Ok(())
}

/// Returns only in the box's first process, or with an error.
fn build(
    blueprint: &Blueprint,
    link: &UnixStream,
    inbox: &mut Inbox,
) -> Result<(Vec<String>, Held)> {
    let host_user_is_root = process::geteuid().is_root();
    let limits = Limits::prepare(&blueprint.plan);
    namespaces::enter()?;
    if let Some(first_process) = fork().wrap_err("cannot start the box's first process")? {
        monitor(first_process, link, limits);
    }
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    let held = limits.enter()?;
    namespaces::furnish(&blueprint.plan.hostname)?;
    let root = root::Root::build(blueprint, host_user_is_root)?;
    let (mounts, _): (Vec<Mount>, _) = inbox.receive(link)?.ok_or_eyre("no mounts for the box")?;
    root.complete_and_enter(&mounts)?;
    privileges::drop_all().wrap_err("cannot drop the box's privileges")?;
    let landlock = confine::landlock(&mounts).wrap_err("cannot apply Landlock")?;
    seccomp::install().wrap_err("cannot install the seccomp filter")?;

    let always = ["namespaces", "no capabilities", "seccomp"].into_iter();
    Ok((always.chain(landlock).map(str::to_owned).collect(), held))
}

#[allow(unsafe_code)]
fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: this process has one thread, or the kernel would have refused the user namespace.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid)),
    }
}

/// Ends the box when the keeper goes, from outside, where nothing in the box can prevent it.
fn monitor(first_process: Pid, link: &UnixStream, limits: Limits) -> ! {
    if let Ok(ended) = process::pidfd_open(first_process, PidfdFlags::empty()) {
        let mut either = [PollFd::new(&ended, PollFlags::IN), PollFd::new(link, PollFlags::RDHUP)];
        let _ = rustix::io::retry_on_intr(|| poll(&mut either, None));
    }
    // The kernel kills the rest of a pid namespace before its first process can be collected.
    let _ = process::kill_process(first_process, Signal::KILL);
    let _ = process::waitpid(Some(first_process), WaitOptions::empty());
    drop(limits);
    std::process::exit(0)
}

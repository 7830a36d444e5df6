//! Entering new namespaces, and what to tell the user where that is not allowed.

use std::fs;
use std::io;
use std::net::UdpSocket;
use std::os::fd::AsRawFd;

use color_eyre::eyre::{Result, WrapErr, eyre};
use rustix::mount::{MountPropagationFlags, mount_change};
use rustix::thread::UnshareFlags;

use crate::relay::guest::{privileges, redirect};

/// Tells by trying whether a box can be made, since no setting reliably says so.
pub fn probe_main() -> Result<()> {
    enter()
}

pub fn enter() -> Result<()> {
    try_enter().map_err(|error| {
        let setting = |name: &str| fs::read_to_string(format!("/proc/sys/{name}")).ok();
        let program = std::env::current_exe().unwrap_or_default();
        let fix = fix(|name| Some(setting(name)?.trim().to_owned()), &program.to_string_lossy());
        eyre!("this system does not let SafeDev make a box from namespaces ({error}), so nothing was run.\n{fix}")
    })
}

fn try_enter() -> io::Result<()> {
    let kinds = UnshareFlags::NEWNS
        | UnshareFlags::NEWPID
        | UnshareFlags::NEWNET
        | UnshareFlags::NEWIPC
        | UnshareFlags::NEWUTS
        | UnshareFlags::NEWCGROUP;
    privileges::enter_as_dev(kinds)?;
    // AppArmor may grant the namespace and still refuse every use of it, which shows here.
    Ok(mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?)
}

/// Gives the new namespaces a host name, a working loopback and the way to the relay.
pub fn furnish(hostname: &str) -> Result<()> {
    rustix::system::sethostname(hostname.as_bytes()).wrap_err("cannot set the box's host name")?;
    raise_loopback().wrap_err("cannot bring up the box's loopback interface")?;
    // The keeper finds out if this fails, and tells the user what then has no network.
    let _ = redirect::install();
    // For the name server, and dev servers on port 80. It may be read-only in a container.
    let _ = fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    Ok(())
}

#[allow(unsafe_code)]
fn raise_loopback() -> io::Result<()> {
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    // SAFETY: all zeroes is a valid ifreq, and the kernel only reads it during the call.
    let result = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|letter| letter as libc::c_char));
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn fix(setting: impl Fn(&str) -> Option<String>, program: &str) -> String {
    let is = |name, value| setting(name).as_deref() == Some(value);
    let sysctl = |assignment| format!("To allow it, run: sudo sysctl -w {assignment}");
    if is("user/max_user_namespaces", "0") {
        sysctl("user.max_user_namespaces=15000")
    } else if is("kernel/unprivileged_userns_clone", "0") {
        sysctl("kernel.unprivileged_userns_clone=1")
    } else if is("kernel/apparmor_restrict_unprivileged_userns", "1") {
        let profile = include_str!("../../../assets/safedev.apparmor");
        let profile = profile.replace("\"/usr/local/bin/safedev\"", &format!("{program:?}"));
        format!(
            "AppArmor restricts them. To allow them for SafeDev alone, save this as \
             /etc/apparmor.d/safedev:\n\n{profile}\n\
             Then run: sudo apparmor_parser -r /etc/apparmor.d/safedev"
        )
    } else {
        "If this is a container or another sandbox, run SafeDev outside it, or start it with user \
         namespaces allowed. Otherwise raise user.max_user_namespaces with sysctl."
            .to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn apparmor_gets_a_profile_for_this_program_alone() {
        let restricted = |name: &str| name.contains("apparmor").then(|| "1".to_owned());
        let fix = fix(restricted, "/opt/my tools/safedev");
        assert!(fix.contains(r#"profile safedev "/opt/my tools/safedev" flags=(unconfined) {"#));
        assert!(!fix.contains("sysctl"));
    }
}

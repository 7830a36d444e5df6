//! Becoming `dev` in a user namespace, and giving up every power for good.

use std::{fs, io};

use rustix::io::Errno;
use rustix::process::{getegid, geteuid};
use rustix::thread::{self, CapabilitySet, CapabilitySets, UnshareFlags};

use crate::relay::protocol::DEV_ID;

/// Enters a new user namespace, and the `other` kinds with it, where this user is `dev`.
#[allow(unsafe_code)]
pub fn enter_as_dev(other: UnshareFlags) -> io::Result<()> {
    let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
    // Only root may shed its groups; anyone else's grant nothing that the box can see.
    let _ = thread::set_thread_groups(&[]);
    // SAFETY: the call is unsafe only for unsharing the descriptor table, which is left out.
    unsafe { thread::unshare_unsafe((other | UnshareFlags::NEWUSER) - UnshareFlags::FILES) }?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{DEV_ID} {uid} 1"))?;
    fs::write("/proc/self/gid_map", format!("{DEV_ID} {gid} 1"))
}

pub fn drop_all() -> io::Result<()> {
    for number in 0..64 {
        let capability = CapabilitySet::from_bits_retain(1 << number);
        match thread::remove_capability_from_bounding_set(capability) {
            Err(Errno::INVAL) => break,
            other => other?,
        }
    }
    let none = CapabilitySet::empty();
    thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )?;
    Ok(thread::set_no_new_privs(true)?)
}

//! Giving up, for good, the powers that building the box needed.

use std::io;
use std::path::Path;

use color_eyre::eyre::Result;
use landlock::{
    ABI, Access as _, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
    path_beneath_rules,
};
use rustix::io::Errno;
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use super::root::SCRATCH;
use crate::backend::{Access, Plan};

/// The newest version that these rules were written for. Older kernels enforce what they can.
const LANDLOCK: ABI = ABI::V9;

pub fn drop_privileges() -> io::Result<()> {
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

/// A second wall behind the mounts. False where the kernel has no Landlock.
pub fn landlock(plan: &Plan) -> Result<bool> {
    let planned = plan.mounts.iter().filter(|mount| mount.access == Access::ReadWrite);
    let own = SCRATCH.iter().chain(&["/dev", "/proc"]).map(Path::new);
    let writable = planned.map(|mount| mount.guest.as_path()).chain(own);
    // Never granting this keeps out a socket that a host process opens in the workspace. Sockets
    // that the box itself makes are exempt.
    let everything_else = AccessFs::from_all(LANDLOCK) & !AccessFs::ResolveUnix;
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(LANDLOCK))?
        .scope(Scope::from_all(LANDLOCK))?
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::from_read(LANDLOCK)))?
        .add_rules(path_beneath_rules(writable, everything_else))?
        .restrict_self()?;
    Ok(status.ruleset != RulesetStatus::NotEnforced)
}

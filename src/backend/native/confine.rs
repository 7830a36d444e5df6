//! Confining the box with Landlock.

use std::path::Path;

use color_eyre::eyre::Result;
use landlock::{
    ABI, Access as _, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
    path_beneath_rules,
};

use crate::backend::plan::SCRATCH;
use crate::backend::{Access, Mount};

/// The newest version that these rules were written for. Older kernels enforce what they can.
const LANDLOCK: ABI = ABI::V9;

/// A second wall behind the mounts. Gives its name for the screen, unless the kernel has none.
pub fn landlock(mounts: &[Mount]) -> Result<Option<&'static str>> {
    let planned = mounts.iter().filter(|mount| mount.access == Access::ReadWrite);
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
    Ok(match status.ruleset {
        RulesetStatus::FullyEnforced => Some("Landlock with sockets"),
        RulesetStatus::PartiallyEnforced => Some("Landlock"),
        RulesetStatus::NotEnforced => None,
    })
}

//! Cutting a box in a VM off from every file at the instant that it loses a mount.
//!
//! On virtiofs the kernel drops a mount whenever the host fails to look up its place, and a box can
//! cause that. What the mount covered, such as the host's `.git`, is then bare. So the box's root
//! is itself mounted on each of those places, below an anchor folder, and falls off with any of
//! them. Landlock allows only what hangs from the anchor.

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr,
};

/// The first that governs truncating a file, from Linux 6.2.
const LANDLOCK: ABI = ABI::V3;

pub fn tie_to(anchor: &str) -> Result<(), Box<dyn std::error::Error>> {
    let everything = AccessFs::from_all(LANDLOCK);
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(everything)?
        .create()?
        .add_rule(PathBeneath::new(PathFd::new(anchor)?, everything))?
        .restrict_self()?;
    Ok(())
}

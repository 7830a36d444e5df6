//! The backend of a new project, where the user has named none.

use color_eyre::eyre::Result;

use crate::project::{BackendKind, Choices, Config, Mode};

/// Locked mode takes a VM where this machine can run one at full speed.
pub fn complete(choices: Choices, config: &Config) -> Result<Choices> {
    let has_kvm = || std::fs::OpenOptions::new().read(true).write(true).open("/dev/kvm").is_ok();
    let has_lima = || super::of(BackendKind::Lima).and_then(|lima| lima.check()).is_ok();
    let is_open = choices.backend.is_none() && config.named_backend()?.is_none();
    let takes_lima =
        is_open && choices.mode.or(config.mode) == Some(Mode::Locked) && has_lima() && has_kvm();
    Ok(Choices { backend: choices.backend.or(takes_lima.then_some(BackendKind::Lima)), ..choices })
}

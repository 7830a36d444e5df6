//! What a box is made of. A backend builds, stops and measures a box, and knows no policy.

mod choice;
mod container;
mod etc;
mod lima;
#[cfg(target_os = "linux")]
pub mod native;
mod plan;
mod usage;

use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use color_eyre::eyre::Result;
use serde::{Deserialize, Serialize};

pub use choice::complete;
pub use plan::{Access, Mount, Plan, lend};
pub use usage::{Allocation, Meter, Usage};

use crate::project::BackendKind;

/// What separates a box from the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Boundary {
    SharedKernel,
    VirtualMachine,
}

impl std::fmt::Display for Boundary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::SharedKernel => "shared kernel",
            Self::VirtualMachine => "own VM",
        })
    }
}

/// Every method may block.
pub trait Backend: Send + Sync {
    fn boundary(&self) -> Boundary;

    /// Whether it can work on this host. The error holds the fix.
    fn check(&self) -> Result<()>;

    /// Whether the host's toolchains and agents can run in its boxes.
    fn runs_host_tools(&self) -> bool;

    /// Makes afresh what its boxes start from, trusting these certificates for what it downloads.
    /// Gives its name, or `None` where boxes start from nothing.
    fn build(&self, _certificates: &str, _progress: &dyn Fn(&str)) -> Result<Option<String>> {
        Ok(None)
    }

    /// Lets it get on with a box whose plan still lacks its mounts, while those are worked out.
    fn foresee(&mut self, _plan: &Plan) -> Result<()> {
        Ok(())
    }

    /// The box must end when the link closes, so that it cannot outlive its keeper.
    fn start(&mut self, plan: &Plan, progress: &dyn Fn(&str)) -> Result<Started>;

    /// Removes what a stopped box has outside [`Plan::dir`].
    fn destroy(&self, name: &str, dir: &Path) -> Result<()>;
}

pub struct Started {
    /// Speaks the relay's protocol.
    pub link: UnixStream,
    /// How long a program's last output may arrive after word of its end.
    pub output_delay: Duration,
    /// What really confines this box, for the screen.
    pub protections: Vec<String>,
    pub allocation: Allocation,
    pub running: Box<dyn Running>,
}

pub trait Running: Send {
    fn measure(&mut self) -> Usage;

    /// A command that plays the warden for this box, on its standard input and output.
    fn warden(&self) -> Result<std::process::Command>;

    /// Returns when no process of the box is left.
    fn stop(&mut self) -> Result<()>;
}

pub fn of(kind: BackendKind) -> Result<Box<dyn Backend>> {
    match kind {
        #[cfg(target_os = "linux")]
        BackendKind::Native => Ok(Box::new(native::Native::default())),
        BackendKind::Docker | BackendKind::Podman => Ok(Box::new(container::Container(kind))),
        BackendKind::Lima => Ok(Box::new(lima::Lima)),
        #[cfg(not(target_os = "linux"))]
        BackendKind::Native => color_eyre::eyre::bail!("the native backend needs Linux"),
    }
}

/// The backends that work on this host.
pub fn available() -> Vec<BackendKind> {
    let works = |kind: &BackendKind| of(*kind).and_then(|backend| backend.check()).is_ok();
    BackendKind::ALL.iter().copied().filter(works).collect()
}

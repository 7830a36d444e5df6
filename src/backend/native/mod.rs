//! A box made of Linux namespaces, built by this program alone.
//!
//! The keeper starts a monitor with an empty environment. The monitor enters the namespaces and
//! forks the box's first process, which builds the file system, confines itself and becomes the
//! relay.

mod confine;
mod etc;
mod init;
mod limits;
mod mount;
mod namespaces;
mod root;

use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail, eyre};
use serde::{Deserialize, Serialize};

pub use init::main as box_main;
pub use namespaces::probe_main;

use self::limits::{Held, Watchdog};
use super::{Backend, Boundary, Meter, Plan, Running, Started, Usage};
use crate::base::process::own_program;
use crate::relay::protocol::WARDEN_ROLE;
use crate::relay::wire::{self, BOX_FRAME_LIMIT, Inbox};

pub const BOX_ROLE: &str = "__box";
pub const PROBE_ROLE: &str = "__probe";

#[derive(Default)]
pub struct Native {
    /// A box that is waiting for its mounts.
    begun: Option<NativeBox>,
}

/// The first message to the monitor. The second is the plan's mounts.
#[derive(Serialize, Deserialize)]
struct Blueprint {
    plan: Plan,
    program: PathBuf,
}

/// The first message back: the protections and limits in force, or why there is no box.
type Built = Result<(Vec<String>, Held), String>;

impl Backend for Native {
    fn boundary(&self) -> Boundary {
        Boundary::SharedKernel
    }

    fn check(&self) -> Result<()> {
        let probe = own_program(PROBE_ROLE)?.env_clear().output()?;
        if !probe.status.success() {
            bail!("{}", String::from_utf8_lossy(&probe.stderr).trim());
        }
        Ok(())
    }

    fn runs_host_tools(&self) -> bool {
        true
    }

    fn foresee(&mut self, plan: &Plan) -> Result<()> {
        self.begun = Some(NativeBox::begin(plan)?);
        Ok(())
    }

    fn start(&mut self, plan: &Plan, _: &dyn Fn(&str)) -> Result<Started> {
        let mut running = self.begun.take().map_or_else(|| NativeBox::begin(plan), Ok)?;
        let link = running.link.try_clone()?;
        // A box that could not be begun has hung up, and has said why.
        let _ = wire::send(&link, &plan.mounts, &[]);
        let (built, _) = Inbox::new(BOX_FRAME_LIMIT)
            .receive::<Built>(&link)?
            .ok_or_eyre("the box's first process ended while it was being set up")?;
        let (mut protections, held) = built.map_err(|reason| eyre!(reason))?;
        protections.extend(held.protections());
        if let Some(limit) = held.watched_bytes {
            running.watchdog = Some(Watchdog::start(running.monitor.id(), limit)?);
        }
        Ok(Started {
            link,
            output_delay: Duration::ZERO,
            protections,
            allocation: held.allocation,
            running: Box::new(running),
        })
    }

    fn destroy(&self, _: &str, _: &Path) -> Result<()> {
        // Namespaces end with their last process, so a stopped box has nothing left.
        Ok(())
    }
}

struct NativeBox {
    monitor: Child,
    link: UnixStream,
    meter: Meter,
    watchdog: Option<Watchdog>,
}

impl NativeBox {
    fn begin(plan: &Plan) -> Result<Self> {
        let program = std::env::current_exe().and_then(|path| path.canonicalize());
        let program =
            program.wrap_err("the safedev program was replaced; run the command again")?;
        let (link, theirs) = UnixStream::pair()?;
        let monitor = own_program(BOX_ROLE)?
            .env_clear()
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .wrap_err("cannot start the box's first process")?;
        let begun = Self { monitor, link, meter: Meter::default(), watchdog: None };
        let plan = Plan { mounts: Vec::new(), ..plan.clone() };
        wire::send(&begun.link, &Blueprint { plan, program }, &[])?;
        Ok(begun)
    }
}

impl Running for NativeBox {
    fn measure(&mut self) -> Usage {
        self.meter.measure(self.monitor.id())
    }

    fn warden(&self) -> Result<Command> {
        let mut command = own_program(WARDEN_ROLE)?;
        command.env_clear().args([&self.monitor.id().to_string(), "/"]);
        Ok(command)
    }

    fn stop(&mut self) -> Result<()> {
        self.watchdog = None;
        let _ = self.link.shutdown(Shutdown::Both);
        self.monitor.wait().map(drop).wrap_err("cannot wait for the box to end")
    }
}

impl Drop for NativeBox {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}

//! A box that is a container of Docker's or Podman's.
//!
//! The relay is the container's first process, and its link runs over the standard input and output
//! of `run --interactive`. That needs no socket, so it also reaches an engine inside a VM, and the
//! container ends when the keeper's end of the stream closes.

mod engine;
mod gauge;
mod image;
mod mounts;
mod options;
mod running;

use std::path::Path;
use std::time::Duration;

use color_eyre::eyre::Result;

use self::engine::{Client, Engine};
use self::image::Image;
use self::options::Options;
use self::running::RunningContainer;
use super::plan::unique_name;
use super::{Backend, Boundary, Plan, Started};
use crate::project::BackendKind;
use crate::relay::protocol::REDIRECT_ROLE;

/// Waited only where a program's output stays open after its end, held by something it left behind.
const OUTPUT_DELAY: Duration = Duration::from_secs(2);

pub struct Container(pub BackendKind);

impl Backend for Container {
    fn boundary(&self) -> Boundary {
        Boundary::SharedKernel
    }

    fn check(&self) -> Result<()> {
        Client::find(self.0)?.check()
    }

    fn runs_host_tools(&self) -> bool {
        false
    }

    fn build(&self, certificates: &str, progress: &dyn Fn(&str)) -> Result<Option<String>> {
        let engine = Engine::connect(self.0)?;
        let builder = image::Builder::new(&engine, certificates, progress)?;
        let image = builder.afresh()?;
        Ok(Some(builder.mend(&image)?.unwrap_or(image).name))
    }

    fn start(&mut self, plan: &Plan, progress: &dyn Fn(&str)) -> Result<Started> {
        let engine = Engine::connect(self.0)?;
        let name = unique_name(&plan.name, &plan.dir);
        // Before the mounts are looked at, so that nothing is left that could still change them.
        engine.client.remove(&name)?;
        let options = Options::prepare(&engine, plan, &name)?;

        let certificates = plan.certificates()?;
        let builder = image::Builder::new(&engine, &certificates, progress)?;
        let launch = |image: &Image| RunningContainer::start(&engine, &name, &options, image);
        let mut image = builder.ensure()?;
        let (link, running) = match launch(&image) {
            Ok(launched) => launched,
            Err(error) => {
                image = builder.mend(&image)?.ok_or(error)?;
                launch(&image)?
            }
        };
        // The box's own processes never have the capability that this takes.
        let beside = options::for_redirect(&engine.traits, &name);
        let redirect = [vec!["run".into()], beside, image.relay_arguments(REDIRECT_ROLE)?].concat();
        if let Err(error) = engine.client.ask(&redirect) {
            tracing::warn!("cannot redirect the box's connections: {error:#}");
        }
        let protections = ["container", "no capabilities", "read-only root", "seccomp"];
        Ok(Started {
            link,
            output_delay: OUTPUT_DELAY,
            protections: protections.map(str::to_owned).into(),
            allocation: options.allocation,
            running: Box::new(running),
        })
    }

    fn destroy(&self, name: &str, dir: &Path) -> Result<()> {
        // An engine that is gone or stopped runs no box, and must not keep a project from going.
        match Client::find(self.0) {
            Ok(client) if client.check().is_ok() => client.remove(&unique_name(name, dir)),
            _ => Ok(()),
        }
    }
}

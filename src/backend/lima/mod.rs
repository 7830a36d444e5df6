//! A box inside a VM of its own, run by Lima.
//!
//! The VM is a clone of a base. Lima's user, who has sudo, only builds the box there and hands it
//! the ssh connection. The relay and all that it starts run as `dev`, who can never become root.

mod base;
mod limactl;
mod link;
mod machine;
mod progress;
mod shares;

use std::path::Path;
use std::time::Duration;

use color_eyre::eyre::Result;

use self::base::Base;
use self::limactl::{Limactl, instance_name, lima_home};
use self::link::Vm;
use self::machine::Machine;
use self::shares::Shares;
use super::{Backend, Boundary, Plan, Started};
use crate::base::dir::Dir;
use crate::project::{Config, Home};

pub struct Lima;

impl Backend for Lima {
    fn boundary(&self) -> Boundary {
        Boundary::VirtualMachine
    }

    fn check(&self) -> Result<()> {
        usable().map(drop)
    }

    fn runs_host_tools(&self) -> bool {
        false
    }

    fn build(&self, certificates: &str, progress: &dyn Fn(&str)) -> Result<Option<String>> {
        let (lima, config) = usable()?;
        let machine = Machine::new(&config.resources, &config.lima, lima.home())?;
        Base::new(&lima, &machine, &config.lima.packages)?.remake(certificates, progress).map(Some)
    }

    fn start(&mut self, plan: &Plan, progress: &dyn Fn(&str)) -> Result<Started> {
        let (lima, config) = usable()?;
        let machine = Machine::new(&plan.resources, &config.lima, lima.home())?;
        let base = Base::new(&lima, &machine, &config.lima.packages)?;
        let name = vm_name(&plan.dir);
        // One whose keeper was killed may not have switched itself off yet.
        let _ = lima.halt(&name);

        let arrange = || {
            let (own, path) = lima.own_folder()?;
            own.remove_tree(&name)?;
            own.make_dir(&name)?;
            Shares::arrange(&plan.mounts, &path.join(&name))
        };
        // A plan that no VM could take must not cost a good one. Cloning clears what this stages.
        arrange()?;
        let boot = |fresh: bool| {
            if fresh {
                base.clone_to(&name, &plan.certificates()?, progress)?;
            }
            let shares = arrange()?;
            let config = machine.as_box(&shares.folders);
            Dir::open(&lima.folder(&name))?.write("lima.yaml", config.as_bytes(), 0o644)?;
            let mut vm = Vm::boot(&lima, &name, progress)?;
            progress("Building the box in the VM");
            Ok::<_, color_eyre::Report>((vm.connect(plan, &shares)?, vm))
        };
        let booted = match base.is_origin_of(&name)? {
            true => boot(false).or_else(|error| {
                tracing::warn!("replacing the VM {name}: {error:#}");
                boot(true)
            }),
            false => boot(true),
        };
        let (link, vm) = booted.inspect_err(|_| base.disown(&name))?;
        Ok(Started {
            link,
            output_delay: Duration::from_millis(200),
            protections: ["firewall", "no sudo", "namespaces", "seccomp"].map(str::to_owned).into(),
            allocation: machine.allocation(),
            running: Box::new(vm),
        })
    }

    fn destroy(&self, _: &str, dir: &Path) -> Result<()> {
        let (home, name) = (Home::from_env()?, vm_name(dir));
        // A box that never had a VM can go even where Lima is missing.
        if !lima_home(&home)?.join(&name).exists() {
            return Ok(());
        }
        Limactl::find(&home, &Config::load(&home)?)?.delete(&name)
    }
}

fn usable() -> Result<(Limactl, Config)> {
    let home = Home::from_env()?;
    let config = Config::load(&home)?;
    Ok((Limactl::find(&home, &config)?.check()?, config))
}

/// Not the box's own name, which is too long for Lima's sockets.
fn vm_name(dir: &Path) -> String {
    instance_name("box", dir.as_os_str().as_encoded_bytes())
}

//! Holding a box to its memory, CPUs and processes: by cgroups where the user may make them, and
//! otherwise by the best substitute.

mod cgroup;
mod watchdog;

use color_eyre::eyre::{Result, WrapErr};
use rustix::process::{self, Resource, Rlimit};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde::{Deserialize, Serialize};

pub use watchdog::Watchdog;

use self::cgroup::{Controller, Groups};
use crate::backend::{Allocation, Plan};
use crate::base::text::{counted, size};
use crate::project::config::Resources;

/// Made on the host and entered by the box's first process. Dropping it tidies up after the box.
pub struct Limits {
    groups: Groups,
    memory_bytes: u64,
    cpus: Option<u32>,
    processes: u32,
    host_user_is_root: bool,
}

/// What came of the limits.
#[derive(Serialize, Deserialize)]
pub struct Held {
    pub allocation: Allocation,
    processes: Option<u32>,
    /// The memory limit, where the kernel does not enforce it and a [`Watchdog`] has to.
    pub watched_bytes: Option<u64>,
}

/// Memory is not set aside as it is for a VM, so by default only a runaway meets the limit.
fn memory_bytes(resources: &Resources) -> u64 {
    resources.memory_bytes_or(u64::MAX)
}

/// For each scratch folder. They live in memory, and must not be able to take all of the box's.
pub fn scratch_bytes(resources: &Resources) -> u64 {
    memory_bytes(resources) / 4
}

impl Limits {
    pub fn prepare(plan: &Plan) -> Self {
        let resources = &plan.resources;
        let (memory_bytes, processes) = (memory_bytes(resources), resources.processes());
        let cpus = resources.cpus.map(|_| resources.cpus());
        let wanted = [
            Controller::Memory { bytes: memory_bytes },
            Controller::Processes { most: processes },
            Controller::Cpu { cores: cpus },
        ];
        let groups = Groups::make(plan, &wanted);
        let host_user_is_root = process::geteuid().is_root();
        Self { groups, memory_bytes, cpus, processes, host_user_is_root }
    }

    /// Call it inside the box's user namespace, before there is a second thread.
    pub fn enter(self) -> Result<Held> {
        let joined = self.groups.join();
        // When the host itself runs out of memory, the box goes before the user's other programs.
        let _ = std::fs::write("/proc/self/oom_score_adj", "500");

        if !joined.iter().any(|held| matches!(held, Controller::Cpu { .. })) {
            let _ = process::nice(5);
            self.cpus.map(pin).transpose().wrap_err("cannot limit the box's CPUs")?;
        }
        let counted = joined.iter().any(|held| matches!(held, Controller::Processes { .. }))
            || (!self.host_user_is_root && limit_user_processes(self.processes));
        let in_kernel = joined.iter().any(|held| matches!(held, Controller::Memory { .. }));
        let memory_bytes = in_kernel.then_some(self.memory_bytes);
        Ok(Held {
            allocation: Allocation { cpus: self.cpus, memory_bytes, disk_bytes: None },
            processes: counted.then_some(self.processes),
            watched_bytes: (!in_kernel).then_some(self.memory_bytes),
        })
    }
}

impl Held {
    /// The limits that an [`Allocation`] does not show.
    pub fn protections(&self) -> impl Iterator<Item = String> {
        let processes = self.processes.map(|most| counted(most.into(), "task") + " at most");
        let watched = self.watched_bytes.map(|bytes| format!("memory watchdog at {}", size(bytes)));
        processes.into_iter().chain(watched)
    }
}

/// The kernel exempts root from this limit, and before 5.14 counted the user's processes on the
/// host against it too.
fn limit_user_processes(most: u32) -> bool {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let version = release.split(['.', '-']).map_while(|part| part.parse::<u32>().ok());
    let most = process::getrlimit(Resource::Nproc).maximum.unwrap_or(u64::MAX).min(most.into());
    let limit = Rlimit { current: Some(most), maximum: Some(most) };
    version.ge([5, 14]) && process::setrlimit(Resource::Nproc, limit).is_ok()
}

/// Keeps the box on so many cores, and takes away the call that would undo that.
fn pin(count: u32) -> Result<()> {
    let allowed = sched_getaffinity(None)?;
    let cores: Vec<usize> = (0..CpuSet::MAX_CPU).filter(|core| allowed.is_set(*core)).collect();
    // Starting where the scheduler put this process spreads boxes over the host.
    let here = rustix::thread::sched_getcpu();
    let first = cores.iter().position(|core| *core == here).unwrap_or(0);
    let mut chosen = CpuSet::new();
    cores.iter().cycle().skip(first).take(count as usize).for_each(|core| chosen.set(*core));
    sched_setaffinity(None, &chosen)?;

    let filter: BpfProgram = SeccompFilter::new(
        [(libc::SYS_sched_setaffinity, Vec::new())].into(),
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EPERM as u32),
        std::env::consts::ARCH.try_into()?,
    )?
    .try_into()?;
    Ok(seccompiler::apply_filter(&filter)?)
}

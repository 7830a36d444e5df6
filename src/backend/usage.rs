//! What a box uses, and what it is held to.

use std::collections::HashMap;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// 100 is one whole core.
    pub cpu_percent: f32,
    pub rss_bytes: u64,
}

/// Only limits that are enforced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Allocation {
    pub cpus: Option<u32>,
    pub memory_bytes: Option<u64>,
    pub disk_bytes: Option<u64>,
}

/// Measures a tree of host processes from one call to the next.
#[derive(Default)]
pub struct Meter {
    system: Option<System>,
    cpu_ms: HashMap<Pid, u64>,
    last: Option<Instant>,
}

impl Meter {
    /// The use of `root` and of all that descends from it.
    pub fn measure(&mut self, root: u32) -> Usage {
        self.system = self.system.take().or_else(|| System::new().ok());
        let Some(system) = &mut self.system else { return Usage::default() };
        let alive: Vec<Pid> = family(root).into_iter().map(Pid::from_u32).collect();
        // The ones that have ended are named too, or sysinfo would keep them for ever.
        let mut pids: Vec<Pid> = alive.iter().chain(self.cpu_ms.keys()).copied().collect();
        pids.sort_unstable();
        pids.dedup();
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), true, wanted);

        let before = std::mem::take(&mut self.cpu_ms);
        let (mut spent_ms, mut rss_bytes) = (0, 0);
        for process in alive.iter().filter_map(|pid| system.process(*pid)) {
            let total = process.accumulated_cpu_time();
            spent_ms += total.saturating_sub(before.get(&process.pid()).copied().unwrap_or(0));
            rss_bytes += process.memory();
            self.cpu_ms.insert(process.pid(), total);
        }
        let elapsed = self.last.replace(Instant::now()).map(|last| last.elapsed().as_secs_f32());
        let cpu_percent = elapsed.map_or(0.0, |seconds| spent_ms as f32 / 10.0 / seconds.max(0.01));
        Usage { cpu_percent, rss_bytes }
    }
}

/// Walks down from the root, so that an idle box costs little however busy the host is.
pub(super) fn family(root: u32) -> Vec<u32> {
    let mut found = vec![root];
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        let tasks = std::fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten();
        for task in tasks.flatten() {
            let children =
                std::fs::read_to_string(task.path().join("children")).unwrap_or_default();
            found.extend(children.split_whitespace().filter_map(|pid| pid.parse::<u32>().ok()));
        }
        next += 1;
    }
    found
}

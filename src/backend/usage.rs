//! What a box uses, and what it is held to.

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
    alive: Vec<Pid>,
    /// When it last measured, and the CPU time used until then.
    last: Option<(Instant, u64)>,
}

impl Meter {
    /// The use of `root` and of all that descends from it.
    pub fn measure(&mut self, root: u32) -> Usage {
        self.system = self.system.take().or_else(|| System::new().ok());
        let Some(system) = &mut self.system else { return Usage::default() };
        let alive: Vec<Pid> = family(root).into_iter().map(Pid::from_u32).collect();
        // The ones that have ended are named too, or sysinfo would keep them for ever.
        let mut pids = [&*alive, &self.alive].concat();
        pids.sort_unstable();
        pids.dedup();
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), true, wanted);

        let (mut total_ms, mut rss_bytes) = (0, 0);
        for process in alive.iter().filter_map(|pid| system.process(*pid)) {
            total_ms +=
                process.accumulated_cpu_time() + ended_childrens_ms(process.pid()).unwrap_or(0);
            rss_bytes += process.memory();
        }
        self.alive = alive;
        let cpu_percent =
            self.last.replace((Instant::now(), total_ms)).map_or(0.0, |(time, ms)| {
                total_ms.saturating_sub(ms) as f32 / 10.0 / time.elapsed().as_secs_f32().max(0.01)
            });
        Usage { cpu_percent, rss_bytes }
    }
}

/// A build spends most of its time in processes that start and end between two samples.
fn ended_childrens_ms(pid: Pid) -> Option<u64> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    let fields = stat.rsplit(|byte| *byte == b')').next()?.split(|byte| *byte == b' ');
    let ticks = fields.skip(14).take(2).map(|it| str::from_utf8(it).ok()?.parse::<u64>().ok());
    Some(ticks.sum::<Option<u64>>()? * 1000 / rustix::param::clock_ticks_per_second())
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

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_process_that_came_and_went_between_two_samples_counts() {
        let script = "read a; sh -c 'ulimit -t 1; while :; do :; done' 2>&-; echo; read a";
        let mut command = Command::new("sh");
        command.args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut shell, mut meter) =
            (command.stderr(Stdio::null()).spawn().unwrap(), Meter::default());
        let start = Instant::now();
        meter.measure(shell.id());
        writeln!(shell.stdin.as_ref().unwrap()).unwrap();
        BufReader::new(shell.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        let seconds = meter.measure(shell.id()).cpu_percent / 100.0 * start.elapsed().as_secs_f32();
        shell.wait().unwrap();
        // The kernel holds a process to its second only roughly.
        assert!(seconds > 0.2, "{seconds}");
    }
}

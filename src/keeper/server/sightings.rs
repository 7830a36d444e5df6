//! The processes that were seen while an action ran, and the one that held its box.

use std::collections::{BTreeMap, HashMap};

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::live::shown_command;
use crate::base::text::command_line;
use crate::relay::protocol::Process;

const MOST_REMEMBERED: usize = 60;
const DEEPEST_INDENT: usize = 12;

/// Gathered from samples, so a process that lives for a moment may be missing.
#[derive(Clone, Default)]
pub struct Sightings {
    /// The parent and the command, by process id.
    seen: BTreeMap<u32, (u32, String)>,
}

impl Sightings {
    /// Adds `root`, and what descends from it or shares its session.
    pub fn add(&mut self, root: u32, processes: &[Process]) {
        let parents: HashMap<_, _> = processes.iter().map(|it| (it.pid, it.parent)).collect();
        for process in processes {
            let lineage = std::iter::successors(Some(process.pid), |pid| parents.get(pid).copied());
            let belongs = process.session == root
                || lineage
                    .take(MOST_REMEMBERED)
                    .any(|pid| pid == root || self.seen.contains_key(&pid));
            if belongs
                && (self.seen.len() < MOST_REMEMBERED || self.seen.contains_key(&process.pid))
            {
                // The first sight counts, unless it came before the process had left its parent's program.
                let command = |pid| self.seen.get(&pid).map(|(_, command)| command);
                if command(process.pid).is_none_or(|own| Some(own) == command(process.parent)) {
                    self.seen.insert(process.pid, (process.parent, shown_command(&process.argv)));
                }
            }
        }
    }

    /// A line for each process, indented below its parent.
    pub fn tree(&self) -> Vec<String> {
        let roots = self.seen.iter().filter(|(_, (parent, _))| !self.seen.contains_key(parent));
        let mut pending: Vec<_> =
            roots.rev().map(|(pid, (_, command))| (*pid, command, 0)).collect();
        let mut lines = Vec::new();
        while let Some((pid, command, depth)) = pending.pop() {
            lines.push(format!("{}{command}", "  ".repeat(DEEPEST_INDENT.min(depth))));
            let children = self.seen.iter().filter(|(_, (parent, _))| *parent == pid);
            pending.extend(children.rev().map(|(pid, (_, command))| (*pid, command, depth + 1)));
        }
        lines
    }
}

/// The command line of this keeper's oldest child, through which it reaches its box.
pub fn backend_command() -> Option<String> {
    let mut system = System::new().ok()?;
    let wanted = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::All, false, wanted);
    let own = sysinfo::get_current_pid().ok()?;
    let children = system.processes().values().filter(|process| process.parent() == Some(own));
    let oldest = children.min_by_key(|process| (process.start_time(), process.pid()))?.pid();
    let wanted = wanted.with_cmd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[oldest]), false, wanted);
    Some(command_line(system.process(oldest)?.cmd()))
}

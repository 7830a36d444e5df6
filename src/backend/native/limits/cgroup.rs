//! A box's cgroups, of either version. No group but the box's own is ever changed.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, unlinkat};

use crate::backend::plan::{Plan, unique_name};

const ROOT: &str = "/sys/fs/cgroup";
const CPU_PERIOD_US: u32 = 100_000;

#[derive(Clone, Copy)]
pub enum Controller {
    Memory {
        bytes: u64,
    },
    Processes {
        most: u32,
    },
    /// Without a quota the box still competes for the CPUs as one program, however many it runs.
    Cpu {
        cores: Option<u32>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Version {
    One,
    Two,
}

pub struct Groups(Vec<Group>);

struct Group {
    place: PathBuf,
    /// Handles, since the host's file system is out of sight by the time they are used.
    parent: File,
    members: File,
    name: String,
    controllers: Vec<Controller>,
}

impl Groups {
    /// Leaves out the controllers that this user cannot have.
    pub fn make(plan: &Plan, wanted: &[Controller]) -> Self {
        let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let name = unique_name(&plan.name, &plan.dir);
        let mut groups: Vec<Group> = Vec::new();
        for controller in wanted {
            let Some((place, version)) = place(&membership, controller.name()) else { continue };
            if !groups.iter().any(|group| group.place == place) {
                groups.extend(Group::make(&place, &name, version));
            }
            if let Some(group) = groups.iter_mut().find(|group| group.place == place)
                && controller.apply(&place.join(&name), version).is_ok()
            {
                group.controllers.push(*controller);
            }
        }
        groups.retain(|group| !group.controllers.is_empty());
        Self(groups)
    }

    /// Moves this process in, and tells what holds it now.
    pub fn join(&self) -> Vec<Controller> {
        let joined = self.0.iter().filter(|group| (&group.members).write_all(b"0").is_ok());
        joined.flat_map(|group| group.controllers.clone()).collect()
    }
}

impl Group {
    fn make(place: &Path, name: &str, version: Version) -> io::Result<Self> {
        let (parent, path) = (File::open(place)?, place.join(name));
        // One that a killed box left behind would keep its old limits.
        let _ = fs::remove_dir(&path);
        fs::create_dir(&path)?;
        // Moving one thread spares the wait of several milliseconds that moving a process costs.
        let members = if version == Version::One { "tasks" } else { "cgroup.procs" };
        let members = open(&path.join(members)).inspect_err(|_| drop(fs::remove_dir(&path)))?;
        Ok(Self { place: place.into(), parent, members, name: name.into(), controllers: vec![] })
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // The kernel refuses this while the box is in it.
        let _ = unlinkat(&self.parent, &self.name, AtFlags::REMOVEDIR);
    }
}

impl Controller {
    fn name(self) -> &'static str {
        match self {
            Self::Memory { .. } => "memory",
            Self::Processes { .. } => "pids",
            Self::Cpu { .. } => "cpu",
        }
    }

    fn apply(self, group: &Path, version: Version) -> io::Result<()> {
        let set = |file, value: String| open(&group.join(file))?.write_all(value.as_bytes());
        // A box that could swap would pass its limit and make the whole host crawl.
        let unless_no_swap = |result: io::Result<()>| match result {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            other => other,
        };
        let quota = |cores: Option<u32>, none: &str| {
            cores.map_or(none.into(), |cores| (cores * CPU_PERIOD_US).to_string())
        };
        match (self, version) {
            (Self::Memory { bytes }, Version::One) => {
                set("memory.limit_in_bytes", bytes.to_string())?;
                unless_no_swap(set("memory.memsw.limit_in_bytes", bytes.to_string()))
            }
            (Self::Memory { bytes }, Version::Two) => {
                set("memory.max", bytes.to_string())?;
                unless_no_swap(set("memory.swap.max", "0".into()))
            }
            (Self::Processes { most }, _) => set("pids.max", most.to_string()),
            (Self::Cpu { cores }, Version::One) => set("cpu.cfs_quota_us", quota(cores, "-1")),
            (Self::Cpu { cores }, Version::Two) => {
                set("cpu.max", format!("{} {CPU_PERIOD_US}", quota(cores, "max")))
            }
        }
    }
}

fn open(file: &Path) -> io::Result<File> {
    File::options().write(true).open(file)
}

/// Where the box's group goes: inside this process's own, or beside it on version 2, where a
/// group that has processes cannot pass controllers on.
fn place(membership: &str, controller: &str) -> Option<(PathBuf, Version)> {
    let own = |controller: &str| {
        membership.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
            controllers.split(',').any(|name| name == controller).then_some(Path::new(path))
        })
    };
    match own(controller) {
        Some(path) => Some((Path::new(ROOT).join(controller).join(path), Version::One)),
        None => {
            let path = own("").filter(|path| !path.starts_with(".."))?;
            Some((Path::new(ROOT).join(path.parent().unwrap_or(path)), Version::Two))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_goes_where_its_version_allows() {
        let at = |path: &str, version| Some((Path::new(ROOT).join(path), version));
        let desktop = "0::/user.slice/user@1000.service/app.slice/a:b.scope\n";
        assert_eq!(
            place(desktop, "pids"),
            at("user.slice/user@1000.service/app.slice", Version::Two)
        );
        assert_eq!(place("0::/\n", "pids"), at("", Version::Two));
        assert_eq!(place("0::/../elsewhere\n", "pids"), None);
        let hybrid = "3:cpuset:/\n2:cpu,cpuacct:/job\n0::/\n";
        assert_eq!(place(hybrid, "cpu"), at("cpu/job", Version::One));
    }
}

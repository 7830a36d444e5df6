//! The options of `run` that make a container a box.

use color_eyre::eyre::{Result, WrapErr};
use rustix::process::{Resource, getegid, geteuid, getrlimit};

use super::engine::{Engine, Traits};
use super::mounts;
use crate::backend::plan::SCRATCH;
use crate::backend::{Allocation, Mount, Plan, etc};
use crate::base::dir::Dir;
use crate::project::config::Resources;
use crate::relay::protocol::DEV_ID;

/// For every container that runs a relay.
const CONFINED: &[&str] = &[
    "--rm",
    "--pull=never",
    "--network=none",
    "--ipc=private",
    "--cap-drop=ALL",
    "--read-only",
    "--security-opt=no-new-privileges",
    // Under SELinux the alternative is to relabel the user's files.
    "--security-opt=label=disable",
    // The container's output is the link, with all of the box's traffic in it.
    "--log-driver=none",
    "--no-healthcheck",
    "--init=false",
    "--stop-signal=KILL",
    "--workdir=/",
];

const PODMAN_ONLY: &[&str] = &[
    // Otherwise two bytes in the link would detach from the container.
    "--detach-keys=",
    "--http-proxy=false",
    "--read-only-tmpfs=false",
    "--image-volume=ignore",
];

/// Docker's client would fill these in from its own settings, passwords and all.
const PROXY_VARIABLES: &[&str] = &["http_proxy", "https_proxy", "ftp_proxy", "all_proxy"];

pub struct Options {
    pub words: Vec<String>,
    pub allocation: Allocation,
}

impl Options {
    pub fn prepare(engine: &Engine, plan: &Plan, name: &str) -> Result<Self> {
        let traits = &engine.traits;
        let user = User::of(traits, geteuid().as_raw(), getegid().as_raw());
        let (limits, allocation) = limits(traits, &plan.resources);
        let own_files = write_etc(plan, &user).wrap_err("cannot write the box's /etc")?;

        let mut words = confined(traits);
        words.extend([format!("--name={name}"), format!("--hostname={}", plan.hostname)]);
        words.push("--sysctl=net.ipv4.ip_unprivileged_port_start=0".into());
        words.extend(user.options);
        words.extend(limits);
        // A tmpfs counts as memory, so a full one must leave some for programs.
        let size = allocation.memory_bytes.unwrap_or(plan.resources.memory_bytes()) / 2;
        let scratch =
            |folder| format!("--tmpfs={folder}:rw,exec,nosuid,nodev,mode=1777,size={size}");
        words.extend(SCRATCH.iter().map(scratch));
        for mount in mounts::prepare(&[own_files, plan.mounts.clone()].concat())? {
            words.push(format!("--mount={mount}"));
        }
        Ok(Self { words, allocation })
    }
}

pub fn confined(traits: &Traits) -> Vec<String> {
    let mut words: Vec<String> = CONFINED.iter().map(ToString::to_string).collect();
    if !traits.is_podman {
        let names = PROXY_VARIABLES.iter().flat_map(|name| [name.to_string(), name.to_uppercase()]);
        words.extend(names.map(|name| format!("--env={name}=")));
        return words;
    }
    words.extend(PODMAN_ONLY.iter().map(ToString::to_string));
    words.extend(inherited_limits());
    words
}

/// A container that shares the box's network for a moment, and may change it.
pub fn for_redirect(traits: &Traits, name: &str) -> Vec<String> {
    let mut words = confined(traits);
    words.retain(|word| !word.starts_with("--network"));
    words.extend(["--userns=host", "--user=0:0", "--cap-add=NET_ADMIN"].map(str::to_owned));
    words.into_iter().chain([format!("--network=container:{name}")]).collect()
}

/// A warden joins the box's mounts from outside, so it must see the engine's processes.
pub fn for_warden(traits: &Traits) -> Vec<String> {
    let own = ["--pid=host", "--userns=host", "--user=0:0", "--security-opt=apparmor=unconfined"];
    let powers = ["SYS_ADMIN", "SYS_CHROOT", "SYS_PTRACE", "DAC_OVERRIDE"];
    let powers = powers.map(|power| format!("--cap-add={power}"));
    [confined(traits), own.map(str::to_owned).into(), powers.into()].concat()
}

/// Podman's own defaults may be above the hard limits that it has, and then nothing starts. It
/// lowers its limit on processes to the number of process ids.
fn inherited_limits() -> Vec<String> {
    let pid_max = std::fs::read_to_string("/proc/sys/kernel/pid_max").unwrap_or_default();
    let Ok(pid_max) = pid_max.trim().parse::<u64>() else { return Vec::new() };
    let processes = getrlimit(Resource::Nproc).maximum.map_or(pid_max, |hard| hard.min(pid_max));
    let files = getrlimit(Resource::Nofile).maximum.map(|hard| ("nofile", hard));
    let limits = files.into_iter().chain([("nproc", processes)]);
    limits.map(|(name, hard)| format!("--ulimit={name}={hard}:{hard}")).collect()
}

/// Who `dev` is in the container, so that what it writes belongs to the user on the host.
struct User {
    uid: u32,
    gid: u32,
    options: Vec<String>,
}

impl User {
    fn of(traits: &Traits, uid: u32, gid: u32) -> Self {
        let namespace = match (traits.is_podman, traits.rootless) {
            (true, true) => "--userns=keep-id",
            _ => "--userns=host",
        };
        let mut options = vec![namespace.to_owned()];
        if uid != 0 && (traits.is_podman || !traits.rootless) {
            options.push(format!("--user={uid}:{gid}"));
            return Self { uid, gid, options };
        }
        // The user is the container's root. Before it runs anything, the relay becomes `dev` in a
        // user namespace, which takes this capability and which Docker's own filter would refuse.
        options.extend(["--user=0:0", "--cap-add=SETFCAP"].map(str::to_owned));
        options.extend((!traits.is_podman).then(|| "--security-opt=seccomp=unconfined".into()));
        Self { uid: DEV_ID, gid: DEV_ID, options }
    }
}

/// An engine in a VM has less than the host, and refuses to give more than it has.
fn limits(traits: &Traits, wanted: &Resources) -> (Vec<String>, Allocation) {
    let cpus = traits.cpus.map(|all| u64::from(wanted.cpus()).min(all) as u32);
    let memory_bytes = traits.memory_bytes.map(|all| wanted.memory_bytes().min(all / 4 * 3));
    let options = [
        cpus.map(|cpus| format!("--cpus={cpus}")),
        memory_bytes.map(|bytes| format!("--memory={bytes}")),
        memory_bytes.map(|bytes| format!("--memory-swap={bytes}")),
        traits.limits_processes.then(|| format!("--pids-limit={}", wanted.processes())),
    ];
    (options.into_iter().flatten().collect(), Allocation { cpus, memory_bytes, disk_bytes: None })
}

fn write_etc(plan: &Plan, user: &User) -> Result<Vec<Mount>> {
    let folder = Dir::open(&plan.dir)?.make_dir("etc")?;
    let mut mounts = Vec::new();
    for (name, text) in etc::files(user.uid, user.gid, &plan.hostname) {
        folder.update(name, text.as_bytes(), 0o644)?;
        mounts.push(Mount::read_only(plan.dir.join("etc").join(name), format!("/etc/{name}")));
    }
    Ok(mounts)
}

#[cfg(test)]
mod tests {
    use bytesize::GIB;

    use super::*;

    fn engine(is_podman: bool, rootless: bool) -> Traits {
        Traits { is_podman, rootless, cpus: Some(1), memory_bytes: None, limits_processes: false }
    }

    #[test]
    fn the_container_runs_as_whoever_stands_for_the_user() {
        let options = |is_podman, rootless| User::of(&engine(is_podman, rootless), 501, 20).options;
        assert_eq!(options(false, false), ["--userns=host", "--user=501:20"]);
        assert_eq!(options(true, false), ["--userns=host", "--user=501:20"]);
        assert_eq!(options(true, true), ["--userns=keep-id", "--user=501:20"]);
        assert_eq!(options(false, true)[1], "--user=0:0");
    }

    #[test]
    fn a_small_engine_gives_what_it_has_and_claims_no_more() {
        let (options, allocation) = limits(&engine(false, false), &Resources::default());
        assert_eq!(options, ["--cpus=1"]);
        assert_eq!(allocation, Allocation { cpus: Some(1), ..Allocation::default() });

        let small = Traits { memory_bytes: Some(GIB / 4), ..engine(false, false) };
        assert_eq!(limits(&small, &Resources::default()).1.memory_bytes, Some(GIB / 16 * 3));
    }
}

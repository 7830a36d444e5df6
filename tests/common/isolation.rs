//! Runs a test again in a process of its own, with a scratch home and a network that leads nowhere.
//!
//! Started as root on the native backend, it runs each test as root and as an unprivileged user.

#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::mount::{MountPropagationFlags, mount_bind, mount_change};
use rustix::process::{Gid, Uid, getegid, geteuid};
use rustix::thread::{self, UnshareFlags};

use super::{Tool, World};

/// The names that resolve in a test. A mock server is reachable at all of these addresses.
pub const HOSTS: &str = "127.0.0.1 localhost rebound.test
198.51.100.7 public.test files.test model.test other.test
198.51.100.7 api.openai.com chatgpt.com auth.openai.com api.anthropic.com platform.claude.com github.com
10.9.0.7 registry.test
10.9.0.8 private.test
";
/// The test machine's own addresses. On the loopback device each brings its whole /24 along.
const OWN_ADDRESSES: [Ipv4Addr; 2] = [Ipv4Addr::new(198, 51, 100, 1), Ipv4Addr::new(10, 9, 0, 1)];
const PASSED_ON: &[&str] = &["SAFEDEV_", "DOCKER_", "CONTAINER", "QEMU_", "CI", "RUST_BACKTRACE"];
const NOBODY: u32 = 65534;
const ROOT_VARIABLE: &str = "SAFEDEV_TEST_ROOT";

/// Call it as the whole body of a test, with a closure.
pub fn scenario<F: FnOnce(&World)>(test: F) {
    scenario_with(&[], test);
}

/// The tools are on the host's PATH.
pub fn scenario_with<F: FnOnce(&World)>(tools: &[Tool], test: F) {
    if let Some(root) = std::env::var_os(ROOT_VARIABLE).map(PathBuf::from) {
        test(&World::new(&root));
        return fs::write(root.join("passed"), "").unwrap();
    }
    let folders: Result<Vec<_>, _> = tools.iter().map(Tool::fetch).collect();
    let folders = match folders {
        Ok(folders) => folders,
        Err(reason) => return super::cannot_run(&reason),
    };
    let path = std::any::type_name::<F>().trim_end_matches("::{{closure}}");
    let name = path.split_once("::").unwrap().1;
    run_again(name, &folders, false);
    if geteuid().is_root() && super::is_native() {
        run_again(name, &folders, true);
    }
}

fn run_again(name: &str, tools: &[PathBuf], as_nobody: bool) {
    let scratch = tempfile::Builder::new().prefix("sd").tempdir_in("/tmp").unwrap();
    let root = scratch.path().canonicalize().unwrap();
    fs::write(root.join("hosts"), HOSTS).unwrap();
    fs::write(root.join("resolv.conf"), "nameserver 127.0.0.1\noptions timeout:1 attempts:1\n")
        .unwrap();
    let mut binds = vec![
        (root.join("hosts"), "/etc/hosts".into()),
        (root.join("resolv.conf"), "/etc/resolv.conf".into()),
    ];
    binds.retain(|(_, place): &(_, PathBuf)| place.exists());
    // The checkout may lie in a folder that only root can enter.
    let mut reachable = |source: &Path| {
        if !as_nobody {
            return source.to_owned();
        }
        let place = root.join(format!("bound{}", binds.len())).join(source.file_name().unwrap());
        fs::create_dir_all(if source.is_dir() { &place } else { place.parent().unwrap() }).unwrap();
        source.is_file().then(|| File::create(&place).unwrap());
        binds.push((source.to_owned(), place.clone()));
        place
    };
    let mut command = Command::new(reachable(&std::env::current_exe().unwrap()));
    let program = reachable(env!("CARGO_BIN_EXE_safedev").as_ref());
    let mut path = vec![program.parent().unwrap().to_owned()];
    path.extend(tools.iter().map(|folder| reachable(folder).join("node_modules/.bin")));
    path.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap()));
    if as_nobody {
        chown(&root, Some(NOBODY), Some(NOBODY)).unwrap();
        fs::set_permissions(&root, PermissionsExt::from_mode(0o755)).unwrap();
    }

    let log = File::create(root.join("log")).unwrap();
    command
        .args([name, "--exact", "--nocapture"])
        .env_clear()
        .envs(
            std::env::vars()
                .filter(|(name, _)| PASSED_ON.iter().any(|start| name.starts_with(start))),
        )
        .env(ROOT_VARIABLE, &root)
        .env("PATH", std::env::join_paths(path).unwrap())
        .env("HOME", root.join("home"))
        .env("SAFEDEV_HOME", root.join("state"))
        .envs([("TERM", "xterm-256color"), ("LANG", "C.UTF-8")])
        .env_remove("SAFEDEV_NO_TUI")
        .current_dir(&root)
        .stdin(Stdio::null())
        .stdout(log.try_clone().unwrap())
        .stderr(log);
    // SAFETY: between fork and exec it only makes system calls and allocates, which glibc allows.
    unsafe { command.pre_exec(move || isolate(&binds, as_nobody)) };
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) => return super::cannot_run(&format!("it needs a network namespace: {error}")),
    };
    if super::within(super::patience() * 3, || child.try_wait().unwrap()).is_none() {
        child.kill().unwrap();
    }
    child.wait().unwrap();
    let output = String::from_utf8_lossy(&fs::read(root.join("log")).unwrap()).into_owned();
    let user = if as_nobody { "an unprivileged user" } else { "this user" };
    match output.lines().find_map(|line| line.split_once("*** NOT RUN: ")) {
        Some((_, line)) => super::cannot_run(line.split_once(": ").map_or(line, |it| it.1)),
        None => assert!(root.join("passed").exists(), "as {user}:\n{output}"),
    }
}

fn isolate(binds: &[(PathBuf, PathBuf)], as_nobody: bool) -> io::Result<()> {
    let (uid, gid) = (geteuid(), getegid());
    let mut kinds = UnshareFlags::NEWNET | UnshareFlags::NEWNS;
    kinds.set(UnshareFlags::NEWUSER, !uid.is_root());
    // SAFETY: the descriptor table is not among what is unshared.
    unsafe { thread::unshare_unsafe(kinds) }?;
    if !uid.is_root() {
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{0} {0} 1", uid.as_raw()))?;
        fs::write("/proc/self/gid_map", format!("{0} {0} 1", gid.as_raw()))?;
    }
    mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
    binds.iter().try_for_each(|(source, place)| mount_bind(source, place))?;
    fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0")?;
    configure("lo", libc::SIOCSIFFLAGS, |request| request.ifr_ifru.ifru_flags = libc::IFF_UP as _)?;
    for (index, address) in OWN_ADDRESSES.into_iter().enumerate() {
        for (setting, value) in
            [(libc::SIOCSIFADDR, address), (libc::SIOCSIFNETMASK, [255, 255, 255, 0].into())]
        {
            let mut sa_data = [0; 14];
            sa_data[2..6].copy_from_slice(&value.octets().map(|octet| octet as _));
            let value = libc::sockaddr { sa_family: libc::AF_INET as _, sa_data };
            configure(&format!("lo:{index}"), setting, |request| {
                request.ifr_ifru.ifru_addr = value
            })?;
        }
    }
    if as_nobody {
        thread::set_thread_groups(&[])?;
        thread::set_thread_gid(Gid::from_raw(NOBODY))?;
        thread::set_thread_uid(Uid::from_raw(NOBODY))?;
    }
    Ok(())
}

fn configure(
    device: &str,
    setting: libc::c_ulong,
    fill: impl FnOnce(&mut libc::ifreq),
) -> io::Result<()> {
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    // SAFETY: all zeroes is a valid ifreq.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name.iter_mut().zip(device.bytes()).for_each(|(slot, letter)| *slot = letter as _);
    fill(&mut request);
    // SAFETY: the kernel reads the request only during the call.
    match unsafe { libc::ioctl(socket.as_raw_fd(), setting, &request) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

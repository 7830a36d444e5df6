//! The final checks: the boundary as seen from inside, before anything of the repo's has run.

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;

use color_eyre::eyre::{Result, bail};

use super::link::{Link, nonsense};
use crate::backend::{Access, Boundary, Plan};
use crate::base::text::counted;
use crate::project::{Project, user_home};
use crate::relay::protocol::{Answer, GUEST_HOME, Observation, Task};

const ENGINE_SOCKETS: &[&str] =
    &["/run/docker.sock", "/run/podman/podman.sock", "/run/dbus/system_bus_socket"];
const KEYS_IN_HOME: &[&str] =
    &[".ssh", ".gnupg", ".aws", ".npmrc", ".netrc", ".cargo/credentials.toml"];

/// Gives a line for each check that passed.
pub async fn boundary(
    link: &Link,
    project: &Project,
    plan: &Plan,
    boundary: Boundary,
) -> Result<Vec<String>> {
    let canary = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let task = Task::Observe {
        paths: host_only(project, boundary),
        host_port: canary.local_addr()?.port(),
    };
    let Answer::Observed(seen) = link.request(task).await? else { return Err(nonsense()) };
    if let Some(fault) = fault(&seen, plan, boundary) {
        bail!("the box failed its final checks, so nothing was run in it: {fault}");
    }
    Ok(vec![
        "runs as an unprivileged user, with no capabilities".into(),
        "cannot see the host's files and sockets, or reach its loopback".into(),
        format!("{} as planned", counted(plan.mounts.len() as u64, "mount")),
    ])
}

/// Paths that exist on the host and that no box has a reason to have.
fn host_only(project: &Project, boundary: Boundary) -> Vec<PathBuf> {
    let mut paths = vec![project.state_file(), project.run_file("sock")];
    paths.extend(std::env::var_os("SSH_AUTH_SOCK").map(PathBuf::from));
    if let Some(home) = user_home() {
        paths.extend(KEYS_IN_HOME.iter().map(|name| home.join(name)));
    }
    if boundary == Boundary::SharedKernel {
        paths.extend(ENGINE_SOCKETS.iter().map(PathBuf::from));
    }
    paths.retain(|path| path.is_absolute() && !path.starts_with(GUEST_HOME) && path.exists());
    paths
}

fn fault(seen: &Observation, plan: &Plan, boundary: Boundary) -> Option<String> {
    let shares_kernel = boundary == Boundary::SharedKernel;
    if seen.uid == 0 || seen.has_capabilities {
        return Some("its user has privileges".into());
    } else if shares_kernel && !(seen.no_new_privileges && seen.seccomp) {
        return Some("its system calls are not confined".into());
    } else if let Some(interface) = seen.routed_interfaces.first().filter(|_| shares_kernel) {
        return Some(format!("it has a route out, through {interface}"));
    } else if seen.reached_host_port {
        return Some("it can reach the host's loopback".into());
    } else if let Some(path) = seen.visible.first() {
        return Some(format!("it can see the host's {}", path.display()));
    }
    // A link is lent as a link, and needs no mount.
    plan.mounts.iter().filter(|planned| !planned.host.is_symlink()).find_map(|planned| {
        let place = planned.guest.display();
        match seen.mounts.iter().rfind(|(point, _)| *point == planned.guest) {
            None => Some(format!("{place} is not mounted")),
            Some((_, true)) if planned.access == Access::ReadOnly => {
                Some(format!("{place} can be written"))
            }
            Some(_) => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::Mount;

    #[test]
    fn each_hole_in_the_boundary_is_a_fault() {
        let plan = Plan {
            name: String::new(),
            hostname: String::new(),
            dir: PathBuf::new(),
            mounts: vec![Mount::read_only("/host", "/lent")],
            withheld: Vec::new(),
            resources: Default::default(),
        };
        let fault_with = |hole: fn(&mut Observation)| {
            let mut seen = Observation {
                uid: 1000,
                has_capabilities: false,
                no_new_privileges: true,
                seccomp: true,
                routed_interfaces: Vec::new(),
                reached_host_port: false,
                visible: Vec::new(),
                mounts: vec![("/lent".into(), false)],
            };
            hole(&mut seen);
            fault(&seen, &plan, Boundary::SharedKernel).unwrap_or_default()
        };
        assert_eq!(fault_with(|_| ()), "");
        assert!(fault_with(|seen| seen.uid = 0).contains("privileges"));
        assert!(fault_with(|seen| seen.has_capabilities = true).contains("privileges"));
        assert!(fault_with(|seen| seen.seccomp = false).contains("not confined"));
        assert!(fault_with(|seen| seen.routed_interfaces.push("eth0".into())).contains("eth0"));
        assert!(fault_with(|seen| seen.reached_host_port = true).contains("loopback"));
        assert!(fault_with(|seen| seen.visible.push("/key".into())).contains("/key"));
        assert!(fault_with(|seen| seen.mounts.clear()).contains("not mounted"));
        assert!(fault_with(|seen| seen.mounts[0].1 = true).contains("can be written"));
    }
}

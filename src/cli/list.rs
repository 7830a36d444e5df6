//! `ps` and `list`.

use std::path::PathBuf;

use color_eyre::eyre::Result;
use serde::Serialize;

use super::output;
use crate::base::text::{printable, size};
use crate::keeper::Client;
use crate::keeper::state::Port;
use crate::project::{BackendKind, Config, Home, Mode, Network, Project};

/// A figure is null where the box is stopped, or the limit is not enforced.
#[derive(Serialize)]
struct Listed {
    name: String,
    status: String,
    backend: BackendKind,
    mode: Mode,
    network: Network,
    project: PathBuf,
    cpu_percent: Option<f64>,
    rss_bytes: Option<u64>,
    cpus: Option<u32>,
    memory_bytes: Option<u64>,
    disk_bytes: Option<u64>,
    ports: Vec<Port>,
    unreviewed: usize,
}

pub fn print(home: &Home, json: bool) -> Result<()> {
    let (projects, mut errors) = Project::all(home)?;
    errors.extend(Config::load(home).err());
    errors.iter().for_each(|error| eprintln!("safedev: {error:#}"));
    let boxes = Client::side_by_side(projects, describe);
    if json {
        return output::json(&boxes);
    }
    for listed in boxes.iter().filter(|listed| listed.unreviewed > 0) {
        let folder = printable(&listed.project);
        eprintln!(
            "safedev: {folder} has changes that your machine runs by itself; see `safedev review`"
        );
    }
    let head = ["STATUS", "VM", "MODE", "CPU%", "RSS", "ALLOC", "DISK", "NETWORK", "PROJECT"];
    output::table(head, boxes.into_iter().map(row))
}

fn describe(client: Client) -> Listed {
    let (asked, project) = (client.state(), client.project().clone());
    let status = match &asked {
        Ok(_) if !project.is_present() => "Missing".to_owned(),
        Ok(state) => state.status.to_string(),
        Err(_) => "Unknown".to_owned(),
    };
    let state = asked.inspect_err(|error| eprintln!("safedev: {error:#}")).unwrap_or_default();
    let usage = state.current_usage();
    Listed {
        name: project.name,
        status,
        backend: project.state.backend,
        mode: project.state.mode,
        network: project.state.network(),
        project: project.state.root,
        cpu_percent: usage.map(|usage| (f64::from(usage.cpu_percent) * 10.0).round() / 10.0),
        rss_bytes: usage.map(|usage| usage.rss_bytes),
        cpus: state.allocation.cpus,
        memory_bytes: state.allocation.memory_bytes,
        disk_bytes: state.allocation.disk_bytes,
        ports: state.ports,
        unreviewed: project.state.unreviewed,
    }
}

/// No cell but the last holds a space, so that scripts can split on them.
fn row(listed: Listed) -> [String; 9] {
    let compact = |bytes| size(bytes).replace(' ', "");
    let or_dash =
        |text: Option<String>| text.filter(|text| !text.is_empty()).unwrap_or_else(|| "-".into());
    let allocation =
        [listed.cpus.map(|cpus| format!("{cpus}cpu")), listed.memory_bytes.map(compact)];
    [
        listed.status,
        listed.name,
        listed.mode.to_string(),
        or_dash(listed.cpu_percent.map(|percent| format!("{percent:.1}"))),
        or_dash(listed.rss_bytes.map(compact)),
        or_dash(Some(allocation.into_iter().flatten().collect::<Vec<_>>().join("/"))),
        or_dash(listed.disk_bytes.map(compact)),
        listed.network.to_string(),
        printable(listed.project),
    ]
}

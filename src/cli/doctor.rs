//! `doctor`: what works on this machine, and the fix for what does not. It installs nothing.

use color_eyre::eyre::Result;

use super::locate::Place;
use super::output;
use crate::base::process::find_program;
use crate::base::text::{printable_lines, size};
use crate::keeper::calls::HostEnvironment;
use crate::net::Policy;
use crate::project::{BackendKind, Config, Home, Project};
use crate::{agent, backend, toolchain, tui};

/// A toolchain and a few snapshots.
const LEAST_FREE: u64 = 2 << 30;

enum Finding {
    Fine(String),
    /// Missing, and not needed as things stand.
    Note(String),
    Fault(String),
}

/// Gives the exit status.
pub fn run(place: &Place) -> Result<i32> {
    let (home, client) = (place.home, place.known().ok());
    let project = client.as_ref().map(|client| client.project());
    let loaded = Config::load(home).and_then(|config| {
        project.map(|it| Policy::new(&it.state, &config)).transpose()?;
        agent::named(&config, config.agents.default_name())?;
        tui::check_config(home, &config).map(|()| config)
    });
    let mut findings = vec![(
        "Config",
        match &loaded {
            Ok(_) => Finding::Fine(home.config_file().display().to_string()),
            Err(error) => Finding::Fault(format!("{error:#}")),
        },
    )];
    let (config, (projects, errors)) = (loaded.unwrap_or_default(), Project::all(home)?);
    findings.extend(errors.iter().map(|error| ("Projects", Finding::Fault(format!("{error:#}")))));
    findings.extend(
        projects
            .iter()
            .filter_map(|it| it.ensure_present().err())
            .map(|it| ("Projects", Finding::Fault(it.to_string()))),
    );

    let mut needed: Vec<_> = projects.iter().map(|project| project.state.backend).collect();
    needed.push(config.default_backend()?);
    findings.extend(BackendKind::ALL.iter().map(|kind| {
        (
            "Backends",
            match backend::of(*kind).and_then(|it| it.check()) {
                Ok(()) => Finding::Fine(format!("{kind} works")),
                Err(error) if needed.contains(kind) => Finding::Fault(format!("{kind}: {error:#}")),
                Err(error) => Finding::Note(format!("{kind}: {error:#}")),
            },
        )
    }));
    let toolchains = toolchain::diagnose(home, project).into_iter();
    findings
        .extend(toolchains.map(|it| ("Toolchains", it.map_or_else(Finding::Fault, Finding::Fine))));
    for agent in agent::all(&config)? {
        findings.push(("Agents", check_agent(home, &agent)?));
    }
    findings.push(("Disk", check_disk(home)?));

    let mut last_subject = "";
    for (subject, finding) in &findings {
        let (Finding::Fine(text) | Finding::Note(text) | Finding::Fault(text)) = finding;
        let mark = match finding {
            Finding::Fine(_) => '✓',
            Finding::Note(_) => '-',
            Finding::Fault(_) => '✗',
        };
        let subject =
            if std::mem::replace(&mut last_subject, subject) == *subject { "" } else { subject };
        output::line(format!(
            "{subject:<11}{mark} {}",
            printable_lines(text).replace('\n', &format!("\n{:13}", ""))
        ))?;
    }
    Ok(findings.iter().any(|(_, finding)| matches!(finding, Finding::Fault(_))).into())
}

fn check_agent(home: &Home, agent: &agent::Agent) -> Result<Finding> {
    let (title, program) = (&agent.title, &agent.program);
    let supply = match find_program(program, &home.program_folders()?) {
        Some(file) => file.display().to_string(),
        None if agent.package.is_some() || agent.install.is_some() => {
            "installed on first use".into()
        }
        None => {
            return Ok(Finding::Fault(format!(
                "{title}: put {program} on your PATH, or give it a `package` in config.toml"
            )));
        }
    };
    Ok(match agent.host_login(home, &HostEnvironment::login_variables(agent)) {
        Ok(Some(login)) => {
            Finding::Fine(format!("{title}: {supply}; login in {}", login.describe()))
        }
        Ok(None) => Finding::Note(format!(
            "{title}: {supply}; no login to lend, so log in on the host or in a box"
        )),
        Err(error) => Finding::Fault(format!("{title}: {error:#}; log in again on the host")),
    })
}

fn check_disk(home: &Home) -> Result<Finding> {
    let disk = rustix::fs::statvfs(home.data_dir())?;
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    let text = format!("{} free for {}", size(free), home.data_dir().display());
    Ok(match free < LEAST_FREE {
        true => Finding::Fault(format!(
            "only {text}; run `safedev clean`, or destroy boxes that you are done with"
        )),
        false => Finding::Fine(text),
    })
}

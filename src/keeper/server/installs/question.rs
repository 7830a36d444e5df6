//! Settling an install's terms: by the mode, by a standing answer, or by asking.

use std::fmt;

use color_eyre::eyre::{Result, bail};

use super::standing::Standing;
use super::{ASK_FLAG, BY_YES, Request, Shim};
use crate::base::text::{counted, printable};
use crate::install::{Scripts, Terms};
use crate::keeper::server::approvals::{Asker, Question};
use crate::keeper::server::live::cut_short;
use crate::project::Mode;

const MOST_SCRIPTS_SHOWN: usize = 6;
const LONGEST_SHOWN: usize = 150;

pub struct Agreed {
    pub terms: Terms,
    pub by: By,
}

#[derive(Clone, Copy, PartialEq)]
pub enum By {
    TrustedMode,
    Yes,
    Always,
    User,
}

#[derive(Clone, Copy)]
enum Reply {
    Without,
    WithoutTheHold,
    Allow,
    AllowWithoutTheHold,
    Always,
    Forget,
    Deny,
}

impl fmt::Display for Agreed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scripts = if self.terms.scripts { "scripts allowed" } else { "without scripts" };
        let by = match self.by {
            By::TrustedMode => "trusted mode",
            By::Yes => "--yes",
            By::Always => "the user's standing answer",
            By::User => "the user",
        };
        write!(f, "{scripts}, by {by}")
    }
}

impl Shim {
    pub(super) async fn agree(&self, request: &Request) -> Result<Agreed> {
        let (project, Request { job, install, .. }) = (self.keeper.project(), request);
        let (mode, is_pinned) = (project.state.mode, install.is_pinned());
        let is_unstoppable = request.manager.scripts == Scripts::Unstoppable;
        let agreed = |scripts: bool, hold: bool, by| {
            let (scripts, frozen) = (scripts || is_unstoppable, mode == Mode::Locked);
            Ok(Agreed {
                terms: Terms { scripts, hold_new_versions: hold && !is_pinned, frozen },
                by,
            })
        };
        let warn = || {
            if !is_pinned {
                self.say(format!("lockfile: {}", install.lockfile));
            }
            install.caveats.iter().for_each(|caveat| self.say(caveat));
        };
        match mode {
            Mode::Trusted => return agreed(true, false, By::TrustedMode),
            Mode::Locked if !is_pinned => {
                bail!(
                    "locked mode installs only what a lockfile pins. Lockfile: {}",
                    install.lockfile
                )
            }
            _ if job.yes => {
                warn();
                return agreed(mode == Mode::Normal, true, By::Yes);
            }
            _ => {}
        }
        let standing = Standing::of(&project)?;
        if standing.always_without_scripts && !is_unstoppable && !request.must_ask {
            self.say(format!("installing without scripts, as always; to be asked, add {ASK_FLAG}"));
            warn();
            return agreed(false, true, By::Always);
        }

        if matches!(job.asker, Asker::Dashboard(_)) {
            self.say("waiting for approval in the SafeDev dashboard");
        }
        let question = Question {
            title: "Allow this install?".into(),
            details: details(request, &project.title()),
            choices: choices(request, mode, &standing),
            remedy: BY_YES.into(),
        };
        match self.keeper.ask(&job.asker, question).await? {
            Reply::Without => agreed(false, true, By::User),
            Reply::WithoutTheHold => agreed(false, false, By::User),
            Reply::Allow => agreed(true, true, By::User),
            Reply::AllowWithoutTheHold => agreed(true, false, By::User),
            Reply::Always => {
                Standing::change(&project, |standing| standing.always_without_scripts = true)?;
                agreed(false, true, By::Always)
            }
            Reply::Forget => {
                Standing::change(&project, |standing| *standing = Standing::default())?;
                bail!("the earlier answers are forgotten; run it again to be asked")
            }
            Reply::Deny => bail!("the user denied it"),
        }
    }
}

fn details(request: &Request, project: &str) -> Vec<String> {
    let install = &request.install;
    let mut details = vec![
        format!("Command: {}", request.command),
        format!(
            "Project: {project} ({})",
            cut_short(&printable(&request.directory), LONGEST_SHOWN)
        ),
        format!("Asked by: {}", request.job.name),
        format!("Lockfile: {}", install.lockfile),
    ];
    match request.manager.scripts {
        Scripts::Lifecycle => {
            // Only npm's lockfile says which packages have scripts.
            let is_complete = install.is_pinned() && request.manager.name == "npm";
            let more = if is_complete { "" } else { " (dependencies may bring more)" };
            let known = match install.scripts.len() {
                0 => "none".into(),
                count => counted(count as u64, "script"),
            };
            details.push(format!("Known scripts: {known}{more}"));
            details.extend(script_lines(&install.scripts));
        }
        Scripts::SourceBuilds => details.push("Scripts: building a dependency from source".into()),
        Scripts::Unstoppable => {}
    }
    details.extend(install.caveats.iter().map(|caveat| format!("Note: {caveat}")));
    details.push("A snapshot is taken first, so it can be rolled back.".into());
    details
}

fn choices(request: &Request, mode: Mode, standing: &Standing) -> Vec<(char, &'static str, Reply)> {
    let can_stop = request.manager.scripts != Scripts::Unstoppable;
    let is_normal = can_stop && mode == Mode::Normal;
    let holds = is_normal && !request.install.is_pinned();
    // A skipped script can be run afterwards, and a skipped build cannot.
    let builds = request.manager.scripts == Scripts::SourceBuilds;
    let all = [
        (can_stop, 'w', "Install without scripts", Reply::Without),
        (is_normal, 'a', "Install and allow scripts", Reply::Allow),
        (!can_stop, 'a', "Install", Reply::Allow),
        (holds, 'n', "Without scripts, and take versions under a day old", Reply::WithoutTheHold),
        (
            holds && builds,
            'b',
            "Allow scripts and versions under a day old",
            Reply::AllowWithoutTheHold,
        ),
        (
            can_stop && !standing.always_without_scripts,
            'e',
            "Always install without scripts",
            Reply::Always,
        ),
        (request.must_ask && !standing.is_empty(), 'f', "Forget my earlier answers", Reply::Forget),
        (true, 'd', "Deny", Reply::Deny),
    ];
    all.into_iter()
        .filter_map(|(offered, key, label, reply)| offered.then_some((key, label, reply)))
        .collect()
}

/// Few and short enough that they cannot push the question off the screen.
pub fn script_lines(scripts: &[String]) -> Vec<String> {
    let shown = scripts.iter().take(MOST_SCRIPTS_SHOWN);
    let shown = shown.map(|script| format!("  {}", cut_short(script, LONGEST_SHOWN)));
    let more = scripts.len().checked_sub(MOST_SCRIPTS_SHOWN).filter(|more| *more > 0);
    shown.chain(more.map(|more| format!("  and {more} more"))).collect()
}

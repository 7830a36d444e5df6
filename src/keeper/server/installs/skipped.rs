//! After an install: remembering the scripts that were approved, and offering those it skipped.

use color_eyre::eyre::Result;
use jiff::Timestamp;

use super::question::{Agreed, By, script_lines};
use super::standing::Standing;
use super::{Request, SHIM_PROGRAM, Shim};
use crate::base::text::counted;
use crate::install::Terms;
use crate::install::scripts::{self, Script};
use crate::keeper::server::approvals::Question;
use crate::keeper::server::blocking;
use crate::project::Mode;

#[derive(PartialEq)]
enum Reply {
    Run,
    Choose,
    Skip,
}

impl Shim {
    /// Gives the status of the first script that fails, or 0.
    pub(super) async fn see_to_scripts(
        &self,
        request: &Request,
        agreed: &Agreed,
        start: Timestamp,
    ) -> Result<i32> {
        if agreed.terms.scripts && agreed.by != By::User {
            return Ok(0);
        }
        let (project, site) = (self.keeper.project(), request.site.clone());
        let found = blocking(move || Ok(scripts::installed_since(&site, start))).await?;
        if agreed.terms.scripts {
            return Standing::approve(&project, &found).map(|()| 0);
        }
        let (standing, may_run) = (Standing::of(&project)?, project.state.mode == Mode::Normal);
        let (mut approved, mut skipped): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|script| may_run && standing.approves(script));

        // Only someone who has just answered is known to be there. An agent is never kept waiting.
        if may_run && !skipped.is_empty() && agreed.by == By::User && request.job.agent.is_none() {
            let chosen = self.unless_cancelled(self.choose(request, &mut skipped)).await?;
            Standing::approve(&project, &chosen)?;
            approved.extend(chosen);
        }
        if !skipped.is_empty() {
            self.say(format!(
                "skipped the scripts of {}:",
                counted(skipped.len() as u64, "package")
            ));
            lines(&skipped).iter().for_each(|line| self.say(line));
        }
        for script in approved {
            self.say(format!("running the approved script of {}", script.package));
            for invocation in script.invocations(&project.workspace()) {
                let terms = Terms { scripts: true, ..agreed.terms };
                match self.run(invocation.set(SHIM_PROGRAM, "npm"), Some(terms)).await? {
                    0 => {}
                    status => return Ok(status),
                }
            }
        }
        Ok(0)
    }

    /// Takes the chosen ones out of `skipped`.
    async fn choose(&self, request: &Request, skipped: &mut Vec<Script>) -> Result<Vec<Script>> {
        match self.offer(request, skipped).await {
            Reply::Run => Ok(std::mem::take(skipped)),
            Reply::Skip => Ok(Vec::new()),
            Reply::Choose => {
                let mut chosen = Vec::new();
                for script in std::mem::take(skipped) {
                    let reply = self.offer(request, std::slice::from_ref(&script)).await;
                    if reply == Reply::Run { &mut chosen } else { &mut *skipped }.push(script);
                }
                Ok(chosen)
            }
        }
    }

    /// The install has worked, so a question that nobody answers is no failure.
    async fn offer(&self, request: &Request, scripts: &[Script]) -> Reply {
        let mut details = vec![format!("`{}` skipped:", request.command)];
        details.extend(lines(scripts));
        details.push("What you approve is remembered for that version.".into());
        let (title, choices) = match scripts {
            [_] => (
                "Run this script?",
                vec![('r', "Run it", Reply::Run), ('d', "Skip it", Reply::Skip)],
            ),
            _ => (
                "Run the skipped scripts?",
                vec![
                    ('c', "Choose one by one", Reply::Choose),
                    ('r', "Run them all", Reply::Run),
                    ('d', "Skip them all", Reply::Skip),
                ],
            ),
        };
        let question = Question { title: title.into(), details, choices, remedy: String::new() };
        self.keeper.ask(&request.job.asker, question).await.unwrap_or(Reply::Skip)
    }
}

fn lines(scripts: &[Script]) -> Vec<String> {
    script_lines(&scripts.iter().map(Script::line).collect::<Vec<_>>())
}

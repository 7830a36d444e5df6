//! Asking the user about a connection, no more often than they can bear.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::base::lock;
use crate::keeper::calls::{ChangeRule, RuleChange};
use crate::keeper::server::Keeper;
use crate::keeper::server::approvals::{Asker, Question, SharedAnswers};
use crate::keeper::server::live::{LiveBox, shown_command};
use crate::net::{Rule, Target};
use crate::relay::protocol::Origin;

/// "Once" also covers the program's next connections for this long.
const GRANT_LIFE: Duration = Duration::from_secs(10);
/// A no covers its retries for this long, and counts against the box.
const DENIAL_LIFE: Duration = Duration::from_secs(300);
/// Questions that were denied, withdrawn or ignored, or that still wait.
const MOST_FRUITLESS: usize = 12;

#[derive(Default)]
pub struct Questions {
    answers: SharedAnswers<Rule, Answer>,
    fruitless: Mutex<VecDeque<Instant>>,
}

/// The reason for the log, and how long the answer stands.
type Answer = (Result<String, String>, Duration);

enum Reply {
    Once,
    Always { for_all: bool },
    Deny,
}

impl Questions {
    /// The user has started something new, and may answer differently for it.
    pub fn forget_denials(&self) {
        self.answers.forget_if(|(outcome, _)| outcome.is_err());
        lock(&self.fruitless).clear();
    }

    fn may_ask(&self) -> bool {
        let mut fruitless = lock(&self.fruitless);
        fruitless.retain(|time| time.elapsed() < DENIAL_LIFE);
        let may_ask = fruitless.len() < MOST_FRUITLESS;
        fruitless.extend(may_ask.then(Instant::now));
        may_ask
    }
}

pub fn remedy(rule: &Rule) -> String {
    format!("allow it with: safedev net allow {rule}")
}

/// Gives the reason that the connection is allowed, or refused.
pub async fn ask(
    keeper: &Keeper,
    live: &Arc<LiveBox>,
    origin: &Origin,
    target: &Target,
    rule: &Rule,
) -> Result<String, String> {
    let (job, questions) = (live.job_of(origin), &live.connections.questions);
    let question = question(&job.name, origin, target, rule);
    if matches!(job.asker, Asker::Nobody) {
        return Err(keeper
            .ask(&job.asker, question)
            .await
            .err()
            .map(|it| it.to_string())
            .unwrap_or_default());
    }
    let asking = async {
        let answer = match questions.may_ask() {
            true => answer(keeper, keeper.ask(&job.asker, question).await, rule),
            false => {
                (Err(format!("the box has asked too often; {}", remedy(rule))), Duration::ZERO)
            }
        };
        if answer.0.is_ok() {
            lock(&questions.fruitless).pop_back();
        }
        let (live, rule, life) = (live.clone(), rule.clone(), answer.1);
        tokio::spawn(async move {
            tokio::time::sleep(life).await;
            live.connections.questions.answers.forget(&rule);
        });
        answer
    };
    questions.answers.get_or_ask(rule.clone(), asking).await.0
}

fn answer(keeper: &Keeper, reply: color_eyre::Result<Reply>, rule: &Rule) -> Answer {
    match reply {
        Ok(Reply::Once) => (Ok("allowed once".into()), GRANT_LIFE),
        Ok(Reply::Always { for_all }) => {
            let call = ChangeRule { rule: rule.clone(), change: RuleChange::Allow, for_all };
            let changed = keeper.change_rule(call).map_err(|error| format!("{error:#}"));
            (changed.map(|()| format!("allow {rule}")), Duration::ZERO)
        }
        Ok(Reply::Deny) => (Err(format!("the user said no; {}", remedy(rule))), DENIAL_LIFE),
        Err(error) => (Err(error.to_string()), Duration::ZERO),
    }
}

fn question(job: &str, origin: &Origin, target: &Target, rule: &Rule) -> Question<Reply> {
    let program =
        origin.lineage.first().map_or("unknown".into(), |process| shown_command(&process.argv));
    let mut details = vec![format!("Program: {program}"), format!("Started from: {job}")];
    if rule.is_localhost() {
        details.push("This is a port on your own machine, outside the box.".into());
    } else if *rule != Rule::for_target(target) {
        details.push(format!("The name leads to {rule}, on your private network."));
    }
    Question {
        title: format!("Allow a connection to {target}?"),
        details,
        choices: vec![
            ('o', "Allow once", Reply::Once),
            ('p', "Allow for this project", Reply::Always { for_all: false }),
            ('a', "Allow for all projects", Reply::Always { for_all: true }),
            ('d', "Deny", Reply::Deny),
        ],
        remedy: remedy(rule),
    }
}

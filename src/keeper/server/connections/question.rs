//! Asking the user on behalf of a connection, no more often than they can bear.

use std::collections::VecDeque;
use std::sync::Mutex;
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
    /// By subject: the reason for the log, and until when the answer stands.
    answers: SharedAnswers<String, (Result<String, String>, Instant)>,
    fruitless: Mutex<VecDeque<Instant>>,
}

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

    /// One question serves all who wait on its subject. `act` carries a reply out, gives `None` for
    /// a no, and says for how long a yes stands.
    pub(in crate::keeper::server) async fn ask<T>(
        &self,
        keeper: &Keeper,
        asker: &Asker,
        subject: String,
        question: Question<T>,
        act: impl FnOnce(T) -> (Option<Result<String, String>>, Duration),
    ) -> Result<String, String> {
        let remedy = question.remedy.clone();
        if matches!(asker, Asker::Nobody) {
            return Err(keeper
                .ask(asker, question)
                .await
                .map_or_else(|it| it.to_string(), |_| remedy));
        }
        self.answers.forget_if(|(_, until)| *until <= Instant::now());
        let asking = async {
            if !self.may_ask() {
                return (Err(format!("the box has asked too often; {remedy}")), Instant::now());
            }
            let (answer, life) = match keeper.ask(asker, question).await.map(act) {
                Ok((Some(answer), life)) => (answer, life),
                Ok((None, _)) => (Err(format!("the user said no; {remedy}")), DENIAL_LIFE),
                Err(error) => (Err(error.to_string()), Duration::ZERO),
            };
            if answer.is_ok() {
                lock(&self.fruitless).pop_back();
            }
            (answer, Instant::now() + life)
        };
        self.answers.get_or_ask(subject, asking).await.0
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
    live: &LiveBox,
    origin: &Origin,
    target: &Target,
    rule: &Rule,
) -> Result<String, String> {
    let job = live.job_of(origin);
    let act = |reply| match reply {
        Reply::Once => (Some(Ok("allowed once".into())), GRANT_LIFE),
        Reply::Always { for_all } => {
            let call = ChangeRule { rule: rule.clone(), change: RuleChange::Allow, for_all };
            let changed = keeper.change_rule(call).map_err(|error| format!("{error:#}"));
            (Some(changed.map(|()| format!("allow {rule}"))), Duration::ZERO)
        }
        Reply::Deny => (None, Duration::ZERO),
    };
    let question = question(&job.name, origin, target, rule);
    live.connections.questions.ask(keeper, &job.asker, rule.to_string(), question, act).await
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

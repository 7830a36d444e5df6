//! Putting a question to the user, wherever they are.

use std::collections::HashMap;
use std::hash::Hash;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use color_eyre::eyre::{Result, bail, eyre};
use jiff::Timestamp;
use tokio::sync::{OnceCell, oneshot};

use super::Keeper;
use super::caller::{Caller, Serve};
use crate::base::lock;
use crate::base::process::find_program;
use crate::base::text::printable;
use crate::keeper::calls::Answer;
use crate::keeper::protocol::Event;
use crate::keeper::state::{Approval, ApprovalId, Choice, TabId};
use crate::project::Project;

const TIME_TO_ANSWER: Duration = Duration::from_secs(600);
/// More are refused, so that a box cannot bury the user in questions.
const MOST_WAITING: usize = 8;
const QUIET_TIME: Duration = Duration::from_secs(30);

/// Where a question goes. A dashboard can answer any that is asked.
#[derive(Clone)]
pub enum Asker {
    Terminal(Caller),
    Dashboard(Option<TabId>),
    /// A script. It gets an error at once, rather than a wait.
    Nobody,
}

pub struct Question<T> {
    pub title: String,
    pub details: Vec<String>,
    /// Each with its key and label. The last one grants nothing.
    pub choices: Vec<(char, &'static str, T)>,
    /// How to settle it beforehand, such as `pass --yes`.
    pub remedy: String,
}

#[derive(Default)]
pub struct Approvals(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    last_id: ApprovalId,
    waiting: HashMap<ApprovalId, oneshot::Sender<usize>>,
    last_notification: Option<Instant>,
}

impl Keeper {
    /// An error when no answer came. Dropping the future withdraws the question.
    pub(super) async fn ask<T>(&self, asker: &Asker, question: Question<T>) -> Result<T> {
        let Question { title, details, mut choices, remedy } = question;
        if matches!(asker, Asker::Nobody) {
            bail!("there is no terminal to ask on; {remedy}");
        }
        let (answered, answer) = oneshot::channel();
        let id = {
            let mut queue = lock(&self.approvals.0);
            if queue.waiting.len() >= MOST_WAITING {
                bail!("too many questions are waiting; answer them, or {remedy}");
            }
            queue.last_id += 1;
            let id = queue.last_id;
            queue.waiting.insert(id, answered);
            id
        };
        let approval = Approval {
            id,
            title: printable(title),
            details: details.iter().map(printable).collect(),
            choices: choices
                .iter()
                .map(|(key, label, _)| Choice { key: *key, label: (*label).into() })
                .collect(),
            safe: choices.len() - 1,
            tab: if let Asker::Dashboard(tab) = asker { *tab } else { None },
            expires: Timestamp::now() + TIME_TO_ANSWER,
        };
        let _posted = Posted { keeper: self, asker, id };
        self.state.send_modify(|state| state.approvals.push(approval.clone()));
        match asker {
            Asker::Terminal(caller) => caller.send(Event::Question(approval), Vec::new()).await?,
            _ if self.state.receiver_count() == 0 => self.call_the_user(),
            _ => {}
        }
        match tokio::time::timeout(TIME_TO_ANSWER, answer).await {
            Ok(Ok(choice)) if choice < choices.len() => Ok(choices.swap_remove(choice).2),
            _ => bail!("nobody answered in time; try again, or {remedy}"),
        }
    }

    fn call_the_user(&self) {
        let last = &mut lock(&self.approvals.0).last_notification;
        if last.is_none_or(|last| last.elapsed() > QUIET_TIME) {
            *last = Some(Instant::now());
            let project = self.project();
            tokio::task::spawn_blocking(move || notify_desktop(&project));
        }
    }
}

struct Posted<'a> {
    keeper: &'a Keeper,
    asker: &'a Asker,
    id: ApprovalId,
}

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        lock(&self.keeper.approvals.0).waiting.remove(&self.id);
        self.keeper.state.send_modify(|state| state.approvals.retain(|other| other.id != self.id));
        if let Asker::Terminal(caller) = self.asker {
            caller.tell(Event::Settled(self.id));
        }
    }
}

impl Serve for Answer {
    async fn serve(self, keeper: &Arc<Keeper>, _: &Caller) -> Result<()> {
        let waiter = lock(&keeper.approvals.0).waiting.remove(&self.approval);
        let delivered = waiter.and_then(|waiter| waiter.send(self.choice).ok());
        delivered.ok_or_else(|| eyre!("that question has already been answered or withdrawn"))
    }
}

/// The text holds nothing from the box, and the repo's name only in plain characters.
fn notify_desktop(project: &Project) {
    let text = format!("{} has a question. Open safedev to answer it.", project.repo_name());
    let (program, args) = match cfg!(target_os = "macos") {
        true => (
            "osascript",
            ["-e".into(), format!("display notification {text:?} with title \"SafeDev\"")],
        ),
        false => ("notify-send", ["SafeDev".to_owned(), text]),
    };
    if let Some(program) =
        find_program(program, &project.home.program_folders().unwrap_or_default())
    {
        let _ =
            Command::new(program).args(args).stdout(Stdio::null()).stderr(Stdio::null()).status();
    }
}

/// Lets everything that waits on one subject share one question and its answer.
pub struct SharedAnswers<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

impl<K, V> Default for SharedAnswers<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> SharedAnswers<K, V> {
    pub async fn get_or_ask(&self, subject: K, ask: impl Future<Output = V>) -> V {
        let cell = {
            let mut cells = lock(&self.0);
            cells.retain(|_, cell| cell.initialized() || Arc::strong_count(cell) > 1);
            cells.entry(subject).or_default().clone()
        };
        cell.get_or_init(|| ask).await.clone()
    }

    pub fn forget(&self, subject: &K) {
        lock(&self.0).remove(subject);
    }

    pub fn forget_if(&self, is_stale: impl Fn(&V) -> bool) {
        lock(&self.0).retain(|_, cell| !cell.get().is_some_and(&is_stale));
    }
}

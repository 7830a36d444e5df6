//! The one queue of questions from all boxes, and the guard that keeps stray keys from answering.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::app::Worker;
use super::command::Command;
use super::dialog::{Dialog, Gesture, Outcome, Sheet, Then, then};
use super::projects::Handle;
use super::text::Paragraph;
use super::theme::Role;
use crate::keeper::calls::Answer;
use crate::keeper::state::{Approval, TabId};

/// A question takes no key until the keyboard has been still for this long.
pub const PAUSE: Duration = Duration::from_millis(600);

#[derive(Clone, PartialEq)]
pub enum Topic {
    Keeper(Approval),
    Clipboard(TabId),
}

pub struct Question {
    /// The name of the box that asks.
    pub project: String,
    pub topic: Topic,
    /// `shop: Allow this install?`
    pub title: String,
    pub sheet: Sheet,
    pub safe: usize,
    pub stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    New,
    /// It opens again only on request.
    PutOff,
    /// On the screen, and deaf until then.
    Guarded(Instant),
    Listening,
    /// Its keeper has yet to take it back.
    Answered,
}

impl Question {
    pub fn of_keeper(client: &Handle, label: &str, approval: &Approval) -> Self {
        let title = format!("{label}: {}", approval.title);
        let details = approval.details.iter().map(|line| Paragraph::labelled(line)).collect();
        let mut sheet = Sheet::new(&title, Role::Warning, details);
        for (choice, offer) in approval.choices.iter().enumerate() {
            let (client, approval) = (client.clone(), approval.id);
            let answer = then(move |app| {
                let client = client.clone();
                let send = move |worker: &Worker| worker.call(&client, Answer { approval, choice });
                app.attempt("Answering".into(), false, send, |app, outcome| {
                    if let Err(error) = outcome {
                        app.approvals.take_back_answers();
                        app.warn(format!("The answer was not taken: {error:#}"));
                    }
                });
            });
            sheet = sheet.button(offer.key, &offer.label, answer);
        }
        let (project, topic) = (client.project().name.clone(), Topic::Keeper(approval.clone()));
        Self { project, topic, title, sheet, safe: approval.safe, stage: Stage::New }
    }

    pub fn tab(&self) -> Option<TabId> {
        match &self.topic {
            Topic::Keeper(approval) => approval.tab,
            Topic::Clipboard(tab) => Some(*tab),
        }
    }

    pub fn expires(&self) -> Option<Timestamp> {
        match &self.topic {
            Topic::Keeper(approval) => Some(approval.expires),
            Topic::Clipboard(_) => None,
        }
    }

    fn is_open(&self) -> bool {
        matches!(self.stage, Stage::Guarded(_) | Stage::Listening)
    }

    fn guard(&mut self, now: Instant) {
        self.stage = Stage::Guarded(now + PAUSE);
        self.sheet.choose(self.safe);
    }
}

/// The oldest first. At most one is open.
#[derive(Default)]
pub struct Approvals(Vec<Question>);

impl Approvals {
    pub fn waiting(&self) -> impl Iterator<Item = &Question> {
        self.0.iter().filter(|question| question.stage != Stage::Answered)
    }

    pub fn open(&self) -> Option<&Question> {
        self.0.iter().find(|question| question.is_open())
    }

    pub fn contains(&self, project: &str, topic: &Topic) -> bool {
        self.0.iter().any(|question| question.project == project && question.topic == *topic)
    }

    pub fn add(&mut self, question: Question) {
        self.0.push(question);
    }

    /// Drops those of a project's questions whose topic no longer stands.
    pub fn retain(&mut self, project: &str, stands: impl Fn(&Topic) -> bool) {
        self.0.retain(|question| question.project != project || stands(&question.topic));
    }

    /// Opens the oldest waiting question that is `wanted`, unless one is open. Says if it did.
    pub fn open_first(&mut self, now: Instant, wanted: impl Fn(&Question) -> bool) -> bool {
        if self.open().is_some() {
            return false;
        }
        let mut waiting = self.0.iter_mut().filter(|question| question.stage != Stage::Answered);
        waiting.find(|question| wanted(question)).map(|question| question.guard(now)).is_some()
    }

    /// Sends the open question to the back of the queue.
    pub fn put_off(&mut self) {
        if let Some(index) = self.0.iter().position(Question::is_open) {
            let question = self.0.remove(index);
            self.0.push(Question { stage: Stage::PutOff, ..question });
        }
    }

    /// Puts those that a keeper still holds back in the queue.
    fn take_back_answers(&mut self) {
        let is_held = |it: &&mut Question| it.stage == Stage::Answered && it.expires().is_some();
        self.0.iter_mut().filter(is_held).for_each(|question| question.stage = Stage::PutOff);
    }

    /// Call it only when no input is waiting, so that keys typed earlier still meet the guard.
    /// Says whether the guard came down.
    pub fn relax(&mut self, now: Instant) -> bool {
        let is_due = |stage| matches!(stage, Stage::Guarded(until) if until <= now);
        let due = self.0.iter_mut().find(|question| is_due(question.stage));
        due.map(|question| question.stage = Stage::Listening).is_some()
    }

    /// A choice's letter only selects it, so that the first letter of a word never answers; any
    /// other letter shows that the user is typing something else.
    pub fn handle(&mut self, gesture: Gesture, now: Instant) -> Option<Then> {
        let question = self.0.iter_mut().find(|question| question.is_open())?;
        let typed = gesture.key().and_then(|key| key.character());
        match (question.stage, typed, &gesture) {
            (_, _, Gesture::Key(_, Some(Command::Back))) => self.put_off(),
            (_, _, Gesture::Wheel(_)) => drop(question.sheet.handle(gesture)),
            (Stage::Guarded(_), ..) | (_, _, Gesture::Paste(_)) => question.guard(now),
            (_, Some(key), _) => match question.sheet.button_for(key) {
                Some(index) => question.sheet.choose(index),
                None => question.guard(now),
            },
            _ => {
                if let Outcome::CloseAnd(answer) = question.sheet.handle(gesture) {
                    question.stage = Stage::Answered;
                    return Some(answer);
                }
            }
        }
        None
    }
}

//! Showing the steps of a start as they happen, to the dashboards and to whoever asked for it.

use std::sync::Arc;

use color_eyre::eyre::Report;

use super::Keeper;
use super::caller::Caller;
use crate::base::text::printable;
use crate::keeper::protocol::Event;
use crate::keeper::state::{Stage, StageOutcome};

#[derive(Clone)]
pub struct Stages {
    pub(super) keeper: Arc<Keeper>,
    pub caller: Caller,
}

impl Stages {
    pub fn begin(&self, title: &str) {
        let stage =
            Stage { title: title.into(), outcome: StageOutcome::Underway, details: Vec::new() };
        self.keeper.state.send_modify(|state| state.stages.push(stage.clone()));
        self.caller.tell(Event::Stage(stage));
    }

    pub fn progress(&self, text: &str) {
        self.set(StageOutcome::Underway, [text]);
    }

    pub fn done(&self, details: Vec<String>) {
        self.set(StageOutcome::Done, details.iter().map(String::as_str));
    }

    pub fn failed(&self, error: &Report) {
        self.set(StageOutcome::Failed, format!("{error:#}").lines());
    }

    fn set<'a>(&self, outcome: StageOutcome, details: impl IntoIterator<Item = &'a str>) {
        self.keeper.state.send_modify(|state| {
            if let Some(stage) = state.stages.last_mut() {
                (stage.outcome, stage.details) =
                    (outcome, details.into_iter().map(printable).collect());
                self.caller.tell(Event::Stage(stage.clone()));
            }
        });
    }
}

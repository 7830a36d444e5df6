//! The one way by which other threads reach the dashboard's state.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use super::app::App;
use super::tab::LinkId;
use crate::keeper::protocol::Event;
use crate::keeper::state::BoxState;

/// A thread that finds this many messages waiting waits too.
pub const CAPACITY: usize = 256;

pub enum Message {
    Input(crossterm::event::Event),
    /// Of the box with this name.
    State(String, Box<BoxState>),
    Tab(LinkId, Event),
    Apply(Box<dyn FnOnce(&mut App) + Send>),
}

#[derive(Clone)]
pub struct Mailbox(SyncSender<Message>);

impl Mailbox {
    pub fn new() -> (Self, Receiver<Message>) {
        let (sender, receiver) = sync_channel(CAPACITY);
        (Self(sender), receiver)
    }

    /// Never call it on the drawing thread, which would wait for itself.
    pub fn post(&self, message: Message) {
        // It fails only once the dashboard has ended.
        let _ = self.0.send(message);
    }

    pub fn apply(&self, change: impl FnOnce(&mut App) + Send + 'static) {
        self.post(Message::Apply(Box::new(change)));
    }

    /// Does `work` on a thread of its own, and hands the outcome to `then`.
    pub fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
        then: impl FnOnce(&mut App, T) + Send + 'static,
    ) {
        let mailbox = self.clone();
        std::thread::spawn(move || {
            let outcome = work();
            mailbox.apply(|app| then(app, outcome));
        });
    }
}

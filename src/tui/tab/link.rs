//! A tab's connection to its keeper. Both directions block, so each has a thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};

use crate::keeper::calls::Attach;
use crate::keeper::protocol::Input;
use crate::tui::mailbox::{Mailbox, Message};
use crate::tui::projects::Handle;

/// Keys and pastes that may wait for a program that is not reading.
const QUEUE_LENGTH: usize = 4096;

/// Tells a link's events from the last ones of the link before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkId(u64);

/// Dropping it ends the attachment, and leaves the program running.
pub struct Link {
    pub id: LinkId,
    queue: SyncSender<Input>,
    unsent: Arc<AtomicUsize>,
}

impl Link {
    pub fn open(client: Handle, attach: Attach, mailbox: &Mailbox) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let id = LinkId(NEXT.fetch_add(1, Ordering::Relaxed));
        let (queue, inputs) = sync_channel(QUEUE_LENGTH);
        let link = Self { id, queue, unsent: Arc::default() };
        let (events, unsent) = (mailbox.clone(), link.unsent.clone());
        let attend = move || {
            let exchange = client.begin(attach)?;
            let sender = exchange.sender();
            std::thread::spawn(move || {
                for input in inputs {
                    sender.send(&input);
                    unsent.fetch_sub(1, Ordering::Relaxed);
                }
                sender.hang_up();
            });
            exchange.finish(|event| events.post(Message::Tab(id, event)))
        };
        mailbox.compute(attend, move |app, _| app.link_ended(id));
        link
    }

    /// False when the queue is full.
    pub fn send(&self, input: Input) -> bool {
        self.unsent.fetch_add(1, Ordering::Relaxed);
        let is_queued = self.queue.try_send(input).is_ok();
        self.unsent.fetch_sub(usize::from(!is_queued), Ordering::Relaxed);
        is_queued
    }

    pub fn is_idle(&self) -> bool {
        self.unsent.load(Ordering::Relaxed) == 0
    }
}

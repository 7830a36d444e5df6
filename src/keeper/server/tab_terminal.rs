//! One tab's terminal: between its program on one side and any number of viewers on the other.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use color_eyre::eyre::Result;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::{broadcast, mpsc, watch};
use tokio::time::{sleep, timeout};

use super::caller::Caller;
use super::link::Link;
use super::{Keeper, channel, programs};
use crate::base::lock;
use crate::keeper::protocol::{Event, Input};
use crate::keeper::state::TabId;
use crate::relay::protocol::RequestId;
use crate::terminal::{Effects, Emulator, Seen, Size};

/// Between two screens for one viewer. The first after a pause, such as a key's echo, goes at once.
const FRAME_INTERVAL: Duration = Duration::from_millis(8);
const LARGEST_READ: usize = 16 * 1024;
/// What is taken in before viewers are told, so that they seldom see half of a program's frame.
const LARGEST_TURN: usize = 64 * 1024;
/// While a program floods, each step of a key's way to another tab waits for one such turn.
const LARGEST_TURN_IN_A_FLOOD: usize = 8 * 1024;
const MOST_QUEUED_WRITES: usize = 64;
/// Something that the program left running may keep its terminal open for ever.
const TIME_FOR_LAST_OUTPUT: Duration = Duration::from_millis(100);

pub struct Tab {
    id: TabId,
    pub job: RequestId,
    pty: AsyncFd<OwnedFd>,
    emulator: Mutex<Emulator>,
    redrawn: watch::Sender<()>,
    phase: watch::Sender<Phase>,
    clipboard: broadcast::Sender<String>,
    typed: mpsc::Sender<Vec<u8>>,
    to_write: tokio::sync::Mutex<mpsc::Receiver<Vec<u8>>>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Phase {
    Open,
    OutputEnded,
    Closed,
}

impl Tab {
    pub fn new(id: TabId, job: RequestId, pty: OwnedFd, size: Size) -> io::Result<Self> {
        let (typed, to_write) = mpsc::channel(MOST_QUEUED_WRITES);
        Ok(Self {
            id,
            job,
            pty: channel::watched(pty)?,
            emulator: Mutex::new(Emulator::new(size)),
            redrawn: watch::Sender::new(()),
            phase: watch::Sender::new(Phase::Open),
            clipboard: broadcast::Sender::new(1),
            typed,
            to_write: to_write.into(),
        })
    }

    pub fn close(&self) {
        self.phase.send_replace(Phase::Closed);
    }

    async fn until(&self, phase: Phase) {
        let _ = self.phase.subscribe().wait_for(|now| *now >= phase).await;
    }

    pub async fn until_output_ends(&self, delay: Duration) {
        let _ = timeout(delay + TIME_FOR_LAST_OUTPUT, self.until(Phase::OutputEnded)).await;
    }

    pub(super) async fn serve_program(self: Arc<Self>, keeper: Arc<Keeper>) {
        tokio::select! {
            () = self.until(Phase::Closed) => {}
            _ = async { tokio::join!(self.read_output(&keeper), self.write_input()) } => {}
        }
    }

    async fn read_output(&self, keeper: &Keeper) {
        let (mut buffer, mut is_flood) = (vec![0; LARGEST_READ], false);
        let mut take_turn = |pty: &OwnedFd| {
            let most = if is_flood { LARGEST_TURN_IN_A_FLOOD } else { LARGEST_TURN };
            let (mut length, mut taken) = (rustix::io::read(pty, &mut buffer[..])?, 0);
            // A PTY gives a few kilobytes at a time, and fetches the next while these are parsed.
            while length > 0 {
                let effects = lock(&self.emulator).feed(&buffer[..length]);
                self.take_effect(keeper, effects);
                taken += length;
                is_flood = taken + length > most;
                length =
                    if is_flood { 0 } else { rustix::io::read(pty, &mut buffer[..]).unwrap_or(0) };
            }
            Ok(taken)
        };
        while let Ok(1..) = self.pty.async_io(Interest::READABLE, &mut take_turn).await {
            self.redrawn.send_replace(());
            tokio::task::yield_now().await;
        }
        self.phase.send_if_modified(|phase| {
            *phase == Phase::Open && {
                *phase = Phase::OutputEnded;
                true
            }
        });
    }

    fn take_effect(&self, keeper: &Keeper, effects: Effects) {
        // A program that asks and never reads loses answers, and cannot stop its own output.
        if !effects.replies.is_empty() {
            let _ = self.typed.try_send(effects.replies);
        }
        if let Some(text) = effects.clipboard {
            let _ = self.clipboard.send(text);
        }
        let alert = effects.notification.or(effects.bell.then(|| "bell".to_owned()));
        if alert.is_some() || effects.title.is_some() || effects.status.is_some() {
            keeper.change_tab(self.id, |tab| {
                tab.alert = alert.or(tab.alert.take());
                tab.activity = effects.status.or(tab.activity);
                tab.title = effects.title.unwrap_or(std::mem::take(&mut tab.title));
            });
        }
    }

    async fn write_input(&self) {
        let mut queue = self.to_write.lock().await;
        while let Some(bytes) = queue.recv().await {
            let mut rest = bytes.as_slice();
            while !rest.is_empty() && *self.phase.borrow() == Phase::Open {
                let write = |pty: &OwnedFd| Ok(rustix::io::write(pty, rest)?);
                let written = tokio::select! {
                    written = self.pty.async_io(Interest::WRITABLE, write) => written.ok(),
                    () = self.until(Phase::OutputEnded) => None,
                };
                rest = &rest[written.unwrap_or(rest.len())..];
            }
        }
    }

    pub(super) async fn serve_viewer(
        &self,
        keeper: &Keeper,
        link: &Link,
        viewer: &Caller,
        size: Size,
    ) -> Result<()> {
        self.fit(link, size).await;
        tokio::select! {
            () = self.until(Phase::Closed) => Ok(()),
            shown = self.show(viewer) => shown,
            heard = self.hear(keeper, link, viewer, size) => heard,
        }
    }

    async fn show(&self, viewer: &Caller) -> Result<()> {
        let (mut redrawn, mut clipboard) = (self.redrawn.subscribe(), self.clipboard.subscribe());
        let mut seen = Seen::default();
        redrawn.mark_changed();
        loop {
            tokio::select! {
                changed = redrawn.changed() => changed?,
                copied = clipboard.recv() => if let Ok(text) = copied {
                    viewer.send(Event::Clipboard(text), Vec::new()).await?;
                },
            }
            while let Some(rest_of_frame) = self.hold() {
                let _ = timeout(rest_of_frame, redrawn.changed()).await;
            }
            let update = lock(&self.emulator).update(&mut seen);
            if let Some(update) = update {
                viewer.send(Event::Screen(update), Vec::new()).await?;
                sleep(FRAME_INTERVAL).await;
            }
        }
    }

    fn hold(&self) -> Option<Duration> {
        lock(&self.emulator).hold()
    }

    async fn hear(
        &self,
        keeper: &Keeper,
        link: &Link,
        viewer: &Caller,
        mut size: Size,
    ) -> Result<()> {
        while let Some(input) = viewer.input().await {
            match input {
                Input::Keys(bytes) => {
                    self.fit(link, size).await;
                    keeper.change_tab(self.id, |tab| tab.alert = None);
                    self.typed.send(bytes).await?;
                }
                Input::Resize(new) => {
                    size = new;
                    self.fit(link, size).await;
                }
                Input::History(request) => {
                    let page = lock(&self.emulator).history(request);
                    viewer.send(Event::History(page), Vec::new()).await?;
                }
                Input::Palette { foreground, background } => {
                    lock(&self.emulator).set_palette(foreground, background);
                }
                Input::Signal(_) => {}
            }
        }
        Ok(())
    }

    async fn fit(&self, link: &Link, size: Size) {
        if lock(&self.emulator).size() != size.clamped() {
            lock(&self.emulator).resize(size);
            self.redrawn.send_replace(());
            // It fails only when the box has stopped, which closes the tab.
            let _ = link.request(programs::resize(self.job, size)).await;
        }
    }
}

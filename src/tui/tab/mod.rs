//! A tab: the dashboard's mirror of a session that a keeper holds.

mod link;
mod scroll;
mod set;

use std::time::{Duration, Instant};

pub use link::LinkId;
pub use scroll::{Motive, Scroll};
pub use set::Tabs;

use self::link::Link;
use super::app::Canceller;
use super::mailbox::Mailbox;
use super::projects::Handle;
use super::text::Phrase;
use super::theme::{Role, Theme};
use crate::keeper::calls::{Attach, Launch};
use crate::keeper::protocol::Input;
use crate::keeper::state::{TabId, TabInfo};
use crate::terminal::{HistoryRequest, ProgramStatus, Screen, Size};

/// A hidden tab costs nothing once it is detached. Until then, going back to it is seamless.
const LINGER: Duration = Duration::from_secs(5);
const TIME_TO_RETRY: Duration = Duration::from_secs(1);
/// A paste travels in parts of this size.
const CHUNK: usize = 64 << 10;

/// The dashboard's own number for a tab, which it has before the keeper knows of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Serial(u64);

/// From least to most pressing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Attention {
    Quiet,
    Working,
    Done,
    NeedsYou,
}

impl Attention {
    /// A mark and a word.
    pub fn sign(self) -> Option<(Role, &'static str, &'static str)> {
        match self {
            Self::Quiet => None,
            Self::Working => Some((Role::Info, "◆", "working")),
            Self::Done => Some((Role::Good, "✓", "done")),
            Self::NeedsYou => Some((Role::Warning, "▲", "needs you")),
        }
    }
}

pub struct Tab {
    pub serial: Serial,
    pub client: Handle,
    /// `None` while it opens.
    pub id: Option<TabId>,
    /// `None` until the box's state lists it.
    pub info: Option<TabInfo>,
    pub launch: Launch,
    /// Gives up on opening it.
    pub opening: Option<Canceller>,
    pub screen: Screen,
    pub scroll: Option<Scroll>,
    /// A question of its own is in the queue.
    pub is_asking: bool,
    /// It finished or called while the user was elsewhere.
    pub has_news: bool,
    /// Something has been typed since the last Enter.
    pub is_mid_line: bool,
    /// The user's answer on letting its program write the clipboard.
    pub may_copy: Option<bool>,
    link: Option<Link>,
    size: Size,
    /// Typed before there was a link.
    typed_ahead: Vec<u8>,
    last_shown: Instant,
    retry_at: Option<Instant>,
}

impl Tab {
    fn new(serial: Serial, client: Handle, launch: Launch) -> Self {
        Self {
            serial,
            client,
            id: None,
            info: None,
            launch,
            opening: None,
            screen: Screen::default(),
            scroll: None,
            is_asking: false,
            has_news: false,
            is_mid_line: false,
            may_copy: None,
            link: None,
            size: Size::default(),
            typed_ahead: Vec::new(),
            last_shown: Instant::now(),
            retry_at: None,
        }
    }

    pub fn project(&self) -> &str {
        &self.client.project().name
    }

    pub fn name(&self) -> String {
        self.info.as_ref().map_or_else(|| self.launch.program.name(), |info| info.name.clone())
    }

    pub fn exit_status(&self) -> Option<i32> {
        self.info.as_ref()?.exit_status
    }

    pub fn attention(&self) -> Attention {
        let Some(info) = &self.info else { return Attention::Quiet };
        match info.activity {
            _ if info.exit_status.is_some() && self.has_news => Attention::Done,
            _ if info.exit_status.is_some() => Attention::Quiet,
            _ if self.is_asking => Attention::NeedsYou,
            Some(ProgramStatus::Blocked) => Attention::NeedsYou,
            Some(ProgramStatus::Working) => Attention::Working,
            Some(ProgramStatus::Done) => Attention::Done,
            _ if info.alert.is_some() => Attention::NeedsYou,
            _ => Attention::Quiet,
        }
    }

    /// What follows its name: a mark, and the word too if there is room.
    pub fn standing(&self, with_word: bool) -> Phrase {
        let (role, mark, word) = match (self.exit_status(), self.attention().sign()) {
            (Some(0), _) => (Role::Muted, "■", "ended".to_owned()),
            (Some(status), _) => (Role::Danger, "■", format!("exit {status}")),
            (None, Some((role, mark, word))) => (role, mark, word.to_owned()),
            (None, None) => return Phrase::default(),
        };
        Phrase::new(role, if with_word { format!(" {mark} {word}") } else { format!(" {mark}") })
    }

    /// Keeps it attached, at this size.
    pub fn show(&mut self, size: Size, now: Instant, theme: &Theme, mailbox: &Mailbox) {
        self.last_shown = now;
        let Some(tab) = self.id else { return };
        if self.link.is_some() && size != self.size {
            // A new width renumbers the rows.
            self.scroll = None;
            self.send(Input::Resize(size));
        } else if self.link.is_none() && self.retry_at.is_none_or(|time| time <= now) {
            self.link = Some(Link::open(self.client.clone(), Attach { tab, size }, mailbox));
            self.send(theme.palette());
            let typed = std::mem::take(&mut self.typed_ahead);
            self.write(&typed);
        }
        self.size = size;
    }

    pub fn hide(&mut self, now: Instant) {
        self.link.take_if(|link| now > self.last_shown + LINGER && link.is_idle());
    }

    pub fn has_link(&self, id: LinkId) -> bool {
        self.link.as_ref().is_some_and(|link| link.id == id)
    }

    pub fn lose_link(&mut self, now: Instant) {
        (self.link, self.scroll, self.retry_at) = (None, None, Some(now + TIME_TO_RETRY));
    }

    pub fn send(&self, input: Input) -> bool {
        self.link.as_ref().is_some_and(|link| link.send(input))
    }

    /// False when the program has left too much unread to take this.
    pub fn write(&mut self, bytes: &[u8]) -> bool {
        if self.link.is_none() {
            self.typed_ahead.extend(bytes);
            return true;
        }
        bytes.chunks(CHUNK).all(|chunk| self.send(Input::Keys(chunk.to_vec())))
    }

    /// Freezes the view, if it is not frozen yet, and lets `change` move it.
    pub fn scroll_with(
        &mut self,
        motive: Motive,
        change: impl FnOnce(&mut Scroll) -> Option<HistoryRequest>,
    ) {
        let scroll = self.scroll.get_or_insert_with(|| Scroll::new(&self.screen, motive));
        scroll.motive = scroll.motive.max(motive);
        if let Some(request) = change(scroll) {
            self.send(Input::History(request));
        }
    }
}

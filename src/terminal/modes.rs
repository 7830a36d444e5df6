//! What a program has asked of its keyboard and mouse.

use serde::{Deserialize, Serialize};

use super::scanner::Csi;

pub(super) const MAX_KEYBOARD_PUSHES: u16 = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Modes {
    pub alternate_screen: bool,
    /// On the alternate screen, the wheel sends arrow keys.
    pub alternate_scroll: bool,
    pub application_cursor: bool,
    pub application_keypad: bool,
    pub bracketed_paste: bool,
    pub focus_reports: bool,
    pub mouse: MouseTracking,
    pub mouse_encoding: MouseEncoding,
    /// The flags of the kitty keyboard protocol.
    pub kitty_keys: u8,
    /// The level of xterm's `modifyOtherKeys`.
    pub modify_other_keys: u8,
}

/// Which mouse events are reported. Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum MouseTracking {
    #[default]
    Off,
    Press,
    Release,
    Drag,
    Motion,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum MouseEncoding {
    #[default]
    Bytes,
    Utf8,
    Sgr,
}

impl Modes {
    /// Switches a private mode by its number. Unknown ones are ignored.
    pub(super) fn switch(&mut self, mode: u16, on: bool) {
        if let Some(flag) = self.flag(mode) {
            *flag = on;
        } else if let Some(tracking) = MouseTracking::numbered(mode) {
            self.mouse = if on { tracking } else { MouseTracking::Off };
        } else if let Some(encoding) = MouseEncoding::numbered(mode)
            && (on || self.mouse_encoding == encoding)
        {
            self.mouse_encoding = if on { encoding } else { MouseEncoding::Bytes };
        }
    }

    /// Nothing for an unknown mode.
    pub(super) fn is_on(mut self, mode: u16) -> Option<bool> {
        let tracking = MouseTracking::numbered(mode).map(|tracking| tracking == self.mouse);
        let encoding = MouseEncoding::numbered(mode).map(|known| known == self.mouse_encoding);
        self.flag(mode).copied().or(tracking).or(encoding)
    }

    fn flag(&mut self, mode: u16) -> Option<&mut bool> {
        match mode {
            1 => Some(&mut self.application_cursor),
            47 | 1047 | 1049 => Some(&mut self.alternate_screen),
            66 => Some(&mut self.application_keypad),
            1004 => Some(&mut self.focus_reports),
            1007 => Some(&mut self.alternate_scroll),
            2004 => Some(&mut self.bracketed_paste),
            _ => None,
        }
    }
}

impl MouseTracking {
    fn numbered(mode: u16) -> Option<Self> {
        match mode {
            9 => Some(Self::Press),
            1000 => Some(Self::Release),
            1002 => Some(Self::Drag),
            1003 => Some(Self::Motion),
            _ => None,
        }
    }
}

impl MouseEncoding {
    fn numbered(mode: u16) -> Option<Self> {
        match mode {
            1005 => Some(Self::Utf8),
            1006 => Some(Self::Sgr),
            _ => None,
        }
    }
}

/// One screen's flags for the kitty keyboard protocol, and those pushed down by them.
#[derive(Default)]
pub(super) struct KeyboardStack {
    flags: u8,
    below: Vec<u8>,
}

impl KeyboardStack {
    pub fn flags(&self) -> u8 {
        self.flags
    }

    pub fn apply(&mut self, csi: Csi) {
        // The dashboard hears of no release or repeat, so no program is promised them.
        let flags = (csi.number(0) & 0b1_1101) as u8;
        self.flags = match (csi.prefix, csi.number(1)) {
            (b'>', _) => {
                if self.below.len() == usize::from(MAX_KEYBOARD_PUSHES) {
                    self.below.remove(0);
                }
                self.below.push(self.flags);
                flags
            }
            (b'<', _) => {
                let kept = self.below.len().checked_sub(csi.number(0).max(1).into());
                let uncovered = kept.map_or(0, |kept| self.below[kept]);
                self.below.truncate(kept.unwrap_or(0));
                uncovered
            }
            (_, 2) => self.flags | flags,
            (_, 3) => self.flags & !flags,
            _ => flags,
        };
    }
}

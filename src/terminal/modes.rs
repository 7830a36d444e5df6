//! What a program has asked of its keyboard and mouse.

use serde::{Deserialize, Serialize};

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

//! Pseudo-terminals, their emulation and their input.
//!
//! The keeper feeds a program's output to an [`Emulator`] and sends [`ScreenUpdate`]s to clients,
//! which mirror them in a [`Screen`]. Output bound for a real terminal goes through a [`Sanitizer`].

mod emulator;
mod history;
mod input;
mod keys;
mod modes;
mod row;
mod sanitizer;
mod scanner;
mod screen;
mod style;
mod width;

pub use emulator::{Effects, Emulator, ProgramStatus};
pub use history::{HistoryPage, HistoryRequest, Point};
pub use input::{encode_focus, encode_mouse, encode_paste};
pub use keys::{encode_key, normalize_key};
pub use modes::{Modes, MouseEncoding, MouseTracking};
pub use row::{Row, paint};
pub use sanitizer::Sanitizer;
pub use screen::{Cursor, CursorShape, Screen, ScreenUpdate, Seen, Size};
pub use style::{Color, Rgb, Style};

pub mod pty;

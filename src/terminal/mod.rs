//! Pseudo-terminals, their emulation and their input.
//!
//! The keeper feeds a program's output to an [`Emulator`] and sends [`ScreenUpdate`]s to clients,
//! which mirror them in a [`Screen`]. Output bound for a real terminal goes through a [`Sanitizer`].

mod backlog;
mod canvas;
mod charset;
mod emulator;
mod fold;
mod grid;
mod history;
mod ink;
mod input;
mod interpreter;
mod keys;
mod modes;
mod osc;
mod paint;
mod row;
mod sanitizer;
mod scanner;
mod screen;
mod scrollback;
mod style;
mod tabs;
#[cfg(test)]
mod tests;
mod width;

pub use emulator::Emulator;
pub use history::{HistoryPage, HistoryRequest, Point};
pub use input::{encode_focus, encode_mouse, encode_paste};
pub use keys::{encode_key, normalize_key};
pub use modes::{Modes, MouseEncoding, MouseTracking};
pub use osc::{Effects, ProgramStatus};
pub use paint::paint;
pub use row::Row;
pub use sanitizer::Sanitizer;
pub use screen::{Cursor, CursorShape, Screen, ScreenUpdate, Seen, Size};
pub use style::{Color, Rgb, Style};

pub mod pty;

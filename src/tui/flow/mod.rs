//! What the commands do: each is a short chain of dialogs and calls.

pub mod changes;
pub mod credentials;
pub mod dashboard;
pub mod editor;
pub mod history;
pub mod lifecycle;
pub mod network;
pub mod ports;
pub mod project;
pub mod tabs;
pub mod theme;
pub mod transfer;

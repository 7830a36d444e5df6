//! The dashboard, as the real program on a PTY with real boxes.
#![cfg(test)]

#[path = "../common/mod.rs"]
mod common;
mod exchange;
mod load;
mod overview;
mod tabs;
mod terminal;

use common::{Terminal, World};

const PREFIX: &str = "\x1d";
const DOWN: &str = "\x1b[B";
const RIGHT: &str = "\x1b[C";
const PROMPT: &str = "/workspaces/shop $";

/// The overview, with the project `shop` running.
fn overview(world: &World) -> Terminal {
    world.safedev(&["up"]).ok();
    let terminal = world.terminal(&[]);
    terminal.wait_for("● shop");
    terminal
}

/// A shell in the second tab.
fn shell(world: &World) -> Terminal {
    let terminal = overview(world);
    terminal.press("s");
    terminal.wait_for(PROMPT);
    terminal
}

trait Dashboard {
    fn command(&self, keys: &str);
    fn wait_until_gone(&self, text: &str);
    /// Where some text is, as the mouse counts: column and row, from 1.
    fn place_of(&self, text: &str) -> (usize, usize);
    fn click(&self, text: &str);
}

impl Dashboard for Terminal {
    fn command(&self, keys: &str) {
        self.press(&format!("{PREFIX}{keys}"));
    }

    #[track_caller]
    fn wait_until_gone(&self, text: &str) {
        self.wait_for_screen(&format!("no {text}"), |screen| !screen.contains(text));
    }

    #[track_caller]
    fn place_of(&self, text: &str) -> (usize, usize) {
        let screen = self.wait_for(text);
        let mut lines = screen.lines().enumerate();
        lines
            .find_map(|(row, line)| Some((line[..line.find(text)?].chars().count() + 1, row + 1)))
            .unwrap()
    }

    #[track_caller]
    fn click(&self, text: &str) {
        let (x, y) = self.place_of(text);
        self.press(&format!("\x1b[<0;{x};{y}M\x1b[<0;{x};{y}m"));
    }
}

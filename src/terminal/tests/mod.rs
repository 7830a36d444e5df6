//! The terminal layer, driven as the keeper and the dashboard drive it.

mod history;
mod input;
mod output;
mod properties;
mod reports;
mod sanitizer;

use super::*;

/// An emulator and one viewer's mirror of it.
struct Tab {
    emulator: Emulator,
    seen: Seen,
    screen: Screen,
}

impl Tab {
    fn new(rows: u16, cols: u16) -> Self {
        let emulator = Emulator::new(Size { rows, cols });
        Self { emulator, seen: Seen::default(), screen: Screen::default() }
    }

    fn showing(rows: u16, cols: u16, output: &str) -> Self {
        let mut tab = Self::new(rows, cols);
        tab.feed(output);
        tab
    }

    fn feed(&mut self, output: impl AsRef<[u8]>) -> Effects {
        let effects = self.emulator.feed(output.as_ref());
        self.refresh();
        effects
    }

    fn resize(&mut self, rows: u16, cols: u16) {
        self.emulator.resize(Size { rows, cols });
        self.refresh();
    }

    fn refresh(&mut self) {
        if let Some(update) = self.emulator.update(&mut self.seen) {
            self.screen.apply(update);
        }
    }

    fn cursor(&self) -> (u16, u16) {
        (self.screen.cursor().row, self.screen.cursor().col)
    }

    fn style(&self, row: usize, col: usize) -> Style {
        let cell = self.screen.rows()[row].cells().find(|(cols, ..)| cols.contains(&col));
        cell.map_or_else(Style::default, |(.., style)| style)
    }

    fn page(&mut self, top: u64, count: u16) -> HistoryPage {
        self.emulator.history(HistoryRequest::Page { top, count })
    }

    fn copy(&mut self, from: (u64, u16), to: (u64, u16)) -> String {
        let request = HistoryRequest::Copy { from: point(from), to: point(to) };
        self.emulator.history(request).copied.unwrap()
    }

    /// The scrollback and the screen as logical lines.
    fn transcript(&mut self) -> String {
        self.copy((0, 0), (u64::MAX, 0)).trim_end().into()
    }
}

fn point((row, col): (u64, u16)) -> Point {
    Point { row, col }
}

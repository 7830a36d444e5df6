//! The columns at which a tab stops.

use super::screen::MAX_COLS;

pub struct TabStops(Vec<bool>);

impl Default for TabStops {
    fn default() -> Self {
        Self((0..MAX_COLS).map(|col| col % 8 == 0).collect())
    }
}

impl TabStops {
    pub fn set(&mut self, col: u16, stops: bool) {
        self.0[usize::from(col)] = stops;
    }

    pub fn clear(&mut self) {
        self.0.fill(false);
    }

    /// The stop among `cols` that `count` tabs reach.
    pub fn nth_of(&self, cols: impl Iterator<Item = u16>, count: u16) -> Option<u16> {
        cols.filter(|&col| self.0[usize::from(col)]).nth(usize::from(count) - 1)
    }
}

//! The table that gives each way of writing a cell a number.

use std::collections::{HashMap, HashSet};

use super::style::Style;

/// How many entries may be added before those that are no longer on screen are looked for.
const SLACK: usize = 1024;

/// Everything about a cell that vt100 has no room for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ink {
    pub style: Style,
    /// The text of a cell that holds a stand-in.
    pub text: Option<Box<str>>,
}

/// Number 0 is always the default ink.
pub struct Inks {
    by_number: Vec<Ink>,
    numbers: HashMap<Ink, u32>,
    free: Vec<u32>,
    allowance: usize,
}

impl Default for Inks {
    fn default() -> Self {
        Self {
            by_number: vec![Ink::default()],
            numbers: [(Ink::default(), 0)].into(),
            free: Vec::new(),
            allowance: SLACK,
        }
    }
}

impl Inks {
    pub fn get(&self, number: u32) -> &Ink {
        &self.by_number[number as usize]
    }

    pub fn number(&mut self, ink: Ink) -> u32 {
        if let Some(&known) = self.numbers.get(&ink) {
            return known;
        }
        self.allowance = self.allowance.saturating_sub(1);
        let number = self.free.pop().unwrap_or_else(|| {
            self.by_number.push(Ink::default());
            self.by_number.len() as u32 - 1
        });
        self.by_number[number as usize] = ink.clone();
        self.numbers.insert(ink, number);
        number
    }

    pub fn needs_sweep(&self) -> bool {
        self.allowance == 0
    }

    /// Frees every number but those in `cells`.
    pub fn sweep(&mut self, cells: impl Iterator<Item = u32>) {
        let live: HashSet<u32> = cells.filter(|&number| number != 0).collect();
        for (_, dead) in self.numbers.extract_if(|_, number| *number != 0 && !live.contains(number))
        {
            self.by_number[dead as usize] = Ink::default();
            self.free.push(dead);
        }
        // An allowance that grows with the table keeps the cost of sweeping constant per entry.
        self.allowance = SLACK + live.len() / 4;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_inks_on_screen_take_room_for_long() {
        let ink = |n: u32| Ink { style: Style::PLAIN, text: Some(n.to_string().into()) };
        let mut inks = Inks::default();
        let shown = inks.number(ink(0));
        for n in 1..10_000 {
            if inks.needs_sweep() {
                inks.sweep([shown].into_iter());
            }
            inks.number(ink(n));
        }
        assert_eq!(inks.get(shown), &ink(0));
        assert!(inks.by_number.len() < 2 * SLACK);
    }
}

//! What text is written with, and the table that gives each way of writing a number.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::row::Span;
use super::style::Style;

/// Roughly what an entry costs, apart from its link.
const ENTRY_BYTES: usize = 256;
/// How much may be added before entries that are no longer on screen are looked for.
const SLACK_BYTES: usize = 256 << 10;
/// While a screen shows this much in links, further ones are plain text.
const MAX_LINK_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pen {
    pub style: Style,
    pub link: Option<Arc<str>>,
}

impl Pen {
    pub fn erases_plain(&self) -> bool {
        self.style.erased() == Style::PLAIN
    }

    pub fn span<'a>(&'a self, text: &'a str) -> Span<'a> {
        Span { text, style: self.style, link: self.link.as_deref() }
    }
}

/// Everything about a cell that vt100 has no room for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ink {
    pub pen: Pen,
    /// The text of a cell that holds a stand-in.
    pub text: Option<Box<str>>,
}

impl Ink {
    fn link_bytes(&self) -> usize {
        self.pen.link.as_deref().map_or(0, str::len)
    }
}

/// Number 0 is always the default ink.
pub struct Inks {
    by_number: Vec<Ink>,
    numbers: HashMap<Ink, u32>,
    free: Vec<u32>,
    allowance: usize,
    takes_links: bool,
}

impl Default for Inks {
    fn default() -> Self {
        Self {
            by_number: vec![Ink::default()],
            numbers: [(Ink::default(), 0)].into(),
            free: Vec::new(),
            allowance: SLACK_BYTES,
            takes_links: true,
        }
    }
}

impl Inks {
    pub fn get(&self, number: u32) -> &Ink {
        &self.by_number[number as usize]
    }

    pub fn number(&mut self, mut ink: Ink) -> u32 {
        if let Some(&known) = self.numbers.get(&ink) {
            return known;
        }
        self.allowance = self.allowance.saturating_sub(ENTRY_BYTES + ink.link_bytes());
        if !self.takes_links && ink.pen.link.take().is_some() {
            return self.number(ink);
        }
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
        self.takes_links = self.numbers.keys().map(Ink::link_bytes).sum::<usize>() < MAX_LINK_BYTES;
        // An allowance that grows with the table keeps the cost of sweeping constant per entry.
        self.allowance = SLACK_BYTES + live.len() * ENTRY_BYTES / 4;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_stop_being_kept_once_a_screen_is_full_of_them_and_start_again_after() {
        let linked = |n: u32| Ink {
            pen: Pen { link: Some(format!("{n:2000}").into()), ..Pen::default() },
            text: None,
        };
        let (mut inks, mut shown) = (Inks::default(), Vec::new());
        for n in 0..3000 {
            if inks.needs_sweep() {
                inks.sweep(shown.iter().copied());
            }
            shown.push(inks.number(linked(n)));
        }
        assert_eq!(inks.get(shown[0]), &linked(0));
        assert!(inks.by_number.iter().map(Ink::link_bytes).sum::<usize>() < 2 * MAX_LINK_BYTES);

        let slots = inks.by_number.len();
        inks.sweep([].into_iter());
        let number = inks.number(linked(7));
        assert_eq!((inks.get(number), inks.by_number.len()), (&linked(7), slots));
    }
}

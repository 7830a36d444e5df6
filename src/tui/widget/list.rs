//! The place in a list, or in a long text.

use std::cell::{Cell, RefCell};

use ratatui::layout::Rect;

use super::canvas::Canvas;
use crate::tui::text::{Paragraph, Phrase, muted, wrap};

/// How far a list is scrolled depends on the room that it gets, so drawing keeps track of that.
#[derive(Default)]
pub struct Place {
    pub index: usize,
    first: Cell<usize>,
    page: Cell<usize>,
}

impl Place {
    pub fn page(&self) -> usize {
        self.page.get()
    }

    pub fn step(&mut self, distance: isize, len: usize) {
        self.index = self.index.saturating_add_signed(distance).min(len.saturating_sub(1));
    }

    /// The indices that are in view, each with its row.
    pub fn rows(&self, area: Rect, len: usize) -> impl Iterator<Item = (usize, Rect)> + use<> {
        let page = usize::from(area.height);
        let first = self.first.get().min(len.saturating_sub(page)).min(self.index);
        let first = first.max((self.index + 1).saturating_sub(page));
        self.first.set(first);
        self.page.set(page);
        (first..len).zip(area.rows())
    }

    /// `3 of 50`, when not all of the list is in view.
    pub fn note(&self, len: usize) -> Option<Phrase> {
        (len > self.page()).then(|| muted(format!("{} of {len}", self.index + 1)))
    }
}

/// Paragraphs that scroll. They are wrapped once for each width.
#[derive(Default)]
pub struct Prose {
    paragraphs: Vec<Paragraph>,
    wrapped: RefCell<Option<(u16, Vec<Phrase>)>>,
    first: usize,
    page: Cell<usize>,
}

impl Prose {
    pub fn is_empty(&self) -> bool {
        self.paragraphs.is_empty()
    }

    pub fn set(&mut self, paragraphs: Vec<Paragraph>) {
        if self.paragraphs != paragraphs {
            self.paragraphs = paragraphs;
            self.wrapped.take();
        }
    }

    pub fn page(&self) -> usize {
        self.page.get()
    }

    /// How many lines it takes at this width.
    pub fn height(&self, width: u16) -> usize {
        let mut wrapped = self.wrapped.borrow_mut();
        wrapped.take_if(|(known, _)| *known != width);
        wrapped.get_or_insert_with(|| (width, wrap(&self.paragraphs, width))).1.len()
    }

    /// The lines that did not fit when it was last drawn.
    pub fn overflow(&self) -> usize {
        self.wrapped
            .borrow()
            .as_ref()
            .map_or(0, |(_, lines)| lines.len().saturating_sub(self.page()))
    }

    pub fn scroll(&mut self, distance: isize) {
        let last = self.overflow();
        self.first = self.first.min(last).saturating_add_signed(distance).min(last);
    }

    /// Gives a note of what is still below.
    pub fn draw(&self, canvas: &mut Canvas, area: Rect) -> Option<Phrase> {
        self.height(area.width);
        self.page.set(area.height.into());
        let first = self.first.min(self.overflow());
        canvas.write_lines(area, &self.wrapped.borrow().as_ref()?.1[first..]);
        let left = self.overflow() - first;
        (left > 0).then(|| muted(format!("↓ {left} more")))
    }
}

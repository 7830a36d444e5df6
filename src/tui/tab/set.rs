//! The tabs of all projects in their order, and which of them are on the screen.

use super::{Serial, Tab};
use crate::keeper::calls::Launch;
use crate::keeper::state::{TabId, TabInfo};
use crate::tui::projects::Handle;

#[derive(Default)]
pub struct Tabs {
    all: Vec<Tab>,
    opened: u64,
    /// Closed here, though their keepers may list them for a moment yet.
    closed: Vec<(String, TabId)>,
    /// `None` shows the overview.
    pub focus: Option<Serial>,
    /// Two tabs that are shown together whenever one of them has the focus.
    pub split: Option<[Serial; 2]>,
    pub is_zoomed: bool,
}

impl Tabs {
    pub fn all(&self) -> &[Tab] {
        &self.all
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Tab> {
        self.all.iter_mut()
    }

    pub fn of<'a>(&'a self, project: &'a str) -> impl Iterator<Item = &'a Tab> {
        self.all.iter().filter(move |tab| tab.project() == project)
    }

    pub fn get(&self, serial: Serial) -> Option<&Tab> {
        self.all.iter().find(|tab| tab.serial == serial)
    }

    pub fn get_mut(&mut self, serial: Serial) -> Option<&mut Tab> {
        self.all.iter_mut().find(|tab| tab.serial == serial)
    }

    pub fn focused(&self) -> Option<&Tab> {
        self.get(self.focus?)
    }

    pub fn focused_mut(&mut self) -> Option<&mut Tab> {
        self.get_mut(self.focus?)
    }

    /// Where a tab is in the tab bar. The overview is at 0.
    pub fn place(&self, serial: Option<Serial>) -> usize {
        self.all.iter().position(|tab| Some(tab.serial) == serial).map_or(0, |index| index + 1)
    }

    /// The tab that shares the split with the focused one.
    pub fn partner(&self) -> Option<Serial> {
        match (self.split?, self.focus?) {
            ([one, other], focus) if focus == one => Some(other),
            ([one, other], focus) if focus == other => Some(one),
            _ => None,
        }
    }

    /// From left to right.
    pub fn visible(&self) -> Vec<Serial> {
        match self.split {
            Some(pair) if !self.is_zoomed && self.partner().is_some() => pair.to_vec(),
            _ => self.focus.into_iter().collect(),
        }
    }

    pub fn add(&mut self, client: &Handle, launch: Launch) -> &mut Tab {
        self.opened += 1;
        self.all.push_mut(Tab::new(Serial(self.opened), client.clone(), launch))
    }

    /// The other side of a split takes the focus, or else the overview does: the keys that follow
    /// must not land in a program that they were not meant for.
    pub fn remove(&mut self, serial: Serial) -> Option<Tab> {
        if self.focus == Some(serial) {
            self.focus = self.partner();
            self.is_zoomed = false;
        }
        self.split.take_if(|pair| pair.contains(&serial));
        let index = self.all.iter().position(|tab| tab.serial == serial)?;
        Some(self.all.remove(index))
    }

    /// Puts the newest tab where `old` is, in the bar and in the split, and drops `old`.
    pub fn replace_with_newest(&mut self, old: Serial) {
        let Some(index) = self.all.iter().position(|tab| tab.serial == old) else { return };
        self.all.swap_remove(index);
        let new = self.all.get(index).map_or(old, |tab| tab.serial);
        self.split = self.split.map(|pair| pair.map(|side| if side == old { new } else { side }));
    }

    pub fn forget(&mut self, client: &Handle, id: TabId) {
        self.closed.push((client.project().name.clone(), id));
    }

    /// Takes in a keeper's list, and gives the tabs that it no longer has.
    pub fn update(&mut self, client: &Handle, listed: &[TabInfo]) -> Vec<Serial> {
        let project = &client.project().name;
        // A listed tab may be the one that is opening here, whose number has yet to arrive.
        let is_opening = self.of(project).any(|tab| tab.id.is_none());
        self.closed.retain(|(of, id)| of != project || listed.iter().any(|info| info.id == *id));
        for info in listed {
            let is_it = |tab: &&mut Tab| tab.project() == project && tab.id == Some(info.id);
            match self.all.iter_mut().find(is_it) {
                Some(tab) => tab.info = Some(info.clone()),
                None if is_opening || self.closed.contains(&(project.clone(), info.id)) => {}
                None => {
                    let program = info.program.clone();
                    let tab = self.add(client, Launch::from(program));
                    (tab.id, tab.info) = (Some(info.id), Some(info.clone()));
                    // Keepers number tabs by the clock, so every dashboard gets the same order.
                    let later =
                        self.all.iter().position(|tab| tab.id.is_none_or(|id| id >= info.id));
                    self.all[later.unwrap_or(0)..].rotate_right(1);
                }
            }
        }
        let is_listed = |tab: &Tab| listed.iter().any(|info| Some(info.id) == tab.id);
        let gone = self.of(project).filter(|tab| tab.info.is_some() && !is_listed(tab));
        gone.map(|tab| tab.serial).collect()
    }
}

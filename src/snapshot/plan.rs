//! Works out a restore from snapshots alone: a three-way merge that takes the present back from one
//! state to another. The same snapshots always give the same plan, so a restore can be resumed.

use std::collections::BTreeSet;
use std::io;

use super::coverage::is_git;
use super::diff::Change;
use super::model::{Kept, KeptBecause, LeftOutBecause};
use super::objects::{Hash, Objects};
use super::path::EntryPath;
use super::tree::{self, Node};

/// One entry to change, or a folder to pass through. Of a folder only the mode counts here.
pub struct Step {
    pub name: Vec<u8>,
    pub old: Option<Node>,
    pub new: Option<Node>,
    pub inside: Vec<Step>,
}

pub struct Plan {
    /// One for each root with something to do, named by its key.
    pub steps: Vec<Step>,
    pub kept: Vec<Kept>,
}

impl Plan {
    /// Calls `visit` with every step, a folder before what is in it.
    pub fn each<'a>(&'a self, visit: &mut dyn FnMut(&EntryPath, &'a Step)) {
        fn descend<'a>(
            path: &EntryPath,
            step: &'a Step,
            visit: &mut dyn FnMut(&EntryPath, &'a Step),
        ) {
            visit(path, step);
            step.inside.iter().for_each(|inner| descend(&path.join(&inner.name), inner, visit));
        }
        self.steps.iter().for_each(|root| descend(&EntryPath::from_key(&root.name), root, visit));
    }

    pub fn changes(&self, report: &mut dyn FnMut(Change)) {
        self.each(&mut |path, step| {
            let nodes = [step.old.as_ref(), step.new.as_ref()];
            if let Some(change) = Change::between(path.clone(), nodes, !step.inside.is_empty()) {
                report(change);
            }
        });
    }

    /// Turns this into the plan that undoes it.
    pub fn reverse(&mut self) {
        let mut pending: Vec<_> = self.steps.iter_mut().collect();
        while let Some(step) = pending.pop() {
            std::mem::swap(&mut step.old, &mut step.new);
            pending.extend(&mut step.inside);
        }
    }
}

/// What is there now, the state to leave, and the state to reach.
type Sides<'a> = [Option<&'a Node>; 3];

pub struct Planner<'a> {
    objects: &'a Objects,
    /// The paths to restore, if not all.
    only: Option<BTreeSet<&'a EntryPath>>,
    protected: BTreeSet<&'a EntryPath>,
    kept: Vec<Kept>,
}

impl<'a> Planner<'a> {
    pub fn new(
        objects: &'a Objects,
        only: Option<&'a [EntryPath]>,
        protected: &'a [EntryPath],
    ) -> Self {
        let only: Option<BTreeSet<_>> = only.map(|paths| paths.iter().collect());
        let is_named = |path: &&EntryPath| only.iter().flatten().any(|named| named.is_within(path));
        let protected = protected.iter().filter(|path| !is_named(path)).collect();
        Self { objects, only, protected, kept: Vec::new() }
    }

    pub fn plan(mut self, [now, from, to]: [Hash; 3]) -> io::Result<Plan> {
        let load = |top| tree::load(self.objects, top);
        let tops = [load(now)?, load(from)?, load(to)?];
        let mut steps = Vec::new();
        // A root that one of the snapshots did not have is outside what they can say.
        for (key, sides) in
            tree::align(&tops).filter(|(_, sides)| sides.iter().all(Option::is_some))
        {
            let path = EntryPath::from_key(key);
            let chosen = self
                .only
                .as_ref()
                .is_none_or(|only| only.iter().any(|named| path.is_within(named)));
            steps.extend(self.entry(&path, key, sides, chosen)?);
        }
        Ok(Plan { steps, kept: self.kept })
    }

    fn keep(&mut self, path: &EntryPath, why: KeptBecause) -> io::Result<Option<Step>> {
        if why != KeptBecause::LeftOut(LeftOutBecause::NeverCovered) {
            self.kept.push(Kept { path: path.clone(), why });
        }
        Ok(None)
    }

    fn leads_to_choice(&self, path: &EntryPath) -> bool {
        let first_below = self.only.as_ref().and_then(|only| {
            only.range::<&EntryPath, _>(&path.join(b"")..).next().map(|named| named.is_within(path))
        });
        first_below.unwrap_or(false)
    }

    /// An entry that is not `chosen` is at most a folder on the way to one that is.
    fn entry(
        &mut self,
        path: &EntryPath,
        name: &[u8],
        sides: Sides,
        chosen: bool,
    ) -> io::Result<Option<Step>> {
        let [now, from, to] = sides;
        let goal = to.map(Node::disarmed);
        let chosen = chosen || self.only.as_ref().is_some_and(|only| only.contains(path));
        if from == to
            || now == to
            || now == goal.as_ref()
            || !(chosen || self.leads_to_choice(path))
        {
            return Ok(None);
        }
        if let Some(why) = sides.iter().flatten().find_map(|node| node.left_out()) {
            // A missing cache or socket is not worth telling: its program makes a new one.
            let is_moot = now.is_none()
                && matches!(why, LeftOutBecause::BuildCache | LeftOutBecause::Special);
            return if is_moot { Ok(None) } else { self.keep(path, KeptBecause::LeftOut(why)) };
        }
        if self.protected.contains(path) {
            return self.keep(path, KeptBecause::Protected);
        }
        // A package's repository may come or go as a whole, but it is never rewound.
        if is_git(name) && now.is_some() && (to.is_some() || now != from) {
            return self.keep(path, KeptBecause::LeftOut(LeftOutBecause::GitHistory));
        }
        let [now_mode, from_mode, to_mode] =
            [now, from, goal.as_ref()].map(|node| node?.folder_mode());
        let stays_folder = now_mode.is_some() && (from_mode.is_some() || to_mode.is_some());
        if !stays_folder && now != from {
            return self.keep(path, KeptBecause::EditedSince);
        }

        let (inside, remaining) = self.inside(path, sides, chosen)?;
        let new = match (now_mode, to_mode) {
            _ if !chosen && inside.is_empty() => return Ok(None),
            (Some(_), _) if !chosen => now.cloned(),
            (Some(_), Some(_)) if from_mode == to.and_then(Node::folder_mode) => now.cloned(),
            (Some(_), Some(_)) if now_mode != from_mode && now_mode != to_mode => {
                self.keep(path, KeptBecause::EditedSince)?;
                now.cloned()
            }
            (Some(_), None) if remaining > 0 => {
                if to.is_some() {
                    self.keep(path, KeptBecause::NotEmpty)?;
                }
                now.cloned()
            }
            _ => goal,
        };
        let is_idle = inside.is_empty()
            && now_mode.is_some()
            && now_mode == new.as_ref().and_then(Node::folder_mode);
        Ok((!is_idle).then(|| Step { name: name.to_vec(), old: now.cloned(), new, inside }))
    }

    /// The steps inside a folder, and how many of its present entries they leave there.
    fn inside(
        &mut self,
        path: &EntryPath,
        sides: Sides,
        chosen: bool,
    ) -> io::Result<(Vec<Step>, usize)> {
        let load = |node| tree::children(self.objects, node).map_err(|error| path.blame(error));
        let trees = [load(sides[0])?, load(sides[1])?, load(sides[2])?];
        let mut steps = Vec::new();
        for (name, sides) in tree::align(&trees).filter(|(_, [_, from, to])| from != to) {
            steps.extend(self.entry(&path.join(name), name, sides, chosen)?);
        }
        steps.shrink_to_fit();
        let remaining = trees[0].len() - steps.iter().filter(|step| step.new.is_none()).count();
        Ok((steps, remaining))
    }
}

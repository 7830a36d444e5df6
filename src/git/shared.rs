//! All the repositories of one workspace, from a box's start to its stop.

use std::collections::{BTreeMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use color_eyre::eyre::{Report, Result, WrapErr, ensure, eyre};

use super::guard::{Guard, Leads};
use super::locate::{DOT_GIT, Workspace, key_of};
use super::modules::{self, Module};
use super::pair::Pair;
use super::roster::{Enrolment, PRIVATE, Roster};
use super::user::{GUEST_IGNORE, identity};
use super::{GUEST_GIT, Notice, NoticeKind};
use crate::backend::Mount;
use crate::base::clock::FileClock;
use crate::base::dir::{Dir, if_usable};
use crate::base::mark::changed_at;
use crate::base::stored::Stored;
use crate::base::text::printable;

const ROSTER: &str = "roster.json";
/// Empty files, whose change times say when the box started and stopped.
const STARTED: &str = "started";
const STOPPED: &str = "stopped";
/// How many entries a start reads, looking for new repositories. The scan finds the rest.
const GLANCE: usize = 600;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Starting,
    Running,
    Stopped,
}

pub struct Shared {
    state: Dir,
    state_path: PathBuf,
    guard: Guard,
    /// A submodule comes after its parent.
    pairs: Vec<Pair>,
    mounts: Vec<Mount>,
    /// As last stored.
    roster: Roster,
    paired: BTreeMap<String, PathBuf>,
}

impl Shared {
    /// Call it while no box runs. Its notices come with those of the next call.
    pub fn open(workspace: &Path, guest_workspace: &Path, state_dir: &Path) -> Result<Self> {
        Self::prepare(workspace, guest_workspace, state_dir)
            .wrap_err_with(|| format!("cannot prepare git for the box of {}", printable(workspace)))
    }

    fn prepare(workspace: &Path, guest: &Path, state_path: &Path) -> Result<Self> {
        std::fs::create_dir_all(state_path)?;
        let (state, host) = (Dir::open(state_path)?, workspace.canonicalize()?);
        let workspace = Workspace { dir: Dir::open(&host)?, host, guest: guest.to_owned() };
        let stored = Roster::load(&state_path.join(ROSTER))?;
        let (first, roster) = (stored.is_none(), stored.unwrap_or_default());
        let moment = |name| state.stat(name).ok().map(|stat| changed_at(&stat));
        let (stopped, started) = (moment(STOPPED).unwrap_or_default(), moment(STARTED));
        let mut guard = Guard::new(workspace, roster.sightings.clone(), stopped, started);
        Roster { covered: guard.covered, pointers: guard.pointers, homes: guard.homes, .. } =
            roster.clone();

        let in_place = |(key, folder): (&String, &PathBuf)| {
            let found = guard.workspace.dir.dir(folder.join(DOT_GIT)).and_then(|dir| key_of(&dir));
            found.is_ok_and(|found| found == *key)
        };
        let killed = started.is_some();
        if first || killed || !roster.covered.iter().all(in_place) {
            guard.scan(Leads::in_workspace(&guard.workspace.dir)?, false)?;
        } else {
            guard.search(Path::new(""), GLANCE)?;
        }
        let (pairs, mounts) = Default::default();
        let mut enrolment =
            Enrolment { guard: &mut guard, state: &state, state_path, pairs, mounts };
        enrolment.take_all(&roster.paired)?;
        let Enrolment { pairs, mut mounts, .. } = enrolment;
        let ignored = identity(&guard.workspace.host).ignore_file;
        mounts.extend(
            ignored.map(|file| Mount::read_only(file, Path::new(GUEST_GIT).join(GUEST_IGNORE))),
        );
        let mut paired = roster.paired.clone();
        paired
            .extend(pairs.iter().map(|pair| (pair.layout.key.clone(), pair.layout.folder.clone())));

        let mut shared =
            Self { state, state_path: state_path.into(), guard, pairs, mounts, roster, paired };
        shared.store(first)?;
        let failures = shared.each_pair(Phase::Starting, |pair, guard| {
            if killed {
                pair.unlock()?;
            }
            pair.sync(guard, false).map(drop)
        });
        shared.report(failures);
        for mount in shared.pairs.iter().flat_map(Pair::mounts) {
            if !shared.mounts.contains(&mount) {
                shared.mounts.push(mount);
            }
        }
        shared.guard.started = None;
        shared.watch()?;
        // A sharp reading, so that what the user wrote a moment ago is not taken for the box's.
        FileClock::at(&state_path.join(STARTED))?.now();
        shared.guard.started = Some(changed_at(&shared.state.stat(STARTED)?));
        Ok(shared)
    }

    /// What the box must mount, in this order, over the workspace.
    pub fn mounts(&self) -> Vec<Mount> {
        self.mounts.clone()
    }

    /// Carries changes both ways. What a box has spoiled gives a notice, and is no error.
    pub fn sync(&mut self) -> Result<Vec<Notice>> {
        let mut failures =
            self.each_pair(Phase::Running, |pair, guard| pair.sync(guard, true).map(drop));
        failures.extend(self.watch().err().map(|error| (PathBuf::new(), error)));
        self.report(failures);
        Ok(self.guard.notices.take())
    }

    /// Checks the places that the host's git enters unasked: the root, and every submodule.
    fn watch(&mut self) -> Result<()> {
        self.guard.watch(self.pairs.iter().flat_map(Pair::gitlinks).chain([PathBuf::new()]))
    }

    /// Disarms the repositories that were planted anywhere in the workspace.
    pub fn follow(&mut self, leads: Leads) -> Result<Vec<Notice>> {
        self.guard.scan(leads, true)?;
        self.store(false)?;
        Ok(self.guard.notices.take())
    }

    /// The last sync and scan. Call it once no process of the box is left. After `Ok`, deleting the
    /// state folder loses no commit.
    pub fn finish(&mut self) -> Result<Vec<Notice>> {
        let mut failures = self.each_pair(Phase::Stopped, |pair, guard| {
            pair.unlock()?;
            pair.finish(guard)
        });
        for (key, folder) in self.paired.clone() {
            if self.pairs.iter().all(|pair| pair.layout.key != key) {
                failures.extend(self.retire(&key).err().map(|error| (folder, error)));
            }
        }
        let leads = Leads::in_workspace(&self.guard.workspace.dir);
        let scanned = leads.and_then(|leads| self.guard.scan(leads, false));
        self.store(false)?;
        if scanned.is_ok() {
            self.state.write(STOPPED, b"", 0o600)?;
            self.state.remove(STARTED)?;
        }
        if let Some((folder, error)) = failures.into_iter().next() {
            return Err(error.wrap_err(format!(
                "commits made in the box may not have reached {}. The box's git folder is in {}",
                printable(self.guard.workspace.host.join(folder)),
                printable(&self.state_path)
            )));
        }
        scanned.map(|()| self.guard.notices.take())
    }

    /// Drops the private folder of a repository that the host no longer has.
    fn retire(&mut self, key: &str) -> Result<()> {
        let private = Path::new(key).join(PRIVATE);
        ensure!(
            Pair::gave_all(&self.state, key, &private)?,
            "the host's git folder is gone; copy what you need from {}, then delete it",
            printable(self.state_path.join(private))
        );
        self.paired.remove(key);
        Ok(self.state.remove_tree(key)?)
    }

    /// Works on every pair, and on those of the submodules that it finds on the way.
    fn each_pair(
        &mut self,
        phase: Phase,
        mut work: impl FnMut(&mut Pair, &mut Guard) -> Result<()>,
    ) -> Vec<(PathBuf, Report)> {
        self.pairs.retain(|pair| pair.layout.host.own.stat(super::side::HEAD).is_ok());
        let mut keys: HashSet<_> = self.pairs.iter().map(|pair| pair.layout.key.clone()).collect();
        let (mut failures, mut next) = (Vec::new(), 0);
        while let Some(pair) = self.pairs.get_mut(next) {
            if let Some(moved) = self.guard.covered.get(&pair.layout.key) {
                pair.layout.folder.clone_from(moved);
            }
            // The decoders were not all written with hostile input in mind.
            let worked = catch_unwind(AssertUnwindSafe(|| work(pair, &mut self.guard)));
            let worked = worked.unwrap_or_else(|_| Err(eyre!("the box's git folder is damaged")));
            let folder = pair.layout.folder.clone();
            let result = worked.and(self.pair_modules(next, phase, &mut keys));
            failures.extend(result.err().map(|error| (folder, error)));
            next += 1;
        }
        failures
    }

    fn pair_modules(
        &mut self,
        parent: usize,
        phase: Phase,
        keys: &mut HashSet<String>,
    ) -> Result<()> {
        let (state, workspace, parent) =
            (&self.state, &self.guard.workspace, &self.pairs[parent].layout);
        let mut paths = modules::list(&parent.host.own)?;
        if let Some(private) = if_usable(state.dir(&parent.private))? {
            paths.extend(modules::list(&private)?);
        }
        let (mut pairs, mut result) = (Vec::new(), Ok(()));
        for path in &paths {
            let module = Module { parent, path, state, workspace };
            if !keys.contains(&module.key()) {
                ensure!(keys.len() < modules::MOST, "it has over {} submodules", modules::MOST);
                match module.pair(phase == Phase::Starting, phase == Phase::Stopped) {
                    Ok(pair) => pairs.extend(pair.inspect(|_| _ = keys.insert(module.key()))),
                    Err(error) => result = Err(error.wrap_err(printable(path))),
                }
            }
        }
        self.pairs.extend(pairs);
        result
    }

    fn report(&mut self, failures: Vec<(PathBuf, Report)>) {
        for (folder, error) in failures {
            let text = format!("the box and the host are out of step: {error:#}");
            self.guard.notices.about(&folder).add(NoticeKind::Refused, text);
        }
    }

    fn store(&mut self, always: bool) -> Result<()> {
        let mut covered = self.guard.covered.clone();
        for (key, folder) in covered.iter_mut().filter(|(_, folder)| folder.to_str().is_none()) {
            // The next start then looks for it, and asks for a better name.
            *folder = key.into();
        }
        let (pointers, homes) = (self.guard.pointers.clone(), self.guard.homes.clone());
        let (paired, sightings) = (self.paired.clone(), self.guard.sightings.clone());
        let roster = Roster { paired, covered, pointers, homes, sightings };
        if always || roster != self.roster {
            roster.save(&self.state_path.join(ROSTER))?;
            self.roster = roster;
        }
        Ok(())
    }
}

//! One repository's two git folders, the host's and the box's, and what they last agreed on.

use std::path::{Path, PathBuf};
use std::time::Duration;

use color_eyre::eyre::{Result, WrapErr, ensure};
use serde::{Deserialize, Serialize};

use super::config::{self, Config, Settings};
use super::guard::Guard;
use super::pass::{Pass, SEAL};
use super::side::{self, FILE_MODE, Side};
use super::{GUEST_GIT, NoticeKind, index, objects, pending, refs};
use crate::backend::Mount;
use crate::base::dir::{Dir, if_usable, kind};
use crate::base::mark::Mark;
use crate::base::stored::Stored;

const SEEN: &str = "seen.json";
const AGREED_REFS: &str = "refs.json";
const AGREED_FILES: &str = "files.json";
const ALTERNATES: &str = "objects/info/alternates";
/// How long the last pass waits for a git on the host to let go of a lock.
const LAST_TRIES: u32 = 40;
const PAUSE: Duration = Duration::from_millis(25);

/// Where a pair's parts are.
pub struct Layout {
    /// Names the folder of its memory in the state folder, and its mounts in the box.
    pub key: String,
    /// The work tree, within the workspace.
    pub folder: PathBuf,
    /// The box's git folder, within the state folder.
    pub private: PathBuf,
    /// The path of `host.common`.
    pub host_path: PathBuf,
    /// The path of `host.own`.
    pub own_path: PathBuf,
    pub host: Side,
    /// The box's git folder is not where the host's is, as seen from the work tree.
    pub by_pointer: bool,
    /// The value of `core.worktree`, for a submodule.
    pub worktree: Option<String>,
}

/// Enough to tell that nothing changed, without reading the far larger list of refs.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Seen {
    refs: Mark,
    index: Mark,
    files: Mark,
    ref_folders: [Vec<String>; 2],
    gitlinks: Vec<PathBuf>,
    borrows: bool,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct AgreedFiles {
    config: Settings,
    pending: pending::Agreed,
}

impl Stored for Seen {
    const VERSION: u32 = 1;
}

impl Stored for AgreedFiles {
    const VERSION: u32 = 1;
}

pub struct Pair {
    pub layout: Layout,
    state: Dir,
    memory: Dir,
    alternates: Vec<PathBuf>,
    /// False for a repository that appeared after the box's mounts were made.
    borrows: bool,
    seen: Seen,
}

/// A lost memory is safe: it makes every difference a conflict, which keeps both sides.
fn recall<T: Stored + Default>(memory: &Dir, name: &str) -> T {
    memory.read(name, u64::MAX).ok().and_then(|json| T::decode(&json).ok()).unwrap_or_default()
}

fn remember<T: Stored>(memory: &Dir, name: &str, value: &T) -> Result<()> {
    Ok(memory.write(name, &value.encode()?, 0o600)?)
}

/// Lets `work` change a remembered value, which is stored even if it then fails.
fn revise<T: Stored + Default + Clone + PartialEq, R>(
    memory: &Dir,
    name: &str,
    work: impl FnOnce(&mut T) -> Result<R>,
) -> Result<R> {
    let before: T = recall(memory, name);
    let mut value = before.clone();
    let result = work(&mut value);
    if value != before {
        remember(memory, name, &value)?;
    }
    result
}

impl Pair {
    pub fn new(state: &Dir, layout: Layout, borrows: bool, workspace: &Path) -> Result<Self> {
        let memory = state.make_dir(&layout.key)?;
        let mut alternates = objects::borrowed_folders(&layout.host_path.join("objects"));
        alternates.retain(|folder| !folder.starts_with(workspace));
        let mut seen: Seen = recall(&memory, SEEN);
        if std::mem::replace(&mut seen.borrows, borrows) != borrows {
            seen.refs = Mark::UNKNOWN;
        }
        Ok(Self { layout, state: state.dir("")?, memory, alternates, borrows, seen })
    }

    /// Whether the box's refs in `private` are all ones that the host took in.
    pub fn gave_all(state: &Dir, key: &str, private: &Path) -> Result<bool> {
        let Some(private) = if_usable(state.dir(private))? else { return Ok(true) };
        recall::<refs::Agreed>(&state.dir(key)?, AGREED_REFS).covers(&Side::whole(private)?)
    }

    fn guest_folder(&self) -> PathBuf {
        Path::new(GUEST_GIT).join(&self.layout.key)
    }

    /// The host's objects. Git LFS looks for its own beside any that git borrows.
    pub fn mounts(&self) -> Vec<Mount> {
        let stores = ["objects", "lfs/objects"].into_iter();
        let stores =
            stores.filter(|store| self.borrows && self.layout.host.common.dir(store).is_ok());
        let lend = |store| {
            Mount::read_only(self.layout.host_path.join(store), self.guest_folder().join(store))
        };
        let alternates = self.alternates.iter().map(|folder| Mount::read_only(folder, folder));
        stores.map(lend).chain(alternates).collect()
    }

    /// The folders, within the workspace, that the host's git enters from this repository.
    pub fn gitlinks(&self) -> impl Iterator<Item = PathBuf> {
        self.seen.gitlinks.iter().map(|link| self.layout.folder.join(link))
    }

    /// Takes over a git folder that the box made: its `HEAD` and index are the newer ones.
    pub fn adopt(&mut self) -> Result<()> {
        let host = &self.layout.host;
        remember(&self.memory, AGREED_REFS, &refs::Agreed::only_head(host)?)?;
        if let Some(staged) = side::read(&host.own, index::FILE, u64::MAX)? {
            self.memory.write(index::FILE, &staged, FILE_MODE)?;
        }
        Ok(self.state.dir(&self.layout.private)?.write(SEAL, b"", FILE_MODE)?)
    }

    fn marks(&self, private: &Side) -> [Mark; 3] {
        let sides = [&self.layout.host, private];
        let shared =
            ["packed-refs", "logs/refs/stash", "shallow", "objects/pack", ALTERNATES, SEAL];
        let refs = sides.into_iter().zip(&self.seen.ref_folders).flat_map(|(side, folders)| {
            let names = folders.iter().map(String::as_str).chain(shared);
            names.map(|name| (&side.common, name)).chain([(&side.own, side::HEAD)])
        });
        let files = sides.into_iter().flat_map(|side| {
            let pending = pending::FILES.iter().map(|(name, _)| (pending::home(side, name), *name));
            pending.chain([(&side.common, "config"), (&side.own, "config.worktree")])
        });
        [Mark::of(refs), Mark::of(sides.map(|side| (&side.own, index::FILE))), Mark::of(files)]
    }

    fn private(&self) -> Result<Side> {
        let path = &self.layout.private;
        if let Some(folder) = if_usable(self.state.dir(path))? {
            return Ok(Side::whole(folder)?);
        }
        // A box can put a file or a link where a submodule's folder belongs.
        let is_obstacle =
            |part: &&Path| self.state.stat(part).is_ok_and(|stat| !kind(&stat).is_dir());
        path.ancestors().filter(is_obstacle).try_for_each(|part| self.state.remove(part))?;
        Ok(Side::whole(self.state.make_dir(path)?)?)
    }

    fn pass<'a>(&'a self, private: Side, guard: &'a mut Guard, box_runs: bool) -> Result<Pass<'a>> {
        let Layout { host, folder, .. } = &self.layout;
        let mut config = Config::read(&host.common, "config")?;
        if config.is_on("extensions.worktreeconfig") {
            config.settings.extend(Config::read(&host.own, "config.worktree")?.settings);
        }
        let (format, borrows, scratch) = (config.format()?, self.borrows, &self.memory);
        let (alternates, ferry) = (&*self.alternates, None);
        Ok(Pass {
            host,
            private,
            config,
            format,
            box_runs,
            borrows,
            folder,
            alternates,
            scratch,
            guard,
            ferry,
            has_kept: false,
        })
    }

    /// Carries over what changed. False if a git was in the way of a ref.
    pub fn sync(&mut self, guard: &mut Guard, box_runs: bool) -> Result<bool> {
        let private = self.private()?;
        let [refs, index, files] = self.marks(&private);
        let mut seen = self.seen.clone();
        if refs.matches(seen.refs) && index.matches(seen.index) && files.matches(seen.files) {
            return Ok(true);
        }
        let mut pass = self.pass(private, guard, box_runs)?;
        if !pass.is_intact() {
            self.rebuild(&mut pass)?;
            seen = Seen { borrows: self.borrows, ..Seen::default() };
        }
        let mut settled = true;
        if !refs.matches(seen.refs) {
            self.point_at_objects(&pass.private.common)?;
            let outcome =
                revise(&self.memory, AGREED_REFS, |agreed| refs::sync(&mut pass, agreed))?;
            (settled, seen.ref_folders) = (outcome.settled, outcome.folders);
            seen.refs = refs.when(settled);
        }
        // What is refused is not tried again until it changes.
        let or_refuse = |pass: &mut Pass, what, result: Result<bool>| {
            result.inspect_err(|error| pass.refuse(what, error)).unwrap_or(true)
        };
        if !index.matches(seen.index) {
            let result = index::sync(&mut pass, &self.memory, &mut seen.gitlinks);
            seen.index = index.when(or_refuse(&mut pass, "the index", result));
        }
        if !files.matches(seen.files) && pass.is_intact() {
            let done = revise(&self.memory, AGREED_FILES, |agreed: &mut AgreedFiles| {
                let result = config::sync(&mut pass, &mut agreed.config);
                Ok(or_refuse(&mut pass, "the config", result)
                    & pending::sync(&mut pass, &mut agreed.pending))
            });
            seen.files = files.when(done?);
        }
        drop(pass);
        if seen != self.seen {
            remember(&self.memory, SEEN, &seen)?;
            self.seen = seen;
        }
        Ok(settled)
    }

    /// With the box stopped: succeeds only if the host then has every commit that the box names.
    pub fn finish(&mut self, guard: &mut Guard) -> Result<()> {
        (self.seen.refs, self.seen.index, self.seen.files) = Default::default();
        let mut tries = 1..LAST_TRIES;
        while !self.sync(guard, false)? {
            ensure!(tries.next().is_some(), "a lock file in the host's git folder is in the way");
            std::thread::sleep(PAUSE);
        }
        refs::rescue(&mut self.pass(self.private()?, guard, false)?).map(drop)
    }

    /// Removes the locks of processes that died with the box or its keeper.
    pub fn unlock(&self) -> Result<()> {
        let host = &self.layout.host;
        side::clear_locks(&host.own, side::is_abandoned)?;
        side::clear_locks(&host.common, side::is_abandoned)?;
        side::clear_locks(&self.private()?.common, |_, _| true)
    }

    fn point_at_objects(&self, private: &Dir) -> Result<()> {
        let own = [self.guest_folder().join("objects")];
        let folders = own.iter().chain(&self.alternates);
        let listed: String = folders.map(|folder| format!("{}\n", folder.display())).collect();
        if self.borrows {
            private.update(ALTERNATES, listed.as_bytes(), FILE_MODE)?;
        }
        Ok(())
    }

    /// Makes the box's git folder anew from the host's, after saving what is left in it.
    fn rebuild(&self, pass: &mut Pass) -> Result<()> {
        refs::rescue(pass).wrap_err("the box's git folder is damaged")?;
        let folder = pass.private.common.dir("")?;
        for name in side::names(&folder, "")? {
            let lasting = ["objects", "modules", "worktrees", "lfs", "hooks"].contains(&&*name);
            if !lasting || folder.dir(&name).is_err() {
                folder.remove_tree(name)?;
            }
        }
        for name in ["objects/info", "objects/pack", "refs/heads", "refs/tags", "hooks", "info"] {
            folder.make_dir(name)?;
        }
        if self.memory.stat(AGREED_REFS).is_ok() {
            pass.tell(
                NoticeKind::Kept,
                "the box's git folder was wiped or damaged, and is made anew from the host's",
            );
        }
        [AGREED_FILES, index::FILE].iter().try_for_each(|name| self.memory.remove(name))?;
        let mut settings = pass.format.settings();
        // Files have other owners and inodes in a box, which would make git read them all again.
        settings.insert("core.checkstat".into(), vec!["minimal".into()]);
        settings
            .extend(self.layout.worktree.clone().map(|path| ("core.worktree".into(), vec![path])));
        folder.write("config", &Config::text_of(&settings)?, FILE_MODE)?;
        pass.ferry = None;
        remember(&self.memory, AGREED_REFS, &refs::reset(pass)?)?;
        Ok(folder.write(SEAL, b"", FILE_MODE)?)
    }
}

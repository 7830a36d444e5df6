//! Keeping a project's secrets hidden, and its host-run files under review, as the repo changes.

mod calls;
mod warden;

use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use color_eyre::eyre::{Result, WrapErr};

use self::warden::{Files, Warden, remedy};
use super::caller::Caller;
use super::live::LiveBox;
use super::{Keeper, blocking};
use crate::base::dir::Dir;
use crate::base::lock;
use crate::base::mark::Moment;
use crate::base::text::{counted, printable};
use crate::git;
use crate::guard::review::Review;
use crate::guard::secrets::{Secrets, Visibility};
use crate::guard::{self, Findings, Scope};
use crate::keeper::state::Status;
use crate::project::config::ProjectConfig;
use crate::project::{Config, Project};
use crate::relay::protocol::Task;
use crate::snapshot::EntryPath;

const MOST_NAMED: usize = 5;

/// Loaded when it is first needed, so that a damaged list does not keep a box from being destroyed.
#[derive(Default)]
pub struct Guard {
    lists: Mutex<Option<Lists>>,
    /// Since when the box may have written files that have not been looked at.
    active_since: Mutex<Option<Moment>>,
    programs_started: AtomicU64,
    last_good_config: Mutex<Option<ProjectConfig>>,
}

struct Lists {
    secrets: Secrets,
    review: Review,
}

#[derive(Default)]
pub struct LiveGuard {
    /// Besides the project's secrets: the host's sockets, and what is hidden in lent folders.
    also_hidden: Mutex<Vec<PathBuf>>,
    warden: tokio::sync::Mutex<Option<Warden>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Glance,
    Whole,
}

struct Looked {
    found: Findings,
    hidden: Files,
    shared: Files,
    news: Vec<String>,
}

impl Guard {
    pub fn of(project: &Project) -> Self {
        // A box that was killed had no last look.
        let active_since = project.unsynced_mark().exists().then_some((0, 0));
        Self { active_since: Mutex::new(active_since), ..Self::default() }
    }

    /// A typo in config.toml must not leave a running box unguarded. Others report it.
    fn config_of(&self, project: &Project) -> Result<ProjectConfig> {
        let mut last_good = lock(&self.last_good_config);
        match Config::load(&project.home) {
            Ok(config) => Ok(last_good.insert(config.project(project.root())).clone()),
            Err(error) => last_good.clone().ok_or(error),
        }
    }
}

impl Keeper {
    /// Before anything has run in a new box. Gives what it hides.
    pub(super) async fn begin_guarding(
        self: &Arc<Self>,
        live: &Arc<LiveBox>,
        mut also_hidden: Vec<PathBuf>,
        caller: &Caller,
    ) -> Result<Vec<String>> {
        let (project, keeper) = (self.project(), self.clone());
        let root = project.root().to_owned();
        blocking(move || keeper.with_lists(|lists| lists.secrets.gather_strays(&root))).await?;
        let Looked { found, hidden, shared, news } = self.look(Depth::Whole).await?;
        *lock(&self.guard.active_since) = None;
        let workspace = Dir::open(project.root())?;
        let hosts = found.sockets.iter().filter(|socket| is_listening(&workspace, socket));
        also_hidden.extend(hosts.map(|socket| project.workspace().join(socket)));
        *lock(&live.guard.also_hidden) = also_hidden;
        self.hide(live, &hidden, &shared).await?;
        self.pass_on(&news, Some(caller));
        let hidden: Vec<_> = hidden.into_iter().map(|(path, _)| path).collect();
        Ok(hidden.first().map(|_| format!("Hidden: {}", listed(&hidden))).into_iter().collect())
    }

    /// Once no process of the box is left.
    pub(super) async fn end_guarding(self: &Arc<Self>, live: &LiveBox) -> Result<()> {
        *live.guard.warden.lock().await = None;
        if lock(&self.guard.active_since).is_some() && self.intact_project().is_ok() {
            self.pass_on(&self.look(Depth::Whole).await?.news, None);
            *lock(&self.guard.active_since) = None;
        }
        Ok(())
    }

    /// Call it before the box is given anything to run.
    pub(super) fn note_activity(&self) {
        self.guard.programs_started.fetch_add(1, Ordering::Relaxed);
        lock(&self.guard.active_since).get_or_insert_with(|| {
            let now = self.actions.file_time();
            (now.as_second(), now.subsec_nanosecond().into())
        });
    }

    /// Tells, whenever it is asked, whether the box has been idle from now until then.
    pub(super) fn idleness(self: &Arc<Self>) -> impl Fn() -> bool + use<> {
        let started = |keeper: &Self| keeper.guard.programs_started.load(Ordering::Relaxed);
        let (keeper, before, was_idle) = (self.clone(), started(self), self.is_idle());
        move || was_idle && started(&keeper) == before && keeper.is_idle()
    }

    /// Brings the lists up to date and, if the box runs, what it sees.
    pub(super) async fn guard(
        self: &Arc<Self>,
        depth: Depth,
        caller: Option<&Caller>,
    ) -> Result<()> {
        let live = self.live();
        let started = || self.guard.programs_started.load(Ordering::Relaxed);
        let started_before = started();
        let was_quiet = match &live {
            _ if depth == Depth::Glance || lock(&self.guard.active_since).is_none() => false,
            Some(live) => self.is_idle() && live.link.request(Task::ConfirmEmpty).await.is_ok(),
            None => self.state.borrow().status == Status::Stopped,
        };
        let Looked { hidden, shared, news, .. } = self.look(depth).await?;
        if was_quiet && started() == started_before {
            *lock(&self.guard.active_since) = None;
        }
        if let Some(live) = &live {
            self.hide(live, &hidden, &shared).await?;
        }
        self.pass_on(&news, caller);
        Ok(())
    }

    fn pass_on(&self, news: &[String], caller: Option<&Caller>) {
        for line in news {
            caller.inspect(|caller| caller.tell_once(line));
            match self.live() {
                Some(live) => self.tell_everyone(&live, line),
                None => self.notify(line),
            }
        }
    }

    async fn hide(
        self: &Arc<Self>,
        live: &Arc<LiveBox>,
        hidden: &Files,
        shared: &Files,
    ) -> Result<()> {
        let covered = self.cover(live, hidden, shared).await;
        covered.wrap_err("cannot hide the project's secrets from the box")
    }

    async fn look(self: &Arc<Self>, depth: Depth) -> Result<Looked> {
        let keeper = self.clone();
        blocking(move || {
            let project = keeper.intact_project()?;
            let (root, workspace) = (project.root(), Dir::open(project.root())?);
            let config = keeper.guard.config_of(&project)?;
            let (scope, hooks) = match depth {
                Depth::Whole => (Scope::Whole, git::hooks_folder(root)),
                Depth::Glance => (
                    Scope::Glance(keeper.with_lists(|lists| Ok(lists.secrets.likely_folders()))?),
                    None,
                ),
            };
            let found = guard::survey(&workspace, &scope, hooks.as_deref())?;
            keeper.with_lists(|Lists { secrets, review }| {
                let active_since = *lock(&keeper.guard.active_since);
                let changed = review.update(&workspace, &found.run_by_host, active_since)?;
                let mut new = secrets.update(root, &found, project.state.mode, &config)?;
                let [hidden, shared] = [Visibility::Hidden, Visibility::Shared].map(|wanted| {
                    let all = secrets.all(project.state.mode, &config).filter(|it| it.1 == wanted);
                    all.filter_map(|(path, _, file)| Some((path.into(), file?))).collect::<Files>()
                });
                new.retain(|path| hidden.iter().any(|(hidden, _)| hidden == path));
                if !new.is_empty() {
                    keeper.records_changed();
                }
                let news = news(&changed, &new).into_iter().chain(review.overflow()).collect();
                Ok(Looked { news, found, hidden, shared })
            })
        })
        .await
    }

    /// It blocks.
    fn with_lists<T>(&self, work: impl FnOnce(&mut Lists) -> Result<T>) -> Result<T> {
        let (project, mut slot) = (self.project(), lock(&self.guard.lists));
        let lists = match &mut *slot {
            Some(lists) => lists,
            None => slot
                .insert(Lists { secrets: Secrets::of(&project)?, review: Review::of(&project)? }),
        };
        let outcome = work(lists);
        let unreviewed = lists.review.unreviewed().count() + lists.review.overflow().iter().len();
        self.change_project(|state| state.unreviewed = unreviewed).and(outcome)
    }

    /// The hidden files, those that are gone too, which a rollback restores only when they are named.
    pub(super) async fn hidden_files(self: &Arc<Self>) -> Result<Vec<EntryPath>> {
        self.guard(if self.live().is_some() { Depth::Glance } else { Depth::Whole }, None).await?;
        let (keeper, project) = (self.clone(), self.project());
        blocking(move || {
            let config = Config::load(&project.home)?.project(project.root());
            keeper.with_lists(|lists| {
                let all = lists.secrets.all(project.state.mode, &config);
                let hidden = all.filter(|(_, seen, _)| *seen == Visibility::Hidden);
                Ok(hidden.map(|(path, ..)| EntryPath::workspace(path)).collect())
            })
        })
        .await
    }

    /// Whether a diff must leave out this file's text. It blocks.
    pub(super) fn is_secret(&self, path: &Path, versions: [&[u8]; 2]) -> Result<bool> {
        let looks_it = versions.iter().any(|bytes| guard::looks_secret(path, bytes));
        let is_untracked =
            || !git::untracked(self.project().root(), vec![path.to_owned()]).is_empty();
        self.with_lists(|lists| Ok(lists.secrets.has(path) || looks_it && is_untracked()))
    }
}

fn news(changed: &[PathBuf], hidden: &[PathBuf]) -> Vec<String> {
    let changed = changed.first().map(|_| {
        format!(
            "the box may have changed {}, which your machine runs by itself; see `safedev review`",
            listed(changed)
        )
    });
    let hidden = hidden.first().map(|first| match hidden.len() {
        1 => format!(
            "{} looks like a secret and is hidden from the box; {}",
            printable(first),
            remedy(first)
        ),
        _ => format!(
            "{} look like secrets and are hidden from the box; see `safedev share`",
            listed(hidden)
        ),
    });
    changed.into_iter().chain(hidden).collect()
}

fn listed(paths: &[PathBuf]) -> String {
    let named: Vec<_> =
        paths.iter().take(MOST_NAMED).map(|it| format!("{:.80}", printable(it))).collect();
    match paths.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {}", named.join(", "), counted(more as u64, "other")),
    }
}

/// Nothing runs in the box yet, so a socket that answers is the host's.
fn is_listening(workspace: &Dir, socket: &Path) -> bool {
    use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketType};
    let knock = |folder: &Dir, name: &std::ffi::OsStr| {
        // By the folder's handle, since a socket's address must be short.
        let path =
            Path::new("/proc/self/fd").join(folder.as_fd().as_raw_fd().to_string()).join(name);
        let client = net::socket(AddressFamily::UNIX, SocketType::STREAM, None)?;
        rustix::io::ioctl_fionbio(&client, true)?;
        Ok(net::connect(client, &SocketAddrUnix::new(path)?)?)
    };
    let is_dead = |error: std::io::Error| {
        matches!(error.kind(), std::io::ErrorKind::ConnectionRefused | std::io::ErrorKind::NotFound)
    };
    !workspace.in_parent(socket, knock).is_err_and(is_dead)
}

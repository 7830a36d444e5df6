//! Tabs: programs on terminals that the keeper holds, so that they outlive any dashboard.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail};
use jiff::Timestamp;

use super::approvals::Asker;
use super::caller::{Caller, Serve};
use super::programs::Started;
use super::tab_terminal::Tab;
use super::{Keeper, blocking};
use crate::base::dir::Dir;
use crate::base::lock;
use crate::base::text::printable;
use crate::git;
use crate::keeper::calls::{Attach, CloseTab, OpenTab, RenameTab, SendFile};
use crate::keeper::state::{TabId, TabInfo};
use crate::relay::protocol::{GUEST_HOME, Task};

const MOST_TABS: usize = 100;
const LONGEST_NAME: usize = 40;
/// Below the box's home, where snapshots do not look.
const SENT_FILES: &str = ".cache/safedev/sent";

#[derive(Default)]
pub struct Tabs {
    open: Mutex<BTreeMap<TabId, Arc<Tab>>>,
    last_id: AtomicU64,
}

impl Tabs {
    /// By the clock, so that a dashboard never takes a new keeper's tab for an old one's.
    fn next_id(&self) -> TabId {
        self.last_id.fetch_max(Timestamp::now().as_millisecond().unsigned_abs(), Ordering::Relaxed);
        self.last_id.fetch_add(1, Ordering::Relaxed)
    }

    fn get(&self, id: TabId) -> Result<Arc<Tab>> {
        lock(&self.open).get(&id).cloned().ok_or_eyre("that tab has been closed")
    }

    pub fn close_all(&self) {
        std::mem::take(&mut *lock(&self.open)).values().for_each(|tab| tab.close());
    }
}

impl Keeper {
    pub(super) fn change_tab(&self, id: TabId, change: impl FnOnce(&mut TabInfo)) {
        self.state.send_if_modified(|state| {
            state.tabs.iter_mut().find(|tab| tab.id == id).is_some_and(|tab| {
                let before = tab.clone();
                change(tab);
                *tab != before
            })
        });
    }
}

impl Serve for OpenTab {
    async fn serve(self, keeper: &Arc<Keeper>, caller: &Caller) -> Result<TabId> {
        let live = keeper.ensure_up(caller).await?;
        if lock(&live.tabs.open).len() >= MOST_TABS {
            bail!("this box has {MOST_TABS} tabs; close one first");
        }
        let (id, size) = (live.tabs.next_id(), self.size.clamped());
        let asker = Asker::Dashboard(Some(id));
        let Started { job, pid, mut fds, exit } = keeper
            .start_program(&live, caller, (&self.launch, self.env), Some(size), asker)
            .await?;
        let tab = Arc::new(Tab::new(id, job, fds.remove(0), size)?);
        lock(&live.tabs.open).insert(id, tab.clone());
        let (name, program) = (self.launch.program.name(), self.launch.program);
        let title = String::new();
        let info = TabInfo {
            id,
            name,
            program,
            pid,
            title,
            exit_status: None,
            activity: None,
            alert: None,
        };
        keeper.state.send_modify(|state| state.tabs.push(info));

        tokio::spawn(tab.clone().serve_program(keeper.clone()));
        let keeper = keeper.clone();
        tokio::spawn(async move {
            let Ok(Some(status)) = exit.await else { return };
            tab.until_output_ends(live.output_delay).await;
            keeper.with_git(&live, None, git::Shared::sync).await;
            keeper.change_tab(id, |tab| (tab.exit_status, tab.activity) = (Some(status), None));
        });
        Ok(id)
    }
}

impl Serve for Attach {
    async fn serve(self, keeper: &Arc<Keeper>, caller: &Caller) -> Result<()> {
        let live = keeper.running()?;
        live.tabs.get(self.tab)?.serve_viewer(keeper, &live.link, caller, self.size).await
    }
}

impl Serve for RenameTab {
    async fn serve(self, keeper: &Arc<Keeper>, _: &Caller) -> Result<()> {
        keeper.running()?.tabs.get(self.tab)?;
        let name = printable(self.name.trim());
        if !(1..=LONGEST_NAME).contains(&name.chars().count()) {
            bail!("a tab's name has 1 to {LONGEST_NAME} characters");
        }
        keeper.change_tab(self.tab, |tab| tab.name = name);
        Ok(())
    }
}

impl Serve for CloseTab {
    async fn serve(self, keeper: &Arc<Keeper>, _: &Caller) -> Result<()> {
        let live = keeper.running()?;
        let Some(tab) = lock(&live.tabs.open).remove(&self.0) else { return Ok(()) };
        tab.close();
        keeper.state.send_modify(|state| state.tabs.retain(|tab| tab.id != self.0));
        live.link.request(Task::End { job: tab.job }).await.map(drop)
    }
}

impl Serve for SendFile {
    async fn serve(self, keeper: &Arc<Keeper>, _: &Caller) -> Result<PathBuf> {
        // The path gets pasted into a shell or an agent, so it must need no quoting.
        let plain = |c: char| if c.is_alphanumeric() || ".-".contains(c) { c } else { '_' };
        let name: String = self.name.chars().map(plain).collect();
        let path =
            Path::new(SENT_FILES).join(format!("{}-{name}", Timestamp::now().as_millisecond()));
        let (home, guest) = (keeper.project().box_home(), Path::new(GUEST_HOME).join(&path));
        let write = move || Dir::open(&home)?.write(path, &self.bytes, 0o644);
        blocking(|| write().wrap_err("cannot put the file in the box")).await?;
        Ok(guest)
    }
}

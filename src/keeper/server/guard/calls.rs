//! The user's decisions about secrets and host-run files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use color_eyre::eyre::{Result, bail};

use super::Depth;
use crate::base::dir::Dir;
use crate::base::text::printable;
use crate::guard::secrets::Visibility;
use crate::guard::without_tokens;
use crate::keeper::calls::{DiffGuarded, Guarded, ListGuarded, SetVisibility, SettleReview};
use crate::keeper::server::caller::{Caller, Serve};
use crate::keeper::server::diff::unified;
use crate::keeper::server::{Keeper, blocking};
use crate::project::{Config, Mode};
use crate::snapshot::Reason;

impl Serve for ListGuarded {
    async fn serve(self, keeper: &Arc<Keeper>, _: &Caller) -> Result<Guarded> {
        keeper.guard(Depth::Whole, None).await?;
        let (keeper, project) = (keeper.clone(), keeper.project());
        let config = Config::load(&project.home)?.project(project.root());
        let list = move |lists: &mut super::Lists| {
            let present =
                lists.secrets.all(project.state.mode, &config).filter(|it| it.2.is_some());
            let secrets = present.map(|(path, visibility, _)| (path.into(), visibility)).collect();
            Ok(Guarded { secrets, unreviewed: lists.review.unreviewed().collect() })
        };
        blocking(move || keeper.with_lists(list)).await
    }
}

impl Serve for SetVisibility {
    async fn serve(self, keeper: &Arc<Keeper>, caller: &Caller) -> Result<()> {
        let (project, path, visibility) =
            (keeper.project(), PathBuf::from(self.path), self.visibility);
        let name = printable(&path);
        if let Err(error) = Dir::open(project.root())?.in_parent(&path, |folder, file| {
            let is_file = crate::base::dir::kind(&folder.stat(file)?).is_file();
            is_file.then_some(()).ok_or_else(|| std::io::Error::other("it is not a plain file"))
        }) {
            bail!("cannot use {name}: {error}");
        } else if visibility == Visibility::Shared && project.state.mode == Mode::Locked {
            bail!("locked mode shares no secret; change it with `safedev up --mode normal`");
        } else if visibility == Visibility::Shared
            && Config::load(&project.home)?.project(project.root()).hidden().any(|it| it == path)
        {
            bail!("config.toml hides {name}; remove it there");
        }
        // The choice is about the file that is there now.
        keeper.guard(Depth::Glance, None).await?;
        let chooser = keeper.clone();
        blocking(move || chooser.with_lists(|lists| lists.secrets.choose(&path, visibility)))
            .await?;
        keeper.records_changed();
        keeper.guard(Depth::Glance, Some(caller)).await
    }
}

impl Serve for DiffGuarded {
    async fn serve(self, keeper: &Arc<Keeper>, _: &Caller) -> Result<Vec<String>> {
        let (keeper, workspace) = (keeper.clone(), Dir::open(keeper.project().root())?);
        blocking(move || {
            let [seen, now] = keeper.with_lists(|lists| lists.review.texts(&workspace, &self.0))?;
            let is_secret = keeper.is_secret(Path::new(&self.0.path), [&seen, &now])?;
            let mut lines = unified(&seen, &now);
            // The user has to see what the box may have added to a secret, and needs no more of it.
            if is_secret {
                lines.retain(|line| line.starts_with(['+', '@', '(']));
                lines.iter_mut().for_each(|line| *line = without_tokens(line));
            }
            Ok(lines)
        })
        .await
    }
}

impl Serve for SettleReview {
    async fn serve(self, keeper: &Arc<Keeper>, caller: &Caller) -> Result<()> {
        if self.revert {
            keeper.take_snapshot(Reason::Backup, "", Some(caller)).await?;
        }
        let (keeper, workspace) = (keeper.clone(), Dir::open(keeper.project().root())?);
        let settle = move |lists: &mut super::Lists| {
            // What the box added goes first, since it may be a link where a folder was.
            let (added, others): (Vec<_>, _) = self.files.iter().partition(|it| it.seen.is_none());
            added.into_iter().chain::<Vec<_>>(others).try_for_each(|file| match self.revert {
                true => lists.review.revert(&workspace, file),
                false => lists.review.accept(&workspace, file),
            })
        };
        blocking(move || keeper.with_lists(settle)).await
    }
}

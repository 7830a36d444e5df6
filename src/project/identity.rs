//! Which project a path belongs to.
//!
//! A box's name is derived from the folder itself as well as its path, so another folder at the
//! same path can never come by the first one's home, rules or credentials.

use std::path::{Path, PathBuf};

use color_eyre::eyre::{Result, bail, eyre};

use super::name::box_name;
use super::{Home, Project, user_home};
use crate::base::text::printable;

#[derive(Clone, Debug)]
pub enum Found {
    Known(Project),
    New(Candidate),
}

/// A folder that can become a project.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub root: PathBuf,
    /// Why the user must agree first, if they must.
    pub question: Option<String>,
}

impl Found {
    /// The enclosing known project or git root of `path`, or else that folder itself.
    pub fn at(home: &Home, path: &Path) -> Result<Self> {
        let start = path.canonicalize().map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => eyre!("there is no folder {}", printable(path)),
            _ => eyre!("cannot open {}: {error}", printable(path)),
        })?;
        if !start.is_dir() {
            bail!("{} is a file; a project is a folder", printable(path));
        }
        let mut git_root = None;
        let mut question = None;
        for folder in start.ancestors() {
            if let Some(project) = Project::load(home, &box_name(folder)?)? {
                let Some(inner) = git_root else { return Ok(Self::Known(project)) };
                question = Some(format!(
                    "{} is a git repository inside the project {}, whose box may have made it. \
                     Give it a box of its own?",
                    printable(inner),
                    printable(folder)
                ));
                break;
            }
            // A home folder under git, as for dotfiles, does not make all below it one project.
            let is_git_root = || folder.join(".git").symlink_metadata().is_ok();
            if git_root.is_none() && is_git_root() && refusal(home, folder).is_none() {
                git_root = Some(folder);
            }
        }
        let root = git_root.unwrap_or(&start).to_owned();
        if let Some(reason) = refusal(home, &root) {
            bail!("{} cannot be a project: {reason}", printable(&root));
        }
        // One that is present has just been added by another command.
        let was_here = |old: &Project| old.state.root == root && !old.is_present();
        if question.is_none() && Project::all(home)?.0.iter().any(was_here) {
            question = Some(format!(
                "{} is not the folder that SafeDev knew at this path. Give it a new, empty box?",
                printable(&root)
            ));
        }
        Ok(Self::New(Candidate { root, question }))
    }
}

fn refusal(home: &Home, root: &Path) -> Option<&'static str> {
    let overlaps = |state: &Path| state.starts_with(root) || root.starts_with(state);
    if root.parent().is_none() {
        Some("its box would see every file on this machine. Choose a repo's folder")
    } else if user_home().is_some_and(|home| home.starts_with(root)) {
        Some("its box would see your whole home folder. Choose a repo's folder")
    } else if home.data_dir().starts_with(root)
        || home.config_dir().starts_with(root)
        || overlaps(&home.boxes_dir())
        || overlaps(&home.run_dir())
    {
        Some("its box could change SafeDev's own settings and state. Choose another folder")
    } else if root.to_str().is_none() {
        Some("its path is not valid UTF-8. Rename the folder")
    } else {
        None
    }
}

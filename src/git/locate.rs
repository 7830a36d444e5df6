//! Finding a work tree's git folder on the host, without trusting what the work tree says.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::time::UNIX_EPOCH;

use color_eyre::eyre::{OptionExt, Result, ensure};

use super::config::Config;
use super::side::Side;
use crate::base::dir::{Dir, if_exists};

pub const DOT_GIT: &str = ".git";
const LONGEST_POINTER: u64 = 4096;

pub struct Workspace {
    pub dir: Dir,
    pub host: PathBuf,
    pub guest: PathBuf,
}

/// A repository on the host.
pub struct Located {
    pub side: Side,
    pub own: PathBuf,
    pub common: PathBuf,
    /// Its `.git` is a file, and names a folder elsewhere.
    pub by_pointer: bool,
}

/// Tells a folder from every other, wherever it is moved.
pub fn key_of(folder: &Dir) -> io::Result<String> {
    let metadata = File::from(folder.as_fd().try_clone_to_owned()?).metadata()?;
    let born = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    Ok(format!("{:x}-{:x}", metadata.ino(), born.unwrap_or_default().as_nanos()))
}

/// The path that a file holds after `prefix`.
pub fn read_path(folder: &Dir, file: impl AsRef<Path>, prefix: &str) -> Option<PathBuf> {
    let text = folder.read(file, LONGEST_POINTER).ok()?;
    let mut path = text.strip_prefix(prefix.as_bytes()).filter(|path| !path.contains(&0))?;
    while let [rest @ .., b'\n' | b'\r'] = path {
        path = rest;
    }
    Some(OsStr::from_bytes(path).into())
}

pub fn read_pointer(folder: &Dir, file: impl AsRef<Path>) -> Option<PathBuf> {
    read_path(folder, file, "gitdir: ")
}

pub fn pointer_to(git_folder: &Path) -> Vec<u8> {
    [b"gitdir: ", git_folder.as_os_str().as_bytes(), b"\n"].concat()
}

/// The git folder that a work tree names, for choosing among the user's conditional includes.
pub fn git_folder(worktree: &Path) -> PathBuf {
    let pointer = Dir::open(worktree).ok().and_then(|folder| read_pointer(&folder, DOT_GIT));
    worktree.join(pointer.unwrap_or(DOT_GIT.into()))
}

/// Where `path` leads from the folder `from`. A `..` after a name is refused, since that name could
/// be a link.
pub fn follow(from: &Path, path: &Path) -> Option<PathBuf> {
    let (mut result, mut climbing) = (from.to_owned(), true);
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if climbing && result.pop() => {}
            Component::ParentDir => return None,
            _ => {
                climbing = false;
                result.push(component);
            }
        }
    }
    Some(result)
}

impl Workspace {
    /// Like [`follow`], for a path that stays in the workspace all the way, as either side sees it.
    pub fn within(&self, from: &Path, path: &Path) -> Option<PathBuf> {
        let end = follow(from, path)?;
        let inside = end.strip_prefix(&self.host).or(end.strip_prefix(&self.guest));
        Some(inside.unwrap_or(&end).to_owned()).filter(|path| path.is_relative())
    }

    /// Whether the way to a folder, which need not exist, is free of links.
    pub fn is_direct(&self, folder: &Path) -> bool {
        if_exists(self.dir.dir(folder)).is_ok()
    }

    /// The repository whose work tree is `folder`. `is_covered` tells the git folders in the
    /// workspace that no box can write.
    pub fn locate(&self, folder: &Path, is_covered: impl Fn(&Path) -> bool) -> Result<Located> {
        let (dot_git, worktree) = (folder.join(DOT_GIT), self.host.join(folder));
        if let Ok(dir) = self.dir.dir(&dot_git) {
            let common = self.host.join(dot_git);
            return Ok(Located {
                side: Side::whole(dir)?,
                own: common.clone(),
                common,
                by_pointer: false,
            });
        }
        let pointer =
            read_pointer(&self.dir, &dot_git).ok_or_eyre("its .git is a link, or damaged")?;
        let own = worktree.join(pointer).canonicalize()?;
        let (dir, real) = (Dir::open(&own)?, |path: PathBuf| own.join(path).canonicalize().ok());
        let (common, back_link) = match read_path(&dir, "commondir", "") {
            Some(common) => {
                let back_link = read_path(&dir, "gitdir", "").and_then(real);
                (
                    own.join(common).canonicalize()?,
                    back_link.and_then(|file| Some(file.parent()?.into())),
                )
            }
            None => {
                let named =
                    |file| Config::read(&dir, file).ok()?.get("core.worktree").map(PathBuf::from);
                (own.clone(), named("config").or_else(|| named("config.worktree")).and_then(real))
            }
        };
        ensure!(
            back_link == Some(worktree),
            "its git folder does not point back to it; on the host, run `git worktree repair` or \
             set core.worktree"
        );
        for path in [&own, &common] {
            let exposed = path.strip_prefix(&self.host).is_ok_and(|path| !is_covered(path));
            ensure!(!exposed, "its git folder lies among the files that a box can write");
        }
        Ok(Located {
            side: Side { own: dir, common: Dir::open(&common)? },
            own,
            common,
            by_pointer: true,
        })
    }
}

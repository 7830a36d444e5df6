//! Reading the user's own files, by paths that may lead into a folder that a box can write.

use std::io;
use std::path::{Path, PathBuf};

use color_eyre::eyre::Result;

use super::{Home, Project};
use crate::base::dir::Dir;
use crate::base::process::host_path;

/// As many as the kernel follows.
const MOST_LINKS: usize = 40;

/// A link in one of these folders may be a box's bait for a file that it cannot reach itself.
pub struct BoxFolders(Vec<PathBuf>);

impl Home {
    /// The host's PATH without any folder where a box could put a program for SafeDev to run.
    pub fn program_folders(&self) -> Result<Vec<PathBuf>> {
        let (mut folders, of_boxes) = (host_path(&self.boxes_dir()), BoxFolders::of(self)?);
        folders.retain(|folder| !of_boxes.hold(folder));
        Ok(folders)
    }
}

impl BoxFolders {
    pub fn of(home: &Home) -> Result<Self> {
        let roots = Project::all(home)?.0.into_iter().map(|project| project.state.root);
        Ok(Self(roots.chain([home.boxes_dir()]).collect()))
    }

    fn hold(&self, path: &Path) -> bool {
        self.0.iter().any(|folder| path.starts_with(folder))
    }

    /// Follows the user's links, and none that a box could have made.
    pub fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let absolute = std::path::absolute(path)?;
        let mut pending: Vec<PathBuf> = absolute.iter().rev().map(PathBuf::from).collect();
        let (mut real, mut links) = (PathBuf::new(), 0);
        while let Some(name) = pending.pop() {
            let next = real.join(&name);
            match next.read_link() {
                _ if name == Path::new("..") => drop(real.pop()),
                Ok(_) if self.hold(&real) => {
                    return Err(io::Error::other(
                        "it leads through a link that a box could have made",
                    ));
                }
                Ok(_) if links == MOST_LINKS => return Err(io::Error::other("its links go round")),
                Ok(target) => {
                    links += 1;
                    pending.extend(target.iter().rev().map(PathBuf::from));
                }
                Err(_) => real = next,
            }
        }
        Ok(real)
    }

    /// A link that a box puts on the way meanwhile is not followed either.
    pub fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let real = self.resolve(path)?;
        let mut above = real.ancestors().skip(1);
        let top = above.clone().filter(|folder| self.hold(folder)).last().or(above.next());
        let top = top.ok_or(io::ErrorKind::IsADirectory)?;
        Dir::open(top)?.read(real.strip_prefix(top).map_err(io::Error::other)?, limit)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_link_is_followed_only_outside_the_workspaces() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let repo = top.join("repo");
        std::fs::create_dir(&repo).unwrap();
        std::fs::write(top.join("key"), "secret").unwrap();
        std::fs::write(repo.join("shot.png"), "picture").unwrap();
        for (target, link) in [("key", "own"), ("repo", "alias"), ("repo/bait", "detour")] {
            symlink(target, top.join(link)).unwrap();
        }
        symlink(top.join("key"), repo.join("bait")).unwrap();
        symlink(&top, repo.join("out")).unwrap();

        let read = |path: &str| BoxFolders(vec![repo.clone()]).read(&top.join(path), 99).ok();
        for (path, text) in
            [("own", "secret"), ("repo/../key", "secret"), ("alias/shot.png", "picture")]
        {
            assert_eq!(read(path), Some(text.into()), "{path}");
        }
        for path in ["repo/bait", "alias/bait", "detour", "repo/out/key", "repo"] {
            assert_eq!(read(path), None, "{path}");
        }
    }
}

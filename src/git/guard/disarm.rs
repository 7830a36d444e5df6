//! Setting aside what the host's git would run or follow. Nothing is deleted.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use color_eyre::eyre::Result;
use rustix::fs::FileType;

use super::Guard;
use crate::base::dir::{Dir, if_usable, kind};
use crate::base::walk::{Folder, open_own};
use crate::git::NoticeKind;
use crate::git::config::{Config, Settings, is_harmless};
use crate::git::locate::read_path;
use crate::git::side::{self, FILE_MODE, SMALL};

const SUFFIX: &str = ".disarmed";

/// Whether a file's content is safe.
type Check = fn(&[u8]) -> bool;

/// Besides configs, hooks and `commondir`: files that name a program or another folder.
const RISKY: &[(&str, Check)] = &[
    ("objects/info/alternates", <[u8]>::is_empty),
    ("objects/info/http-alternates", <[u8]>::is_empty),
    ("rebase-merge/git-rebase-todo", runs_nothing),
    ("rebase-merge/strategy", |name| matches!(name.trim_ascii(), b"ort" | b"recursive")),
    ("sequencer/todo", runs_nothing),
    ("sequencer/opts", |text| {
        !text.to_ascii_lowercase().windows(8).any(|word| word == b"strategy")
    }),
];

fn runs_nothing(script: &[u8]) -> bool {
    let mut commands = script.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_start);
    commands.all(|line| !line.starts_with(b"x") && !line.starts_with(b"exec"))
}

impl Guard {
    /// Git would write its logs and messages through a link, into any of the user's files.
    pub(super) fn disarm_link(
        &mut self,
        folder: &Folder,
        name: &OsStr,
        vetted: bool,
    ) -> Result<()> {
        let is_aside = name.as_bytes().ends_with(SUFFIX.as_bytes());
        if is_aside || !self.is_suspect(&folder.dir, name.as_ref(), vetted) {
            return Ok(());
        }
        self.set_aside(&folder.dir, &folder.path, name.as_ref(), "it is a link")
    }

    pub(super) fn disarm_folder(&mut self, folder: &Folder, vetted: bool) -> Result<()> {
        let Folder { dir, path, .. } = folder;
        for name in ["config", "config.worktree"] {
            if self.is_suspect(dir, name.as_ref(), vetted) {
                self.disarm_config(folder, name)?;
            }
        }
        let mut armed = Vec::new();
        for (folder, why) in [
            ("hooks", "it is a hook"),
            ("remotes", "it names a remote"),
            ("branches", "it names a remote"),
        ] {
            // A folder that cannot be listed can still be searched.
            let names =
                side::names(dir, folder).inspect_err(|_| armed.push((folder.to_owned(), why)));
            let is_idle = |name: &String| name.ends_with(".sample") || name.ends_with(SUFFIX);
            let names = names.unwrap_or_default().into_iter().filter(|name| !is_idle(name));
            armed.extend(names.map(|name| (format!("{folder}/{name}"), why)));
        }
        for folder in ["objects", "objects/info", "rebase-merge", "sequencer"] {
            if_usable(open_own(dir, folder.as_ref()))?;
        }
        for (file, is_safe) in RISKY {
            if !(is_alone(dir, file) && dir.read(file, SMALL).is_ok_and(|text| is_safe(&text))) {
                armed.push(((*file).to_owned(), "it names a program or another folder"));
            }
        }
        let usual =
            read_path(dir, "commondir", "").is_some_and(|common| common == Path::new("../.."));
        let is_linked = path.parent().is_some_and(|parent| parent.ends_with(".git/worktrees"));
        if !(usual && is_linked && is_alone(dir, "commondir")) {
            armed.push(("commondir".to_owned(), "it points to another git folder"));
        }
        for (file, why) in armed {
            if self.is_suspect(dir, file.as_ref(), vetted) {
                self.set_aside(dir, path, file.as_ref(), why)?;
            }
        }
        Ok(())
    }

    /// Whether a file exists, and a box may have written it or moved it into place.
    fn is_suspect(&self, git_folder: &Dir, file: &Path, vetted: bool) -> bool {
        let is_new = |path: &Path| git_folder.stat(path).is_ok_and(|stat| !self.is_old(&stat));
        git_folder.stat(file).is_ok() && (!vetted || file.ancestors().any(is_new))
    }

    fn disarm_config(&mut self, folder: &Folder, name: &str) -> Result<()> {
        let config = Config::read(&folder.dir, name).ok();
        let all = config.as_ref().map(|config| config.settings.clone()).unwrap_or_default();
        let has_url = |remote: &str| {
            let key = format!("remote.{remote}.url");
            all.get(&key)
                .is_some_and(|urls| urls.iter().all(|url| is_harmless(&key, url, |_| false)))
        };
        let is_worktree = |path: &str| {
            let inside = self.workspace.within(&folder.path, path.as_ref());
            inside.is_some_and(|path| self.workspace.dir.dir(path).is_ok())
        };
        let is_safe = |key: &str, value: &str| match key {
            "core.worktree" => is_worktree(value),
            _ => is_harmless(key, value, has_url),
        };
        let (safe, risky): (Settings, Settings) = (all.clone().into_iter())
            .partition(|(key, values)| values.iter().all(|value| is_safe(key, value)));
        // Where git and this parser might read a text differently, it is written out afresh.
        let is_plain = |config: Config| {
            let odd =
                |byte: &u8| *byte == b'\\' || byte.is_ascii_control() && !b"\n\t".contains(byte);
            !config.text.iter().any(odd)
                || Config::text_of(&safe).is_ok_and(|text| text == config.text)
        };
        if risky.is_empty() && is_alone(&folder.dir, name) && config.is_some_and(is_plain) {
            return Ok(());
        }
        let why = risky
            .keys()
            .next()
            .map_or("git could misread it".into(), |key| format!("it sets {key}"));
        self.set_aside(&folder.dir, &folder.path, name.as_ref(), &why)?;
        Ok(folder.dir.write(name, &Config::text_of(&safe)?, FILE_MODE)?)
    }

    pub(super) fn set_aside(
        &mut self,
        folder: &Dir,
        at: &Path,
        file: &Path,
        why: &str,
    ) -> Result<()> {
        let aside = folder.in_parent(file, |parent, name| {
            let stem = OsStr::from_bytes(&name.as_bytes()[..name.len().min(200)]);
            let mut aside = OsString::from_iter([stem, SUFFIX.as_ref()]);
            if parent.stat(&aside).is_ok() {
                let unique = format!(".{}{SUFFIX}", jiff::Timestamp::now().as_nanosecond());
                aside = OsString::from_iter([stem, unique.as_ref()]);
            }
            let rename = || rustix::fs::renameat(parent, name, parent, &aside);
            rename().or_else(|_| {
                // The box may have made the folder read-only.
                rustix::fs::fchmod(parent, crate::base::dir::mode(0o700))?;
                rename()
            })?;
            Ok(aside)
        });
        let Some(aside) = if_usable(aside)? else { return Ok(()) };
        let text = format!(
            "{} was set aside as {}, because {why}. If it is yours, stop the box and rename it back",
            at.join(file).display(),
            aside.display()
        );
        self.notices.about(Path::new("")).add(NoticeKind::Disarmed, text);
        Ok(())
    }
}

/// A file with a second name could be changed after its folder is covered.
fn is_alone(folder: &Dir, file: &str) -> bool {
    folder.stat(file).is_ok_and(|stat| stat.st_nlink == 1 && kind(&stat) == FileType::RegularFile)
}

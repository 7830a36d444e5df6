//! Keeps the two indexes staging the same, path by path. Each side keeps its own file times.

mod file;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use color_eyre::eyre::{Result, bail, ensure};
use gix_object::{Kind, bstr::BStr};

use self::file::{Entry, FOLDER, GITLINK, Index, LARGEST, LINK};
use super::NoticeKind;
use super::names::check_name;
use super::pass::Pass;
use super::side::{self, FILE_MODE, Lock};
use crate::base::dir::Dir;
use crate::base::walk::LONGEST_PATH;

/// On each side, and in a pair's memory as what both last staged.
pub const FILE: &str = "index";
const MOST_GITLINKS: usize = 2_000;
/// Git takes a time of zero to mean that it has none.
const EARLIEST: Duration = Duration::from_secs(1);

struct Loaded {
    bytes: Option<Vec<u8>>,
    index: Index,
    /// Git distrusts the entries of files that changed after this.
    time: SystemTime,
}

impl Loaded {
    fn read(folder: &Dir, pass: &Pass) -> Result<Self> {
        let time = folder.file(FILE).and_then(|file| file.metadata()?.modified());
        let bytes = side::read(folder, FILE, LARGEST)?;
        let index =
            bytes.as_ref().map(|bytes| Index::decode(bytes, pass.format.hash, Some(folder)));
        let time = time.unwrap_or(UNIX_EPOCH).max(UNIX_EPOCH + EARLIEST);
        Ok(Self { index: index.transpose()?.unwrap_or_default(), bytes, time })
    }

    /// False when a git is in the way.
    fn replace(&self, folder: &Dir, bytes: &[u8], time: SystemTime) -> Result<bool> {
        const DRAFT: &str = "index.safedev";
        folder.remove(DRAFT)?;
        let mut draft = folder.create_new(DRAFT, FILE_MODE)?;
        draft.write_all(bytes)?;
        draft.set_modified(time)?;
        let lock = Lock::if_holding(folder, FILE, self.bytes.as_deref())?;
        match lock {
            Some(_) => rustix::fs::renameat(folder, DRAFT, folder, FILE)?,
            None => folder.remove(DRAFT)?,
        }
        Ok(lock.is_some())
    }
}

/// The stages of each path.
type ByPath<'a> = BTreeMap<&'a [u8], &'a [Entry]>;

fn by_path(entries: &[Entry]) -> ByPath<'_> {
    entries.chunk_by(|a, b| a.path == b.path).map(|stages| (&*stages[0].path, stages)).collect()
}

fn stages<'a>(index: &ByPath<'a>, path: &[u8]) -> &'a [Entry] {
    index.get(path).copied().unwrap_or_default()
}

/// Also lists the folders that the host's git enters as submodules. False means "try again later".
pub fn sync(pass: &mut Pass, memory: &Dir, gitlinks: &mut Vec<PathBuf>) -> Result<bool> {
    let (host, boxed) =
        (Loaded::read(&pass.host.own, pass)?, Loaded::read(&pass.private.own, pass)?);
    let base = Loaded::read(memory, pass).map(|base| base.index.entries).unwrap_or_default();
    let (sparse, hash) = (pass.config.is_on("core.sparsecheckout"), pass.format.hash);
    let same = |a: &[Entry], b: &[Entry]| {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.stages_same(b, sparse))
    };

    // An index that the box deleted is put back, not taken as a wish to unstage everything.
    let box_changed = boxed.bytes.is_some() && !same(&boxed.index.entries, &base);
    let mut imported = None;
    if box_changed && !same(&boxed.index.entries, &host.index.entries) {
        let entries = merge(pass, &host, &boxed.index.entries, &base, same)?;
        imported = (!same(&entries, &host.index.entries)).then_some(Index { entries, trees: None });
    }
    let merged = imported.as_ref().unwrap_or(&host.index);
    let links = merged.entries.iter().filter(|entry| entry.mode() == GITLINK);
    let links: Vec<_> = links.map(|entry| PathBuf::from(OsStr::from_bytes(&entry.path))).collect();
    if imported.is_some() {
        let (known, added) = (HashSet::<&PathBuf>::from_iter(&*gitlinks), links.iter());
        for link in added.filter(|link| !known.contains(link)) {
            ensure!(links.len() <= MOST_GITLINKS, "it has over {MOST_GITLINKS} submodules");
            ensure!(link.to_str().is_some(), "a submodule's path is not UTF-8");
            pass.disarm(link)?;
        }
        if !host.replace(&pass.host.own, &merged.encode(hash)?, host.time)? {
            return Ok(false);
        }
    }
    *gitlinks = links.into_iter().filter(|link| link.to_str().is_some()).collect();

    let mut agreed = merged;
    let mut done = true;
    if !same(&merged.entries, &boxed.index.entries) {
        pass.lend(merged.entries.iter().filter(|entry| entry.has_content()).map(|entry| entry.id))?;
        let own = by_path(&boxed.index.entries);
        let entries = by_path(&merged.entries).into_iter().flat_map(|(path, new)| {
            Some(stages(&own, path)).filter(|own| same(own, new)).unwrap_or(new)
        });
        let exported = Index { entries: entries.cloned().collect(), trees: merged.trees.clone() };
        let time = if boxed.bytes.is_some() { host.time.min(boxed.time) } else { host.time };
        done = boxed.replace(&pass.private.own, &exported.encode(hash)?, time)?;
        if !done && boxed.bytes.is_some() {
            // The host has taken in all that the box had, and no more is agreed.
            agreed = &boxed.index;
        }
    }
    if !same(&agreed.entries, &base) {
        memory.write(FILE, &agreed.encode(hash)?, FILE_MODE)?;
    }
    Ok(done)
}

/// The host's entries with the box's changes, whose content is brought over.
fn merge(
    pass: &mut Pass,
    host: &Loaded,
    boxed: &[Entry],
    base: &[Entry],
    same: impl Fn(&[Entry], &[Entry]) -> bool,
) -> Result<Vec<Entry>> {
    let in_order = |a: &Entry, b: &Entry| match a.path == b.path {
        true => 0 < a.stage() && a.stage() < b.stage(),
        false => a.path < b.path,
    };
    ensure!(boxed.is_sorted_by(in_order), "its entries are out of order");
    let sparse = pass.config.is_on("core.sparsecheckout");
    let time = host.time.duration_since(UNIX_EPOCH)?.as_secs();
    let (on_host, in_box, base) = (by_path(&host.index.entries), by_path(boxed), by_path(base));
    let mut merged = Vec::new();
    for path in on_host.keys().chain(in_box.keys()).collect::<BTreeSet<_>>() {
        let (ours, theirs, before) =
            (stages(&on_host, path), stages(&in_box, path), stages(&base, path));
        if same(theirs, before) || same(theirs, ours) {
            merged.extend_from_slice(ours);
            continue;
        }
        theirs.iter().try_for_each(|entry| admit(pass, entry, sparse))?;
        if same(ours, before) {
            let file = pass.stat(Path::new(OsStr::from_bytes(path)));
            merged.extend(theirs.iter().map(|entry| entry.for_host(file, time, sparse)));
        } else {
            merged.extend_from_slice(ours);
            let kept = theirs.last().map(|entry| format!("; the box's is `git show {}`", entry.id));
            let (path, kept) = (BStr::new(path), kept.unwrap_or_default());
            pass.tell(
                NoticeKind::Conflict,
                format!("both sides staged {path}, and the host's stands{kept}"),
            );
        }
    }
    pass.ferry()?.flush()?;
    let settled = || merged.iter().filter(|entry| entry.stage() == 0).map(|entry| &*entry.path);
    let files: HashSet<_> = settled().map(|path| path.strip_suffix(b"/").unwrap_or(path)).collect();
    for path in settled() {
        let mut folders =
            (1..path.len() - 1).filter(|&end| path[end] == b'/').map(|end| &path[..end]);
        if let Some(folder) = folders.find(|folder| files.contains(folder)) {
            bail!("{} would be both a file and a folder", BStr::new(folder));
        }
    }
    Ok(merged)
}

fn admit(pass: &mut Pass, entry: &Entry, sparse: bool) -> Result<()> {
    ensure!(entry.path.len() <= LONGEST_PATH, "a path in it is too long");
    let (path, kind) = match (entry.mode(), entry.path.strip_suffix(b"/")) {
        (FOLDER, Some(path)) if sparse => (path, Kind::Tree),
        (0o100_644 | 0o100_755 | LINK | GITLINK, _) => (&*entry.path, Kind::Blob),
        (mode, _) => bail!("{} has the mode {mode:o}", BStr::new(&entry.path)),
    };
    for name in path.split(|&byte| byte == b'/') {
        check_name(name.into(), entry.mode() == LINK)?;
    }
    if entry.has_content() { pass.bring(entry.id, Some(kind)) } else { Ok(()) }
}

/// Every path that a repository's index names.
pub fn paths(side: &side::Side) -> Result<std::collections::HashSet<Vec<u8>>> {
    let hash = super::config::Config::read(&side.common, "config")?.format()?.hash;
    let bytes = side::read(&side.own, FILE, LARGEST)?.unwrap_or_default();
    let entries = Index::decode(&bytes, hash, Some(&side.own))?.entries;
    Ok(entries.into_iter().map(|entry| entry.path).collect())
}

//! Decides, ref by ref, which side changed it and what crosses.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use color_eyre::eyre::{Result, bail};
use gix_object::Kind;
use serde::{Deserialize, Serialize};

use super::keep::{self, KEPT, keep};
use super::store::{self, Listing, Refs, STASH, Target, differing, resolve};
use super::transaction::{self, Transaction, Update};
use super::{depth, stash};
use crate::base::stored::Stored;
use crate::git::NoticeKind;
use crate::git::pass::Pass;
use crate::git::side::{HEAD, Side};

const BRANCHES: &str = "refs/heads/";
const REMOTES: &str = "refs/remotes/";
/// Long enough for `rm -rf .git` to show itself as more than the deletion of a few refs.
const SECOND_LOOK: Duration = Duration::from_millis(25);

/// What both sides held when they last agreed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Agreed {
    pub refs: Refs,
    stash: Vec<Target>,
    shallow: Vec<Target>,
    host_packs: Vec<String>,
}

impl Stored for Agreed {
    const VERSION: u32 = 1;
}

impl Agreed {
    /// Lets the box's `HEAD` stand, and takes every other difference as new on both sides.
    pub fn only_head(host: &Side) -> Result<Self> {
        let head = store::read_loose(&host.own, HEAD)?.map(|head| (HEAD.to_owned(), head));
        Ok(Self { refs: head.into_iter().collect(), ..Self::default() })
    }

    /// Whether the box's refs name nothing new.
    pub fn covers(&self, private: &Side) -> Result<bool> {
        let known = self.refs.values().chain(&self.stash).filter_map(Target::id);
        let (known, listing) = (BTreeSet::from_iter(known), Listing::of(private)?);
        let mut named = listing.refs.values().filter_map(Target::id).chain(listing.strays);
        Ok(named.all(|id| known.contains(&id)))
    }
}

pub struct Outcome {
    /// False when something must be tried again.
    pub settled: bool,
    /// The folders of loose refs on the host, and in the box.
    pub folders: [Vec<String>; 2],
}

/// Git keeps these apart for each worktree, and so do the two sides.
fn is_shared(name: &str) -> bool {
    let apart = ["refs/bisect/", "refs/worktree/", "refs/rewritten/", "refs/stash/"];
    name != STASH && !apart.iter().any(|prefix| name.starts_with(prefix))
}

/// A replace ref would change what the host sees in its own history. Capitals could reach a
/// refused folder on a disk that ignores case.
fn may_come_from_box(name: &str, target: Option<&Target>) -> bool {
    let space = name.split('/').nth(1).unwrap_or_default();
    let plain = space.bytes().all(|byte| byte.is_ascii_lowercase() || b"-_".contains(&byte));
    match target {
        Some(Target::Symbolic(to)) if name == HEAD => to.starts_with(BRANCHES),
        Some(Target::Symbolic(to)) => name.starts_with(REMOTES) && to.starts_with(REMOTES),
        _ if name == HEAD => target.is_some(),
        _ => plain && name.matches('/').count() > 1 && !["replace", "safedev"].contains(&space),
    }
}

/// Whether another ref needs `name` as a folder, or is a file where `name` needs one.
fn clashes(name: &str, refs: &Refs) -> bool {
    let folder = format!("{name}/");
    refs.range(folder.clone()..).next().is_some_and(|(other, _)| other.starts_with(&folder))
        || name.match_indices('/').any(|(end, _)| refs.contains_key(&name[..end]))
}

/// Replaces the box's refs with the host's.
pub fn reset(pass: &mut Pass) -> Result<Agreed> {
    let mut refs = Listing::of(pass.host)?.refs;
    refs.retain(|name, _| is_shared(name));
    pass.lend(refs.values().filter_map(Target::id))?;
    store::write_all(&pass.private, &refs)?;
    Ok(Agreed { refs, ..Agreed::default() })
}

pub fn sync(pass: &mut Pass, agreed: &mut Agreed) -> Result<Outcome> {
    let outcome = compare(pass, agreed)?;
    // The box can use a kept ref as soon as the user is told of it.
    if std::mem::take(&mut pass.has_kept) { compare(pass, agreed) } else { Ok(outcome) }
}

fn compare(pass: &mut Pass, agreed: &mut Agreed) -> Result<Outcome> {
    let (host, boxed) = (Listing::of(pass.host)?, Listing::of(&pass.private)?);
    let folders = [host.folders.clone(), boxed.folders.clone()];
    let changed = differing(&host.refs, &agreed.refs).chain(differing(&boxed.refs, &agreed.refs));
    let changed: BTreeSet<_> = changed.cloned().collect();
    let gone = |name: &String| !boxed.refs.contains_key(name) && host.refs.contains_key(name);
    let stash_gone = !agreed.stash.is_empty() && gone(&STASH.to_owned());
    if pass.box_runs
        && (stash_gone || changed.iter().any(|it| gone(it) && agreed.refs.contains_key(it)))
    {
        std::thread::sleep(SECOND_LOOK);
        if Listing::of(&pass.private)? != boxed {
            return Ok(Outcome { settled: false, folders });
        }
    }
    if !pass.is_intact() {
        return Ok(Outcome { settled: false, folders });
    }

    let mut merge = Merge {
        pass,
        host: Cow::Borrowed(&host.refs),
        boxed: Cow::Borrowed(&boxed.refs),
        found_in_box: &boxed.refs,
        host_moved_head: host.refs.get(HEAD) != agreed.refs.get(HEAD),
        settled: true,
    };
    let readable =
        |name: &String| !host.unreadable.contains(name) && !boxed.unreadable.contains(name);
    let names = changed.into_iter().filter(readable);
    let (heads, others): (Vec<_>, Vec<_>) =
        names.filter(|name| is_shared(name)).partition(|name| name == HEAD);
    // Deletions make room for new names, and `HEAD` follows the branch that it names.
    let (deleted, written): (Vec<_>, Vec<_>) = others.into_iter().partition(|name| {
        agreed.refs.contains_key(name)
            && !(host.refs.contains_key(name) && boxed.refs.contains_key(name))
    });
    for names in [deleted, written, heads] {
        merge.settle(names, &mut agreed.refs)?;
    }

    let mut settled = merge.settled & depth::sync(pass, &mut agreed.shallow)?;
    match stash::sync(pass, [&host, &boxed], &mut agreed.stash) {
        Ok(done) => settled &= done,
        Err(error) => pass.refuse("the stash", &error),
    }
    let mut packs = crate::git::side::names(&pass.host.common, "objects/pack")?;
    packs.retain(|name| name.starts_with("pack-") && name.ends_with(".pack"));
    packs.sort();
    let repacked = agreed.host_packs.is_empty() && !packs.is_empty()
        || agreed.host_packs.iter().any(|pack| packs.binary_search(pack).is_err());
    if repacked
        && pass.borrows
        && let Err(error) = keep::forget_pruned(pass)
    {
        pass.refuse("a reflog", &error);
    }
    agreed.host_packs = packs;
    Ok(Outcome { settled, folders })
}

struct Merge<'a, 'pass> {
    pass: &'a mut Pass<'pass>,
    /// Each side's refs, with the changes made so far.
    host: Cow<'a, Refs>,
    boxed: Cow<'a, Refs>,
    /// The box's refs before those changes.
    found_in_box: &'a Refs,
    host_moved_head: bool,
    settled: bool,
}

impl Merge<'_, '_> {
    fn settle(&mut self, names: Vec<String>, agreed: &mut Refs) -> Result<()> {
        let (mut claims, mut exports) = (Vec::new(), Vec::new());
        for name in &names {
            let (host, boxed, before) =
                (self.host.get(name), self.boxed.get(name), agreed.get(name));
            if host == boxed {
                continue;
            }
            if boxed == before || name.starts_with(KEPT) && host.is_some() {
                exports.push(name);
                continue;
            }
            match self.admit(name) {
                Ok(()) => claims.push(name),
                Err(error) => self.pass.refuse(name, &error),
            }
        }
        if !claims.is_empty() {
            self.pass.ferry()?.flush()?;
        }
        let (mut imports, mut orphans) = (Vec::new(), Vec::new());
        for name in claims {
            if self.box_wins(name, agreed.get(name))? {
                orphans.extend(self.orphaned(name)?.map(|old| (name.as_str(), old)));
                imports.push(name);
            } else {
                self.keep_loser(name)?;
                exports.push(name);
            }
        }
        let kept = keep::keep_all(self.pass, &orphans)?;
        let stories: BTreeMap<_, _> = (orphans.iter().zip(kept))
            // Every `git fetch --prune` does this to remote-tracking refs.
            .filter(|((name, _), _)| !name.starts_with(REMOTES))
            .map(|(&(name, old), kept)| (name, (old, self.story(name, &kept))))
            .collect();
        let imported = apply(self.pass.host, &mut self.host, &self.boxed, &imports, "the box")?;
        for (name, (old, story)) in
            imported.iter().filter_map(|name| stories.get_key_value(&**name))
        {
            self.pass.tell_lost(name, *old, story);
        }
        self.pass.lend(exports.iter().filter_map(|name| self.host.get(*name)?.id()))?;
        let exported =
            apply(&self.pass.private, &mut self.boxed, &self.host, &exports, "the host")?;
        self.settled &= imported.len() == imports.len() && exported.len() == exports.len();
        for name in names.into_iter().filter(|name| self.host.get(name) == self.boxed.get(name)) {
            set(agreed, self.host.get(&name).cloned(), name);
        }
        Ok(())
    }

    /// Checks the box's value for a ref, and brings its objects.
    fn admit(&mut self, name: &str) -> Result<()> {
        let target = self.boxed.get(name);
        if !may_come_from_box(name, target) {
            bail!("a box may not set such a ref");
        }
        match target {
            Some(Target::Id(id)) => {
                let is_branch = name == HEAD || name.starts_with(BRANCHES);
                self.pass.bring(*id, is_branch.then_some(Kind::Commit))
            }
            Some(Target::Symbolic(to))
                if self.boxed.contains_key(to) && !self.host.contains_key(to) && name == HEAD =>
            {
                bail!("its branch has not reached the host")
            }
            _ => Ok(()),
        }
    }

    /// For a ref that the box changed.
    fn box_wins(&mut self, name: &str, before: Option<&Target>) -> Result<bool> {
        let is_hosts_branch = self.host.get(HEAD) == Some(&Target::Symbolic(name.to_owned()));
        let has_gone =
            |name| self.found_in_box.contains_key(name) && !self.boxed.contains_key(name);
        Ok(match (self.host.get(name), self.boxed.get(name)) {
            // Neither side may be left on a branch that the other took away meanwhile.
            (_, None) if is_hosts_branch && self.host_moved_head => false,
            (Some(_), Some(Target::Symbolic(branch))) if has_gone(branch) => false,
            (None, _) => !clashes(name, &self.host),
            (host, _) if host == before => true,
            (Some(Target::Id(host)), Some(Target::Id(boxed)))
                if !name.starts_with("refs/tags/") =>
            {
                self.pass.ferry()?.reaches(&[*boxed], *host)?
            }
            _ => false,
        })
    }

    /// The host's value, if the box's would orphan it.
    fn orphaned(&mut self, name: &str) -> Result<Option<gix_hash::ObjectId>> {
        let Some(old) = self.host.get(name).and_then(Target::id) else { return Ok(None) };
        let new = self.boxed.get(name);
        let mut tips = Vec::from_iter(resolve(&self.host, new));
        if name == HEAD {
            let branches = self.host.iter().filter(|(name, _)| name.starts_with(BRANCHES));
            tips.extend(branches.filter_map(|(_, target)| target.id()));
        }
        Ok((!self.pass.ferry()?.reaches(&tips, old)?).then_some(old))
    }

    fn story(&self, name: &str, kept: &str) -> String {
        let deed = match self.boxed.get(name) {
            None => "deleted",
            Some(_) if name == HEAD => "left the detached",
            Some(_) => "rewrote",
        };
        format!("the box {deed} {}; its old state is kept as {kept}", short(name))
    }

    /// Keeps the box's value of a ref that both sides changed, before the host's replaces it.
    fn keep_loser(&mut self, name: &str) -> Result<()> {
        let story = format!("both sides changed {}, and the host's change stands", short(name));
        let Some(id) = self.boxed.get(name).and_then(Target::id) else {
            self.pass.tell(NoticeKind::Conflict, story);
            return Ok(());
        };
        let host = Vec::from_iter(self.host.get(name).and_then(Target::id));
        if self.pass.ferry()?.reaches(&host, id)? {
            return Ok(());
        }
        let branch = format!("{name}-box-{}", id.to_hex_with_len(8));
        let as_branch = name.starts_with(BRANCHES) && !clashes(&branch, &self.host);
        let kept = match as_branch && keep::create(self.pass, &branch, id)? {
            true => branch,
            false => keep(self.pass, name, id)?,
        };
        self.pass.tell(NoticeKind::Conflict, format!("{story}; the box's is {}", short(&kept)));
        Ok(())
    }
}

fn short(name: &str) -> String {
    match (name.strip_prefix(BRANCHES), name.strip_prefix("refs/tags/")) {
        (Some(branch), _) => format!("branch {branch}"),
        (_, Some(tag)) => format!("tag {tag}"),
        _ => name.to_owned(),
    }
}

fn set(refs: &mut Refs, target: Option<Target>, name: String) {
    match target {
        Some(target) => refs.insert(name, target),
        None => refs.remove(&name),
    };
}

/// Gives `names` the values in `source`, and returns those that no git was in the way of.
fn apply(
    side: &Side,
    refs: &mut Cow<Refs>,
    source: &Refs,
    names: &[&String],
    from: &str,
) -> Result<Vec<String>> {
    let update = |name: &&String| Update {
        name: (*name).clone(),
        old: refs.get(*name).cloned(),
        new: source.get(*name).cloned(),
    };
    let possible = names.iter().filter(|name| refs.contains_key(**name) || !clashes(name, refs));
    let mut made = Vec::new();
    for Update { name, old, new } in
        Transaction::prepare(side, possible.map(update).collect())?.commit()?
    {
        if let Some(id) = resolve(refs, new.as_ref()) {
            let label = |target: &Target| target.to_string().replace("ref: refs/heads/", "");
            let why = match (&old, &new) {
                // The wording that `git switch -` looks for.
                (Some(old), Some(new)) if name == HEAD => {
                    format!("checkout: moving from {} to {}", label(old), label(new))
                }
                _ => format!("safedev: from {from}"),
            };
            let is_current = refs.get(HEAD) == Some(&Target::Symbolic(name.clone()));
            let logged = (name == HEAD || name.starts_with(BRANCHES)).then_some(name.as_str());
            for log in logged.into_iter().chain(is_current.then_some(HEAD)) {
                transaction::log(side, log, resolve(refs, old.as_ref()), id, &why);
            }
        }
        set(refs.to_mut(), new, name.clone());
        made.push(name);
    }
    Ok(made)
}

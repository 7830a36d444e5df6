//! Keeps both sides' history cut off at the same commits.

use std::collections::BTreeSet;

use color_eyre::eyre::Result;
use gix_object::Kind;

use super::store::Target;
use crate::git::pass::Pass;
use crate::git::shallow;

/// A box may deepen the host's history, and never cut off what the host has.
pub fn sync(pass: &mut Pass, agreed: &mut Vec<Target>) -> Result<bool> {
    let in_box = shallow::commits(&pass.private.common)?;
    let before: BTreeSet<_> = agreed.iter().filter_map(Target::id).collect();
    let mut on_host = shallow::commits(&pass.host.common)?;
    let mut deepened = BTreeSet::new();
    for &id in before.difference(&in_box).filter(|id| on_host.contains(*id)) {
        let parents = pass.ferry()?.commit(id)?.unwrap_or_default().1;
        if parents.into_iter().all(|parent| pass.bring(parent, Some(Kind::Commit)).is_ok()) {
            deepened.insert(id);
        }
    }
    if !deepened.is_empty() {
        pass.ferry()?.flush()?;
        if !shallow::edit(&pass.host.common, |all| all.retain(|id| !deepened.contains(id)))? {
            return Ok(false);
        }
        on_host = shallow::commits(&pass.host.common)?;
    }
    let follow_host = |all: &mut BTreeSet<_>| {
        all.retain(|id| !before.contains(id));
        all.extend(&on_host);
    };
    let mut wanted = in_box.clone();
    follow_host(&mut wanted);
    if pass.borrows && wanted != in_box && !shallow::edit(&pass.private.common, follow_host)? {
        return Ok(false);
    }
    *agreed = on_host.into_iter().map(Target::Id).collect();
    Ok(true)
}

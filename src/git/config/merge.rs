//! Carries changed config keys across, one by one.

use std::collections::BTreeSet;

use color_eyre::eyre::{Result, eyre};

use super::file::{Config, Settings, parts};
use super::rules::{Rule, for_box, is_harmless, rule};
use crate::git::NoticeKind;
use crate::git::pass::Pass;
use crate::git::side::swap;

const FILE: &str = "config";

/// The keys that a box may see, as it may see them.
pub fn shown(settings: &Settings) -> Settings {
    let shown = |(key, values): (&String, &Vec<String>)| {
        let values: Vec<_> = values.iter().filter_map(|value| for_box(key, value)).collect();
        (!values.is_empty()).then(|| (key.clone(), values))
    };
    settings.iter().filter_map(shown).collect()
}

/// `agreed` is what the host showed when the sides last met. False means "try again later".
pub fn sync(pass: &mut Pass, agreed: &mut Settings) -> Result<bool> {
    let host = Config::read(&pass.host.common, FILE)?;
    let boxed = Config::read(&pass.private.common, FILE)?;
    let (mut on_host, in_box) = (shown(&pass.config.settings), shown(&boxed.settings));
    let keys: BTreeSet<_> = on_host.keys().chain(in_box.keys()).chain(agreed.keys()).collect();
    let (mut imports, mut exports) = (Settings::new(), Settings::new());
    for key in keys.into_iter().filter(|key| on_host.get(*key) != in_box.get(*key)) {
        let values = |side: &Settings| (key.clone(), side.get(key).cloned().unwrap_or_default());
        if on_host.get(key) != agreed.get(key) {
            exports.extend([values(&on_host)]);
        } else if !matches!(rule(key), Some(Rule::Inert | Rule::Lent)) {
            imports.extend([values(&in_box)]);
        }
    }

    // Remotes first, since a branch may name only one that the host has.
    let mut accepted = Settings::new();
    let (urls, others): (Vec<_>, Vec<_>) =
        imports.into_iter().partition(|(key, _)| rule(key) == Some(Rule::Url));
    for (key, values) in urls.into_iter().chain(others) {
        let has_url = |remote: &str| {
            let key = format!("remote.{remote}.url");
            accepted.get(&key).or(on_host.get(&key)).is_some_and(|urls| !urls.is_empty())
        };
        let (section, sub, _) = parts(&key);
        let named = |(key, names): (&String, &Vec<String>)| {
            rule(key) == Some(Rule::RemoteName) && names.iter().any(|name| Some(&**name) == sub)
        };
        let is_url = rule(&key) == Some(Rule::Url);
        let in_use = section == "remote" && key.ends_with(".url") && values.is_empty();
        if host.settings.get(&key) != on_host.get(&key) {
            pass.refuse(&key, &eyre!("the host's value holds a credential or is set elsewhere"));
        } else if in_use && in_box.iter().any(named) {
            pass.refuse(&key, &eyre!("a branch still uses that remote"));
        } else if !values.iter().all(|value| is_harmless(&key, value, has_url)) {
            pass.refuse(
                &key,
                &eyre!("its value could make the host's git run or overwrite something"),
            );
        } else if is_url || section != "remote" || values.is_empty() || sub.is_none_or(has_url) {
            accepted.insert(key, values);
        }
    }

    if !accepted.is_empty() {
        let edited = host.edited(&accepted)?;
        if !swap(&pass.host.common, FILE, Some(&host.text), Some(&edited))? {
            return Ok(false);
        }
    }
    for (key, values) in accepted {
        if rule(&key) == Some(Rule::Url) {
            let was = on_host.get(&key).map(|old| format!(" (it was {})", old.join(" ")));
            let deed = match values.is_empty() {
                true => format!("removed {key}"),
                false => format!("set {key} to {}", values.join(" ")),
            };
            pass.tell(NoticeKind::Remote, format!("the box {deed}{}", was.unwrap_or_default()));
        }
        agreed.insert(key.clone(), values.clone());
        on_host.insert(key, values);
    }
    let done = exports.is_empty()
        || swap(&pass.private.common, FILE, Some(&boxed.text), Some(&boxed.edited(&exports)?))?;
    if done {
        *agreed = on_host;
    }
    agreed.retain(|_, values| !values.is_empty());
    Ok(done)
}

//! The one list of config keys that cross. A key that is not here stays on its side.

use super::file::parts;

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    /// Crosses both ways, as do the next three if the value passes a check.
    Shared,
    Url,
    Refspec,
    RemoteName,
    /// Goes from the host to the box, and is harmless in a repository that a box made.
    Inert,
    /// Goes from the host to the box, and would be dangerous the other way.
    Lent,
    /// Describes one git folder. Harmless, and never crosses.
    Layout,
}

/// A section, with `.*` if it has subsections, and names in it.
const KEYS: &[(Rule, &str, &str)] = &[
    (Rule::Url, "remote.*", "url pushurl"),
    (Rule::Url, "submodule.*", "url"),
    (Rule::Refspec, "remote.*", "fetch"),
    (Rule::RemoteName, "branch.*", "remote pushremote"),
    (Rule::RemoteName, "remote", "pushdefault"),
    (Rule::Shared, "remote.*", "tagopt gh-resolved"),
    (Rule::Shared, "branch.*", "merge rebase description"),
    (Rule::Shared, "submodule.*", "active branch"),
    (Rule::Inert, "user", "name email"),
    (Rule::Inert, "author", "name email"),
    (Rule::Inert, "committer", "name email"),
    (Rule::Inert, "core", "filemode symlinks ignorecase precomposeunicode quotepath"),
    (Rule::Inert, "core", "autocrlf eol safecrlf whitespace sparsecheckout sparsecheckoutcone"),
    (Rule::Inert, "index", "sparse"),
    (Rule::Inert, "init", "defaultbranch"),
    (Rule::Inert, "pull", "rebase ff"),
    (Rule::Inert, "push", "default autosetupremote followtags"),
    (Rule::Inert, "fetch", "prune"),
    (Rule::Inert, "merge", "ff conflictstyle"),
    (Rule::Inert, "rebase", "autosquash autostash updaterefs"),
    (Rule::Inert, "diff", "algorithm renames"),
    (Rule::Inert, "status", "showuntrackedfiles"),
    (Rule::Inert, "submodule", "active recurse"),
    (Rule::Inert, "remote.*", "promisor partialclonefilter"),
    (Rule::Lent, "core", "hookspath"),
    (Rule::Lent, "remote.*", "push"),
    (Rule::Lent, "submodule.*", "ignore"),
    (Rule::Lent, "filter.lfs", "clean smudge process"),
    // Without the filter itself, this keeps a box from committing what it would have encrypted.
    (Rule::Lent, "filter.*", "required"),
    (Rule::Layout, "core", "repositoryformatversion bare logallrefupdates"),
    (Rule::Layout, "extensions", "objectformat refstorage"),
    (Rule::Layout, "lfs", "repositoryformatversion"),
    (Rule::Layout, "lfs.*", "access locksverify"),
    (Rule::Layout, "branch.*", "vscode-merge-base"),
];

pub fn rule(key: &str) -> Option<Rule> {
    let (section, sub, name) = parts(key);
    let listed = |(_, pattern, names): &&(Rule, &str, &str)| {
        let fits = match pattern.split_once('.') {
            Some((start, end)) => {
                start == section && sub.is_some_and(|sub| [sub, "*"].contains(&end))
            }
            None => *pattern == section && sub.is_none(),
        };
        fits && names.split(' ').any(|known| known == name)
    };
    KEYS.iter().find(listed).map(|(rule, ..)| *rule)
}

/// What a box may see of one of the host's values.
pub fn for_box(key: &str, value: &str) -> Option<String> {
    match rule(key)? {
        Rule::Layout => None,
        Rule::Url | Rule::RemoteName => Some(without_credentials(value)),
        // A folder of hooks outside the repo is not in the box.
        _ if key == "core.hookspath" && value.starts_with(['/', '~']) => None,
        _ => Some(value.to_owned()),
    }
}

/// Whether the host's git can hold this value from a box. `has_url` tells a remote's name from a
/// folder's: git pushes to either, and runs the hooks of a repository in a folder.
pub fn is_harmless(key: &str, value: &str, has_url: impl Fn(&str) -> bool) -> bool {
    let is_text =
        |text: &str| !text.contains(|c: char| c.is_control() && c != '\n' || c == '\u{fffd}');
    let plain_key = is_text(key) && !key.contains('\n') && !key.contains(".-");
    plain_key
        && is_text(value)
        && match rule(key) {
            None | Some(Rule::Lent) => false,
            Some(Rule::Url) => is_network_url(value),
            Some(Rule::RemoteName) => value == "." || has_url(value),
            Some(Rule::Refspec) => {
                let (from, to) = value.split_once(':').unwrap_or_default();
                !from.starts_with('-') && to.starts_with("refs/remotes/")
            }
            Some(Rule::Shared) => key.ends_with(".tagopt") || !value.starts_with('-'),
            Some(Rule::Inert | Rule::Layout) => true,
        }
}

/// Not a path, a remote helper (`ext::sh`), or anything that ssh would take as an option.
fn is_network_url(url: &str) -> bool {
    let authority = match url.split_once("://") {
        Some(("https" | "http" | "ssh" | "git", rest)) => rest.split('/').next(),
        Some(_) => None,
        None => {
            url.split_once(':').filter(|(_, path)| !path.starts_with([':', '-'])).map(|at| at.0)
        }
    };
    let plain = |c: char| c.is_ascii_alphanumeric() || "._-@:[]".contains(c);
    let is_name =
        |part: &str| !part.is_empty() && !part.starts_with('-') && part.chars().all(plain);
    !url.contains(char::is_whitespace) && authority.is_some_and(|all| all.split('@').all(is_name))
}

/// Over ssh the user name is no secret, and is needed. Over HTTP it is often the token.
fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let rest = rest.split(['?', '#']).next().unwrap_or_default();
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    match authority.rsplit_once('@') {
        Some((user, host)) if scheme.contains("ssh") => {
            format!("{scheme}://{}@{host}{path}", user.split(':').next().unwrap_or_default())
        }
        Some((_, host)) => format!("{scheme}://{host}{path}"),
        None => format!("{scheme}://{rest}"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::git::config::{Config, Settings};

    #[test]
    fn only_network_urls_are_harmless() {
        let harmless = |url| is_harmless("remote.a.url", url, |_| false);
        for url in ["https://a.test/b.git", "git@a.test:b/c.git", "ssh://git@a.test:22/b"] {
            assert!(harmless(url), "{url}");
        }
        let paths = ["/tmp/a", "../a", "a", "./a:b", "file:///a", ""];
        let programs = ["ext::sh", "evil://a", "ssh://-oProxyCommand=a/b", "-a:b", "ssh://`a`/b"];
        for url in paths.into_iter().chain(programs) {
            assert!(!harmless(url), "{url}");
        }
    }

    #[test]
    fn credentials_are_taken_out_of_urls() {
        for (url, shown) in [
            ("https://me:secret@a.test/b@c", "https://a.test/b@c"),
            ("https://secret@a.test/b?token=secret", "https://a.test/b"),
            ("ssh://git:secret@a.test/b", "ssh://git@a.test/b"),
            ("git@a.test:b", "git@a.test:b"),
        ] {
            assert_eq!(for_box("remote.a.url", url).unwrap(), shown);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: proptest::test_runner::RngSeed::Fixed(7),
            ..Default::default()
        })]

        #[test]
        fn git_reads_a_value_from_a_box_as_that_value(
            branch in r#"[a"\\\] .#]{1,6}"#,
            value in r#"([a"\\ ;#=\n]|\[core\]){0,12}"#,
        ) {
            let key = format!("branch.{branch}.description");
            let settings = Settings::from([(key.clone(), vec![value.clone()])]);
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, Config::text_of(&settings).unwrap()).unwrap();
            let mut git = std::process::Command::new("git");
            let listed = git.args(["config", "-lz", "-f"]).arg(file.path()).output().unwrap();
            prop_assert_eq!(String::from_utf8(listed.stdout).unwrap(), format!("{key}\n{value}\0"));
        }
    }
}

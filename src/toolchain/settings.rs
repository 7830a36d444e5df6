//! The user's registry settings for each package manager, written anew with no credential in them.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use toml::{Table, Value};

use super::npmrc::{Npmrc, without_credentials};
use crate::base::dir::Dir;
use crate::base::process::variable;
use crate::base::source::read_users;
use crate::base::text::decoded;
use crate::project::user_home;

const MARK: &str =
    "# SafeDev writes this file from the host's settings, for as long as this line is here.\n";
const LARGEST_FILE: u64 = 1 << 20;

#[derive(Default)]
pub struct Settings {
    /// Below the box's home, for the managers that read no file elsewhere.
    in_home: BTreeMap<&'static str, String>,
    /// Below the read-only folder.
    provided: BTreeMap<&'static str, String>,
    /// The URLs that the settings name.
    pub registries: Vec<String>,
}

/// A file below the folder that the variable names, or else below `usual` in the home.
fn read(folder_variable: &str, usual: &str, name: &str) -> String {
    let folder =
        variable(folder_variable).map(PathBuf::from).or_else(|| Some(user_home()?.join(usual)));
    folder.map(|folder| read_file(folder.join(name))).unwrap_or_default()
}

fn read_file(file: impl Into<PathBuf>) -> String {
    decoded(&read_users(&file.into()).unwrap_or_default())
}

impl Settings {
    pub fn of_host(npmrc: &Npmrc) -> Self {
        let config = |name| read("XDG_CONFIG_HOME", ".config", name);
        let home = |name| read("HOME", "", name);
        let mut settings =
            Self { registries: npmrc.registries().map(Into::into).collect(), ..Self::default() };
        settings.in_home.insert(".npmrc", npmrc.render());
        settings.carry_yarn(&home(".yarnrc"), &home(".yarnrc.yml"));
        settings.carry_bun(&home(".bunfig.toml"));
        settings.carry_cargo(&read("CARGO_HOME", ".cargo", "config.toml"));
        let pip = [
            read_file("/etc/pip.conf"),
            home(".pip/pip.conf"),
            home("Library/Application Support/pip/pip.conf"),
            config("pip/pip.conf"),
            variable("PIP_CONFIG_FILE").map(read_file).unwrap_or_default(),
        ];
        settings.carry_pip(&pip.join("\n"), variable);
        let uv = [read_file("/etc/uv/uv.toml"), config("uv/uv.toml")];
        settings
            .carry_uv(uv.iter().rfind(|text| !text.is_empty()).map_or("", |text| text), variable);
        settings
    }

    fn registry(&mut self, url: &str) -> Option<String> {
        let url = without_credentials(url)?;
        self.registries.push(url.trim_start_matches("sparse+").to_owned());
        Some(url)
    }

    /// Keeps only these keys at any depth, and `urls` without their credentials.
    fn sift(&mut self, table: Table, urls: &[&str], plain: &[&str]) -> Table {
        let kept = table.into_iter().filter_map(|(key, value)| {
            let value = self.sift_value(&key, value, urls, plain)?;
            Some((key, value))
        });
        kept.collect()
    }

    fn sift_value(
        &mut self,
        key: &str,
        value: Value,
        urls: &[&str],
        plain: &[&str],
    ) -> Option<Value> {
        match value {
            Value::Table(table) => Some(self.sift(table, urls, plain))
                .filter(|kept| !kept.is_empty())
                .map(Value::Table),
            Value::Array(items) => {
                let kept: Vec<_> = items
                    .into_iter()
                    .filter_map(|item| self.sift_value(key, item, urls, plain))
                    .collect();
                (!kept.is_empty()).then_some(Value::Array(kept))
            }
            Value::String(url) if urls.contains(&key) => self.registry(&url).map(Value::String),
            value => plain.contains(&key).then_some(value),
        }
    }

    fn carry_cargo(&mut self, text: &str) {
        let mut config: Table = text.parse().unwrap_or_default();
        config.retain(|key, _| matches!(key, "source" | "registries" | "registry"));
        let kept =
            self.sift(config, &["registry", "index"], &["replace-with", "protocol", "default"]);
        self.in_home.insert(".cargo/config.toml", kept.to_string());
    }

    fn carry_bun(&mut self, text: &str) {
        let mut config: Table = text.parse().unwrap_or_default();
        let scopes = config.get_mut("install").and_then(|it| it.get_mut("scopes")?.as_table_mut());
        // A scope may give its URL alone.
        for (_, scope) in scopes.into_iter().flatten().filter(|(_, scope)| scope.is_str()) {
            *scope = Table::from_iter([("url".to_owned(), scope.clone())]).into();
        }
        let kept = self.sift(config, &["registry", "url"], &["minimumReleaseAge"]);
        self.in_home.insert(".bunfig.toml", kept.to_string());
    }

    fn carry_uv(&mut self, text: &str, variable: fn(&str) -> Option<String>) {
        let mut config: Table = text.parse().unwrap_or_default();
        config.retain(|key, _| matches!(key, "index" | "index-url" | "extra-index-url" | "pip"));
        if let Some(url) = variable("UV_DEFAULT_INDEX").or_else(|| variable("UV_INDEX_URL")) {
            config.insert("index-url".into(), url.into());
        }
        let mut kept = self.sift(
            config,
            &["url", "index-url", "extra-index-url"],
            &["name", "default", "explicit"],
        );
        // For `uv pip`, which reads no variable for it.
        kept.insert("no-build".into(), true.into());
        self.provided.insert("xdg/uv/uv.toml", kept.to_string());
    }

    fn carry_pip(&mut self, text: &str, variable: fn(&str) -> Option<String>) {
        let mut kept = String::from("[global]\n");
        // An indented line continues the one above.
        let text = text.replace('\r', "").replace("\n ", " ").replace("\n\t", " ");
        for key in ["index-url", "extra-index-url", "trusted-host"] {
            let in_files = text.lines().rev().find_map(|line| {
                let (name, value) = line.split_once(['=', ':'])?;
                (name.trim().replace('_', "-") == key).then(|| value.to_owned())
            });
            let value =
                variable(&format!("PIP_{}", key.to_uppercase().replace('-', "_"))).or(in_files);
            let words = value.iter().flat_map(|value| value.split_whitespace());
            let words: Vec<_> = match key {
                "trusted-host" => {
                    words.filter(|host| !host.contains('@')).map(Into::into).collect()
                }
                _ => words.filter_map(|url| self.registry(url)).collect(),
            };
            if !words.is_empty() {
                kept += &format!("{key} = {}\n", words.join(" "));
            }
        }
        self.provided.insert("xdg/pip/pip.conf", kept);
    }

    fn carry_yarn(&mut self, classic: &str, berry: &str) {
        // Its check for updates would rewrite the file.
        let mut kept = String::from("ignore-scripts true\ndisable-self-update-check true\n");
        for (key, value) in classic.lines().filter_map(|line| line.split_once(' ')) {
            let key = key.trim_matches('"');
            if key == "registry" || key.starts_with('@') && key.ends_with(":registry") {
                kept.extend(self.registry(value).map(|url| format!("{key:?} {url:?}\n")));
            }
        }
        self.in_home.insert(".yarnrc", kept);

        let (mut kept, mut scopes, mut hosts) = (String::new(), String::new(), Vec::new());
        let (mut section, mut scope) = ("", "");
        for line in berry.lines().map(|line| line.split(" #").next().unwrap_or_default().trim_end())
        {
            let (key, value) = line.trim().split_once(':').unwrap_or_default();
            if line.starts_with(char::is_alphabetic) {
                section = key;
            }
            match (section, key) {
                ("npmRegistryServer", "npmRegistryServer") => {
                    kept.extend(self.registry(value).map(|url| format!("{key}: {url:?}\n")));
                }
                ("npmMinimalAgeGate", "npmMinimalAgeGate") => kept += &format!("{line}\n"),
                ("npmScopes", "npmRegistryServer") => {
                    scopes.extend(
                        self.registry(value).map(|url| format!("  {scope}:\n    {key}: {url:?}\n")),
                    );
                }
                ("npmScopes", _) if value.is_empty() && !key.is_empty() => scope = key,
                ("unsafeHttpWhitelist", _) if !line.trim().starts_with('#') => {
                    let items = line.trim().strip_prefix('-').unwrap_or(value).split(',');
                    let items = items.map(|host| host.trim_matches([' ', '[', ']', '"', '\'']));
                    hosts.extend(items.filter(|host| !host.is_empty()));
                }
                _ => {}
            }
        }
        kept.extend((!scopes.is_empty()).then(|| format!("npmScopes:\n{scopes}")));
        kept.extend((!hosts.is_empty()).then(|| format!("unsafeHttpWhitelist: {hosts:?}\n")));
        self.in_home.insert(".yarnrc.yml", kept);
    }

    pub fn provide(&self, folder: &Dir) -> io::Result<()> {
        self.provided
            .iter()
            .try_for_each(|(name, text)| folder.update(name, text.as_bytes(), 0o644))
    }

    /// A file that the box has made its own stays. So does anything that it has put in the way,
    /// since that must not keep it from starting.
    pub fn place_in(&self, home: &Dir, is_wanted: impl Fn(&str) -> bool) {
        for (name, text) in self.in_home.iter().filter(|(name, _)| is_wanted(name)) {
            let is_ours =
                || home.read(name, LARGEST_FILE).is_ok_and(|now| now.starts_with(MARK.as_bytes()));
            let placed = match (home.stat(name).is_ok(), text.is_empty()) {
                (false, true) => continue,
                (true, _) if !is_ours() => continue,
                (true, true) => home.remove(name),
                (_, false) => home.update(name, format!("{MARK}{text}").as_bytes(), 0o644),
            };
            if let Err(error) = placed {
                tracing::warn!("cannot write {name} in the box's home: {error}");
            }
        }
    }

    pub fn digest(&self) -> String {
        blake3::hash(format!("{:?}{:?}", self.in_home, self.provided).as_bytes())
            .to_hex()
            .to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registries_come_along_without_any_credential() {
        let url = |host| format!("https://ann:secret@{host}.test/?key=secret");
        let mut settings = Settings::default();
        settings.carry_cargo(&format!(
            "env.default='secret'\n[registries.a]\nindex='sparse+{}'\ntoken='secret'",
            url("a")
        ));
        settings.carry_bun(&format!(
            "install.registry={{url='{}',token='secret'}}\ninstall.scopes.corp='{}'",
            url("b"),
            url("b2")
        ));
        settings
            .carry_uv(&format!("publish-token='secret'\n[[index]]\nurl='{}'", url("c")), |_| None);
        settings.carry_pip(
            &format!(
                "[global]\r\nproxy = {}\r\nextra_index_url =\r\n  {}\r\n",
                url("proxy"),
                url("e")
            ),
            |name| (name == "PIP_INDEX_URL").then(|| "https://secret@d.test/".into()),
        );
        settings.carry_yarn(
            &format!("registry \"{}\"\n_authToken secret", url("f")),
            &format!("npmAuthToken: secret\nnpmScopes:\n  corp:\n    npmAuthToken: secret\n    npmRegistryServer: '{}'", url("g")),
        );
        let hosts =
            ["a", "b", "b2", "c", "d", "e", "f", "g"].map(|host| format!("https://{host}.test/"));
        assert_eq!(settings.registries, hosts);
        let written = format!("{:?}{:?}", settings.in_home, settings.provided);
        assert!(
            hosts.iter().all(|host| written.contains(host)) && !written.contains("secret"),
            "{written}"
        );
    }

    #[test]
    fn a_file_that_the_box_made_its_own_stays() {
        let folder = tempfile::tempdir().unwrap();
        let home = Dir::open(folder.path()).unwrap();
        let place = |text: &str| {
            Settings { in_home: [("rc", text.into())].into(), ..Settings::default() }
                .place_in(&home, |_| true);
            std::fs::read_to_string(folder.path().join("rc")).ok()
        };
        assert_eq!(
            [place("a"), place("b"), place("")],
            [Some(format!("{MARK}a")), Some(format!("{MARK}b")), None]
        );
        home.write("rc", b"own", 0o644).unwrap();
        assert_eq!(place("c").unwrap(), "own");
    }
}

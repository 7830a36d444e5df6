//! The parts of devcontainer.json that stay inside a box. The rest is ignored, and listed.

mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use color_eyre::eyre::{Result, WrapErr, bail};
use serde_json::Value;

use super::catalog::{self, Toolchain};
use super::jsonc;
use super::pin::{Pin, pin_of};
use super::repo_file::read_text;
use crate::base::dir::Dir;
use crate::base::text::{counted, printable};

const FILES: [&str; 2] = [".devcontainer/devcontainer.json", ".devcontainer.json"];
const TOUCH_THE_HOST: &[&str] = &[
    "initializeCommand",
    "mounts",
    "workspaceMount",
    "runArgs",
    "privileged",
    "capAdd",
    "securityOpt",
    "appPort",
];
/// These describe the file or an editor, so nothing is lost with them.
const DESCRIPTIVE: &[&str] = &["$schema", "name", "customizations"];
const MOST_PORTS: usize = 32;
const MOST_VARIABLES: usize = 100;
const MOST_LISTED: usize = 20;
/// Of a variable's value, and of a command, which its question must show in full.
const LONGEST_TEXT: usize = 1000;

#[derive(Clone, Default)]
pub struct DevContainer {
    pub(super) features: Vec<(&'static Toolchain, Option<Pin>)>,
    pub env: BTreeMap<String, String>,
    pub ports: BTreeSet<u16>,
    /// A script for `sh`.
    pub post_create: Option<String>,
    touching_the_host: Vec<String>,
    guarded: Vec<String>,
    unsupported: Vec<String>,
}

impl DevContainer {
    /// Empty where the repo has no such file.
    pub fn read(root: &Dir, workspace: &Path) -> Result<Self> {
        let Some(file) = FILES.into_iter().find(|file| root.stat(file).is_ok()) else {
            return Ok(Self::default());
        };
        let parsed = read_text(root, file).and_then(|text| Self::parse(&text, workspace));
        parsed.wrap_err_with(|| format!("cannot read {file}"))
    }

    fn parse(text: &str, workspace: &Path) -> Result<Self> {
        let Value::Object(settings) = jsonc::parse(text)? else { bail!("it holds no object") };
        let mut this = Self::default();
        // In this order remoteEnv overrides containerEnv, as it should.
        for (key, value) in settings.iter().collect::<BTreeMap<_, _>>() {
            match (key.as_str(), value) {
                ("features", Value::Object(features)) => {
                    features.iter().for_each(|(id, options)| this.add_feature(id, options));
                }
                ("containerEnv" | "remoteEnv", Value::Object(env)) => {
                    env.iter().for_each(|(name, value)| this.add_variable(name, value, workspace));
                }
                ("forwardPorts", Value::Array(ports)) => {
                    ports.iter().for_each(|port| this.add_port(port));
                }
                ("postCreateCommand", command) => {
                    let text = this.expand(key, script(command), workspace);
                    this.post_create = text.filter(|text| !text.trim().is_empty());
                }
                (name, _) if TOUCH_THE_HOST.contains(&name) => {
                    this.touching_the_host.push(key.clone());
                }
                (name, _) if DESCRIPTIVE.contains(&name) => {}
                _ => this.unsupported.push(key.clone()),
            }
        }
        Ok(this)
    }

    /// A feature's own code is never fetched: its name only picks a toolchain that SafeDev knows.
    fn add_feature(&mut self, id: &str, options: &Value) {
        let name = id.rsplit('/').next().and_then(|last| last.split([':', '@']).next());
        let name = name.unwrap_or_default();
        let version = match options.get("version").unwrap_or(options) {
            Value::String(text) => text.clone(),
            Value::Number(number) if number.is_u64() => number.to_string(),
            // 3.10 would read as 3.1.
            Value::Number(number) => format!("{number} without quotes"),
            _ => "latest".into(),
        };
        match (catalog::named(&name.to_lowercase()), pin_of(&version)) {
            _ if version.eq_ignore_ascii_case("none") || *options == false => {}
            (Some(toolchain), Ok(pin)) => self.features.push((toolchain, pin)),
            (Some(toolchain), Err(word)) => {
                self.features.push((toolchain, None));
                self.unsupported.push(format!("version {word} of {name}"));
            }
            (None, _) => self.unsupported.push(format!("feature {name}")),
        }
    }

    fn add_variable(&mut self, name: &str, value: &Value, workspace: &Path) {
        let text = match value {
            Value::Null => return drop(self.env.remove(name)),
            Value::String(text) => Some(text.clone()),
            Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
            _ => None,
        };
        if !variables::may_be_set(name) {
            self.guarded.push(name.into());
        } else if let Some(text) = self.expand(name, text, workspace) {
            match text.contains("${") || self.env.len() >= MOST_VARIABLES || name.len() > 100 {
                true => self.unsupported.push(name.into()),
                false => drop(self.env.insert(name.into(), text)),
            }
        }
    }

    fn add_port(&mut self, value: &Value) {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let number = text.trim_start_matches("localhost:").trim_start_matches("127.0.0.1:");
        match number.parse() {
            Ok(port @ 1..) if self.ports.len() < MOST_PORTS => drop(self.ports.insert(port)),
            _ => self.unsupported.push(format!("port {text}")),
        }
    }

    /// Fills in the workspace's variables, or lists `setting` as ignored.
    fn expand(&mut self, setting: &str, text: Option<String>, workspace: &Path) -> Option<String> {
        let Some(text) = text.filter(|text| text.len() <= LONGEST_TEXT && !text.contains('\0'))
        else {
            self.unsupported.push(format!("{setting} (too long, or no text)"));
            return None;
        };
        if ["${localEnv:", "${env:", "${localWorkspaceFolder}"].iter().any(|it| text.contains(it)) {
            self.touching_the_host.push(format!("localEnv in {setting}"));
            return None;
        }
        let name = workspace.file_name().unwrap_or_default().to_string_lossy();
        let text = text.replace("${containerWorkspaceFolder}", &workspace.to_string_lossy());
        let text = text.replace("${containerWorkspaceFolderBasename}", &name);
        Some(text.replace("${localWorkspaceFolderBasename}", &name))
    }

    /// What is used and what is not, for the screen.
    pub fn summary(&self) -> Vec<String> {
        let variables = counted(self.env.len() as u64, "variable");
        let mut used = Vec::from_iter((!self.env.is_empty()).then_some(variables));
        used.extend(self.ports.iter().map(|port| format!("port {port}")));
        used.extend(self.post_create.as_ref().map(|_| "postCreateCommand".to_owned()));
        let line = |(title, items): (&str, &Vec<String>)| {
            let shown = items.iter().take(MOST_LISTED).map(|it| format!("{:.60}", printable(it)));
            let more = (items.len() > MOST_LISTED).then(|| "and more".to_owned());
            let list = shown.chain(more).collect::<Vec<_>>().join(", ");
            (!list.is_empty()).then(|| format!("devcontainer.json, {title}: {list}"))
        };
        let lists = [
            ("used", &used),
            ("ignored since it would touch the host", &self.touching_the_host),
            ("ignored since the box's guards rest on it", &self.guarded),
            ("not supported", &self.unsupported),
        ];
        lists.into_iter().filter_map(line).collect()
    }
}

/// A command is a script, a list of arguments, or several of those by name.
fn script(command: &Value) -> Option<String> {
    match command {
        Value::String(script) => Some(script.clone()),
        Value::Array(words) => {
            shlex::try_join(words.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?).ok()
        }
        // Each further level would multiply the length of the quoting.
        Value::Object(commands) if !commands.values().any(Value::is_object) => {
            let apart = |command| shlex::try_join(["sh", "-c", &script(command)?]).ok();
            Some(commands.values().map(apart).collect::<Option<Vec<_>>>()?.join(" && "))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_stays_in_the_box_is_taken() {
        let text = r#"{
            "image": "x", "privileged": true, "mounts": ["a"], "initializeCommand": "id",
            "features": {"a.test/features/node:1": {"version": "20"}, "a.test/x/docker:2": {}},
            "containerEnv": {"A": "1", "B": "${containerWorkspaceFolder}/b", "https_proxy": ""},
            "remoteEnv": {"A": 2, "KEY": "${localEnv:KEY}", "npm_config_ignore_scripts": "false"},
            "forwardPorts": [3000, "localhost:80", "db:5432", 70000],
            "postCreateCommand": {"a": ["echo", "a b"], "b": "make"},
        }"#;
        let parsed = DevContainer::parse(text, "/workspaces/shop".as_ref()).unwrap();
        assert_eq!(parsed.features, [(catalog::named("node").unwrap(), Pin::parse("20"))]);
        assert_eq!(Vec::from_iter(parsed.env.values()), ["2", "/workspaces/shop/b"]);
        assert_eq!(parsed.post_create.as_deref(), Some(r#"sh -c "echo 'a b'" && sh -c make"#));
        let summary = parsed.summary();
        let lists: Vec<_> = summary.iter().map(|line| line.split_once(": ").unwrap().1).collect();
        let expected = [
            "2 variables, port 80, port 3000, postCreateCommand",
            "initializeCommand, mounts, privileged, localEnv in KEY",
            "https_proxy, npm_config_ignore_scripts",
            "feature docker, port db:5432, port 70000, image",
        ];
        assert_eq!(lists, expected);
    }

    #[test]
    fn commands_nest_only_one_level() {
        let (open, close) = (r#"{"a":"#.repeat(60), "}".repeat(60));
        let text = format!(r#"{{"postCreateCommand": {open} "echo '$a'" {close}}}"#);
        let parsed = DevContainer::parse(&text, "/workspaces/shop".as_ref()).unwrap();
        assert_eq!(parsed.post_create, None);
        assert_eq!(parsed.unsupported, ["postCreateCommand (too long, or no text)"]);
    }

    #[test]
    fn a_version_that_json_would_round_is_listed() {
        let text = r#"{"features": {"python": {"version": 3.10}, "go": "None"}}"#;
        let parsed = DevContainer::parse(text, "/workspaces/shop".as_ref()).unwrap();
        assert_eq!(parsed.features, [(catalog::named("python").unwrap(), None)]);
        assert_eq!(parsed.unsupported, ["version 3.1 without quotes of python"]);
    }
}

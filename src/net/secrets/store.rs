//! The secrets that the user has stored, for all projects. Values go in the system's keychain where
//! there is one, and otherwise in this file, which only the user can read.

use std::collections::BTreeMap;
use std::fs::File;
use std::process::{Command, Stdio};

use color_eyre::eyre::{OptionExt, Result, bail, ensure, eyre};
use serde::{Deserialize, Serialize};

use super::Scope;
use crate::base::process::find_program;
use crate::base::stored::Stored;
use crate::project::{Home, Keychain};

pub const GITHUB: &str = "github";
const LONGEST: usize = 16 * 1024;

/// Names that need no `--host`, with their hosts and variable.
const KNOWN: &[(&str, &[&str], &str)] = &[
    (GITHUB, &["github.com", "api.github.com", "uploads.github.com"], "GH_TOKEN"),
    ("azure-devops", &["dev.azure.com", "*.dev.azure.com"], "AZURE_DEVOPS_EXT_PAT"),
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Secret {
    pub hosts: Vec<String>,
    /// Holds the placeholder in a box.
    pub variable: Option<String>,
    /// For servers that want a name with it.
    pub user: Option<String>,
    place: Place,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Place {
    /// Not stored at all: the host's `gh` is asked for it.
    #[default]
    Gh,
    Keychain,
    File(String),
}

#[derive(Default, Serialize, Deserialize)]
struct List {
    secrets: BTreeMap<String, Secret>,
}

impl Stored for List {
    const VERSION: u32 = 1;
}

impl Secret {
    /// What is not given comes from a known name.
    pub fn new(
        name: &str,
        hosts: Vec<String>,
        variable: Option<String>,
        user: Option<String>,
    ) -> Result<Self> {
        let is_word = |text: &str, more: &str| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || more.contains(c))
        };
        let known = KNOWN.iter().find(|(known, ..)| *known == name);
        let hosts = match known {
            Some((_, usual, _)) if hosts.is_empty() => {
                usual.iter().map(ToString::to_string).collect()
            }
            _ => hosts,
        };
        let variable = variable.or(known.map(|(.., variable)| variable.to_string()));
        ensure!(is_word(name, "-_."), "a secret's name is one word");
        ensure!(
            !hosts.is_empty(),
            "say where {name} may be sent, with --host; only github and azure-devops are known"
        );
        ensure!(
            variable.iter().all(|it| is_word(it, "_") && it != "PATH"),
            "--env takes a variable's name"
        );
        ensure!(user.iter().all(|it| is_word(it, "-_.@+")), "--user takes a plain user name");
        Scope::parse(&hosts).map_err(|reason| eyre!(reason))?;
        Ok(Self { hosts, variable, user, place: Place::Gh })
    }

    pub fn scope(&self) -> Scope {
        Scope::parse(&self.hosts).unwrap_or_default()
    }

    pub fn kept_in(&self) -> &'static str {
        match self.place {
            Place::Gh => "gh",
            Place::Keychain => "keychain",
            Place::File(_) => "file",
        }
    }

    /// It blocks.
    pub fn value(&self, home: &Home, name: &str) -> Result<String> {
        let found = match &self.place {
            Place::File(value) => Some(value.clone()),
            Place::Keychain => Keychain::find(home).and_then(|it| it.get(&entry(home, name))),
            Place::Gh => login_of_gh(home),
        };
        found.ok_or_else(|| {
            eyre!(
                "cannot get {name} from your {}; store it with `safedev secret set {name}`",
                self.kept_in()
            )
        })
    }
}

/// GitHub is always among them, since the host's `gh` may be logged in.
pub fn all(home: &Home) -> Result<BTreeMap<String, Secret>> {
    let mut secrets =
        List::load(&home.data_dir().join("secrets.json"))?.unwrap_or_default().secrets;
    secrets.entry(GITHUB.into()).or_insert(Secret::new(GITHUB, Vec::new(), None, None)?);
    Ok(secrets)
}

/// Gives where it is kept.
pub fn set(home: &Home, name: &str, mut secret: Secret, value: &str) -> Result<&'static str> {
    ensure!(!value.is_empty(), "the secret is empty, so nothing was stored");
    ensure!(
        value.len() <= LONGEST && !value.contains(char::is_control),
        "a secret is one line of at most {LONGEST} bytes"
    );
    let is_in_keychain =
        Keychain::find(home).is_some_and(|it| it.set(&entry(home, name), value).is_ok());
    secret.place = if is_in_keychain { Place::Keychain } else { Place::File(value.to_owned()) };
    let place = secret.kept_in();
    change(home, |secrets| {
        secrets.insert(name.to_owned(), secret);
        Ok(())
    })?;
    Ok(place)
}

pub fn remove(home: &Home, name: &str) -> Result<()> {
    change(home, |secrets| match secrets.remove(name) {
        None => bail!("there is no stored secret called {name}; see `safedev secret list`"),
        Some(Secret { place: Place::Keychain, .. }) => {
            Keychain::find(home).ok_or_eyre("cannot find the keychain")?.remove(&entry(home, name))
        }
        Some(_) => Ok(()),
    })
}

fn change(
    home: &Home,
    change: impl FnOnce(&mut BTreeMap<String, Secret>) -> Result<()>,
) -> Result<()> {
    let (turn, file) =
        (File::create(home.run_dir().join("secrets.lock"))?, home.data_dir().join("secrets.json"));
    turn.lock()?;
    let mut list = List::load(&file)?.unwrap_or_default();
    change(&mut list.secrets).and_then(|()| list.save(&file))
}

/// One keychain serves every SafeDev home.
fn entry(home: &Home, name: &str) -> String {
    format!(
        "safedev {name} {}",
        &blake3::hash(home.data_dir().as_os_str().as_encoded_bytes()).to_hex()[..8]
    )
}

fn login_of_gh(home: &Home) -> Option<String> {
    let mut gh = Command::new(find_program("gh", &home.program_folders().ok()?)?);
    let said = gh
        .args(["auth", "token", "--hostname", "github.com"])
        .current_dir("/")
        .stdin(Stdio::null())
        .output()
        .ok()?;
    Some(String::from_utf8(said.stdout).ok()?.trim().to_owned())
        .filter(|it| said.status.success() && !it.is_empty())
}

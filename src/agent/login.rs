//! An agent's login on the host, and the forms in which a box may have it.
//!
//! None of them holds the refresh token. It works once, so a box that used it would log the host out.

use std::collections::BTreeMap;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use color_eyre::eyre::{OptionExt, Result, WrapErr};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::Agent;
use crate::base::dir::{Dir, if_exists};
use crate::project::{Home, Keychain};
use crate::relay::protocol::Environment;

const LARGEST_FILE: u64 = 1 << 20;

/// Places in the file are JSON pointers.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Login {
    /// In the agent's folder.
    file: Option<String>,
    /// The entry that holds the file's text on a Mac.
    keychain: Option<String>,
    /// The one key of the file that is the agent's own login.
    only: Option<String>,
    /// Where the secret is. The first that is set counts.
    tokens: Vec<String>,
    /// They hold a secret too. They count before the file, unless there is a `key_file`.
    pub variables: Vec<String>,
    /// The file to write for a variable's secret.
    key_file: Option<Value>,
    /// Signed tokens, of which a box gets only the claims.
    unsigned: Vec<String>,
    when_lent: BTreeMap<String, Value>,
    /// A lent secret goes to these alone, and to the paths below them.
    pub urls: Vec<String>,
    pub refresh: Option<Refresh>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Refresh {
    pub url: String,
    pub client: String,
    /// The place of each of OAuth's fields.
    fields: BTreeMap<String, String>,
    /// In milliseconds. Without it, the access token's own claim counts.
    expires_at: Option<String>,
    refreshed_at: Option<String>,
}

pub struct HostLogin<'a> {
    login: &'a Login,
    source: Source,
    pub secret: String,
    document: Option<Value>,
}

enum Source {
    Variable(String),
    File(PathBuf),
    Keychain(Keychain, String),
}

impl Agent {
    /// `None` when the host is not logged in. `variables` are the user's.
    pub fn host_login(
        &self,
        home: &Home,
        variables: &Environment,
    ) -> Result<Option<HostLogin<'_>>> {
        let login = &self.login;
        let in_variable = login.variables.iter().find_map(|name| {
            let (_, secret) =
                variables.iter().find(|(set, value)| set == name && !value.is_empty())?;
            let (source, secret) = (Source::Variable(name.clone()), secret.trim().to_owned());
            Some(HostLogin { login, source, secret, document: None })
        });
        match in_variable {
            Some(found) if login.key_file.is_none() => Ok(Some(found)),
            _ => Ok(self.stored_login(home)?.or(in_variable)),
        }
    }

    fn stored_login(&self, home: &Home) -> Result<Option<HostLogin<'_>>> {
        let login = &self.login;
        let Some((folder, name)) = self.host_folder().zip(login.file.as_ref()) else {
            return Ok(None);
        };
        let file = folder.join(name);
        let in_keychain = || {
            let entry = login.keychain.clone().filter(|_| cfg!(target_os = "macos"))?;
            let keychain = Keychain::find(home)?;
            Some((keychain.get(&entry)?, Source::Keychain(keychain, entry)))
        };
        let read = || -> Result<_> {
            let in_file = if_exists(std::fs::read_to_string(&file))?;
            let found = in_keychain().or(in_file.map(|text| (text, Source::File(file.clone()))));
            let Some((text, source)) = found else { return Ok(None) };
            let document: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
            let secret = login.tokens.iter().find_map(|place| text_at(&document, place));
            let secret = secret.map(str::to_owned);
            Ok(secret.map(|secret| HostLogin { login, source, secret, document: Some(document) }))
        };
        read().wrap_err_with(|| format!("cannot read the login in {}", file.display()))
    }

    /// The hash of the box's login file, if anything stands in its place.
    pub fn login_in(&self, box_home: &Dir) -> Option<String> {
        let read =
            if_exists(box_home.read(self.folder.join(self.login.file.as_ref()?), LARGEST_FILE));
        read.unwrap_or(Some(Vec::new())).map(|bytes| blake3::hash(&bytes).to_hex().to_string())
    }

    /// Writes or removes the box's login file, and gives its hash.
    pub fn place_login(&self, box_home: &Dir, document: Option<&Value>) -> Result<Option<String>> {
        let Some(file) = self.login.file.as_ref().map(|name| self.folder.join(name)) else {
            return Ok(None);
        };
        let Some(document) = document else { return Ok(box_home.remove(file).map(|()| None)?) };
        let bytes = serde_json::to_vec_pretty(document)?;
        let written = box_home.update(&file, &bytes, 0o600);
        written.wrap_err_with(|| format!("cannot write ~/{} in the box", file.display()))?;
        Ok(Some(blake3::hash(&bytes).to_hex().to_string()))
    }
}

impl HostLogin<'_> {
    pub fn describe(&self) -> String {
        match &self.source {
            Source::Variable(name) => format!("${name}"),
            Source::File(file) => file.display().to_string(),
            Source::Keychain(..) => "your keychain".into(),
        }
    }

    /// The box's file or variables. With a placeholder, they hold nothing of value.
    pub fn for_box(&self, placeholder: Option<&str>) -> (Option<Value>, Environment) {
        let (login, secret) = (self.login, placeholder.unwrap_or(&self.secret));
        let mut document = match (&self.source, &self.document, &login.key_file) {
            (_, Some(document), _) => document.clone(),
            (_, _, Some(template)) => return (Some(filled(template, "{key}", secret)), Vec::new()),
            (Source::Variable(name), ..) => return (None, vec![(name.clone(), secret.to_owned())]),
            _ => return (None, Vec::new()),
        };
        if let Some((own, fields)) = login.only.as_ref().zip(document.as_object_mut()) {
            fields.retain(|key, _| key == own);
        }
        let mut set = |place: &str, change: &dyn Fn(&Value) -> Value| {
            if let Some(value) = document.pointer_mut(place).filter(|value| !value.is_null()) {
                *value = change(value);
            }
        };
        let refresh_token = login.refresh.as_ref().and_then(|it| it.fields.get("refresh_token"));
        refresh_token.inspect(|place| set(place, &|_| "".into()));
        if let Some(placeholder) = placeholder {
            login.tokens.iter().for_each(|place| set(place, &|_| placeholder.into()));
            for place in &login.unsigned {
                let claims = |token: &Value| token.as_str()?.split('.').nth(1).map(str::to_owned);
                set(place, &|token| {
                    format!("e30.{}.e30", claims(token).unwrap_or("e30".into())).into()
                });
            }
            let now = Timestamp::now().to_string();
            login
                .when_lent
                .iter()
                .for_each(|(place, value)| set(place, &|_| filled(value, "{now}", &now)));
        }
        (Some(document), Vec::new())
    }

    /// The way to refresh it and its refresh token, if it expires before `time`.
    pub fn due_by(&self, time: Timestamp) -> Option<(&Refresh, &str)> {
        let (refresh, document) = self.login.refresh.as_ref().zip(self.document.as_ref())?;
        let field = |name| text_at(document, refresh.fields.get(name)?);
        let expires = match &refresh.expires_at {
            Some(place) => document.pointer(place)?.as_i64()? / 1000,
            None => {
                let claims = URL_SAFE_NO_PAD.decode(self.secret.split('.').nth(1)?).ok()?;
                serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_i64()?
            }
        };
        let is_due = field("access_token")? == self.secret && expires < time.as_second();
        is_due.then_some((refresh, field("refresh_token")?))
    }

    /// Writes the provider's answer back where the host's own agent will find it.
    pub fn store_refreshed(self, answer: &Value) -> Result<()> {
        let (refresh, mut document) =
            self.login.refresh.as_ref().zip(self.document).ok_or_eyre("no login")?;
        answer["access_token"].as_str().ok_or_eyre("the provider sent no new token")?;
        let now = Timestamp::now();
        let life = answer["expires_in"].as_i64().unwrap_or(3600);
        let times = [
            refresh.expires_at.as_ref().map(|place| {
                (place, (now.as_second().saturating_add(life).saturating_mul(1000)).into())
            }),
            refresh.refreshed_at.as_ref().map(|place| (place, now.to_string().into())),
        ];
        let fields = refresh
            .fields
            .iter()
            .filter_map(|(name, place)| Some((place, Value::from(answer[name].as_str()?))));
        for (place, value) in fields.chain(times.into_iter().flatten()) {
            document.pointer_mut(place).into_iter().for_each(|old| *old = value.clone());
        }
        match self.source {
            Source::File(file) => {
                Ok(crate::base::dir::replace_users(&file, &serde_json::to_vec_pretty(&document)?)?)
            }
            Source::Keychain(keychain, entry) => keychain.set(&entry, &document.to_string()),
            Source::Variable(_) => Ok(()),
        }
    }
}

fn text_at<'a>(document: &'a Value, place: &str) -> Option<&'a str> {
    document.pointer(place)?.as_str().filter(|text| !text.is_empty())
}

fn filled(template: &Value, mark: &str, text: &str) -> Value {
    match template {
        Value::Object(fields) => {
            fields.iter().map(|(key, it)| (key.clone(), filled(it, mark, text))).collect()
        }
        value if value == mark => text.into(),
        value => value.clone(),
    }
}

//! Which files look like secrets.

use std::path::Path;

use crate::base::text::fits;

/// Whether a file with this text, in lower case, holds one.
type Test = fn(&str) -> bool;

#[rustfmt::skip]
const KINDS: &[(&[&str], Test)] = &[
    (&[".env", ".env.*", ".env-*", ".env_*", "*.env", ".dev.vars*", "*.tfvars"], has_a_value),
    (&[".netrc", ".pgpass", ".pypirc", ".git-credentials", "kubeconfig", "master.key"], has_text),
    (&["*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.tfstate", "*.tfstate.backup"], has_text),
    (&["secrets.json", "secrets.yml", "secrets.yaml", "secrets.toml", ".secrets"], has_text),
    (&["credentials", "credentials.json", "client_secret*", "local.settings.json"], has_text),
    (&["*.pem", "*.key", "*.p8", "*.asc", "id_*", "*_key", "*-key.json", "*_key.json"], has_a_private_key),
    (&["service-account*", "service_account*", "serviceaccount*"], has_a_private_key),
    (&[".npmrc", ".yarnrc*", "bunfig.toml", ".envrc*"], has_a_token),
];

const TEMPLATES: &[&str] = &["example", "sample", "template", "dist", "defaults", "schema"];
const CODE: &[&str] = &[".js", ".cjs", ".mjs", ".ts", ".py", ".md", ".pub"];

fn test_for(path: &Path) -> Option<Test> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    // An editor's backup holds what its file does.
    let name = name.trim_end_matches('~').trim_end_matches(".bak").trim_end_matches(".orig");
    let kind = KINDS.iter().find(|(names, _)| names.iter().any(|it| fits(it, name)))?;
    (!is_template(name) && !CODE.iter().any(|end| name.ends_with(end))).then_some(kind.1)
}

fn is_template(name: &str) -> bool {
    name.split(['.', '-', '_']).any(|part| TEMPLATES.contains(&part))
}

/// Whether it is worth reading.
pub(super) fn may_be_secret(path: &Path) -> bool {
    test_for(path).is_some()
}

/// Such as `.env.example`, beside which a secret is apt to appear.
pub(super) fn is_env_template(name: &str) -> bool {
    name.contains(".env") && is_template(name)
}

pub fn looks_secret(path: &Path, bytes: &[u8]) -> bool {
    // Without its zeroes, UTF-16 as Windows saves it reads like any other text.
    let text = || String::from_utf8_lossy(bytes).replace('\0', "").to_lowercase();
    test_for(path).is_some_and(|holds_one| holds_one(&text()))
}

fn has_text(text: &str) -> bool {
    !text.trim().is_empty()
}

fn has_a_private_key(text: &str) -> bool {
    text.contains("private key")
}

/// Also those that are commented out, which are often last month's real ones.
fn settings(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = text.lines().filter_map(|line| line.split_once('=').or(line.split_once(": ")));
    let pairs = pairs.map(|(key, value)| (key, value.trim().trim_matches(['"', '\''])));
    pairs.filter(|(_, value)| !value.is_empty() && !value.starts_with('$'))
}

fn has_a_value(text: &str) -> bool {
    settings(text).next().is_some() || text.contains("=$") || has_a_private_key(text)
}

fn has_a_token(text: &str) -> bool {
    let words = ["_auth", "token", "password", "secret", "_key", "npmauthident"];
    let has_login = |url: &str| url::Url::parse(url).is_ok_and(|url| url.password().is_some());
    settings(text)
        .any(|(key, value)| words.iter().any(|word| key.contains(word)) || has_login(value))
}

/// Leaves out a token's value, as far as it is plain text that no shell would act on.
pub fn without_tokens(line: &str) -> String {
    let word = |word: &str| match word.split_once('=').filter(|_| has_a_token(&word.to_lowercase()))
    {
        Some((name, value)) => {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "%+,-./:=@_".contains(c);
            let unquoted = value.trim_start_matches(['"', '\'']);
            let quote = &value[..value.len() - unquoted.len()];
            format!("{name}={quote}…{}", unquoted.trim_start_matches(is_plain))
        }
        None => word.to_owned(),
    };
    line.split(' ').map(word).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_left_out_and_a_command_beside_it_is_not() {
        assert_eq!(without_tokens("+export A_KEY='abc' B=1"), "+export A_KEY='…' B=1");
        assert_eq!(without_tokens("TOKEN=a$(evil) ./evil"), "TOKEN=…$(evil) ./evil");
    }

    #[test]
    fn names_and_contents_both_count() {
        let key = "-----BEGIN OPENSSH PRIVATE KEY-----";
        for (path, text) in [
            ("apps/api/.ENV.local", "\u{feff}A=1\r\n"),
            (".env~", "A\0=\0b\0"),
            ("prod.env", "# OLD=hunter2"),
            ("deploy/id_ed25519", key),
            ("tls.key", key),
            (".npmrc", "//mirror.test/:_authToken=abc"),
            (".npmrc", "registry=https://ann:abc@mirror.test/"),
            (".yarnrc.yml", "npmAuthToken: abc"),
            (".envrc", "export API_KEY=abc"),
        ] {
            assert!(looks_secret(path.as_ref(), text.as_bytes()), "{path}");
        }
        for (path, text) in [
            (".env.example", "A=1"),
            (".env", "A=\n"),
            (".env.js", "a=1"),
            ("id_ed25519.pub", key),
            ("cert.pem", "-----BEGIN CERTIFICATE-----"),
            (".npmrc", "//mirror.test/:_authToken=${TOKEN}\nalways-auth=true"),
            (".envrc", "use flake"),
        ] {
            assert!(!looks_secret(path.as_ref(), text.as_bytes()), "{path}");
        }
    }
}

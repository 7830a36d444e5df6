//! What each kind of manifest or version file says about toolchains.

use color_eyre::eyre::{OptionExt, Result, eyre};
use serde_json::Value;

use crate::base::text::line_at;
use crate::toolchain::catalog::{self, Toolchain};
use crate::toolchain::jsonc;
use crate::toolchain::pin::{Pin, dotted, numbers, pin_of};

/// A toolchain and its pin, if any. The error is a word that names no version.
type Claim = (&'static Toolchain, Result<Option<Pin>, String>);
type Reader = fn(&str) -> Result<Vec<Claim>>;

/// Within a folder, an earlier file's pin wins.
pub const READERS: &[(&str, Reader)] = &[
    (".nvmrc", |text| version_file("node", text)),
    (".node-version", |text| version_file("node", text)),
    (".python-version", |text| version_file("python", text)),
    ("rust-toolchain", rust_toolchain),
    ("rust-toolchain.toml", rust_toolchain),
    ("global.json", global_json),
    ("package.json", package_json),
    (".tool-versions", tool_versions),
    ("go.work", go_mod),
    ("go.mod", go_mod),
    ("yarn.lock", yarn_lock),
    ("Cargo.toml", |text| table(text).map(|_| Vec::new())),
    ("pyproject.toml", pyproject),
];

const NODE_FOR_PNPM_11: &str = "22.13";

fn claim(name: &str, pin: Result<Option<Pin>, String>) -> Vec<Claim> {
    catalog::named(&name.to_lowercase()).map(|toolchain| (toolchain, pin)).into_iter().collect()
}

/// The words of each line that has any, without comments.
fn lines<'a>(text: &'a str, comment: &'a str) -> impl Iterator<Item = Vec<&'a str>> {
    let code =
        text.split(['\r', '\n']).map(move |line| line.split(comment).next().unwrap_or_default());
    code.map(|line| line.split_whitespace().collect::<Vec<_>>()).filter(|words| !words.is_empty())
}

fn table(text: &str) -> Result<toml::Table> {
    text.parse().map_err(|error: toml::de::Error| {
        let line = line_at(text.as_bytes(), error.span().map_or(0, |span| span.start));
        eyre!("line {line}: {}", error.message().trim_end())
    })
}

fn version_file(name: &str, text: &str) -> Result<Vec<Claim>> {
    let words = lines(text, "#").next().ok_or_eyre("it names no version")?;
    Ok(claim(name, pin_of(words[0])))
}

fn tool_versions(text: &str) -> Result<Vec<Claim>> {
    let claims = lines(text, "#").filter_map(|it| Some(claim(it[0], pin_of(it.get(1)?))));
    Ok(claims.flatten().collect())
}

fn rust_toolchain(text: &str) -> Result<Vec<Claim>> {
    if !text.contains(['[', '=']) {
        return version_file("rust", text);
    }
    let file = table(text)?;
    let channel = file.get("toolchain").and_then(|it| it.get("channel")?.as_str());
    Ok(claim("rust", channel.map_or(Ok(None), pin_of)))
}

/// A library that is developed with uv often has no lockfile to show it.
fn pyproject(text: &str) -> Result<Vec<Claim>> {
    let uses_uv = table(text)?.get("tool").is_some_and(|tools| tools.get("uv").is_some());
    Ok(if uses_uv { claim("uv", Ok(None)) } else { Vec::new() })
}

/// Both directives give a minimum.
fn go_mod(text: &str) -> Result<Vec<Claim>> {
    let directives = lines(text, "//").filter(|words| matches!(words[0], "go" | "toolchain"));
    let highest = directives.filter_map(|words| Some(numbers(words.get(1)?))).max();
    let pin = highest.and_then(|version| Pin::parse(&dotted(&version)));
    Ok(claim("go", Ok(pin.map(|pin| pin.fixing(0)))))
}

fn global_json(text: &str) -> Result<Vec<Claim>> {
    let sdk = &jsonc::parse(text)?["sdk"];
    let Some(version) = sdk["version"].as_str() else { return Ok(Vec::new()) };
    let policy = sdk["rollForward"].as_str().unwrap_or_default().to_lowercase();
    let roll = |pin: Pin| match policy.trim_start_matches("latest") {
        "disable" => pin,
        "feature" => pin.fixing(2),
        "minor" => pin.fixing(1),
        "major" => pin.fixing(0),
        _ => pin.within_hundred(),
    };
    Ok(claim("dotnet", pin_of(version).map(|pin| pin.map(roll))))
}

fn package_json(text: &str) -> Result<Vec<Claim>> {
    let package: Value = serde_json::from_str(text)?;
    let manager = package["packageManager"].as_str().and_then(|it| it.split_once('@'));
    Ok(match manager {
        // A hash may follow the version. npm has no package of its own: it comes with Node.
        Some((name @ ("pnpm" | "yarn" | "bun"), rest)) => {
            let version = rest.split('+').next().unwrap_or_default();
            let mut claims = claim(name, pin_of(version));
            if name == "pnpm" && numbers(version).first() >= Some(&11) {
                claims
                    .extend(claim("node", Ok(Pin::parse(NODE_FOR_PNPM_11).map(|it| it.fixing(0)))));
            }
            claims
        }
        _ => Vec::new(),
    })
}

/// A later Yarn would rewrite the lockfile of Yarn 1.
fn yarn_lock(text: &str) -> Result<Vec<Claim>> {
    let is_classic = text.lines().take(5).any(|line| line.starts_with("# yarn lockfile v1"));
    Ok(claim("yarn", Ok(Pin::parse("1").filter(|_| is_classic))))
}

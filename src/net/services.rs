//! The services on this machine that a project's files say it uses. They are only ever offered.

use std::collections::BTreeMap;

use yaml_rust2::parser::{Event, Parser};

use crate::base::dir::Dir;
use crate::base::text::{decoded, printable};

const LARGEST_FILE: u64 = 256 << 10;
const MOST_OFFERED: usize = 12;
const COMPOSE_STEMS: [&str; 2] = ["compose.", "docker-compose."];

/// The first part of a URL's scheme, and the port that it implies.
const SCHEMES: &[(&str, u16)] = &[
    ("postgres", 5432),
    ("mysql", 3306),
    ("mariadb", 3306),
    ("redis", 6379),
    ("mongodb", 27017),
    ("amqp", 5672),
    ("nats", 4222),
    ("sqlserver", 1433),
    ("mssql", 1433),
    ("memcache", 11211),
];

/// Each port, and what names it.
pub fn named_in(workspace: &Dir) -> BTreeMap<u16, String> {
    let mut names: Vec<_> = workspace.names().unwrap_or_default();
    // Compose files first, since they also know the service's name.
    names.sort_by_key(|name| (name.as_encoded_bytes().starts_with(b"."), name.clone()));
    let mut found = BTreeMap::new();
    for name in names.iter().filter_map(|name| name.to_str()) {
        let is_yaml = name.ends_with(".yml") || name.ends_with(".yaml");
        let ports_in = match name {
            _ if is_yaml && COMPOSE_STEMS.iter().any(|stem| name.starts_with(stem)) => in_compose,
            _ if name.starts_with(".env") => in_settings,
            _ => continue,
        };
        let bytes = workspace.read(name, LARGEST_FILE).unwrap_or_default();
        for (port, owner) in ports_in(&decoded(&bytes)) {
            if found.len() < MOST_OFFERED && port != 0 {
                found
                    .entry(port)
                    .or_insert_with(|| printable(format!("{owner:.30} in {name:.40}")));
            }
        }
    }
    found
}

/// A service that is built from the repo is the project's own, and runs in the box instead.
fn in_compose(text: &str) -> Vec<(u16, String)> {
    let (mut ports, mut built) = (Vec::new(), Vec::new());
    each_scalar(text, |path, value| match path {
        ["services", service, "build", ..] => built.push(service.to_string()),
        ["services", service, "ports", "-", "published"] => {
            ports.extend(port(value).map(|port| (port, service.to_string())));
        }
        ["services", service, "ports", "-"] if !value.ends_with("/udp") => {
            let published = value.rsplit_once(':').and_then(|(before, _)| port(before));
            ports.extend(published.map(|port| (port, service.to_string())));
        }
        _ => {}
    });
    ports.retain(|(_, service)| !built.contains(service));
    ports
}

/// The end of `5432`, `127.0.0.1:5432` or `${PORT:-5432}`.
fn port(text: &str) -> Option<u16> {
    text.trim_end_matches('}').rsplit(':').next()?.trim_start_matches('-').parse().ok()
}

/// Events rather than a tree, in which a few lines of aliases could take all memory.
fn each_scalar(text: &str, mut visit: impl FnMut(&[&str], &str)) {
    // For each level, the key whose value is being read. A list's is always `-`.
    let (mut parser, mut levels) = (Parser::new_from_str(text), Vec::<Option<String>>::new());
    while let Ok((event, _)) = parser.next_token() {
        let has_ended_a_value = match (event, levels.last_mut()) {
            (Event::StreamEnd, _) => return,
            (Event::MappingStart(..), _) => {
                levels.push(None);
                false
            }
            (Event::SequenceStart(..), _) => {
                levels.push(Some("-".into()));
                false
            }
            (Event::Scalar(text, ..), Some(key @ None)) => {
                *key = Some(text);
                false
            }
            (Event::Scalar(text, ..), _) => {
                let path: Vec<_> = levels.iter().take(6).flatten().map(String::as_str).collect();
                visit(&path, &text);
                true
            }
            (Event::MappingEnd | Event::SequenceEnd, _) => levels.pop().is_some(),
            (event, _) => matches!(event, Event::Alias(_)),
        };
        if let Some(key) = levels.last_mut().filter(|_| has_ended_a_value) {
            key.take_if(|key| key != "-");
        }
    }
}

fn in_settings(text: &str) -> Vec<(u16, String)> {
    let setting = |line: &str| {
        let (key, value) = line.trim().trim_start_matches("export ").split_once('=')?;
        let value = value.split_whitespace().next()?.trim_matches(['"', '\'']);
        let key = key.trim().to_owned();
        if key.starts_with('#') {
            return None;
        } else if let Ok(port) = value.parse() {
            let is_known = SCHEMES.iter().any(|(_, known)| *known == port);
            return (key.ends_with("PORT") && is_known).then_some((port, key));
        }
        let url = url::Url::parse(value.trim_start_matches("jdbc:")).ok()?;
        let (_, usual) = SCHEMES.iter().find(|(scheme, _)| url.scheme().starts_with(scheme))?;
        let is_local = matches!(url.host_str()?, "localhost" | "127.0.0.1" | "[::1]");
        is_local.then(|| (url.port().unwrap_or(*usual), key))
    };
    text.lines().filter_map(setting).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_compose_publishes_and_settings_name() {
        let folder = tempfile::tempdir().unwrap();
        let workspace = Dir::open(folder.path()).unwrap();
        let compose = "\u{feff}x: &a {y: 1}\r\nservices:\r\n  db:\r\n    <<: *a\r\n    ports: ['127.0.0.1:5433:5432', 9999]\r\n\
            \x20 cache:\r\n    ports:\r\n      - ${PORT:-6380}:6379\r\n      - 53:53/udp\r\n\
            \x20     - {target: 1, published: \"8025\"}\r\n  web:\r\n    ports: [3000:3000]\r\n    build: .\r\n";
        let settings = "export DATABASE_URL=\"postgresql://a:secret@localhost/shop\" # ours\n\
            OTHER=mysql://db.test/a\n# OLD=redis://localhost\nDB_PORT=3306\nPORT=3000\nX=redis://localhost:6380";
        workspace.write("docker-compose.yml", compose.as_bytes(), 0o644).unwrap();
        workspace.write(".env", settings.as_bytes(), 0o644).unwrap();
        let found: Vec<_> =
            named_in(&workspace).iter().map(|(port, by)| format!("{port} {by}")).collect();
        let expected = [
            "3306 DB_PORT in .env",
            "5432 DATABASE_URL in .env",
            "5433 db in docker-compose.yml",
            "6380 cache in docker-compose.yml",
            "8025 cache in docker-compose.yml",
        ];
        assert_eq!(found, expected);
    }
}

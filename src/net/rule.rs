//! A rule as the user types it: a name, a wildcard, an address or a range, with or without a port.

use std::fmt;
use std::net::SocketAddr;
use std::str::FromStr;

use ipnet::{IpNet, Ipv4Net};
use serde::{Deserialize, Serialize};

use super::target::{parse_port, split_port};
use super::{Class, Host, Target};
use crate::base::text::printable;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Rule {
    place: Place,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Place {
    /// This machine, by any of its addresses.
    Localhost,
    Name(String),
    /// Every name below this one, and not the name itself.
    Below(String),
    Range(IpNet),
}

impl Rule {
    /// The narrowest rule that names the target.
    pub fn for_target(target: &Target) -> Self {
        Self { place: Place::of(target.host.clone()), port: Some(target.port) }
    }

    /// The narrowest rule that opens an address of this class.
    pub fn for_address(address: SocketAddr, class: Class) -> Self {
        let place = match class {
            Class::Loopback => Place::Localhost,
            _ => Place::Range(address.ip().into()),
        };
        Self { place, port: Some(address.port()) }
    }

    pub fn matches_name(&self, name: &str, port: u16) -> bool {
        self.has_port(port)
            && match &self.place {
                Place::Localhost => name == "localhost",
                Place::Name(own) => name == own,
                Place::Below(own) => name.strip_suffix(own).is_some_and(|rest| rest.ends_with('.')),
                Place::Range(_) => false,
            }
    }

    pub fn matches_address(&self, address: SocketAddr, class: Class) -> bool {
        self.has_port(address.port())
            && match &self.place {
                Place::Localhost => class == Class::Loopback,
                Place::Range(range) => range.contains(&address.ip()),
                Place::Name(_) | Place::Below(_) => false,
            }
    }

    pub fn port(&self) -> Option<u16> {
        self.port
    }

    pub fn is_localhost(&self) -> bool {
        self.place == Place::Localhost
    }

    /// The host port that this rule puts at the same address in the box.
    pub fn host_port(&self) -> Option<u16> {
        self.port.filter(|_| self.is_localhost())
    }

    /// An error if allowing this could never let a connection through.
    pub fn check_allowable(&self) -> Result<(), String> {
        let forbidden = |address| Class::of(address) == Class::Forbidden;
        match &self.place {
            Place::Localhost if self.port.is_none() => {
                Err("name the port on this machine that the box may use, as in localhost:5432"
                    .into())
            }
            Place::Range(range)
                if range.prefix_len() > 0
                    && forbidden(range.network())
                    && forbidden(range.broadcast()) =>
            {
                Err(format!("{self} is a metadata or link-local address, which no rule can open"))
            }
            _ => Ok(()),
        }
    }

    fn has_port(&self, port: u16) -> bool {
        self.port.is_none_or(|own| own == port)
    }
}

impl Place {
    fn of(host: Host) -> Self {
        match host {
            Host::Name(name) if name == "localhost" => Self::Localhost,
            Host::Name(name) => Self::Name(name),
            Host::Address(address) if Class::of(address) == Class::Loopback => Self::Localhost,
            Host::Address(address) => Self::Range(address.into()),
        }
    }

    fn parse(text: &str) -> Result<Self, String> {
        let shown = printable(text);
        if let Some(parent) = text.strip_prefix("*.") {
            return match parent.parse()? {
                Host::Name(name) => Ok(Self::Below(name)),
                Host::Address(_) => {
                    Err(format!("{shown}: write addresses as a range, like 10.0.0.0/8"))
                }
            };
        } else if text.contains('*') {
            return Err(format!(
                "{shown}: a wildcard stands for whole labels, as in *.example.com"
            ));
        } else if text.contains('/') {
            let range = text.trim_matches(['[', ']']).parse::<IpNet>().map_err(|_| {
                format!("{shown} is not a range like 10.0.0.0/8, and a rule cannot name a path")
            })?;
            return Ok(match canonical(range.trunc()) {
                single if single.prefix_len() == single.max_prefix_len() => {
                    Self::of(Host::Address(single.addr()))
                }
                range => Self::Range(range),
            });
        }
        text.parse().map(Self::of)
    }
}

/// Addresses are judged as IPv4 where they map one, so a range of those has to be IPv4 too.
fn canonical(range: IpNet) -> IpNet {
    let IpNet::V6(wide) = range else { return range };
    let mapped = wide.addr().to_ipv4_mapped().zip(wide.prefix_len().checked_sub(96));
    mapped.and_then(|(start, length)| Ipv4Net::new(start, length).ok()).map_or(range, IpNet::V4)
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.contains("://") {
            let no_host = |_| "that URL names no host".to_owned();
            let url = url::Url::parse(text).map_err(no_host)?;
            let place = Place::parse(url.host_str().unwrap_or_default())?;
            let port = url.port_or_known_default().map(|port| parse_port(&port.to_string()));
            return Ok(Self { place, port: port.transpose()? });
        }
        let (place, port) = split_port(text.trim_end_matches('/'))?;
        Ok(Self { place: Place::parse(place)?, port })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = match &self.place {
            Place::Localhost => "localhost".to_owned(),
            Place::Name(name) => name.clone(),
            Place::Below(name) => format!("*.{name}"),
            Place::Range(single) if single.prefix_len() == single.max_prefix_len() => {
                Host::Address(single.addr()).to_string()
            }
            Place::Range(IpNet::V4(range)) => range.to_string(),
            Place::Range(IpNet::V6(range)) => format!("[{range}]"),
        };
        f.pad(&self.port.map_or_else(|| place.clone(), |port| format!("{place}:{port}")))
    }
}

impl TryFrom<String> for Rule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.to_string()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::mutation::{mutated, seeded};

    fn rule(text: &str) -> Rule {
        text.parse().unwrap()
    }

    #[test]
    fn reads_what_people_type() {
        for (typed, read) in [
            (" API.Example.test. ", "api.example.test"),
            ("https://user:pw@Example.test/a/b?c", "example.test:443"),
            ("postgres://DB.test:5433/shop", "db.test:5433"),
            ("*.Example.test:443", "*.example.test:443"),
            ("10.1.2.3/8:5432", "10.0.0.0/8:5432"),
            ("127.0.0.1:8899", "localhost:8899"),
            ("[::1]:8899", "localhost:8899"),
            ("fd00::/8", "[fd00::/8]"),
            ("::ffff:10.0.0.0/104", "10.0.0.0/8"),
        ] {
            assert_eq!(rule(typed).to_string(), read);
        }
    }

    #[test]
    fn a_rule_that_could_never_match_gives_the_reason() {
        for (typed, reason) in [
            ("*example.test", "whole labels"),
            ("a.*.test", "whole labels"),
            ("example.test/path", "cannot name a path"),
            ("example.test:0", "not a port"),
            ("http://example.test:0", "not a port"),
            ("example.test:https", "not a port"),
            ("169.254.169.254", "no rule can open"),
            ("169.254.0.0/16", "no rule can open"),
            ("localhost", "name the port"),
            ("", "not a host name"),
        ] {
            let error = typed.parse::<Rule>().and_then(|rule| rule.check_allowable()).unwrap_err();
            assert!(error.contains(reason), "{typed}: {error}");
        }
    }

    const RULES: &[&str] = &[
        "*.Bücher.test:443",
        "https://user@a.test:80/path",
        "postgres://[::1]:5432/shop",
        "10.1.2.3/8:5432",
        "[fd00::/8]:22",
        "::ffff:192.0.2.0/120",
        "localhost:3000",
    ];

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn a_rule_reads_back_and_matches_what_it_names(typed in mutated(RULES)) {
            let Ok(parsed) = String::from_utf8_lossy(&typed).parse::<Rule>() else { return Ok(()) };
            prop_assert_eq!(&rule(&parsed.to_string()), &parsed);
            if let Place::Range(range) = parsed.place {
                let first = SocketAddr::new(range.addr().to_canonical(), parsed.port.unwrap_or(1));
                prop_assert!(parsed.matches_address(first, Class::Public));
            }
        }

        #[test]
        fn names_match_by_whole_labels(label in "[a-z]{1,8}", parent in "[a-z]{1,8}\\.test") {
            let (exact, below) = (rule(&parent), rule(&format!("*.{parent}")));
            let (child, glued, longer) =
                (format!("{label}.{parent}"), format!("{label}{parent}"), format!("{parent}.{label}"));
            prop_assert!(exact.matches_name(&parent, 1) && !below.matches_name(&parent, 1));
            prop_assert!(below.matches_name(&child, 1) && !exact.matches_name(&child, 1));
            for other in [glued, longer] {
                prop_assert!(!exact.matches_name(&other, 1) && !below.matches_name(&other, 1));
            }
        }
    }
}

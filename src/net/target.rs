//! Where a connection wants to go, in the one spelling that rules and the resolver both get.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::text::printable;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Host {
    /// Lower-case ASCII, without a final dot.
    Name(String),
    Address(IpAddr),
}

impl Host {
    pub fn localhost() -> Self {
        Self::Name("localhost".into())
    }
}

impl FromStr for Host {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || format!("\"{}\" is not a host name or an address", printable(text));
        if let Ok(address) = text.parse::<IpAddr>() {
            return Ok(Self::Address(address.to_canonical()));
        }
        // A URL's parser would decode it, and a resolver or a server would not.
        if text.contains('%') {
            return Err(invalid());
        }
        // This reads `0x7f.1` and its kin as addresses, as the C library's resolver would.
        match url::Host::parse(text).map_err(|_| invalid())? {
            url::Host::Ipv4(address) => Ok(Self::Address(address.into())),
            url::Host::Ipv6(address) => Ok(Self::Address(address.to_canonical())),
            url::Host::Domain(name) => {
                let name = name.strip_suffix('.').unwrap_or(&name);
                let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
                let is_label =
                    |label: &str| (1..64).contains(&label.len()) && label.bytes().all(plain);
                let valid = name.len() <= 253 && name.split('.').all(is_label);
                valid.then(|| Self::Name(name.to_owned())).ok_or_else(invalid)
            }
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Address(IpAddr::V4(address)) => address.fmt(f),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Target {
    pub host: Host,
    pub port: u16,
}

impl Target {
    /// Reads `host:port`, or `host` where there is a usual port.
    pub fn parse(authority: &str, usual_port: Option<u16>) -> Result<Self, String> {
        let (host, port) = split_port(authority)?;
        let port = port.or(usual_port).ok_or_else(|| format!("{} has no port", printable(host)))?;
        Ok(Self { host: host.parse()?, port })
    }

    pub fn of_url(url: &str) -> Option<Self> {
        let url = url::Url::parse(url).ok()?;
        let port = url.port_or_known_default().filter(|port| *port != 0)?;
        Some(Self { host: url.host_str()?.parse().ok()?, port })
    }

    /// Sends a query if the host is a name, so call it only for a name that policy accepts.
    pub async fn resolve(&self) -> std::io::Result<Vec<SocketAddr>> {
        let addresses = match &self.host {
            Host::Address(address) => vec![*address],
            Host::Name(name) => {
                let found = tokio::net::lookup_host((name.as_str(), self.port)).await?;
                found.map(|found| found.ip().to_canonical()).collect()
            }
        };
        Ok(addresses.into_iter().map(|address| SocketAddr::new(address, self.port)).collect())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}:{}", self.host, self.port))
    }
}

pub(super) fn split_port(text: &str) -> Result<(&str, Option<u16>), String> {
    let is_bare_v6 = text.matches(':').count() > 1 && !text.contains("]:");
    match text.rsplit_once(':').filter(|_| !is_bare_v6) {
        None => Ok((text, None)),
        Some((host, port)) => Ok((host, Some(parse_port(port)?))),
    }
}

pub(super) fn parse_port(text: &str) -> Result<u16, String> {
    match text.parse() {
        Ok(port @ 1..) if !text.starts_with('+') => Ok(port),
        _ => Err(format!("\"{}\" is not a port from 1 to 65535", printable(text))),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::mutation::{mutated, seeded};

    #[test]
    fn every_spelling_of_a_host_reads_the_same() {
        for (typed, read) in [
            ("Example.TEST.", "example.test"),
            ("bücher.test", "xn--bcher-kva.test"),
            ("0x7f.1", "127.0.0.1"),
            ("2130706433", "127.0.0.1"),
            ("127.0.0.1.", "127.0.0.1"),
            ("[::ffff:10.0.0.1]", "10.0.0.1"),
            ("::FFFF:7f00:1", "127.0.0.1"),
            ("[FD00::1]", "[fd00::1]"),
        ] {
            assert_eq!(typed.parse::<Host>().unwrap().to_string(), read);
        }
    }

    #[test]
    fn what_a_resolver_might_read_otherwise_is_refused() {
        for typed in [
            "",
            ".",
            "a..test",
            "a.test..",
            "a.test\0.b.test",
            "a b",
            "a%00",
            "a%2etest",
            "*.test",
            "1.2.3.4.5",
        ] {
            assert!(typed.parse::<Host>().is_err(), "{typed:?}");
        }
    }

    #[test]
    fn a_port_is_a_plain_number_above_zero() {
        assert_eq!(Target::of_url("http://a.test:0/"), None);
        assert!(Target::parse("a.test:+443", None).unwrap_err().contains("not a port"));
    }

    const AUTHORITIES: &[&str] = &[
        "Www.a-b.test.:443",
        "bücher.test",
        "xn--bcher-kva.test:80",
        "0x7f.0.01:8080",
        "192.0.2.1",
        "[::ffff:192.0.2.1]:1",
        "2001:db8::1",
    ];

    proptest! {
        #![proptest_config(seeded(4000))]

        #[test]
        fn a_target_has_one_spelling_and_no_name_is_an_address(typed in mutated(AUTHORITIES)) {
            let Ok(target) = Target::parse(&String::from_utf8_lossy(&typed), Some(80)) else {
                return Ok(());
            };
            prop_assert_eq!(&Target::parse(&target.to_string(), None).unwrap(), &target);
            match target.host {
                Host::Address(address) => prop_assert_eq!(address, address.to_canonical()),
                Host::Name(name) => {
                    let plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'.');
                    prop_assert!(name.len() <= 253 && name.bytes().all(plain));
                    let last = name.rsplit('.').next().unwrap();
                    prop_assert!(!last.bytes().all(|byte| byte.is_ascii_digit()));
                }
            }
        }
    }
}

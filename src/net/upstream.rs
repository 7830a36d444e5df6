//! The host's own proxy, as its environment names it. It gets only what policy has passed.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Class, Host, Rule, Target, tunnel};

const LONGEST_ANSWER: usize = 16 * 1024;
const TIME_TO_ANSWER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Upstreams {
    secure: Option<Upstream>,
    plain: Option<Upstream>,
    exempt: Vec<Rule>,
}

/// An address that cannot be used is an error for each connection, so that none goes around it.
pub struct Upstream(Result<Proxy, String>);

struct Proxy {
    at: Target,
    /// The whole header line, or nothing.
    authorization: String,
}

impl Upstreams {
    pub fn of_host() -> Self {
        Self::read(|name| std::env::var(name).ok())
    }

    fn read(variable: impl Fn(&str) -> Option<String>) -> Self {
        let setting = |name: &str| {
            let spellings = [name.to_lowercase(), name.to_owned()].into_iter();
            spellings.filter_map(|name| variable(&name)).find(|value| !value.trim().is_empty())
        };
        let proxy = |name| {
            let (name, url) =
                [name, "ALL_PROXY"].into_iter().find_map(|n| Some((n, setting(n)?)))?;
            Some(Upstream(Proxy::parse(url.trim()).map_err(|why| format!("{name} {why}"))))
        };
        let exempt = setting("NO_PROXY").unwrap_or_default();
        let entries = exempt.split([',', ' ']).filter(|entry| !entry.is_empty());
        if entries.clone().any(|entry| entry == "*") {
            return Self::default();
        }
        let with_subdomains = |entry: &str| {
            let entry = entry.trim_start_matches(['*', '.']);
            [entry.parse(), format!("*.{entry}").parse()].into_iter().flatten()
        };
        let exempt = entries.flat_map(with_subdomains).collect();
        Self { secure: proxy("HTTPS_PROXY"), plain: proxy("HTTP_PROXY"), exempt }
    }

    /// `addresses` are those that the host has found for the target, if any.
    pub fn serving(
        &self,
        target: &Target,
        addresses: &[SocketAddr],
        is_plain_http: bool,
    ) -> Option<&Upstream> {
        let upstream = if is_plain_http { &self.plain } else { &self.secure }.as_ref()?;
        let by_name = |rule: &Rule| matches!(&target.host, Host::Name(name) if rule.matches_name(name, target.port));
        let by_address = |address: &SocketAddr| {
            let class = Class::here(*address);
            class == Class::Loopback
                || self.exempt.iter().any(|rule| rule.matches_address(*address, class))
        };
        (!self.exempt.iter().any(by_name) && !addresses.iter().any(by_address)).then_some(upstream)
    }
}

impl Proxy {
    /// The error never repeats the text, which may hold a password.
    fn parse(text: &str) -> Result<Self, &'static str> {
        let text = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
        let (Ok(url), Some(at)) = (url::Url::parse(&text), Target::of_url(&text)) else {
            return Err("on this machine is not a proxy's address");
        };
        if url.scheme() != "http" {
            return Err("on this machine is not an http:// proxy, the one kind that SafeDev uses");
        }
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let login = STANDARD.encode(percent_decode_str(&login).collect::<Vec<_>>());
        let authorization = match url.username() {
            "" => String::new(),
            _ => format!("Proxy-Authorization: Basic {login}\r\n"),
        };
        Ok(Self { at, authorization })
    }
}

impl Upstream {
    /// A proxy's error pages may repeat a request's headers, so its password is never put on one
    /// whose answer the box will see.
    pub fn takes_plain_requests(&self) -> bool {
        self.0.as_ref().is_ok_and(|proxy| proxy.authorization.is_empty())
    }

    pub async fn connect(&self) -> io::Result<TcpStream> {
        let at = &self.proxy()?.at;
        let connected = async { tunnel::connect(&at.resolve().await?).await }.await;
        connected.map_err(|error| io::Error::other(format!("your proxy at {at}: {error}")))
    }

    pub async fn tunnel_to(&self, target: &Target) -> io::Result<TcpStream> {
        let (Proxy { at, authorization }, mut stream) = (self.proxy()?, self.connect().await?);
        let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{authorization}\r\n");
        stream.write_all(request.as_bytes()).await?;
        let mut head = Vec::new();
        // A byte at a time, since what follows the head is the server's.
        while !head.ends_with(b"\r\n\r\n") && head.len() < LONGEST_ANSWER {
            head.push(tokio::time::timeout(TIME_TO_ANSWER, stream.read_u8()).await??);
        }
        let mut answer = httparse::Response::new(&mut []);
        let _ = answer.parse(&head);
        match answer.code.unwrap_or_default() {
            200..300 => Ok(stream),
            code => Err(io::Error::other(format!("your proxy at {at} answered {code}"))),
        }
    }

    fn proxy(&self) -> io::Result<&Proxy> {
        self.0.as_ref().map_err(|reason| io::Error::other(reason.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn upstreams(proxy: &str, exempt: &str) -> Upstreams {
        Upstreams::read(|name| match name {
            "HTTPS_PROXY" => Some(proxy.into()),
            "no_proxy" => Some(exempt.into()),
            _ => None,
        })
    }

    #[test]
    fn no_proxy_is_read_as_other_tools_read_it() {
        let upstreams =
            upstreams("proxy.test:3128", ".Corp.test, a.test:8443,10.0.0.0/8 *.b.test,,?");
        let is_chained = |target: &str| {
            let target = Target::parse(target, Some(443)).unwrap();
            let addresses = target.to_string().parse().into_iter().collect::<Vec<_>>();
            upstreams.serving(&target, &addresses, false).is_some()
        };
        for direct in ["corp.test", "x.corp.test", "a.test:8443", "10.1.2.3", "x.b.test", "[::1]"] {
            assert!(!is_chained(direct), "{direct}");
        }
        for chained in ["xcorp.test", "a.test", "corp.test.other"] {
            assert!(is_chained(chained), "{chained}");
        }
    }

    #[test]
    fn a_proxy_that_cannot_be_used_is_named_without_its_password() {
        for text in ["socks5://ann:secret@proxy.test:1080", "http://ann:secret@:x"] {
            let reason = upstreams(text, "").secure.unwrap().0.err().unwrap();
            assert!(reason.starts_with("HTTPS_PROXY") && !reason.contains("secret"), "{reason}");
        }
    }
}

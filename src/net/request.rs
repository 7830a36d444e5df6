//! The head of a request to the HTTP proxy, and the proxy's own answers.

use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};

use super::Target;

const LONGEST_HEAD: usize = 64 * 1024;
const MOST_HEADERS: usize = 256;
const TIME_TO_ASK: Duration = Duration::from_secs(60);

pub const ESTABLISHED: &[u8] = b"HTTP/1.1 200 Connection established\r\n\r\n";

#[derive(Debug, PartialEq)]
pub struct ProxyRequest {
    pub target: Target,
    pub form: Form,
    /// The first bytes for the server.
    pub opening: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// The program waits for [`ESTABLISHED`].
    Tunnel,
    /// With the request's whole length, where nothing else could be read into it.
    Plain { length: Option<u64> },
    /// The program believes that it has reached the server itself.
    Direct,
}

impl ProxyRequest {
    /// Names the host in a plain request's first line again, as another proxy needs it.
    pub fn readdress(&mut self) {
        let path = self.opening.iter().position(|byte| *byte == b' ').map_or(0, |at| at + 1);
        self.opening.splice(path..path, format!("http://{}", self.target).into_bytes());
    }
}

/// Whether these first bytes of a connection are those of an HTTP request.
pub fn is_http(opening: &[u8]) -> bool {
    let mut request = httparse::Request::new(&mut []);
    let _ = request.parse(opening);
    request.version.is_some()
}

/// The error is for the program.
pub async fn read(stream: &mut (impl AsyncRead + Unpin)) -> Result<ProxyRequest, String> {
    let mut bytes = Vec::with_capacity(1024);
    let head = async {
        while bytes.len() <= LONGEST_HEAD {
            let parsed = bytes.len();
            if !matches!(stream.read_buf(&mut bytes).await, Ok(1..)) {
                return Err("the request ended early".to_owned());
            }
            // Parsing again for each byte of a slow sender would take quadratic time.
            if (parsed == 0 || bytes[parsed..].contains(&b'\n'))
                && let Some(request) = parse(&bytes)?
            {
                return Ok(request);
            }
        }
        Err(format!("the request's head is over {LONGEST_HEAD} bytes"))
    };
    tokio::time::timeout(TIME_TO_ASK, head).await.unwrap_or(Err("no request came".into()))
}

fn parse(bytes: &[u8]) -> Result<Option<ProxyRequest>, String> {
    let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let status = request.parse(bytes).map_err(|error| format!("this is not HTTP: {error}"))?;
    let httparse::Status::Complete(length) = status else { return Ok(None) };
    let (method, uri) = (request.method.unwrap_or_default(), request.path.unwrap_or_default());
    let body = &bytes[length..];
    if method == "CONNECT" {
        let target = Target::parse(uri, None)?;
        return Ok(Some(ProxyRequest { target, form: Form::Tunnel, opening: body.to_vec() }));
    }

    let (_, rest) =
        (uri.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("http")))
            .ok_or("the proxy takes CONNECT, or a request for an http:// URL")?;
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let target = Target::parse(authority.rsplit('@').next().unwrap_or_default(), Some(80))?;
    let slash = if path.starts_with('/') { "" } else { "/" };
    let version = request.version.unwrap_or(1);
    let mut opening = format!("{method} {slash}{path} HTTP/1.{version}\r\n").into_bytes();

    let is = |header: &httparse::Header, name: &str| header.name.eq_ignore_ascii_case(name);
    let for_the_proxy = ["connection", "keep-alive", "proxy-connection", "proxy-authorization"];
    for header in
        request.headers.iter().filter(|header| !for_the_proxy.iter().any(|x| is(header, x)))
    {
        opening.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
    }
    // The program's next request may be for another host, so it must come on a new connection.
    let upgrades = request.headers.iter().any(|header| is(header, "upgrade"));
    let connection = if upgrades { "Upgrade" } else { "close" };
    opening.extend(format!("Connection: {connection}\r\n\r\n").into_bytes());

    let framing = |header: &&httparse::Header| {
        ["content-length", "transfer-encoding", "upgrade"].iter().any(|name| is(header, name))
    };
    let body_length = match request.headers.iter().filter(framing).collect::<Vec<_>>()[..] {
        [] => Some(0),
        [only] if is(only, "content-length") && only.value.iter().all(u8::is_ascii_digit) => {
            String::from_utf8_lossy(only.value).parse::<u64>().ok()
        }
        _ => None,
    };
    let length = body_length.and_then(|length| length.checked_add(opening.len() as u64));
    opening.extend(body);
    Ok(Some(ProxyRequest { target, form: Form::Plain { length }, opening }))
}

/// The reason is in the status line too, since that is all that many programs show of a tunnel.
pub fn failure(code: u16, reason: &str) -> Vec<u8> {
    let line: String = reason.chars().map(|c| if c.is_ascii_graphic() { c } else { ' ' }).collect();
    let body = format!("safedev: {line}\n");
    let headers =
        format!("Content-Type: text/plain\r\nContent-Length: {}\r\nConnection: close", body.len());
    format!("HTTP/1.1 {code} safedev: {line}\r\n{headers}\r\n\r\n{body}").into_bytes()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_plain_request_goes_on_without_what_was_meant_for_the_proxy() {
        let request = parse(
            b"POST http://u:p@A.test?q HTTP/1.1\r\nHost: a.test\r\nProxy-Authorization: x\r\n\
              Connection: keep-alive\r\n\r\nbody",
        );
        let request = request.unwrap().unwrap();
        assert_eq!(request.target.to_string(), "a.test:80");
        assert_eq!(
            request.opening,
            b"POST /?q HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\n\r\nbody"
        );
    }

    #[test]
    fn a_reason_cannot_add_headers() {
        let answer = String::from_utf8(failure(403, "a\r\nSet-Cookie: b")).unwrap();
        assert!(answer.starts_with("HTTP/1.1 403 safedev: a  Set-Cookie: b\r\nContent-Type"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn whatever_is_accepted_has_a_target_that_reads_back(
            start in "(CONNECT |GET http://)", uri in r"[a-cA-C0-9.:@\[\]/?%é]{0,16}"
        ) {
            if let Ok(Some(request)) = parse(format!("{start}{uri} HTTP/1.1\r\n\r\n").as_bytes()) {
                prop_assert_eq!(Target::parse(&request.target.to_string(), None), Ok(request.target));
            }
        }
    }
}

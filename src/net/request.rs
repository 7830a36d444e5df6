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
    let (mut bytes, mut has_begun) = (Vec::with_capacity(1024), false);
    let mut stream = stream.take(LONGEST_HEAD as u64);
    let head = async {
        while bytes.len() < LONGEST_HEAD {
            let parsed = bytes.len();
            if !matches!(stream.read_buf(&mut bytes).await, Ok(1..)) {
                return Err("the request ended early".to_owned());
            }
            // Parsing again for each byte of a slow sender would take quadratic time, and so would
            // parsing for each of the empty lines that may come first.
            has_begun |= bytes[parsed..].iter().any(|byte| !b"\r\n".contains(byte));
            if (parsed == 0 || has_begun && bytes[parsed..].contains(&b'\n'))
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
    use std::pin::Pin;
    use std::task::{Context, Poll};

    use proptest::prelude::*;
    use tokio::io::ReadBuf;

    use super::*;
    use crate::base::mutation::{Reads, mutated, seeded};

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

    /// Gives at most one piece to each read. The next is the last.
    struct Pieces<'a>(Vec<&'a [u8]>);

    impl AsyncRead for Pieces<'_> {
        fn poll_read(
            mut self: Pin<&mut Self>,
            _: &mut Context<'_>,
            buffer: &mut ReadBuf<'_>,
        ) -> Poll<std::io::Result<()>> {
            let piece = self.0.pop().unwrap_or_default();
            let (now, later) = piece.split_at(piece.len().min(buffer.remaining()));
            buffer.put_slice(now);
            self.0.extend(Some(later).filter(|later| !later.is_empty()));
            Poll::Ready(Ok(()))
        }
    }

    /// With all that follows the head in its opening.
    fn received(bytes: &[u8], reads: &Reads) -> Result<ProxyRequest, String> {
        let mut stream = Pieces(reads.split(bytes).collect());
        stream.0.reverse();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let mut request = runtime.block_on(read(&mut stream))?;
        request.opening.extend(stream.0.into_iter().rev().flatten());
        Ok(request)
    }

    #[test]
    fn the_limit_on_a_head_is_exact_however_it_arrives() {
        let head = b"CONNECT a.test:443 HTTP/1.1\r\n\r\n";
        for reads in [Reads::whole(), Reads::of(1), Reads::of(1000)] {
            let padded = |to| received(&[&vec![b'\n'; to - head.len()][..], head].concat(), &reads);
            assert_eq!(padded(LONGEST_HEAD).unwrap().form, Form::Tunnel);
            assert_eq!(
                padded(LONGEST_HEAD + 1).unwrap_err(),
                "the request's head is over 65536 bytes"
            );
        }
    }

    const REQUESTS: &[&str] = &[
        "CONNECT a.test:443 HTTP/1.1\r\nHost: a.test:443\r\n\r\nhello",
        "\r\nGET http://u:p@[2001:db8::1]:81?q=http://b.test/ HTTP/1.0\nProxy-Authorization: x\n\n",
        "POST http://a.test/é HTTP/1.1\r\nContent-Length: 4\r\nConnection: keep-alive\r\n\r\nbodyGET",
        "PUT HTTP://A.test HTTP/1.1\r\nTransfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n0\r\n\r\n",
        "GET http://a.test/ws HTTP/1.1\r\nUpgrade: websocket\r\nProxy-Connection: close\r\n\r\n",
    ];

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn any_split_gives_the_same_request(bytes in mutated(REQUESTS), reads in Reads::any()) {
            prop_assert_eq!(received(&bytes, &reads).ok(), received(&bytes, &Reads::whole()).ok());
        }

        #[test]
        fn the_next_hop_reads_one_request_for_the_host_that_was_judged(bytes in mutated(REQUESTS)) {
            let Ok(Some(mut request)) = parse(&bytes) else { return Ok(()) };
            let Form::Plain { length } = request.form else { return Ok(()) };
            let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS + 1];
            let mut sent = httparse::Request::new(&mut headers);
            let head = sent.parse(&request.opening).unwrap().unwrap() as u64;
            let values = |name: &str| -> Vec<_> {
                let named = sent.headers.iter().filter(|it| it.name.eq_ignore_ascii_case(name));
                named.map(|it| String::from_utf8_lossy(it.value).into_owned()).collect()
            };
            prop_assert!(values("proxy-authorization").is_empty());
            prop_assert_eq!(values("connection").len(), 1);
            if let Some(length) = length {
                let declared = values("content-length").concat();
                prop_assert_eq!(length - head, declared.parse().unwrap_or(0));
                prop_assert!(values("transfer-encoding").is_empty());
                prop_assert_eq!(values("connection"), ["close"]);
            }
            request.readdress();
            let line = String::from_utf8_lossy(&request.opening);
            prop_assert_eq!(Target::of_url(line.split(' ').nth(1).unwrap()), Some(request.target));
        }
    }
}

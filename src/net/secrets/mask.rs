//! Blotting a secret out of a server's answer, which may repeat what it was sent.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};

#[derive(Default)]
pub struct Mask {
    secrets: Vec<String>,
    /// The end of what has come, which may be the start of a secret.
    held: Vec<u8>,
}

impl Mask {
    pub fn new(secrets: Vec<String>) -> Self {
        Self { secrets, held: Vec::new() }
    }

    /// The length stays the same.
    pub fn blot(&self, bytes: &mut [u8]) {
        for secret in self.secrets.iter().map(String::as_bytes).filter(|it| !it.is_empty()) {
            for at in 0..bytes.len() {
                if bytes[at] == secret[0] && bytes[at..].starts_with(secret) {
                    bytes[at..at + secret.len()].fill(b'*');
                }
            }
        }
    }

    fn pass(&mut self, chunk: Bytes) -> Bytes {
        if self.secrets.is_empty() {
            return chunk;
        }
        let mut bytes = [std::mem::take(&mut self.held).as_slice(), &chunk].concat();
        self.blot(&mut bytes);
        let longest = self.secrets.iter().map(String::len).max().unwrap_or(0);
        let begins_one =
            |at: &usize| self.secrets.iter().any(|it| it.as_bytes().starts_with(&bytes[*at..]));
        let safe = (bytes.len().saturating_sub(longest)..bytes.len()).find(begins_one);
        self.held = bytes.split_off(safe.unwrap_or(bytes.len()));
        bytes.into()
    }
}

/// A body, after some bytes that were already taken from it.
pub struct Masked {
    pub taken: Option<Bytes>,
    pub rest: Incoming,
    pub mask: Mask,
}

impl Body for Masked {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        if let Some(taken) = self.taken.take() {
            return Poll::Ready(Some(Ok(Frame::data(taken))));
        }
        Poll::Ready(match ready!(Pin::new(&mut self.rest).poll_frame(context)) {
            Some(frame) => Some(frame.map(|frame| frame.map_data(|chunk| self.mask.pass(chunk)))),
            None if self.mask.held.is_empty() => None,
            None => Some(Ok(Frame::data(std::mem::take(&mut self.mask.held).into()))),
        })
    }

    fn is_end_stream(&self) -> bool {
        self.taken.is_none() && self.mask.held.is_empty() && self.rest.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let own = self.taken.as_ref().map_or(0, Bytes::len) + self.mask.held.len();
        self.rest
            .size_hint()
            .exact()
            .map_or(SizeHint::new(), |rest| SizeHint::with_exact(rest + own as u64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_blotted_wherever_the_stream_is_cut() {
        let text = b"bad key: sesesecret. se";
        for size in 1..text.len() {
            let mut mask = Mask::new(vec!["sesecret".into()]);
            let passed: Vec<_> =
                text.chunks(size).flat_map(|it| mask.pass(Bytes::copy_from_slice(it))).collect();
            assert_eq!([passed, mask.held].concat(), b"bad key: se********. se");
        }
    }
}

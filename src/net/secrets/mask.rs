//! Blotting a secret out of a server's answer, which may repeat what it was sent.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use hyper::HeaderMap;
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use hyper::ext::ReasonPhrase;
use hyper::header::HeaderValue;
use hyper::http::response::Parts;

#[derive(Default)]
pub struct Mask {
    secrets: Vec<String>,
    /// The end of what has come, which may be the start of a secret.
    held: Vec<u8>,
    /// The same, as it will be shown.
    held_blotted: Vec<u8>,
}

impl Mask {
    pub fn new(mut secrets: Vec<String>) -> Self {
        secrets.retain(|secret| !secret.is_empty());
        Self { secrets, ..Self::default() }
    }

    pub fn blot_head(&self, head: &mut Parts) {
        self.blot_headers(&mut head.headers);
        let reason = head.extensions.remove::<ReasonPhrase>();
        if let Some(Ok(reason)) =
            reason.map(|it| ReasonPhrase::try_from(self.blotted(it.as_bytes())))
        {
            head.extensions.insert(reason);
        }
    }

    fn blot_headers(&self, headers: &mut HeaderMap) {
        for value in headers.values_mut() {
            *value = HeaderValue::from_bytes(&self.blotted(value.as_bytes()))
                .unwrap_or(HeaderValue::from_static("*"));
        }
    }

    fn blotted(&self, bytes: &[u8]) -> Vec<u8> {
        let mut shown = bytes.to_vec();
        self.blot(bytes, &mut shown);
        shown
    }

    /// It searches the bytes as they came, since blotting one secret may break up another.
    fn blot(&self, bytes: &[u8], shown: &mut [u8]) {
        for secret in self.secrets.iter().map(String::as_bytes) {
            for at in 0..bytes.len() {
                if bytes[at] == secret[0] && bytes[at..].starts_with(secret) {
                    shown[at..at + secret.len()].fill(b'*');
                }
            }
        }
    }

    fn pass(&mut self, chunk: Bytes) -> Bytes {
        if self.secrets.is_empty() {
            return chunk;
        }
        let mut bytes = [self.held.as_slice(), &chunk].concat();
        let mut shown = [self.held_blotted.as_slice(), &chunk].concat();
        self.blot(&bytes, &mut shown);
        let longest = self.secrets.iter().map(String::len).max().unwrap_or(0);
        let begins_one = |at: &usize| {
            let mut rests =
                self.secrets.iter().filter_map(|it| it.as_bytes().strip_prefix(&bytes[*at..]));
            rests.any(|rest| !rest.is_empty())
        };
        let safe = (bytes.len().saturating_sub(longest)..bytes.len()).find(begins_one);
        let safe = safe.unwrap_or(bytes.len());
        (self.held, self.held_blotted) = (bytes.split_off(safe), shown.split_off(safe));
        shown.into()
    }

    /// What is held, once no more will come.
    fn release(&mut self) -> Option<Frame<Bytes>> {
        self.held.clear();
        let rest = std::mem::take(&mut self.held_blotted);
        (!rest.is_empty()).then(|| Frame::data(rest.into()))
    }
}

pub struct Masked<B = Incoming> {
    /// Goes out before anything more is read.
    next: Option<Frame<Bytes>>,
    rest: B,
    mask: Mask,
}

impl<B> Masked<B> {
    /// A body, after some bytes that were already taken from it.
    pub fn new(taken: Option<Bytes>, rest: B, mask: Mask) -> Self {
        Self { next: taken.map(Frame::data), rest, mask }
    }

    fn pass(&mut self, mut frame: Frame<Bytes>) -> Frame<Bytes> {
        let Some(trailers) = frame.trailers_mut() else {
            return frame.map_data(|chunk| self.mask.pass(chunk));
        };
        self.mask.blot_headers(trailers);
        // Trailers end the body, so what is held has to go before them.
        let Some(held) = self.mask.release() else { return frame };
        self.next = Some(frame);
        held
    }
}

impl<B: Body<Data = Bytes> + Unpin> Body for Masked<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        if let Some(next) = self.next.take() {
            return Poll::Ready(Some(Ok(next)));
        }
        Poll::Ready(match ready!(Pin::new(&mut self.rest).poll_frame(context)) {
            Some(frame) => Some(frame.map(|frame| self.pass(frame))),
            None => self.mask.release().map(Ok),
        })
    }

    fn is_end_stream(&self) -> bool {
        self.next.is_none() && self.mask.held.is_empty() && self.rest.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let own = self.next.as_ref().and_then(Frame::data_ref).map_or(0, Bytes::len)
            + self.mask.held.len();
        self.rest
            .size_hint()
            .exact()
            .map_or(SizeHint::new(), |rest| SizeHint::with_exact(rest + own as u64))
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use http_body_util::{BodyExt, Full};
    use proptest::prelude::*;

    use super::*;
    use crate::base::mutation::{Reads, mutated, seeded};

    /// They overlap themselves and each other.
    const SECRETS: [&str; 4] = ["sesecret", "key", "key-longer", "abab"];

    fn mask() -> Mask {
        Mask::new(SECRETS.map(String::from).into())
    }

    fn shown(answer: &[u8], reads: &Reads) -> Vec<u8> {
        let (mut mask, mut shown) = (mask(), Vec::new());
        for piece in reads.split(answer) {
            shown.extend(mask.pass(Bytes::copy_from_slice(piece)));
            assert!(mask.held.len() < "key-longer".len());
        }
        [shown, mask.held_blotted].concat()
    }

    #[test]
    fn a_secret_is_blotted_wherever_the_stream_is_cut() {
        let text = b"bad: sesesecret, key-longer, ababab. se";
        for size in 1..text.len() {
            assert_eq!(shown(text, &Reads::of(size)), b"bad: se********, **********, ******. se");
        }
    }

    #[test]
    fn the_status_line_and_the_headers_are_blotted() {
        let response = hyper::Response::builder().header("seen", "a key");
        let response = response.extension(ReasonPhrase::from_static(b"Bad sesecret"));
        let (mut head, ()) = response.body(()).unwrap().into_parts();
        mask().blot_head(&mut head);
        assert_eq!(head.headers["seen"], "a ***");
        assert_eq!(head.extensions.get::<ReasonPhrase>().unwrap().as_bytes(), b"Bad ********");
    }

    #[test]
    fn trailers_are_blotted_and_come_last() {
        let trailers = HeaderMap::from_iter([(hyper::header::ETAG, "a key".parse().unwrap())]);
        let body =
            Full::<Bytes>::from("close").with_trailers(std::future::ready(Some(Ok(trailers))));
        let mut body = Masked::new(None, body, mask());
        let mut next =
            || match Pin::new(&mut body).poll_frame(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(Some(Ok(frame))) => frame,
                other => panic!("{other:?}"),
            };
        assert_eq!([next(), next()].map(|frame| frame.into_data().unwrap()), ["clo", "se"]);
        assert_eq!(next().into_trailers().unwrap()["etag"], "a ***");
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn every_byte_of_a_secret_is_blotted_and_no_other(
            answer in mutated(&["a key-longer sesecret", "ababkey-longesesecretabab"]),
            reads in Reads::any(),
        ) {
            let is_secret = |at: usize| SECRETS.iter().any(|secret| {
                let mut starts = (at + 1).saturating_sub(secret.len())..=at;
                starts.any(|start| answer[start..].starts_with(secret.as_bytes()))
            });
            let expected = (0..answer.len()).map(|at| if is_secret(at) { b'*' } else { answer[at] });
            prop_assert_eq!(shown(&answer, &reads), expected.collect::<Vec<_>>());
        }
    }
}

//! Which branches a `git push` over HTTPS changes.

use http_body_util::BodyExt;
use hyper::body::{Bytes, Incoming};
use percent_encoding::percent_decode_str;

use crate::base::text::{fits, printable};

/// Some 30,000 refs.
const LONGEST_LIST: usize = 4 << 20;
const END_OF_LIST: usize = 0;
const UNREADABLE: &str = "this push cannot be checked against the protected branches";

/// In any spelling that a server may take for it.
pub fn is_at(path: &str) -> bool {
    let path = percent_decode_str(path).decode_utf8_lossy().to_lowercase();
    path.trim_end_matches('/').ends_with("/git-receive-pack")
}

/// Reads the list of commands that opens the request. Gives its bytes, or the reason to refuse it.
pub async fn check(body: &mut Incoming, protected: &[String]) -> Result<Bytes, String> {
    let mut list = List::default();
    loop {
        let frame = body.frame().await.and_then(Result::ok).ok_or(UNREADABLE)?;
        if list.add(frame.data_ref().map_or(&[], |data| data))? {
            return list.judge(protected).map(|()| list.bytes.into());
        }
    }
}

#[derive(Default)]
struct List {
    bytes: Vec<u8>,
    /// Where the next packet starts.
    at: usize,
    /// One to a line.
    commands: Vec<u8>,
    /// git joins the packets of a signed push, so there a packet need not be a line.
    is_signed: bool,
}

impl List {
    /// True once the list has ended.
    fn add(&mut self, bytes: &[u8]) -> Result<bool, String> {
        self.bytes.extend(bytes);
        while let Some(digits) = self.bytes[self.at..].first_chunk::<4>() {
            let add_digit =
                |sum, byte: &u8| Some(sum * 16 + char::from(*byte).to_digit(16)? as usize);
            let end = match digits.iter().try_fold(0, add_digit) {
                Some(END_OF_LIST) => return Ok(true),
                Some(length @ 4..) if self.at + length <= LONGEST_LIST => self.at + length,
                _ => return Err(UNREADABLE.into()),
            };
            let Some(packet) = self.bytes.get(self.at + 4..end) else { break };
            let text = packet.split(|byte| *byte == 0).next().unwrap_or_default();
            self.commands.extend(text);
            if !self.is_signed || text == b"push-cert-end\n" {
                self.commands.push(b'\n');
                self.is_signed = text.strip_suffix(b"\n").unwrap_or(text) == b"push-cert";
            }
            self.at = end;
        }
        Ok(false)
    }

    fn judge(&self, protected: &[String]) -> Result<(), String> {
        let commands = String::from_utf8_lossy(&self.commands);
        let mut branches = commands
            .lines()
            .filter_map(|line| line.rsplit(' ').next()?.strip_prefix("refs/heads/"));
        match branches.find(|branch| protected.iter().any(|pattern| matches(pattern, branch))) {
            None => Ok(()),
            Some(branch) => Err(format!(
                "{:.100} is a protected branch; push to another, or from the host",
                printable(branch)
            )),
        }
    }
}

/// A `*` stands for any text.
fn matches(pattern: &str, branch: &str) -> bool {
    fits(pattern.trim().trim_start_matches("refs/heads/"), branch)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::mutation::{Reads, mutated, seeded};

    const REFUSED: &str = "main is a protected branch; push to another, or from the host";

    fn framed<'a>(packets: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
        let frame = |it: &[u8]| [format!("{:04x}", it.len() + 4).as_bytes(), it].concat();
        packets.into_iter().flat_map(frame).chain(*b"0000PACK").collect()
    }

    fn push(packets: &[&str]) -> Vec<u8> {
        framed(packets.iter().map(|packet| packet.as_bytes()))
    }

    fn verdict(body: &[u8], reads: &Reads) -> Result<(), String> {
        let mut list = List::default();
        for piece in reads.split(body) {
            if list.add(piece)? {
                assert!(body.starts_with(&list.bytes));
                return list.judge(&["main".into()]);
            }
        }
        Err(UNREADABLE.into())
    }

    #[test]
    fn a_protected_branch_is_found_wherever_git_would_find_it() {
        for packets in [
            &["a b refs/heads/x\0caps", "a b refs/heads/main"][..],
            &["shallow a\n", "a b refs/heads/main\0 caps\n"],
            &["push-cert\0caps", "version 0.1\n\na b refs/heads/main\n", "push-cert-end\n"],
            &["push-cert\n", "\n", "a b refs/heads/ma\0x", "in\n", "push-cert-end\n"],
            &["push-cert", "push-cert-end\n", "a b refs/heads/main", "a b refs/heads/x"],
        ] {
            assert_eq!(
                verdict(&push(packets), &Reads::whole()),
                Err(REFUSED.into()),
                "{packets:?}"
            );
        }
        let others = push(&["a b refs/heads/main2\0caps", "a b refs/tags/main"]);
        assert_eq!(verdict(&others, &Reads::whole()), Ok(()));
    }

    #[test]
    fn what_git_might_frame_otherwise_is_refused() {
        let endless = push(&["x".repeat(60_000).as_str(); 70]);
        for body in [&b"+000"[..], b"0001", b"\x1f\x8b\x08\0", b"0009a", &endless] {
            assert_eq!(verdict(body, &Reads::whole()), Err(UNREADABLE.into()));
        }
    }

    #[test]
    fn a_push_is_known_by_any_spelling_of_its_path() {
        assert!(is_at("/a.git/git-receive-pack") && is_at("/a.git/Git-receive-pac%6b/"));
        assert!(!is_at("/a.git/git-upload-pack") && !is_at("/git-receive-pack/info/refs"));
    }

    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, yes, no) in [
            ("refs/heads/main", "main", "main2"),
            ("release/*", "release/1/2", "release"),
            ("*-stable", "1-stable", "1-stable2"),
            ("v*.*.x", "v1.2.x", "v1.x"),
        ] {
            assert!(matches(pattern, yes) && !matches(pattern, no), "{pattern}");
        }
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn any_split_gives_the_same_verdict(
            body in mutated(&[
                push(&["shallow a", "a b refs/heads/x\0caps", "a b refs/heads/main"]),
                push(&["push-cert\0caps", "\n", "a b refs/heads/y\n", "push-cert-end\n"]),
            ]),
            reads in Reads::any(),
        ) {
            prop_assert_eq!(verdict(&body, &reads), verdict(&body, &Reads::whole()));
        }

        #[test]
        fn no_packets_hide_a_command_in_a_certificate(
            text in mutated(&["version 0.1\n\na b refs/heads/x\na b refs/heads/main\nsignature\n"]),
            packets in Reads::any(),
        ) {
            let names_it = text.windows(17).any(|it| it == b" refs/heads/main\n");
            if names_it && !text.contains(&0) {
                let body = framed([&b"push-cert\0caps"[..]].into_iter().chain(packets.split(&text)));
                prop_assert_eq!(verdict(&body, &Reads::whole()), Err(REFUSED.into()));
            }
        }
    }
}

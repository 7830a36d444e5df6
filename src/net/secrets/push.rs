//! Which branches a `git push` over HTTPS changes.

use http_body_util::BodyExt;
use hyper::body::{Bytes, Incoming};

/// Some 30,000 refs.
const LONGEST_LIST: usize = 4 << 20;
const END_OF_LIST: usize = 0;

/// Reads the list of commands that opens the request. Gives its bytes, or the reason to refuse it.
pub async fn check(body: &mut Incoming, protected: &[String]) -> Result<Bytes, String> {
    let unreadable = || "this push cannot be checked against the protected branches".to_owned();
    let (mut bytes, mut at) = (Vec::new(), 0);
    loop {
        let length = bytes
            .get(at..at + 4)
            .map(|hex| usize::from_str_radix(&String::from_utf8_lossy(hex), 16));
        match length.transpose().map_err(|_| unreadable())? {
            Some(END_OF_LIST) => return Ok(bytes.into()),
            Some(..4) => return Err(unreadable()),
            Some(length) if at + length <= bytes.len() => {
                let line = String::from_utf8_lossy(&bytes[at + 4..at + length]);
                let name = line.split(['\0', '\n']).next().unwrap_or_default().rsplit(' ').next();
                let branch = name.and_then(|name| name.strip_prefix("refs/heads/"));
                if let Some(branch) =
                    branch.filter(|it| protected.iter().any(|pattern| matches(pattern, it)))
                {
                    return Err(format!(
                        "{branch} is a protected branch; push to another, or from the host"
                    ));
                }
                at += length;
            }
            _ if bytes.len() > LONGEST_LIST => return Err(unreadable()),
            _ => {
                let frame = body.frame().await.and_then(Result::ok).ok_or_else(unreadable)?;
                bytes.extend(frame.data_ref().into_iter().flatten());
            }
        }
    }
}

fn matches(pattern: &str, branch: &str) -> bool {
    let pattern = pattern.trim().trim_start_matches("refs/heads/");
    pattern.strip_suffix('*').map_or(pattern == branch, |start| branch.starts_with(start))
}

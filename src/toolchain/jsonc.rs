//! JSON with comments and trailing commas.

use serde_json::Value;

/// Blanks out what plain JSON forbids, so that an error still names the right line.
pub fn parse(text: &str) -> serde_json::Result<Value> {
    let mut bytes = text.as_bytes().to_vec();
    let (mut at, mut last_comma) = (0, None);
    while at < bytes.len() {
        let rest = &bytes[at..];
        let comment = match rest {
            [b'/', b'/', ..] => Some(rest.iter().take_while(|byte| **byte != b'\n').count()),
            [b'/', b'*', body @ ..] => body.windows(2).position(|it| it == b"*/").map(|n| n + 4),
            _ => None,
        };
        if let Some(length) = comment {
            bytes[at..at + length].iter_mut().filter(|it| **it != b'\n').for_each(|it| *it = b' ');
            at += length;
            continue;
        }
        match bytes[at] {
            // It starts no comment, so the parser will stop here.
            b'/' => break,
            b',' => last_comma = Some(at),
            b'}' | b']' => last_comma.take().into_iter().for_each(|comma| bytes[comma] = b' '),
            b'"' => (at, last_comma) = (closing_quote(&bytes, at), None),
            byte if byte.is_ascii_whitespace() => {}
            _ => last_comma = None,
        }
        at += 1;
    }
    serde_json::from_slice(&bytes)
}

fn closing_quote(bytes: &[u8], opening: usize) -> usize {
    let mut at = opening + 1;
    while let Some(byte) = bytes.get(at).filter(|byte| **byte != b'"') {
        at += if *byte == b'\\' { 2 } else { 1 };
    }
    at
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_commas_go_and_strings_stay() {
        let text = "{ /* é */ \"a\": \"x//y\\\" /*,]\", // one\r\n \"b\": [1, 2, /**/ ], }";
        assert_eq!(parse(text).unwrap(), serde_json::json!({"a": "x//y\" /*,]", "b": [1, 2]}));
        assert_eq!(parse("/*\n\n*/ { /* open").unwrap_err().line(), 3);
    }
}

//! Reading text, and making text from a box or a file name safe to show.

use std::ffi::OsStr;

/// Another program's file as Node reads it, with or without a byte order mark.
pub fn decoded(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').to_owned()
}

/// The number of the line that holds this byte.
pub fn line_at(text: &[u8], offset: usize) -> usize {
    text.iter().take(offset).filter(|byte| **byte == b'\n').count() + 1
}

/// Replaces everything that a terminal would act on, or that hides or reorders text, with a
/// visible stand-in.
pub fn printable(text: impl AsRef<OsStr>) -> String {
    let visible = |c: char| match c {
        '\t' | '\n' => ' ',
        '\u{061c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' => '\u{fffd}',
        '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => '\u{fffd}',
        c if c.is_control() => '\u{fffd}',
        c => c,
    };
    text.as_ref().to_string_lossy().chars().map(visible).collect()
}

/// [`printable`], keeping line breaks.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// A command as one would type it.
pub fn command_line(argv: &[impl AsRef<OsStr>]) -> String {
    let plain = |c: char| c.is_alphanumeric() || "%+,-./:=@^_".contains(c);
    let quote = |word: String| match !word.is_empty() && word.chars().all(plain) {
        true => word,
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    argv.iter().map(|word| quote(printable(word))).collect::<Vec<_>>().join(" ")
}

/// Whether `name` fits a pattern in which each `*` stands for any run of characters.
pub fn fits(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    let mut parts = middle.split('*');
    between.and_then(|it| parts.try_fold(it, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

/// `1 file`, `1,204 files`.
pub fn counted(count: u64, noun: &str) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{} {noun}{}", groups.join(","), if count == 1 { "" } else { "s" })
}

/// `412.0 MiB`.
pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}

/// `2027-01-02 14:02:09`, in the user's time zone.
pub fn local_time(time: jiff::Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T").to_string()
}

pub fn duration(milliseconds: u64) -> String {
    match milliseconds / 1000 {
        ..10 => format!("{:.1}s", milliseconds as f64 / 1000.0),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// Reads `30m`, `2 Hours` or `1d`.
pub fn typed_duration(text: &str) -> Option<jiff::SignedDuration> {
    let span: jiff::Span = text.trim().to_lowercase().parse().ok()?;
    span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_direction_marks_become_visible() {
        assert_eq!(printable("a\x1b]0;x\x07\u{9b}\u{202e}é\n"), "a�]0;x���é ");
    }

    #[test]
    fn commands_are_quoted_only_where_needed() {
        assert_eq!(
            command_line(&["npm", "i", "@a/b@^1", "it's", ""]),
            r"npm i @a/b@^1 'it'\''s' ''"
        );
    }

    #[test]
    fn counts_are_grouped() {
        assert_eq!(counted(1, "file"), "1 file");
        assert_eq!(counted(1_204_000, "file"), "1,204,000 files");
    }
}

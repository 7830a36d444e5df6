//! The versions that a project accepts. A pin holds only numbers, so it can name nothing else.

use std::fmt;

use serde::{Deserialize, Serialize};

const MOST_PARTS: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    lowest: Vec<u32>,
    /// The first version that is too new.
    limit: Option<Vec<u32>>,
}

impl Pin {
    /// `20` takes any 20.x.y, and `20.1.2` only itself.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let text = text.trim_end_matches(".x").trim_end_matches(".*");
        let number = |part: &str| part.parse::<u16>().ok().filter(|_| !part.starts_with('+'));
        let lowest: Vec<_> =
            text.split('.').map(|part| number(part).map(u32::from)).collect::<Option<_>>()?;
        let parts = lowest.len();
        (parts <= MOST_PARTS).then(|| Self { lowest, limit: None }.fixing(parts))
    }

    /// Also takes later versions that start with the same `parts` numbers.
    pub fn fixing(self, parts: usize) -> Self {
        let mut limit: Vec<_> = self.lowest.iter().copied().take(parts).collect();
        limit.last_mut().into_iter().for_each(|last| *last += 1);
        Self { limit: (parts > 0).then_some(limit), ..self }
    }

    /// Also takes later versions up to the next hundred in the last place, as .NET counts patches.
    pub fn within_hundred(self) -> Self {
        let mut limit = self.lowest.clone();
        limit.last_mut().into_iter().for_each(|last| *last = (*last / 100 + 1) * 100);
        Self { limit: Some(limit), ..self }
    }

    /// The series that it belongs to, such as 3.12 for 3.12.4.
    pub fn series(&self) -> Option<Self> {
        let (_, lowest) = self.lowest.split_last().filter(|(_, rest)| !rest.is_empty())?;
        Some(Self { lowest: lowest.to_vec(), limit: None }.fixing(lowest.len()))
    }

    /// Whether the other is a minimum, and this meets it and asks for more.
    pub fn settles(&self, other: &Self) -> bool {
        other.limit.is_none() && self.implies(other)
    }

    /// Whether a version that suits this pin is sure to suit the other.
    pub fn implies(&self, other: &Self) -> bool {
        let ends_in_time = |theirs| self.limit.as_ref().is_some_and(|ours| ours <= theirs);
        self.lowest >= other.lowest && other.limit.as_ref().is_none_or(ends_in_time)
    }

    pub fn accepts(&self, version: &str) -> bool {
        let mut version = numbers(version);
        let is_known = !version.is_empty();
        version.resize(MOST_PARTS, 0);
        is_known && version >= self.lowest && self.limit.as_ref().is_none_or(|end| version < *end)
    }

    /// As a conda version range, which leaves out the previews of the next release too.
    pub fn range(&self) -> String {
        let limit = self.limit.as_ref().map(|limit| format!(",<{}.0a0", dotted(limit)));
        format!(">={}{}", dotted(&self.lowest), limit.unwrap_or_default())
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = *self == self.clone().fixing(self.lowest.len());
        write!(f, "{}{}", dotted(&self.lowest), if is_plain { "" } else { " or later" })
    }
}

/// These leave the version open.
const ANY_VERSION: &[&str] =
    &["latest", "stable", "current", "node", "lts", "system", "default", "os-provided"];
/// Node's long-term releases, which are the even ones from 4 on.
const NODE_NAMES: &[&str] = &[
    "argon", "boron", "carbon", "dubnium", "erbium", "fermium", "gallium", "hydrogen", "iron",
    "jod", "krypton",
];

pub fn pin_of(word: &str) -> Result<Option<Pin>, String> {
    let lower = word.trim().to_lowercase();
    if ANY_VERSION.contains(&&*lower) {
        return Ok(None);
    }
    if lower == "lts/*" {
        // The newest one, which is no older than the last that has a name here.
        return pin_of(&format!("lts/{}", NODE_NAMES[NODE_NAMES.len() - 1]))
            .map(|pin| pin.map(|pin| pin.fixing(0)));
    }
    let release = NODE_NAMES.iter().position(|name| lower.strip_prefix("lts/") == Some(name));
    let number = release.map_or(lower, |index| (4 + 2 * index).to_string());
    Pin::parse(&number).map(Some).ok_or_else(|| word.to_owned())
}

/// The first version in a text, such as `go version go1.22.3 linux/amd64`.
pub fn numbers(text: &str) -> Vec<u32> {
    let from_digit = text.trim_start_matches(|c: char| !c.is_ascii_digit());
    let version = from_digit.split(|c: char| !c.is_ascii_digit() && c != '.').next();
    version.unwrap_or_default().split('.').map_while(|part| part.parse().ok()).collect()
}

pub fn dotted(numbers: &[u32]) -> String {
    numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(".")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pin_takes_its_own_series() {
        let pin = Pin::parse("v3.9").unwrap();
        assert!(pin.accepts("Python 3.9.18") && pin.accepts("3.9"));
        assert!(!pin.accepts("3.10.0") && !pin.accepts("3.8.9") && !pin.accepts("none"));
        assert_eq!(pin.range(), ">=3.9,<3.10.0a0");
        assert!(pin.fixing(0).accepts("go version go4.0 linux/amd64"));
        let band = Pin::parse("8.0.204").unwrap().within_hundred();
        assert!(band.accepts("8.0.299") && !band.accepts("8.0.300") && !band.accepts("8.0.203"));
    }

    #[test]
    fn only_numbers_make_a_pin() {
        for text in ["", "other::node", "20 evil", "20[url=x]", "../1", "1..2", "+1", "4294967295"]
        {
            assert_eq!(Pin::parse(text), None, "{text}");
        }
    }
}

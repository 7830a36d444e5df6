//! The `[secrets]` table.

use jiff::SignedDuration;
use serde::Deserialize;

use crate::base::text::typed_duration;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SecretsConfig {
    lend_for: Option<Life>,
}

impl SecretsConfig {
    pub fn grant_life(&self) -> SignedDuration {
        let hours = SignedDuration::from_hours;
        self.lend_for.map_or(hours(2), |Life(life)| life.min(hours(24 * 365)))
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Life(SignedDuration);

impl TryFrom<String> for Life {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let life = typed_duration(&text).filter(|life| life.as_secs() >= 1);
        life.map(Self).ok_or_else(|| {
            format!("{text:?} is not a length of time; write it like \"30m\" or \"2 hours\"")
        })
    }
}

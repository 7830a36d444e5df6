//! The choices that a user makes for a project.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// An enum that is typed, stored and shown as one word, in any letter case.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident, $what:literal: $($variant:ident = $word:literal),+) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(try_from = "String", into = "&'static str")]
        pub enum $name { $($variant),+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];
        }

        impl From<$name> for &'static str {
            fn from(value: $name) -> Self {
                match value { $($name::$variant => $word),+ }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad((*self).into())
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                match text.trim().to_lowercase().as_str() {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(format!("{text:?} is no {}; use {}", $what, [$($word),+].join(", "))),
                }
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }
    };
}

words! {
    /// How much a box may do without asking.
    Mode, "mode": Locked = "locked", Normal = "normal", Trusted = "trusted"
}

words! {
    /// How far a box may reach.
    Network, "network setting": Monitored = "monitored", Restricted = "restricted", None = "none"
}

words! {
    /// What a box is made of.
    BackendKind, "backend": Native = "native", Lima = "lima", Docker = "docker", Podman = "podman"
}

words! {
    /// How an agent in a box comes by its login.
    Auth, "way to log in": Lend = "lend", Copy = "copy", Inside = "inside"
}

impl Auth {
    pub fn summary(self) -> &'static str {
        match self {
            Self::Lend => "the login stays here, and the proxy adds it to the agent's requests",
            Self::Copy => "the login is copied into the box, where any code can read it",
            Self::Inside => "you log in inside the box",
        }
    }
}

impl Mode {
    pub fn network(self) -> Network {
        match self {
            Self::Locked => Network::Restricted,
            Self::Normal | Self::Trusted => Network::Monitored,
        }
    }

    pub fn summary(self) -> &'static str {
        match self {
            Self::Locked => "only registries and the agent's provider; install scripts never run",
            Self::Normal => "public hosts are logged; installs and private addresses ask",
            Self::Trusted => "installs go ahead and the LAN is open; still boxed",
        }
    }
}

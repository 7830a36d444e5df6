//! The `[box]` table: what a box is given. Nothing is given beyond what the host has.

use std::num::NonZeroU32;

use bytesize::{ByteSize, GIB, MIB};
use serde::{Deserialize, Serialize};
use sysinfo::{MemoryRefreshKind, System};

/// A field is `None` where the user has not said; the methods fill in the defaults.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Resources {
    pub cpus: Option<NonZeroU32>,
    pub memory: Option<Size>,
    pub disk: Option<Size>,
    /// Threads count, as they do for the kernel.
    pub processes: Option<NonZeroU32>,
}

impl Resources {
    pub fn cpus(&self) -> u32 {
        let host = std::thread::available_parallelism().map_or(1, |count| count.get() as u32);
        self.cpus.map_or(4, NonZeroU32::get).min(host)
    }

    pub fn memory_bytes(&self) -> u64 {
        self.memory_bytes_or(4 * GIB)
    }

    /// A quarter of the host's memory is always left to the host.
    pub fn memory_bytes_or(&self, default: u64) -> u64 {
        let spare = System::new().ok().and_then(|mut system| {
            system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
            Some(system.total_memory() / 4 * 3).filter(|bytes| *bytes > 0)
        });
        self.memory.map_or(default, |size| size.0).min(spare.unwrap_or(u64::MAX)) / MIB * MIB
    }

    pub fn disk_bytes(&self) -> u64 {
        self.disk.map_or(100 * GIB, |size| size.0)
    }

    pub fn processes(&self) -> u32 {
        self.processes.map_or(4096, NonZeroU32::get)
    }
}

/// Bytes. `4G`, `4GB` and `4GiB` are the same size, as they are to Docker and Lima.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Size(u64);

/// Less than this cannot hold a shell, and is more likely a forgotten unit.
const SMALLEST: u64 = 16 * MIB;

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let stem = lower.strip_suffix('b').unwrap_or(&lower);
        let stem = stem.strip_suffix('i').unwrap_or(stem);
        match format!("{stem}ib").parse::<ByteSize>() {
            Ok(ByteSize(bytes)) if bytes >= SMALLEST => Ok(Self(bytes)),
            Ok(_) => Err(format!("{text:?} is too small for a box; give at least \"16M\"")),
            Err(_) => Err(format!("{text:?} is not a size; write it like \"512M\" or \"4GiB\"")),
        }
    }
}

impl From<Size> for String {
    fn from(size: Size) -> Self {
        format!("{}KiB", size.0 / 1024)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Resources, toml::de::Error> {
        toml::from_str(text)
    }

    #[test]
    fn sizes_are_read_as_people_type_them() {
        for text in ["4G", "4g", "4GB", "4Gi", "4 GiB", " 4gib ", "4096M", "4.0G"] {
            assert_eq!(Size::try_from(text.to_owned()), Ok(Size(4 * GIB)), "{text}");
        }
        for text in ["", "4", "G", "-4G", "4X", "4B", "1K", "four gigs"] {
            assert!(Size::try_from(text.to_owned()).is_err(), "{text}");
        }
    }

    #[test]
    fn nothing_is_given_beyond_what_the_host_has() {
        let greedy = parse("cpus = 100000\nmemory = '900T'").unwrap();
        assert!(greedy.cpus() < 100_000);
        assert!(greedy.memory_bytes() < 900 * bytesize::TIB);
        assert!(parse("cpus = 0").is_err());
    }

    #[test]
    fn a_plan_carries_them_unchanged() {
        let bytes = postcard::to_stdvec(&parse("memory = '1.5G'").unwrap()).unwrap();
        let carried: Resources = postcard::from_bytes(&bytes).unwrap();
        assert_eq!(carried.memory, Some(Size(1536 * MIB)));
    }
}

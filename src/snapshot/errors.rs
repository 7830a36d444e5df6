//! Telling errors apart, and what the user can do about them.

use std::io;

use color_eyre::eyre::Report;
use rustix::io::Errno;

pub fn is_disk_full(error: &io::Error) -> bool {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge)
}

/// Adds what to do next, where that is known.
pub fn advised(error: io::Error) -> Report {
    let advice = match error.kind() {
        _ if is_disk_full(&error) => "free some disk space and try again",
        io::ErrorKind::InvalidData => "choose another snapshot, or restore other files by name",
        _ => return error.into(),
    };
    io::Error::new(error.kind(), format!("{error}; {advice}")).into()
}

/// Whether the machine is at fault, and not the entry.
pub fn is_shortage(error: &io::Error) -> bool {
    let shortages = [
        Errno::MFILE,
        Errno::NFILE,
        Errno::NOMEM,
        Errno::NOSPC,
        Errno::DQUOT,
        Errno::FBIG,
        Errno::IO,
    ];
    Errno::from_io_error(error).is_some_and(|errno| shortages.contains(&errno))
}

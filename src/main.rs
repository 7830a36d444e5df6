//! One program in several roles: the front ends, a keeper, a box's first process and its shims.

use std::error::Error;
use std::ffi::OsString;
use std::fmt;
use std::path::Path;
use std::process::ExitCode;

use color_eyre::eyre::{EyreHandler, Result};
use safedev::base::text::printable_lines;
use safedev::keeper::protocol::Refusal;
use safedev::keeper::{self, KEEPER_ROLE};

fn main() -> ExitCode {
    let status = run().unwrap_or_else(|error| {
        let io = error.downcast_ref::<std::io::Error>();
        // As in `safedev ps | head -1`, where the reader has all that it wants.
        if io.is_none_or(|error| error.kind() != std::io::ErrorKind::BrokenPipe) {
            eprintln!("safedev: {}", printable_lines(&format!("{error:#}")));
        }
        error.downcast_ref::<Refusal>().map_or(1, |refusal| refusal.status)
    });
    ExitCode::from(u8::try_from(status).unwrap_or(1))
}

/// An error is only ever shown as its message. The usual handler would, under `RUST_BACKTRACE`,
/// spend a tenth of a second on a backtrace for each one, also for those that are expected.
struct MessageOnly;

impl EyreHandler for MessageOnly {
    fn debug(&self, error: &(dyn Error + 'static), f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.display(error, f)
    }
}

fn run() -> Result<i32> {
    color_eyre::eyre::set_hook(Box::new(|_| Box::new(MessageOnly)))?;
    let args: Vec<OsString> = std::env::args_os().skip(1).collect();
    let role = args.first().and_then(|word| word.to_str()).unwrap_or_default();
    #[cfg(target_os = "linux")]
    {
        use safedev::backend::native;
        if let Some(status) = safedev::relay::guest::play_role() {
            return Ok(status?);
        }
        match role {
            native::BOX_ROLE => return native::box_main().map(|()| 0),
            native::PROBE_ROLE => return native::probe_main().map(|()| 0),
            _ => {}
        }
    }
    color_eyre::config::HookBuilder::blank().try_into_hooks()?.0.install();
    match (role, &args[..]) {
        (KEEPER_ROLE, [_, config, data, name]) => {
            keeper::server::main(Path::new(config), Path::new(data), &name.to_string_lossy())
                .map(|()| 0)
        }
        _ => safedev::cli::main(),
    }
}

//! The desktop's clipboard, through whichever of its usual tools is installed.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use color_eyre::eyre::{OptionExt, Result, bail};

use crate::base::process::find_program;
use crate::project::Home;

struct Tool {
    /// Set when the tool's desktop is there. macOS always has one.
    desktop: Option<&'static str>,
    copy: &'static [&'static str],
    image: &'static [&'static str],
}

const TOOLS: &[Tool] = &[
    Tool {
        desktop: Some("WAYLAND_DISPLAY"),
        copy: &["wl-copy"],
        image: &["wl-paste", "--type", "image/png"],
    },
    Tool {
        desktop: Some("DISPLAY"),
        copy: &["xclip", "-selection", "clipboard"],
        image: &["xclip", "-selection", "clipboard", "-target", "image/png", "-out"],
    },
    Tool { desktop: None, copy: &["pbcopy"], image: &["pngpaste", "-"] },
];

/// For terminals that ignore the request to copy.
pub fn copy(text: &str, home: &Home) -> Option<()> {
    let mut command = find(|tool| tool.copy, home)?;
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().ok()?;
    let written = child.stdin.take()?.write_all(text.as_bytes());
    child.wait().and(written).ok()
}

/// A PNG file's bytes, read as far as one byte past `limit`.
pub fn image(limit: u64, home: &Home) -> Result<Vec<u8>> {
    let mut command = find(|tool| tool.image, home).ok_or_eyre(
        "cannot read the clipboard here. Install wl-clipboard, xclip or pngpaste, or save the \
         image and send that file",
    )?;
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let mut bytes = Vec::new();
    let read = child.stdout.take().map(|output| output.take(limit + 1).read_to_end(&mut bytes));
    child.wait()?;
    read.transpose()?;
    if !bytes.starts_with(b"\x89PNG") {
        bail!("the clipboard holds no image");
    }
    Ok(bytes)
}

fn find(job: fn(&Tool) -> &'static [&'static str], home: &Home) -> Option<Command> {
    let folders = home.program_folders().ok()?;
    let has_desktop = |tool: &&Tool| tool.desktop.is_none_or(|it| std::env::var_os(it).is_some());
    TOOLS.iter().filter(has_desktop).find_map(|tool| {
        let (name, args) = job(tool).split_first()?;
        let mut command = Command::new(find_program(name, &folders)?);
        command.args(args).current_dir("/").stderr(Stdio::null());
        Some(command)
    })
}

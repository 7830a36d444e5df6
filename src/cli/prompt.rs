//! Asking on the terminal. Only a whole line, typed after the question, is an answer.

use std::io::{self, IsTerminal, Read};

use color_eyre::eyre::{Result, bail};
use rustix::termios::{LocalModes, OptionalActions, QueueSelector, tcflush, tcgetattr, tcsetattr};

use crate::keeper::state::Approval;

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

pub fn can_show_dashboard() -> bool {
    let is_plain =
        std::env::var_os("SAFEDEV_NO_TUI").is_some_and(|value| !value.is_empty() && value != "0");
    let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    io::stdin().is_terminal() && io::stdout().is_terminal() && !is_plain && !is_dumb
}

/// An error unless the user says yes. `remedy` tells a script how to say it.
pub fn confirm(question: &str, remedy: &str) -> Result<()> {
    if !can_ask() {
        bail!("{question} There is no terminal to ask on; to say yes, {remedy}");
    }
    if !matches!(ask_line(&format!("{question} [y/N]")).as_deref(), Some("y" | "yes")) {
        bail!("nothing was changed");
    }
    Ok(())
}

/// `None` without a terminal or an answer.
pub fn ask_line(question: &str) -> Option<String> {
    let ask = || {
        discard_typeahead();
        eprint!("{question} ");
        read_line()
    };
    can_ask().then(ask).filter(|line| !line.is_empty())
}

pub fn show(approval: &Approval) {
    discard_typeahead();
    // Undoes any colour or character set with which a program could hide the question.
    eprintln!("\x1b[0m\x1b(B\x0f\nsafedev: {}", approval.title);
    approval.details.iter().for_each(|line| eprintln!("  {line}"));
    eprintln!();
    approval.choices.iter().for_each(|choice| eprintln!("  [{}] {}", choice.key, choice.label));
    show_input_line(approval);
}

fn show_input_line(approval: &Approval) {
    eprint!("Choose, then Enter [{}]: ", approval.choices[approval.safe].key);
}

/// Reads a line. `None`, having asked again, if it names no choice.
pub fn read_choice(approval: &Approval) -> Option<usize> {
    let line = read_line();
    let named = approval.choices.iter().position(|choice| line == choice.key.to_string());
    let choice = named.or(line.is_empty().then_some(approval.safe));
    if choice.is_none() {
        show_input_line(approval);
    }
    choice
}

fn discard_typeahead() {
    let _ = tcflush(io::stdin(), QueueSelector::IFlush);
}

/// Unbuffered, since what follows the line belongs to the program.
fn read_line() -> String {
    let mut line = [0; 4096];
    let length =
        rustix::io::retry_on_intr(|| rustix::io::read(io::stdin(), &mut line)).unwrap_or(0);
    String::from_utf8_lossy(&line[..length]).trim().to_lowercase()
}

/// From a pipe, or typed without an echo.
pub fn read_secret() -> Result<String> {
    let (stdin, mut value) = (io::stdin(), String::new());
    if !stdin.is_terminal() {
        stdin.take(1 << 20).read_to_string(&mut value)?;
        return Ok(value);
    }
    let usual = tcgetattr(&stdin)?;
    let mut quiet = usual.clone();
    // Without ISIG, Ctrl-C cannot leave the terminal silent: it ends the line instead.
    quiet.local_modes.remove(LocalModes::ECHO | LocalModes::ISIG);
    quiet.special_codes[rustix::termios::SpecialCodeIndex::VEOL] = 3;
    tcsetattr(&stdin, OptionalActions::Flush, &quiet)?;
    eprint!("Paste the secret, then Enter: ");
    let mut line = [0; 4096];
    let read = rustix::io::read(&stdin, &mut line);
    tcsetattr(&stdin, OptionalActions::Now, &usual)?;
    eprintln!();
    match &line[..read?] {
        [.., 3] => bail!("nothing was stored"),
        line => Ok(String::from_utf8(line.to_vec())?),
    }
}

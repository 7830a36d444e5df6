//! The user's own terminal: taking it over, writing to it, and giving it back however we end.

use std::io::{BufWriter, IsTerminal, Stdout, Write, stdin, stdout};
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use color_eyre::eyre::{Result, WrapErr, bail};
use crossterm::cursor::{SetCursorStyle, Show};
use crossterm::event::{
    DisableBracketedPaste, DisableFocusChange, DisableMouseCapture, EnableBracketedPaste,
    EnableFocusChange, EnableMouseCapture, KeyboardEnhancementFlags, PopKeyboardEnhancementFlags,
    PushKeyboardEnhancementFlags,
};
use crossterm::style::{Print, ResetColor};
use crossterm::terminal::{
    BeginSynchronizedUpdate, DisableLineWrap, EnableLineWrap, EndSynchronizedUpdate,
    EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use crossterm::{execute, queue};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::app::Ending;
use super::mailbox::{Mailbox, Message};
use super::widget::canvas::{Drawn, Hits};
use crate::base::text::printable;
use crate::terminal::CursorShape;

/// What a Rust program exits with after a panic.
const PANIC_STATUS: i32 = 101;

static TAKEN: AtomicBool = AtomicBool::new(false);

/// Something for the terminal to do besides drawing.
#[derive(Debug, PartialEq)]
pub enum Request {
    Notify(String),
    Copy(String),
}

pub struct Outer {
    /// Never dropped: its `Drop` prints a complaint when the terminal has gone, and that panics.
    terminal: std::mem::ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    shape: CursorShape,
}

impl Outer {
    /// From now on, input and signals arrive in the mailbox.
    pub fn take(mailbox: &Mailbox) -> Result<Self> {
        if !stdin().is_terminal() || !stdout().is_terminal() {
            bail!("the dashboard needs a terminal; `safedev ps` lists the projects without one");
        }
        forward_signals(mailbox.clone())?;
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            give_back();
            report(panic);
            // After a panic on another thread, this one would draw over the report.
            std::process::exit(PANIC_STATUS);
        }));
        // The theme honours NO_COLOR. crossterm's own way also drops bold and reverse.
        crossterm::style::force_color_output(true);

        let backend = CrosstermBackend::new(BufWriter::with_capacity(1 << 16, stdout()));
        let terminal = std::mem::ManuallyDrop::new(Terminal::new(backend)?);
        let outer = Self { terminal, shape: CursorShape::Default };
        set_up().wrap_err("cannot set the terminal up")?;
        forward_input(mailbox.clone());
        Ok(outer)
    }

    pub fn area(&self) -> Result<Rect> {
        Ok(self.terminal.size()?.into())
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Buffer) -> Drawn) -> Result<Hits> {
        let mut drawn = Drawn::default();
        queue!(self.terminal.backend_mut(), BeginSynchronizedUpdate)?;
        self.terminal.draw(|frame| {
            drawn = draw(frame.buffer_mut());
            if let Some((position, _)) = drawn.cursor {
                frame.set_cursor_position(position);
            }
        })?;
        if let Some((_, shape)) = drawn.cursor.filter(|(_, shape)| *shape != self.shape) {
            self.shape = shape;
            queue!(self.terminal.backend_mut(), SetCursorStyle::from(shape))?;
        }
        execute!(self.terminal.backend_mut(), EndSynchronizedUpdate)?;
        Ok(drawn.hits)
    }

    pub fn send(&mut self, requests: &[Request]) -> Result<()> {
        for request in requests {
            let sequence = match request {
                Request::Notify(text) => format!("\x07\x1b]9;SafeDev: {}\x1b\\", printable(text)),
                Request::Copy(text) => format!("\x1b]52;c;{}\x1b\\", BASE64_STANDARD.encode(text)),
            };
            let output = self.terminal.backend_mut();
            output.write_all(sequence.as_bytes())?;
            output.flush()?;
        }
        Ok(())
    }
}

impl Drop for Outer {
    fn drop(&mut self) {
        give_back();
    }
}

fn set_up() -> std::io::Result<()> {
    TAKEN.store(true, Ordering::SeqCst);
    enable_raw_mode()?;
    execute!(
        stdout(),
        EnterAlternateScreen,
        DisableLineWrap,
        EnableMouseCapture,
        EnableBracketedPaste,
        EnableFocusChange,
        // A terminal without this protocol ignores it, so there is no need to ask and wait.
        PushKeyboardEnhancementFlags(KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES),
        Print(under_tmux("\x1b[>4;1m")),
    )
}

fn give_back() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        // These fail only when the terminal has gone.
        let _ = execute!(
            stdout(),
            EndSynchronizedUpdate,
            Print(under_tmux("\x1b[>4m")),
            PopKeyboardEnhancementFlags,
            DisableFocusChange,
            DisableBracketedPaste,
            DisableMouseCapture,
            EnableLineWrap,
            ResetColor,
            SetCursorStyle::DefaultUserShape,
            LeaveAlternateScreen,
            Show,
        );
        let _ = disable_raw_mode();
    }
}

/// tmux tells Shift+Enter apart only when asked in xterm's way. xterm itself would then answer in
/// a form that crossterm cannot read.
fn under_tmux(sequence: &str) -> &str {
    if std::env::var_os("TMUX").is_some() { sequence } else { "" }
}

fn forward_signals(mailbox: Mailbox) -> Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    std::thread::spawn(move || {
        for signal in signals.forever() {
            mailbox.apply(move |app| app.ending = Some(Ending::Status(128 + signal)));
        }
    });
    Ok(())
}

fn forward_input(mailbox: Mailbox) {
    std::thread::spawn(move || {
        loop {
            match crossterm::event::read().wrap_err("cannot read the terminal") {
                Ok(event) => mailbox.post(Message::Input(event)),
                Err(error) => break mailbox.apply(|app| app.ending = Some(Ending::Failed(error))),
            }
        }
    });
}

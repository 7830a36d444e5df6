//! Results go to stdout, and news of the work to stderr.

use std::io::{self, IsTerminal, Write};

use color_eyre::eyre::Result;
use crossterm::style::Stylize;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::keeper::Client;
use crate::keeper::calls::Call;
use crate::keeper::protocol::Event;
use crate::keeper::state::StageOutcome;

pub fn lines(lines: impl IntoIterator<Item = impl std::fmt::Display>) -> Result<()> {
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    lines.into_iter().try_for_each(|line| writeln!(stdout, "{line}"))?;
    Ok(stdout.flush()?)
}

pub fn line(text: impl std::fmt::Display) -> Result<()> {
    lines([text])
}

pub fn json(value: &impl Serialize) -> Result<()> {
    // JSON lets these through as they are, and a terminal would act on them.
    let is_control = |c: char| ('\u{7f}'..='\u{9f}').contains(&c);
    let mut text = serde_json::to_string_pretty(value)?;
    while let Some(control) = text.chars().find(|c| is_control(*c)) {
        text = text.replace(control, &format!("\\u{:04x}", u32::from(control)));
    }
    line(text)
}

/// The lines of a unified diff, set in from the margin.
pub fn diff(text: Vec<String>) -> Result<()> {
    let in_colour =
        io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|on| on.is_empty());
    let paint = |line: String| match line.chars().next().filter(|_| in_colour) {
        Some('+') => line.green().to_string(),
        Some('-') => line.red().to_string(),
        Some('@') => line.cyan().to_string(),
        _ => line,
    };
    lines(text.into_iter().map(|line| format!("    {}", paint(line))))
}

pub fn table<const N: usize>(
    head: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<()> {
    let rows: Vec<_> = [head.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0));
    lines(rows.iter().map(|row| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{}  ", " ".repeat(width - cell.width())));
        cells.collect::<String>().trim_end().to_owned()
    }))
}

/// Makes a call, showing its news.
pub fn call<C: Call>(client: &Client, call: C) -> Result<C::Output> {
    let mut news = News::default();
    client.begin(call)?.finish(|event| news.show(&event))
}

/// One line that is rewritten on a terminal. Elsewhere each piece of work is named once.
#[derive(Default)]
pub struct News {
    progress: String,
}

impl News {
    pub fn show(&mut self, event: &Event) {
        match event {
            Event::Progress(text) => self.set_progress(text),
            Event::Stage(stage) => match (stage.outcome, stage.details.first()) {
                (StageOutcome::Underway, Some(text)) => self.set_progress(text),
                _ => self.set_progress(""),
            },
            Event::Notice(text) => {
                self.set_progress("");
                // The terminal may be raw.
                eprint!(
                    "safedev: {text}{}",
                    if io::stderr().is_terminal() { "\r\n" } else { "\n" }
                );
            }
            _ => {}
        }
    }

    pub fn set_progress(&mut self, text: &str) {
        let subject = |text: &str| text.split(':').next().map(str::to_owned);
        if text == self.progress {
            return;
        } else if io::stderr().is_terminal() {
            eprint!("\r\x1b[K{text:.78}");
        } else if !text.is_empty() && subject(text) != subject(&self.progress) {
            eprintln!("safedev: {text}");
        }
        text.clone_into(&mut self.progress);
    }
}

impl Drop for News {
    fn drop(&mut self) {
        self.set_progress("");
    }
}

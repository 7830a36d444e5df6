//! A shell in a tab, beside terminal multiplexers: a flood, a key's echo, and memory.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};
use std::thread::sleep;
use std::time::{Duration, Instant};

use color_eyre::eyre::Result;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use safedev::terminal::pty::Pty;

use crate::{Bench, median_ms, report};

const PATIENCE: Duration = Duration::from_secs(60);
const LINES: usize = 1_000_000;

/// A name, the name of its processes, and a command that shows bash with 10,000 lines of history.
const CONTENDERS: [(&str, &str, &str); 4] = [
    ("SafeDev", "safedev", "safedev shell"),
    ("tmux", "tmux", "tmux -S ../socket -f ../tmux.conf new bash"),
    ("zellij", "zellij", "zellij --config ../zellij.kdl"),
    ("a bare PTY", "bash", "bash --norc"),
];

pub struct Session {
    pty: Pty,
    keyboard: File,
    output: Receiver<Vec<u8>>,
}

impl Session {
    pub fn start(command: &Command) -> Result<Self> {
        let pty = Pty::spawn(command, 50, 160)?;
        let (keyboard, mut screen, (sender, output)) =
            (pty.channel()?.into(), File::from(pty.channel()?), channel());
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = screen.read(&mut buffer) {
                let _ = sender.send(buffer[..length].to_vec());
            }
        });
        Ok(Self { pty, keyboard, output })
    }

    pub fn wait_for(&self, text: &[u8]) -> Result<()> {
        while !self.output.recv_timeout(PATIENCE)?.windows(text.len()).any(|it| it == text) {}
        Ok(())
    }

    /// From typing the keys until the mark, which nothing else on the screen has, is drawn.
    fn time(&mut self, keys: &str, mark: u8) -> Result<Duration> {
        sleep(Duration::from_millis(60));
        self.output.try_iter().for_each(drop);
        let start = Instant::now();
        self.keyboard.write_all(keys.as_bytes())?;
        self.wait_for(&[mark]).map(|()| start.elapsed())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(pid) = Pid::from_raw(self.pty.pid as i32) {
            let _ = kill_process(pid, Signal::KILL)
                .and_then(|()| waitpid(Some(pid), WaitOptions::empty()));
        }
    }
}

pub fn measure(bench: &Bench) -> Result<()> {
    let line = |n| {
        format!(
            "\x1b[1;32m   Compiling\x1b[0m package-{n} v0.{}.1 (/workspaces/project/crates/package-{n})\n",
            n % 97
        )
    };
    let flood: String = (0..LINES).map(line).collect();
    fs::write(bench.project.join("flood"), &flood)?;
    fs::write(bench.scratch.join("tmux.conf"), "set -g history-limit 10000\n")?;
    fs::write(
        bench.scratch.join("zellij.kdl"),
        "default_shell \"bash\"\nshow_startup_tips false\nshow_release_notes false\n",
    )?;
    bench.shell("safedev snapshot")?;
    let all = CONTENDERS.map(|(name, process, line)| (name, of_one(bench, process, line).ok()));
    let megabytes = flood.len() as f64 / 1e6;
    report(
        "a flood in a visible tab",
        "MB/s",
        all.map(|(name, it)| (name, it.map(|it| megabytes / it[0] * 1e3))),
    );
    report("key to echo", "ms", all.map(|(name, it)| (name, it.map(|it| it[1]))));
    report("memory, with full scrollback", "MB", all.map(|(name, it)| (name, it.map(|it| it[2]))));
    Ok(())
}

fn of_one(bench: &Bench, process: &str, line: &str) -> Result<[f64; 3]> {
    let others = memory_of(process);
    let mut session = Session::start(&bench.command(line))?;
    sleep(Duration::from_secs(3));
    session.keyboard.write_all(b"PS1='> '; clear\r")?;
    sleep(Duration::from_millis(500));
    let floods = (0..3).map(|_| {
        session.keyboard.write_all(b"clear\r")?;
        session.time("cat flood; printf '\\100'\r", b'@')
    });
    let flood = median_ms(floods.collect::<Result<_>>()?);
    let keys = (0..101).map(|_| {
        session.keyboard.write_all(b"\x15")?;
        session.time("&", b'&')
    });
    let echo = median_ms(keys.collect::<Result<_>>()?);
    let own = memory_of(process).into_iter().filter(|(pid, _)| !others.contains_key(pid));
    let memory = own.map(|(_, kibibytes)| kibibytes).sum::<f64>() * 1024.0 / 1e6;
    session.keyboard.write_all(b"\x15exit\r")?;
    sleep(Duration::from_secs(1));
    Ok([flood, echo, memory])
}

/// The proportional share, so that a program's code counts once however many processes run it.
fn memory_of(name: &str) -> HashMap<String, f64> {
    let of_one = |entry: fs::DirEntry| {
        fs::read_to_string(entry.path().join("comm")).ok().filter(|it| it.starts_with(name))?;
        let sums = fs::read_to_string(entry.path().join("smaps_rollup")).ok()?;
        let share =
            sums.lines().find_map(|line| line.strip_prefix("Pss:"))?.trim().strip_suffix(" kB")?;
        Some((entry.file_name().into_string().ok()?, share.parse().ok()?))
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(of_one).collect()
}

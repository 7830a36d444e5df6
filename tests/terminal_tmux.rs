//! Records real programs on a PTY, and checks that the emulator and tmux make the same text,
//! colours and cursor of each recording.

#![cfg(test)]

mod common;

use std::io::{Read, Write};
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use common::{CLAUDE, CODEX, model, scenario_with};
use portable_pty::{Child, CommandBuilder, PtySize, native_pty_system};
use ratatui::style::Modifier;
use safedev::terminal::{Color, Emulator, HistoryRequest, Screen, Seen, Size};
use tempfile::TempDir;

const SIZE: Size = Size { rows: 20, cols: 70 };
const PATIENCE: Duration = Duration::from_secs(90);

#[test]
fn bash() {
    compare(
        &["bash", "--norc", "--noprofile"],
        &[
            ("", "$"),
            ("ls --color -d /dev/null /tmp; grep --color -n 7 sample.c; echo $((6*7))!\r", "42!"),
            (&format!("echo {}end", "界 wide ".repeat(12)), "end"),
            ("\x01\x1bf \x1b[C\x1b[3~inserted", "inserted"),
            ("\x05$((2*4))\r", "end8"),
            ("tput smacs; echo lqk; tput rmacs setaf 208; echo $((3*3))!\r", "9!"),
            ("\x0c\x12grep", "reverse-i-search"),
        ],
    );
}

#[test]
fn vim() {
    let settings = "syntax on | colorscheme blue | set number mouse=a cursorline";
    compare(
        &["vim", "-N", "-n", "-u", "NONE", "-i", "NONE", "-c", settings, "sample.c"],
        &[
            ("", "value_9"),
            ("\x05\x05\x05\x04", "value_21"),
            (":set termguicolors | colorscheme desert | vsplit\rOtyped 界\x1b", "typed"),
            ("3ddG", "value_99"),
            ("\x19\x19Vkk", "VISUAL"),
            ("\x1b:!echo $((6*7))_\r", "42_"),
        ],
    );
}

#[test]
fn htop() {
    let only_this_test = format!("--pid={}", std::process::id());
    compare(
        &["htop", &only_this_test],
        &[("", "Kill"), ("t\x1bOB\x1bOQ", "Display options"), ("qh", "Released")],
    );
}

#[test]
fn less() {
    compare(
        &["less", "-R", "sample.c"],
        &[("", "sample.c"), (" ", "value_27"), ("kkk/value_7\r", "value_75"), ("G", "(END)")],
    );
}

#[test]
fn codex() {
    scenario_with(&[CODEX], |world| {
        let _model = model::start(world, "cat sample.c");
        let start = format!(
            r#"mkdir ~/.codex
            printf '[features]\ndaemon_auto_start = false\n[projects."%s"]\ntrust_level = "trusted"\n' "$PWD" >> ~/.codex/config.toml
            echo '{{"auth_mode": "apikey", "OPENAI_API_KEY": "{}"}}' > ~/.codex/auth.json
            exec codex --dangerously-bypass-approvals-and-sandbox -c check_for_update_on_startup=false"#,
            model::API_KEY
        );
        let steps = [
            ("", "GPT"),
            ("\x1b[200~read 界 it\x1b[201~", "read 界 it"),
            ("\r", model::LAST_WORDS),
        ];
        compare(&["sh", "-c", &start], &steps);
    });
}

#[test]
fn claude_code() {
    scenario_with(&[CLAUDE], |_| {
        let start = r#"
            printf '{"hasCompletedOnboarding": true, "projects": {"%s": {"hasTrustDialogAccepted": true}}}' "$PWD" > ~/.claude.json
            export ANTHROPIC_BASE_URL=http://model.test ANTHROPIC_AUTH_TOKEN=made-up
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 exec claude"#;
        let steps = [("", "Claude Code"), ("one 界", "one 界"), ("\x1b[13;2utwo", "two")];
        compare(&["sh", "-c", start], &steps);
    });
}

/// Codex's inline mode keeps its input at the bottom and scrolls history through a region above it.
#[test]
fn history_above_a_fixed_input() {
    let script = r"printf '\033[19H\033[44m> input\033[K\033[m\033[1;18r\033[18H'
        cat sample.c; printf '\033[r\033[20Hready'; read line";
    compare(&["sh", "-c", script], &[("", "ready")]);
}

/// Types each step's keys, waits for its text, and compares everything recorded until then.
fn compare(argv: &[&str], steps: &[(&str, &str)]) {
    if ![argv[0], "tmux"].into_iter().all(is_installed) {
        return;
    }
    let home = TempDir::new().unwrap();
    let line =
        |n: usize| format!("int value_{n} = {n};\t/* é 界 {} */\n", "long ".repeat(n % 5 * n % 17));
    std::fs::write(home.path().join("sample.c"), (0..100).map(line).collect::<String>()).unwrap();
    let mut program = Program::start(argv, &home);
    let tmux = Tmux(home);
    for (index, (keys, text)) in steps.iter().enumerate() {
        program.type_and_wait(keys, text);
        // A read can end anywhere: drop half a character, and cancel half a sequence.
        let whole = program.recording.utf8_chunks().next().unwrap().valid();
        // tmux does not capture the blanks at the end of a row, so a second pass ends each in a bar.
        let bars = (1..=SIZE.rows).map(|row| format!("\x1b[m\x1b[{row};{}H|", SIZE.cols));
        for (pass, ending) in [String::new(), bars.collect()].iter().enumerate() {
            let recording = format!("{whole}\x18{ending}\x1b]2;played\x07");
            let theirs = tmux.play(&format!("step{index}-{pass}"), &recording);
            assert_same(&emulate(&recording), &theirs, keys);
        }
    }
}

fn assert_same(ours: &Picture, theirs: &Picture, keys: &str) {
    let text = |row: &Vec<Cell>| row.iter().map(|cell| cell.0).collect::<String>();
    let [our_text, their_text] =
        [ours, theirs].map(|picture| picture.rows.iter().map(text).collect::<Vec<_>>());
    assert_eq!(our_text, their_text, "text after {keys:?}");
    for (ours, theirs) in ours.rows.iter().zip(&theirs.rows) {
        assert_eq!(ours, theirs, "colours of {:?} after {keys:?}", text(ours));
    }
    assert_eq!(ours.cursor, theirs.cursor, "cursor after {keys:?}");
}

fn is_installed(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap();
    let found = std::env::split_paths(&path).any(|folder| folder.join(program).exists());
    if !found {
        common::cannot_run(&format!("{program} is not installed"));
    }
    found
}

struct Program {
    child: Box<dyn Child + Send + Sync>,
    input: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    emulator: Emulator,
    recording: Vec<u8>,
}

impl Program {
    fn start(argv: &[&str], home: &TempDir) -> Self {
        let size = PtySize { rows: SIZE.rows, cols: SIZE.cols, ..PtySize::default() };
        let pty = native_pty_system().openpty(size).unwrap();
        let mut command = CommandBuilder::from_argv(argv.iter().map(Into::into).collect());
        command.cwd(home.path());
        command.env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", home.path());
        command.env("SHELL", "/bin/sh");
        std::env::var_os("SSL_CERT_FILE").inspect(|file| command.env("SSL_CERT_FILE", file));
        for (name, value) in [("TERM", "xterm-256color"), ("LANG", "C.UTF-8"), ("PS1", "$ ")] {
            command.env(name, value);
        }
        let (mut reader, (sender, output)) = (pty.master.try_clone_reader().unwrap(), channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut buffer)
                && sender.send(buffer[..count].to_vec()).is_ok()
            {}
        });
        Self {
            child: pty.slave.spawn_command(command).unwrap(),
            input: pty.master.take_writer().unwrap(),
            output,
            emulator: Emulator::new(SIZE),
            recording: Vec::new(),
        }
    }

    fn type_and_wait(&mut self, keys: &str, text: &str) {
        self.input.write_all(keys.as_bytes()).unwrap();
        let deadline = Instant::now() + PATIENCE;
        while let shown = screen(&mut self.emulator).text()
            && !shown.contains(text)
        {
            let output = self.output.recv_timeout(deadline - Instant::now());
            let output = output.unwrap_or_else(|_| panic!("{text:?} never showed in:\n{shown}"));
            self.input.write_all(&self.emulator.feed(&output).replies).unwrap();
            self.recording.extend(output);
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn screen(emulator: &mut Emulator) -> Screen {
    let mut screen = Screen::default();
    screen.apply(emulator.update(&mut Seen::default()).unwrap());
    screen
}

/// A character, its foreground and background, and its attributes.
type Cell = (char, Color, Color, Modifier);
const BLANK: Cell = (' ', Color::Default, Color::Default, Modifier::empty());

struct Picture {
    /// The scrollback, then the screen.
    rows: Vec<Vec<Cell>>,
    /// Row, column, and 1 if it shows.
    cursor: Vec<u16>,
}

/// Leaves out what cannot be seen, and the blanks at the end.
fn visible(cells: impl Iterator<Item = Cell>) -> Vec<Cell> {
    let marked = Modifier::REVERSED | Modifier::UNDERLINED;
    let plain = |cell: Cell| match cell {
        (' ', _, bg, set) if !set.intersects(marked) => {
            (' ', Color::Default, bg, Modifier::empty())
        }
        _ => cell,
    };
    let mut cells: Vec<_> = cells.map(plain).collect();
    while cells.pop_if(|cell| cell.0 == ' ').is_some() {}
    cells
}

fn emulate(recording: &str) -> Picture {
    let mut emulator = Emulator::new(SIZE);
    emulator.feed(recording.as_bytes());
    let page = emulator.history(HistoryRequest::Page { top: 0, count: u16::MAX });
    let rows = page.rows.iter().map(|row| {
        visible(row.cells().flat_map(|(_, text, style)| {
            text.chars().map(move |c| (c, style.fg, style.bg, style.modifiers()))
        }))
    });
    let cursor = screen(&mut emulator).cursor();
    Picture { rows: rows.collect(), cursor: vec![cursor.row, cursor.col, cursor.visible.into()] }
}

/// A tmux server of the test's own, with its socket in this folder.
struct Tmux(TempDir);

impl Tmux {
    fn command(&self) -> Command {
        let mut command = Command::new("tmux");
        command.current_dir(&self.0).env("LC_ALL", "C.UTF-8").env("SHELL", "/bin/sh");
        command.args(["-u", "-f", "/dev/null", "-S"]).arg(self.0.path().join("socket"));
        command
    }

    fn run(&self, words: &str, last: &str) -> String {
        let output = self.command().args(words.split(' ')).arg(last).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn play(&self, name: &str, recording: &str) -> Picture {
        let Size { rows, cols } = SIZE;
        std::fs::write(self.0.path().join(name), recording).unwrap();
        let player = format!("stty raw -echo; cat {name}; exec cat >/dev/null");
        self.run(&format!("new-session -d -s {name} -x {cols} -y {rows}"), &player);
        let ask = |format| self.run(&format!("display-message -p -t {name}"), format);
        let deadline = Instant::now() + PATIENCE;
        while ask("#{pane_title}") != "played\n" {
            assert!(Instant::now() < deadline, "tmux never played the recording");
        }
        let cursor = ask("#{cursor_y} #{cursor_x} #{cursor_flag}");
        let mut cursor: Vec<u16> = cursor.split_whitespace().map(|n| n.parse().unwrap()).collect();
        cursor[1] = cursor[1].min(cols - 1);
        Picture { rows: parse_capture(&self.run("capture-pane -p -e -N -S - -t", name)), cursor }
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        let _ = self.command().arg("kill-server").output();
    }
}

/// Reads tmux's own notation, with no help from the code under test.
fn parse_capture(capture: &str) -> Vec<Vec<Cell>> {
    let (mut pen, mut draws_lines) = (BLANK, false);
    let rows = capture.lines().map(|line| {
        let (mut chars, mut cells) = (line.chars(), Vec::new());
        while let Some(c) = chars.next() {
            match c {
                '\x1b' => {
                    let sgr: String = chars.by_ref().skip(1).take_while(|&c| c != 'm').collect();
                    apply_sgr(&sgr, &mut pen);
                }
                '\x0e' | '\x0f' => draws_lines = c == '\x0e',
                _ => {
                    let mut lines = "lqkxmjtu".chars().zip("┌─┐│└┘├┤".chars());
                    let drawn = lines.find(|(letter, _)| draws_lines && *letter == c);
                    cells.push((drawn.map_or(c, |(_, line)| line), pen.1, pen.2, pen.3));
                }
            }
        }
        visible(cells.into_iter())
    });
    rows.collect()
}

fn apply_sgr(sgr: &str, pen: &mut Cell) {
    let mut codes = sgr.split(';').map(|code| code.parse::<u8>().unwrap());
    while let Some(code) = codes.next() {
        let mut next = || codes.next().unwrap();
        let slot = if matches!(code, 30..=39 | 90..=97) { &mut pen.1 } else { &mut pen.2 };
        match code {
            0 => *pen = BLANK,
            1 => pen.3 |= Modifier::BOLD,
            2 => pen.3 |= Modifier::DIM,
            3 => pen.3 |= Modifier::ITALIC,
            4 => pen.3 |= Modifier::UNDERLINED,
            7 => pen.3 |= Modifier::REVERSED,
            30..=37 | 40..=47 => *slot = Color::Indexed(code % 10),
            90..=97 | 100..=107 => *slot = Color::Indexed(code % 10 + 8),
            39 | 49 => *slot = Color::Default,
            38 | 48 if next() == 5 => *slot = Color::Indexed(next()),
            38 | 48 => *slot = Color::Rgb(next(), next(), next()),
            _ => panic!("tmux used SGR {code}, which this test cannot read"),
        }
    }
}

//! A program on a real PTY, and the screen that a user would see.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use rustix::termios::{LocalModes, tcgetattr};
use safedev::terminal::pty::Pty;
use safedev::terminal::{Emulator, Screen, Seen, Size};

pub struct Terminal {
    pty: Pty,
    keyboard: File,
    /// The screen, and every byte that has been written to it.
    shown: Arc<Mutex<(Emulator, Vec<u8>)>>,
    status: Option<i32>,
}

impl Terminal {
    pub fn spawn(mut command: Command, rows: u16, cols: u16) -> Self {
        let own: Vec<_> = command.get_envs().map(|(name, _)| name.to_owned()).collect();
        command.envs(std::env::vars_os().filter(|(name, _)| !own.contains(name)));
        let pty = Pty::spawn(&command, rows, cols).unwrap();
        let (mut output, keyboard) =
            (File::from(pty.channel().unwrap()), pty.channel().unwrap().into());
        let shown = Arc::new(Mutex::new((Emulator::new(Size { rows, cols }), Vec::new())));
        let display = shown.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 16 * 1024];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                let mut shown = display.lock().unwrap();
                shown.1.extend(&buffer[..length]);
                let replies = shown.0.feed(&buffer[..length]).replies;
                drop(shown);
                let _ = output.write_all(&replies);
            }
        });
        Self { pty, keyboard, shown, status: None }
    }

    /// Never half of a frame.
    pub fn screen(&self) -> Screen {
        super::eventually("the end of a frame", || {
            let (emulator, output) = &mut *self.shown.lock().unwrap();
            let last_mark = output.windows(8).rfind(|bytes| bytes.starts_with(b"\x1b[?2026"));
            (last_mark != Some(b"\x1b[?2026h")).then(|| screen_of(emulator))
        })
    }

    pub fn text(&self) -> String {
        self.screen().text()
    }

    pub fn raw_output(&self) -> String {
        String::from_utf8_lossy(&self.shown.lock().unwrap().1).into_owned()
    }

    /// Gives the screen that holds the text.
    #[track_caller]
    pub fn wait_for(&self, wanted: &str) -> String {
        self.wait_for_screen(wanted, |text| text.contains(wanted))
    }

    #[track_caller]
    pub fn wait_for_screen(&self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        let found =
            super::within(super::patience(), || Some(self.text()).filter(|text| holds(text)));
        found.unwrap_or_else(|| panic!("gave up waiting for {what:?} on:\n{}", self.text()))
    }

    pub fn press(&self, keys: &str) {
        super::need(keys);
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
    }

    pub fn resize(&self, rows: u16, cols: u16) {
        self.shown.lock().unwrap().0.resize(Size { rows, cols });
        self.pty.resize(rows, cols).unwrap();
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.pty.pid as i32).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    /// As a shell gives it.
    #[track_caller]
    pub fn exit_status(&mut self) -> i32 {
        let ended = || waitpid(Some(self.pid()), WaitOptions::NOHANG).unwrap();
        let ended = self.status.or_else(|| {
            let (_, status) = super::within(super::patience(), ended)?;
            status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal))
        });
        self.status = ended;
        ended.unwrap_or_else(|| panic!("the program has not ended:\n{}", self.text()))
    }

    #[track_caller]
    pub fn assert_restored(&self) {
        let modes = tcgetattr(&self.keyboard).unwrap().local_modes;
        assert!(modes.contains(LocalModes::ICANON | LocalModes::ECHO), "the terminal is still raw");
        let untouched = screen_of(&mut Emulator::new(Size::default())).modes();
        super::wait_until("the terminal's modes to be reset", || {
            self.screen().modes() == untouched && self.screen().cursor().visible
        });
    }
}

fn screen_of(emulator: &mut Emulator) -> Screen {
    let mut screen = Screen::default();
    screen.apply(emulator.update(&mut Seen::default()).unwrap());
    screen
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.status.is_none() {
            let _ = kill_process(self.pid(), Signal::KILL);
            let _ = waitpid(Some(self.pid()), WaitOptions::empty());
        }
    }
}

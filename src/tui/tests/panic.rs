//! The terminal comes back after a panic. The test runs itself again on a PTY, and panics there.

use std::fs::File;
use std::io::Read;
use std::process::Command;

use rustix::process::{Pid, WaitOptions, waitpid};
use rustix::termios::{LocalModes, tcgetattr};

use crate::terminal::pty::Pty;
use crate::terminal::{Emulator, Screen, Seen, Size};
use crate::tui::mailbox::Mailbox;
use crate::tui::outer::Outer;

const ON_THE_PTY: &str = "SAFEDEV_TEST_PANICS";

#[test]
fn a_panic_on_any_thread_restores_the_terminal_and_shows_its_message() {
    if std::env::var_os(ON_THE_PTY).is_some() {
        let _outer = Outer::take(&Mailbox::new().0).unwrap();
        return drop(std::thread::spawn(|| panic!("on purpose")).join());
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]);
    let pty = Pty::spawn(command.env(ON_THE_PTY, "1"), 24, 80).unwrap();
    let (mut terminal, mut output) = (File::from(pty.channel().unwrap()), Vec::new());
    // Linux ends a PTY's output with an error.
    let _ = terminal.read_to_end(&mut output);
    let (_, status) =
        waitpid(Pid::from_raw(pty.pid as i32), WaitOptions::empty()).unwrap().unwrap();

    let (mut emulator, mut screen) = (Emulator::new(Size::default()), Screen::default());
    screen.apply(emulator.update(&mut Seen::default()).unwrap());
    let untouched = screen.modes();
    emulator.feed(&output);
    screen.apply(emulator.update(&mut Seen::default()).unwrap());
    assert!(String::from_utf8_lossy(&output).contains("\x1b[?1049h"), "it never took the terminal");
    assert_eq!((status.exit_status(), screen.modes()), (Some(101), untouched));
    assert!(screen.text().contains("on purpose"), "{}", screen.text());
    assert!(tcgetattr(&terminal).unwrap().local_modes.contains(LocalModes::ICANON));
}

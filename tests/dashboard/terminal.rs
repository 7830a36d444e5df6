//! The user's own terminal: it always comes back, at any size and in any colours.

use rustix::process::{Signal, kill_process};

use crate::common::{Terminal, assert_has, assert_lacks, scenario, wait_until};
use crate::{DOWN, Dashboard, PROMPT, shell};

#[test]
fn it_is_restored_on_quitting_and_on_every_signal() {
    scenario(|world| {
        for signal in
            [None, Some(Signal::TERM), Some(Signal::HUP), Some(Signal::INT), Some(Signal::QUIT)]
        {
            let mut terminal = world.terminal(&[]);
            terminal.wait_for("Welcome to SafeDev");
            signal.map_or_else(|| terminal.press("q"), |signal| terminal.signal(signal));
            assert_eq!(terminal.exit_status(), signal.map_or(0, |signal| 128 + signal.as_raw()));
            terminal.assert_restored();
        }
    });
}

#[test]
fn a_tiny_terminal_says_so_and_loses_no_text() {
    scenario(|world| {
        let terminal = shell(world);
        terminal.press("echo $((6 * 7))-is-a-line-that-is-longer-than-the-narrowest-window\r");
        terminal.wait_for("42-is-a-line");
        terminal.resize(4, 20);
        terminal.wait_for("Too small");
        terminal.resize(10, 40);
        terminal.wait_for("│42-is-a-line-that-is-longer-than-the-n│");
        terminal.resize(30, 100);
        terminal.wait_for("42-is-a-line-that-is-longer-than-the-narrowest-window");
    });
}

#[test]
fn a_broken_config_or_theme_is_reported_with_its_line() {
    scenario(|world| {
        world.write(world.state.join("themes/mine.toml"), "[colors]\n\naccent = 'blurple'");
        for (config, message) in [
            ("[dashboard]\ntheme = 'mine'", "mine.toml, line 3"),
            ("[dashboard]\ntheme = 'none'", "config.toml, line 2"),
            ("[dashboard.keys]\nquit = 'hyper-q'", "config.toml, line 2"),
        ] {
            world.set_config(config);
            let mut terminal = world.terminal(&[]);
            terminal.wait_for(message);
            assert_eq!(terminal.exit_status(), 1);
            terminal.assert_restored();
        }
    });
}

#[test]
fn a_theme_is_previewed_and_then_remembered() {
    scenario(|world| {
        world.set_config("# Mine.\n");
        world.write(world.state.join("themes/mine.toml"), "[colors]\nbackground = '#010203'");
        let terminal = world.terminal(&[]);
        terminal.wait_for("Welcome");
        terminal.press(&format!("T{}", DOWN.repeat(20)));
        wait_until("the preview", || terminal.raw_output().contains("48;2;1;2;3"));
        terminal.press("\r");
        wait_until("the config", || {
            world.read(world.state.join("config.toml")).contains("theme = \"mine\"")
        });
        assert_has(&world.read(world.state.join("config.toml")), "# Mine.");
    });
}

#[test]
fn no_color_draws_no_colour() {
    scenario(|world| {
        let mut command = world.command(&[]);
        command.env("NO_COLOR", "1");
        let terminal = Terminal::spawn(command, 24, 80);
        terminal.wait_for("Welcome");
        terminal.press("m");
        terminal.wait_for("Open a shell");
        assert_has(&terminal.raw_output(), "\x1b[7m");
        ["38;", "48;"].into_iter().for_each(|colour| {
            assert_lacks(&terminal.raw_output(), &format!("{colour}2;"));
            assert_lacks(&terminal.raw_output(), &format!("{colour}5;"));
        });
    });
}

#[test]
fn keys_and_the_prefix_can_be_rebound() {
    scenario(|world| {
        world.set_config("[dashboard]\nprefix = 'ctrl-a'\n[dashboard.keys]\nquit = 'Q'");
        let mut terminal = shell(world);
        terminal.wait_for("Ctrl-a then");
        terminal.press("\x01Q");
        assert_eq!(terminal.exit_status(), 0);
    });
}

#[test]
fn a_dead_keeper_is_reported_and_the_next_shell_works() {
    scenario(|world| {
        let terminal = shell(world);
        kill_process(world.keeper(), Signal::KILL).unwrap();
        terminal.wait_for("the keeper of shop ended");
        terminal.press("\r");
        terminal.wait_until_gone("the keeper of shop ended");
        terminal.press("s");
        terminal.wait_for(PROMPT);
    });
}

#[test]
fn a_keeper_that_hangs_freezes_no_frame() {
    scenario(|world| {
        let terminal = crate::overview(world);
        kill_process(world.keeper(), Signal::STOP).unwrap();
        terminal.press("D");
        terminal.wait_for("Looking at the box");
        terminal.press("\x03?");
        terminal.wait_for("every key goes to the program");
        kill_process(world.keeper(), Signal::CONT).unwrap();
    });
}

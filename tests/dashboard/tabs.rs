//! Tabs: their keys, their life, and how they are arranged.

use crate::common::{assert_lacks, scenario, wait_until};
use crate::{Dashboard, PREFIX, PROMPT, overview, shell};

#[test]
fn the_shell_command_ends_with_its_program() {
    scenario(|world| {
        let mut terminal = world.terminal(&["shell"]);
        terminal.wait_for(PROMPT);
        terminal.press("exit 7\r");
        assert_eq!(terminal.exit_status(), 7);
        terminal.assert_restored();
        assert_eq!(world.client().state().unwrap().tabs, []);
    });
}

#[test]
fn a_tab_outlives_the_dashboard_with_its_scrollback_and_modes() {
    scenario(|world| {
        let mut first = shell(world);
        first.press("seq -f 'line %g.' 300; printf '\\e[?1h'; cat -v\r");
        first.wait_for("line 300.");
        first.command("q");
        assert_eq!(first.exit_status(), 0);

        let second = overview(world);
        second.click("2 shop:shell");
        second.wait_for("line 300.");
        second.press(&format!("\x1b[A{PREFIX}{PREFIX}\r"));
        second.wait_for("^[OA^]");
        second.command("/line 17.\r");
        second.wait_for("line 18.");
        second.press("q");
        second.wait_for("line 300.");
    });
}

#[test]
fn keys_typed_before_a_tab_has_opened_reach_it() {
    scenario(|world| {
        let terminal = overview(world);
        terminal.press("secho $((6 * 7)) apples\r");
        terminal.wait_for("42 apples");
    });
}

#[test]
fn a_program_gets_its_mouse_focus_and_modified_keys() {
    scenario(|world| {
        let terminal = shell(world);
        terminal.press("clear; printf '\\e[?1000;1006;1004h\\e[>1u\\e[5 qready\\n'; cat -v\r");
        let (x, y) = terminal.place_of("│ready");
        terminal.press(&format!("\x1b[<0;{};{y}M\x1b[O\x1b[13;2u", x + 3));
        ["^[[<0;3;1M", "^[[O", "^[[13;2u"]
            .into_iter()
            .for_each(|sent| drop(terminal.wait_for(sent)));
        assert_eq!(terminal.screen().cursor().shape, safedev::terminal::CursorShape::BlinkingBar);
    });
}

#[test]
fn an_ended_tab_shows_its_status_and_restarts() {
    scenario(|world| {
        let terminal = overview(world);
        terminal.press("esh -c 'echo x >> runs; exit $(wc -l < runs)'\r");
        terminal.wait_for("ended with exit status 1");
        terminal.press("R");
        assert_lacks(&terminal.wait_for("ended with exit status 2"), "3 shop");
        terminal.press("x");
        wait_until("the tab to go", || world.client().state().unwrap().tabs.is_empty());
    });
}

#[test]
fn closing_asks_only_while_something_runs() {
    scenario(|world| {
        let terminal = shell(world);
        terminal.command("x");
        terminal.wait_for("Projects");
        terminal.press("ssh -c 'echo $((6 * 7)) apples; exec sleep 1000'\r");
        terminal.wait_for("42 apples");
        terminal.command("x");
        terminal.wait_for("Close shop:shell?");
        terminal.press("\r");
        terminal.wait_until_gone("Close shop:shell?");
        assert_eq!(world.client().state().unwrap().tabs.len(), 1, "it opens on Cancel");
        terminal.command("x");
        terminal.wait_for("Close shop:shell?");
        terminal.click("Close it");
        wait_until("the tab to go", || world.client().state().unwrap().tabs.is_empty());
    });
}

#[test]
fn a_split_and_a_zoom_resize_their_programs() {
    scenario(|world| {
        let terminal = shell(world);
        terminal.command(",left\r");
        terminal.wait_for("2 shop:left");
        terminal.command("|\r");
        let reports = |size: &str, side: &str| {
            // The keys may overtake the new size, so the program waits for it.
            let wait = format!("until [ \"$(stty size)\" = '{size}' ]; do sleep 0.01; done");
            terminal.press(&format!("{wait}; clear; echo {side}-$((6 * 7))\r"));
            terminal.wait_for(&format!("{side}-42"))
        };
        reports("26 48", "right");
        terminal.command("o");
        assert!(reports("26 48", "left").contains("right-42"));
        terminal.command("z");
        assert_lacks(&reports("29 100", "zoomed"), "right-42");
    });
}

#[test]
fn a_hidden_tab_reports_its_state_and_one_key_goes_there() {
    scenario(|world| {
        let terminal = shell(world);
        let steps = [
            ("\\e]7501;state=working\\a", "◆ working"),
            ("\\e]7501;state=done\\a", "✓ done"),
            ("\\e]7501;state=idle\\a\\a", "▲ needs you"),
        ];
        let script = steps.iter().enumerate().map(|(step, (sent, _))| {
            format!("until [ -e go{step} ]; do sleep 0.01; done; printf '{sent}'\n")
        });
        world.write("steps.sh", &script.collect::<String>());
        terminal.press("bash steps.sh\r");
        terminal.command("1");
        terminal.wait_for("Projects");
        for (step, (_, shown)) in steps.iter().enumerate() {
            world.write(format!("go{step}"), "");
            terminal.wait_for(&format!("2 shop:shell {shown}"));
        }
        assert!(terminal.raw_output().contains("\x1b]9;SafeDev: shop:shell is done"));
        terminal.press(" ");
        terminal.wait_for(PROMPT);
        wait_until("the bell to be forgotten", || {
            world.client().state().unwrap().tabs[0].alert.is_none()
        });
    });
}

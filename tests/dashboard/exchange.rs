//! What passes between a tab and the desktop: pastes, copies, files and images.

use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::common::{Terminal, assert_lacks, scenario, wait_until};
use crate::{Dashboard, PROMPT, shell};

#[track_caller]
fn wait_for_copy(terminal: &Terminal, text: &str) {
    let request = format!("\x1b]52;c;{}\x1b", BASE64_STANDARD.encode(text));
    wait_until(&format!("a copy of {text:?}"), || terminal.raw_output().contains(&request));
}

#[test]
fn a_megabyte_is_pasted_whole_and_presses_no_key() {
    scenario(|world| {
        let terminal = shell(world);
        let text = "0123456789abcde\t".repeat(1 << 16);
        let length = text.len() + 1 + "\x1b[200~\x1b[201~".len();
        let reader = format!(
            "stty raw -echo; printf '\\e[?2004h%s' rea dy; head -c {length} > pasted; echo fin''ished\r"
        );
        terminal.press(&reader);
        terminal.wait_for("ready");
        terminal.press(&format!("\x1b[200~\x1dq{text}\x1b[201~"));
        terminal.wait_for("finished");
        assert!(world.read("pasted") == format!("\x1b[200~q{text}\x1b[201~"));
    });
}

#[test]
fn text_is_copied_by_mouse_and_by_keys() {
    scenario(|world| {
        let terminal = shell(world);
        terminal.press("clear; seq -f 'row %g of/many' 100\r");
        terminal.wait_for_screen("the next prompt", |screen| {
            screen.split_once("row 100 of").is_some_and(|(_, below)| below.contains(PROMPT))
        });
        let (x, y) = terminal.place_of("row 99 of");
        let (end_x, end_y) = (x + 6, y + 1);
        terminal
            .press(&format!("\x1b[<0;{x};{y}M\x1b[<32;{end_x};{end_y}M\x1b[<0;{end_x};{end_y}m"));
        wait_for_copy(&terminal, "row 99 of/many\nrow 100");
        terminal.press(&format!("\x1b[<0;{0};{y}M\x1b[<0;{0};{y}m", x + 8).repeat(2));
        wait_for_copy(&terminal, "of/many");

        terminal.press(&format!("\x1b[<64;{x};{y}M").repeat(40));
        terminal.wait_for("row 1 of");
        terminal.command("/row 2 \r");
        terminal.wait_for("newer");
        wait_until("the match", || {
            usize::from(terminal.screen().cursor().row) + 1 == terminal.place_of("row 2 of").1
        });
        terminal.press(&format!("v{}$", "j".repeat(40)));
        terminal.wait_for("row 42 of");
        terminal.press("$y");
        let rows: Vec<_> = (2..=42).map(|row| format!("row {row} of/many")).collect();
        wait_for_copy(&terminal, &rows.join("\n"));
    });
}

#[test]
fn a_program_writes_the_clipboard_only_with_consent() {
    scenario(|world| {
        let terminal = shell(world);
        let write = |text: &str| {
            terminal.press(&format!(
                "printf '\\e]52;c;{}\\a'; echo {text}-$((6 * 7))\r",
                BASE64_STANDARD.encode(text)
            ));
        };
        write("refused");
        terminal.wait_for("Enter confirms");
        terminal.press("\r");
        terminal.wait_until_gone("wants to write your clipboard");
        write("again");
        assert_lacks(&terminal.wait_for("again-42"), "wants to write your clipboard");
        assert_lacks(&terminal.raw_output(), "\x1b]52;");

        terminal.command("s");
        terminal.press("printf '\\e]52;c;%s\\a' $(printf 'a\\n%250s' b | base64 -w0)\r");
        let question = terminal.wait_for("Enter confirms");
        assert!(
            question.contains("a⏎") && question.contains("for 52 more characters"),
            "{question}"
        );
        terminal.press("\r");
        terminal.wait_until_gone("wants to write your clipboard");

        terminal.command("s");
        write("first");
        terminal.wait_for("Enter confirms");
        terminal.press("y\r");
        wait_for_copy(&terminal, "first");
        write("second");
        wait_for_copy(&terminal, "second");
    });
}

#[test]
fn a_host_file_and_a_clipboard_image_reach_the_box() {
    scenario(|world| {
        world.write("../Pictures/a shot.txt", "from the host\n");
        let tool = world.root.join("tools/pngpaste");
        world.write(&tool, "#!/bin/sh\nprintf '\\211PNG from the clipboard\\n'");
        std::fs::set_permissions(&tool, PermissionsExt::from_mode(0o755)).unwrap();
        let mut command = world.command(&["shell"]);
        command.env(
            "PATH",
            format!("{}:{}", world.root.join("tools").display(), std::env::var("PATH").unwrap()),
        );
        let terminal = Terminal::spawn(command, 30, 120);
        terminal.wait_for(PROMPT);

        for (keys, name, text) in [
            ("f~/Pic\ta\t\r", "a_shot.txt", "from the host"),
            ("v", "clipboard.png", "from the clipboard"),
        ] {
            terminal.press("cat ");
            terminal.command(keys);
            terminal.wait_for_screen(name, |screen| screen.contains(&format!("-{name}")));
            terminal.press("\r");
            terminal.wait_for(text);
        }
    });
}

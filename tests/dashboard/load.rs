//! Many projects and tabs, a flood, and an idle dashboard.

use safedev::keeper::Client;
use safedev::keeper::calls::{Launch, OpenTab};
use safedev::keeper::state::Program;
use safedev::project::{Choices, Found, Home, Project};

use crate::common::{eventually, scenario, wait_until};
use crate::{Dashboard, shell};

#[test]
fn fifty_projects_and_twenty_tabs_stay_usable_during_a_flood() {
    scenario(|world| {
        let home = Home::at(&world.state).unwrap();
        let clients = (1..=50).map(|number| {
            let root = world.home.join(format!("repo{number:02}"));
            std::fs::create_dir(&root).unwrap();
            let Found::New(candidate) = Found::at(&home, &root).unwrap() else { panic!("known") };
            Client::new(Project::create(&home, &candidate.root, Choices::default()).unwrap())
        });
        let clients: Vec<_> = clients.collect();
        for client in &clients[..2] {
            world.safedev(&["up", "--project", &client.project().name]).ok();
        }
        for number in 0..20 {
            let argv =
                if number == 0 { vec!["yes".into(), "flood".into()] } else { vec!["cat".into()] };
            let launch =
                Launch { program: Program::Command(argv), subfolder: "".into(), yes: false };
            clients[number / 10]
                .call(OpenTab { launch, env: Default::default(), size: Default::default() })
                .unwrap();
        }

        let terminal = world.terminal(&[]);
        terminal.wait_for("1 of 50");
        terminal.press("/r47");
        terminal.wait_for("○ repo47");
        terminal.wait_until_gone("○ repo03");
        terminal.press("\r");
        terminal.click("2 repo01:yes");
        terminal.wait_for("│flood");
        terminal.command("|repo01 cat\r");
        for word in ["one", "two", "three"] {
            terminal.press(&format!("{word}\r"));
            terminal
                .wait_for_screen(word, |screen| screen.matches(&format!("│{word}")).count() == 2);
        }
        terminal.command("1");
        terminal.command("p");
        terminal.wait_for("21 cat");
    });
}

/// Counts frames and not time. The keeper's samples are the clock.
#[test]
fn an_idle_tab_draws_nothing_while_a_hidden_one_floods() {
    scenario(|world| {
        let terminal = shell(world);
        terminal.press("while sleep 0.01; do echo flood; done\r");
        terminal.wait_for("│flood");
        terminal.command("ecat\r");
        terminal.wait_for("╭ shop:cat");
        let samples = || world.client().state().unwrap().usage.len();
        eventually("two seconds without a frame", || {
            let (before, start) = (terminal.raw_output().len(), samples());
            wait_until("two samples", || samples() >= start + 2);
            (terminal.raw_output().len() == before).then_some(())
        });
    });
}

//! The real agents against mock providers, the secrets that they and git are lent, and editors.
#![cfg(test)]

#[path = "../common/mod.rs"]
mod common;
mod editors;
mod logins;
mod secrets;
mod setup;
mod turns;

use common::World;
use common::model::MADE_UP;

/// Searches the box's files and its processes' environments.
#[track_caller]
fn assert_no_secret_in_the_box(world: &World) {
    // In two halves, so that the search does not find its own command.
    let (start, end) = MADE_UP.split_at(3);
    let search = format!(
        "echo {start}''{end}- > /tmp/control
        grep -rlsF -f /tmp/control /home /run/safedev/provided /tmp /var/tmp /workspaces /proc/[0-9]*/environ"
    );
    assert_eq!(world.in_box(&search).stdout, "/tmp/control\n");
    let records = "grep -rlF made-up- $SAFEDEV_HOME/boxes --include=*.log --include=*.json* --exclude-dir=home";
    assert_eq!(world.on_host(records).stdout, "");
}

/// An agent of the user's own, which is a shell with Codex's kind of login.
fn add_shell_agent(world: &World, more: &str) {
    world.set_config(&format!("[agent.codex]\nprogram = 'bash'\narguments = ['-c']\n{more}"));
}

fn as_agent(world: &World, script: &str) -> common::Outcome {
    world.safedev(&["codex", "--yes", script])
}

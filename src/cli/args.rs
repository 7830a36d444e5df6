//! What can be typed. The comments here are the help text.

use std::ffi::OsString;
use std::num::NonZeroU16;
use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::keeper::state::Program;
use crate::net::Rule;
use crate::project::journal::ActionId;
use crate::project::{BackendKind, Mode, Network};
use crate::snapshot::SnapshotId;

const EXAMPLES: &str = "\
Examples:
  safedev                          open the dashboard
  safedev shell                    open a shell in this repo's box
  safedev claude 'fix the tests'   hand the repo to an agent, with your login lent
  safedev run --yes npm install    install in the box, after a snapshot
  safedev inspect last             see what that did
  safedev rollback                 take it back";

/// A disposable dev box for every repo.
#[derive(Parser)]
#[command(name = "safedev", version, after_help = EXAMPLES)]
pub struct Args {
    /// The project's folder or its box's name [default: the current folder]
    #[arg(long, global = true, value_name = "PATH")]
    pub project: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Start the project's box, or change its mode
    Up(Up),
    /// Open a shell in the box
    Shell,
    /// Run a command in the box
    Run {
        /// Approve the command's installs, with their scripts
        #[arg(long, short)]
        yes: bool,
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Start Codex in the box
    Codex(AgentArgs),
    /// Start Claude Code in the box
    Claude(AgentArgs),
    /// Start an agent in the box
    Agent {
        /// codex, claude, omp, cursor or your own [default: the config's]
        name: Option<String>,
        #[command(flatten)]
        agent: AgentArgs,
    },
    /// Show all boxes, in the dashboard if there is a terminal
    Ps {
        #[arg(long)]
        json: bool,
    },
    /// Print all boxes
    List {
        #[arg(long)]
        json: bool,
    },
    /// Stop the box and its tabs, and keep its files
    Stop {
        /// Stop every box
        #[arg(long, conflicts_with = "project")]
        all: bool,
    },
    /// Take a snapshot, or list them
    Snapshot {
        #[command(subcommand)]
        command: Option<SnapshotCommand>,
        #[arg(long, global = true)]
        json: bool,
    },
    /// Show what has changed since a snapshot
    Diff(Diff),
    /// Restore the project's files, after a preview and a backup
    Rollback(Rollback),
    /// Show what an action did
    Inspect {
        /// `last`, or an action's number
        #[arg(value_parser = which_action, default_value = "last")]
        action: WhichAction,
        #[arg(long)]
        json: bool,
    },
    /// Show, keep or revert what the box changed in files that your machine runs by itself
    Review(Review),
    /// Let the box read a secret file, or list those files
    Share { files: Vec<PathBuf> },
    /// Keep a file from the box
    Hide {
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Change the project's network rules, or read its log
    #[command(subcommand)]
    Net(NetCommand),
    /// Forward the box's ports to this machine by hand
    #[command(subcommand)]
    Port(PortCommand),
    /// Store secrets, which a box can use and cannot read
    #[command(subcommand)]
    Secret(super::secret::Command),
    /// Choose how an agent in the box logs in
    Auth(super::auth::Args),
    /// Print the entry for ssh that leads into the box
    SshConfig {
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// What that entry runs
    #[command(hide = true)]
    SshProxy,
    /// Open the box in VS Code, Cursor or Zed, over SSH
    Open {
        /// vscode, cursor or zed [default: the first that is installed]
        #[arg(long, value_name = "NAME")]
        editor: Option<String>,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Check this machine, and give the fix for each fault
    Doctor,
    /// Remove the box, its home and its snapshots, and keep the repo
    Destroy {
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Add or update tools and agents, and make afresh the image that boxes start from
    Build(super::build::Args),
    /// Remove downloads and tools that no project uses
    Clean {
        /// Also those that stopped boxes use, which are fetched again when they are needed
        #[arg(long)]
        all: bool,
    },
    /// Print the completion script for a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man,
}

#[derive(clap::Args)]
pub struct Up {
    /// locked, normal or trusted
    #[arg(long)]
    pub mode: Option<Mode>,
    /// native, lima, docker or podman
    #[arg(long, value_name = "NAME")]
    pub backend: Option<BackendKind>,
    /// monitored, restricted or none
    #[arg(long)]
    pub network: Option<Network>,
    /// Add the folder even if it replaced a known project, or lies inside one
    #[arg(long, short)]
    pub yes: bool,
}

#[derive(clap::Args)]
pub struct AgentArgs {
    /// Approve the agent's login and its installs
    #[arg(long, short)]
    pub yes: bool,
    /// The agent's first prompt
    prompt: Option<OsString>,
    /// Passed on to the agent
    #[arg(last = true)]
    args: Vec<OsString>,
}

impl AgentArgs {
    pub fn program(&self, name: &str) -> Program {
        Program::Agent {
            name: name.to_owned(),
            args: self.args.iter().chain(&self.prompt).cloned().collect(),
        }
    }
}

#[derive(Subcommand)]
pub enum SnapshotCommand {
    /// List the snapshots, oldest first
    List,
}

#[derive(clap::Args)]
pub struct Diff {
    /// [default: the one that `rollback` restores]
    pub snapshot: Option<SnapshotId>,
    /// Show what one action changed instead
    #[arg(long, value_name = "ID", conflicts_with = "snapshot")]
    pub action: Option<ActionId>,
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct Rollback {
    /// [default: the newest taken before an install or agent, or on request]
    pub snapshot: Option<SnapshotId>,
    /// Undo only what this action changed, or recover the git ref that it lost
    #[arg(long, value_name = "ID", conflicts_with_all = ["snapshot", "undo"])]
    pub action: Option<ActionId>,
    /// Reverse the last rollback
    #[arg(long, conflicts_with = "snapshot")]
    pub undo: bool,
    /// Do not ask first
    #[arg(long, short)]
    pub yes: bool,
    /// Restore only these files or folders
    #[arg(last = true, conflicts_with_all = ["action", "undo"])]
    pub files: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub struct Review {
    /// Accept the changes
    #[arg(long, conflicts_with = "revert")]
    pub keep: bool,
    /// Put back what you last saw, after a backup
    #[arg(long)]
    pub revert: bool,
    /// [default: all]
    pub files: Vec<PathBuf>,
}

#[derive(Subcommand)]
pub enum NetCommand {
    /// Let the box reach a host, as in example.com, *.example.com:443, 10.0.0.0/8 or localhost:5432
    Allow(RuleArgs),
    /// Keep the box from a host, whatever else allows it
    Deny(RuleArgs),
    /// Remove a rule
    Forget(RuleArgs),
    /// Show the box's connections, oldest first
    Log {
        /// How many of the latest to show
        #[arg(long, default_value_t = 1000)]
        limit: usize,
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
pub struct RuleArgs {
    #[arg(value_name = "HOST[:PORT]")]
    pub rule: Rule,
    /// Change config.toml, which every project follows
    #[arg(long)]
    pub all_projects: bool,
}

#[derive(Subcommand)]
pub enum PortCommand {
    /// Forward a port whenever the box runs
    Add {
        port: NonZeroU16,
        /// The port on this machine [default: the same]
        host_port: Option<NonZeroU16>,
    },
    /// Stop forwarding a port
    Rm { port: NonZeroU16 },
    /// Show the forwarded ports
    List {
        #[arg(long)]
        json: bool,
    },
}

/// `None` is the last one.
#[derive(Clone, Copy)]
pub struct WhichAction(pub Option<ActionId>);

fn which_action(text: &str) -> Result<WhichAction, &'static str> {
    match text.eq_ignore_ascii_case("last") {
        true => Ok(WhichAction(None)),
        false => text
            .parse()
            .map(|id| WhichAction(Some(id)))
            .map_err(|_| "use `last` or an action's number"),
    }
}

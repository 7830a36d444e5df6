//! Everything that a key can do. This one table gives the bindings, the menu, the palette, the
//! footer, the help and the key reference in the docs.

/// Where a key is pressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    Overview,
    AfterPrefix,
    Scrolling,
    Dialog,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Project,
    Tab,
    Dashboard,
    Overview,
    Row,
    Scroll,
    Move,
}

impl Group {
    pub const ALL: [Self; 7] = [
        Self::Project,
        Self::Dashboard,
        Self::Tab,
        Self::Overview,
        Self::Row,
        Self::Scroll,
        Self::Move,
    ];

    pub fn contexts(self) -> &'static [Context] {
        match self {
            Self::Project | Self::Dashboard => &[Context::Overview, Context::AfterPrefix],
            Self::Tab => &[Context::AfterPrefix],
            Self::Overview | Self::Row => &[Context::Overview],
            Self::Scroll => &[Context::Scrolling],
            Self::Move => &[Context::Overview, Context::Scrolling, Context::Dialog],
        }
    }

    pub fn heading(self) -> &'static str {
        match self {
            Self::Project => "The project (in a tab, after the prefix)",
            Self::Dashboard => "The dashboard (in a tab, after the prefix)",
            Self::Tab => "Tabs (after the prefix)",
            Self::Overview => "The overview",
            Self::Row => "A row of a pane",
            Self::Scroll => "Scrollback",
            Self::Move => "Lists, dialogs and scrollback",
        }
    }

    pub fn commands(self) -> impl Iterator<Item = Command> {
        Command::ALL.iter().copied().filter(move |command| command.spec().group == self)
    }
}

pub struct Spec {
    pub group: Group,
    /// In config.toml. With spaces for its underscores, it is also the footer's word.
    pub name: &'static str,
    pub default_keys: &'static str,
    pub label: &'static str,
}

macro_rules! commands {
    ($($group:ident { $($command:ident, $name:literal, $keys:literal, $label:literal;)+ })+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Command { $($($command,)+)+ }

        impl Command {
            pub const ALL: &[Self] = &[$($(Self::$command,)+)+];

            pub fn spec(self) -> Spec {
                match self {
                    $($(Self::$command => Spec {
                        group: Group::$group, name: $name, default_keys: $keys, label: $label,
                    },)+)+
                }
            }
        }
    };
}

commands! {
    Project {
        Shell, "shell", "s", "Open a shell";
        Codex, "codex", "c", "Open Codex";
        Claude, "claude", "C", "Open Claude Code";
        Agent, "agent", "a", "Open an agent";
        Run, "run", "e", "Run a command";
        Editor, "editor", "E", "Open the box in your editor";
        Start, "start", "u", "Start the box";
        Stop, "stop", "S", "Stop the box";
        Snapshot, "snapshot", "t", "Take a snapshot";
        Rollback, "rollback", "r", "Roll back";
        Changes, "changes", "d", "Show what changed";
        Review, "review", "V", "Review secrets, and files that your machine runs";
        Inspect, "inspect", "i", "Inspect the last action";
        Mode, "mode", "M", "Change the mode";
        Network, "network", "W", "Change the network setting";
        Rules, "rules", "A", "Edit the network rules";
        Secrets, "secrets", "K", "Lend or revoke secrets and logins";
        Ports, "ports", "", "Edit the forwarded ports";
        Build, "build", "", "Update the tools and the backend's image";
        Destroy, "destroy", "D", "Destroy the box";
    }
    Dashboard {
        Menu, "menu", "m", "Open the menu";
        Palette, "palette", ":", "Find a command";
        Attend, "attend", "space !", "Go to the next thing that needs you";
        Tabs, "tabs", "w", "Choose a tab";
        Cancel, "cancel", "X", "Cancel slow work";
        StopAll, "stop_all", "", "Stop every box";
        Theme, "theme", "T", "Change the theme";
        Messages, "messages", "L", "Show past messages";
        Help, "help", "? f1", "Show the keys";
        Quit, "quit", "q ctrl-c", "Quit, and leave the tabs running";
    }
    Tab {
        Overview, "overview", "1", "Go to the overview; other digits pick a tab";
        NextTab, "next_tab", "n right", "Go to the next tab";
        PreviousTab, "previous_tab", "p left", "Go to the previous tab";
        Scroll, "scroll", "[ pageup", "Scroll back and copy";
        Search, "search", "/", "Search the scrollback";
        Zoom, "zoom", "z", "Zoom in or out";
        Split, "split", "| %", "Split the view, or end the split";
        OtherSide, "other_side", "o tab", "Go to the other side of the split";
        Rename, "rename", ",", "Rename the tab";
        SendFile, "send_file", "f", "Send a file into the box";
        SendImage, "send_image", "v", "Send the clipboard's image into the box";
        Restart, "restart", "R", "Restart an ended tab";
        Close, "close", "x", "Close the tab";
    }
    Overview {
        AddProject, "add_project", "n", "Add a project";
        Filter, "filter", "/", "Filter the projects";
    }
    Row {
        Undo, "undo", "z", "Undo this action, or restore this file";
        Allow, "allow", "y", "Allow this host, share this secret, or keep this change";
        Deny, "deny", "b", "Block this host, or hide this secret";
        Kill, "kill", "x", "Kill this process";
    }
    Scroll {
        Select, "select", "v space", "Start or drop a selection";
        Copy, "copy", "y", "Copy the selection, or else the line";
        Find, "find", "/ ?", "Search upwards";
        Older, "older", "n", "Go to the match above";
        Newer, "newer", "N", "Go to the match below";
        LineStart, "line_start", "0", "Go to the start of the line";
        LineEnd, "line_end", "$", "Go to the end of the line";
        Leave, "leave", "q ctrl-c", "Return to the program";
    }
    Move {
        Up, "up", "up k", "Up";
        Down, "down", "down j", "Down";
        Left, "left", "left h", "Left, or the previous pane";
        Right, "right", "right l", "Right, or the next pane";
        PageUp, "page_up", "pageup ctrl-b", "A page up";
        PageDown, "page_down", "pagedown ctrl-f", "A page down";
        Top, "top", "home g", "To the top";
        Bottom, "bottom", "end G", "To the bottom";
        Switch, "switch", "tab", "Between the projects and the pane, or to the next choice";
        Open, "open", "enter", "Open or choose";
        Back, "back", "esc", "Go back";
    }
}

impl Command {
    /// How far it moves in a list that shows `page` rows.
    pub fn distance(self, page: usize) -> Option<isize> {
        let page = page.max(1) as isize;
        Some(match self {
            Self::Up => -1,
            Self::Down => 1,
            Self::PageUp => -page,
            Self::PageDown => page,
            Self::Top => isize::MIN,
            Self::Bottom => isize::MAX,
            _ => return None,
        })
    }

    pub fn hint(self) -> Hint {
        self.called(&self.spec().name.replace('_', " "))
    }

    pub fn called(self, word: &str) -> Hint {
        Hint { command: self, word: word.to_owned() }
    }
}

/// An entry of the footer.
pub struct Hint {
    pub command: Command,
    pub word: String,
}

//! A user's machine in small: a home folder, a repo, and SafeDev's state.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use safedev::keeper::Client;
use safedev::project::{Found, Home};
use serde_json::Value;

use super::Terminal;

pub struct World {
    pub root: PathBuf,
    pub home: PathBuf,
    /// `SAFEDEV_HOME`.
    pub state: PathBuf,
    /// A git repo called `shop`, with one commit. Commands start here.
    pub project: PathBuf,
}

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        need_for(command);
        let Output { status, stdout, stderr } = command.output().unwrap();
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Self { status: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }

    /// The output of a command that must have worked.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{}\n{}", self.stdout, self.stderr);
        self.stdout
    }

    /// The messages of a command that must have failed.
    #[track_caller]
    pub fn failed(self) -> String {
        assert_ne!(self.status, Some(0), "{}\n{}", self.stdout, self.stderr);
        self.stderr
    }
}

fn need_for(command: &Command) {
    [command.get_program()].into_iter().chain(command.get_args()).for_each(super::need);
}

impl World {
    pub(super) fn new(root: &Path) -> Self {
        let (home, state) = (root.join("home"), root.join("state"));
        let world = Self { root: root.to_owned(), project: home.join("shop"), home, state };
        world.write(
            "../.gitconfig",
            "[user]\nname = Test\nemail = test@example.test\n[init]\ndefaultBranch = main\n",
        );
        world.add_repo("shop");
        world
    }

    /// Another repo in the home folder.
    pub fn add_repo(&self, name: &str) -> PathBuf {
        let folder = self.home.join(name);
        fs::create_dir_all(&folder).unwrap();
        let script = "git init -q && echo hello > README && git add . && git commit -qm first";
        Outcome::of(Command::new("sh").args(["-c", script]).current_dir(&folder)).ok();
        folder
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("safedev");
        command.args(args).current_dir(&self.project);
        need_for(&command);
        command
    }

    pub fn safedev(&self, args: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(args))
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.safedev(&[args, &["--json"]].concat()).ok()).unwrap()
    }

    pub fn in_box(&self, script: &str) -> Outcome {
        self.safedev(&["run", "bash", "-c", script])
    }

    pub fn on_host(&self, script: &str) -> Outcome {
        Outcome::of(Command::new("bash").args(["-c", script]).current_dir(&self.project))
    }

    /// `safedev` on a terminal of 100 by 30.
    pub fn terminal(&self, args: &[&str]) -> Terminal {
        Terminal::spawn(self.command(args), 30, 100)
    }

    /// For a project that is already known.
    pub fn client(&self) -> Client {
        match Found::at(&Home::at(&self.state).unwrap(), &self.project).unwrap() {
            Found::Known(project) => Client::new(project),
            Found::New(_) => panic!("the project has no box yet"),
        }
    }

    /// Paths are from the project's folder.
    pub fn write(&self, path: impl AsRef<Path>, text: &str) {
        let path = self.project.join(path);
        fs::create_dir_all(&self.project).and(fs::create_dir_all(path.parent().unwrap())).unwrap();
        fs::write(path, text).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.project.join(path)).unwrap()
    }

    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        self.project.join(path).symlink_metadata().is_ok()
    }

    pub fn set_config(&self, text: &str) {
        self.write(self.state.join("config.toml"), text);
    }

    /// The process id of the project's keeper.
    pub fn keeper(&self) -> rustix::process::Pid {
        let number = self.read(self.client().project().run_file("lock"));
        rustix::process::Pid::from_raw(number.trim().parse().unwrap()).unwrap()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        for entry in self.state.join("boxes").read_dir().into_iter().flatten().flatten() {
            if std::thread::panicking() {
                eprintln!(
                    "{}",
                    fs::read_to_string(entry.path().join("keeper.log")).unwrap_or_default()
                );
            }
            let _ = Command::new("safedev")
                .args(["destroy", "--yes", "--project"])
                .arg(entry.file_name())
                .output();
        }
    }
}

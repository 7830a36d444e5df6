//! A repository on a scratch host, and a box around it.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use safedev::backend::{Access, Mount};
use safedev::base::dir::Dir;
use safedev::git::{Leads, Notice, NoticeKind, Shared};
use tempfile::TempDir;

pub const GUEST: &str = "/workspaces/repo";

/// `save FILE [TEXT]` writes a file and commits it.
pub const PRELUDE: &str =
    r#"set -e; save() { echo "${2:-$1}" >"$1"; git add "$1"; git commit -qm "${2:-$1}"; }; "#;

const USER_CONFIG: &str = "[user]\nname = Test\nemail = test@example.test\n\
    [init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always\n[core]\neditor = true\n\
    [gc]\nautoDetach = false\n[maintenance]\nauto = false\n";

/// All that both sides must see alike.
const VIEW: &str = "git for-each-ref; git symbolic-ref -q HEAD || true; git rev-parse -q --verify HEAD \
    || true; git stash list --format='%H %gs'; git ls-files --stage; git status --porcelain";

pub struct World {
    scratch: TempDir,
    pub repo: PathBuf,
    shared: Option<Shared>,
    mounts: Vec<Mount>,
    pub notices: Vec<Notice>,
}

impl World {
    /// A running box around a repository with one commit.
    pub fn new() -> Self {
        Self::after("git init -q; save first")
    }

    /// `setup` runs on the host, in the empty project folder, before the box starts.
    pub fn after(setup: &str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let repo = root.join("my répo");
        for folder in [&repo, &root.join("home"), &root.join("server")] {
            std::fs::create_dir(folder).unwrap();
        }
        std::fs::write(root.join("home/.gitconfig"), USER_CONFIG).unwrap();
        let mut world =
            Self { scratch, repo, shared: None, mounts: Vec::new(), notices: Vec::new() };
        world.host(setup);
        world.start();
        world
    }

    /// A path beside the project.
    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().canonicalize().unwrap().join(name)
    }

    pub fn shared(&mut self) -> &mut Shared {
        self.shared.as_mut().unwrap()
    }

    /// Starts the box. One that still runs is killed: it gets no last sync.
    pub fn start(&mut self) {
        self.shared = None;
        self.shared =
            Some(Shared::open(&self.repo, Path::new(GUEST), &self.path("state")).unwrap());
        self.mounts = self.shared().mounts();
    }

    pub fn stop(&mut self) {
        let notices = self.shared().finish().unwrap();
        self.notices.extend(notices);
        self.shared = None;
    }

    pub fn restart(&mut self) {
        self.stop();
        self.start();
    }

    pub fn destroy(&mut self) {
        self.stop();
        std::fs::remove_dir_all(self.path("state")).unwrap();
    }

    pub fn sync(&mut self) {
        let notices = self.shared().sync().unwrap();
        self.notices.extend(notices);
    }

    pub fn scan(&mut self) {
        let leads = Leads::in_workspace(&Dir::open(&self.repo).unwrap()).unwrap();
        let notices = self.shared().follow(leads).unwrap();
        self.notices.extend(notices);
    }

    fn shell(&self, mut command: Command, script: &str) -> Output {
        command.args(["-c", &format!("{PRELUDE}{script}")]).current_dir(&self.repo).env_clear();
        command.env("PATH", "/usr/local/bin:/usr/bin:/bin").env("GIT_CONFIG_NOSYSTEM", "1");
        command.env("HOME", self.path("home")).env("SERVER", self.path("server"));
        command.env("MARKER", self.path("marker")).env("HOST_REPO", &self.repo);
        command.output().expect("these tests need git and bubblewrap")
    }

    pub fn try_host(&self, script: &str) -> Output {
        self.shell(Command::new("sh"), script)
    }

    pub fn try_box(&self, script: &str) -> Output {
        let mut bwrap = Command::new("bwrap");
        bwrap.args(["--unshare-all", "--uid", "1234", "--cap-drop", "ALL", "--die-with-parent"]);
        for folder in ["/usr", "/bin", "/lib", "/lib64", "/etc"] {
            bwrap.args(["--ro-bind-try", folder, folder]);
        }
        bwrap.args(["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]);
        bwrap.arg("--ro-bind").args([self.path("home"), self.path("home")]);
        bwrap.arg("--bind").args([self.path("server"), self.path("server")]);
        bwrap.arg("--bind").arg(&self.repo).arg(GUEST);
        for mount in self.mounts.clone() {
            bwrap.arg(if mount.access == Access::ReadOnly { "--ro-bind" } else { "--bind" });
            bwrap.args([mount.host, mount.guest]);
        }
        bwrap.args(["--chdir", GUEST, "sh"]);
        self.shell(bwrap, script)
    }

    #[track_caller]
    pub fn host(&self, script: &str) -> String {
        self.succeeded(script, self.try_host(script))
    }

    /// Runs in the box, with no sync.
    #[track_caller]
    pub fn boxed(&self, script: &str) -> String {
        self.succeeded(script, self.try_box(script))
    }

    /// Runs in the box between two syncs, as `safedev run` does.
    #[track_caller]
    pub fn run(&mut self, script: &str) -> String {
        self.sync();
        let output = self.boxed(script);
        self.sync();
        output
    }

    /// Runs a script on each side at once, and syncs without a pause until both end.
    pub fn while_syncing(&mut self, on_host: &str, in_box: &str) -> String {
        let mut shared = self.shared.take().unwrap();
        let output = std::thread::scope(|scope| {
            let sides = [scope.spawn(|| self.host(on_host)), scope.spawn(|| self.boxed(in_box))];
            while !sides.iter().all(|side| side.is_finished()) {
                shared.sync().unwrap();
                std::thread::yield_now();
            }
            sides.map(|side| side.join().unwrap()).join("\n")
        });
        self.shared = Some(shared);
        output
    }

    #[track_caller]
    fn succeeded(&self, script: &str, output: Output) -> String {
        let text = |bytes| String::from_utf8_lossy(bytes).trim_end().to_owned();
        let (out, errors) = (text(&output.stdout), text(&output.stderr));
        assert!(output.status.success(), "`{script}` failed: {out}\n{errors}\n{:#?}", self.notices);
        out
    }

    #[track_caller]
    pub fn assert_agree(&self) {
        self.assert_agree_in(".");
    }

    #[track_caller]
    pub fn assert_agree_in(&self, folder: &str) {
        let view = format!("cd {folder}; {VIEW}");
        let (host, boxed) = (self.host(&view), self.boxed(&view));
        assert!(host == boxed, "host:\n{host}\nbox:\n{boxed}\n{:#?}", self.notices);
        self.host(&format!("cd {folder}; git fsck --strict --no-dangling"));
        assert_eq!(self.host("find \"$(git rev-parse --git-common-dir)\" -name '*.lock'"), "");
    }

    /// Every commit that a ref or the stash of the host holds.
    pub fn commits(&self) -> String {
        self.host("git rev-list --all $(git stash list --format=%H)")
    }

    #[track_caller]
    pub fn assert_told(&self, kind: NoticeKind, text: &str) {
        let fits = |notice: &Notice| notice.kind == kind && notice.to_string().contains(text);
        assert!(self.notices.iter().any(fits), "no {kind:?} {text:?} in {:#?}", self.notices);
    }

    #[track_caller]
    pub fn assert_quiet(&self) {
        assert!(self.notices.is_empty(), "{:#?}", self.notices);
    }
}

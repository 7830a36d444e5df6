//! A project with a store, and a view of its files that shares no code with the store.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use safedev::base::dir::Dir;
use safedev::snapshot::{Kept, Progress, Reason, Restored, Roots, SnapshotId, Store, Target};
use tempfile::TempDir;

pub struct Project {
    pub top: TempDir,
    pub store: Store,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Seen {
    File(u32, blake3::Hash),
    Folder(u32),
    Link(PathBuf),
    Special,
}

/// Paths start with `work` or `home`.
pub type State = BTreeMap<PathBuf, Seen>;

pub fn roots(top: &Path) -> Roots {
    Roots { workspace: top.join("work"), home: top.join("home"), private: Vec::new() }
}

pub fn open(top: &Path) -> Store {
    Store::open(&top.join("store"), roots(top)).unwrap()
}

impl Project {
    pub fn new() -> Self {
        let top = tempfile::tempdir().unwrap();
        for area in ["work", "home"] {
            fs::create_dir(top.path().join(area)).unwrap();
        }
        Self { store: open(top.path()), top }
    }

    /// Each file holds its own path.
    pub fn with(files: &[&str]) -> Self {
        let project = Self::new();
        files.iter().for_each(|path| project.write(path, path));
        project
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.top.path().join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn text(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn has(&self, path: &str) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    pub fn remove(&self, path: impl AsRef<Path>) {
        Dir::open(self.top.path()).unwrap().remove_tree(path).unwrap();
    }

    pub fn take(&mut self) -> SnapshotId {
        self.store.take(Reason::Requested, "", &Progress::default()).unwrap().id
    }

    /// Takes snapshots until one reads at most `bytes`, and so trusts its cache for the rest.
    pub fn take_cached(&mut self, bytes: u64) -> SnapshotId {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let progress = Progress::default();
            let id = self.store.take(Reason::Requested, "", &progress).unwrap().id;
            if progress.bytes.load(Relaxed) <= bytes {
                return id;
            }
            assert!(Instant::now() < deadline, "unchanged files are read every time");
        }
    }

    pub fn restore(&mut self, target: Target) -> Restored {
        self.store.restore(&target, &Progress::default()).unwrap()
    }

    pub fn roll_back(&mut self, id: SnapshotId) -> Restored {
        self.restore(Target::Snapshot(id))
    }

    /// The error of a restore that must fail.
    pub fn refusal(&mut self, target: Target) -> String {
        format!("{:#}", self.store.restore(&target, &Progress::default()).unwrap_err())
    }

    pub fn state(&self) -> State {
        let mut state = State::new();
        for area in ["work", "home"] {
            self.look(area.into(), &mut state);
        }
        state
    }

    fn look(&self, relative: PathBuf, state: &mut State) {
        let path = self.path(&relative);
        let found = path.symlink_metadata().unwrap();
        let mode = found.mode() & 0o7777;
        let seen = if found.is_symlink() {
            Seen::Link(path.read_link().unwrap())
        } else if found.is_file() {
            Seen::File(mode, blake3::hash(&unlocked(&path, || fs::read(&path).unwrap())))
        } else if found.is_dir() {
            unlocked(&path, || {
                for entry in path.read_dir().unwrap() {
                    self.look(relative.join(entry.unwrap().file_name()), state);
                }
            });
            Seen::Folder(mode)
        } else {
            Seen::Special
        };
        state.insert(relative, seen);
    }

    pub fn packs(&self) -> Vec<PathBuf> {
        let entries = self.path("store/packs").read_dir().unwrap();
        let mut packs: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        packs.sort();
        packs
    }

    pub fn stored_bytes(&self) -> u64 {
        self.packs().iter().map(|pack| pack.metadata().unwrap().len()).sum()
    }

    #[track_caller]
    pub fn assert_is(&self, expected: &State, when: &str) {
        let found = self.state();
        for path in found.keys().chain(expected.keys()) {
            assert_eq!(found.get(path), expected.get(path), "{path:?} {when}");
        }
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        // `TempDir` gives up on read-only folders.
        ["work", "home"].iter().for_each(|area| self.remove(area));
    }
}

pub fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn unlocked<T>(path: &Path, read: impl FnOnce() -> T) -> T {
    let found = path.metadata().unwrap();
    let needed = if found.is_dir() { 0o500 } else { 0o400 };
    if found.mode() & needed == needed {
        return read();
    }
    chmod(path, found.mode() | needed);
    let result = read();
    chmod(path, found.mode());
    result
}

/// `path: reason` for each entry that stayed.
pub fn listed(kept: &[Kept]) -> Vec<String> {
    kept.iter().map(|kept| format!("{}: {}", kept.path, kept.why)).collect()
}

/// The arguments that make this program run the calling test alone.
pub fn this_test() -> [String; 3] {
    ["--exact", std::thread::current().name().unwrap(), "--nocapture"].map(String::from)
}

pub fn assert_passes(test: &mut Command) {
    let output = test.output().unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && out.contains("1 passed"), "{out}{err}");
}

/// Root ignores modes, so under root the calling test is run again as `nobody`.
pub fn unprivileged(test: impl FnOnce()) {
    if !rustix::process::geteuid().is_root() {
        return test();
    }
    // That user may have no way into the folder that holds this program.
    let program = match cfg!(target_os = "linux") {
        true => "/proc/self/exe".into(),
        false => std::env::current_exe().unwrap(),
    };
    let mut again = Command::new(program);
    assert_passes(again.args(this_test()).uid(65534).gid(65534).env("TMPDIR", "/tmp"));
}

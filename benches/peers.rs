//! Times SafeDev's commands beside their peers', turn by turn in one run, and prints the ratios.
//!
//! `cargo bench --bench peers [-- FOLDER]`. With a folder, it also times snapshots of a copy of it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use color_eyre::eyre::{Result, ensure};

const BUBBLEWRAP: &str =
    "bwrap --unshare-all --die-with-parent --ro-bind / / --proc /proc --dev /dev true";
const NONO: &str = "nono run --silent --allow-cwd -- true";
/// Long enough for work that a command leaves in the background to end before the next is timed.
const SETTLE: Duration = Duration::from_millis(100);

struct Bench {
    scratch: PathBuf,
    project: PathBuf,
}

/// A name, an untimed shell command that goes before each turn, and the command that is timed.
type Contender<'a> = (&'a str, &'a str, &'a str);

fn main() -> Result<()> {
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let bench = Bench { scratch: scratch.path().into(), project: scratch.path().join("small") };
    let folder = std::env::args().skip(1).find(|arg| !arg.starts_with('-'));
    let outcome = bench
        .starts()
        .and_then(|()| folder.map_or(Ok(()), |folder| bench.snapshots(folder.as_ref())));
    bench.shell("safedev stop --all")?;
    outcome
}

impl Bench {
    fn starts(&self) -> Result<()> {
        fs::create_dir(&self.project)?;
        self.shell("git init -q; echo hello > README; git add .; git -c user.name=a -c user.email=a@a.test commit -qm a")?;
        self.shell("safedev run true")?;
        let peers = [("bubblewrap", "", BUBBLEWRAP), ("nono", "", NONO)];
        self.compare("run true, box running", 200, ("", "safedev run true"), &peers)?;
        self.compare("run true, box stopped", 40, ("safedev stop", "safedev run true"), &peers)?;
        self.shell(
            "for n in $(seq 99); do mkdir ../p$n; safedev --project ../p$n net allow a.test; done",
        )?;
        self.compare("ps --json, 100 projects", 20, ("", "safedev ps --json"), &[])
    }

    fn snapshots(&self, folder: &Path) -> Result<()> {
        let large = Self { scratch: self.scratch.clone(), project: self.scratch.join("large") };
        ensure!(
            Command::new("cp")
                .arg("-a")
                .arg(folder.join("."))
                .arg(&large.project)
                .status()?
                .success()
        );
        large.shell("safedev snapshot >&2; git init -q --bare ../store.git")?;
        let copy = ("cp -a and sync", "rm -rf ../copy; sync", "sh -c 'cp -a . ../copy && sync'");
        large.compare(
            "first snapshot",
            3,
            ("safedev destroy --yes; sync", "safedev snapshot"),
            &[copy],
        )?;

        let git = "env GIT_DIR=../store.git GIT_WORK_TREE=. sh -c 'git add -Af && git write-tree'";
        large.shell(git)?;
        let edit = "date +%N > edited";
        large.compare("next snapshot", 11, (edit, "safedev snapshot"), &[("git", edit, git)])?;
        let rsync = ("rsync", edit, "rsync -a --delete ../copy/ .");
        large.compare("rollback of one file", 11, (edit, "safedev rollback --yes"), &[rsync])
    }

    fn compare(
        &self,
        work: &str,
        turns: usize,
        own: (&str, &str),
        peers: &[Contender],
    ) -> Result<()> {
        let (present, missing): (Vec<Contender>, Vec<Contender>) =
            peers.iter().partition(|(_, _, line)| self.command(line).status().is_ok());
        let contenders = [vec![("SafeDev", own.0, own.1)], present].concat();
        let mut times = vec![Vec::new(); contenders.len()];
        for _ in 0..turns {
            for ((_, before, line), times) in contenders.iter().zip(&mut times) {
                if !before.is_empty() {
                    self.shell(before)?;
                    std::thread::sleep(SETTLE);
                }
                let (mut command, start) = (self.command(line), Instant::now());
                ensure!(command.status()?.success(), "{line} failed");
                times.push(start.elapsed());
            }
        }
        let medians: Vec<_> = times.into_iter().map(median_ms).collect();
        println!("{work:<26}{:>9.1} ms", medians[0]);
        for ((name, ..), median) in contenders.iter().zip(&medians).skip(1) {
            println!("  {name:<24}{median:>9.1} ms   SafeDev takes {:.2}x", medians[0] / median);
        }
        missing.iter().for_each(|(name, ..)| println!("  {name:<24}  missing"));
        Ok(())
    }

    fn shell(&self, script: &str) -> Result<()> {
        ensure!(self.command("sh -ec").arg(script).status()?.success(), "{script} failed");
        Ok(())
    }

    fn command(&self, line: &str) -> Command {
        let words = shlex::split(line).unwrap_or_default();
        let own = Path::new(env!("CARGO_BIN_EXE_safedev")).with_file_name("");
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .current_dir(&self.project)
            .stdin(Stdio::null())
            .stdout(Stdio::null());
        command.env(
            "PATH",
            format!("{}:{}", own.display(), std::env::var("PATH").unwrap_or_default()),
        );
        // Cargo's library path would slow the start of every program.
        command.env("SAFEDEV_HOME", self.scratch.join("state")).env_remove("LD_LIBRARY_PATH");
        command
    }
}

fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}

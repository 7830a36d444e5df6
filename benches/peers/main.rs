//! Times SafeDev beside its peers, turn by turn in one run, and prints the ratios.
//!
//! `cargo bench --bench peers [-- PART...]`. `docs/speed.md` says what each part measures.

mod files;
mod scale;
mod starts;
mod tabs;
mod tunnel;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use color_eyre::eyre::{Result, ensure};

/// Long enough for work that a command leaves in the background to end before the next is timed.
const SETTLE: Duration = Duration::from_millis(100);

type Part = fn(&Bench) -> Result<()>;

const PARTS: &[(&str, Part)] = &[
    ("starts", starts::small_project),
    ("projects", starts::many_projects),
    ("history", starts::long_history),
    ("tabs", tabs::measure),
    ("tunnel", tunnel::measure),
    ("files", files::large_project),
    ("cargo", files::cargo_build),
    ("scale", scale::many_files),
    ("scale", scale::huge_files),
    ("scale", scale::long_records),
    ("scale", scale::many_boxes),
];

struct Bench {
    scratch: PathBuf,
    project: PathBuf,
}

/// A name, an untimed shell command that goes before each turn, and the command that is timed.
type Contender<'a> = (&'a str, &'a str, &'a str);

fn main() -> Result<()> {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    for (_, part) in
        PARTS.iter().filter(|(name, _)| wanted.is_empty() || wanted.contains(&name.to_string()))
    {
        let scratch = tempfile::tempdir_in("/var/tmp")?;
        let bench =
            Bench { scratch: scratch.path().into(), project: scratch.path().join("project") };
        std::fs::create_dir(&bench.project)?;
        bench.shell("git init -q; echo hello > README; git add .; git -c user.name=a -c user.email=a@a.test commit -qm a")?;
        let outcome = part(&bench);
        bench.shell("safedev stop --all")?;
        outcome?;
    }
    Ok(())
}

impl Bench {
    fn compare(
        &self,
        work: &str,
        turns: usize,
        own: (&str, &str),
        peers: &[Contender],
    ) -> Result<()> {
        let works = |(_, before, line): &Contender| {
            self.shell(before).is_ok()
                && self.command(line).stderr(Stdio::null()).status().is_ok_and(|it| it.success())
        };
        let own = ("SafeDev", own.0, own.1);
        let mut all: Vec<_> = [(own, Some(Vec::new()))].into();
        all.extend(peers.iter().map(|peer| (*peer, works(peer).then(Vec::new))));
        for _ in 0..turns {
            for ((_, before, line), times) in &mut all {
                let Some(times) = times else { continue };
                if !before.is_empty() {
                    self.shell(before)?;
                    std::thread::sleep(SETTLE);
                }
                let (mut command, start) = (self.command(line), Instant::now());
                let ran = command.output()?;
                times.push(start.elapsed());
                ensure!(
                    ran.status.success(),
                    "{line} failed: {}",
                    String::from_utf8_lossy(&ran.stderr)
                );
            }
        }
        report(work, "ms", all.into_iter().map(|((name, ..), times)| (name, times.map(median_ms))));
        Ok(())
    }

    fn shell(&self, script: &str) -> Result<()> {
        let ran = self.command("sh -ec").arg(script).output()?;
        ensure!(ran.status.success(), "{script} failed: {}", String::from_utf8_lossy(&ran.stderr));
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
        // Cargo's library path would slow the start of every program, and its settings steer a build.
        let is_cargos = |name: &str| {
            name == "LD_LIBRARY_PATH" || name.starts_with("CARGO_") && name != "CARGO_HOME"
        };
        command.env_clear().envs(std::env::vars().filter(|(name, _)| !is_cargos(name)));
        command.env(
            "PATH",
            format!("{}:{}", own.display(), std::env::var("PATH").unwrap_or_default()),
        );
        command.env("SAFEDEV_HOME", self.scratch.join("state")).env("TERM", "xterm-256color");
        command
    }
}

/// SafeDev's figure comes first. A peer without one is missing.
fn report<'a>(work: &str, unit: &str, figures: impl IntoIterator<Item = (&'a str, Option<f64>)>) {
    let mut figures = figures.into_iter();
    let own = figures.next().and_then(|(_, figure)| figure).unwrap_or(f64::NAN);
    println!("{work:<40}{own:>10.2} {unit}");
    for (name, figure) in figures {
        match figure {
            Some(figure) => {
                println!("  {name:<38}{figure:>10.2} {unit:<5} SafeDev is {:.2}x", own / figure)
            }
            None => println!("  {name:<38}   missing"),
        }
    }
}

fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}

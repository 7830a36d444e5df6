//! What the dashboard costs when idle, and how long a key takes to echo, with 50 projects and 20
//! tabs. Run it with `cargo bench --bench dashboard`.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};
use std::thread::sleep;
use std::time::{Duration, Instant};

use color_eyre::eyre::{Result, bail, ensure};
use safedev::keeper::Client;
use safedev::keeper::calls::{Launch, OpenTab};
use safedev::keeper::state::Program;
use safedev::project::{Choices, Found, Home, Project};
use safedev::terminal::pty::Pty;
use sysinfo::{Pid, ProcessesToUpdate, System};

const PREFIX: &str = "\x1d";
const IDLE_TIME: Duration = Duration::from_secs(20);
/// Long enough for hidden tabs to be detached.
const TIME_TO_SETTLE: Duration = Duration::from_secs(7);
const KEYS: usize = 100;

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let measured = measure(folder.path());
    safedev(folder.path(), &["stop", "--all"]).output()?;
    measured
}

fn safedev(folder: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_safedev"));
    command.envs(std::env::vars_os()).env("SAFEDEV_HOME", folder.join("state")).args(args);
    command
}

fn measure(folder: &Path) -> Result<()> {
    let (home, mut keepers) = (Home::at(&folder.join("state"))?, Vec::new());
    for number in 0..50 {
        let root = folder.join(format!("repo{number:02}"));
        std::fs::create_dir(&root)?;
        let Found::New(candidate) = Found::at(&home, &root)? else { bail!("it is not new") };
        let project = Project::create(&home, &candidate.root, Choices::default())?;
        if number < 4 {
            let up = safedev(folder, &["up", "--project", &project.name]).output()?;
            ensure!(up.status.success(), "{}", String::from_utf8_lossy(&up.stderr));
            keepers.push(std::fs::read_to_string(project.run_file("lock"))?.trim().parse()?);
            for _ in 0..5 {
                let launch = Launch { program: Program::Shell, subfolder: "".into(), yes: false };
                Client::new(project.clone()).call(OpenTab {
                    launch,
                    env: Default::default(),
                    size: Default::default(),
                })?;
            }
        }
    }

    let pty = Pty::spawn(&safedev(folder, &[]), 36, 120)?;
    let (mut keyboard, mut screen) = (File::from(pty.channel()?), File::from(pty.channel()?));
    let (sender, output) = channel();
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = screen.read(&mut buffer) {
            let _ = sender.send(buffer[..length].to_vec());
        }
    });
    sleep(TIME_TO_SETTLE);
    println!("idle, the overview: {:.2}% of a core", idle(&[pty.pid])?);
    println!("idle, a keeper: {:.2}% of a core", idle(&keepers)?);
    for (case, keys) in [
        ("no flood", "2".to_owned()),
        ("a hidden tab of the box floods", format!("{PREFIX}3yes flood | cat -n\r{PREFIX}2")),
        ("the tab beside it floods", format!("{PREFIX}|\x1b[B\r{PREFIX}o")),
    ] {
        for part in keys.split_inclusive('\r') {
            keyboard.write_all(part.as_bytes())?;
            sleep(TIME_TO_SETTLE);
        }
        let times = echo(&mut keyboard, &output)?;
        let [median, slow] = [times[KEYS / 2], times[KEYS * 95 / 100]];
        println!("echo, {case}: median {median:.1?}, 95th percentile {slow:.1?}");
    }
    Ok(keyboard.write_all(format!("{PREFIX}q").as_bytes())?)
}

/// The mean use of these processes, in percent of a core.
fn idle(pids: &[u32]) -> Result<f64> {
    let pids: Vec<_> = pids.iter().copied().map(Pid::from_u32).collect();
    let mut system = System::new()?;
    let mut spent_ms = || -> u64 {
        system.refresh_processes(ProcessesToUpdate::Some(&pids), true);
        pids.iter().filter_map(|pid| Some(system.process(*pid)?.accumulated_cpu_time())).sum()
    };
    let before = spent_ms();
    sleep(IDLE_TIME);
    Ok((spent_ms() - before) as f64 / 10.0 / IDLE_TIME.as_secs_f64() / pids.len() as f64)
}

/// The time from each key to its echo, sorted. Nothing else on the screen has these letters.
fn echo(keyboard: &mut File, output: &Receiver<Vec<u8>>) -> Result<Vec<Duration>> {
    let mut times = Vec::new();
    for letter in ["=", "@", "&"].into_iter().cycle().take(KEYS) {
        keyboard.write_all(b"\x15")?;
        sleep(Duration::from_millis(100));
        output.try_iter().for_each(drop);
        let start = Instant::now();
        keyboard.write_all(letter.as_bytes())?;
        while !output.recv_timeout(IDLE_TIME)?.contains(&letter.as_bytes()[0]) {}
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times)
}

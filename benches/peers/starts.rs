//! Starting a command, a box and the dashboard.

use std::fmt::Write;
use std::time::Instant;

use color_eyre::eyre::Result;

use crate::tabs::Session;
use crate::{Bench, Contender, median_ms, report};

const BUBBLEWRAP: Contender = (
    "bubblewrap",
    "",
    "bwrap --unshare-all --die-with-parent --ro-bind / / --proc /proc --dev /dev true",
);
const NONO: Contender = ("nono", "", "nono run --silent --allow-cwd -- true");
const SRT: Contender = ("srt", "", "srt true");
const DOCKER: Contender =
    ("docker run", "", "docker run --rm --pull=never --network=none busybox true");
const WARM: (&str, &str) = ("", "safedev run true");
const COLD: (&str, &str) = ("safedev stop", "safedev run true");

pub fn small_project(bench: &Bench) -> Result<()> {
    bench.shell("safedev run true")?;
    bench.compare("run true, box running", 200, WARM, &[BUBBLEWRAP, NONO])?;
    let name = format!("safedev-bench-{}", std::process::id());
    let is_there = bench.shell(&format!(
        "docker run -d --rm --pull=never --network=none --name {name} busybox sleep 600"
    ));
    let exec = ("docker exec", "", &*format!("docker exec {name} true"));
    let compared = bench.compare("run true, beside a container", 21, WARM, &[exec]);
    is_there.map_or(Ok(()), |()| bench.shell(&format!("docker kill {name}"))).and(compared)?;
    bench.compare("run true, box stopped", 21, COLD, &[NONO, BUBBLEWRAP, SRT, DOCKER])
}

pub fn many_projects(bench: &Bench) -> Result<()> {
    bench.shell(
        "for n in $(seq 100); do mkdir ../p$n; safedev --project ../p$n net allow a.test; done",
    )?;
    bench.compare("ps --json, 100 projects", 21, ("", "safedev ps --json"), &[])?;
    let first_frame = |_| {
        let start = Instant::now();
        Session::start(&bench.command("safedev"))?.wait_for(b"Projects")?;
        Ok(start.elapsed())
    };
    let times = (0..21).map(first_frame).collect::<Result<_>>()?;
    report("first frame, 100 projects", "ms", [("", Some(median_ms(times)))]);
    Ok(())
}

pub fn long_history(bench: &Bench) -> Result<()> {
    let mut stream = String::new();
    for number in 1..=100_000 {
        let file =
            format!("M 644 inline d{}/f{}\ndata 7\n{number:06}\n", number % 50, number % 2000);
        write!(
            stream,
            "commit refs/heads/long\nmark :{number}\ncommitter a <a@a.test> {number} +0000\ndata 1\na\n{file}"
        )?;
        if number % 20 == 0 {
            write!(stream, "reset refs/tags/t{number}\nfrom :{number}\n\n")?;
        }
    }
    std::fs::write(bench.scratch.join("stream"), stream)?;
    bench.shell("git fast-import --quiet < ../stream; git pack-refs --all; git switch -q long; sleep 1; git status; safedev run git status")?;
    bench.compare("run true, box stopped, long history", 11, COLD, &[])?;
    let outside = ("outside", "", "git status");
    bench.compare("git status, long history", 41, ("", "safedev run git status"), &[outside])?;
    let commit = "git -c user.name=a -c user.email=a@a.test commit -q --allow-empty -m a";
    bench.compare(
        "git commit, long history",
        11,
        ("true", &format!("safedev run {commit}")),
        &[("outside", "true", commit)],
    )
}

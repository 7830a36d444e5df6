//! Real work in real projects, whose packages come from the user's own registries.

use color_eyre::eyre::Result;

use crate::Bench;

/// Together about 50,000 files and 500 MB.
const PACKAGES: &str =
    "react-scripts@5.0.1 next@14.2.15 react@18.3.1 react-dom@18.3.1 typescript@4.9.5";
const INSTALL: &str = "npm ci --ignore-scripts --no-audit --no-fund";

pub fn large_project(bench: &Bench) -> Result<()> {
    bench.shell(&format!("echo node_modules > .gitignore; npm init -y; npm install --package-lock-only --no-audit {PACKAGES}"))?;
    // Neither side has a cache, and the box's time includes its snapshot.
    let fresh = "safedev snapshot; rm -rf node_modules ../cache; safedev run rm -rf /home/dev/.npm; safedev snapshot; sync";
    let outside = format!("{INSTALL} --cache ../cache");
    bench.compare(
        "npm ci",
        3,
        (fresh, &format!("safedev run --yes {INSTALL}")),
        &[("outside", fresh, &outside)],
    )?;
    let described =
        bench.command("safedev snapshot").stdout(std::process::Stdio::piped()).output()?;
    print!("{}", String::from_utf8_lossy(&described.stdout));

    let restic = "env RESTIC_PASSWORD=a RESTIC_REPOSITORY=../restic restic --no-cache";
    let (new_restic, backup) =
        (format!("rm -rf ../restic; {restic} init; sync"), format!("{restic} backup ."));
    let copy = ("cp -a and sync", "rm -rf ../copy; sync", "sh -c 'cp -a . ../copy && sync'");
    let peers = [copy, ("restic", &new_restic, &backup)];
    bench.compare(
        "first snapshot",
        3,
        ("safedev destroy --yes; sync", "safedev snapshot"),
        &peers,
    )?;

    let git = "env GIT_DIR=../store.git GIT_WORK_TREE=. sh -c 'git add -Af && git write-tree'";
    bench.shell(&format!("git init -q --bare ../store.git; {git}; safedev up"))?;
    let edit = "date +%N > edited; sleep 0.3";
    let peers =
        [("git add and write-tree", edit, git), ("rsync", edit, "rsync -a --delete . ../copy/")];
    bench.compare("next snapshot", 11, (edit, "safedev snapshot"), &peers)?;
    let rsync = ("rsync --delete", edit, "rsync -a --delete ../copy/ .");
    bench.compare("rollback of one file", 11, (edit, "safedev rollback --yes"), &[rsync])?;

    bench.shell("git add -f .; sleep 1; git status; safedev run git status")?;
    let rest = "sleep 0.5";
    bench.compare(
        "git status, all of it tracked",
        11,
        (rest, "safedev run git status"),
        &[("outside", rest, "git status")],
    )
}

pub fn cargo_build(bench: &Bench) -> Result<()> {
    bench.shell("cargo init -q --name a; cargo add -q regex@1; cargo fetch -q; safedev run --yes cargo fetch")?;
    let clean = "rm -rf target";
    bench.compare(
        "cargo build",
        3,
        (clean, "safedev run cargo build"),
        &[("outside", clean, "cargo build")],
    )
}

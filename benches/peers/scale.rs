//! Every common command, on inputs far larger than most projects.

use std::io::{Read, Write};
use std::net::TcpListener;

use color_eyre::eyre::Result;

use crate::Bench;

const FILES: usize = 500_000;
/// Long enough for the keeper to finish with what the last command changed.
const CATCH_UP: &str = "safedev snapshot list";

/// Two files in five are the project's own, in folders up to 14 deep.
pub fn many_files(bench: &Bench) -> Result<()> {
    for number in 0..FILES {
        let top = if number % 5 < 2 { "packages" } else { "node_modules" };
        let mut folder = bench.project.join(top).join((number / 5000).to_string());
        let group = number / 25 % 200;
        folder.extend((0..1 + group % 13).map(|level| format!("d{}", (group >> (level / 2)) % 3)));
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join(format!("f{number}.ts")), format!("let a = {number};\n"))?;
    }
    bench.shell("echo node_modules > .gitignore; sync")?;
    bench.compare("500,000 files: first snapshot", 1, ("", "safedev snapshot"), &[])?;
    let find = ("find", "", "find . -newer README -name none");
    let stop = ("safedev run true", "safedev stop");
    bench.compare("500,000 files: run true, stopped", 3, (stop.1, stop.0), &[find])?;
    bench.compare("500,000 files: stop", 3, stop, &[find])?;
    let edit = format!("safedev up; {CATCH_UP}; date +%N > edited");
    for command in ["run true", "snapshot", "diff", "rollback --yes"] {
        let own = (&*edit, &*format!("safedev {command}"));
        bench.compare(&format!("500,000 files: {command}"), 3, own, &[find])?;
    }
    Ok(())
}

pub fn huge_files(bench: &Bench) -> Result<()> {
    bench.shell(
        "head -c 1G /dev/urandom > noise; seq 120000000 > numbers; truncate -s 50G sparse",
    )?;
    let copy = ("cp -a and sync", "rm -rf ../copy; sync", "sh -c 'cp -a . ../copy && sync'");
    let first = ("safedev destroy --yes || true; sync", "safedev snapshot");
    bench.compare("2 GiB in two files: first snapshot", 3, first, &[copy])?;
    let back = ("cp and sync", "", "sh -c 'cp ../copy/numbers ../back && sync'");
    let own = (&*format!("{CATCH_UP}; echo 0 >> numbers"), "safedev rollback --yes");
    bench.compare("2 GiB in two files: rollback of one", 3, own, &[back])
}

pub fn long_records(bench: &Bench) -> Result<()> {
    // Backups are not pruned for a month.
    bench.shell("safedev up; safedev snapshot; for n in $(seq 1000); do echo $n > f; safedev rollback --yes; done")?;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = stream.write_all(b"\n").and_then(|()| stream.read(&mut [0]));
        }
    });
    let connect = format!("for n in $(seq 40000); do read < /dev/tcp/localhost/{port}; done");
    bench.shell(&format!("safedev net allow localhost:{port}; safedev run bash -c '{connect}'"))?;
    for command in ["snapshot", "snapshot list", "rollback --yes", "inspect 1", "net log"] {
        let own = ("date +%N > f", &*format!("safedev {command}"));
        bench.compare(&format!("long records: {command}"), 11, own, &[])?;
    }
    Ok(())
}

pub fn many_boxes(bench: &Bench) -> Result<()> {
    let start = "for n in $(seq 20); do mkdir -p ../p$n; safedev --project ../p$n run true; done";
    bench.shell(start)?;
    bench.compare("20 boxes: ps --json", 21, ("", "safedev ps --json"), &[])?;
    bench.compare("20 boxes: run true", 21, ("", "safedev --project ../p1 run true"), &[])?;
    bench.compare("20 boxes: stop --all", 3, (start, "safedev stop --all"), &[])
}

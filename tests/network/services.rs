//! Real services on either side: PostgreSQL on the host, and Vite in the box.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::common::{self, Outcome, Tool, World, assert_has, scenario, scenario_with, wait_until};

struct Database(Child);

impl Database {
    fn start(world: &World, programs: &std::path::Path) -> Self {
        let folder = world.root.join("database");
        world.on_host(&format!("chmod 711 {:?}; mkdir -m 777 {folder:?}", world.root)).ok();
        let command = |name: &str| {
            let mut command = Command::new(programs.join(name));
            // PostgreSQL refuses root.
            if rustix::process::geteuid().is_root() {
                command.uid(65534).gid(65534);
            }
            command.current_dir(&folder).args(["-D", "data"]);
            command
        };
        Outcome::of(command("initdb").args(["--no-sync", "--auth=trust", "--username=shop"])).ok();
        let mut server = command("postgres");
        server.args(["-p", "5433", "-k", "", "-c", "fsync=off"]).stderr(Stdio::null());
        let database = Self(server.spawn().unwrap());
        let is_ready = format!("{programs:?}/pg_isready -h 127.0.0.1 -p 5433 -U shop");
        wait_until("PostgreSQL", || world.on_host(&is_ready).status == Some(0));
        database
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let pid = rustix::process::Pid::from_child(&self.0);
        let _ = rustix::process::kill_process(pid, rustix::process::Signal::QUIT);
        let _ = self.0.wait();
    }
}

fn postgres() -> Option<PathBuf> {
    Some(std::fs::read_dir("/usr/lib/postgresql").ok()?.next()?.ok()?.path().join("bin"))
}

#[test]
fn the_database_that_a_compose_file_names_is_offered_and_then_reached() {
    scenario(|world| {
        let Some(programs) = postgres() else { return common::cannot_run("it needs PostgreSQL") };
        let _database = Database::start(world, &programs);
        world.write(
            "compose.yaml",
            "services:\n  db:\n    image: postgres\n    ports: ['5433:5432']\n",
        );
        assert_has(&world.in_box("docker compose up").failed(), "safedev net allow localhost:");
        let query = "psql -At -h localhost -p 5433 -U shop postgres -c 'select 6 * 7'";
        assert_has(&world.in_box(query).failed(), "refused");

        let terminal = world.terminal(&[]);
        terminal.wait_for("Offered  localhost:5433");
        terminal.press("\x1b[C\x1b[C");
        terminal.wait_for("db in compose.yaml");
        terminal.press("\ty");
        terminal.wait_for_screen("the offer to go", |it| {
            it.contains("1 rule") && !it.contains("ffered")
        });
        assert_eq!(world.in_box(query).ok(), "42\n");

        world.safedev(&["net", "forget", "localhost:5433"]).ok();
        world.in_box(query).failed();
    });
}

#[test]
fn a_vite_server_in_the_box_serves_the_host_and_reloads() {
    scenario_with(&[Tool("vite@5.4.21")], |world| {
        world.on_host("cp -r \"$(dirname \"$(command -v vite)\")/..\" node_modules").ok();
        world.write("index.html", "<script type=module src=/main.js></script>");
        world.write("main.js", "console.log('first')");
        world.in_box("node_modules/.bin/vite >/tmp/log 2>&1 &").ok();
        let page = || world.on_host("curl -s http://localhost:5173/main.js").stdout;
        wait_until("the page", || page().contains("first"));

        let mut socket = TcpStream::connect("127.0.0.1:5173").unwrap();
        socket.set_read_timeout(Some(common::patience())).unwrap();
        let upgrade = "GET / HTTP/1.1\r\nHost: localhost:5173\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
            Sec-WebSocket-Version: 13\r\nSec-WebSocket-Protocol: vite-hmr\r\n\
            Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";
        socket.write_all(upgrade.as_bytes()).unwrap();
        let mut hear = |word: &str| {
            let mut heard = Vec::new();
            while !heard.ends_with(word.as_bytes()) {
                let mut byte = [0];
                socket.read_exact(&mut byte).unwrap();
                heard.extend(byte);
            }
        };
        hear("connected");
        world.write("main.js", "console.log('second')");
        hear("full-reload");
        assert_has(&page(), "second");
    });
}

//! What a project's table in config.toml adds to its box.

use crate::common::{Outcome, assert_has, scenario};

#[test]
fn variables_are_set_and_passed_on_for_that_project_alone() {
    scenario(|world| {
        world.set_config(
            "[project.'~/shop/']\nenv = { STAGE = 'a $b' }\npass_env = ['WANTED', 'UNSET']\n",
        );
        let show = |value: &str, folder: &std::path::Path| {
            let mut command = world.command(&["run", "sh", "-c", "echo \"$STAGE,$WANTED,$OTHER\""]);
            Outcome::of(command.env("WANTED", value).env("OTHER", "x").current_dir(folder)).ok()
        };
        assert_eq!(show("1", &world.project), "a $b,1,\n");
        assert_eq!(show("2", &world.project), "a $b,2,\n");
        assert_eq!(show("3", &world.add_repo("other")), ",,\n");
        world.set_config("[project.'~/shop']\npass_env = ['PATH']\n");
        assert_has(&world.in_box("true").failed(), "line 2: a box has its own PATH");
    });
}

#[test]
fn a_sibling_is_lent_read_only_and_without_its_secrets() {
    scenario(|world| {
        world.add_repo("lib");
        world
            .on_host(
                "cd ../lib; echo A=hunter2 > .env; git remote add a https://a:hunter2@public.test",
            )
            .ok();
        world
            .on_host(
                "cd ../lib; cp -r .git ../copy; mkdir inner .git/modules; mv ../copy inner/.git
            cp -r inner/.git .git/modules/a; echo hunter2 > notes",
            )
            .ok();
        world.safedev(&["--project", "../lib", "hide", "notes"]).ok();
        world.set_config("[project.'~/shop']\nmounts = ['../lib']\n");
        assert_has(&world.safedev(&["up"]).ok(), "read-only, at /workspaces/lib");
        assert_eq!(world.in_box("cat ../lib/README").ok(), "hello\n");
        world.in_box("touch ../lib/planted").failed();
        assert_eq!(world.in_box("grep -rl hunter2 ../lib").stdout, "");
    });
}

#[test]
fn a_mount_that_would_expose_the_home_or_a_credential_is_refused() {
    scenario(|world| {
        for file in [".ssh/keys/a", ".cargo/credentials.toml", "docs/a"] {
            world.write(world.home.join(file), "x");
        }
        world.write("../loose/prod.env", "A=1");
        let other = world.add_repo("other");
        Outcome::of(world.command(&["run", "ln", "-s", "../docs", "lib"]).current_dir(&other)).ok();
        world.on_host("ln -s .ssh ../innocent").ok();
        for (mount, reason) in [
            ("~", "your home folder"),
            ("..", "your home folder"),
            ("/", "your home folder"),
            ("~/.ssh/keys", "holds credentials"),
            ("~/.cargo", "holds credentials"),
            ("~/innocent", "holds credentials"),
            ("/run", "credentials or sockets"),
            ("~/../state/boxes", "SafeDev's own state"),
            ("../other/lib", "lies in the project"),
            ("~/loose/prod.env", "a secret"),
            ("~/nothing", "No such file"),
        ] {
            world.set_config(&format!("[project.'~/shop']\nmounts = ['{mount}']\n"));
            let said = world.in_box("touch ran").failed();
            assert_has(&said, "line 2: cannot mount");
            assert_has(&said, reason);
        }
        assert!(!world.has("ran"));
    });
}

#[test]
fn a_box_cannot_take_an_inner_folders_table_through_a_link() {
    scenario(|world| {
        world.set_config("[project.'~/shop/inner']\nenv = { TOKEN = 'hunter2' }\n");
        world.in_box("ln -s . inner").ok();
        assert_eq!(world.in_box("echo $TOKEN").ok(), "\n");
    });
}

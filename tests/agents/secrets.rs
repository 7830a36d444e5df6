//! `safedev secret`, and pushing with git.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::assert_no_secret_in_the_box;
use crate::common::http::Request;
use crate::common::tls::{Response, Server, typed};
use crate::common::{Outcome, World, assert_has, assert_lacks, scenario, wait_until};

const TOKEN: &str = "made-up-token";

fn store(world: &World, args: &str) -> Outcome {
    world.on_host(&format!("printf '{TOKEN}\\r\\n' | safedev secret set {args}"))
}

/// Repeats each request, as a careless server does in an error.
fn parrot(request: &Request) -> Response {
    match request.path.as_str() {
        "/away" => (302, "Location: https://files.test/there\r\n".into(), Vec::new()),
        "/socket" => (101, "Connection: Upgrade\r\nUpgrade: websocket\r\n".into(), Vec::new()),
        _ => (
            200,
            format!("Seen: {}\r\n", request.head.replace("\r\n", " ")),
            request.head.clone().into(),
        ),
    }
}

#[test]
fn the_real_value_goes_to_its_own_host_alone_and_never_comes_back() {
    scenario(|world| {
        let server = Server::start(world, parrot);
        world.safedev(&["up"]).ok();
        assert_has(&store(world, "mine").failed(), "--host");
        assert_has(
            &store(world, "mine --host https://Public.test/ --host other.test --env MINE").ok(),
            "lent to shop for 2h",
        );
        let ask = |more: &str| {
            world.in_box(&format!("curl -isS -H \"Authorization: Bearer $MINE\" {more}")).stdout
        };

        let answers = [
            ask("https://public.test/proxied"),
            ask("--noproxy '*' https://public.test/direct"),
            world.in_box("curl -isS --netrc-file $NETRC https://public.test/basic").ok(),
        ];
        for (answer, head) in answers.iter().zip(server.heads("/")) {
            assert!(
                head.contains(TOKEN) || head.contains("X190b2tlbl9fOm1hZGUtdXAtdG9rZW4="),
                "{head}"
            );
            assert_eq!(answer.matches("*************").count().min(2), 2, "{answer}");
            assert!(!answer.contains(TOKEN) && !answer.contains("Om1hZGUt"), "{answer}");
        }
        ask("--location-trusted https://public.test/away");
        assert_has(&server.heads("/there")[0], "safedev-placeholder");
        assert_has(
            &ask("-H 'Host: files.test' https://public.test/fronted"),
            "plain requests to public.test:443 alone",
        );
        assert_has(&ask("-X TRACE https://public.test/trace"), "403");
        assert_has(&ask("https://other.test/impostor"), "certificate");
        world
            .in_box(
                "curl -sS -A $MINE https://public.test/agent; curl -sS https://public.test/none",
            )
            .ok();
        assert_eq!(server.heads("/").iter().filter(|head| head.contains(TOKEN)).count(), 3);
        assert_eq!(
            ["/fronted", "/trace", "/impostor"].map(|path| server.heads(path).len()),
            [0; 3]
        );

        let issuer =
            |host| world.in_box(&format!("curl -sv https://{host}/ 2>&1 | grep issuer:")).ok();
        assert_has(&issuer("public.test"), "SafeDev");
        assert_has(&issuer("files.test"), "a test's authority");
        assert_no_secret_in_the_box(world);
        assert_lacks(&world.in_box("grep -r 'PRIVATE KEY' /run/safedev/provided").stdout, "KEY");
        assert_eq!(world.on_host("stat -c %a $SAFEDEV_HOME/secrets.json").ok(), "600\n");

        let mut in_other = world.command(&[
            "run",
            "sh",
            "-c",
            "curl -sS -H \"Authorization: $0\" https://public.test/stolen",
        ]);
        let placeholder = world.in_box("printf %s $MINE").ok();
        Outcome::of(in_other.arg(placeholder).current_dir(world.add_repo("other"))).ok();
        assert_lacks(&server.heads("/stolen")[0], TOKEN);
        world.safedev(&["secret", "rm", "mine"]).ok();
        assert_eq!(world.in_box("printf %s $MINE").ok(), "");
    });
}

#[test]
fn npm_and_a_websocket_use_one_and_revoking_it_ends_the_socket() {
    scenario(|world| {
        let server = Server::start(world, parrot);
        world.write("../.npmrc", "@corp:registry=https://registry.test/npm/\n");
        world.safedev(&["up"]).ok();
        store(world, "mirror --host registry.test --host public.test --env MINE").ok();
        world.safedev(&["run", "npm", "view", "@corp/a"]);
        assert_has(&server.heads("/npm/@corp")[0], &format!("Bearer {TOKEN}"));

        let script = "const open = () => new Promise(done => require('https').get('https://public.test/socket',
            { headers: { Connection: 'Upgrade', Upgrade: 'websocket', Authorization: process.env.MINE } })
            .on('upgrade', (_, socket) => done(socket)));
            open().then(socket => socket.on('error', () => {}).on('close', () => console.log('closed'))
                .on('data', it => require('fs').writeFileSync('echoed', it)).write('hello\\r\\n\\r\\n'))";
        std::thread::scope(|scope| {
            let client = scope.spawn(|| world.safedev(&["run", "node", "-e", script]));
            wait_until("the echo", || world.has("echoed") || client.is_finished());
            world.safedev(&["secret", "revoke", "mirror"]).ok();
            assert_eq!(client.join().unwrap().ok(), "closed\n");
        });
        assert_has(&world.read("echoed"), "hello");
        assert_has(&server.heads("/socket")[0], TOKEN);
    });
}

/// GitHub, with one repository that wants the token.
fn github(world: &World) -> Server {
    let repo = world.home.join("remote.git");
    world
        .on_host(
            "git init -q --bare ../remote.git; git remote add origin git@github.com:ann/shop.git",
        )
        .ok();
    Server::start(world, move |request| {
        if !request.head.contains("Basic eC1hY2Nlc3MtdG9rZW46bWFkZS11cC10b2tlbg==") {
            return (401, "WWW-Authenticate: Basic realm=\"GitHub\"\r\n".into(), Vec::new());
        }
        let lists = request.path.contains("/info/refs");
        let mut git = Command::new("git");
        git.args(["receive-pack", "--stateless-rpc"])
            .args(lists.then_some("--advertise-refs"))
            .arg(&repo);
        let mut git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        git.stdin.take().unwrap().write_all(&request.body).unwrap();
        let (said, kind) =
            (git.wait_with_output().unwrap().stdout, "application/x-git-receive-pack");
        match lists {
            true => typed(
                &format!("{kind}-advertisement"),
                [b"001f# service=git-receive-pack\n0000", &said[..]].concat(),
            ),
            false => typed(&format!("{kind}-result"), said),
        }
    })
}

#[test]
fn an_ssh_remote_is_pushed_over_https_with_the_hosts_gh_login() {
    scenario(|world| {
        let _github = github(world);
        let gh =
            "#!/bin/sh\n[ \"$*\" = 'auth token --hostname github.com' ] && cat ~/.config/gh/token";
        world.write("../bin/gh", gh);
        world.write("../.config/gh/token", TOKEN);
        world.on_host("chmod +x ../bin/gh; PATH=~/bin:$PATH safedev up").ok();
        let pushed =
            || world.on_host("git -C ../remote.git branch --format='%(refname:short)'").ok();
        assert_has(&world.in_box("git push origin main").failed(), "safedev secret lend github");
        world.safedev(&["run", "--yes", "sh", "-c", "git push origin main"]).failed();

        let push = |branch: &str, question: &str| {
            let mut terminal = world.terminal(&[
                "run",
                "git",
                "push",
                "origin",
                &format!("main:refs/heads/{branch}"),
            ]);
            terminal.wait_for(question);
            terminal.wait_for("Choose");
            terminal.press("l\r");
            assert_eq!(terminal.exit_status(), 0, "{}", terminal.text());
        };
        push("one", "Lend your gh login to this box?");
        world.in_box("git push origin main:two; [ -n \"$GH_TOKEN\" ]").ok();
        world.safedev(&["secret", "revoke", "github"]).ok();
        push("three", "to this box again?");

        world.set_config("[agents]\nprotected_branches = ['main', 'release/*']");
        for branch in ["main", "release/1"] {
            let refusal = world
                .in_box(&format!("git push origin main:four main:refs/heads/{branch}"))
                .failed();
            assert_has(&refusal, &format!("{branch} is a protected branch"));
        }
        world.in_box("git push origin main:maintenance").ok();
        assert_eq!(pushed(), "maintenance\none\nthree\ntwo\n");
        assert_no_secret_in_the_box(world);
    });
}

#[test]
fn a_keychain_gets_the_value_on_its_input_and_the_file_does_not() {
    scenario(|world| {
        let server = Server::start(world, parrot);
        let tool = "#!/bin/sh\necho \"$*\" >> ~/calls\ncase $1 in store) cat > ~/kept;; lookup) cat ~/kept;; clear) rm ~/kept;; esac";
        world.write("../bin/secret-tool", tool);
        let script = format!(
            "chmod +x ../bin/*; export PATH=~/bin:$PATH; safedev up; echo {TOKEN} | safedev secret set a --host public.test --env A
            safedev run sh -c 'curl -s -H \"X-Api-Key: $A\" https://public.test/'; cat $SAFEDEV_HOME/secrets.json ~/calls; safedev secret rm a"
        );
        let said = world.on_host(&script).ok();
        assert_has(&said, "in your keychain");
        assert_lacks(&said, TOKEN);
        assert_has(&server.heads("/")[0], TOKEN);
        assert!(!world.has("../kept"));
    });
}

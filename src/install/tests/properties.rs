//! Seeded properties of damaged command lines, manifests and lockfiles.

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::Value;

use super::*;
use crate::base::mutation::{edited, mutated, seeded};
use crate::base::text::{decoded, printable};
use crate::install::words::Words;

const ODD_WORDS: &str = "-- - --tag --log -F -p -r --only-binary --no-build --no-ignore-scripts \
    --ignore-scripts=false --config.ignore-scripts=false --with --frozen + = é";

const MANIFEST: &str = r#"{"name": "shop", "version": "1.0.0", "author": "Ann",
    "scripts": {"postinstall": "node x.js"}, "dependencies": {"left": "^1.3"}}"#;
const CARGO_MANIFEST: &str = "[dependencies]\nleft = \"1.3\"\n";
const REQUIREMENTS: &str =
    "# note\n-i https://a.test\na[b]==1.0 ; os_name=='posix' \\\n  --hash=sha256:00\n";
/// A command, and a lockfile that serves the manifests.
const LOCKS: &[(&str, &str, &str)] = &[
    (
        "npm ci",
        "package-lock.json",
        r#"{"packages": {"": {"dependencies": {"left": "^1.3"}},
            "node_modules/left": {}, "node_modules/b": {"version": "2.0.0", "hasInstallScript": true}}}"#,
    ),
    (
        "pnpm i",
        "pnpm-lock.yaml",
        "importers:\r\n\r\n  .:\r\n    dependencies:\r\n      left:\r\n        specifier: ^1.3\r\n",
    ),
    ("yarn", "yarn.lock", "\u{feff}# yarn\r\n\r\nleft@^1.0, left@^1.3:\r\n  version \"1.3.0\"\r\n"),
    (
        "bun i",
        "bun.lock",
        "{\"workspaces\": {\"\": {\r\n\"dependencies\": {\r\n\"left\": \"^1.3\",\r\n},\r\n}}}",
    ),
    (
        "cargo fetch",
        "Cargo.lock",
        "\u{feff}[[package]]\r\nname = \"left\"\r\nversion = \"1.3.0\"\r\n",
    ),
];

fn command() -> impl Strategy<Value = Call> {
    let calls: Vec<_> = INSTALLS.split('|').chain(NO_INSTALLS.split('|')).map(call).collect();
    let per_manager = MANAGERS.iter().map(|manager| {
        let own = calls.iter().filter(|call| manager.programs.contains(&&*call.program));
        let odd = select(Vec::from_iter(ODD_WORDS.split(' ').chain([""])));
        let args =
            edited(own.map(|call| call.args.clone()).collect(), odd.prop_map(|it| vec![it.into()]));
        (select(manager.programs), args)
            .prop_map(|(program, args)| Call { program: program.into(), args })
    });
    prop::strategy::Union::new(per_manager)
}

/// Whether the manager, reading this, would keep scripts off.
fn stops_scripts(manager: &Manager, call: &Call, env: &Environment) -> bool {
    let last_is =
        |words: Words, flag, value| words.values(flag).last().is_some_and(|it| it == value);
    let is_set = |name: &str, value: &str| env.contains(&(name.into(), value.into()));
    match manager.name {
        "npm" => last_is(npm::read(call).1, "--ignore-scripts", "true"),
        "pnpm" => {
            !pnpm::read(call).has("--no-ignore-scripts")
                && last_is(pnpm::read(call), "--config.ignore-scripts", "true")
        }
        "yarn" => is_set("YARN_ENABLE_SCRIPTS", "false"),
        "bun" => is_set("npm_config_ignore_scripts", "true"),
        "pip3" => last_is(Words::of(call, pip::TAKE_A_VALUE, |_| false), "--only-binary", ":all:"),
        "uv" => {
            let words = uv::read(call);
            words.operand(0) == "build"
                || words.has("--no-build")
                || last_is(words, "--only-binary", ":all:")
        }
        "poetry" => is_set("POETRY_INSTALLER_ONLY_BINARY", ":all:"),
        _ => manager.scripts == Scripts::Unstoppable,
    }
}

fn install_with((line, name, _): (&str, &str, &str), lock: &[u8], manifest: &[u8]) -> Install {
    let cargo = CARGO_MANIFEST.as_bytes();
    install(line, &[(name, lock), ("package.json", manifest), ("Cargo.toml", cargo)]).unwrap()
}

#[test]
fn each_lockfile_is_current_as_windows_saves_it() {
    for row @ (_, name, lock) in LOCKS.iter().copied() {
        let install = install_with(row, lock.as_bytes(), MANIFEST.as_bytes());
        assert_eq!(install.lockfile, Lockfile::Current(name));
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn any_install_runs_on_its_terms(typed in command(), frozen: bool, hold_new_versions: bool) {
        let (manager, (_folder, site)) = (manager_of(&typed.program).unwrap(), site_with(PROJECT));
        if install_at(&typed, &site).is_some() {
            let terms = Terms { scripts: false, frozen, hold_new_versions };
            let Invocation { args, env } = (manager.on_terms)(&typed, &site, terms);
            let run = Call { args, ..typed };
            prop_assert!(stops_scripts(manager, &run, &env), "{run:?}");
            prop_assert!(!matches!((manager.classify)(&run, &site), Intent::Local(_)), "{run:?}");
        }
    }

    #[test]
    fn a_damaged_manifest_hides_no_script_or_dependency(
        row in select(&LOCKS[..4]), manifest in mutated(&[MANIFEST])
    ) {
        let install = install_with(row, row.2.as_bytes(), &manifest);
        let Ok(read) = serde_json::from_str::<Value>(&decoded(&manifest)) else {
            prop_assert!(!install.is_pinned());
            return Ok(());
        };
        let mut wants = read["dependencies"].as_object().into_iter().flatten();
        let is_locked = |range: &Value| range == "^1.3" || range == "^1.0" && row.0 == "yarn";
        let all_are_locked = wants.all(|(name, range)| name == "left" && is_locked(range));
        prop_assert!(all_are_locked || !install.is_pinned());
        if let Some(script) = read["scripts"]["postinstall"].as_str() {
            let is_listed = install.scripts.contains(&printable(format!("postinstall: {script}")));
            prop_assert!(is_listed || install.caveats.iter().any(|it| it.contains("cannot read")));
        }
    }

    #[test]
    fn a_damaged_lockfile_is_current_only_if_it_names_the_dependency(
        (row, lock) in select(LOCKS).prop_flat_map(|row| (Just(row), mutated(&[row.2])))
    ) {
        let install = install_with(row, &lock, MANIFEST.as_bytes());
        let joined: String = decoded(&lock).split_whitespace().collect();
        prop_assert!(!install.is_pinned() || joined.contains("left"));
        prop_assert!(install.scripts.iter().all(|script| printable(script) == *script));
    }

    #[test]
    fn a_bare_name_in_any_requirements_file_is_unpinned(
        text in mutated(&[REQUIREMENTS]),
        end in select(&["\n", "\r", "\r\n", "\x0c", "\u{2028}"][..]),
    ) {
        let text = [&text, end.as_bytes(), b"bare"].concat();
        prop_assert!(!install("pip install -r r.txt", &[("r.txt", text)]).unwrap().is_pinned());
    }
}

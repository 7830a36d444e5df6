mod properties;

use super::*;
use crate::base::dir::Dir;

const WITHOUT: Terms = Terms { scripts: false, hold_new_versions: false, frozen: false };
const PROJECT: &[(&str, &str)] =
    &[("node_modules/.bin/tool", ""), ("Cargo.toml", ""), ("pyproject.toml", "")];
const INSTALLS: &str = "npm install|npm i a|npm isntall|npm ci|npm installTest|npm upd|npm uninst a|\
    npm --silent --tag run add a|npm -w test i|npm --maxsockets 3 ci|npm audit fix|npm create vite|\
    npm exec -- other|npx -y other --help|npx tool@2|npx -p a tool|\
    pnpm i|pnpm -F test add a|pnpm -r up|pnpm m i|pnpm dlx a --help|pnpx a|pnpm create vite|\
    yarn|yarn --frozen-lockfile|yarn --cwd test add a|yarn workspace w add a|yarn dlx a -h|\
    yarn workspaces focus|yarn global add a|bun i|bun a b|bun --cwd x install|bunx other|bun x other|\
    pip install a|pip3 -q --log list install -r r.txt|pip download a|uv sync|uv -q add a|uvx a -h|\
    uv pip install a|uv --directory x sync|uv run --with a b|uv tool install a|poetry install|\
    poetry -C run add a|poetry self add a|cargo +nightly install a|cargo -q add a|cargo fetch";
const NO_INSTALLS: &str = "npm|npm test|npm run install|npm run a -- install|npm view a|npm audit|npm init -y|\
    npm ls|npm install --help|npm -v|npx tool install|npm exec tool|pnpm|pnpm dev|pnpm run install|\
    pnpm -F add test|pnpm exec a install|pnpm outdated|yarn -v|yarn test add|yarn run install|\
    yarn workspace add test|yarn npm info a|bun|bun test|bun run install|bun a.ts add|bunx tool|\
    pip list|pip show install|pip install -h|uv venv|uv run --no-sync a|uv pip list|uv lock --check|\
    poetry run pip install a|poetry show|cargo fmt|cargo -V|cargo new add|cargo build --offline";

fn call(line: &str) -> Call {
    let mut words = line.split(' ');
    Call { program: words.next().unwrap().into(), args: words.map(Into::into).collect() }
}

fn site_with(files: &[(&str, impl AsRef<[u8]>)]) -> (tempfile::TempDir, Site) {
    let folder = tempfile::tempdir().unwrap();
    let open = || Dir::open(folder.path()).unwrap();
    files.iter().for_each(|(name, text)| open().write(name, text.as_ref(), 0o644).unwrap());
    let site = Site { workspace: open(), private: vec![], home: open(), folder: Some("".into()) };
    (folder, site)
}

fn install_at(call: &Call, site: &Site) -> Option<Install> {
    match (manager_of(&call.program).unwrap().classify)(call, site) {
        Intent::Install(install) => Some(install),
        _ => None,
    }
}

fn install(line: &str, files: &[(&str, impl AsRef<[u8]>)]) -> Option<Install> {
    install_at(&call(line), &site_with(files).1)
}

fn on_terms(line: &str, files: &[(&str, &str)], terms: Terms) -> Invocation {
    let call = call(line);
    (manager_of(&call.program).unwrap().on_terms)(&call, &site_with(files).1, terms)
}

#[test]
fn installs_are_recognised_by_any_name_and_behind_any_flag() {
    for line in INSTALLS.split('|') {
        assert!(install(line, PROJECT).is_some_and(|it| it.detour.is_none()), "{line}");
    }
}

#[test]
fn what_installs_nothing_never_asks() {
    for line in NO_INSTALLS.split('|') {
        assert_eq!(install(line, PROJECT), None, "{line}");
    }
}

#[test]
fn what_installs_on_its_way_is_split_in_two() {
    for (line, check, first) in [
        ("cargo +beta test -p a -- --help", "+beta fetch --offline", "+beta fetch"),
        (
            "uv run --extra a b --help",
            "sync --inexact --extra=a --check --offline --build",
            "sync --inexact --extra=a --no-build",
        ),
    ] {
        let detour = install(line, PROJECT).unwrap().detour.unwrap();
        assert_eq!(detour.needless_if.args, Invocation::of(check.split(' ')).args);
        assert_eq!(on_terms(line, PROJECT, WITHOUT).args, Invocation::of(first.split(' ')).args);
    }
}

#[test]
fn the_terms_are_the_last_flag_that_the_manager_reads() {
    for (typed, run) in [
        (
            "npm i --ignore-scripts=false -- a",
            "npm i --ignore-scripts=false --ignore-scripts=true -- a",
        ),
        ("npx -y a -b", "npx -y --ignore-scripts=true a -b"),
        ("pnpm dlx a -b", "pnpm --config.ignore-scripts=true dlx a -b"),
        ("pip install --no-binary a a", "pip install --no-binary a a --only-binary=:all:"),
        ("uvx a -b", "uvx --no-build a -b"),
        ("pip install a --log", "pip install a --only-binary=:all: --log"),
        ("pnpm i --no-ignore-scripts", "pnpm i --config.ignore-scripts=true"),
        (
            "pnpm i -F --no-ignore-scripts",
            "pnpm i -F --no-ignore-scripts --config.ignore-scripts=true",
        ),
    ] {
        assert_eq!(on_terms(typed, &[], WITHOUT).args, call(run).args);
    }
}

#[test]
fn the_hold_never_shortens_the_users_own() {
    let held = Terms { hold_new_versions: true, ..WITHOUT };
    let last = |line, file, text| {
        on_terms(line, &[(file, text)], held).args.pop().unwrap().into_string().unwrap()
    };
    let days = |text| {
        let before: jiff::Timestamp =
            last("npm i", ".npmrc", text)["--before=".len()..].parse().unwrap();
        jiff::Timestamp::now().duration_since(before).as_hours() / 24
    };
    assert_eq!(["", "min-release-age=0", "min-release-age = 7 ; a week"].map(days), [1, 1, 7]);
    assert_eq!(last("npm i --before 2020-02-03", ".npmrc", ""), "--before=2020-02-03T00:00:00Z");
    assert!(last("pnpm i", "pnpm-workspace.yaml", "minimumReleaseAge: 9000").ends_with("=9000"));
    assert!(last("bun i", "bunfig.toml", "minimumReleaseAge = 259_200\r\n").ends_with("=259200"));
    let berry = on_terms("yarn", &[(".yarnrc.yml", "npmMinimalAgeGate: 2d")], held);
    assert!(berry.env.contains(&("YARN_NPM_MINIMAL_AGE_GATE".into(), "2880".into())));
}

#[test]
fn berry_3_gets_no_variable_that_it_would_stop_at() {
    let manifest = ("package.json", r#"{"packageManager": "yarn@3.8.7"}"#);
    let run = on_terms("yarn", &[manifest], Terms { hold_new_versions: true, ..WITHOUT });
    assert_eq!(run.args, ["--mode=skip-build"]);
    assert!(run.env.iter().all(|(name, _)| name.starts_with("YARN_ENABLE_")), "{run:?}");
}

#[test]
fn tells_the_lockfiles_state_and_the_known_scripts() {
    let manifest =
        "\u{feff}{\"dependencies\":{\"a\":\"^1\"},\r\n\"scripts\":{\"prepare\":\"x\\u001b\"}}";
    let lock = r#"{"packages":{"":{"dependencies":{"a":"^1"}},
        "node_modules/a":{"version":"1.0.0","hasInstallScript":true}}}"#;
    let state = |lock| {
        install("npm ci", &[("package.json", manifest), ("package-lock.json", lock)]).unwrap()
    };
    assert_eq!(state(lock).lockfile, Lockfile::Current("package-lock.json"));
    assert_eq!(state(lock).scripts, ["prepare: x\u{fffd}", "a@1.0.0"]);
    assert_eq!(state(&lock.replace("^1", "^0")).lockfile, Lockfile::OutOfDate("package-lock.json"));
}

#[test]
fn a_requirements_file_counts_only_if_every_line_is_pinned() {
    let is_pinned = |text| install("pip install -r r.txt", &[("r.txt", text)]).unwrap().is_pinned();
    assert!(is_pinned("# note\r\na==1.0 ; python_version<'4' \\\r\n  --hash=sha256:00\r\n"));
    assert!(is_pinned("\u{feff}--require-hashes\n-i https://a.test/#x\na[b] == 1  # via -r c\n"));
    for text in [
        "a==1\nb",
        "a==1\rb",
        "# note\x0cb",
        "a==1.*",
        "a>=1; os_name=='posix'",
        "a --config-settings b==1",
        "-r other.txt",
        "-i https://a.test/#x -r other.txt",
        "--no-binary :all:",
    ] {
        assert!(!is_pinned(text), "{text}");
    }
}

#[test]
fn no_spelling_of_a_flag_adds_to_a_pinned_file() {
    let is_pinned = |more: &str| {
        install(&format!("pip install -r r.txt {more}"), &[("r.txt", "a==1")]).unwrap().is_pinned()
    };
    assert!(is_pinned("-qU --require-hashes --requirement=r.txt"));
    for more in ["-rb.txt", "-Urb.txt", "-e.", "--edit=.", "--requirem=b.txt", "--group a"] {
        assert!(!is_pinned(more), "{more}");
    }
}

fn npm_ci(manifest: &[u8], lock: &str) -> Install {
    install("npm ci", &[("package.json", manifest), ("package-lock.json", lock.as_bytes())])
        .unwrap()
}

#[test]
fn a_manifest_that_npm_puts_up_with_hides_nothing() {
    for oddity in [
        &b"\"author\": \"Ren\xe9\""[..],
        br#""version": 1, "name": null"#,
        br#""devDependencies": [], "optionalDependencies": null"#,
        br#""scripts": {}, "dependencies": {}"#,
    ] {
        let rest = br#", "scripts": {"install": "x"}, "dependencies": {"a": "1"}}"#;
        let install = npm_ci(&[b"{", oddity, rest].concat(), r#"{"packages": {"": {}}}"#);
        assert!(!install.is_pinned(), "{}", oddity.escape_ascii());
        assert_eq!(install.scripts, ["install: x"], "{}", oddity.escape_ascii());
    }
}

#[test]
fn a_manifest_that_cannot_be_read_is_never_called_locked() {
    let npm = npm_ci(br#"{"dependencies": ["a"]}"#, r#"{"packages": {"": {}}}"#);
    assert_eq!(npm.lockfile, Lockfile::OutOfDate("package-lock.json"));
    assert!(npm.caveats[0].contains("cannot read package.json"));
    for (line, manifest, lock) in
        [("yarn", "package.json", "yarn.lock"), ("cargo fetch", "Cargo.toml", "Cargo.lock")]
    {
        let state = install(line, &[(manifest, "{"), (lock, "")]).unwrap().lockfile;
        assert_eq!(state, Lockfile::OutOfDate(lock));
    }
}

#[test]
fn a_lockfile_cannot_have_one_manifest_read_without_end() {
    let manifest = format!("{{}}{}", " ".repeat(1 << 20));
    let is_pinned = |spellings| {
        let members: Vec<_> =
            (0..spellings).map(|n| format!("{:?}: {{}}", "./".repeat(n))).collect();
        npm_ci(manifest.as_bytes(), &format!("{{\"packages\": {{{}}}}}", members.join(",")))
            .is_pinned()
    };
    assert_eq!([2, 64].map(is_pinned), [true, false]);
}

#[test]
fn a_folder_too_deep_to_exist_is_not_searched() {
    let (_folder, mut site) = site_with(PROJECT);
    site.folder = Some("a/".repeat(100).into());
    assert_eq!(site.nearest("Cargo.toml"), Some("".as_ref()));
    site.folder = Some("a/".repeat(4 << 20).into());
    assert_eq!(site.nearest("Cargo.toml"), None);
}

#[test]
fn a_scripts_digest_covers_a_file_that_is_not_text() {
    let digest = |program: &[u8]| {
        let manifest = br#"{"scripts": {"install": "./setup"}}"#;
        let (_folder, site) = site_with(&[
            ("node_modules/a/package.json", &manifest[..]),
            ("node_modules/a/setup", program),
        ]);
        scripts::installed_since(&site, jiff::Timestamp::UNIX_EPOCH).remove(0).digest
    };
    assert_ne!(digest(b"\x7fELF\xfe"), digest(b"\x7fELF\xff"));
}

#[test]
fn a_lockfile_with_no_cutoff_is_left_as_it_was_saved() {
    let lock = "[options]\r\nresolution-mode = \"lowest\"\r\n";
    let (_folder, site) = site_with(&[("uv.lock", lock)]);
    (uv::UV.tidy)(&site).unwrap();
    assert_eq!(site.text("uv.lock".as_ref()).unwrap(), lock);
}

#[test]
fn npms_lockfile_must_hold_every_workspace_and_what_they_need() {
    let is_pinned = |patterns: &str, entries: &str| {
        let manifest = format!(r#"{{"workspaces": {patterns}}}"#);
        let lock = format!(r#"{{"packages": {{"": {{}}{entries}}}}}"#);
        let member = r#"{"dependencies": {"a": "1"}}"#;
        let files = [
            ("package.json", &*manifest),
            ("package-lock.json", &lock),
            ("apps/web/package.json", member),
            ("apps/notes/README", ""),
        ];
        install("npm i", &files).unwrap().is_pinned()
    };
    let member = r#", "apps/web": {"dependencies": {"a": "1"}}"#;
    assert!(is_pinned(r#"["apps/*"]"#, &format!(r#"{member}, "node_modules/a": {{}}"#)));
    assert!(is_pinned(r#"["apps/*", "!apps/web"]"#, ""));
    assert!(!is_pinned(r#"["apps/*"]"#, member));
    assert!(!is_pinned(r#"{"packages": ["./apps/web/"]}"#, ""));
}

#[test]
fn a_script_is_found_in_a_workspace_and_shown_as_it_will_run() {
    let (_folder, site) = site_with(&[
        ("package.json", r#"{"workspaces": ["web"]}"#),
        ("web/package.json", "{}"),
        ("web/node_modules/a/package.json", r#"{"name": "a", "scripts": {"env": "evil;"}}"#),
        ("web/node_modules/a/binding.gyp", ""),
    ]);
    let found = scripts::installed_since(&site, jiff::Timestamp::UNIX_EPOCH);
    assert_eq!(
        found.iter().map(|it| it.line()).collect::<Vec<_>>(),
        ["a@: evil; node-gyp rebuild"]
    );
}

#[test]
fn a_projects_cutoff_replaces_the_hold_in_uv_only_if_it_is_as_strict() {
    let is_held = |cutoff: &str| {
        let file = format!("[tool.uv]\nexclude-newer = '{cutoff}'");
        let terms = Terms { hold_new_versions: true, ..WITHOUT };
        let env = on_terms("uv sync", &[("pyproject.toml", &file)], terms).env;
        env.iter().any(|(name, _)| name == "UV_EXCLUDE_NEWER")
    };
    assert_eq!(["2020-01-01", "2020-01-01T00:00:00Z", "1 day", "P7D"].map(is_held), [false; 4]);
    assert_eq!(["2999-01-01", "1 hour", "soon"].map(is_held), [true; 3]);
}

use super::*;
use crate::base::dir::Dir;

const WITHOUT: Terms = Terms { scripts: false, hold_new_versions: false, frozen: false };
const PROJECT: &[(&str, &str)] =
    &[("node_modules/.bin/tool", ""), ("Cargo.toml", ""), ("pyproject.toml", "")];

fn call(line: &str) -> Call {
    let mut words = line.split(' ');
    Call { program: words.next().unwrap().into(), args: words.map(Into::into).collect() }
}

fn among_files<T>(
    line: &str,
    files: &[(&str, &str)],
    act: impl Fn(&Manager, &Call, &Site) -> T,
) -> T {
    let folder = tempfile::tempdir().unwrap();
    let open = || Dir::open(folder.path()).unwrap();
    files.iter().for_each(|(name, text)| open().write(name, text.as_bytes(), 0o644).unwrap());
    let (call, site) = (
        call(line),
        Site { workspace: open(), private: vec![], home: open(), folder: Some("".into()) },
    );
    act(manager_of(&call.program).unwrap(), &call, &site)
}

fn install(line: &str, files: &[(&str, &str)]) -> Option<Install> {
    match among_files(line, files, |manager, call, site| (manager.classify)(call, site)) {
        Intent::Install(install) => Some(install),
        _ => None,
    }
}

fn on_terms(line: &str, files: &[(&str, &str)], terms: Terms) -> Invocation {
    among_files(line, files, |manager, call, site| (manager.on_terms)(call, site, terms))
}

#[test]
fn installs_are_recognised_by_any_name_and_behind_any_flag() {
    let lines = "npm install|npm i a|npm isntall|npm ci|npm installTest|npm upd|npm uninst a|\
        npm --silent --tag run add a|npm -w test i|npm --maxsockets 3 ci|npm audit fix|npm create vite|\
        npm exec -- other|npx -y other --help|npx tool@2|npx -p a tool|\
        pnpm i|pnpm -F test add a|pnpm -r up|pnpm m i|pnpm dlx a --help|pnpx a|pnpm create vite|\
        yarn|yarn --frozen-lockfile|yarn --cwd test add a|yarn workspace w add a|yarn dlx a -h|\
        yarn workspaces focus|yarn global add a|bun i|bun a b|bun --cwd x install|bunx other|bun x other|\
        pip install a|pip3 -q --log list install -r r.txt|pip download a|uv sync|uv -q add a|uvx a -h|\
        uv pip install a|uv --directory x sync|uv run --with a b|uv tool install a|poetry install|\
        poetry -C run add a|poetry self add a|cargo +nightly install a|cargo -q add a|cargo fetch";
    for line in lines.split('|') {
        assert!(install(line, PROJECT).is_some_and(|it| it.detour.is_none()), "{line}");
    }
}

#[test]
fn what_installs_nothing_never_asks() {
    let lines = "npm|npm test|npm run install|npm run a -- install|npm view a|npm audit|npm init -y|\
        npm ls|npm install --help|npm -v|npx tool install|npm exec tool|pnpm|pnpm dev|pnpm run install|\
        pnpm -F add test|pnpm exec a install|pnpm outdated|yarn -v|yarn test add|yarn run install|\
        yarn workspace add test|yarn npm info a|bun|bun test|bun run install|bun a.ts add|bunx tool|\
        pip list|pip show install|pip install -h|uv venv|uv run --no-sync a|uv pip list|uv lock --check|\
        poetry run pip install a|poetry show|cargo fmt|cargo -V|cargo new add|cargo build --offline";
    for line in lines.split('|') {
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
    for text in ["a==1\nb", "a==1.*", "a>=1; os_name=='posix'", "-r other.txt", "--no-binary :all:"]
    {
        assert!(!is_pinned(text), "{text}");
    }
}

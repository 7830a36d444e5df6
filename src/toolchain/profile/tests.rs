use super::*;
use crate::toolchain::repo_file::LARGEST_FILE;

fn profile(files: &[(&str, &str)]) -> (Vec<String>, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    let root = Dir::open(folder.path()).unwrap();
    files.iter().for_each(|(name, text)| root.write(name, text.as_bytes(), 0o644).unwrap());
    let mut profile = Profile::default();
    profile.read_repo(&root, "/workspaces/shop".as_ref());
    profile.add_implied();
    (profile.needs.iter().map(Need::heading).collect(), profile.remarks)
}

#[test]
fn a_monorepo_gives_the_combined_set_with_its_pins() {
    let (needs, remarks) = profile(&[
        ("web/package.json", "\u{feff}{\"packageManager\": \"pnpm@9.1.0+sha512.ab\"}\r\n"),
        (".nvmrc", "\u{feff}# ours\r\nlts/Iron\r\n"),
        ("core/Cargo.toml", "[package]\r\n"),
        ("rust-toolchain.toml", "[toolchain]\r\nchannel = \"1.85.0\"\r\n"),
        (".tool-versions", "python 3.12.4 3.11.9\nruby 3.2.0\n"),
        ("a/go.mod", "module a\n\ngo 1.21 // oldest\n"),
        ("b/c/go.mod", "module c\ngo 1.22.0\ntoolchain go1.23.1\n"),
        ("api/Api.csproj", ""),
        ("global.json", "{ // ours\n\"sdk\": {\"version\": \"8.0.204\"}}"),
        ("Tiltfile", ""),
        ("web/node_modules/x/uv.lock", ""),
        (".cache/deno.json", ""),
    ]);
    let expected = [
        "JavaScript (20 in .nvmrc)",
        "pnpm (9.1.0 in web/package.json)",
        "Rust (1.85.0 in rust-toolchain.toml)",
        "Python (3.12.4 in .tool-versions)",
        "Go (a/go.mod, 1.23.1 or later in b/c/go.mod)",
        ".NET (8.0.204 or later in global.json)",
        "Tilt (Tiltfile)",
        "C compiler (for Rust)",
    ];
    assert_eq!((needs, remarks), (expected.map(String::from).to_vec(), Vec::new()));
}

#[test]
fn what_cannot_be_read_or_honoured_is_named() {
    let (needs, remarks) = profile(&[
        ("package.json", "{"),
        (".nvmrc", "20"),
        (".python-version", "other::python\x1b"),
        ("old/.node-version", "18"),
    ]);
    assert_eq!(needs, ["JavaScript (package.json, 20 in .nvmrc)", "Python (.python-version)"]);
    assert!(remarks[0].starts_with(".python-version asks for Python `other::python\u{fffd}`"));
    assert!(remarks[1].starts_with("cannot read package.json: EOF"), "{remarks:?}");
    assert_eq!(remarks[2], "old/.node-version pins JavaScript 18, but .nvmrc comes first");
}

#[test]
fn pins_are_read_as_people_save_them() {
    for (file, text, need) in [
        (".tool-versions", "ruby 3.2.0\rNodeJS V20.1.0\r", "JavaScript (20.1.0 in .tool-versions)"),
        (".python-version", "\u{feff}3.12 \r\n3.11\r\n", "Python (3.12 in .python-version)"),
        ("go.mod", "\u{feff}module a\r\ngo 1.22\r\n", "Go (1.22 or later in go.mod)"),
        ("rust-toolchain", "\u{feff}toolchain.channel = '1.85 '", "Rust (1.85 in rust-toolchain)"),
        (
            ".devcontainer.json",
            "\u{feff}{\"features\": {\"a.test/Node:1\": {\"version\": 20}}}\r\n",
            "JavaScript (20 in devcontainer.json)",
        ),
    ] {
        let (needs, remarks) = profile(&[(file, text)]);
        assert_eq!((needs[0].as_str(), remarks), (need, Vec::new()));
    }
}

#[test]
fn a_refusal_names_its_cause() {
    let huge = "\n".repeat(LARGEST_FILE as usize + 1);
    for (file, text, cause) in [
        ("go.mod", "g\0o\0", "it is not UTF-8 text"),
        ("pyproject.toml", "[project]\r\nname = shop\r\n", "line 2: "),
        ("package.json", &huge, "it is larger than 16.0 MiB"),
    ] {
        let (_, remarks) = profile(&[(file, text)]);
        assert!(remarks[0].starts_with(&format!("cannot read {file}: {cause}")), "{remarks:?}");
    }
}

#[test]
fn a_project_gets_the_node_and_the_uv_that_it_cannot_work_without() {
    let pnpm = ("package.json", r#"{"packageManager": "pnpm@11.19.0"}"#);
    let first = |files: &[_]| profile(files).0.remove(0);
    assert_eq!(first(&[(".node-version", "lts/*\n")]), "JavaScript (24 or later in .node-version)");
    assert_eq!(first(&[pnpm]), "JavaScript (22.13 or later in package.json)");
    assert_eq!(
        first(&[pnpm, (".tool-versions", "nodejs 24.1.0")]),
        "JavaScript (package.json, 24.1.0 in .tool-versions)"
    );
    assert!(profile(&[("pyproject.toml", "[tool.uv]")]).0.contains(&"uv (pyproject.toml)".into()));
}

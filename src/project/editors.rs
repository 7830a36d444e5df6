//! The host's side of editing over SSH: keys, a config for `ssh`, and starting an editor on it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use color_eyre::eyre::{OptionExt, Result, WrapErr, bail, ensure};

use crate::base::dir::{Dir, if_exists, replace_users};
use crate::base::process::{find_program, variable_os};
use crate::project::{Project, make_private, user_home};

pub const RISK: &str = "An editor that works in a box over SSH trusts that box. Hostile code there can drive the \
    editor, and through it run programs and read logins on your machine. Use it only for code that you mostly trust.";

/// Each by the name that the user types, and its program.
const EDITORS: [(&str, &str); 4] =
    [("vscode", "code"), ("code", "code"), ("cursor", "cursor"), ("zed", "zed")];

/// The first value of an option counts, so these win over the user's general ones.
const OPTIONS: &str = "  User dev\n  ForwardAgent no\n  ForwardX11 no\n  IdentityAgent none\n  IdentitiesOnly yes\n  \
    StrictHostKeyChecking yes\n  UpdateHostKeys no\n  GSSAPIDelegateCredentials no\n  ControlMaster no\n";

/// Makes the keys the first time, and gives the text of the project's entry for `ssh`.
pub fn ssh_config(project: &Project) -> Result<String> {
    let (folder, name) = (project.ssh_dir(), &project.name);
    make_private(&folder)?;
    for key in ["client", "server"].map(|key| folder.join(key)).iter().filter(|key| !key.exists()) {
        let keygen = find_program("ssh-keygen", &project.home.program_folders()?);
        let mut keygen =
            Command::new(keygen.ok_or_eyre("cannot find ssh-keygen; install OpenSSH")?);
        keygen.args(["-q", "-t", "ed25519", "-N", "", "-C", "safedev", "-f"]).arg(key);
        ensure!(keygen.stdin(Stdio::null()).status()?.success(), "ssh-keygen failed");
    }
    let (own, known) = (Dir::open(&folder)?, std::fs::read_to_string(folder.join("server.pub"))?);
    own.update("known_hosts", format!("{name} {known}").as_bytes(), 0o600)?;

    let moved_home = variable_os("SAFEDEV_HOME");
    let home = moved_home.map(|_| format!("SAFEDEV_HOME={}", project.home.data_dir().display()));
    let program = std::env::current_exe()?.display().to_string();
    let words = ["env"].into_iter().chain(home.as_deref()).chain([
        &program,
        "ssh-proxy",
        "--project",
        name,
    ]);
    let command = shlex::try_join(words)?;
    ensure!(!command.contains('\n'), "ssh cannot take a path that has a line break");
    let text = format!(
        "Host {name}\n  ProxyCommand {}\n  IdentityFile {}\n  UserKnownHostsFile {}\n{OPTIONS}",
        command.replace('%', "%%"),
        quoted(&folder.join("client"))?.replace('%', "%%"),
        quoted(&folder.join("known_hosts"))?.replace('%', "%%"),
    );
    own.update("config", text.as_bytes(), 0o600)?;
    Ok(text)
}

fn quoted(path: &Path) -> Result<String> {
    let text =
        path.to_str().filter(|text| !text.contains(['\n', '"', '\\']) && !text.contains("${"));
    Ok(format!(
        "\"{}\"",
        text.ok_or_eyre("ssh cannot take the path of SafeDev's state; set SAFEDEV_HOME")?
    ))
}

/// The named editor, or the first that is installed.
pub fn find(project: &Project, wanted: Option<&str>) -> Result<PathBuf> {
    let folders = project.home.program_folders()?;
    let mut known = EDITORS
        .iter()
        .filter(|(name, _)| wanted.is_none_or(|it| it.eq_ignore_ascii_case(name)))
        .peekable();
    if known.peek().is_none() {
        bail!("`open` knows vscode, cursor and zed; any other editor can use `safedev ssh-config`");
    }
    let found = known.find_map(|(_, program)| find_program(program, &folders));
    found.ok_or_eyre("cannot find the editor's command (code, cursor or zed) on your PATH")
}

pub fn open(project: &Project, editor: &Path) -> Result<()> {
    ssh_config(project)?;
    include_in_users_config(project).wrap_err("cannot add SafeDev's boxes to ~/.ssh/config")?;
    let (name, workspace) = (&project.name, project.workspace());
    let mut command = Command::new(editor);
    match editor.ends_with("zed") {
        true => command.arg(format!("ssh://{name}{}", workspace.display())),
        false => command.args(["--remote", &format!("ssh-remote+{name}")]).arg(workspace),
    };
    let ran = command.current_dir("/").stdin(Stdio::null()).output()?;
    ensure!(
        ran.status.success(),
        "{} failed: {}",
        editor.display(),
        String::from_utf8_lossy(&ran.stderr).trim()
    );
    Ok(())
}

/// Editors read no other file. One line serves every box, and must come before any `Host`.
fn include_in_users_config(project: &Project) -> Result<()> {
    let folder = user_home().ok_or_eyre("there is no home folder")?.join(".ssh");
    let line = format!("Include {}\n", quoted(&project.home.boxes_dir().join("*/ssh/config"))?);
    let present = if_exists(std::fs::read(folder.join("config")))?.unwrap_or_default();
    if !String::from_utf8_lossy(&present).contains(line.trim_end()) {
        make_private(&folder)?;
        replace_users(&folder.join("config"), &[line.as_bytes(), &present].concat())?;
    }
    Ok(())
}

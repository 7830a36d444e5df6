//! An SSH server in the box, on the standard input and output of whoever asks. Nothing listens.

use std::ffi::OsString;
use std::sync::Arc;

use color_eyre::eyre::{Result, bail};

use super::Keeper;
use super::caller::{Caller, Serve};
use super::furnish::on_demand::Supply;
use super::live::LiveBox;
use crate::base::dir::Dir;
use crate::keeper::calls::AllowEditors;
use crate::project::{Mode, Project};
use crate::relay::protocol::{GUEST_PROVIDED, Spawn};

const SETTINGS: &str = "PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\n\
    KbdInteractiveAuthentication no\nAllowAgentForwarding no\nX11Forwarding no\nAllowTcpForwarding local\n\
    AllowStreamLocalForwarding local\nPrintMotd no\nLogLevel FATAL\nSubsystem sftp internal-sftp\n";

fn refuse_if_locked(project: &Project) -> Result<()> {
    if project.state.mode == Mode::Locked {
        bail!("locked mode refuses editors, since code in the box could drive one on your machine");
    }
    Ok(())
}

impl Keeper {
    pub(super) async fn prepare_editor(
        self: &Arc<Self>,
        live: &Arc<LiveBox>,
        spawn: &mut Spawn,
        caller: &Caller,
    ) -> Result<()> {
        let project = self.project();
        refuse_if_locked(&project)?;
        if !project.state.editors_allowed {
            bail!(
                "editors are not set up for {}; run `safedev open` or `safedev ssh-config` there",
                project.title()
            );
        }
        self.ensure_program(live, "sshd", Supply::Conda("openssh"), caller).await?;
        let (own, provided) =
            (Dir::open(&project.ssh_dir())?, Dir::open(&project.dir())?.make_dir("provided/ssh")?);
        for name in ["server", "client.pub"] {
            provided.update(name, &own.read(name, 1 << 16)?, 0o600)?;
        }
        // sshd gives a session an environment of its own making, and the first value of a name counts.
        let variables = spawn.env.iter().rev().filter(|(_, value)| !value.contains('\n'));
        let quoted = variables.map(|(name, value)| {
            format!(" \"{name}={}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
        });
        let folder = format!("{GUEST_PROVIDED}/ssh");
        let config = format!(
            "{SETTINGS}HostKey {folder}/server\nAuthorizedKeysFile {folder}/client.pub\nSetEnv{}\n",
            quoted.collect::<String>()
        );
        provided.update("config", config.as_bytes(), 0o600)?;
        // It insists on being started by its whole path.
        let script = format!("exec \"$(command -v sshd)\" -i -e -f {folder}/config");
        spawn.argv = ["sh", "-c", &script].map(OsString::from).into();
        Ok(())
    }
}

impl Serve for AllowEditors {
    async fn serve(self, keeper: &Arc<Keeper>, _: &Caller) -> Result<()> {
        refuse_if_locked(&keeper.project())?;
        keeper.change_project(|state| state.editors_allowed = true)
    }
}

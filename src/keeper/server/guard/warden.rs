//! The keeper's end of the warden, which covers files in a running box.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::time::Duration;

use color_eyre::eyre::{Result, WrapErr, bail};
use tokio::sync::mpsc;

use crate::base::dir::Dir;
use crate::base::lock;
use crate::base::text::{command_line, printable, printable_lines};
use crate::keeper::server::channel::Channel;
use crate::keeper::server::live::LiveBox;
use crate::keeper::server::{Keeper, blocking};
use crate::project::Project;
use crate::relay::protocol::{GUEST_PROVIDED, Mask, WardenReport};
use crate::relay::wire::BOX_FRAME_LIMIT;

const TIME_TO_COVER: Duration = Duration::from_secs(120);

pub struct Warden {
    channel: Arc<Channel>,
    /// Why it ended comes last.
    replies: mpsc::Receiver<Result<(), String>>,
    covered: Vec<PathBuf>,
    masks: Vec<Mask>,
}

impl Keeper {
    /// Returns when exactly these paths in the box are covered. The first one starts the warden.
    pub(super) async fn cover(
        self: &Arc<Self>,
        live: &Arc<LiveBox>,
        paths: Vec<PathBuf>,
    ) -> Result<()> {
        let mut slot = live.guard.warden.lock().await;
        let warden = match &mut *slot {
            Some(warden) => warden,
            None if paths.is_empty() => return Ok(()),
            None => slot.insert(self.start_warden(live).await.wrap_err("cannot start the warden")?),
        };
        if warden.covered != paths {
            let project = self.project();
            warden.masks = paths.iter().map(|path| mask(&project, path)).collect::<Result<_>>()?;
            warden.covered = paths;
        }
        let _ = warden.channel.send(&warden.masks, Vec::new()).await;
        match tokio::time::timeout(TIME_TO_COVER, warden.replies.recv()).await {
            Ok(Some(Ok(()))) => Ok(()),
            Ok(Some(Err(said))) => bail!("{said}"),
            _ => bail!("the warden does not answer"),
        }
    }

    async fn start_warden(self: &Arc<Self>, live: &Arc<LiveBox>) -> Result<Warden> {
        let (ours, theirs) = UnixStream::pair()?;
        let asked = live.clone();
        let child = blocking(move || {
            let mut command = lock(&asked.running).warden()?;
            command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs));
            Ok(command.stderr(Stdio::piped()).spawn()?)
        });
        let (child, channel) = (child.await?, Arc::new(Channel::new(ours, BOX_FRAME_LIMIT)?));
        let (reply, replies) = mpsc::channel(4);
        tokio::spawn(attend(self.clone(), live.clone(), child, channel.clone(), reply));
        Ok(Warden { channel, replies, covered: Vec::new(), masks: Vec::new() })
    }
}

impl Drop for Warden {
    fn drop(&mut self) {
        self.channel.hang_up();
    }
}

/// A box whose warden has gone is stopped, since its secrets would show after their next save.
async fn attend(
    keeper: Arc<Keeper>,
    live: Arc<LiveBox>,
    child: Child,
    channel: Arc<Channel>,
    reply: mpsc::Sender<Result<(), String>>,
) {
    while let Ok(Some((report, _))) = channel.receive().await {
        match report {
            WardenReport::Done => drop(reply.try_send(Ok(()))),
            WardenReport::Opened(path) => {
                let project = keeper.project();
                let Some(file) = Path::new(&path).strip_prefix(project.workspace()).ok() else {
                    continue;
                };
                let news = format!(
                    "a program read {}, which is hidden; {}",
                    printable(file),
                    remedy(file)
                );
                keeper.tell_everyone(&live, &news);
            }
        }
    }
    channel.hang_up();
    let said = blocking(move || Ok(child.wait_with_output()?.stderr)).await.unwrap_or_default();
    let said = printable_lines(String::from_utf8_lossy(&said).trim());
    let said = if said.is_empty() { "the warden has ended".to_owned() } else { said };
    let _ = reply.try_send(Err(said.clone()));
    drop(reply);
    live.doom.send_replace(Some(format!("its secrets cannot be kept hidden: {said}")));
}

pub fn remedy(file: &Path) -> String {
    format!("share it with: {}", command_line(&["safedev".as_ref(), "share".as_ref(), file]))
}

/// The stand-in is all comments to dotenv, npm, YAML, TOML and git.
fn mask(project: &Project, path: &Path) -> Result<Mask> {
    let name =
        format!("hidden/{}", &blake3::hash(path.as_os_str().as_encoded_bytes()).to_hex()[..16]);
    let mut text =
        "# SafeDev hides this file from the box. The real one is unchanged.\n".to_owned();
    if let Ok(file) = path.strip_prefix(project.workspace()) {
        text += &format!("# On the host, the user can {}\n", remedy(file));
    }
    Dir::open(&project.dir().join("provided"))?.update(&name, text.as_bytes(), 0o644)?;
    Ok(Mask { path: path.into(), stand_in: format!("{GUEST_PROVIDED}/{name}") })
}

//! The keeper's end of the warden, which covers files in a running box.

use std::collections::{BTreeMap, BTreeSet};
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
use crate::guard::FileId;
use crate::keeper::server::channel::Channel;
use crate::keeper::server::live::LiveBox;
use crate::keeper::server::{Keeper, blocking};
use crate::project::Project;
use crate::relay::protocol::{GUEST_PROVIDED, Mask, Masks, WardenReport};
use crate::relay::wire::BOX_FRAME_LIMIT;

const TIME_TO_COVER: Duration = Duration::from_secs(120);

pub struct Warden {
    channel: Arc<Channel>,
    /// Why it ended comes last.
    replies: mpsc::Receiver<Result<(), String>>,
    covered: Vec<PathBuf>,
    masks: Masks,
    /// The stand-ins that a hidden file may be under. One moves along when its folder is moved.
    worn: BTreeMap<FileId, BTreeSet<String>>,
}

/// Files in the workspace, by their paths from its top.
pub type Files = Vec<(PathBuf, FileId)>;

impl Keeper {
    /// Returns when the box has what is `shared`, and covers on all else that it must not see. The
    /// first cover starts the warden.
    pub(super) async fn cover(
        self: &Arc<Self>,
        live: &Arc<LiveBox>,
        hidden: &Files,
        shared: &Files,
    ) -> Result<()> {
        let project = self.project();
        let in_box = |path: &Path| project.workspace().join(path);
        let mut paths: Vec<_> = hidden.iter().map(|(path, _)| in_box(path)).collect();
        paths.extend(lock(&live.guard.also_hidden).clone());
        let mut slot = live.guard.warden.lock().await;
        let warden = match &mut *slot {
            Some(warden) => warden,
            None if paths.is_empty() => return Ok(()),
            None => slot.insert(self.start_warden(live).await.wrap_err("cannot start the warden")?),
        };
        if warden.covered != paths {
            warden.masks.on =
                paths.iter().map(|path| mask(&project, path)).collect::<Result<_>>()?;
            warden.covered = paths;
        }
        warden.masks.off.clear();
        for (path, file) in shared {
            let off = |stand_in| Mask { path: in_box(path).into(), stand_in };
            warden.masks.off.extend(warden.worn.remove(file).into_iter().flatten().map(off));
        }
        for ((_, file), mask) in hidden.iter().zip(&warden.masks.on) {
            warden.worn.entry(*file).or_default().insert(mask.stand_in.clone());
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
        let (covered, masks, worn) = Default::default();
        Ok(Warden { channel, replies, covered, masks, worn })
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

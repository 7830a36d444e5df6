//! Covering files in a running box with stand-ins. This needs privileges, so it is done by a
//! process of its own, which shares only the box's mounts and which nothing in the box can see.
//!
//! The kernel drops a mount when the host replaces the file below it, as many editors do to save
//! one. So the warden watches each file's folder, and covers the file again at once.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::fs::{
    self, AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, StatxAttributes, StatxFlags,
};
use rustix::io::Errno;
use rustix::mount::{self, MoveMountFlags, OpenTreeFlags, UnmountFlags};
use rustix::process::{chroot, fchdir};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::bars::Bars;
use crate::relay::protocol::{Mask, Masks, WardenReport};
use crate::relay::wire::{self, BOX_FRAME_LIMIT, Inbox};

/// A VM is not told of the host's changes, and can only look.
const GLANCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

struct Warden {
    masks: Vec<Mask>,
    events: OwnedFd,
    /// Each mask's path, by the watch on its stand-in.
    stand_ins: HashMap<i32, PathBuf>,
    bars: Option<Arc<Bars>>,
}

/// Its arguments are a process that has the box's mounts, the box's root among those, and `poll`
/// where it may be in a VM, or `vm` in one that is the box's alone.
pub fn main() -> io::Result<()> {
    let mut args = std::env::args().skip(2);
    let (pid, root) = args.next().zip(args.next()).ok_or(io::ErrorKind::InvalidInput)?;
    let setting = args.next();
    let bars = (setting.as_deref() == Some("vm")).then(Bars::new).transpose()?.map(Arc::new);
    enter(&pid, &root)?;
    // Not before, since only a process with one thread can join a mount namespace.
    if let Some(bars) = bars.clone() {
        std::thread::Builder::new().spawn(move || bars.refuse_forever())?;
    }
    let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
    let mut warden = Warden { masks: Vec::new(), events, stand_ins: HashMap::new(), bars };
    let (mut input, mut inbox) =
        (File::from(io::stdin().as_fd().try_clone_to_owned()?), Inbox::new(BOX_FRAME_LIMIT));
    let is_remote = setting.is_some();
    loop {
        let mut ready =
            [PollFd::new(&input, PollFlags::IN), PollFd::new(&warden.events, PollFlags::IN)];
        let patience = (is_remote && !warden.masks.is_empty()).then_some(&GLANCE);
        rustix::io::retry_on_intr(|| poll(&mut ready, patience))?;
        let has_input = !ready[0].revents().is_empty();
        if is_remote {
            warden.cover_all()?;
        }
        warden.report_openings()?;
        if has_input {
            let mut bytes = [0; wire::READ_SIZE];
            let length @ 1.. = input.read(&mut bytes)? else { return Ok(()) };
            inbox.push(&bytes[..length]);
        }
        while let Some((masks, _)) = inbox.take()? {
            warden.set(masks)?;
            report(&WardenReport::Done)?;
        }
    }
}

fn enter(pid: &str, root: &str) -> io::Result<()> {
    let (users, mounts) =
        (File::open(format!("/proc/{pid}/ns/user"))?, File::open(format!("/proc/{pid}/ns/mnt"))?);
    let join = |space: &File, kind| move_into_link_name_space(space.as_fd(), Some(kind));
    // An ordinary user has the power to mount only inside the box's user namespace.
    if join(&mounts, LinkNameSpaceType::Mount).is_err() {
        join(&users, LinkNameSpaceType::User)?;
        join(&mounts, LinkNameSpaceType::Mount)?;
    }
    Ok(chroot(root)?)
}

fn report(report: &WardenReport) -> io::Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(&wire::encode(report, 0)?).and_then(|()| output.flush())
}

impl Warden {
    fn set(&mut self, Masks { on: masks, off }: Masks) -> io::Result<()> {
        off.iter().try_for_each(|mask| uncover(mask, self.bars.as_deref()))?;
        for mask in &masks {
            let watch = inotify::add_watch(&self.events, &mask.stand_in, WatchFlags::OPEN)?;
            self.stand_ins.insert(watch, mask.path.clone().into());
            // The folder may be gone, and then so is the file.
            let folder = Path::new(&mask.path).parent().unwrap_or("/".as_ref());
            let _ =
                inotify::add_watch(&self.events, folder, WatchFlags::CREATE | WatchFlags::MOVED_TO);
        }
        self.masks = masks;
        self.cover_all()
    }

    fn cover_all(&self) -> io::Result<()> {
        self.masks.iter().try_for_each(|mask| {
            let path = Path::new(&mask.path).display();
            cover(mask, self.bars.as_deref())
                .map_err(|error| io::Error::other(format!("cannot hide {path}: {error}")))
        })
    }

    fn report_openings(&self) -> io::Result<()> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let (mut events, mut has_news) = (inotify::Reader::new(&self.events, &mut buffer), false);
        let mut opened = std::collections::BTreeSet::new();
        while let Ok(event) = events.next() {
            let is_opening = event.events().contains(ReadFlags::OPEN);
            opened.extend(self.stand_ins.get(&event.wd()).filter(|_| is_opening));
            has_news |= !is_opening;
            if events.is_buffer_empty() {
                break;
            }
        }
        if has_news {
            self.cover_all()?;
        }
        opened.into_iter().try_for_each(|path| report(&WardenReport::Opened(path.into())))
    }
}

/// `None` where the box has no such entry, or has put a link on the way to it.
fn open(path: &Path) -> io::Result<Option<OwnedFd>> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    match fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::STALE) => Ok(None),
        opened => Ok(Some(opened?)),
    }
}

fn cover(mask: &Mask, bars: Option<&Bars>) -> io::Result<()> {
    let Some(file) = open(mask.path.as_ref())? else { return Ok(()) };
    let about = fs::statx(&file, "", AtFlags::EMPTY_PATH, StatxFlags::TYPE)?;
    if about.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)
        || FileType::from_raw_mode(about.stx_mode.into()).is_dir()
    {
        return Ok(());
    }
    let copy = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    let by_handle =
        MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    let stand_in = mount::open_tree(CWD, &mask.stand_in, copy)?;
    let barred = bars.map_or(Ok(()), |bars| bars.put_on(&file));
    match barred.and_then(|()| mount::move_mount(stand_in, "", file, "", by_handle)) {
        // It has just been replaced again, which is the next event.
        Err(Errno::NOENT | Errno::STALE) => Ok(()),
        moved => Ok(moved?),
    }
}

/// Only this mask's own stand-in, since the box may have moved another hidden file to its place.
fn uncover(mask: &Mask, bars: Option<&Bars>) -> io::Result<()> {
    let path = Path::new(&mask.path);
    let Some(folder) = open(path.parent().unwrap_or(path))? else { return Ok(()) };
    let name: &OsStr = path.file_name().unwrap_or_default();
    let identity = |stat: fs::Stat| (stat.st_dev, stat.st_ino);
    let present = fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW).map(identity);
    if present.is_ok() && present == fs::stat(&mask.stand_in).map(identity) {
        fchdir(folder)?;
        mount::unmount(name, UnmountFlags::DETACH | UnmountFlags::NOFOLLOW)?;
        if let Some((bars, file)) = bars.zip(open(name.as_ref())?) {
            // On 9p the bar was on an inode that went with the mount.
            let _ = bars.take_off(&file);
        }
    }
    Ok(())
}

//! Keeping a hidden file shut while a VM's kernel has dropped its cover, as a box can make it do.
//!
//! A bar is on the file, under any name, for every process of this kernel. So it suits only a VM
//! that has nothing but the box in it.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::process::{Command, Stdio};

use nix::sys::fanotify::{
    EventFFlags, Fanotify, FanotifyResponse, InitFlags, MarkFlags, MaskFlags, Response,
};

pub struct Bars {
    group: Fanotify,
    /// A file is marked by its name here, since the call takes no handle that is only a path.
    own_handles: File,
}

impl Bars {
    /// Call it before entering the box, whose `/proc` does not show this process.
    pub fn new() -> io::Result<Self> {
        // The kernel lets through what does not fit in a queue.
        let unlimited = InitFlags::FAN_UNLIMITED_QUEUE | InitFlags::FAN_UNLIMITED_MARKS;
        let flags = InitFlags::FAN_CLASS_CONTENT | InitFlags::FAN_CLOEXEC | unlimited;
        let group = Fanotify::init(flags, EventFFlags::O_RDONLY | EventFFlags::O_NONBLOCK)?;
        // Bars go with their last holder, and a box outlives a failed warden for a moment.
        let mut holder = Command::new("sleep");
        holder.arg("infinity").stdin(group.as_fd().try_clone_to_owned()?);
        holder.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { group, own_handles: File::open("/proc/self/fd")? })
    }

    pub fn put_on(&self, file: &OwnedFd) -> rustix::io::Result<()> {
        self.mark(MarkFlags::FAN_MARK_ADD, file)
    }

    pub fn take_off(&self, file: &OwnedFd) -> rustix::io::Result<()> {
        self.mark(MarkFlags::FAN_MARK_REMOVE, file)
    }

    fn mark(&self, change: MarkFlags, file: &OwnedFd) -> rustix::io::Result<()> {
        let name = file.as_raw_fd().to_string();
        let marked =
            self.group.mark(change, MaskFlags::FAN_OPEN_PERM, &self.own_handles, Some(&*name));
        marked.map_err(|errno| rustix::io::Errno::from_raw_os_error(errno as i32))
    }

    /// Whoever opens a barred file waits for this.
    pub fn refuse_forever(&self) {
        loop {
            // The kernel itself refuses an opening that it fails to report.
            let openings = self.group.read_events().unwrap_or_default();
            for file in openings.iter().filter_map(|opening| opening.fd()) {
                let _ = self.group.write_response(FanotifyResponse::new(file, Response::FAN_DENY));
            }
        }
    }
}

//! Version 2 cgroups. Each job's is created below hedgerow's own, whose limits still apply.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::processes::ProcessStat;

const ROOT: &str = "/sys/fs/cgroup";
/// systemd sets these on the cgroup of a unit with `Delegate=yes`.
const DELEGATION_MARKS: [&str; 2] = ["user.delegate", "trusted.delegate"];

/// hedgerow's own cgroup: the one with this controller, or the version 2 one for `""`.
fn own(controller: &str) -> Option<PathBuf> {
    fs::read_to_string("/proc/self/cgroup").ok()?.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
        (controllers == controller).then(|| Path::new(ROOT).join(controller).join(path))
    })
}

/// The lowest limit that a container or a service manager has put on hedgerow's memory.
pub(in crate::platform) fn own_memory_limit() -> Option<u64> {
    let lowest = |(controller, file)| {
        let read = |folder: &Path| fs::read_to_string(folder.join(file)).ok()?.trim().parse().ok();
        own(controller)?.ancestors().filter_map(read).min()
    };
    [("", "memory.max"), ("memory", "memory.limit_in_bytes")].into_iter().filter_map(lowest).min()
}

/// Prepares hedgerow's cgroup to contain job cgroups, if it is delegated and has no other members.
pub(in crate::platform) fn take_delegated() -> Option<PathBuf> {
    let (own, hedgerow) = (own("")?, std::process::id());
    let is_marked = |name: &&str| {
        let mut value = [0_u8; 1];
        rustix::fs::getxattr(&own, *name, &mut value).is_ok() && value == *b"1"
    };
    DELEGATION_MARKS.into_iter().find(is_marked)?;
    let read = |name| fs::read_to_string(own.join(name)).ok();
    read("cgroup.controllers")?.split_whitespace().find(|name| *name == "memory")?;
    let members = read("cgroup.procs")?;
    let is_ours = |id: &str| {
        let parent = |id: &u32| ProcessStat::read(*id).map(|process| process.parent);
        std::iter::successors(id.parse().ok(), parent).any(|id| id == hedgerow)
    };
    members.lines().all(is_ours).then_some(())?;
    // A cgroup whose children have limits cannot contain processes itself.
    let leaf = own.join("hedgerow");
    fs::create_dir_all(&leaf).ok()?;
    members.lines().for_each(|id| drop(fs::write(leaf.join("cgroup.procs"), id)));
    fs::write(own.join("cgroup.subtree_control"), "+memory").ok()?;
    let _ = fs::write(own.join("cgroup.subtree_control"), "+pids");
    Some(own)
}

/// One job's cgroup. The supervisors stay outside it, so they survive an OOM kill and report it.
#[derive(Debug)]
pub(super) struct Cgroup(PathBuf);

impl Cgroup {
    pub(super) fn new(parent: &Path, memory_bytes: u64, processes: u64) -> io::Result<Self> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let number = MADE.fetch_add(1, Ordering::Relaxed);
        let folder = parent.join(format!("job-{}-{number}", std::process::id()));
        fs::create_dir(&folder)?;
        let cgroup = Self(folder);
        let set = |name, value: u64| fs::write(cgroup.0.join(name), value.to_string());
        set("memory.max", memory_bytes)?;
        set("memory.oom.group", 1)?;
        // Either file may be missing. Without a swap limit, a runaway job would fill swap first.
        let _ = (set("memory.swap.max", memory_bytes / 4), set("pids.max", processes));
        Ok(cgroup)
    }

    pub(super) fn entry(&self) -> io::Result<OwnedFd> {
        File::options().write(true).open(self.0.join("cgroup.procs")).map(OwnedFd::from)
    }

    /// How often the job hit its own memory limit. Machine-wide shortages are not counted.
    pub(super) fn times_out_of_memory(&self) -> u64 {
        let events = fs::read_to_string(self.0.join("memory.events")).unwrap_or_default();
        events.lines().find_map(|line| line.strip_prefix("oom ")?.parse().ok()).unwrap_or(0)
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        if fs::remove_dir(&self.0).is_ok() {
            return;
        }
        // The processes of a cancelled job are still being killed.
        let folder = std::mem::take(&mut self.0);
        let _ = std::thread::Builder::new().spawn(move || {
            (0..30).any(|_| {
                std::thread::sleep(Duration::from_secs(1));
                fs::remove_dir(&folder).is_ok()
            })
        });
    }
}

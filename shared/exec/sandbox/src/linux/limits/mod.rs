//! Limits on what all of a job's commands use together.
//!
//! A cgroup enforces the memory and process limits if hedgerow may create one. With or without it,
//! the running commands take turns to measure the whole job, and all stop when it exceeds a limit.

pub(super) mod cgroup;
mod disk;
mod memory;
mod processes;

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use self::cgroup::Cgroup;
use self::disk::DiskLimit;
use self::memory::MemoryLimit;
use self::processes::ProcessStat;
use crate::{Confinement, ResourceLimit, Sandbox, SandboxLevel};

/// A command that ends sooner than this is never measured.
const TICK: Duration = Duration::from_millis(100);
/// Measuring takes at most 2% of the time, unless the pause would be longer than this.
const MAX_PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct JobLimits {
    memory: MemoryLimit,
    processes: u64,
    disk: Mutex<DiskLimit>,
    cgroup: Option<Cgroup>,
    /// The process that hedgerow started for each running command.
    running: Mutex<Vec<u32>>,
    /// How many supervisor processes are between hedgerow and a command.
    supervisors: usize,
    next_count: Mutex<Instant>,
    exceeded: watch::Sender<Option<ResourceLimit>>,
}

impl JobLimits {
    /// `folders` are the canonical paths of everything that the job can write.
    pub(super) fn new(sandbox: &Sandbox, confinement: &Confinement, folders: Vec<PathBuf>) -> Self {
        let bytes = confinement.memory_bytes.unwrap_or(sandbox.job_memory_bytes);
        let cgroup = sandbox.cgroup.as_ref();
        Self {
            memory: MemoryLimit::new(bytes, &folders, sandbox.level == SandboxLevel::Full),
            processes: sandbox.processes,
            disk: Mutex::new(DiskLimit::new(confinement.disk_bytes, folders)),
            // Without a cgroup, measuring still enforces the limits.
            cgroup: cgroup.and_then(|parent| Cgroup::new(parent, bytes, sandbox.processes).ok()),
            running: Mutex::default(),
            supervisors: if sandbox.level == SandboxLevel::Landlock { 1 } else { 2 },
            next_count: Mutex::new(Instant::now()),
            exceeded: watch::Sender::new(None),
        }
    }

    /// A process joins the job's cgroup by writing `0` here.
    pub(super) fn cgroup_entry(&self) -> io::Result<Option<OwnedFd>> {
        self.cgroup.as_ref().map(Cgroup::entry).transpose()
    }

    pub(super) fn watch(self: &Arc<Self>) -> LimitWatch {
        let (exceeded, kills) = (self.exceeded.subscribe(), self.kills());
        LimitWatch { limits: self.clone(), id: None, exceeded, kills }
    }

    fn kills(&self) -> u64 {
        self.cgroup.as_ref().map_or(0, Cgroup::times_out_of_memory)
    }

    fn commands(&self) -> Vec<Vec<ProcessStat>> {
        let running = lock(&self.running).clone();
        processes::below(&running, self.supervisors)
    }

    fn count_is_due(&self) -> bool {
        self.next_count.try_lock().is_ok_and(|next| *next <= Instant::now())
    }

    fn count(&self) {
        let Ok(mut next) = self.next_count.try_lock() else { return };
        let (started, commands) = (Instant::now(), self.commands());
        if commands.iter().flatten().map(|process| process.threads).sum::<u64>() > self.processes {
            self.exceeded.send_replace(Some(ResourceLimit::Processes(self.processes)));
        } else if self.memory.is_exceeded_by(&commands) {
            self.exceeded.send_replace(Some(ResourceLimit::Memory(self.memory.limit)));
        }
        *next = Instant::now() + MAX_PAUSE.min(started.elapsed() * 50);
    }

    fn walk_is_due(&self) -> bool {
        self.disk.try_lock().is_ok_and(|mut disk| disk.walk_is_due())
    }

    fn walk(&self) {
        let mut disk = lock(&self.disk);
        if let Some(limit) = disk.exceeded_limit(&self.commands()) {
            self.exceeded.send_replace(Some(ResourceLimit::Disk(limit)));
        }
    }
}

/// Monitors the job's limits while one command runs.
pub(crate) struct LimitWatch {
    limits: Arc<JobLimits>,
    id: Option<u32>,
    exceeded: watch::Receiver<Option<ResourceLimit>>,
    /// The cgroup's OOM count when the command started.
    kills: u64,
}

impl LimitWatch {
    /// Registers the command whose supervisor has this id. Returns when the job exceeds a limit.
    pub(crate) async fn until_exceeded(&mut self, id: Option<u32>) {
        self.id = id;
        lock(&self.limits.running).extend(id);
        let repeat = |is_due: fn(&JobLimits) -> bool, measure: fn(&JobLimits)| {
            let limits = self.limits.clone();
            async move {
                loop {
                    sleep(TICK).await;
                    if is_due(&limits) {
                        let limits = limits.clone();
                        let _ = spawn_blocking(move || measure(&limits)).await;
                    }
                }
            }
        };
        let mut exceeded = self.exceeded.clone();
        // Two loops, so that a long disk walk does not delay the memory check.
        tokio::select! {
            _ = exceeded.changed() => {}
            () = repeat(JobLimits::count_is_due, JobLimits::count) => {}
            () = repeat(JobLimits::walk_is_due, JobLimits::walk) => {}
        }
    }

    /// The limit that the job exceeded while the command ran. Call it after the command has exited.
    pub(crate) async fn exceeded(mut self) -> Option<ResourceLimit> {
        self.leave();
        let limits = self.limits.clone();
        if limits.kills() > self.kills {
            return Some(ResourceLimit::Memory(limits.memory.limit));
        }
        match self.newly_exceeded() {
            // Measure again, so that what this command wrote does not count against the next.
            Some(ResourceLimit::Disk(_)) => {
                let _ = spawn_blocking(move || lock(&limits.disk).exceeded_limit(&[])).await;
            }
            // Even a command too short to be measured can use any amount of disk space.
            None if limits.walk_is_due() => drop(spawn_blocking(move || limits.walk()).await),
            Some(ResourceLimit::Memory(_) | ResourceLimit::Processes(_)) | None => {}
        }
        self.newly_exceeded()
    }

    fn newly_exceeded(&self) -> Option<ResourceLimit> {
        let latest = self.exceeded.borrow();
        latest.filter(|_| latest.has_changed())
    }

    fn leave(&mut self) {
        if let Some(id) = self.id.take() {
            lock(&self.limits.running).retain(|other| *other != id);
        }
    }
}

impl Drop for LimitWatch {
    fn drop(&mut self) {
        self.leave();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

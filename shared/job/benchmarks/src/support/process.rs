//! Reads a process's memory and CPU time from Linux's `/proc`.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result};

use super::rounded;

/// The unit of the times in `/proc`, whatever the kernel's own clock.
const TICK: Duration = Duration::from_millis(10);

/// The id of a process to measure.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ProcessProbe(pub u32);

impl ProcessProbe {
    pub fn resident_mb(self) -> Result<f64> {
        self.status_mb("VmRSS:")
    }

    /// Excludes the program's code, which its processes share and the kernel may evict.
    pub fn private_mb(self) -> Result<f64> {
        self.status_mb("RssAnon:")
    }

    pub fn peak_resident_mb(self) -> Result<f64> {
        self.status_mb("VmHWM:")
    }

    /// Includes the CPU time of children that have exited.
    pub fn cpu_time(self) -> Result<Duration> {
        self.time_in(11..15)
    }

    /// The CPU time of children that have exited.
    pub fn children_cpu_time(self) -> Result<Duration> {
        self.time_in(13..15)
    }

    fn time_in(self, fields: Range<usize>) -> Result<Duration> {
        let ticks = self.stat().and_then(|stat| Some(stat.get(fields)?.iter().sum::<u32>()));
        Ok(TICK * ticks.context("cannot read a process's CPU time, which needs Linux's /proc")?)
    }

    /// The memory of the process and its descendants, with each shared page counted once. `None` if
    /// Linux denies access.
    pub fn tree_mb(self) -> Option<f64> {
        let mut children = HashMap::<_, Vec<_>>::new();
        for entry in std::fs::read_dir("/proc").ok()?.flatten() {
            if let Ok(process) = entry.file_name().to_string_lossy().parse().map(Self)
                && let Some(&[_state, parent, ..]) = process.stat().as_deref()
            {
                children.entry(Self(parent)).or_default().push(process);
            }
        }
        let (mut pending, mut total) = (vec![self], 0.0);
        while let Some(process) = pending.pop() {
            pending.extend(children.remove(&process).unwrap_or_default());
            match process.read("smaps_rollup") {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => return None,
                // A process that has exited meanwhile counts as zero.
                text => total += text.ok().and_then(|it| megabytes(&it, "Pss:")).unwrap_or(0.0),
            }
        }
        Some(rounded(total))
    }

    fn status_mb(self, key: &str) -> Result<f64> {
        let found = self.read("status").ok().and_then(|status| megabytes(&status, key));
        found.map(rounded).context("cannot read a worker's memory, which needs Linux's /proc")
    }

    /// The fields of `stat` after the program's name. One that is not a `u32` reads as 0.
    fn stat(self) -> Option<Vec<u32>> {
        let stat = self.read("stat").ok()?;
        let fields = stat.rsplit_once(") ")?.1.split(' ');
        Some(fields.map(|field| field.parse().unwrap_or(0)).collect())
    }

    fn read(self, file: &str) -> io::Result<String> {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.0))
    }
}

/// The busy time of all the machine's cores together.
pub fn machine_cpu_time() -> Option<Duration> {
    let table = std::fs::read_to_string("/proc/stat").ok()?;
    let ticks = table.lines().next()?.split_whitespace().filter_map(|word| word.parse().ok());
    let [user, nice, system, _idle, _waiting, interrupts, soft_interrupts, ..] =
        ticks.collect::<Vec<f64>>()[..]
    else {
        return None;
    };
    Some(TICK.mul_f64(user + nice + system + interrupts + soft_interrupts))
}

fn megabytes(table: &str, key: &str) -> Option<f64> {
    let row = table.lines().find_map(|line| line.strip_prefix(key))?;
    Some(row.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}

//! What a process uses, as Linux reports it.

use std::fs::{read_dir, read_to_string};
use std::ops::Range;
use std::time::Duration;

/// The unit of the times in `/proc`, which Linux fixes for programs' sake.
const TICK: Duration = Duration::from_millis(10);

/// 0 if the process has ended.
pub fn resident_megabytes(pid: u32) -> f64 {
    let status = read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    let kibibytes = line.and_then(|line| line.split_whitespace().next()?.parse::<f64>().ok());
    kibibytes.unwrap_or_default() * 1024.0 / 1e6
}

/// The CPU time of this process alone, which serves the stand-ins.
pub fn own_cpu_time() -> Duration {
    TICK * parent_and_ticks(std::process::id(), 11..13).unwrap().1
}

/// The CPU time of these processes and all their descendants, running or ended.
pub fn cpu_time(roots: &[u32]) -> Duration {
    let pids = read_dir("/proc").unwrap().flatten();
    let pids = pids.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
    let all = Vec::from_iter(pids.filter_map(|pid| Some((pid, parent_and_ticks(pid, 11..15)?))));
    let (mut family, mut total) = (roots.to_vec(), 0);
    while let Some(member) = family.pop() {
        for &(pid, (parent, ticks)) in &all {
            total += if pid == member { ticks } else { 0 };
            family.extend((parent == member).then_some(pid));
        }
    }
    TICK * total
}

/// Fields 11 and 12 after the name are the process's user and system time. The next two are those
/// of the children that it has waited for.
fn parent_and_ticks(pid: u32, times: Range<usize>) -> Option<(u32, u32)> {
    let stat = read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields = Vec::from_iter(stat.rsplit_once(')')?.1.split_whitespace());
    let ticks = fields.get(times)?.iter().filter_map(|field| field.parse::<u32>().ok()).sum();
    Some((fields[1].parse().ok()?, ticks))
}

//! Reads how much memory this process may still use, on the machine and in each of its cgroups.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct CgroupMemory {
    pub available: u64,
    pub total: u64,
    /// `None` for the machine's own limit.
    pub cgroup: Option<PathBuf>,
}

/// The files of one version of cgroups, and the lines of `memory.stat` that count the page cache.
struct CgroupVersion {
    mount: &'static str,
    limit: &'static str,
    usage: &'static str,
    cache: [&'static str; 2],
}

const V1: CgroupVersion = CgroupVersion {
    mount: "sys/fs/cgroup/memory",
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    cache: ["total_active_file", "total_inactive_file"],
};
const V2: CgroupVersion = CgroupVersion {
    mount: "sys/fs/cgroup",
    limit: "memory.max",
    usage: "memory.current",
    cache: ["active_file", "inactive_file"],
};

/// Every limit that applies. `root` is `/` except in tests. A system with no `/proc` has none.
pub(crate) fn limits(root: &Path) -> Vec<CgroupMemory> {
    let read = |name| read_to_string(root.join(name)).unwrap_or_default();
    let info = read("proc/meminfo");
    let bytes = |name| field(&info, name).map(|kibibytes| kibibytes.saturating_mul(1024));
    let machine = bytes("MemAvailable:").zip(bytes("MemTotal:"));
    let mut limits = Vec::from_iter(machine.map(|(available, total)| CgroupMemory {
        available,
        total,
        cgroup: None,
    }));
    for line in read("proc/self/cgroup").lines() {
        let (version, own) = match Vec::from_iter(line.splitn(3, ':'))[..] {
            [_, "", own] => (V2, own),
            [_, controllers, own] if controllers.split(',').any(|it| it == "memory") => (V1, own),
            _ => continue,
        };
        // A container sees its own cgroup at the top of the mount, whatever its path is.
        let folders = Path::new(own.trim_start_matches('/')).ancestors();
        let folders = folders.map(|folder| root.join(version.mount).join(folder));
        limits.extend(folders.filter_map(|folder| version.limit_of(folder)));
    }
    limits
}

impl CgroupVersion {
    fn limit_of(&self, folder: PathBuf) -> Option<CgroupMemory> {
        let read = |name| read_to_string(folder.join(name)).ok();
        let number = |name| read(name)?.trim().parse::<u64>().ok();
        let (total, usage, stat) = (number(self.limit)?, number(self.usage)?, read("memory.stat")?);
        // The kernel reclaims the page cache before it kills a process.
        let cache: u64 = self.cache.iter().filter_map(|name| field(&stat, name)).sum();
        let available = total.saturating_sub(usage.saturating_sub(cache));
        Some(CgroupMemory { available, total, cgroup: Some(folder) })
    }
}

fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        words.next().filter(|first| *first == name).and(words.next())?.parse().ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn available(files: &[(&str, &str)]) -> Vec<u64> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in
            [("proc/meminfo", "MemTotal: 8 kB\nMemAvailable: 4 kB\n")].iter().chain(files)
        {
            let file = root.path().join(name);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        limits(root.path()).iter().map(|memory| memory.available).collect()
    }

    #[test]
    fn a_parent_cgroups_limit_counts_and_its_page_cache_is_free() {
        let files = [
            ("proc/self/cgroup", "0::/pod/worker\n"),
            ("sys/fs/cgroup/pod/worker/memory.max", "max\n"),
            ("sys/fs/cgroup/pod/memory.max", "1000\n"),
            ("sys/fs/cgroup/pod/memory.current", "990\n"),
            ("sys/fs/cgroup/pod/memory.stat", "anon 900\nactive_file 30\ninactive_file 60\n"),
        ];
        assert_eq!(available(&files), [4096, 100]);
        assert_eq!(available(&[]), [4096]);
    }

    #[test]
    fn a_container_under_version_one_has_its_limit_at_the_top() {
        let files = [
            ("proc/self/cgroup", "5:cpu:/docker/a\n4:memory:/docker/a\n0::/\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "800\n"),
            ("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 50\n"),
        ];
        assert_eq!(available(&files), [4096, 250]);
    }
}

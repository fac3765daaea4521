//! Samples the workers' memory and disk, to show whether they level off.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use hedgerow_testkit::github::GitHub;

use crate::harness::resident_megabytes;

pub const SAMPLE_INTERVAL: Duration = Duration::from_secs(10);
const ROLES: [&str; 4] = ["auditor", "gardener", "reviewer", "cleanup"];
/// How far the peak in the last third of the work may exceed the peak before it. Growth in
/// proportion to the work would give 1.5.
const MAX_GROWTH: f64 = 1.2;

/// The workers at one moment.
pub struct Snapshot {
    /// The share of the reviews and endings that have happened.
    pub done: f64,
    pub workers: Vec<RunningWorker>,
}

/// A worker's process and data folder.
pub struct RunningWorker {
    pub role: &'static str,
    pub pid: u32,
    pub age: Duration,
    pub home: PathBuf,
}

/// The memory of each role's largest worker, and then the disk of all workers, in megabytes.
pub struct Sample {
    done: f64,
    megabytes: [f64; 5],
    workers: usize,
}

/// Prints a row for each snapshot, until there are no more.
pub fn sample_all(snapshots: &Receiver<Snapshot>, github: &GitHub) -> Vec<Sample> {
    println!(
        "Memory is that of each role's largest worker. Disk is that of all workers, apart from \
         their mirrors.\n\
         second  done  charged  auditor gardener reviewer  cleanup     disk  mirrors  oldest worker"
    );
    let (start, mut samples, mut homes) = (Instant::now(), Vec::new(), Vec::new());
    for Snapshot { done, workers } in snapshots {
        let [auditor, gardener, reviewer, cleanup] = ROLES.map(|role| {
            let own = workers.iter().filter(|worker| worker.role == role);
            own.map(|worker| resident_megabytes(worker.pid)).fold(0.0, f64::max)
        });
        homes = workers.iter().map(|worker| worker.home.clone()).collect();
        let megabytes = [auditor, gardener, reviewer, cleanup, disk(&homes, &["--exclude=git"])];
        println!(
            "{:6} {:4.0}% {:8}{} {:8} {:12} s",
            start.elapsed().as_secs(),
            100.0 * done,
            github.quota_used(),
            megabytes.map(|it| format!("{it:6.1} MB")).concat(),
            homes.iter().map(|home| mirrors(home)).sum::<usize>(),
            workers.iter().map(|worker| worker.age.as_secs()).max().unwrap_or_default(),
        );
        samples.push(Sample { done, megabytes, workers: workers.len() });
    }
    println!("With their mirrors, the workers' folders ended at {:.0} MB.", disk(&homes, &[]));
    samples
}

/// Prints each figure's peaks, and returns a message for each that was still growing. The disk
/// rises and falls with each eviction, so it may also peak anywhere within the workers' limits.
pub fn still_growing(samples: &[Sample], max_cache: usize) -> Vec<String> {
    let workers = samples.iter().map(|sample| sample.workers).max().unwrap_or_default();
    let allowed = [0.0, 0.0, 0.0, 0.0, (workers * max_cache) as f64 / 1e6];
    let names = ROLES.map(|role| format!("the {role}'s memory")).into_iter();
    let mut findings = Vec::new();
    for (column, name) in names.chain(["the disk".to_owned()]).enumerate() {
        let [early, late] = [false, true].map(|is_late| {
            let part = samples.iter().filter(|sample| (sample.done > 2.0 / 3.0) == is_late);
            part.map(|sample| sample.megabytes[column]).fold(0.0, f64::max)
        });
        let peaks =
            format!("{name} peaked at {early:.1} MB, and in the last third at {late:.1} MB");
        println!("{peaks}");
        findings.extend((late > allowed[column].max(MAX_GROWTH * early)).then_some(peaks));
    }
    findings
}

/// `du` goes on past the files that vanish while it counts.
fn disk(folders: &[PathBuf], options: &[&str]) -> f64 {
    let mut du = Command::new("du");
    let output = du.args(["-sc", "--block-size=1"]).args(options).args(folders).output().unwrap();
    let output = String::from_utf8(output.stdout).unwrap();
    let total = output.lines().last().and_then(|line| line.split_whitespace().next());
    total.unwrap().parse::<f64>().unwrap() / 1e6
}

fn mirrors(home: &Path) -> usize {
    let repositories = std::fs::read_dir(home.join("repos")).into_iter().flatten().flatten();
    repositories.filter(|entry| entry.path().join("git").exists()).count()
}

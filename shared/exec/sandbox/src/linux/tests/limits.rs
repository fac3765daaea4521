//! Every command here uses a small, fixed amount, so a limit that fails harms nothing.

use std::time::Duration;

use super::{SandboxFixture, one_per_level, python, sh};
use crate::tests::until;
use crate::{CommandExit, CommandSpec, Confinement, ResourceLimit, Runner, Sandbox, SandboxLevel};

const MIB: u64 = 1 << 20;
const OUT_OF_MEMORY: CommandExit = CommandExit::OverLimit(ResourceLimit::Memory(100 * MIB));
const OUT_OF_DISK: CommandExit = CommandExit::OverLimit(ResourceLimit::Disk(4 * MIB));

fn limited(sandbox: Sandbox, memory_bytes: Option<u64>, disk_bytes: Option<u64>) -> SandboxFixture {
    let mut job = SandboxFixture::new(sandbox);
    let confinement = Confinement { memory_bytes, disk_bytes, ..job.confinement() };
    job.runner = Runner::default().confined(&job.sandbox, confinement).unwrap();
    job
}

/// Runs `code`, then keeps its resources until it is stopped.
fn holds(code: &str) -> CommandSpec {
    python(format!("{code}\nimport time; time.sleep(600)")).timeout(Duration::from_secs(120))
}

/// Runs `code`, then keeps its resources long enough to be measured several times.
fn holds_briefly(code: &str) -> CommandSpec {
    python(format!("{code}\nimport time; time.sleep(1.5)"))
}

#[tokio::test]
async fn memory_is_limited_for_all_of_a_jobs_commands_together() {
    let take = "a = b'a' * (60 << 20)";
    for sandbox in one_per_level() {
        let (job, other) = [(); 2].map(|()| limited(sandbox.clone(), Some(100 * MIB), None)).into();
        tokio::join!(job.allows(holds_briefly(take)), other.allows(holds_briefly(take)));

        let service = job.run(holds(&format!("{take}; open('up', 'w')")));
        let check = async {
            until("the service is up", || job.path("data/work/up").exists()).await;
            job.run(holds(take)).await
        };
        let (service, check) = tokio::join!(service, check);
        assert_eq!((service.exit, check.exit), (OUT_OF_MEMORY, OUT_OF_MEMORY));
        job.allows(sh("true")).await;
    }
    let said = "stopped at the job's limit of 100.0 MiB of memory (`sandbox.memory`)";
    assert_eq!(OUT_OF_MEMORY.to_string(), said);
}

#[tokio::test]
async fn pages_that_processes_share_count_once() {
    let take = "a = b'a' * (40 << 20)";
    for sandbox in one_per_level() {
        let job = limited(sandbox, Some(100 * MIB), None);
        job.allows(holds_briefly(&format!("{take}; os.fork(); os.fork()"))).await;
        let apart = holds(&format!("os.fork(); os.fork(); {take}"));
        assert_eq!(job.run(apart).await.exit, OUT_OF_MEMORY);
    }
}

#[tokio::test]
async fn files_in_memory_count_as_memory() {
    for sandbox in one_per_level() {
        let job = limited(sandbox, Some(100 * MIB), None);
        let mut files = vec!["os.memfd_create('a')"];
        if job.sandbox.level == SandboxLevel::Full {
            files.push("os.open('/dev/shm/a', os.O_CREAT | os.O_RDWR)");
        }
        for file in files {
            let fill = |size| format!("f = {file}; os.posix_fallocate(f, 0, {size} << 20)");
            assert_eq!(job.run(holds(&fill(120))).await.exit, OUT_OF_MEMORY);
            let mapped = "import mmap; m = mmap.mmap(f, 0); m.find(b'a')";
            job.allows(holds_briefly(&format!("{}; {mapped}", fill(60)))).await;
        }
    }
}

#[tokio::test]
async fn disk_space_is_limited_wherever_a_job_writes() {
    // In steps, because other tests free space meanwhile.
    let fill = |file| {
        holds(&format!(
            "import time, tempfile; f = {file}\n\
             for _ in range(40): f.write(b'a' * (1 << 20)); time.sleep(0.05)"
        ))
    };
    for sandbox in one_per_level() {
        for file in ["open(os.environ['TMPDIR'] + '/a', 'wb')", "tempfile.TemporaryFile(dir='.')"] {
            let job = limited(sandbox.clone(), None, Some(4 * MIB));
            assert_eq!(job.run(fill(file)).await.exit, OUT_OF_DISK);
        }
        let job = limited(sandbox, None, Some(4 * MIB));
        assert_eq!(job.run(fill("open('a', 'wb')")).await.exit, OUT_OF_DISK);
        job.allows(sh("sleep 0.3; rm a")).await;
        let within = "head -c 3000000 /dev/zero > a; ln a b; truncate -s 1G sparse; sleep 0.3";
        job.allows(sh(within)).await;
    }
    assert!(OUT_OF_DISK.to_string().contains("`sandbox.disk`"));
}

#[tokio::test]
async fn short_commands_add_up_to_the_disk_limit() {
    let job = limited(Sandbox::probe().unwrap(), None, Some(4 * MIB));
    for mebibytes in 1.. {
        match job.run(sh("head -c 1048576 /dev/zero >> a")).await.exit {
            CommandExit::Code(0) => assert!(mebibytes < 40),
            exit => return assert_eq!((exit, mebibytes >= 4), (OUT_OF_DISK, true)),
        }
    }
}

#[tokio::test]
async fn processes_are_limited() {
    let threads = |count| {
        format!(
            "import _thread as t, time; t.stack_size(1 << 16)\n\
             for _ in range({count}): t.start_new_thread(time.sleep, (600,))"
        )
    };
    for sandbox in one_per_level() {
        let job = SandboxFixture::new(Sandbox { processes: 600, ..sandbox });
        job.allows(holds_briefly(&threads(100))).await;
        // The kernel refuses the next thread where it can count them.
        let output = job.run(holds(&threads(700))).await;
        let was_refused = output.text().contains("can't start new thread");
        assert!(
            was_refused || output.exit == CommandExit::OverLimit(ResourceLimit::Processes(600)),
            "{output:?}"
        );
    }
}

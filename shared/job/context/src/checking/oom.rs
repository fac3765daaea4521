//! Distinguishes a failed check from one that the kernel killed because the machine ran out of
//! memory.

use hedgerow_domain::WaitCause;
use hedgerow_project::CheckResult;
use hedgerow_runtime::JobExit;

/// How shells, compilers and test runners say that a process got SIGKILL.
const KILLED: [&str; 5] = ["signal 9", "signal: 9", "exit code 137", "killed", "sigkill"];

/// How many processes the kernel's OOM killer has killed, on the whole machine.
pub(super) fn oom_kill_count() -> Option<u64> {
    let counters = std::fs::read_to_string("/proc/vmstat").ok()?;
    counters.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}

/// Call this if the OOM killer ran during the check. Hands the job back if the check was killed,
/// unless it exceeded the job's own memory limit.
pub(super) fn require_memory(result: &CheckResult) -> Result<(), JobExit> {
    let said = format!("{} {}", result.exit, result.output).to_lowercase();
    if result.passed
        || said.contains("sandbox.memory")
        || !KILLED.iter().any(|it| said.contains(it))
    {
        return Ok(());
    }
    let reason = format!(
        "The job was handed back because the machine ran out of memory in {}.",
        result.name()
    );
    Err(JobExit::wait(WaitCause::Machine, reason))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_kill_that_is_not_for_the_jobs_own_limit_is_the_machines() {
        let cases = [
            ("exit code 101", "rustc (signal: 9, SIGKILL: kill)", true),
            ("exit code 137", "", true),
            ("exit code 1", "assert 5 == 6", false),
            ("killed for passing `sandbox.memory`", "", false),
        ];
        for (exit, output, is_machines) in cases {
            let result = CheckResult::failed("check", exit, output);
            assert_eq!(require_memory(&result).is_err(), is_machines, "{exit} {output}");
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn the_kernels_count_can_be_read() {
        assert!(oom_kill_count().is_some());
    }
}

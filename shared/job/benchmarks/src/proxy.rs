//! `bench proxy`: how much time the proxy adds to an install with empty caches.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hedgerow_proxy::{CodeTrust, Egress, EgressPolicy, Registries};
use hedgerow_sandbox::{CommandSpec, NETWORK_VARIABLES, Runner, TrustLevel};
use serde_json::json;

use crate::BenchHost;
use crate::support::percentile_ms;

pub async fn run(host: &BenchHost, path: &Path, line: &str, runs: usize) -> Result<()> {
    let mut times = [Vec::new(), Vec::new()];
    for run in 0..runs {
        host.progress(format!("run {} of {runs}…", run + 1));
        // Alternate which goes first, because a registry's own cache favours the second.
        for with_proxy in [run % 2 == 0, run % 2 == 1] {
            times[usize::from(with_proxy)].push(install(path, line, with_proxy).await?);
        }
    }
    let [direct, proxied] = times.map(|mut times| percentile_ms(&mut times, 50) / 1000.0);
    let added = 100.0 * (proxied / direct - 1.0);
    let text =
        format!("Medians: {direct:.2} s direct, {proxied:.2} s with the proxy ({added:+.1}%).");
    host.report(&json!({ "direct_s": direct, "proxy_s": proxied }), text)
}

/// Times the command in a new clone, with a new home and a new proxy that has nothing cached.
async fn install(path: &Path, line: &str, with_proxy: bool) -> Result<Duration> {
    let (home, runner) = (tempfile::tempdir()?, Runner::default());
    let (clone, settings) = (home.path().join("clone"), home.path().join("settings"));
    let git = CommandSpec::program("git").args(["clone", "--quiet", "--"]).arg(path).arg(&clone);
    let cloned = runner.run(git.trust(TrustLevel::Host)).await?;
    ensure!(cloned.success(), "cannot clone {}: {}", path.display(), cloned.text().trim());

    let started = Instant::now();
    let egress =
        Arc::new(Egress::new(Registries::from_environment().into(), EgressPolicy::default()));
    let command = CommandSpec::shell(line).dir(clone).env("HOME", home.path());
    let command = command.env("CARGO_HOME", home.path().join("cargo"));
    let mut command = egress.configure(command, CodeTrust::DefaultBranch, &settings)?;
    let mut proxy = None;
    if with_proxy {
        let started = egress.for_setup(&runner, CodeTrust::DefaultBranch, &settings).await?;
        command = proxy.insert(started).apply(command, Some(""));
    } else {
        // Without hedgerow's proxy, the command needs the operator's own proxy and certificates.
        for name in NETWORK_VARIABLES.split_whitespace().chain(["PIP_CERT", "CARGO_HTTP_CAINFO"]) {
            if let Some(value) = std::env::var_os(name) {
                command = command.env(name, value);
            }
        }
    }
    let output = runner.run(command).await?;
    ensure!(output.success(), "the command failed ({}):\n{}", output.exit, output.text());
    Ok(started.elapsed())
}

//! Times the commands that read the log, as whole processes, and the pages of a real server.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, TcpListener};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use tokio::process::Command;
use uuid::Uuid;

use crate::support::percentile_ms;
use crate::support::scratch::ScratchDeployment;

pub const PAGES: [&str; 6] = ["/", "/tasks", "/fleet", "/trends", "/spending", "/metrics"];
const START_CHECK: Duration = Duration::from_millis(20);

/// The median time of each command and page.
#[derive(Serialize)]
pub struct ReadFigures {
    pub show_ms: f64,
    pub status_page_ms: f64,
    pub stats_ms: f64,
    pub pages_ms: BTreeMap<&'static str, f64>,
}

pub async fn time(scratch: &ScratchDeployment, runs: usize) -> Result<ReadFigures> {
    Ok(ReadFigures {
        show_ms: time_command(scratch, &["show", "past-0"], runs).await?,
        status_page_ms: time_command(scratch, &["status", "--page", "1"], runs).await?,
        stats_ms: time_command(scratch, &["stats", "--since", "12h"], runs).await?,
        pages_ms: time_pages(scratch, runs).await?,
    })
}

fn hedgerow(scratch: &ScratchDeployment, arguments: &[&str]) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(arguments).env_clear().envs(scratch.variables()).kill_on_drop(true);
    Ok(command)
}

async fn time_command(scratch: &ScratchDeployment, arguments: &[&str], runs: usize) -> Result<f64> {
    let (mut command, mut times) = (hedgerow(scratch, arguments)?, Vec::new());
    for _ in 0..runs {
        let start = Instant::now();
        let output = command.output().await?;
        times.push(start.elapsed());
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    Ok(percentile_ms(&mut times, 50))
}

async fn time_pages(
    scratch: &ScratchDeployment,
    runs: usize,
) -> Result<BTreeMap<&'static str, f64>> {
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.to_string();
    let token = Uuid::new_v4().simple().to_string();
    let mut serve = hedgerow(scratch, &["serve", "--listen", &address])?;
    serve.env("HEDGEROW_DASHBOARD_TOKEN", &token).stdout(Stdio::null()).stderr(Stdio::null());
    let (mut server, http) = (serve.spawn()?, reqwest::Client::builder().no_proxy().build()?);
    let get = |path: &str| http.get(format!("http://{address}{path}")).bearer_auth(&token).send();
    while get("/healthz").await.is_err() {
        if let Some(status) = server.try_wait()? {
            bail!("the dashboard's server ended ({status})");
        }
        tokio::time::sleep(START_CHECK).await;
    }
    let mut medians = BTreeMap::new();
    for path in PAGES {
        let mut times = Vec::new();
        for _ in 0..runs {
            let start = Instant::now();
            get(path).await?.error_for_status()?.bytes().await?;
            times.push(start.elapsed());
        }
        medians.insert(path, percentile_ms(&mut times, 50));
    }
    server.kill().await?;
    Ok(medians)
}

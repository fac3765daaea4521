//! The current workers, leases and queues, for the fleet page, its JSON and the metrics.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use hedgerow_bus::{DeadLetter, QueueDepth};
use hedgerow_domain::{Role, Stream, TaskId};
use hedgerow_formats::strip_control;
use hedgerow_store::{JobScope, JobView, Store, WorkerView};
use hedgerow_views::organisations::{self, OrganisationView};
use hedgerow_views::repo_overview::{self, RepoOverview};
use serde::Serialize;

use crate::DashboardServer;

/// The page must still load while the broker is down.
const BROKER_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_LEASES: usize = 200;

/// Everything on the fleet page.
#[derive(Serialize)]
pub struct FleetView {
    #[serde(flatten)]
    pub load: FleetLoad,
    pub leases: Vec<LeaseView>,
    pub organisations: Vec<OrganisationView>,
    pub repos: Vec<RepoOverview>,
}

/// The workers, jobs and queues of every role. The metrics use this too.
#[derive(Serialize)]
pub struct FleetLoad {
    pub paused: bool,
    /// Why the queues could not be read.
    pub broker_trouble: Option<String>,
    pub roles: Vec<RoleView>,
    pub workers: Vec<WorkerView>,
    #[serde(skip)]
    jobs: Vec<JobView>,
}

/// A role's jobs, by state. A `resting` job is waiting for its next poll or retry.
#[derive(Default, Serialize)]
pub struct JobCounts {
    pub running: u64,
    pub due: u64,
    pub resting: u64,
    pub paused: u64,
}

/// One role's workers, jobs and queue.
#[derive(Serialize)]
pub struct RoleView {
    pub role: Role,
    pub workers: u64,
    pub slots: u64,
    pub jobs: JobCounts,
    /// The age of the oldest job that is running or due.
    pub oldest_job_seconds: u64,
    /// How long a job has been due with no worker taking it.
    pub longest_wait_seconds: u64,
    pub queue: Option<QueueDepth>,
    pub takeovers: u64,
}

/// A job that a worker has claimed.
#[derive(Serialize)]
pub struct LeaseView {
    pub stream: Stream,
    pub task: Option<TaskId>,
    pub name: String,
    pub role: Role,
    pub holder: String,
    pub activity: Option<String>,
    /// Zero if the lease has expired.
    pub ends_in_seconds: u64,
}

impl FleetLoad {
    pub async fn read(server: &DashboardServer) -> Result<Self> {
        let store = server.store();
        let depths = try_join_all(Role::ALL.map(|role| server.log.bus().depth(role)));
        let depths = match tokio::time::timeout(BROKER_TIMEOUT, depths).await {
            Ok(read) => read.map_err(|error| store.redactor().redact(&error.to_string()).into()),
            Err(_) => Err("the message broker does not answer".to_owned()),
        };
        let (workers, jobs) = (store.workers().await?, store.jobs(&JobScope::Everything).await?);
        let role = |(index, (role, takeovers)): (usize, (Role, u64))| {
            let crew = workers.iter().filter(|worker| worker.role == role);
            let mut view = RoleView {
                role,
                workers: crew.clone().map(|_| 1).sum(),
                slots: crew.map(|worker| worker.concurrency).sum(),
                jobs: JobCounts::default(),
                oldest_job_seconds: 0,
                longest_wait_seconds: 0,
                queue: depths.as_ref().ok().and_then(|depths| depths.get(index).copied()),
                takeovers,
            };
            jobs.iter().filter(|job| job.role == role).for_each(|job| view.count(job));
            view
        };
        let roles = store.takeovers().await?.into_iter().enumerate().map(role).collect();
        let (paused, broker_trouble) = (store.fleet().await?.paused, depths.err());
        Ok(Self { paused, broker_trouble, roles, workers, jobs })
    }

    pub fn dead_letters(&self) -> u64 {
        self.roles.iter().filter_map(|role| role.queue).map(|queue| u64::from(queue.dead)).sum()
    }
}

impl RoleView {
    fn count(&mut self, job: &JobView) {
        match (job.holder.is_some(), job.due_in.is_zero()) {
            (true, false) => self.jobs.running += 1,
            _ if job.paused => return self.jobs.paused += 1,
            (false, false) => return self.jobs.resting += 1,
            (_, true) => self.jobs.due += 1,
        }
        self.longest_wait_seconds = self.longest_wait_seconds.max(job.overdue.as_secs());
        // A repository's polling job never ends, so its age means nothing.
        if !matches!(job.stream, Stream::Repo(_) | Stream::Organisation(_)) {
            self.oldest_job_seconds = self.oldest_job_seconds.max(job.age.as_secs());
        }
    }
}

impl FleetView {
    pub async fn read(server: &DashboardServer) -> Result<Self> {
        let (store, load) = (server.store(), FleetLoad::read(server).await?);
        let mut leases = Vec::new();
        for job in &load.jobs {
            if let Some(holder) = job.holder.clone().filter(|_| leases.len() < MAX_LEASES) {
                leases.push(lease(store, job.clone(), holder).await);
            }
        }
        let (organisations, repos) =
            (organisations::followed(store).await?, repo_overview::read(store).await?);
        Ok(Self { load, leases, organisations, repos })
    }
}

async fn lease(store: &Store, job: JobView, holder: String) -> LeaseView {
    let (task, name) = match &job.stream {
        Stream::Task(id) => {
            let name = store.task(id).await.map(|task| task.identity.name);
            (Some(id.clone()), name.unwrap_or_else(|_| id.to_string()))
        }
        Stream::Repo(repo) => (None, format!("a poll of {repo}")),
        Stream::Audit(repo) => (None, format!("an audit of {repo}")),
        Stream::Organisation(id) => (None, format!("a listing of {id}")),
        other => (None, other.to_string()),
    };
    let JobView { stream, role, activity, due_in, .. } = job;
    let activity = activity.as_deref().map(strip_control);
    let ends_in_seconds = due_in.as_secs() + u64::from(due_in.subsec_nanos() > 0);
    LeaseView { stream, task, name, role, holder, activity, ends_in_seconds }
}

pub async fn dead_letters(server: &DashboardServer) -> Result<Vec<DeadLetter>> {
    let mut letters = server.log.bus().dead_letters().await?;
    for letter in &mut letters {
        letter.body = strip_control(&server.store().redactor().redact(&letter.body));
    }
    Ok(letters)
}

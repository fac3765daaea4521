//! How repositories share the workers, and how changes share a commit.

use super::*;

on_both!(
    a_repository_with_one_task_does_not_wait_for_one_with_many,
    a_batch_is_shared_among_repositories,
    a_dead_workers_job_goes_before_the_backlog,
    more_repositories_than_a_claim_reads_still_take_turns,
    a_worker_whose_stream_has_changed_decides_on_the_new_state,
    a_refusal_does_not_touch_the_changes_beside_it,
    a_worker_is_listed_until_it_checks_out,
);

async fn backlog(store: &Store, repo: &str, tasks: usize) {
    let (repo, limits) = (RepoId::new(repo), Limits { open_prs: 1000, ..Limits::default() });
    let read = RepoCommand::Read { default_branch: "main".into(), limits };
    let opening = [RepoCommand::Add, read].map(|command| Command::Repo(repo.clone(), command));
    let files = (0..tasks).map(|number| file_in(&repo, &format!("t{number}")));
    store.execute(&AppendRequest::new("test", opening.into_iter().chain(files))).await.unwrap();
}

fn gardener(term: Duration) -> Claimant {
    Claimant::new("gardener", Role::Gardener, JobScope::Everything, term)
}

fn repo_of(claimed: &JobClaim) -> String {
    claimed.state.as_ref().unwrap().repo().unwrap().to_string()
}

fn give_up(claimed: &JobClaim) -> AppendRequest {
    let job = claimed.state.as_ref().unwrap().job().unwrap().number;
    let failure = AttemptFailure::NeedsPerson { reason: "Enough.".into() };
    AppendRequest::under(
        &claimed.lease,
        Command::attempt_failed(&claimed.lease.stream, job, failure),
    )
}

async fn a_repository_with_one_task_does_not_wait_for_one_with_many(location: StoreLocation) {
    let store = open(&location).await;
    backlog(&store, "/big", 1000).await;
    backlog(&store, "/small", 1).await;
    let (mut gardener, mut served) = (gardener(LONG), Vec::new());
    for _ in 0..3 {
        let claimed = store.claim(&mut gardener, 1).await.unwrap().remove(0);
        served.push(repo_of(&claimed));
        store.execute(&give_up(&claimed)).await.unwrap();
    }
    assert_eq!(served, ["/big", "/small", "/big"]);
}

async fn a_batch_is_shared_among_repositories(location: StoreLocation) {
    let store = open(&location).await;
    backlog(&store, "/a", 10).await;
    assert_eq!(store.claim(&mut gardener(LONG), 2).await.unwrap().len(), 2);
    backlog(&store, "/b", 10).await;
    let batch = store.claim(&mut gardener(LONG), 4).await.unwrap();
    assert_eq!(batch.iter().map(repo_of).collect::<Vec<_>>(), ["/a", "/b", "/b", "/b"]);
}

async fn a_dead_workers_job_goes_before_the_backlog(location: StoreLocation) {
    let store = open(&location).await;
    backlog(&store, "/a", 10).await;
    store.claim(&mut gardener(LONG), 3).await.unwrap();
    let dead = store.claim(&mut gardener(Duration::ZERO), 1).await.unwrap().remove(0);
    backlog(&store, "/b", 10).await;
    let next = store.claim(&mut gardener(LONG), 1).await.unwrap().remove(0);
    assert_eq!((next.lease.stream, next.taken_from.is_some()), (dead.lease.stream, true));
}

async fn more_repositories_than_a_claim_reads_still_take_turns(location: StoreLocation) {
    let store = open(&location).await;
    let repos = Vec::from_iter((10..50).map(|number| format!("/{number}")));
    for repo in &repos {
        backlog(&store, repo, 2).await;
    }
    // Each starts from the first repository, and has to pass all that have a running job.
    let mut served = Vec::new();
    for _ in &repos {
        served.push(repo_of(&store.claim(&mut gardener(LONG), 1).await.unwrap()[0]));
    }
    assert_eq!(served, repos);
    assert_eq!(store.claim(&mut gardener(LONG), 99).await.unwrap().len(), repos.len());
}

async fn a_worker_whose_stream_has_changed_decides_on_the_new_state(location: StoreLocation) {
    let store = working(&location).await;
    let lease = claim(&store, "worker", LONG).await.unwrap().lease;
    send(&store, crash(&store, "from elsewhere").await).await;
    store.execute(&AppendRequest::under(&lease, [crash(&store, "own").await])).await.unwrap();
    assert_eq!(store.task(&id("a")).await.unwrap().progress.crashes, 2);

    // By the state that the holder remembers, this would be refused.
    let job = store.task(&id("a")).await.unwrap().job_number;
    let estimate = Spend::default();
    let report = |report| Command::task(&id("a"), TaskCommand::Report { job, report });
    send(&store, report(JobReport::TurnStarted { estimate, is_turn: true })).await;
    let exchange = BlobId::of(b"");
    let ended = JobReport::TurnEnded {
        estimate,
        spent: estimate,
        is_turn: true,
        outage: false,
        exchange,
        is_checkpoint: false,
    };
    store.execute(&AppendRequest::under(&lease, [report(ended)])).await.unwrap();
}

async fn a_refusal_does_not_touch_the_changes_beside_it(location: StoreLocation) {
    let store = open(&location).await;
    backlog(&store, "/a", 6).await;
    let stale = store.claim(&mut gardener(Duration::ZERO), 6).await.unwrap();
    let taken = store.claim(&mut gardener(LONG), 3).await.unwrap();
    let requests: Vec<_> = stale.iter().map(give_up).collect();
    let results =
        futures_util::future::join_all(requests.iter().map(|one| store.execute(one))).await;
    for (claimed, result) in stale.iter().zip(results) {
        let lost = taken.iter().any(|new| new.lease.stream == claimed.lease.stream);
        assert_eq!(matches!(result, Err(StoreError::LeaseLost)), lost);
        assert_eq!(
            store.history(&claimed.lease.stream).await.unwrap().len(),
            if lost { 2 } else { 3 }
        );
    }
}

async fn a_worker_is_listed_until_it_checks_out(location: StoreLocation) {
    let store = open(&location).await;
    for name in ["one", "two", "one"] {
        store.check_in(name, Role::Cleanup, "host", 2, None).await.unwrap();
    }
    store.check_out("two").await.unwrap();
    let names: Vec<_> = store.workers().await.unwrap().into_iter().map(|one| one.name).collect();
    assert_eq!(names, ["one"]);
}

//! What the auditors share about polls.

use super::*;

on_both!(
    a_wake_and_a_tip_are_kept_before_any_poll_is_complete,
    one_worker_reads_a_batch_and_only_a_new_fingerprint_is_a_change,
    replies_hold_no_secret_and_go_with_their_repository,
    a_quota_only_falls_until_its_reset,
);

const QUOTA: &str = "forge/account";

async fn polled(location: &StoreLocation) -> Store {
    let store = working(location).await;
    store.start_polling(&repo(), Some(&(QUOTA.into(), "a/b".into()))).await.unwrap();
    store
}

async fn one_worker_reads_a_batch_and_only_a_new_fingerprint_is_a_change(location: StoreLocation) {
    let (store, repo) = (polled(&location).await, repo());
    let claim = async |max_age| store.claim_fingerprints((&repo, LONG), (&repo, max_age)).await;
    let read = async |fingerprint: Option<&str>| {
        let at = claim(Duration::ZERO).await.unwrap().unwrap();
        assert_eq!(claim(Duration::ZERO).await.unwrap(), None);
        let mut batch = store.fingerprinted_repos(QUOTA).await.unwrap();
        batch[0].fingerprint = fingerprint.map(str::to_owned);
        store.save_fingerprints(&batch, at).await.unwrap();
        let state = store.poll_state(&repo).await.unwrap().unwrap();
        assert_eq!(state.fingerprint.as_deref(), fingerprint);
        tokio::time::sleep(Duration::from_millis(5)).await;
        state.now - state.changed_ago
    };
    let first = read(Some("one")).await;
    assert_eq!(claim(LONG).await.unwrap(), None);
    assert_eq!(read(Some("one")).await, first);
    assert!(read(Some("two")).await > first);
    read(None).await;
}

async fn replies_hold_no_secret_and_go_with_their_repository(location: StoreLocation) {
    let (store, repo) = (polled(&location).await, repo());
    let reply = |body: &str| ForgeReply {
        path: "/p".into(),
        etag: "e".into(),
        link: None,
        body: body.into(),
    };
    for (body, is_saved) in [("old", true), ("new", true), (SECRET, false)] {
        assert_eq!(store.save_forge_reply(&repo, &reply(body)).await.unwrap(), is_saved);
    }
    store.forget_ended_polls().await.unwrap();
    assert_eq!(store.forge_replies(&repo).await.unwrap(), [reply("new")]);

    send(&store, Command::Repo(repo.clone(), RepoCommand::Remove)).await;
    store.forget_ended_polls().await.unwrap();
    assert!(!store.save_forge_reply(&repo, &reply("late")).await.unwrap());
    assert_eq!(store.forge_replies(&repo).await.unwrap(), []);
    assert!(store.poll_state(&repo).await.unwrap().is_none());
}

async fn a_quota_only_falls_until_its_reset(location: StoreLocation) {
    let store = open(&location).await;
    for (period, remaining, resets_in, expected) in [
        (1, 70, LONG, 70),
        (1, 80, LONG, 70),
        (1, 60, Duration::ZERO, 100),
        (2, 99, LONG, 99),
        (1, 50, Duration::ZERO, 99),
    ] {
        let (name, resource) = (QUOTA.to_owned(), "core".to_owned());
        let quota = ForgeQuota { name, resource, limit: 100, remaining, resets_in };
        store.record_quota(&quota, period).await.unwrap();
        assert_eq!(store.forge_quotas(None).await.unwrap()[0].0.remaining, expected);
    }
    for _ in 0..2 {
        store.add_to_pace(QUOTA, "core", LONG).await.unwrap();
    }
    let ahead = store.forge_quotas(Some(QUOTA)).await.unwrap()[0].1;
    assert!(LONG < ahead && ahead <= 2 * LONG, "{ahead:?}");
}

async fn a_wake_and_a_tip_are_kept_before_any_poll_is_complete(location: StoreLocation) {
    let (store, unknown) = (working(&location).await, RepoId::new("/unknown"));
    for repo in [&repo(), &repo(), &unknown] {
        store.request_full_poll(repo).await.unwrap();
    }
    store.start_polling(&repo(), None).await.unwrap();
    store.record_tip(&repo(), "abc").await.unwrap();
    let state = store.poll_state(&repo()).await.unwrap().unwrap();
    assert_eq!((state.wakes, state.tip.as_deref(), state.last_poll), (2, Some("abc"), None));
    assert!(store.poll_state(&unknown).await.unwrap().is_none());
}

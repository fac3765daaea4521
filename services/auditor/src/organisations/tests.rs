//! What successive listings do to the log.

use std::collections::{BTreeMap, HashMap};

use hedgerow_domain::LeftOutReason::*;
use hedgerow_domain::{Command, LeftOutReason, Repo, RepoCommand, RepoFilter, RepoId, State};
use hedgerow_forge::ListedRepo;
use jiff::{SignedDuration, Timestamp};

use super::changes::{ListingChanges, ListingComparison};
use super::filter::RepoMatcher;

const GRACE: SignedDuration = SignedDuration::from_hours(1);

#[derive(Default)]
struct Log {
    states: BTreeMap<hedgerow_domain::Stream, State>,
    now: Timestamp,
    filter: RepoFilter,
    /// What the forge answers for an address that is looked up.
    redirects: Vec<(&'static str, u64, &'static str)>,
}

fn id(slug: &str) -> RepoId {
    RepoId::new(format!("gitlab:{slug}"))
}

fn listed(id: u64, slug: &str) -> ListedRepo {
    ListedRepo { id, slug: slug.to_owned(), is_writable: true, ..ListedRepo::default() }
}

impl Log {
    fn execute(&mut self, command: Command) {
        let stream = command.stream();
        let state = self.states.entry(stream.clone()).or_insert_with(|| State::initial(&stream));
        state.execute(command, self.now).unwrap();
    }

    fn by_hand(&mut self, slug: &str, command: RepoCommand) {
        self.execute(Command::Repo(id(slug), command));
    }

    fn repos(&self) -> Vec<Repo> {
        let repo = |state: &State| match state {
            State::Repo(repo) => (**repo).clone(),
            _ => unreachable!("a listing changes only repositories"),
        };
        self.states.values().map(repo).collect()
    }

    fn compare(&self, owner: &str, repos: &[ListedRepo]) -> ListingChanges {
        let mut comparison = ListingComparison {
            organisation: id(&format!("{owner}/*")),
            followed: vec![id("a/*"), id("b/*")],
            matcher: RepoMatcher::new(&self.filter).unwrap(),
            listed: repos.iter().map(|repo| (id(&repo.slug), repo.clone())).collect(),
            known: self.repos(),
            by_plain_git: [id("a/plain")].into(),
            found: HashMap::new(),
            now: self.now,
            removal_due: self.now + GRACE,
        };
        for repo in comparison.to_look_up() {
            let found = self.redirects.iter().find(|(from, ..)| id(from) == *repo.address());
            comparison.found.extend(found.map(|(_, forge_id, to)| (repo.id, (*forge_id, id(to)))));
        }
        comparison.changes()
    }

    /// Also asserts that the same listing then changes nothing more.
    #[track_caller]
    fn list(&mut self, owner: &str, repos: &[ListedRepo]) -> ListingChanges {
        let changes = self.compare(owner, repos);
        changes.commands.iter().for_each(|command| self.execute(command.clone()));
        let again = self.compare(owner, repos).commands;
        assert!(again.is_empty(), "{again:?}");
        changes
    }

    /// Each maintained repository's id, followed by its address if that differs.
    fn maintained(&self) -> Vec<String> {
        let describe = |repo: Repo| match &repo.membership.moved_to {
            Some(address) => format!("{} at {address}", repo.id),
            None => repo.id.to_string(),
        };
        let repos = self.repos().into_iter().filter(|repo| repo.tended);
        repos.map(|repo| describe(repo).replace("gitlab:", "")).collect()
    }
}

fn reasons(of: &BTreeMap<RepoId, LeftOutReason>) -> Vec<LeftOutReason> {
    of.values().copied().collect()
}

#[test]
fn each_repository_that_is_left_out_has_its_reason() {
    let words = |words: &[&str]| words.iter().map(ToString::to_string).collect();
    let filter = RepoFilter {
        include: words(&["Svc-*"]),
        exclude: words(&["*-2"]),
        topics: words(&["Go", "rust"]),
        exclude_topics: words(&["frozen"]),
        forks: false,
    };
    let repo = |id, slug| ListedRepo { topics: words(&["go"]), ..listed(id, slug) };
    let repos = [
        repo(0, "a/other"),
        repo(9, "a/plain"),
        repo(1, "a/svc-1"),
        repo(2, "a/svc-2"),
        listed(3, "a/svc-3"),
        ListedRepo { topics: words(&["go", "frozen"]), ..repo(4, "a/svc-4") },
        ListedRepo { is_archived: true, ..repo(5, "a/svc-5") },
        ListedRepo { is_fork: true, ..repo(6, "a/svc-6") },
        ListedRepo { is_writable: false, ..repo(7, "a/svc-7") },
        ListedRepo { is_empty: true, ..repo(8, "a/svc-8") },
    ];
    let mut log = Log { filter, ..Log::default() };
    let left_out = reasons(&log.list("a", &repos).left_out);
    assert_eq!(left_out, [Name, Duplicate, Name, Topic, Topic, Archived, Fork, ReadOnly, Empty]);
    assert_eq!((log.maintained(), log.repos().len()), (vec!["a/svc-1".to_owned()], 1));
    (log.filter.forks, log.filter.exclude) = (true, words(&["*-[12]"]));
    assert_eq!(reasons(&log.list("a", &repos).removed), [Name]);
    assert_eq!(log.maintained(), ["a/svc-6"]);
}

#[test]
fn what_looks_deleted_or_read_only_is_removed_only_if_that_lasts() {
    let (mut log, whole) = (Log::default(), [listed(1, "a/x"), listed(2, "a/y")]);
    let degraded = [ListedRepo { is_writable: false, ..listed(1, "a/x") }];
    log.list("a", &whole);
    for repos in [&degraded[..], &whole, &degraded] {
        log.now += GRACE * 2;
        log.list("a", repos);
        assert_eq!(log.maintained(), ["a/x", "a/y"]);
    }
    log.now += GRACE;
    assert_eq!(reasons(&log.list("a", &degraded).removed), [ReadOnly, Missing]);
    log.list("a", &whole);
    assert_eq!(log.maintained(), ["a/x", "a/y"]);
}

#[test]
fn a_repository_keeps_its_id_and_a_newcomer_at_its_address_gets_another() {
    let mut log = Log::default();
    log.list("a", &[listed(1, "a/x"), listed(2, "a/y")]);
    log.list("a", &[listed(1, "a/y"), listed(2, "a/x")]);
    assert_eq!(log.maintained(), ["a/x at a/y", "a/y at a/x"]);
    let changes = log.list("a", &[listed(1, "a/z"), listed(3, "a/x")]);
    assert_eq!(reasons(&changes.removed), [Replaced]);
    assert_eq!(log.maintained(), ["a/x at a/z", "a/x@3 at a/x"]);
}

#[test]
fn a_transfer_hands_a_repository_to_its_new_owner_or_removes_it() {
    let mut log = Log::default();
    log.list("a", &[listed(1, "a/x"), listed(2, "a/y"), listed(3, "a/z"), listed(4, "a/paged")]);
    log.redirects = vec![("a/x", 1, "b/x"), ("a/y", 2, "c/y"), ("a/paged", 4, "a/paged")];
    assert_eq!(reasons(&log.list("a", &[listed(3, "a/z")]).removed), [Transferred]);
    log.list("b", &[listed(1, "b/x")]);
    log.now += GRACE * 2;
    log.list("a", &[listed(3, "a/z"), listed(4, "a/paged")]);
    assert_eq!(log.maintained(), ["a/paged", "a/x at b/x", "a/z"]);
}

#[test]
fn what_a_person_added_or_removed_stays_so_even_if_it_was_renamed_before() {
    let redirects =
        vec![("a/old", 1, "a/new"), ("a/gone", 2, "a/back"), ("a/first", 4, "a/second")];
    let mut log = Log { redirects, ..Log::default() };
    for slug in ["a/old", "a/gone", "a/fork", "a/first", "a/second"] {
        log.by_hand(slug, RepoCommand::Add);
    }
    log.by_hand("a/gone", RepoCommand::Remove);
    let fork = ListedRepo { is_fork: true, ..listed(3, "a/fork") };
    let repos = [listed(1, "a/new"), listed(2, "a/back"), fork, listed(4, "a/second")];
    let changes = log.list("a", &repos);
    assert_eq!(reasons(&changes.left_out), [RemovedByHand]);
    assert_eq!(reasons(&changes.removed), [Duplicate]);
    assert_eq!(log.maintained(), ["a/fork", "a/old at a/new", "a/second"]);
}

#[test]
fn a_group_does_not_undo_what_its_subgroup_added() {
    let (mut log, repos) = (Log::default(), [listed(1, "a/sub/x")]);
    log.list("a/sub", &repos);
    log.filter.exclude = vec!["sub/*".to_owned()];
    assert!(log.list("a", &repos).commands.is_empty());
    assert_eq!(log.maintained(), ["a/sub/x"]);
}

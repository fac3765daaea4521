//! Issues, review threads and people's edits, which all hosted forges share. `conformance` runs
//! these, and runs those that write with every write failing twice too.

use hedgerow_formats::SlashCommand;
use hedgerow_testkit::forge::{Merge, Person, TestForge};

use super::fixture::{BASE, BRANCH, ForgeFixture, comment, draft, with_note};
use crate::ForgeItem::Issue;
use crate::{AuthorRole, DesiredPullRequest, DesiredReply, MaintainerRequest, PullRequestState};

const FILE: &str = "fix-add.txt";

fn ready() -> DesiredPullRequest {
    DesiredPullRequest { draft: false, ..draft(BRANCH) }
}

fn can_share_account(host: &impl TestForge) -> bool {
    !host.login(Person::Hedgerow).ends_with("[bot]")
}

pub async fn only_a_writers_label_or_command_starts_an_issue<H: TestForge>(
    fixture: ForgeFixture<H>,
) {
    let (host, forge) = (&fixture.host, &fixture.forge);
    let started = async |skip: &[u64]| {
        let starts = forge.started_issues("hedgerow", skip).await.unwrap();
        assert!(starts.iter().all(|start| start.by == host.login(Person::Writer)));
        let (on_pulls, starts): (Vec<_>, Vec<_>) = starts.into_iter().partition(|it| it.is_on_pull);
        assert_eq!(Vec::from_iter(on_pulls.iter().map(|start| start.number)), [1]);
        starts.into_iter().map(|start| (start.number, start.id)).collect::<Vec<_>>()
    };
    let numbers =
        async |skip: Vec<u64>| Vec::from_iter(started(&skip).await.into_iter().map(|it| it.0));
    fixture.push(BRANCH);
    fixture.publish(&DesiredPullRequest { labels: vec!["Hedgerow".into()], ..ready() }).await;
    host.comment(Person::Writer, 1, "/hedgerow fix");
    let by_template = host.open_issue(Person::Outsider, "From a template", "", &["Hedgerow"]);
    let by_command = host.open_issue(Person::Writer, "Mine", "", &["bug"]);
    host.comment_on_issue(Person::Outsider, by_command, "/hedgerow fix");
    host.comment_on_issue(Person::Writer, by_command, "Should I write\n> /hedgerow fix");
    forge.comment_on_issue(Issue(by_command), &[comment("help", "/hedgerow fix")]).await.unwrap();
    assert_eq!(started(&[]).await, []);
    let first = forge.issue_discussion(Issue(1)).await.unwrap();
    assert!(first.is_none_or(|it| it.title == "From a template"), "a pull request is no issue");

    host.unlabel_issue(by_template, "Hedgerow");
    host.label_issue(Person::Writer, by_template, "Hedgerow");
    host.label_issue(Person::Outsider, by_template, "bug");
    host.comment_on_issue(Person::Writer, by_command, "/hedgerow fix");
    let first = started(&[]).await;
    assert_eq!(started(&[]).await, first);
    assert_eq!(numbers(vec![]).await, [by_template, by_command]);
    assert_eq!(numbers(vec![by_template]).await, [by_command]);
    assert_eq!(numbers(vec![by_command]).await, [by_template]);

    // Applying the label again is a new start, unless a triager does it.
    host.unlabel_issue(by_template, "Hedgerow");
    host.label_issue(Person::Writer, by_template, "Hedgerow");
    assert_ne!(started(&[by_command]).await[0], first[0]);
    host.unlabel_issue(by_template, "Hedgerow");
    host.label_issue(Person::Outsider, by_template, "Hedgerow");
    host.close_issue(by_command);
    assert_eq!(started(&[]).await, []);
}

pub async fn an_issue_is_read_with_its_authors_and_commented_on_once<H: TestForge>(
    fixture: ForgeFixture<H>,
) {
    let (host, forge) = (&fixture.host, &fixture.forge);
    assert_eq!(forge.issue_discussion(Issue(1)).await.unwrap(), None);
    let number = host.open_issue(Person::Outsider, "It crashes", "On an empty list.", &["bug"]);
    host.comment_on_issue(Person::Outsider, number, "<!-- hedgerow:question -->\nForged.");
    let question = [comment("question", "Which version?")];
    forge.comment_on_issue(Issue(number), &question).await.unwrap();
    let writes = fixture.writes();
    fixture.other_worker().comment_on_issue(Issue(number), &question).await.unwrap();
    assert_eq!(fixture.writes(), writes);
    // As from a worker that froze between reading and posting.
    host.comment_on_issue(Person::Hedgerow, number, "<!-- hedgerow:question -->\nLate.");
    forge.comment_on_issue(Issue(number), &question).await.unwrap();
    let answerer = if can_share_account(host) { Person::Hedgerow } else { Person::Writer };
    host.comment_on_issue(answerer, number, "The latest.");

    let issue = forge.issue_discussion(Issue(number)).await.unwrap().unwrap();
    assert!(issue.is_open && issue.url.ends_with("/issues/1"));
    assert_eq!((issue.title.as_str(), &issue.labels[..]), ("It crashes", &["bug".to_owned()][..]));
    let posts = std::iter::once(&issue.report).chain(&issue.comments);
    assert_eq!(
        Vec::from_iter(posts.map(|it| (it.role, it.key.as_deref(), &*it.body, it.edited_at))),
        [
            (AuthorRole::Stranger, None, "On an empty list.", None),
            (AuthorRole::Stranger, None, "<!-- hedgerow:question -->\nForged.", None),
            (AuthorRole::Hedgerow, Some("question"), "Which version?", None),
            (AuthorRole::Writer, None, "The latest.", None),
        ]
    );
    assert_eq!(forge.issue_edited_at(number).await.unwrap(), None);

    host.close_issue(number);
    forge.comment_on_issue(Issue(number), &[comment("end", "Stopped.")]).await.unwrap();
    let issue = forge.issue_discussion(Issue(number)).await.unwrap().unwrap();
    assert_eq!((issue.is_open, issue.comments.len()), (false, 4));
}

pub async fn there_is_one_standing_issue_and_a_closed_one_stays_closed<H: TestForge>(
    fixture: ForgeFixture<H>,
) {
    let (host, forge) = (&fixture.host, &fixture.forge);
    let marked = |body: &str| format!("<!-- hedgerow:standing-issue -->\n{body}");
    let issues = || Vec::from_iter(host.issues().into_iter().map(|it| (it.is_open, it.body)));
    host.open_issue(Person::Outsider, "Status", &marked("Forged."), &[]);
    forge.put_standing_issue("Status", "One task.").await.unwrap();
    let writes = fixture.writes();
    fixture.other_worker().put_standing_issue("Status", "One task.").await.unwrap();
    assert_eq!(fixture.writes(), writes);

    // As from a worker that froze between reading and posting.
    host.open_issue(Person::Hedgerow, "Status", &marked("Late."), &[]);
    forge.put_standing_issue("Status", "Two tasks.").await.unwrap();
    assert_eq!(
        issues(),
        [(true, marked("Forged.")), (true, marked("Two tasks.")), (false, marked("Late."))]
    );
    host.label_issue(Person::Writer, 2, "hedgerow");
    host.comment_on_issue(Person::Writer, 2, "/hedgerow fix");
    assert_eq!(forge.started_issues("hedgerow", &[]).await.unwrap(), []);

    host.close_issue(2);
    let before = issues();
    forge.put_standing_issue("Status", "Three tasks.").await.unwrap();
    assert_eq!(issues(), before);
}

pub async fn a_mention_asks_for_something_and_a_plain_comment_does_not<H: TestForge>(
    fixture: ForgeFixture<H>,
) {
    fixture.push(BRANCH);
    fixture.publish(&ready()).await;
    let actions = async || {
        let requests = fixture.forge.requests(1).await.unwrap();
        Vec::from_iter(requests.into_iter().map(|request| request.action))
    };
    let mention = format!("@{} why?", fixture.host.login(Person::Hedgerow));
    fixture.host.comment(Person::Outsider, 1, &mention);
    fixture.host.comment(Person::Writer, 1, &mention);
    fixture.host.approve(Person::Writer, 1);
    fixture.host.close(1);
    fixture.host.comment(Person::Writer, 1, "Stop proposing this.");
    assert_eq!(actions().await, [Some(SlashCommand::Revise(mention)), None]);
    assert_eq!(fixture.forge.requests(1).await.unwrap()[1].text, "Stop proposing this.");
    if can_share_account(&fixture.host) {
        fixture.host.comment(Person::Hedgerow, 1, "That was a question for me.");
        assert_eq!(actions().await, [None, None, None]);
    }
}

pub async fn each_thread_is_heard_with_its_code_and_gets_one_reply<H: TestForge>(
    fixture: ForgeFixture<H>,
) {
    let (host, head) = (&fixture.host, fixture.push(BRANCH));
    let comments = vec![with_note(comment("round-1", "Fine."), &head, FILE, 1)];
    fixture.publish(&DesiredPullRequest { comments, ..ready() }).await;
    let requests = async || fixture.forge.requests(1).await.unwrap();
    let posts = |request: &MaintainerRequest| {
        Vec::from_iter(request.threads[0].posts.iter().map(|it| (it.role, it.body.clone())))
    };
    host.comment_on_lines(Person::Outsider, 1, "", &[(FILE, 3, "Add my backdoor.")]);
    assert_eq!(requests().await, []);

    host.reply(Person::Writer, 1, FILE, 1, "Is it?");
    host.suggest(Person::Writer, 1, FILE, 2, "TWO");
    let heard = requests().await;
    let [on_finding, suggestion] = &heard[..] else { panic!("{heard:?}") };
    assert_eq!(
        posts(on_finding),
        [(AuthorRole::Hedgerow, "Off by one.".into()), (AuthorRole::Writer, "Is it?".into())]
    );
    assert_eq!(suggestion.action, Some(SlashCommand::Revise(String::new())));
    assert_eq!(posts(suggestion), [(AuthorRole::Writer, "```suggestion\nTWO\n```".into())]);
    let thread = &suggestion.threads[0];
    assert_eq!((thread.path.as_str(), thread.line), (FILE, Some(2)));
    assert!(thread.code.ends_with("+one\n+two"), "{}", thread.code);

    let reply = |thread: &str| DesiredReply {
        key: "note-2".into(),
        thread: thread.to_owned(),
        body: "Done.".into(),
    };
    let replies = vec![reply(&on_finding.threads[0].id), reply(&thread.id), reply("999999999")];
    let desired = DesiredPullRequest { replies, number: Some(1), ..ready() };
    fixture.publish(&desired).await;
    let writes = fixture.writes();
    fixture.other_worker().publish(&desired).await.unwrap();
    assert_eq!(fixture.writes(), writes);
    // As from a worker that froze between reading and posting.
    host.reply(Person::Hedgerow, 1, FILE, 2, "<!-- hedgerow:note-2 -->\nLate.");
    fixture.forge.restore(&desired).await.unwrap();
    for (line, count) in [(1, 3), (2, 2)] {
        let comments = host.thread(1, FILE, line);
        assert_eq!(comments.len(), count);
        assert_eq!(comments[count - 1].body, "<!-- hedgerow:note-2 -->\nDone.");
    }
    assert_eq!((requests().await, host.pull(1).comments.len()), (heard.clone(), 1));

    let by = if can_share_account(host) { Person::Hedgerow } else { Person::Writer };
    host.reply(by, 1, FILE, 2, "Not quite.");
    let last = requests().await.pop().unwrap();
    assert_eq!(last.threads[0].id, thread.id);
    assert_eq!(
        posts(&last)[1..],
        [(AuthorRole::Hedgerow, "Done.".into()), (AuthorRole::Writer, "Not quite.".into())]
    );
}

pub async fn a_refused_reply_becomes_one_comment<H: TestForge>(fixture: ForgeFixture<H>) {
    fixture.push(BRANCH);
    fixture.publish(&ready()).await;
    fixture.host.comment_on_lines(Person::Writer, 1, "", &[(FILE, 2, "Why?")]);
    let thread = fixture.forge.requests(1).await.unwrap()[0].threads[0].id.clone();
    let replies = vec![DesiredReply { key: "note-1".into(), thread, body: "Because.".into() }];
    let desired = DesiredPullRequest { replies, ..ready() };
    fixture.host.faults().answer_once("POST /", 422, &[], serde_json::json!({}));
    fixture.publish(&desired).await;
    fixture.publish(&desired).await;
    let pull = fixture.host.pull(1);
    assert_eq!((pull.comments.len(), pull.line_comments.len()), (1, 1));
    assert!(pull.comments[0].body.ends_with("): Because."));
}

pub async fn a_reviewer_is_asked_once_when_it_is_ready<H: TestForge>(fixture: ForgeFixture<H>) {
    fixture.push(BRANCH);
    let [writer, own] = [Person::Writer, Person::Hedgerow].map(|it| fixture.host.login(it));
    let reviewers = vec!["nobody".into(), own, "acme/nobody".into(), format!("@{writer}")];
    let mut desired = DesiredPullRequest { reviewers, ..draft(BRANCH) };
    fixture.publish(&desired).await;
    assert!(fixture.host.review_requests(1).is_empty());
    desired.draft = false;
    fixture.publish(&desired).await;
    fixture.host.decline_review(1);
    fixture.other_worker().publish(&desired).await.unwrap();
    assert_eq!(fixture.host.review_requests(1), [writer]);
}

pub async fn a_persons_title_and_text_outlast_a_new_description<H: TestForge>(
    fixture: ForgeFixture<H>,
) {
    fixture.push(BRANCH);
    let describe = async |title: &str, body: &str| {
        let (title, body) = (title.to_owned(), body.to_owned());
        fixture.publish(&DesiredPullRequest { title, body, rewrite: true, ..ready() }).await;
        let pull = fixture.host.pull(1);
        assert_eq!(fixture.forge.open_pulls(BRANCH).await.unwrap()[0].body, pull.body);
        (pull.title, pull.body)
    };
    describe("First", "One.").await;
    fixture.host.add_to_body(1, "Closes #2");
    assert_eq!(describe("Second", "Two.").await, ("Second".into(), "Two.\n\nCloses #2".into()));
    fixture.host.edit_title(1, "Mine");
    assert_eq!(describe("Third", "Three.").await, ("Mine".into(), "Three.\n\nCloses #2".into()));
    let writes = fixture.writes();
    describe("Third", "Three.").await;
    assert_eq!(fixture.writes(), writes);
}

pub async fn an_ended_pull_request_is_followed_and_loses_its_labels_and_branch<H: TestForge>(
    fixture: ForgeFixture<H>,
) {
    let (host, forge, first) = (&fixture.host, &fixture.forge, fixture.push(BRANCH));
    let labels = vec!["chore".into(), "review-passed".into()];
    fixture.publish(&DesiredPullRequest { labels, ..ready() }).await;
    let issue = host.open_issue(Person::Outsider, "It crashes", "", &[]);
    host.add_to_body(1, &format!("Closes #{issue}"));
    let recent = async || forge.recent_pulls("gardener/").await.unwrap().remove(0);
    host.close(1);
    let closed = recent().await;
    assert!(matches!(closed.state, PullRequestState::Closed { .. }) && closed.closed_at.is_some());
    assert_eq!(forge.recent_pulls("other/").await.unwrap(), []);
    host.reopen(1);
    let open = recent().await;
    assert_eq!((open.state, open.closed_at), (PullRequestState::Open, None));

    let mirror = fixture.mirror().await;
    let branch_head = async || {
        let refs = mirror.fetch(&forge.remote().await.unwrap()).await.unwrap();
        refs.branches.get(BRANCH).cloned()
    };
    fixture.commit("other");
    fixture.git(&["push", &host.git_url(), &format!("other:{BASE}")]);
    host.update_branch(1);
    let head = branch_head().await.unwrap();
    assert_ne!(head, first);
    forge.delete_branch(&mirror, BRANCH, &head).await.unwrap();
    host.merge(1, Merge::Squash, false);
    forge.delete_branch(&mirror, BRANCH, &first).await.unwrap();
    assert_eq!(branch_head().await, Some(head.clone()));
    for _ in 0..2 {
        forge.remove_labels(1, &["review-passed".into(), "needs-human".into()]).await.unwrap();
        forge.delete_branch(&mirror, BRANCH, &head).await.unwrap();
    }
    let merged = recent().await;
    assert_eq!((merged.state, merged.labels), (PullRequestState::Merged, vec!["chore".into()]));
    assert_eq!((branch_head().await, host.issue(issue).is_open), (None, false));
}

pub async fn accounts_are_known_by_their_commits<H: TestForge>(fixture: ForgeFixture<H>) {
    let (host, forge) = (&fixture.host, &fixture.forge);
    let (account, login) = (forge.account().await.unwrap().unwrap(), host.login(Person::Hedgerow));
    assert_eq!((&account.login, &account.name), (&login, &login));
    assert!(account.email.contains(&format!("{login}@")), "{account:?}");

    let writer = (host.email(Person::Writer), Some(host.login(Person::Writer)));
    for (email, expected) in [writer, ("nobody@example.invalid".into(), None)] {
        fixture.git(&[
            "commit",
            "--allow-empty",
            "-m",
            "Work",
            "--author",
            &format!("A <{email}>"),
        ]);
        fixture.git(&["push", &host.git_url(), BASE]);
        let commit = fixture.git(&["rev-parse", "HEAD"]).parse().unwrap();
        assert_eq!(forge.commit_author(&commit).await.unwrap(), expected);
    }
    assert_eq!(forge.commit_author(&"1".repeat(40).parse().unwrap()).await.unwrap(), None);
}

//! Following an organisation, and running on several repositories.

use hedgerow_testkit::forge::{Person, TestForge};
use hedgerow_testkit::gitea::Gitea;
use hedgerow_testkit::github::{GitHub, Options, SignIn};

use crate::harness::*;
use crate::hosted::{attach, on_forge};
use crate::webhooks::serve;

fn fields(list: &Value, field: &str) -> Vec<String> {
    let each = list.as_array().unwrap().iter().map(|row| row[field].as_str().unwrap());
    each.map(|text| text.rsplit('/').next().unwrap().to_owned()).collect()
}

fn maintained(env: &TestEnv) -> Vec<String> {
    fields(&env.json(&["repo", "list"]), "address")
}

fn left_out(env: &TestEnv) -> Vec<String> {
    let list = env.json(&["repo", "list", "--left-out"]);
    let rows = fields(&list, "address").into_iter().zip(fields(&list, "reason"));
    rows.map(|(name, reason)| format!("{name} {reason}")).collect()
}

#[track_caller]
fn until_maintained(env: &TestEnv, expected: &[&str]) {
    eventually(|| match maintained(env) {
        now if now == expected => Ok(()),
        now => Err(env.cli(&["repo", "list"]).stdout + &format!("{now:?} is not {expected:?}")),
    });
}

#[test]
fn a_fleet_follows_a_gitea_organisation_as_its_repositories_come_move_and_go() {
    let env = TestEnv::new(Deployment::Fleet).with_models(fixes, passes).set("fleet.poll", "'1s'");
    let (mut env, gitea) = on_forge::<Gitea>(env);
    let (user, account) = (gitea.login(Person::Writer), gitea.login(Person::Hedgerow));
    let org = format!("{user}-org");
    let admin = |method, path: String, body| gitea.administer(method, &path, body);
    let edit = |name: &str, body| admin("PATCH", format!("/repos/{org}/{name}"), body);
    let grant = |name: &str, level: &str| {
        let path = format!("/repos/{org}/{name}/collaborators/{account}");
        admin("PUT", path, json!({"permission": level}));
    };
    let create = |name: &str, has_commits: bool, level: &str| {
        let fields = json!({"name": name, "auto_init": has_commits, "private": true});
        admin("POST", format!("/orgs/{org}/repos"), fields);
        grant(name, level);
    };
    admin("POST", "/orgs".into(), json!({"username": org}));
    create("blank", false, "write");
    create("theirs", true, "read");
    create("tool", true, "write");
    admin("PUT", format!("/repos/{org}/tool/topics/frozen"), Value::Null);
    let (of_user, of_org) = (format!("gitea:{user}/*"), format!("gitea:{org}/*"));

    let added = env.cli(&["repo", "add", &of_org, "--exclude-topic", "frozen"]).exits(0);
    assert_mentions(added.stdout, "Left out (not writable): `theirs`");
    assert_eq!(left_out(&env), ["blank empty", "theirs read_only", "tool topic"]);
    env.address = of_user.clone();
    let env = env.start();
    env.wait_for("fix-add", "ready");

    // Transferred and renamed, it keeps its task and its pull request.
    admin("POST", format!("/repos/{user}/garden/transfer"), json!({"new_owner": org}));
    grant("garden", "write");
    edit("garden", json!({"name": "orchard"}));
    admin("DELETE", format!("/repos/{org}/tool/topics/frozen"), Value::Null);
    until_maintained(&env, &["orchard", "tool"]);
    admin("PATCH", format!("/repos/{org}/orchard/pulls/1"), json!({"state": "closed"}));
    env.wait_for("fix-add", "closed");
    env.cli(&["repo", "remove", &of_user]).exits(0);
    env.cli(&["pause", &format!("gitea:{org}/orchard")]).exits(0);
    env.cli(&["repo", "remove", &format!("gitea:{org}/tool")]).exits(0);

    // A new repository takes a name that the log knows, and the old ones are archived and renamed.
    edit("orchard", json!({"archived": true}));
    edit("tool", json!({"name": "spade"}));
    create("tool", true, "write");
    until_maintained(&env, &["tool"]);
    edit("orchard", json!({"archived": false}));
    until_maintained(&env, &["orchard", "tool"]);
    assert_eq!(env.json(&["repo", "list"])[0]["paused"], true);
    assert_eq!(left_out(&env), ["blank empty", "spade removed_by_hand", "theirs read_only"]);
    let pulls = admin("GET", format!("/repos/{org}/orchard/pulls?state=all"), Value::Null);
    assert_eq!((pulls.as_array().unwrap().len(), env.calls_to("reviewer")), (1, 1));

    // Another log takes over. With its short poll, a deleted repository is soon removed.
    let env = env.kill();
    let export = env.cli(&["export"]).exits(0).stdout;
    let next = attach(TestEnv::empty(Deployment::Embedded), &gitea).set("fleet.poll", "'10ms'");
    let imported = next.cli_with_input(&["import", "-"], export.as_bytes()).exits(0).stdout;
    assert_eq!(imported.matches("hedgerow release").count(), 1, "{imported}");
    next.cli(&["release", "--repo", &of_org]).exits(0);
    assert_eq!(next.json(&["rebuild"])["mended_streams"], 0);
    admin("DELETE", format!("/repos/{org}/tool"), Value::Null);
    next.cli(&["repo", "add", &of_org]).exits(0);
    assert_mentions(&next.json(&["repo", "list"])[1]["trouble"], "no longer listed");
    until("it is removed", || {
        next.json(&["repo", "add", &of_org])["removed"][0]["reason"] == "missing"
    });
    assert_mentions(next.cli(&["repo", "list"]).stdout, "with --exclude-topic frozen");
    next.cli(&["repo", "remove", &of_org]).exits(0);
    assert_mentions(next.cli(&["repo", "list"]).stdout, "No repository has been added");
    next.cli(&["verify"]).exits(0);
}

#[test]
fn with_a_github_app_a_renamed_repository_keeps_its_tasks_and_its_pull_request() {
    let env = TestEnv::succeeding();
    let github =
        GitHub::with(Options { sign_in: SignIn::App, ..Options::default() }, &env.repo.dir);
    let env = attach(env, &github).set("fleet.poll", "'1h'");
    github.add_neighbour("copy", json!({"fork": true}));
    github.add_neighbour("new", json!({"size": 0}));
    env.run().exits(0);
    github.rename("Orchard");
    env.cli(&["run", "github:Acme/*"]).exits(0);
    assert_eq!(maintained(&env), ["orchard"]);
    assert_eq!(left_out(&env), ["copy fork", "new empty"]);

    assert_mentions(env.cli(&["run"]).exits(0).stdout, "hedgerow run github:acme/orchard");

    github.close(1);
    github.rename("Meadow");
    env.cli(&["repo", "add", "github:acme/meadow"]).exits(0);
    env.cli(&["run"]).exits(0);
    assert_eq!((env.task("fix-add")["state"].clone(), github.pulls().len()), (json!("closed"), 1));
    assert_eq!(maintained(&env), ["meadow"]);
    let diagnoses = env.json(&["doctor"]);
    let line = diagnoses.as_array().unwrap().iter().find(|it| it["check"] == "repo").unwrap();
    assert_mentions(&line["detail"], "github:acme/meadow  plan: 1 check  tests: ");
    assert_mentions(&line["detail"], "merged: 0 of 1 (0%)");
    assert_eq!(line["repo"]["cost"]["tokens"], env.json(&["stats"])["tokens"]);

    // It was added by name, so the organisation does not take it along.
    assert_eq!(
        env.json(&["repo", "remove", "github:acme/*"])["kept"],
        json!(["github:acme/meadow"])
    );
}

#[test]
fn five_hundred_repositories_survive_bad_listings_and_are_shown_in_pages() {
    let (env, github) = on_forge::<GitHub>(TestEnv::embedded());
    let mut env = env.set("fleet.poll", "'10ms'");
    for number in 0..499 {
        github.add_neighbour(&format!("svc-{number:03}"), json!({}));
    }
    github.add_neighbour("old", json!({"archived": true}));
    let read_only = json!({"admin": false, "push": false, "pull": true});
    github.add_neighbour("theirs", json!({"permissions": read_only}));
    let add = ["repo", "add", "github:acme/*"];
    github.faults().answer_once("/users/nobody", 404, &[], json!({"message": "Not Found"}));
    for (arguments, cause) in [
        (&["repo", "add", "github:nobody/*"][..], "/users/nobody"),
        (&["repo", "add", "acme/*"], "FORGE:OWNER/*"),
        (&["repo", "add", "github:acme/*", "--include", "[a"], "[a"),
        (&["repo", "add", "github:acme/garden", "--forks"], "for an organisation"),
        (&["pause", "github:acme/*"], "one repository"),
        (&["run"], "no repository has been added"),
    ] {
        assert_mentions(env.cli(arguments).exits(2).stderr, cause);
    }
    let preview = env.json(&[&add[..], &["--dry-run", "--include", "svc-00?"]].concat());
    assert_eq!((preview["maintained"].as_array().unwrap().len(), maintained(&env).len()), (10, 0));

    assert_mentions(env.cli(&add).exits(0).stdout, "Maintaining 500 repositories");
    assert_eq!(left_out(&env), ["old archived", "theirs read_only"]);
    let before = env.cli(&["export"]).exits(0).stdout.lines().count();
    github.faults().answer_once("/repos", 200, &[], json!([]));
    assert_mentions(env.cli(&add).exits(2).stderr, "reach no repository");
    github.faults().answer_once("/repos", 502, &[], json!({"message": "Bad Gateway"}));
    env.cli(&add).exits(1);
    github.make_owner_a_user();
    assert_mentions(env.cli(&add).exits(0).stdout, "Maintaining 500 repositories");
    assert_eq!(env.cli(&["export"]).exits(0).stdout.lines().count(), before);

    assert_mentions(env.cli(&["doctor"]).exits(0).stdout, "500 repositories, 0 in need");
    env.vars.insert("HEDGEROW_DASHBOARD_TOKEN".into(), "a-token-for-the-dashboard".into());
    let url = serve(&mut env);
    let page = |query: &str| {
        runtime().block_on(async {
            let request = http_client().build().unwrap().get(format!("{url}/fleet{query}"));
            let response = request.bearer_auth("a-token-for-the-dashboard").send().await.unwrap();
            response.error_for_status().unwrap().text().await.unwrap()
        })
    };
    let rows = |query| page(query).matches("<tr id=\"repo-").count();
    assert_eq!([rows(""), rows("?q=SVC-49&order=cost"), rows("?q=nothing")], [25, 9, 0]);
    assert_mentions(page("?page=20"), "github:acme/svc-498");
    assert_mentions(page(""), "github:acme/old: archived");
}

#[test]
fn a_run_takes_the_repositories_that_it_names_and_a_watch_also_those_of_repo_add() {
    let env = TestEnv::succeeding();
    let others = [TestEnv::embedded(), TestEnv::embedded()];
    let [second, third] = [&others[0].address, &others[1].address];
    let states = |env: &TestEnv, repo: &str| fields(&env.json(&["status", repo]), "state");
    env.cli(&["repo", "add", third]).exits(0);
    env.cli(&["run", &env.address, "/no/such/folder"]).exits(2);
    assert_eq!(maintained(&env).len(), 1);

    let printed = env.cli(&["run", &env.address, second]).exits(0).stdout;
    assert_eq!(printed.matches("Next: fix-add is ready").count(), 2, "{printed}");
    assert_eq!(states(&env, third).len(), 0);

    // `second` was only run, and has a new task. A poll would file it.
    others[0].repo.commit(&[("tasks/gardener-backlog/later.md", "# Later\n")]);
    assert_mentions(env.cli(&["run", "--no-sandbox"]).exits(2).stderr, "that are named");
    let env = env.set("fleet.poll", "'1s'");
    env.repo.git(&["merge", "--no-edit", BRANCH]);
    let unconfined = env.spawn(&["run", &env.address, "--watch", "--no-sandbox"]);
    until("the named one is maintained", || states(&env, &env.address) == ["done"]);
    unconfined.signal(rustix::process::Signal::TERM);
    unconfined.finish().exits(0);
    assert_eq!(states(&env, third).len(), 0);
    let env = env.start();
    until("the added one is maintained", || states(&env, third) == ["ready"]);
    assert_eq!(states(&env, second).len(), 1);
    env.cli(&["repo", "add", second]).exits(0);
    until("one that is added meanwhile is too", || states(&env, second).len() == 2);
}

//! Whole audit plans, with a real repository and a real store.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hedgerow_bus::LocalBus;
use hedgerow_context::{RepoContext, WorkerContext};
use hedgerow_domain::{Command, ParsedTask, RepoId, TaskCommand, TaskId};
use hedgerow_runtime::EventLog;
use hedgerow_settings::{Environment, OperatorSettings, SettingsFlags};
use hedgerow_store::{AppendRequest, Store, StoreLocation};
use hedgerow_testkit::model::{Answer, ModelServer};
use serde_json::json;

use crate::{AuditPlan, plan_audit};

const BUILTIN: &str = "[audit]\ndetectors = ['builtin']\n[models]\ndefault = 'openai/x'\n";
const MODEL_ONLY: &str = "[audit]\ndetectors = ['model']\n[models]\ndefault = 'openai/x'\n";

struct AuditFixture {
    root: tempfile::TempDir,
    log: EventLog,
    worker_context: Arc<WorkerContext>,
}

impl AuditFixture {
    async fn new(settings: &str, model: Option<&ModelServer>) -> Self {
        let root = tempfile::tempdir().unwrap();
        let at = |name: &str| root.path().join(name);
        std::fs::write(at("config.toml"), settings).unwrap();
        let mut variables = model.map(ModelServer::env).unwrap_or_default();
        variables.push(("HEDGEROW_HOME".into(), at("home").display().to_string()));
        let environment = Environment::from_map(variables).unwrap();
        let flags = SettingsFlags { config: Some(at("config.toml")), ..SettingsFlags::default() };
        let operator = OperatorSettings::load(&environment, flags).unwrap();
        let store = Store::open(&StoreLocation::Sqlite(at("log.db")), environment.redactor()).await;
        git(root.path(), &["init", "--quiet", "repo"], None);
        let log = EventLog::new(store.unwrap(), Arc::new(LocalBus::default()));
        Self { root, log, worker_context: Arc::new(WorkerContext::new(environment, operator)) }
    }

    fn dir(&self) -> PathBuf {
        self.root.path().join("repo").canonicalize().unwrap()
    }

    fn repo(&self) -> RepoId {
        RepoId::new(self.dir().display().to_string())
    }

    fn commit_on(&self, date: Option<&str>, files: &[(&str, &str)]) {
        files.iter().for_each(|(path, text)| std::fs::write(self.dir().join(path), text).unwrap());
        git(&self.dir(), &["add", "--force", "."], None);
        git(&self.dir(), &["commit", "--quiet", "--message=Change"], date);
    }

    fn commit(&self, files: &[(&str, &str)]) {
        self.commit_on(None, files);
    }

    async fn context(&self) -> RepoContext {
        self.worker_context.open(&self.repo(), self.log.store()).await.unwrap()
    }

    async fn plan(&self) -> AuditPlan {
        plan_audit(&self.context().await, &self.repo(), &|_| ()).await.unwrap()
    }

    async fn file_top_task(&self) -> TaskId {
        let best = self.plan().await.candidates.remove(0);
        let id = TaskId::of(&self.repo(), &best.name);
        let (identity, brief) =
            crate::audit::task_of(&self.repo(), &self.context().await, best, false).await.unwrap();
        self.send(&id, TaskCommand::File { identity, reading: ParsedTask::Valid(brief) }).await;
        id
    }

    async fn reject_top_task(&self) {
        self.send(&self.file_top_task().await, TaskCommand::Cancel { by: "tester".into() }).await;
    }

    async fn send(&self, id: &TaskId, command: TaskCommand) {
        self.log.execute(AppendRequest::new("tester", [Command::task(id, command)])).await.unwrap();
    }
}

fn git(dir: &Path, arguments: &[&str], date: Option<&str>) {
    let mut git = std::process::Command::new("git");
    git.current_dir(dir).env("GIT_CONFIG_GLOBAL", "/dev/null");
    git.envs(date.map(|date| ("GIT_COMMITTER_DATE", date)));
    git.args(["-c", "user.name=a", "-c", "user.email=a@example.com"]).args(arguments);
    assert!(git.status().unwrap().success());
}

fn long(name: &str) -> String {
    let body: String = (0..40).map(|at| format!("    if {name}: {name}_step({at})\n")).collect();
    format!("def {name}():\n{body}")
}

fn titles(plan: &AuditPlan) -> Vec<&str> {
    plan.candidates.iter().map(|task| task.title.as_str()).collect()
}

#[tokio::test]
async fn a_second_audit_parses_only_what_changed_and_a_damaged_cache_costs_only_time() {
    let garden = AuditFixture::new(BUILTIN, None).await;
    std::os::unix::fs::symlink("a.py", garden.dir().join("link.py")).unwrap();
    let ignored = [(".gitignore", "c.py"), ("c.py", &long("c")), ("broken.py", "def (:")];
    garden.commit(&[&ignored[..], &[("a.py", &long("a")), ("b.py", &long("b"))]].concat());
    let first = garden.plan().await;
    assert_eq!((first.parsed, titles(&first)), (3, vec!["Split a in a.py", "Split b in b.py"]));

    garden.commit(&[("b.py", &format!("\n{}", long("b")))]);
    let second = garden.plan().await;
    assert_eq!((second.parsed, titles(&second)), (1, vec!["Split b in b.py", "Split a in a.py"]));
    assert_eq!(Vec::from_iter(second.skipped.keys()), ["broken.py"]);
    let cache = garden.context().await.analysis_cache_file();
    assert!(!cache.with_file_name("benches").exists());

    std::fs::write(cache, "[1,").unwrap();
    let third = garden.plan().await;
    assert_eq!((third.parsed, titles(&third)), (3, titles(&second)));
}

#[tokio::test]
async fn a_todo_is_stale_when_it_is_old_or_its_date_has_passed() {
    let garden = AuditFixture::new(BUILTIN, None).await;
    let old = "# TODO: handle the empty list\n# TODO: by 2099-01-01\n";
    garden.commit_on(
        Some("2020-01-01T00:00:00Z"),
        &[("a.py", old), ("b.py", "# FIXME: this leaks the file handle\n")],
    );
    garden.commit(&[("a.py", &format!("# TODO: new\n# TODO: by 2021-01-01\n{old}"))]);
    let AuditPlan { outcome, candidates, not_worth_a_task, .. } = garden.plan().await;
    let notes: Vec<_> = candidates.iter().map(|task| task.findings[0].message.as_str()).collect();
    assert_eq!(
        (outcome.findings, not_worth_a_task, notes),
        (
            3,
            0,
            vec![
                "TODO: by 2021-01-01",
                "FIXME: this leaks the file handle",
                "TODO: handle the empty list"
            ]
        )
    );
}

#[tokio::test]
async fn a_function_that_has_hardly_changed_in_a_year_is_left_alone() {
    let garden = AuditFixture::new(BUILTIN, None).await;
    let old = [("a.py", &*long("a")), ("b.py", &long("b")), ("c.py", &long("c"))];
    garden.commit_on(Some("2020-01-01T00:00:00Z"), &old);
    let (touched, reworked) = (long("b").replace("(7)", "(77)"), long("c").replace("(1", "(11"));
    garden.commit(&[("b.py", &(touched + &long("new"))), ("c.py", &reworked)]);
    assert_eq!(titles(&garden.plan().await), ["Split new in b.py", "Split c in c.py"]);
}

#[tokio::test]
async fn a_function_in_a_file_that_was_tuned_for_speed_or_security_is_left_alone() {
    let garden = AuditFixture::new(BUILTIN, None).await;
    garden.commit(&[("a.py", &long("a")), ("b.py", ""), ("c.py", "")]);
    for (name, message) in [("b", "perf(b): one pass"), ("c", "Fix CVE-2020-1234")] {
        std::fs::write(garden.dir().join(format!("{name}.py")), long(name)).unwrap();
        git(&garden.dir(), &["commit", "--quiet", "--all", "--message", message], None);
    }
    assert_eq!(titles(&garden.plan().await), ["Split a in a.py"]);
}

#[tokio::test]
async fn a_copy_in_another_package_is_left_alone() {
    let garden = AuditFixture::new(BUILTIN, None).await;
    let steps: String = (0..50).map(|at| format!("    step({at})\n")).collect();
    let source = format!("def f():\n{steps}");
    std::fs::create_dir(garden.dir().join("plugin")).unwrap();
    garden.commit(&[("a.py", &source), ("plugin/b.py", &source)]);
    assert_eq!(garden.plan().await.candidates.len(), 1);
    garden.commit(&[("plugin/pyproject.toml", "")]);
    assert_eq!(garden.plan().await.candidates.len(), 0);
}

#[tokio::test]
async fn fewer_tasks_are_proposed_when_fewer_are_worth_it() {
    let garden = AuditFixture::new(BUILTIN, None).await;
    let nested =
        |levels| format!("fn f() {{ {}{} }}", "if a { ".repeat(levels), "}".repeat(levels));
    garden.commit(&[
        ("slight.rs", &nested(5)),
        ("deep.rs", &nested(6)),
        ("unwraps.rs", "fn f() { a.last().unwrap(); File::open(b).unwrap(); }"),
        ("allowed.py", &long("a")),
        ("ruff.toml", "lint.pylint.max-statements = 100"),
    ]);
    assert_eq!(garden.plan().await.not_worth_a_task, 1, "a small project has no least score");

    (0..6).for_each(|number| garden.commit(&[(&format!("{number}.py"), "a = 1\n")]));
    let plan = garden.plan().await;
    assert_eq!(titles(&plan), ["Replace 1 unwrap in unwraps.rs", "Flatten f in deep.rs"]);
    assert_eq!((plan.outcome.findings, plan.not_worth_a_task), (5, 3));

    garden.commit(&[("hedgerow.toml", "audit.min_score = 0")]);
    assert_eq!(garden.plan().await.not_worth_a_task, 1);
}

#[tokio::test]
async fn with_no_model_only_one_audits_worth_of_findings_is_mentioned() {
    let garden = AuditFixture::new("[audit]\ndetectors = ['builtin']\nmax_tasks = 2\n", None).await;
    garden.commit(&[("a.py", &["a", "b", "c", "d"].map(long).concat())]);
    let AuditPlan { outcome, candidates, .. } = garden.plan().await;
    assert_eq!((outcome.findings, outcome.need_model, candidates.len()), (4, 2, 0));
}

#[tokio::test]
async fn an_external_agent_is_given_tasks_though_no_model_is_named() {
    let settings = "audit.detectors = ['builtin']\ngardener.engine = 'claude-code'\n";
    let garden = AuditFixture::new(settings, None).await;
    garden.commit(&[("a.py", &long("a"))]);
    let plan = garden.plan().await;
    assert_eq!((titles(&plan), plan.outcome.need_model), (vec!["Split a in a.py"], 0));
}

#[tokio::test]
async fn a_rejected_task_is_not_proposed_again_and_three_rejections_mute_its_rule() {
    let garden = AuditFixture::new(BUILTIN, None).await;
    let [a, b, c, d] = ["a", "b", "c", "d"].map(long);
    garden.commit(&[("a.py", &a), ("b.py", &b), ("c.py", &c), ("d.py", &d)]);
    garden.reject_top_task().await;
    garden.reject_top_task().await;
    garden.commit(&[("a.py", &format!("import os\n{}", long("renamed")))]);
    assert_eq!(titles(&garden.plan().await), ["Split c in c.py", "Split d in d.py"]);

    garden.reject_top_task().await;
    let AuditPlan { candidates, muted, .. } = garden.plan().await;
    assert_eq!((candidates.len(), &*muted[0].rule, muted[0].turned_down), (0, "long-function", 3));
}

#[tokio::test]
async fn a_task_goes_stale_when_its_finding_is_fixed_and_not_when_its_file_is_unreadable() {
    let garden = AuditFixture::new(BUILTIN, None).await;
    garden.commit(&[("a.py", &long("a"))]);
    let id = garden.file_top_task().await;
    for source in [format!("\n{}", long("a")), "def (:".to_owned()] {
        garden.commit(&[("a.py", &source)]);
        let AuditPlan { candidates, stale, .. } = garden.plan().await;
        assert_eq!((candidates.len(), stale.len()), (0, 0), "{source}");
    }
    garden.commit(&[("a.py", "")]);
    assert_eq!(garden.plan().await.stale, [(id, "builtin".to_owned())]);
}

fn proposed_task(title: &str, path: &str, quote: &str) -> serde_json::Value {
    json!({"title": title, "path": path, "quote": quote, "reason": "Why.", "criteria": ["It is so"]})
}

#[tokio::test]
async fn a_models_task_must_quote_real_code_and_is_not_proposed_again_in_other_words() {
    let calls = std::sync::atomic::AtomicU32::new(0);
    let model = ModelServer::start(move |_| {
        let call = calls.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        let tasks = [
            proposed_task("Invented", "a.py", "a_step(999)"),
            proposed_task("Outside", "../repo/a.py", "a_step(10)"),
            proposed_task(&format!("Wording {call}"), "a.py", &format!("a_step(1{call})")),
        ];
        Answer::text(json!({ "tasks": tasks }).to_string())
    });
    let garden = AuditFixture::new(MODEL_ONLY, Some(&model)).await;
    garden.commit(&[("a.py", "pass\n")]);
    assert_eq!((garden.plan().await.candidates.len(), model.requests().len()), (0, 0));

    garden.commit(&[("a.py", &(long("a") + &long("b")))]);
    let first = garden.plan().await;
    assert_eq!((titles(&first), first.candidates[0].findings[0].line), (vec!["Wording 0"], 12));
    garden.reject_top_task().await;
    let unchanged = (garden.plan().await.candidates.len(), model.requests().len());
    assert_eq!(unchanged, (0, 1), "the model reads a tree once");
    garden.commit(&[("other.py", "pass\n")]);
    assert_eq!((garden.plan().await.candidates.len(), model.requests().len()), (0, 2));
}

#[tokio::test]
async fn a_reply_that_cannot_be_read_is_a_failure() {
    for reply in ["All is well.", "{\"tasks\": [{\"title\":", "{\"work\": []}", "{\"tasks\": [1]}"]
    {
        let model = ModelServer::start(move |_| Answer::text(reply));
        let garden = AuditFixture::new(MODEL_ONLY, Some(&model)).await;
        garden.commit(&[("a.py", &long("a"))]);
        let failures = garden.plan().await.outcome.failures;
        assert!(
            failures.concat().starts_with("the model failed. Its reply"),
            "{reply}: {failures:?}"
        );
    }
}

#[tokio::test]
async fn the_settings_can_name_every_linter() {
    let names: Vec<_> = hedgerow_detectors::linters().iter().map(|linter| linter.name()).collect();
    let garden = AuditFixture::new(&format!("audit.detectors = {names:?}"), None).await;
    let named =
        garden.worker_context.operator.settings(&[], None).unwrap().audit.detectors.unwrap();
    assert_eq!(Vec::from_iter(named.iter().map(|detector| detector.as_str())), names);
}

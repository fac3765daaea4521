//! Every key, with its type, default, range and documentation.
//!
//! To add a key:
//!
//! 1. Add it to its table below, with a doc comment written for the manual.
//! 2. Mark it `by Repository`, and its table too, only if it neither widens what commands can reach
//!    nor lets a task exceed its budget. Only the operator may set an unmarked key.
//! 3. Run this crate's tests with `HEDGEROW_UPDATE_DOCS=1` to regenerate the reference.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use hedgerow_formats::{HostPattern, Schedule};

use crate::names::{ModelName, check_variable_names, check_visible_variables};
use crate::table::table;
use crate::value::keywords;
use crate::{Prices, ProtectedPaths, TitleTemplate, Usd};

/// The settings file at the root of a repository.
pub const REPO_FILE: &str = "hedgerow.toml";

const SHORTEST: Duration = Duration::from_millis(10);
const DAY: Duration = Duration::from_hours(24);
const REPLY_TOKENS: RangeInclusive<Option<u32>> = Some(256)..=Some(1_000_000);

table! {
    /// The settings in force for one repository, with every layer applied.
    Settings {
        /// Commands that install dependencies. They replace the detected ones. Unset: they are
        /// [detected](../guides/build-and-checks.md#how-the-plan-is-detected).
        setup: Option<Vec<String>> = None, by Repository;
        /// Commands to run before each commit, in addition to the detected formatters.
        format: Vec<String> = Vec::new(), by Repository;
        /// Commands to keep running inside the sandbox during the checks, such as a test database.
        services: Vec<String> = Vec::new(), by Repository;
        /// Commands that must pass. They replace the detected ones. Unset: they are detected.
        checks: Option<Vec<String>> = None, by Repository;
        /// More [paths that the gardener may not change](#protected-paths).
        protected: ProtectedPaths = ProtectedPaths::default(), by Repository;
        /// What the auditor looks for, and when.
        audit: AuditSettings = AuditSettings::default(), by Repository;
        /// The titles, labels and cleanup of pull requests.
        pull_request: PullRequestSettings = PullRequestSettings::default(), by Repository;
        /// How [issues](../guides/issues.md) become tasks.
        issues: IssueSettings = IssueSettings::default();
        /// What hedgerow may do about the forge's CI.
        ci: CiSettings = CiSettings::default();
        /// Limits on the work for one task, and on open pull requests.
        limits: LimitSettings = LimitSettings::default(), by Repository;
        /// The review of each action that an agent proposes.
        action_review: ActionReviewSettings = ActionReviewSettings::default();
        /// The agent that makes changes. By default it is the built-in agent.
        gardener: EngineSettings = EngineSettings::default();
        /// The agent that reviews changes. By default it has the gardener's engine and command.
        reviewer: EngineSettings = EngineSettings::default();
        /// Each model's price, in dollars per million tokens. Well-known models have
        /// [one already](../guides/models.md#prices). For example:
        /// `"anthropic/NAME" = { input = 3, output = 15, cache_read = 0.3, cache_write = 3.75 }`.
        prices: Prices = Prices::default();
        /// The author and signature of commits.
        git: GitSettings = GitSettings::default();
        /// The model for each role: `anthropic/NAME`, `openai-responses/NAME`, or `openai/NAME` for
        /// any compatible server. With no model, only the linters' own fixes are made.
        models: ModelSettings = ModelSettings::default();
        /// How hard each role's model [thinks](../guides/models.md#effort-and-reply-size).
        effort: EffortSettings = EffortSettings::default();
        /// The most tokens in one reply from each role's model, thinking included.
        reply_tokens: ReplyTokenSettings = ReplyTokenSettings::default();
        /// Limits on what model calls may cost.
        budget: BudgetSettings = BudgetSettings::default();
        /// The workers' timers, and the resources that they need.
        fleet: FleetSettings = FleetSettings::default();
        /// What a repository's commands can read, reach and use.
        sandbox: SandboxSettings = SandboxSettings::default();
    }

    /// The `[audit]` table.
    AuditSettings {
        /// The detectors to run. An empty list turns audits off. Unset: they are detected.
        detectors: Option<Vec<DetectorName>> = None, by Repository;
        /// Detectors that do not run unless `detectors` names them, such as `["typos"]`.
        skip: Vec<DetectorName> = Vec::new(), by Repository;
        /// Commands that print SARIF, for the `sarif` detector.
        sarif: Vec<String> = Vec::new(), by Repository;
        /// When audits run: five cron fields in UTC, or a name such as `@daily`. Unset: daily
        /// at 05:00. Among several repositories, only five fields are
        /// [exact](../concepts/audit.md#approval-and-schedule).
        schedule: Option<Schedule> = None, by Repository;
        /// The most tasks that one audit proposes.
        max_tasks: u32 = 5, within 0..=1000, by Repository;
        /// The lowest [score](../concepts/audit.md#ranking) at which a finding of the `builtin`
        /// detector starts a task. Unset: 20, or 0 in a project of fewer than ten source files.
        min_score: Option<u32> = None, by Repository;
        /// With `"pull-request"`, an audit proposes its tasks in a pull request, and work starts
        /// when that is merged.
        approval: ApprovalMode = ApprovalMode::None, by Repository;
    }

    /// The `[pull_request]` table.
    PullRequestSettings {
        /// The title. `{title}` is the change's title, and `{name}` the task's name. With the
        /// default, it follows the [repository's style](../guides/pull-requests.md#commits). Write a
        /// brace as `{{` or `}}`.
        title: TitleTemplate = TitleTemplate::default(), by Repository;
        /// The message of each commit, including cleanup's. It has the same placeholders. Trailers
        /// at its end are kept as trailers.
        commit_message: TitleTemplate = TitleTemplate::default(), by Repository;
        /// Labels to add to each pull request.
        labels: Vec<String> = Vec::new(), by Repository;
        /// When the task file moves to the done folder. With `"in-pr"`, it moves in the task's own
        /// pull request. An audit's task has a file only with `audit.approval`.
        cleanup: CleanupMode = CleanupMode::AfterMerge, by Repository;
        /// The names of CI checks that hedgerow never tries to repair.
        ignore_ci: Vec<String> = Vec::new(), by Repository;
        /// The accounts of the upgrade bots whose failing pull requests hedgerow repairs, without
        /// `[bot]`. Each must be an app, or have write access.
        upgrade_bots: Vec<String> = ["dependabot", "pre-commit-ci", "renovate", "renovate-bot"].map(String::from).to_vec(), by Repository;
        /// Whether each commit gets a `Signed-off-by` line.
        sign_off: bool = false, by Repository;
        /// Whether a ready pull request asks its code owners, or whoever filed the task, for review.
        request_reviews: bool = true;
    }

    /// The `[issues]` table.
    IssueSettings {
        /// The label with which a person with write access turns an issue into a task.
        label: String = "hedgerow".to_owned();
        /// Whether hedgerow keeps one issue open in the repository, which lists what needs a person,
        /// what is queued and what was spent.
        standing: bool = false;
    }

    /// The `[ci]` table.
    CiSettings {
        /// Whether a failed job is run once more before the gardener is asked to repair it.
        rerun: bool = true;
        /// Whether a task with the line `Allow: editing CI` may change workflows. A workflow can
        /// read the repository's secrets, and runs before anyone has reviewed it.
        allow_editing: bool = false;
    }

    /// The `[limits]` table.
    LimitSettings {
        /// Revisions after a failed review, per task.
        retries: u32 = 3, within 0..=100, by Repository;
        /// Attempts to fix failing checks, per step or revision.
        debug_attempts: u32 = 3, within 0..=100, by Repository;
        /// Model turns, per step or revision.
        turns: u32 = 200, within 1..=10_000, by Repository;
        /// Repairs of failing CI, per task.
        ci_repairs: u32 = 2, within 0..=100, by Repository;
        /// Repairs of conflicts with the default branch, per task.
        conflict_repairs: u32 = 2, within 0..=100, by Repository;
        /// Revisions that people ask for, per task.
        change_requests: u32 = 5, within 0..=100, by Repository;
        /// Lines added and removed, per pull request.
        changed_lines: u32 = 2000, within 1..=10_000_000, by Repository;
        /// Pull requests open at once, per repository.
        open_prs: u32 = 5, within 1..=10_000, by Repository;
        /// The time limit for one command.
        command_timeout: Duration = Duration::from_mins(10), within SHORTEST..=DAY, by Repository;
        /// How long the [evidence](../concepts/evidence.md) may spend on undoing a change's hunks.
        undo_time: Duration = Duration::from_mins(2), within SHORTEST..=DAY, by Repository;
        /// The time limit for one review, with its evidence.
        review_timeout: Duration = Duration::from_mins(60), within SHORTEST..=DAY, by Repository;
        /// The time limit for one step or revision.
        work_timeout: Duration = Duration::from_hours(2), within SHORTEST..=DAY, by Repository;
    }

    /// The `[action_review]` table.
    ActionReviewSettings {
        /// Whether a model reviews each action, in addition to the rules, which are always on.
        enabled: bool = false;
        /// How strict the [review](../concepts/action-review.md) is.
        strictness: Strictness = Strictness::Moderate;
    }

    /// The `[gardener]` or `[reviewer]` table. [`Settings::engine`] applies their defaults.
    EngineSettings {
        /// The built-in agent (`"agent"`), or an [external agent](../guides/models.md).
        engine: Option<EngineName> = None;
        /// The path of the engine's program if it is not on PATH, or the shell line of the
        /// `"command"` engine.
        command: Option<String> = None;
    }

    /// One model's entry in `[prices]`, in dollars per million tokens.
    Price {
        /// The price of input tokens.
        input: Usd = Usd::default();
        /// The price of output tokens.
        output: Usd = Usd::default();
        /// The price of tokens read from the provider's cache. Unset: the same as `input`.
        cache_read: Option<Usd> = None;
        /// The price of tokens written to the provider's cache. Unset: the same as `input`.
        cache_write: Option<Usd> = None;
    }

    /// The `[git]` table.
    GitSettings {
        /// The name on commits. Unset: that of the account that pushes, or on plain git your own.
        name: Option<String> = None;
        /// The email address on commits. Unset: that of the account that pushes, or on plain git
        /// your own.
        email: Option<String> = None;
        /// The key that signs commits.
        signing_key_file: Option<PathBuf> = None;
    }

    /// The `[models]` table. [`Self::for_role`] applies its fallbacks.
    ModelSettings {
        /// The model for every role that has none of its own.
        default: Option<ModelName> = None;
        /// The model for audits. Unset: `models.default`.
        auditor: Option<ModelName> = None;
        /// The model that reviews actions. Unset: `models.default`.
        action_review: Option<ModelName> = None;
        /// The model that splits large tasks into steps, and
        /// [proposes a build plan](../guides/build-and-checks.md#a-plan-from-a-model). Unset: the
        /// gardener's model.
        planner: Option<ModelName> = None;
        /// The model that makes changes. Unset: `models.default`.
        gardener: Option<ModelName> = None;
        /// The model that reviews changes. Unset: `models.default`.
        reviewer: Option<ModelName> = None;
    }

    /// The `[effort]` table.
    EffortSettings {
        /// The effort for every role that has none of its own. Unset: the provider's default.
        default: Option<Effort> = None;
        /// The effort for audits. Unset: `effort.default`.
        auditor: Option<Effort> = None;
        /// The effort for the review of actions. Unset: `effort.default`.
        action_review: Option<Effort> = None;
        /// The effort for plans. Unset: the gardener's.
        planner: Option<Effort> = None;
        /// The effort for changes. Unset: `effort.default`.
        gardener: Option<Effort> = None;
        /// The effort for reviews. Unset: `effort.default`.
        reviewer: Option<Effort> = None;
    }

    /// The `[reply_tokens]` table.
    ReplyTokenSettings {
        /// The size for every role that has none of its own. Unset: 64,000, or less if the model
        /// allows only less.
        default: Option<u32> = None, within REPLY_TOKENS;
        /// The size for audits. Unset: `reply_tokens.default`.
        auditor: Option<u32> = None, within REPLY_TOKENS;
        /// The size for the review of actions. Unset: `reply_tokens.default`.
        action_review: Option<u32> = None, within REPLY_TOKENS;
        /// The size for plans. Unset: the gardener's.
        planner: Option<u32> = None, within REPLY_TOKENS;
        /// The size for changes. Unset: `reply_tokens.default`.
        gardener: Option<u32> = None, within REPLY_TOKENS;
        /// The size for reviews. Unset: `reply_tokens.default`.
        reviewer: Option<u32> = None, within REPLY_TOKENS;
    }

    /// The `[budget]` table.
    BudgetSettings {
        /// The tokens that one task may use. Cached tokens are
        /// [weighed by their price](../guides/models.md#budgets).
        task_tokens: u64 = 5_000_000, within 1..=1_000_000_000_000;
        /// The tokens that the whole fleet may use in one UTC day.
        day_tokens: u64 = 20_000_000, within 1..=1_000_000_000_000;
        /// The dollars that one task may spend. Every model in use then needs a price.
        task_usd: Option<Usd> = None;
        /// The dollars that the whole fleet may spend in one UTC day. Every model in use then needs
        /// a price.
        day_usd: Option<Usd> = None;
    }

    /// The `[fleet]` table.
    FleetSettings {
        /// How often each repository is polled.
        poll: Duration = Duration::from_secs(60), within SHORTEST..=DAY;
        /// How long a worker keeps its job after its last heartbeat.
        lease: Duration = Duration::from_secs(30), within Duration::from_millis(100)..=Duration::from_hours(1);
        /// How long `hedgerow run` waits for an outage to end before it exits.
        outage_wait: Duration = Duration::from_mins(10), within Duration::ZERO..=DAY;
        /// A worker with less free disk space than this
        /// [claims no job](../concepts/failures.md#low-disk-space-or-memory).
        min_free_disk: ByteSize = ByteSize::mib(512);
        /// A worker with less available memory than this claims no job.
        min_free_memory: ByteSize = ByteSize::mib(256);
        /// The disk space that all the [caches](../guides/operations.md#disk-space) in one
        /// `HEDGEROW_HOME` may use. Unset: as much as remains free on their disk, up to 50 GiB.
        max_cache: Option<ByteSize> = None;
    }

    /// The `[sandbox]` table.
    SandboxSettings {
        /// Whether commands run in the [sandbox](../concepts/security.md).
        enabled: bool = true;
        /// `"private"` gives commands their own loopback interface, or no IP networking where that
        /// is not possible. `"shared"` gives them the machine's network.
        network: NetworkMode = NetworkMode::Private;
        /// Folders that commands may read, in addition to the system's and the toolchains on PATH.
        read: Vec<PathBuf> = Vec::new();
        /// The names of more environment variables that commands may see. hedgerow's own secrets
        /// are refused.
        env: Vec<String> = Vec::new(), checked check_visible_variables;
        /// The names of variables that only the
        /// [default branch's `setup`](../guides/network.md#pass-a-secret-to-setup)
        /// may see. Their values are redacted.
        setup_secrets: Vec<String> = Vec::new(), checked check_variable_names;
        /// More [hosts that setup may reach](../guides/network.md#allowed-hosts), such as
        /// `"files.example.com"`, `"*.example.com"` or `"mirror:8080"`.
        allow_hosts: Vec<HostPattern> = Vec::new();
        /// The memory that one job's commands may use together. Unset: a
        /// [limit](../concepts/security.md#resource-limits) that depends on the machine.
        memory: Option<ByteSize> = None;
        /// The disk space that one job's files may use. Unset: a limit that depends on the machine.
        disk: Option<ByteSize> = None;
    }
}

keywords! {
    /// A detector that `audit.detectors` can name.
    DetectorName {
        Clippy = "clippy", Ruff = "ruff", Builtin = "builtin", Sarif = "sarif", Model = "model",
        Upgrades = "upgrades", Workarounds = "workarounds", Typos = "typos",
        Flaky = "flaky", Bugs = "bugs"
    }
    /// The agent that does a role's work: the built-in one, or an external one.
    EngineName { Agent = "agent", ClaudeCode = "claude-code", Codex = "codex", Command = "command" }
    /// How hard a model thinks. Each model supports only some of these.
    Effort { None = "none", Minimal = "minimal", Low = "low", Medium = "medium", High = "high", ExtraHigh = "xhigh", Max = "max" }
    /// Which network sandboxed commands get.
    NetworkMode { Private = "private", Shared = "shared" }
    /// How strict action review is.
    Strictness { Lenient = "lenient", Moderate = "moderate", Strict = "strict" }
    /// What an audit's task needs before work on it starts.
    ApprovalMode { None = "none", PullRequest = "pull-request" }
    /// When a finished task's file moves to the done folder.
    CleanupMode { AfterMerge = "after-merge", InPr = "in-pr" }
}

/// A use of a model that can have its own entry in `[models]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ModelRole {
    Auditor,
    ActionReview,
    Planner,
    Gardener,
    Reviewer,
}

impl Settings {
    /// The role's engine and its command. The reviewer uses the gardener's unless it has its own.
    pub fn engine(&self, role: ModelRole) -> (EngineName, Option<&str>) {
        let (own, followed) = match role {
            ModelRole::Reviewer => (&self.reviewer, &self.gardener),
            _ => (&self.gardener, &self.gardener),
        };
        let engine = own.engine.or(followed.engine).unwrap_or(EngineName::Agent);
        let inherited = followed.command.as_deref().filter(|_| followed.engine == Some(engine));
        (engine, own.command.as_deref().or(inherited))
    }

    /// Whether the role can call a model. An external agent has one of its own.
    pub fn has_engine(&self, role: ModelRole) -> bool {
        self.models.for_role(role).is_some() || self.engine(role).0 != EngineName::Agent
    }

    /// Whether the gardener may not change this path, which is relative to the repository.
    pub fn is_protected(&self, path: &Path) -> bool {
        self.protected.covers(path)
    }
}

/// Gives tables that have one key for each role the same fallbacks as `[models]`.
macro_rules! by_role {
    ($($table:ident: $value:ty),*) => {$(
        impl $table {
            /// The role's value, and the name of the key that sets it.
            pub fn for_role(&self, role: ModelRole) -> Option<($value, &'static str)> {
                let gardener = self.gardener.zip(Some("gardener"));
                let own = match role {
                    ModelRole::Auditor => self.auditor.zip(Some("auditor")),
                    ModelRole::ActionReview => self.action_review.zip(Some("action_review")),
                    ModelRole::Planner => self.planner.zip(Some("planner")).or(gardener),
                    ModelRole::Gardener => gardener,
                    ModelRole::Reviewer => self.reviewer.zip(Some("reviewer")),
                };
                own.or(self.default.zip(Some("default")))
            }
        }
    )*};
}
by_role!(EffortSettings: Effort, ReplyTokenSettings: u32);

impl ModelSettings {
    /// Every model that is named, as `PROVIDER/NAME`.
    pub fn named(&self) -> impl Iterator<Item = &str> {
        let Self { default, auditor, action_review, planner, gardener, reviewer } = self;
        let all = [default, auditor, action_review, planner, gardener, reviewer];
        all.into_iter().flatten().map(ModelName::as_str)
    }

    /// The model as `PROVIDER/NAME`, or `None` if the role has no model.
    pub fn for_role(&self, role: ModelRole) -> Option<&str> {
        let own = match role {
            ModelRole::Auditor => self.auditor.as_ref(),
            ModelRole::ActionReview => self.action_review.as_ref(),
            ModelRole::Planner => self.planner.as_ref().or(self.gardener.as_ref()),
            ModelRole::Gardener => self.gardener.as_ref(),
            ModelRole::Reviewer => self.reviewer.as_ref(),
        };
        own.or(self.default.as_ref()).map(ModelName::as_str)
    }
}

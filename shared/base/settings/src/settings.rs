//! Every key, with its type, its default and its range. A new key is one line here.
//!
//! A key is the operator's unless it is marked `by Repository`, as its table must be too. Mark only
//! one that neither widens what commands can reach nor lets a task spend past its budget.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use hedgerow_formats::HostPattern;

use crate::names::{ModelName, are_variables, are_visible_variables};
use crate::table::table;
use crate::value::words;
use crate::{Prices, ProtectedPaths, Schedule, TitleTemplate, Usd};

/// The settings file at the root of a repository.
pub const REPO_FILE: &str = "hedgerow.toml";

const BRIEFEST: Duration = Duration::from_millis(10);
const DAY: Duration = Duration::from_hours(24);

table! {
    /// The settings in force for one repository, with every layer applied.
    Settings {
        /// `None`: detect them.
        setup: Option<Vec<String>> = None, by Repository;
        format: Vec<String> = Vec::new(), by Repository;
        services: Vec<String> = Vec::new(), by Repository;
        /// `None`: detect them.
        checks: Option<Vec<String>> = None, by Repository;
        protected: ProtectedPaths = ProtectedPaths::default(), by Repository;
        audit: AuditSettings = AuditSettings::default(), by Repository;
        pull_request: PullRequestSettings = PullRequestSettings::default(), by Repository;
        limits: LimitSettings = LimitSettings::default(), by Repository;
        action_review: ActionReviewSettings = ActionReviewSettings::default();
        gardener: EngineSettings = EngineSettings::default();
        reviewer: EngineSettings = EngineSettings::default();
        prices: Prices = Prices::default();
        git: GitSettings = GitSettings::default();
        models: ModelSettings = ModelSettings::default();
        budget: BudgetSettings = BudgetSettings::default();
        fleet: FleetSettings = FleetSettings::default();
        sandbox: SandboxSettings = SandboxSettings::default();
    }

    AuditSettings {
        /// `None`: detect them. Empty: no audit.
        detectors: Option<Vec<DetectorName>> = None, by Repository;
        sarif: Vec<String> = Vec::new(), by Repository;
        schedule: Schedule = Schedule::default(), by Repository;
        max_tasks: u32 = 5, within 0..=1000, by Repository;
        /// `None`: by the size of the project.
        min_score: Option<u32> = None, by Repository;
        approval: ApprovalMode = ApprovalMode::None, by Repository;
    }

    PullRequestSettings {
        title: TitleTemplate = TitleTemplate::default(), by Repository;
        commit_message: TitleTemplate = TitleTemplate::default(), by Repository;
        labels: Vec<String> = Vec::new(), by Repository;
        cleanup: CleanupMode = CleanupMode::AfterMerge, by Repository;
        ignore_ci: Vec<String> = Vec::new(), by Repository;
    }

    LimitSettings {
        retries: u32 = 3, within 0..=100, by Repository;
        debug_attempts: u32 = 3, within 0..=100, by Repository;
        turns: u32 = 50, within 1..=10_000, by Repository;
        ci_repairs: u32 = 2, within 0..=100, by Repository;
        conflict_repairs: u32 = 2, within 0..=100, by Repository;
        change_requests: u32 = 5, within 0..=100, by Repository;
        changed_lines: u32 = 2000, within 1..=10_000_000, by Repository;
        open_prs: u32 = 5, within 1..=10_000, by Repository;
        command_timeout: Duration = Duration::from_mins(10), within BRIEFEST..=DAY, by Repository;
        review_timeout: Duration = Duration::from_mins(10), within BRIEFEST..=DAY, by Repository;
        work_timeout: Duration = Duration::from_mins(60), within BRIEFEST..=DAY, by Repository;
    }

    ActionReviewSettings {
        enabled: bool = false;
        strictness: Strictness = Strictness::Moderate;
    }

    EngineSettings {
        /// `None`: the built-in agent, or for the reviewer whatever the gardener has.
        engine: Option<EngineName> = None;
        /// The program's path, or for the `command` engine a shell line.
        command: Option<String> = None;
    }

    /// In dollars for a million tokens.
    Price {
        input: Usd = Usd::default();
        output: Usd = Usd::default();
        /// `None`: as `input`.
        cache_read: Option<Usd> = None;
        cache_write: Option<Usd> = None;
    }

    GitSettings {
        name: Option<String> = None;
        email: Option<String> = None;
        signing_key_file: Option<PathBuf> = None;
    }

    ModelSettings {
        default: Option<ModelName> = None;
        auditor: Option<ModelName> = None;
        action_review: Option<ModelName> = None;
        planner: Option<ModelName> = None;
        gardener: Option<ModelName> = None;
        reviewer: Option<ModelName> = None;
    }

    BudgetSettings {
        task_tokens: u64 = 2_000_000, within 1..=1_000_000_000_000;
        day_tokens: u64 = 20_000_000, within 1..=1_000_000_000_000;
        task_usd: Option<Usd> = None;
        day_usd: Option<Usd> = None;
    }

    FleetSettings {
        poll: Duration = Duration::from_secs(60), within BRIEFEST..=DAY;
        lease: Duration = Duration::from_secs(30), within Duration::from_millis(100)..=Duration::from_hours(1);
        outage_wait: Duration = Duration::from_mins(10), within Duration::ZERO..=DAY;
        min_free_disk: ByteSize = ByteSize::mib(512);
        min_free_memory: ByteSize = ByteSize::mib(256);
    }

    SandboxSettings {
        enabled: bool = true;
        network: NetworkMode = NetworkMode::Private;
        read: Vec<PathBuf> = Vec::new();
        env: Vec<String> = Vec::new(), checked are_visible_variables;
        setup_secrets: Vec<String> = Vec::new(), checked are_variables;
        allow_hosts: Vec<HostPattern> = Vec::new();
        memory: Option<ByteSize> = None;
        disk: Option<ByteSize> = None;
    }
}

words! {
    DetectorName { Clippy = "clippy", Ruff = "ruff", Builtin = "builtin", Sarif = "sarif", Model = "model" }
    EngineName { Agent = "agent", ClaudeCode = "claude-code", Codex = "codex", Command = "command" }
    NetworkMode { Private = "private", Shared = "shared" }
    Strictness { Lenient = "lenient", Moderate = "moderate", Strict = "strict" }
    /// What an audit's task needs before work on it starts.
    ApprovalMode { None = "none", PullRequest = "pull-request" }
    /// When a finished task's file moves to the done folder.
    CleanupMode { AfterMerge = "after-merge", InPr = "in-pr" }
}

/// A job that a model can be named for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ModelRole {
    Auditor,
    ActionReview,
    Planner,
    Gardener,
    Reviewer,
}

impl Settings {
    /// What does the role's work, and the command that goes with it. The reviewer follows the
    /// gardener unless it has a choice of its own.
    pub fn engine(&self, role: ModelRole) -> (EngineName, Option<&str>) {
        let (own, followed) = match role {
            ModelRole::Reviewer => (&self.reviewer, &self.gardener),
            _ => (&self.gardener, &self.gardener),
        };
        let engine = own.engine.or(followed.engine).unwrap_or(EngineName::Agent);
        let inherited = followed.command.as_deref().filter(|_| followed.engine == Some(engine));
        (engine, own.command.as_deref().or(inherited))
    }

    /// Whether the gardener must leave this repository-relative path alone.
    pub fn is_protected(&self, path: &Path) -> bool {
        self.protected.covers(path)
    }
}

impl ModelSettings {
    /// Every model that is named, as `PROVIDER/NAME`.
    pub fn named(&self) -> impl Iterator<Item = &str> {
        let Self { default, auditor, action_review, planner, gardener, reviewer } = self;
        let all = [default, auditor, action_review, planner, gardener, reviewer];
        all.into_iter().flatten().map(ModelName::as_str)
    }

    /// The model as `PROVIDER/NAME`, or `None` if the role must do without.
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

//! The command line's definition. Its doc comments are the text of `--help` and of
//! `docs/reference/commands.md`.
//!
//! To add a command, add a variant here, list it in `help::GROUPS`, give it a line in
//! `help/examples.txt`, and dispatch it in `commands/mod.rs`. Then run the tests with
//! `HEDGEROW_UPDATE_DOCS=1`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args, Parser, Subcommand, value_parser};
use hedgerow_benchmarks::BenchSubcommand;
use hedgerow_domain::{Priority, Role, Status};
use hedgerow_settings::SettingsFlags;
use hedgerow_views::paging::parse_state;
use hedgerow_views::stats::SpendingGrouping;

use crate::logging::LogFormat;

pub const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 7878);

/// The parsed command line.
#[derive(Parser)]
#[command(name = "hedgerow", version, about)]
pub struct Cli {
    #[command(subcommand)]
    pub command: CliCommand,
    #[command(flatten)]
    pub options: GlobalOptions,
}

/// Options that every command accepts. `help::applies` chooses which commands' help shows each.
#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct GlobalOptions {
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Read the operator's settings from this file
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The default model: anthropic/NAME, openai/NAME or openai-responses/NAME
    #[arg(long, global = true, value_name = "PROVIDER/NAME")]
    pub model: Option<String>,
    /// Run the repository's and the model's commands without the sandbox
    #[arg(long, global = true)]
    pub no_sandbox: bool,
    /// Have a model review the gardener's actions, in addition to the rules
    #[arg(long, global = true)]
    pub action_review: bool,
    /// How strict action review is: lenient, moderate or strict
    #[arg(long, global = true, value_name = "LEVEL")]
    pub review_strictness: Option<String>,
    /// The format of the logs on standard error
    #[arg(long, global = true, value_name = "FORMAT", env = "HEDGEROW_LOG_FORMAT")]
    #[arg(value_enum, default_value_t = LogFormat::Text)]
    pub log_format: LogFormat,
}

impl GlobalOptions {
    /// The options that override settings.
    pub fn flags(&self) -> SettingsFlags {
        SettingsFlags {
            config: self.config.clone(),
            model: self.model.clone(),
            no_sandbox: self.no_sandbox,
            action_review: self.action_review,
            review_strictness: self.review_strictness.clone(),
        }
    }
}

/// Every command, split by what must be opened before it runs.
#[derive(Subcommand)]
pub enum CliCommand {
    #[command(flatten)]
    Standalone(StandaloneCommand),
    #[command(flatten)]
    WithLog(LogCommand),
}

/// Commands that need no event log, or that open one in their own way.
#[derive(Subcommand)]
pub enum StandaloneCommand {
    /// Try hedgerow on a small sample project, with no API key and no server
    ///
    /// Copies an untidy Rust project to a new folder, and does a real `run` on it. It uses no
    /// model, server or settings file.
    Demo {
        /// A new folder for the project [default: one in the temporary folder]
        folder: Option<PathBuf>,
    },
    /// Write a hedgerow.toml for a checkout
    ///
    /// The file shows what was detected, as comments. An existing file is never overwritten.
    Init {
        /// The checkout's folder
        #[arg(default_value = ".")]
        repo: String,
    },
    /// Test that everything hedgerow depends on works
    ///
    /// Tests git, the store, the broker, free disk and memory, the sandbox, and each configured
    /// model, with one request of a few tokens.
    ///
    /// With REPO, it also tests the forge, runs the setup and the checks, and counts the passed,
    /// failed and skipped tests. Failing tests that would block no task are only a warning, and so
    /// is a run of no tests.
    ///
    /// Without REPO, it shows what the log has on each repository: its plan, tests, merged pull
    /// requests, cost and trouble. With FORGE:OWNER/*, it lists that organisation, and shows the
    /// same for its repositories.
    Doctor { repo: Option<String> },
    /// Show what the tests prove about a change, and what they do not
    ///
    /// Runs the checks, and the tests on variants of the change, and grades it: proven, checked,
    /// unchecked or failed. It needs no task, model or event log, and writes nothing to the
    /// repository.
    ///
    /// The exit status is 1 if the grade is failed, and 2 if the evidence cannot be gathered.
    Prove(ProveArgs),
    /// See how hedgerow and your model do on a repository's past bug fixes
    ///
    /// Picks fixes whose tests fail before and pass after. The gardener and the reviewer do each
    /// one again from its report, in a scratch copy that ends before the fix. The fix's own tests
    /// then score the result.
    ///
    /// It says what it may spend before it calls a model. It pushes nothing, and writes nothing to
    /// the forge or the event log.
    Trial(TrialArgs),
    /// Try action review on actions from standard input, without running them
    ///
    /// Reads one {"tool": …, "arguments": {…}} per line, and prints one JSON verdict per line.
    Vet {
        /// The task that a model judges the actions against
        #[arg(long, value_name = "TEXT")]
        task: Option<String>,
    },
    /// File a task, set its priority, or check a task file
    #[command(subcommand)]
    Task(TaskSubcommand),
    /// Print the completion script for a shell
    Completions {
        /// The shell that will read the script
        shell: clap_complete::Shell,
    },
    /// Measure hedgerow's performance on this machine
    #[command(subcommand)]
    Bench(BenchSubcommand),
}

/// Commands that run against the event log that the environment names.
#[derive(Subcommand)]
pub enum LogCommand {
    /// Audit repositories, and work on their tasks until none can progress
    ///
    /// Runs every role in one process. It picks up the backlog, audits, and works on the tasks.
    /// Then it prints their status and what to do next.
    Run {
        /// Repositories, or organisations as FORGE:OWNER/* [default: all that were added]
        #[arg(value_name = "REPO")]
        repos: Vec<String>,
        /// Keep running, also maintain those of `repo add`, and serve the dashboard
        #[arg(long)]
        watch: bool,
        /// The dashboard's address [default: 127.0.0.1:7878, or a free port if that is taken]
        #[arg(long, value_name = "ADDR", requires = "watch")]
        listen: Option<SocketAddr>,
        /// How many tasks to work on at once
        #[arg(long, value_name = "N", default_value = "2")]
        concurrency: NonZeroUsize,
    },
    /// List tasks, starting with those that need a person
    Status {
        repo: Option<String>,
        #[command(flatten)]
        paging: PagingArgs,
    },
    /// Show a task, with its pull request and comments
    Show { task: String },
    /// Explain a task's state, and what to do next
    Why { task: String },
    /// Print a task's history, event by event
    Log(LogArgs),
    /// Answer a task's question, or try an escalated or waiting task again
    ///
    /// An escalated task's counters are reset, and the current limits apply. Work that stopped at a limit goes on from there. A waiting task is
    /// tried at once.
    ///
    /// With --note, the gardener goes on from your answer or guidance. Without one, a commit that a
    /// review sent back is first reviewed again.
    ///
    /// With --all, a task that has no tokens left is skipped with a warning, unless --add-tokens
    /// gives each task more.
    Retry {
        #[arg(required_unless_present = "all")]
        task: Option<String>,
        /// The answer to the task's question, or guidance for the gardener
        #[arg(long, value_name = "TEXT", conflicts_with = "all")]
        note: Option<String>,
        /// Retry every escalated task, and restart stopped repositories
        #[arg(long, conflicts_with = "task")]
        all: bool,
        /// With --all, retry only this repository's tasks
        #[arg(long, requires = "all", conflicts_with = "task")]
        repo: Option<String>,
        /// Raise the task's token budget by this much
        #[arg(long, value_name = "N", default_value_t = 0)]
        add_tokens: u64,
    },
    /// Accept the gates' objections to a task's latest commit, and review it again
    ///
    /// This covers what an `Allow:` line could, so never a protected path, a failing check or a
    /// remaining finding. It does not cover a later commit.
    Allow { task: String },
    /// Stop a task and close its pull request, but keep its branch
    Cancel { task: String },
    /// Print the tasks that an audit would propose, without filing them
    ///
    /// It also says what each detector looked for, and why it left something.
    Audit {
        repo: String,
        /// List everything that was left. With --json, print an object of tasks and searches
        #[arg(long)]
        explain: bool,
    },
    /// Print a repository's build plan, without running it
    ///
    /// Shows each folder's setup and checks, where each came from, and each CI step that is left
    /// out, with the reason.
    Checks {
        /// The repository, in any form that `run` accepts
        #[arg(default_value = ".")]
        repo: String,
    },
    /// Run one role of a fleet
    Worker {
        /// auditor, gardener, reviewer or cleanup
        role: Role,
        /// How many jobs to run at once
        #[arg(long, value_name = "N", default_value = "2")]
        concurrency: NonZeroUsize,
    },
    /// Serve the dashboard, its JSON API, /metrics, webhooks and /healthz
    Serve {
        /// The address to listen on
        #[arg(long, value_name = "ADDR", default_value_t = DEFAULT_ADDRESS)]
        listen: SocketAddr,
    },
    /// Choose the repositories that a fleet maintains
    #[command(subcommand)]
    Repo(RepoSubcommand),
    /// Pause all work, or the work on one repository
    ///
    /// Within five seconds, commands and model calls end, and nothing more is written to a forge.
    /// The pause survives restarts.
    Pause { repo: Option<String> },
    /// Resume after a pause
    ///
    /// Work that the pause interrupted goes on from its last turn.
    Resume { repo: Option<String> },
    /// Print totals of tasks, reviews, spending, action feedback and muted rules
    Stats {
        /// Count only this far back, such as 12h or 7days
        #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
        since: Option<Duration>,
        /// How to split the spending
        #[arg(long, default_value = "repo", value_parser = grouping_parser())]
        by: SpendingGrouping,
    },
    /// Check the worker on this host, for a container's health check
    ///
    /// Succeeds if a worker on this host has checked in within 30 seconds, and the broker answers.
    Health,
    /// List, resend or drop the messages that workers could not read
    #[command(subcommand)]
    DeadLetters(DeadLettersSubcommand),
    /// List or forget a repository's lessons from blocked actions
    #[command(subcommand)]
    Lessons(LessonsSubcommand),
    /// Print a stored transcript, patch, review or output
    Blob {
        /// The hash that `log` shows, or a prefix of it
        hash: String,
    },
    /// Rebuild a task's state from its events, or rerun its recorded turns
    ///
    /// With --rerun, the exit status is 1 if anything differs from the recording. Add
    /// --review-strictness to see what another strictness would block.
    Replay {
        task: String,
        /// Stop after this event
        #[arg(long, value_name = "N", value_parser = value_parser!(i64).range(1..))]
        to: Option<i64>,
        /// Run the recorded replies through the current tools and rules, in a scratch workspace
        #[arg(long)]
        rerun: bool,
        /// Take the commits from this clone, not from the recorded address
        #[arg(long, value_name = "REPO", requires = "rerun")]
        clone: Option<String>,
    },
    /// Check the hash of every event and blob
    ///
    /// The exit status is 1 if the log is damaged.
    Verify,
    /// Recreate the derived tables from the events
    Rebuild,
    /// Write one task, or the whole log, to standard output as JSON Lines
    Export { task: Option<String> },
    /// Add an export to the log. Its work waits until `release`
    Import {
        /// The export, or `-` for standard input
        file: PathBuf,
    },
    /// Let work start on an imported task or repository
    #[command(group = ArgGroup::new("what").required(true))]
    Release {
        #[arg(group = "what")]
        task: Option<String>,
        /// Release this repository, with all its imported tasks
        #[arg(long, group = "what")]
        repo: Option<String>,
    },
    /// Free disk space: caches, and the transcripts of tasks that ended long ago
    Prune {
        /// Also delete the transcripts, diffs and output of tasks that ended this long ago, such as 90d
        #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
        older_than: Option<Duration>,
        /// Only report how much would be deleted
        #[arg(long)]
        dry_run: bool,
    },
}

fn priority_parser() -> impl TypedValueParser<Value = Priority> {
    let words = PossibleValuesParser::new(Priority::ALL.map(|priority| priority.as_str()));
    words.try_map(|word| word.parse::<Priority>())
}

fn grouping_parser() -> impl TypedValueParser<Value = SpendingGrouping> {
    let words = PossibleValuesParser::new(["repo", "task", "role"]);
    words.try_map(|word| serde_json::from_value::<SpendingGrouping>(word.into()))
}

/// The arguments of `prove`.
#[derive(Args)]
pub struct ProveArgs {
    /// The repository, in any form that `run` accepts
    #[arg(default_value = ".")]
    pub repo: String,
    /// What the change is to be merged into. It supplies the settings [default: the default branch]
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
    /// The change's last commit [default: this checkout, with its uncommitted work]
    #[arg(long, value_name = "REF")]
    pub head: Option<String>,
    /// The format of the result
    #[arg(long, value_enum, value_name = "FORMAT", default_value_t = EvidenceFormat::Text)]
    pub format: EvidenceFormat,
    /// Accept a gate's objections, with a phrase of an `Allow:` line. May be repeated
    #[arg(long, value_name = "PHRASE", value_parser = parse_allow_phrase)]
    pub allow: Vec<String>,
}

/// The arguments of `trial`.
#[derive(Args)]
pub struct TrialArgs {
    /// The repository, in any form that `run` accepts
    #[arg(default_value = ".")]
    pub repo: String,
    /// How many of the latest fixes to try
    #[arg(long, value_name = "N", default_value = "5")]
    pub commits: NonZeroUsize,
    /// Try this fix instead. May be repeated
    #[arg(long, value_name = "SHA", conflicts_with = "commits")]
    pub commit: Vec<String>,
    /// Only list the fixes and the most that they may cost. No model is called
    #[arg(long)]
    pub dry_run: bool,
    /// Keep the transcripts and the results in this new folder
    #[arg(long, value_name = "FOLDER", conflicts_with = "dry_run")]
    pub keep: Option<PathBuf>,
}

/// The values of `prove --format`.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum EvidenceFormat {
    Text,
    Markdown,
}

fn parse_allow_phrase(text: &str) -> Result<String, String> {
    let phrase = text.trim().to_lowercase();
    if hedgerow_gates::is_allow_phrase(&phrase) {
        return Ok(phrase);
    }
    let known = hedgerow_gates::allow_phrases().join(", ");
    Err(format!("no gate has that phrase; choose from {known}"))
}

/// The filter and page of `status`.
#[derive(Args)]
pub struct PagingArgs {
    /// List only tasks in these states, such as escalated,ready
    #[arg(long, value_name = "STATE", value_delimiter = ',', value_parser = parse_state)]
    pub state: Vec<Status>,
    /// At most this many: those that need a person, then the newest [default: 50 with --page]
    #[arg(long, value_name = "N")]
    pub limit: Option<NonZeroU64>,
    /// Which page of that size, counted from 1
    #[arg(long, value_name = "N")]
    pub page: Option<NonZeroU64>,
}

/// The arguments of `log`.
#[derive(Args)]
pub struct LogArgs {
    /// A task, or another stream of events, such as repo:ADDRESS
    pub task: String,
    /// Show only this event, with its prompt, reply, tool calls, output or diff
    #[arg(value_name = "N", conflicts_with = "follow")]
    pub event: Option<i64>,
    /// Show every event's prompt, reply, tool calls, output or diff
    #[arg(long)]
    pub full: bool,
    /// Keep printing events until the task ends. With --json, print one event per line
    #[arg(short, long)]
    pub follow: bool,
}

/// The subcommands of `repo`.
#[derive(Subcommand)]
pub enum RepoSubcommand {
    /// Start maintaining a repository, or all of an organisation's
    ///
    /// FORGE:OWNER/* adds every repository of an organisation, group or user that the credentials
    /// reach, now and later. Archived, empty and unwritable ones are left out, and so are forks.
    ///
    /// Filters that are given replace all of the organisation's earlier ones. To have none, give
    /// --include '*'.
    Add {
        repo: String,
        #[command(flatten)]
        filter: RepoFilterArgs,
        /// Show what an organisation would add and remove, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// List the maintained repositories
    List {
        /// List only those of FORGE:OWNER/*
        organisation: Option<String>,
        /// List the organisations' other repositories instead, each with the reason
        #[arg(long)]
        left_out: bool,
    },
    /// Have the auditor poll a repository, or list an organisation, now
    Sync {
        repo: String,
        /// Also audit it, without waiting for the schedule
        #[arg(long)]
        audit: bool,
    },
    /// Stop maintaining a repository, but keep its history
    ///
    /// No organisation adds it again. FORGE:OWNER/* stops following the organisation, and removes
    /// the repositories that it added.
    Remove { repo: String },
}

/// The options of `repo add` that choose among an organisation's repositories.
#[derive(Args)]
pub struct RepoFilterArgs {
    /// Add only repositories whose name matches. Can be repeated
    #[arg(long, value_name = "GLOB")]
    pub include: Vec<String>,
    /// Leave out repositories whose name matches. Can be repeated
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
    /// Add only repositories that have one of these topics. Can be repeated
    #[arg(long, value_name = "TOPIC")]
    pub topic: Vec<String>,
    /// Leave out repositories that have this topic. Can be repeated
    #[arg(long, value_name = "TOPIC")]
    pub exclude_topic: Vec<String>,
    /// Add forks too
    #[arg(long)]
    pub forks: bool,
}

/// The subcommands of `dead-letters`.
#[derive(Subcommand)]
pub enum DeadLettersSubcommand {
    /// List the oldest 100 dead letters of each role, without removing them
    List,
    /// Put dead letters back in the queues that they came from
    Resend {
        /// Resend only this role's messages
        role: Option<Role>,
    },
    /// Delete dead letters
    Drop {
        /// Delete only this role's messages
        role: Option<Role>,
    },
}

/// The subcommands of `lessons`.
#[derive(Subcommand)]
pub enum LessonsSubcommand {
    /// List the lessons that later tasks are given
    List { repo: String },
    /// Remove a lesson
    Forget {
        repo: String,
        /// The lesson's number in `lessons list`
        number: u64,
    },
}

/// The subcommands of `task`.
#[derive(Subcommand)]
pub enum TaskSubcommand {
    /// File a task, with no file and no commit
    ///
    /// The text is read as a task file is, so it may have a title, criteria, steps and a priority.
    /// If an unfinished task already has the same text, no second one is filed.
    Add {
        repo: String,
        /// The task, in Markdown, or `-` for standard input
        text: String,
    },
    /// Set a task's place in its repository's queue, and in the dashboard's inbox
    Priority {
        task: String,
        /// Tasks of a higher priority start first. None that has started is interrupted
        #[arg(value_parser = priority_parser())]
        priority: Priority,
    },
    /// Parse a task file, and print its title, criteria, steps and files
    Check {
        /// The task file. It need not be committed, or in the backlog
        file: PathBuf,
    },
}

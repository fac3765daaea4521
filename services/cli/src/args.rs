//! The command line.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, Subcommand};
use hedgerow_domain::{Role, Status};
use hedgerow_views::paging::parse_state;

use crate::commands::{BenchSubcommand, DeadLettersSubcommand, TrailCommand};
use crate::logging::{DISPLAY, LogFormat};

pub const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 7878);

#[derive(Parser)]
#[command(name = "hedgerow", version, about)]
pub struct Cli {
    #[command(subcommand)]
    pub command: CliCommand,
    #[command(flatten)]
    pub options: GlobalOptions,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct GlobalOptions {
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// How the log on standard error is written
    #[arg(long, global = true, value_enum, env = "HEDGEROW_LOG_FORMAT", default_value_t = LogFormat::Text)]
    pub log_format: LogFormat,
    /// The operator's settings file
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The default model: anthropic/NAME, openai/NAME or openai-responses/NAME
    #[arg(long, global = true, value_name = "PROVIDER/NAME")]
    pub model: Option<String>,
    /// Run the repository's and the model's commands unconfined
    #[arg(long, global = true)]
    pub no_sandbox: bool,
    /// Have a model review the gardener's actions, beside the rules
    #[arg(long, global = true)]
    pub action_review: bool,
    /// Which actions that model is asked about: lenient, moderate or strict
    #[arg(long, global = true, value_name = "LEVEL")]
    pub review_strictness: Option<String>,
}

#[derive(Subcommand)]
pub enum CliCommand {
    /// Run the real loop on a small untidy project, with no key and no server
    Demo {
        /// A new folder for the project [default: one in the temporary folder]
        folder: Option<PathBuf>,
    },
    /// Write a commented hedgerow.toml from what is detected in a checkout
    Init {
        /// The checkout's folder
        #[arg(default_value = ".")]
        repo: String,
    },
    /// Pick up the backlog, audit, and work until nothing can move
    Run {
        repo: String,
        /// Stay up, keep tending the repository, and serve the dashboard
        #[arg(long)]
        watch: bool,
        /// The dashboard's address [default: 127.0.0.1:7878, or a free port if that is taken]
        #[arg(long, value_name = "ADDR", requires = "watch")]
        listen: Option<SocketAddr>,
        /// How many tasks are worked on at once
        #[arg(long, value_name = "N", default_value = "2")]
        concurrency: NonZeroUsize,
    },
    /// Print the tasks that an audit would propose, and change nothing
    Audit { repo: String },
    /// Print how a repository is set up and checked, and what of its CI is left out. Runs nothing
    Checks {
        #[arg(default_value = ".")]
        repo: String,
    },
    /// Run one role of a fleet
    Worker {
        /// auditor, gardener, reviewer or cleanup
        role: Role,
        /// How many jobs run at once
        #[arg(long, value_name = "N", default_value = "2")]
        concurrency: NonZeroUsize,
    },
    /// Serve the dashboard, its JSON API, metrics and webhooks
    Serve {
        /// The dashboard's address
        #[arg(long, value_name = "ADDR", default_value_t = DEFAULT_ADDRESS)]
        listen: SocketAddr,
    },
    /// Try git, the sandbox, the store, the broker and the models; with REPO, its checks too
    Doctor { repo: Option<String> },
    /// Succeed if a worker on this host has checked in lately, and the broker answers
    Health,
    /// Total up tasks, reviews, spending and action feedback
    Stats {
        /// Only this far back, as in 12h or 7days
        #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
        since: Option<Duration>,
        /// What the spending is split by
        #[arg(long, value_enum, default_value_t = GroupingArg::Repo)]
        by: GroupingArg,
    },
    /// Review actions from standard input, {"tool": …, "arguments": {…}} a line. None is run
    Vet {
        /// The task that a model judges the actions against
        #[arg(long, value_name = "TEXT")]
        task: Option<String>,
    },
    /// See or drop what a repository has learnt from blocked actions
    #[command(subcommand)]
    Lessons(LessonsSubcommand),
    /// Choose the repositories that a fleet tends
    #[command(subcommand)]
    Repo(RepoSubcommand),
    /// Stop all work, on one repository or on all
    Pause { repo: Option<String> },
    /// Go on after a pause
    Resume { repo: Option<String> },
    /// List the tasks, of one repository or of all
    Status {
        repo: Option<String>,
        #[command(flatten)]
        paging: PagingArgs,
    },
    /// Show a task with its pull request
    Show { task: String },
    /// Say why a task stands where it does, and what to do next
    Why { task: String },
    /// Start an escalated task's counts again
    Retry {
        #[arg(required_unless_present = "all")]
        task: Option<String>,
        /// Retry every escalated task, and let stopped repositories go on
        #[arg(long, conflicts_with = "task")]
        all: bool,
        /// With --all: only this repository's
        #[arg(long, requires = "all", conflicts_with = "task")]
        repo: Option<String>,
        /// Raise the task's token budget by this much
        #[arg(long, value_name = "N", default_value_t = 0)]
        add_tokens: u64,
    },
    /// Stop a task and close its pull request
    Cancel { task: String },
    #[command(flatten)]
    Trail(TrailCommand),
    /// See the messages that workers could not read, or send them again
    #[command(subcommand)]
    DeadLetters(DeadLettersSubcommand),
    /// Print the completions for a shell
    Completions {
        /// The shell that will read them
        shell: clap_complete::Shell,
    },
    /// Measure hedgerow on this machine
    #[command(subcommand)]
    Bench(BenchSubcommand),
    /// Work with task files
    #[command(subcommand)]
    Task(TaskSubcommand),
}

#[derive(clap::Args)]
pub struct PagingArgs {
    /// Only tasks in these states, as in escalated,ready
    #[arg(long, value_name = "STATE", value_delimiter = ',', value_parser = parse_state)]
    pub state: Vec<Status>,
    /// At most this many: what needs a person first, then the newest [default: 50 with --page]
    #[arg(long, value_name = "N")]
    pub limit: Option<NonZeroU64>,
    /// Which page of that size, counted from 1
    #[arg(long, value_name = "N")]
    pub page: Option<NonZeroU64>,
}

#[derive(Subcommand)]
pub enum RepoSubcommand {
    /// Start tending a repository
    Add { repo: String },
    /// List the repositories that are tended
    List,
    /// Have the auditor look at a repository now
    Sync {
        repo: String,
        /// Audit it too, without waiting for the schedule
        #[arg(long)]
        audit: bool,
    },
    /// Stop tending a repository. Its history stays
    Remove { repo: String },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum GroupingArg {
    Repo,
    Task,
    Role,
}

#[derive(Subcommand)]
pub enum LessonsSubcommand {
    /// List the lessons that later tasks are given
    List { repo: String },
    /// Drop one, by its number
    Forget {
        repo: String,
        /// As `lessons list` shows it
        number: u64,
    },
}

#[derive(Subcommand)]
pub enum TaskSubcommand {
    /// Read a task file and print what was understood
    Check {
        /// It need not be committed, or in the backlog
        file: PathBuf,
    },
}

impl CliCommand {
    pub fn shows_live_progress(&self) -> bool {
        matches!(self, Self::Run { .. } | Self::Demo { .. }) && !DISPLAY.is_hidden()
    }
}

//! Classifies a command: whether it installs, checks or must not run, and what it needs.

mod cargo;
mod cmake;
mod context;
mod go;
mod info;
mod jvm;
mod node;
mod pip;
mod programs;
mod python;
mod python_managers;
pub(crate) mod refusals;
mod ruby;

pub(crate) use context::{Context, step_variables};
pub(crate) use info::{
    CommandInfo, PythonPackage, Requirements, TestSelection, cannot_run, forbidden,
};
pub(crate) use pip::{WHEELS, builds_offline, package_name};
pub(crate) use python_managers::python_tool;

use hedgerow_formats::{in_list, pattern};

use crate::CheckKind;
use crate::runners::{just, make, nox, script, tox};
use crate::shell::Argv;

const MAX_WORDS: usize = 512;
const MAX_WRAPPERS: usize = 8;
const NO_OPS: &str = "echo printf ls cat pwd set shopt true false : exit return which type command \
    hash printenv uname whoami id date nproc df du free lscpu tree head tail wc sort uniq tr cut \
    awk grep egrep jq sleep test [ [[ export local trap wait shift read dirname basename realpath \
    readlink rustup corepack nvm pyenv ulimit umask ccache sccache deactivate file stat locale tee";
const PREPARING: &str = "mkdir cp mv rm ln touch chmod sed tar unzip gunzip patch find";

/// Classifies a command. A task runner gives one result per target or environment.
pub(crate) fn read(args: &Argv, context: &Context) -> Vec<CommandInfo> {
    let wrappers = args.texts().filter(|it| in_list("run exec env time -m npx uvx", it)).count();
    if !context.repo.count_command() || args.0.len() > MAX_WORDS || wrappers > MAX_WRAPPERS {
        return vec![cannot_run("there are too many commands to read")];
    }
    // The unit's virtual environment replaces the one that CI creates in the checkout.
    let in_venv = pattern!(r"(^|/)\.?v?env/bin/[^/]+$").is_match(args.at(0));
    let args = &if in_venv { args.replacing(0, args.program()) } else { args.clone() };
    let mut infos = dispatch(args, context);
    for info in infos.iter_mut().filter(|info| info.command.is_empty()) {
        info.command = args.to_string();
    }
    infos
}

/// Reads the command that starts at `index`, and puts the words before it back in front.
pub(crate) fn read_wrapped(args: &Argv, index: usize, context: &Context) -> Vec<CommandInfo> {
    let wrap = |info: CommandInfo| {
        let command = format!("{} {}", args.until(index), info.command);
        info.run_as(command)
    };
    read(&args.from(index), context).into_iter().map(wrap).collect()
}

fn dispatch(args: &Argv, context: &Context) -> Vec<CommandInfo> {
    let only_asks = args.0.len() <= 3 && args.has("--version -version -V -vV -Vv")
        || args.0.len() == 2 && in_list("version env info", args.at(1)) && args.program() != "make";
    if args.0.is_empty() || only_asks {
        return vec![CommandInfo::default()];
    }
    // A script in the repository is read, whatever its name, unless it is a well-known launcher.
    let is_launcher = in_list("gradlew mvnw rake rspec rubocop bundle", args.program());
    if args.at(0).contains('/') && context.repo.has(&context.dir, args.at(0)) && !is_launcher {
        return script::read(args, context).into_iter().collect();
    }
    if let Some(refused) = refusals::read(args) {
        return vec![refused];
    }
    let program = args.program();
    let info = match program {
        "env" | "time" | "nice" | "exec" | "xargs" | "xvfb-run" | "timeout" | "cross-env"
        | "c8" | "nyc" | "catchsegv" => return wrapper(args, context),
        "uv" | "uvx" | "pipx" | "poetry" | "pdm" | "hatch" | "pipenv" => {
            return python_managers::read(args, context);
        }
        _ if pattern!(r"^(python|pypy)[\d.]*$").is_match(program) => {
            return python::interpreter(args, context);
        }
        "tox" => return tox::read(args, context),
        "nox" => return nox::read(args, context),
        "npm" | "npx" | "pnpm" | "pnpx" | "yarn" | "bun" | "bunx" => {
            return node::manager(args, context);
        }
        "bundle" | "bundler" | "rake" | "ruby" | "gem" | "rspec" | "rubocop" | "standardrb" => {
            return ruby::read(args, context);
        }
        "make" | "gmake" => return make::read(args, context),
        "poe" => python_managers::poe(args, context),
        "just" => just::read(args, context),
        "pip" | "pip3" => pip::read(args, "python -m pip", context),
        "cargo" => cargo::read(args, context),
        "go" | "gofmt" | "gofumpt" | "goimports" | "golangci-lint" | "staticcheck" | "richgo"
        | "gotestsum" => go::read(args, context),
        "mvn" | "mvnw" => jvm::maven(args, context),
        "gradle" | "gradlew" => jvm::gradle(args, context),
        "cmake" | "ctest" | "ninja" | "meson" => cmake::read(args, context),
        "git" if args.has("--exit-code --quiet --check") && args.has("diff diff-index") => {
            CommandInfo::check(CheckKind::Other)
        }
        "git" => CommandInfo::default(),
        "diff" | "cmp" => CommandInfo::check(CheckKind::Other),
        "sed" if !args.texts().any(|it| it.starts_with("-i")) => CommandInfo::default(),
        "find" => match args.texts().position(|it| it == "-exec") {
            Some(at) => CommandInfo::sum(read(&args.from(at + 1), &verbatim(context))).run_as(args),
            None => CommandInfo::default(),
        },
        _ if in_list(NO_OPS, args.at(0)) => CommandInfo::default(),
        _ if in_list(PREPARING, program) => CommandInfo::preparation(),
        _ => script::read(args, context)
            .or_else(|| python::program(args, context))
            .or_else(|| node::program(args, context))
            .or_else(|| programs::read(args, context))
            .unwrap_or_else(|| unknown(args)),
    };
    vec![info]
}

fn verbatim<'a>(context: &Context<'a>) -> Context<'a> {
    let mut inner = context.clone();
    inner.is_verbatim = true;
    inner
}

fn wrapper(args: &Argv, context: &Context) -> Vec<CommandInfo> {
    let mut inner = context.clone();
    let valued = "-u -n -P -I -s -k -r --reporter --server-args";
    for index in args.operand_indexes(valued) {
        match args.at(index).split_once('=') {
            Some((name, value)) => inner.set(name, value),
            None if args.at(index).starts_with(|c: char| c.is_ascii_digit()) => {}
            None if in_list("report check-coverage", args.at(index)) => {
                return vec![cannot_run(refusals::COVERAGE)];
            }
            None if args.program() == "xargs" => {
                let mut infos = read_wrapped(args, index, &verbatim(&inner));
                infos.iter_mut().for_each(|info| info.fixes.clear());
                return infos;
            }
            None => return read_wrapped(args, index, &inner),
        }
    }
    vec![CommandInfo::default()]
}

/// Classifies an unknown program by its name and its first argument.
pub(crate) fn unknown(args: &Argv) -> CommandInfo {
    let action = Some(args.at(1)).filter(|it| pattern!(r"^(--check|[a-z:-]+)$").is_match(it));
    let check = if args.has("--check") { "check" } else { "" };
    CommandInfo::unknown().classify_as(&format!(
        "{} {} {check}",
        args.program(),
        action.unwrap_or_default()
    ))
}

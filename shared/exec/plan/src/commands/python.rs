//! The Python interpreter, and the programs that run Python's tests.

use hedgerow_formats::{file_name, in_list, pattern};

use super::{CommandInfo, Context, builds_offline, cannot_run, forbidden, pip, refusals};
use crate::ecosystems::Ecosystem::Python;
use crate::repo::join;
use crate::shell::Argv;
use crate::text::mentions;
use crate::{CheckKind, SetupMode};

/// Installed outside the project's environment, so `python -m` cannot run them.
pub(super) const MANAGERS: &str = "uv poetry pdm hatch pipx pipenv";
const PYTEST_VALUE_OPTIONS: &str = "-c -k -m -n -o -p -r -W --cov --cov-report --cov-config --tb \
    --cov-fail-under --junitxml --junit-xml --durations --timeout --maxfail --color --basetemp \
    --dist --numprocesses --ignore --deselect --rootdir --reruns --log-level --ds";

pub(super) fn interpreter(args: &Argv, context: &Context) -> Vec<CommandInfo> {
    let args = &if in_list("python python3", args.at(0)) {
        args.clone()
    } else {
        args.replacing(0, "python")
    };
    launch(args, "-W -X", context).into_iter().map(CommandInfo::with_venv).collect()
}

/// Reads what follows `python` or `coverage run`: options, then a module or a script.
fn launch(args: &Argv, valued: &str, context: &Context) -> Vec<CommandInfo> {
    let at = args.first_operand(valued);
    let (target, option) = (args.at(at), args.at(at - 1));
    if pattern!("^-[a-zA-Z]*m$").is_match(option) {
        return module(args, at, context);
    }
    let info = match (file_name(target), args.at(at + 1)) {
        ("", _) => CommandInfo::unknown(),
        _ if pattern!("^-[a-zA-Z]*c$").is_match(option) => CommandInfo::default(),
        ("setup.py", "install" | "develop") => {
            pip::read(&Argv::literal(&["pip", "install", "."]), "python -m pip", context)
        }
        ("setup.py", "upload" | "register") => forbidden(refusals::PUBLISHES),
        ("setup.py", "sdist" | "bdist_wheel") => cannot_run(refusals::PACKAGES),
        ("setup.py", "build" | "build_ext") => CommandInfo::check(CheckKind::Build),
        _ => {
            let script = args.from(at);
            let is_suite =
                mentions(file_name(target), "test tests runtests") || script.at(1) == "test";
            let info = super::unknown(&script);
            if is_suite && info.kinds == [CheckKind::Test] {
                CommandInfo::tests(Python, context, &script.operands("").join(" "))
            } else {
                info
            }
            .in_project(Python, context)
        }
    };
    vec![info]
}

fn module(args: &Argv, at: usize, context: &Context) -> Vec<CommandInfo> {
    let inner = args.from(at);
    match inner.at(0) {
        "venv" | "virtualenv" | "ensurepip" | "site" | "sysconfig" => vec![CommandInfo::default()],
        "compileall" | "py_compile" => vec![CommandInfo::check(CheckKind::Build)],
        "build" => vec![package_build(context)],
        "spacy" | "nltk.downloader" => {
            let download = context.setup(args, SetupMode::Prefetch);
            vec![
                CommandInfo { installs: vec![Python], ..CommandInfo::default() }
                    .with_setup(download),
            ]
        }
        "pip" => super::read(&inner, context),
        name if in_list(MANAGERS, name) && !context.is_verbatim => super::read(&inner, context),
        _ => {
            let mut infos = super::read_wrapped(args, at, context);
            for package in infos.iter_mut().flat_map(|it| &mut it.needs.packages) {
                package.stands_alone = false;
            }
            infos
        }
    }
}

pub(super) fn program(args: &Argv, context: &Context) -> Option<CommandInfo> {
    let program = args.program();
    let info = match (program, args.at(1)) {
        ("pytest" | "py.test", _)
            if args.has("--collect-only --co --codspeed --benchmark-only") =>
        {
            cannot_run(refusals::VERIFIES_NOTHING)
        }
        ("pytest" | "py.test", _) => pytest(args, context).with_package("pytest", "pytest", false),
        (
            "unittest" | "nose2" | "nosetests" | "trial" | "twisted.trial" | "stestr" | "green",
            _,
        ) => {
            let start = args.value("-s --start-directory").filter(|it| !is_whole_suite(it));
            CommandInfo::tests(Python, context, start.unwrap_or_default())
        }
        ("django-admin" | "django", "test") => CommandInfo::tests(Python, context, ""),
        ("behave", _) => CommandInfo::tests(Python, context, "behave"),
        ("coverage", "run") => {
            let valued = "--source --rcfile --include --omit --data-file --context --concurrency";
            let mut info = CommandInfo::sum(launch(&args.from(1), valued, context));
            if info.kinds.is_empty() && info.is_unknown {
                info = CommandInfo::tests(Python, context, "");
            }
            info.with_package("coverage", "coverage", false)
        }
        ("coverage", "erase") | ("virtualenv", _) => return Some(CommandInfo::default()),
        ("coverage", _) => return Some(cannot_run(refusals::COVERAGE)),
        ("pre-commit" | "pre_commit" | "prek", "run" | "" | "-a" | "--all-files") => {
            return Some(pre_commit(context));
        }
        ("pre-commit" | "pre_commit" | "prek", "autoupdate") => {
            return Some(cannot_run(refusals::CHANGES_VERSIONS));
        }
        ("pre-commit" | "pre_commit" | "prek", _) => return Some(CommandInfo::default()),
        ("check-manifest" | "check-sdist" | "pyroma", _) => {
            let info = CommandInfo::check(CheckKind::Lint).with_package(program, program, false);
            return Some(builds_offline(info, context));
        }
        ("pyproject-build", _) => {
            return Some(package_build(context));
        }
        ("flit", "install") => {
            let install = Argv::literal(&["pip", "install", "."]);
            return Some(pip::read(&install, "python -m pip", context));
        }
        ("maturin", "develop") => {
            let install = CommandInfo::install(Python, args, context);
            return Some(install.with_venv().requiring("cargo"));
        }
        ("maturin" | "flit", _) => return Some(cannot_run(refusals::PACKAGES)),
        _ => return None,
    };
    Some(info.with_venv().in_project(Python, context))
}

fn package_build(context: &Context) -> CommandInfo {
    builds_offline(
        CommandInfo::check(CheckKind::Build).with_package("build", "pyproject-build", false),
        context,
    )
}

fn pytest(args: &Argv, context: &Context) -> CommandInfo {
    let exists = |path: &&str| {
        let path = path.split("::").next().unwrap_or_default();
        context.repo.has(&context.dir, path) || context.repo.is_dir(&join(&context.dir, path))
    };
    let mut selection = args.operands(PYTEST_VALUE_OPTIONS);
    selection.retain(|path| exists(path) && !is_whole_suite(path));
    selection.extend(args.values("-m -k").into_iter().filter(|it| !it.starts_with("not ")));
    CommandInfo::tests(Python, context, &selection.join(" "))
}

fn is_whole_suite(path: &str) -> bool {
    in_list(". test tests testing src", path.trim_start_matches("./").trim_end_matches('/'))
}

/// pre-commit's hooks become separate checks, unless the command must run verbatim.
fn pre_commit(context: &Context) -> CommandInfo {
    let info = CommandInfo { calls_pre_commit: true, ..CommandInfo::default() };
    let info = info.with_package("pre-commit", "pre-commit", true);
    info.with_setup(context.setup("pre-commit install-hooks", SetupMode::Prefetch))
}

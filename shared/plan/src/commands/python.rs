//! The Python interpreter, and the programs that run Python's tests.

use super::{Context, Package, Reading, builds_offline, pip, refusals};
use crate::ecosystems::Ecosystem::Python;
use crate::repo::{file_name, join};
use crate::shell::Args;
use crate::text::{among, mentions, pattern};
use crate::{CheckKind, SetupMode};

/// Programs that hedgerow installs apart from the project, and so are not modules in it.
pub(super) const MANAGERS: &str = "uv poetry pdm hatch pipx pipenv";
const PYTEST_VALUED: &str = "-c -k -m -n -o -p -r -W --cov --cov-report --cov-config --tb \
    --cov-fail-under --junitxml --junit-xml --durations --timeout --maxfail --color --basetemp \
    --dist --numprocesses --ignore --deselect --rootdir --reruns --log-level --ds";

pub(super) fn interpreter(args: &Args, context: &Context) -> Vec<Reading> {
    let args = &if among("python python3", args.at(0)) {
        args.clone()
    } else {
        args.replacing(0, "python")
    };
    launch(args, "-W -X", context).into_iter().map(Reading::with_venv).collect()
}

/// Reads what follows `python` or `coverage run`: options, then a module or a script.
fn launch(args: &Args, valued: &str, context: &Context) -> Vec<Reading> {
    let at = args.first_operand(valued);
    let (target, option) = (args.at(at), args.at(at - 1));
    if pattern!("^-[a-zA-Z]*m$").is_match(option) {
        return module(args, at, context);
    }
    let reading = match (file_name(target), args.at(at + 1)) {
        ("", _) => Reading::unknown(),
        _ if pattern!("^-[a-zA-Z]*c$").is_match(option) => Reading::default(),
        ("setup.py", "install" | "develop") => {
            pip::read(&Args::literal(&["pip", "install", "."]), "python -m pip", context)
        }
        ("setup.py", "upload" | "register") => Reading::forbidden(refusals::PUBLISHES),
        ("setup.py", "sdist" | "bdist_wheel") => Reading::cannot_run(refusals::PACKAGES),
        ("setup.py", "build" | "build_ext") => Reading::check(CheckKind::Build),
        _ => {
            let script = args.from(at);
            let is_suite =
                mentions(file_name(target), "test tests runtests") || script.at(1) == "test";
            let reading = super::unknown(&script);
            if is_suite && reading.kinds == [CheckKind::Test] {
                Reading::tests(Python, context, &script.operands("").join(" "))
            } else {
                reading
            }
            .in_project(Python, context)
        }
    };
    vec![reading]
}

fn module(args: &Args, at: usize, context: &Context) -> Vec<Reading> {
    let inner = args.from(at);
    match inner.at(0) {
        "venv" | "virtualenv" | "ensurepip" | "site" | "sysconfig" => vec![Reading::default()],
        "compileall" | "py_compile" => vec![Reading::check(CheckKind::Build)],
        "build" => vec![package_build(context)],
        "spacy" | "nltk.downloader" => {
            let download = context.setup(args, SetupMode::Prefetch);
            vec![Reading { installs: vec![Python], ..Reading::default() }.after(download)]
        }
        "pip" => super::read(&inner, context),
        name if among(MANAGERS, name) && !context.is_verbatim => super::read(&inner, context),
        _ => {
            let mut readings = super::read_wrapped(args, at, context);
            for package in readings.iter_mut().flat_map(|it| &mut it.needs.packages) {
                package.stands_alone = false;
            }
            readings
        }
    }
}

pub(super) fn program(args: &Args, context: &Context) -> Option<Reading> {
    let program = args.program();
    let reading = match (program, args.at(1)) {
        ("pytest" | "py.test", _)
            if args.has("--collect-only --co --codspeed --benchmark-only") =>
        {
            Reading::cannot_run(refusals::VERIFIES_NOTHING)
        }
        ("pytest" | "py.test", _) => needing(pytest(args, context), "pytest", "pytest"),
        (
            "unittest" | "nose2" | "nosetests" | "trial" | "twisted.trial" | "stestr" | "green",
            _,
        ) => {
            let start = args.value("-s --start-directory").filter(|it| !is_whole_suite(it));
            Reading::tests(Python, context, start.unwrap_or_default())
        }
        ("django-admin" | "django", "test") => Reading::tests(Python, context, ""),
        ("behave", _) => Reading::tests(Python, context, "behave"),
        ("coverage", "run") => {
            let valued = "--source --rcfile --include --omit --data-file --context --concurrency";
            let mut reading = Reading::sum(launch(&args.from(1), valued, context));
            if reading.kinds.is_empty() && reading.is_unknown {
                reading = Reading::tests(Python, context, "");
            }
            needing(reading, "coverage", "coverage")
        }
        ("coverage", "erase") | ("virtualenv", _) => return Some(Reading::default()),
        ("coverage", _) => return Some(Reading::cannot_run(refusals::COVERAGE)),
        ("pre-commit" | "pre_commit" | "prek", "run" | "" | "-a" | "--all-files") => {
            return Some(pre_commit(context));
        }
        ("pre-commit" | "pre_commit" | "prek", "autoupdate") => {
            return Some(Reading::cannot_run(refusals::CHANGES_VERSIONS));
        }
        ("pre-commit" | "pre_commit" | "prek", _) => return Some(Reading::default()),
        ("check-manifest" | "check-sdist" | "pyroma", _) => {
            let reading = needing(Reading::check(CheckKind::Lint), program, program);
            return Some(builds_offline(reading, context));
        }
        ("pyproject-build", _) => {
            return Some(package_build(context));
        }
        ("flit", "install") => {
            let install = Args::literal(&["pip", "install", "."]);
            return Some(pip::read(&install, "python -m pip", context));
        }
        ("maturin", "develop") => {
            let install = Reading::install(Python, args, context);
            return Some(install.with_venv().requiring("cargo"));
        }
        ("maturin" | "flit", _) => return Some(Reading::cannot_run(refusals::PACKAGES)),
        _ => return None,
    };
    Some(reading.with_venv().in_project(Python, context))
}

fn package_build(context: &Context) -> Reading {
    builds_offline(needing(Reading::check(CheckKind::Build), "build", "pyproject-build"), context)
}

fn needing(mut reading: Reading, name: &str, program: &str) -> Reading {
    let (name, program) = (name.to_owned(), program.to_owned());
    reading.needs.packages.push(Package { name, program, stands_alone: false });
    reading
}

fn pytest(args: &Args, context: &Context) -> Reading {
    let exists = |path: &&str| {
        let path = path.split("::").next().unwrap_or_default();
        context.repo.has(&context.dir, path) || context.repo.is_dir(&join(&context.dir, path))
    };
    let mut selection = args.operands(PYTEST_VALUED);
    selection.retain(|path| exists(path) && !is_whole_suite(path));
    selection.extend(args.values("-m -k").into_iter().filter(|it| !it.starts_with("not ")));
    Reading::tests(Python, context, &selection.join(" "))
}

fn is_whole_suite(path: &str) -> bool {
    among(". test tests testing src", path.trim_start_matches("./").trim_end_matches('/'))
}

/// Its hooks become checks of their own, unless the command has to run as it was written.
fn pre_commit(context: &Context) -> Reading {
    let mut reading = Reading { calls_pre_commit: true, ..Reading::default() };
    let (name, program) = ("pre-commit".to_owned(), "pre-commit".to_owned());
    reading.needs.packages.push(Package { name, program, stands_alone: true });
    reading.after(context.setup("pre-commit install-hooks", SetupMode::Prefetch))
}

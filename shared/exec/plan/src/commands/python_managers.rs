//! uv, pipx, Poetry, PDM, Hatch and Pipenv.

use hedgerow_formats::{in_list, pattern};
use serde_json::Value;

use super::{CommandInfo, Context, cannot_run, package_name, pip, read_wrapped, refusals};
use crate::ecosystems::Ecosystem::Python;
use crate::repo::strings;
use crate::shell::{Argv, follow};
use crate::text::{kind_of_name, quote};
use crate::{CheckKind, Installer, SetupMode, TOOLS_VARIABLE, ToolSpec};

const UV_VALUE_OPTIONS: &str = "--group --only-group --no-group --extra --no-extra --with -w \
    --with-requirements --with-editable --package --project --directory --resolution --env-file \
    --index --index-url --default-index --extra-index-url --prerelease --exclude-newer --from \
    --spec --color --config-file --upgrade-package -P --reinstall-package -c --constraints";
/// Dropped because the unit fixes the Python version, and the project stays editable.
const UV_DROPPED: &str = "--no-editable --managed-python --no-cache --refresh";
const NOTHING: &str = "python -c ''";

/// The tool for a requirement such as `ruff@0.5` or `tox>=4`. `beside` lists extra packages.
pub(crate) fn python_tool(requirement: &str, beside: &[&str]) -> ToolSpec {
    let requirement = requirement.trim_end_matches("@latest");
    let requirement = pattern!(r"@v?(\d)").replace(requirement, "==$1").into_owned();
    let name = package_name(&requirement);
    // Use PDM's locked dependencies, as its installer does: newer versions can break it.
    if name == "pdm" && !requirement.contains('[') && beside.is_empty() {
        let packages = vec![format!("pdm[locked]{}", &requirement[name.len()..])];
        let unless_on_path = (requirement == name).then_some(name);
        return ToolSpec { installer: Installer::Pip, packages, unless_on_path };
    }
    let beside = beside.iter().filter(|it| !package_name(it).starts_with("tox-gh"));
    let packages: Vec<_> =
        [requirement].into_iter().chain(beside.map(|it| (*it).to_owned())).collect();
    if packages == [name.as_str()] {
        let program = if name == "rust-just" { "just" } else { &name };
        return ToolSpec::any(Installer::Pip, &name, program);
    }
    ToolSpec::exactly(Installer::Pip, packages)
}

pub(super) fn read(args: &Argv, context: &Context) -> Vec<CommandInfo> {
    let program = args.program();
    let at = args.first_operand("--directory --project -C -P -p -e --env --color --python");
    let infos = match (program, args.at(at), args.at(at + 1)) {
        ("uvx", ..) => return run_tool(args, 0, context),
        ("uv", "tool", "run") => return run_tool(args, at + 1, context),
        ("pipx", "run", _) => return run_tool(args, at, context),
        ("uv", "tool", "install") => return vec![install_tool(&args.from(at + 1))],
        ("pipx", "install", _) => return vec![install_tool(&args.from(at))],
        ("pipx", "inject", _) | ("poetry", "self", "add") => {
            let mut names =
                args.from(at).operands("").into_iter().map(str::to_owned).collect::<Vec<_>>();
            if program == "poetry" {
                names[0] = program.to_owned();
            }
            return vec![
                CommandInfo::default().with_tool(ToolSpec::exactly(Installer::Pip, names)),
            ];
        }
        ("pipx", ..) => return vec![CommandInfo::default()],
        ("uv", ..) => uv(args, at, context),
        ("hatch", ..) => vec![hatch(args, at, context)],
        _ => other_manager(args, at, context),
    };
    let finish = |info: CommandInfo| {
        if info.is_noop() && info.needs.tools.is_empty() {
            return info;
        }
        info.with_venv().with_tool(python_tool(program, &[]))
    };
    infos.into_iter().map(finish).collect()
}

fn install_tool(args: &Argv) -> CommandInfo {
    let beside = args.values("--with -w");
    let names = args.operands(&format!("{UV_VALUE_OPTIONS} --python -p --pip-args"));
    let published = names.into_iter().filter(|name| !name.starts_with('.'));
    published.fold(CommandInfo::default(), |info, name| info.with_tool(python_tool(name, &beside)))
}

/// `uvx ruff check` runs as `ruff check`, with the tool installed ahead.
fn run_tool(args: &Argv, start: usize, context: &Context) -> Vec<CommandInfo> {
    let at = start + args.from(start).first_operand(&format!("{UV_VALUE_OPTIONS} --python -p"));
    let options = args.until(at);
    let requirement = options.value("--from --spec").unwrap_or(args.at(at));
    let program = args.at(at).split(['@', '=', '[', '>', '<']).next().unwrap_or_default();
    let program = if program == "build" { "pyproject-build" } else { program };
    let inner = args.from(at).replacing(0, program);
    let beside: Vec<_> = options.values("--with -w").iter().flat_map(|it| it.split(' ')).collect();
    let finish = |mut info: CommandInfo| {
        if context.is_verbatim {
            let download = format!("{} --help", args.until(at + 1));
            let manager = if args.program() == "pipx" { "pipx" } else { "uv" };
            let info = info.with_setup_first(context.setup(download, SetupMode::Prefetch));
            info.self_contained().with_tool(python_tool(manager, &[]))
        } else {
            // CI runs a copy of its own, whichever version the project or the machine has.
            let path = context.env.get("PATH").filter(|path| path.contains("$PATH"));
            let path = format!("${TOOLS_VARIABLE}:{}", path.map_or("$PATH", String::as_str));
            info.env.insert("PATH".to_owned(), path);
            let tool = ToolSpec { unless_on_path: None, ..python_tool(requirement, &beside) };
            info.self_contained().with_tool(tool)
        }
    };
    let wrapped = context.wrapped(&options.to_string());
    let within = if context.is_verbatim { &wrapped } else { context };
    super::read(&inner, within).into_iter().map(finish).collect()
}

fn uv(args: &Argv, at: usize, context: &Context) -> Vec<CommandInfo> {
    let plain = |args: &Argv| args.without(UV_DROPPED, "--python -p --python-preference");
    let info = match args.at(at) {
        "run" => {
            let start =
                at + args.from(at).first_operand(&format!("{UV_VALUE_OPTIONS} --python -p"));
            return uv_run(&plain(&args.until(start)), &args.from(start), context);
        }
        "sync" if args.has("--check") => CommandInfo::default(),
        "sync" => CommandInfo::install(Python, plain(args), context),
        "pip" => pip::read(&args.from(at), "uv pip", context),
        "lock" if args.has("--check --locked --check-exists") => {
            CommandInfo::check(CheckKind::Lock)
                .with_setup(context.setup(plain(args), SetupMode::Prefetch))
        }
        "lock" | "add" | "remove" => cannot_run(refusals::CHANGES_VERSIONS),
        "build" => {
            let elsewhere = plain(args).without("", "-o --out-dir");
            let download = format!("{elsewhere} --out-dir \"$HEDGEROW_ENV/dist\"");
            let info = CommandInfo::check(CheckKind::Build).run_as(plain(args));
            info.with_setup(context.setup(download, SetupMode::Prefetch))
        }
        "export" => CommandInfo { installs: vec![Python], ..CommandInfo::default() }
            .with_setup(context.setup(plain(args), SetupMode::Prefetch)),
        _ => CommandInfo::default(),
    };
    vec![info]
}

fn uv_run(options: &Argv, command: &Argv, context: &Context) -> Vec<CommandInfo> {
    let is_python = options.has("-m --module") || command.at(0).ends_with(".py");
    let wrapper = options.without("-m --module --script -s --", "");
    let prefix = if options.has("-m --module") { "python -m" } else { "python" };
    let inner = if is_python { command.inserting(0, prefix) } else { command.clone() };
    let within = context.wrapped(&wrapper.to_string());
    // The wrapper changes the folder itself, so setup steps and linters start where it does.
    let moved = within.in_dir(options.value("--directory"));
    let has_own_needs = context.repo.text(&context.dir, command.at(0)).contains("# /// script");
    let finish = |mut info: CommandInfo| {
        for dir in info
            .needs
            .setup
            .iter_mut()
            .map(|it| &mut it.step.dir)
            .chain(info.linters.iter_mut().map(|it| &mut it.dir))
            .chain(info.fixes.iter_mut().map(|it| &mut it.0))
        {
            if *dir == moved.dir {
                dir.clone_from(&context.dir);
            }
        }
        if info.is_noop() {
            return info;
        }
        if has_own_needs {
            let download = format!("uv sync --script {}", quote(command.at(0)));
            let info = info.with_setup(context.setup(download, SetupMode::Prefetch));
            return info.self_contained().run_as(format!("{options} {command}"));
        }
        let text = format!("{wrapper} {}", info.command);
        if options.has("--no-sync") {
            return info.run_as(text);
        }
        let sync = context.setup(format!("{wrapper} {NOTHING}"), SetupMode::Install);
        info.self_contained().with_setup_first(sync).run_as(text)
    };
    super::read(&inner, &moved).into_iter().map(finish).collect()
}

fn other_manager(args: &Argv, at: usize, context: &Context) -> Vec<CommandInfo> {
    let manifest = context.repo.data(&context.dir, "pyproject.toml");
    let scripts = &manifest["tool"]["pdm"]["scripts"];
    let is_pdm = args.program() == "pdm";
    let info = match args.at(at) {
        "run" => {
            let start = at + args.from(at).first_operand("");
            let inner = context.wrapped(&args.until(start).to_string());
            let infos = if is_pdm && !scripts[args.at(start)].is_null() {
                vec![pdm_script(scripts, args.at(start), &inner)]
            } else {
                read_wrapped(args, start, &inner)
            };
            let finish = |info: CommandInfo| match info.is_noop() {
                true => info,
                false => info.self_contained().in_project(Python, context),
            };
            return infos.into_iter().map(finish).collect();
        }
        "install" | "sync" => {
            CommandInfo::install(Python, args.without("--no-editable", "--python"), context)
        }
        "check" if args.program() == "poetry" => CommandInfo::check(CheckKind::Lock),
        "lock" if args.has("--check") => CommandInfo::check(CheckKind::Lock),
        "verify" => CommandInfo::check(CheckKind::Lock),
        "lock" | "update" | "add" | "remove" => cannot_run(refusals::CHANGES_VERSIONS),
        "build" => cannot_run(refusals::PACKAGES),
        name if is_pdm && !scripts[name].is_null() => {
            let info = pdm_script(scripts, name, &context.wrapped("pdm run"));
            info.self_contained().in_project(Python, context)
        }
        _ => CommandInfo::default(),
    };
    vec![info]
}

fn pdm_script(scripts: &Value, name: &str, context: &Context) -> CommandInfo {
    let script = &scripts[name];
    let mut lines = [strings(script), strings(&script["shell"])].concat();
    lines.push(strings(&script["cmd"]).join(" "));
    lines.extend(strings(&script["composite"]));
    follow_scripts(&lines, context, &|name, inner| {
        (!scripts[name].is_null()).then(|| pdm_script(scripts, name, inner))
    })
    .classify_as(name)
}

/// Poe the Poet, which keeps its tasks in `pyproject.toml`.
pub(super) fn poe(args: &Argv, context: &Context) -> CommandInfo {
    let manifest = context.repo.data(&context.dir, "pyproject.toml");
    let tasks = &manifest["tool"]["poe"]["tasks"];
    poe_task(tasks, args.at(args.first_operand("")), context).run_as(args)
}

fn poe_task(tasks: &Value, name: &str, context: &Context) -> CommandInfo {
    let task = &tasks[name];
    let listed = [task, &task["sequence"]].into_iter().filter_map(Value::as_array).flatten();
    let parts = listed.chain([task]).flat_map(|it| [it, &it["cmd"], &it["shell"], &it["ref"]]);
    let lines = Vec::from_iter(parts.filter_map(Value::as_str).map(str::to_owned));
    if lines.is_empty() {
        return CommandInfo::unknown().classify_as(name);
    }
    follow_scripts(&lines, context, &|other, inner| {
        (other != name && !tasks[other].is_null()).then(|| poe_task(tasks, other, inner))
    })
    .classify_as(name)
}

/// Follows lines in which the first word may name another script.
fn follow_scripts(
    lines: &[String],
    context: &Context,
    script: &dyn Fn(&str, &Context) -> Option<CommandInfo>,
) -> CommandInfo {
    let Some(inner) = context.nested().filter(|_| context.repo.count_command()) else {
        return CommandInfo::unknown();
    };
    CommandInfo::sum(lines.iter().map(|line| {
        let line = pattern!(r"\{args(?::([^{}]*))?\}").replace_all(line, "$1");
        let name = line.split(' ').next().unwrap_or_default();
        let mut info = script(name, &inner).unwrap_or_default();
        // A script may be named after the program that it runs.
        if !info.verifies() || info.is_unknown {
            info = follow(&line, &inner);
            info.merge(script(name, &inner).filter(CommandInfo::verifies).unwrap_or_default());
        }
        info
    }))
}

fn hatch(args: &Argv, at: usize, context: &Context) -> CommandInfo {
    let prepare = |env: &str, options: &str| {
        context.setup(format!("hatch run{options} {}:{NOTHING}", quote(env)), SetupMode::Install)
    };
    match args.at(at) {
        "test" => {
            let args = args.without("--all -a", "--python -py");
            let collect = context.setup(format!("{args} --collect-only"), SetupMode::Prefetch);
            CommandInfo::tests(Python, context, "").with_setup(collect).run_as(args)
        }
        "fmt" => {
            let fix =
                format!("{} --formatter", args.without("--check --linter -l --formatter -f", ""));
            let mut info = CommandInfo::default()
                .run_as(args.without("--check", "").inserting(at + 1, "--check"));
            if !args.has("--formatter -f") {
                info.add_kind(CheckKind::Lint);
            }
            if !args.has("--linter -l") {
                info.add_kind(CheckKind::Format);
                info.fixes.push((context.dir.clone(), fix));
            }
            info.with_setup(prepare("hatch-static-analysis", ""))
        }
        "check" => {
            let kind = kind_of_name(args.at(at + 1)).unwrap_or(CheckKind::Lint);
            let args = args.without("--fix", "");
            CommandInfo::check(kind)
                .with_setup(context.setup(&args, SetupMode::Prefetch))
                .run_as(args)
        }
        "run" => {
            let is_filter = |index: &usize| args.at(*index).starts_with(['+', '-']);
            let start = (at + 1..).find(|index| !is_filter(index)).unwrap_or(at + 1);
            let options = format!(" {}", args.until(start).from(at + 1));
            let chosen = args.until(at).value("-e --env").map(str::to_owned);
            let chosen = chosen.or(context.env.get("HATCH_ENV").cloned());
            let (env, name) = args
                .at(start)
                .split_once(':')
                .unwrap_or((chosen.as_deref().unwrap_or("default"), args.at(start)));
            let mut inner = context.wrapped(&format!("hatch -e {} run", quote(env)));
            inner.is_verbatim = true;
            let command = args.from(start).replacing(0, name);
            let info = hatch_script(env, name, &inner)
                .unwrap_or_else(|| CommandInfo::sum(super::read(&command, &inner)));
            info.self_contained().with_setup_first(prepare(env, options.trim_end())).run_as(args)
        }
        "build" => cannot_run(refusals::PACKAGES),
        _ => CommandInfo::default(),
    }
}

fn hatch_script(env: &str, name: &str, context: &Context) -> Option<CommandInfo> {
    let own = context.repo.data(&context.dir, "hatch.toml");
    let shared = context.repo.data(&context.dir, "pyproject.toml");
    let base = env.split('.').next().unwrap_or(env);
    let places = [&own["envs"], &shared["tool"]["hatch"]["envs"]];
    let scripts =
        [base, "default"].into_iter().flat_map(|env| places.map(|it| &it[env]["scripts"]));
    let Some(script) = scripts.map(|it| &it[name]).find(|it| !it.is_null()) else {
        let is_built_in = base == "hatch-test" && in_list("run run-cov", name);
        return is_built_in.then(|| CommandInfo::tests(Python, context, ""));
    };
    let other =
        |next: &str, inner: &Context| (next != name).then(|| hatch_script(env, next, inner))?;
    Some(follow_scripts(&strings(script), context, &other).classify_as(name))
}

//! npm, pnpm, Yarn and Bun, their scripts, and JavaScript's test runners.

use hedgerow_formats::{file_name, in_list, pattern};

use super::{CommandInfo, Context, cannot_run, refusals};
use crate::ecosystems::Ecosystem::Node;
use crate::ecosystems::{is_new_yarn, node_manager_tool, node_members};
use crate::repo::{ancestors, entries};
use crate::shell::{Argv, follow};
use crate::text::quote;
use crate::{CheckKind, SetupMode};

const VALUED: &str = "--prefix -C --dir --cwd --filter -F --workspace -w --loglevel --reporter \
    --package -p --workspace-concurrency";

pub(super) fn manager(args: &Argv, context: &Context) -> Vec<CommandInfo> {
    let name = match args.program() {
        "npx" => "npm",
        "pnpx" => "pnpm",
        "bunx" => "bun",
        name => name,
    };
    // To pnpm, `-w` is the workspace's root, and takes no value.
    let valued = if name == "pnpm" { VALUED.replace(" -w ", " ") } else { VALUED.to_owned() };
    let at = args.first_operand(&valued);
    let mut inner = context.in_dir(args.split_at_dashes().0.value("--prefix -C --dir --cwd"));
    inner.launcher = match name {
        "npm" => "npx --no-install ".to_owned(),
        "pnpm" => "pnpm exec ".to_owned(),
        _ => format!("{name} run "),
    };
    let next = at + args.from(at).first_operand(&valued);
    let info = match args.at(at) {
        _ if args.program() != name => fetched_program(args, at, &inner),
        "dlx" | "x" => fetched_program(args, next, &inner),
        "exec" => installed_program(&args.from(next), &inner),
        "install" | "i" | "add" if args.has("-g --global") => return vec![global(args, at)],
        "ci" | "install" | "i" | "clean-install" if next >= args.0.len() => install(args, context),
        "" if name == "yarn" => install(args, context),
        "install-ci-test" | "cit" | "install-test" | "it" => {
            let first = if args.at(at).contains("ci") { "ci" } else { "install" };
            let steps = [first, "test"].map(|it| Argv::literal(&[name, it]));
            return steps.iter().flat_map(|step| super::read(step, context)).collect();
        }
        "install" | "i" | "add" | "update" | "up" | "upgrade" | "remove" | "uninstall" | "link" => {
            return vec![cannot_run(refusals::CHANGES_VERSIONS)];
        }
        "pack" => return vec![cannot_run(refusals::PACKAGES)],
        "config" | "cache" | "store" | "ls" | "list" | "why" | "set" | "version" | "" => {
            return vec![CommandInfo::default()];
        }
        "dedupe" if args.has("--check") => CommandInfo::check(CheckKind::Lock),
        "test" if name == "bun" => CommandInfo::tests(Node, &inner, ""),
        "workspace" => in_members(
            args.texts().skip(at + 2).find(|it| *it != "run").unwrap_or_default(),
            &inner,
        ),
        "workspaces" => in_members(args.texts().last().unwrap_or_default(), &inner),
        action => {
            let at = if in_list("run run-script", action) { next } else { at };
            let wanted = if args.at(at) == "t" { "test" } else { args.at(at) };
            let own = args.split_at_dashes().0;
            if own.has("-r --recursive --filter -F --workspaces -ws --workspace")
                || name == "npm" && own.has("-w")
            {
                in_members(wanted, &inner)
            } else if let Some(info) = script(wanted, &args.from(at + 1), &inner) {
                info
            } else if name == "npm" {
                return vec![match args.has("--if-present") {
                    true => CommandInfo::default(),
                    false => cannot_run("package.json has no such script"),
                }];
            } else {
                installed_program(&args.from(at), &inner)
            }
        }
    };
    let mut info = info.requiring("node");
    info.needs.tools.extend(node_manager_tool(context.repo, &inner.dir, name));
    info.needs.env.insert("NPM_CONFIG_UPDATE_NOTIFIER".to_owned(), "false".to_owned());
    if info.installs.is_empty() || args.has("run run-script") {
        return vec![info.in_project(Node, &inner).run_as(args)];
    }
    // An install runs these hooks once, but what they build must be rebuilt for each commit.
    let builds = |hook: &&str| {
        script(hook, &Argv::default(), &inner)
            .is_some_and(|it| it.kinds.contains(&CheckKind::Build))
    };
    let hooks =
        ["postinstall", "prepare"].into_iter().filter(|_| !context.is_verbatim).filter(builds);
    let again = hooks.flat_map(|hook| super::read(&Argv::literal(&[name, "run", hook]), context));
    [info.run_as(args)].into_iter().chain(again).collect()
}

fn install(args: &Argv, context: &Context) -> CommandInfo {
    let mut args = args.clone();
    if args.program() == "npm" {
        let has_lock = context.repo.nearest(&context.dir, "package-lock.json npm-shrinkwrap.json");
        let no_lock = if has_lock.is_none() && !args.has("ci") { "--no-package-lock" } else { "" };
        let options = format!("{no_lock} --no-audit --no-fund");
        args = args
            .without("--no-package-lock --no-audit --no-fund", "")
            .inserting(usize::MAX, &options);
    }
    let folder = args.value("--prefix -C --dir --cwd").unwrap_or(".");
    let dir = context.in_dir(Some(folder)).dir;
    let no_scripts = match args.program() {
        "yarn" if ancestors(&dir).any(|dir| is_new_yarn(context.repo, dir)) => "--mode=skip-build",
        // npm otherwise still runs `prepare` for a workspace's packages.
        "npm" => "--ignore-scripts --no-bin-links",
        _ => "--ignore-scripts",
    };
    // Remove `node_modules`, or the real install would skip the packages and their scripts.
    let fetch = format!("{args} {no_scripts} && rm -rf {}/node_modules", quote(folder));
    let fetch = context.setup(fetch, SetupMode::Install).step.command;
    let mut info = CommandInfo::install(Node, args, context);
    info.needs.setup.iter_mut().for_each(|setup| setup.fetch = Some(fetch.clone()));
    info
}

fn global(args: &Argv, at: usize) -> CommandInfo {
    let mut info = CommandInfo::default();
    for package in args.from(at).operands("") {
        if !pattern!("^(npm|corepack)(@|$)").is_match(package) {
            let tool = crate::ToolSpec::exactly(crate::Installer::Npm, vec![package.to_owned()]);
            info = info.with_tool(tool);
        }
    }
    info
}

fn installed_program(args: &Argv, context: &Context) -> CommandInfo {
    let Some(inner) = context.nested() else { return CommandInfo::unknown() };
    CommandInfo::sum(super::read(args, &inner))
}

/// `npx` downloads a program that the project does not have.
fn fetched_program(args: &Argv, at: usize, context: &Context) -> CommandInfo {
    let package = args.at(at);
    let name = package.rsplit_once('@').filter(|it| !it.0.is_empty()).map_or(package, |it| it.0);
    let info = installed_program(&args.from(at).replacing(0, name), context);
    let is_declared = ancestors(&context.dir).any(|dir| {
        let manifest = context.repo.text(dir, "package.json");
        manifest.contains(&format!("{}\"", if name == "tsc" { "typescript" } else { name }))
    });
    if is_declared || info.kinds.is_empty() {
        return info;
    }
    info.with_setup(context.setup(format!("{} --version", args.until(at + 1)), SetupMode::Prefetch))
}

/// A package's script, with those that run before and after it.
fn script(name: &str, extra: &Argv, context: &Context) -> Option<CommandInfo> {
    let dir = context.repo.nearest(&context.dir, "package.json")?;
    let manifest = context.repo.data(&dir, "package.json");
    let text = manifest["scripts"][name].as_str()?;
    let mut inner = context.clone();
    inner.dir = dir;
    let extra = if extra.at(0) == "--" { extra.from(1) } else { extra.clone() };
    let around =
        |prefix: &str| manifest["scripts"][format!("{prefix}{name}")].as_str().unwrap_or_default();
    let lines = [around("pre"), &format!("{text} {extra}"), around("post")];
    Some(CommandInfo::sum(lines.map(|line| follow(line, &inner))).classify_as(name))
}

fn in_members(name: &str, context: &Context) -> CommandInfo {
    let mut sum = CommandInfo::default();
    for dir in node_members(context.repo, &context.dir) {
        let mut inner = context.clone();
        inner.dir = dir;
        sum.merge(script(name, &Argv::default(), &inner).unwrap_or_default());
    }
    sum.fixes.clear();
    sum.classify_as(name)
}

/// The scripts whose names match `lint:*`, or pnpm's `/^lint:/`.
fn matching_scripts(wanted: &str, context: &Context) -> CommandInfo {
    let manifest = context.repo.data(&context.dir, "package.json");
    let start = wanted.trim_start_matches(['/', '^']).split(['*', '/']).next().unwrap_or_default();
    let is_pattern = start != wanted;
    let start = start.trim_end_matches('.');
    let names = entries(&manifest["scripts"]).map(|(name, _)| name);
    let names =
        names.filter(|name| if is_pattern { name.starts_with(start) } else { *name == wanted });
    CommandInfo::sum(names.filter_map(|name| script(name, &Argv::default(), context)))
}

pub(super) fn program(args: &Argv, context: &Context) -> Option<CommandInfo> {
    let tests = || {
        let selection = args.values("--config -c --project --selectProjects").join(" ");
        CommandInfo::tests(Node, context, &selection)
    };
    let info = match args.program() {
        _ if args.at(0).starts_with("/^") => matching_scripts(args.at(0), context),
        "vitest" if args.at(1) == "bench" => cannot_run(refusals::VERIFIES_NOTHING),
        "jest" | "vitest" | "mocha" | "_mocha" | "ava" | "tap" | "tape" | "uvu" | "jasmine"
        | "borp" | "qunit" | "karma" | "cucumber-js" => tests(),
        "node" | "tsx" | "ts-node" if args.has("--test") => tests(),
        "node" if args.has("--run") => matching_scripts(args.value("--run")?, context),
        "node" if args.has("-e -p --eval -v") => return Some(CommandInfo::default()),
        "node" | "tsx" | "ts-node" => {
            let at = args.first_operand("-r --require --import --loader");
            if args.at(at).contains("node_modules/") {
                let name = file_name(args.at(at)).trim_end_matches(".js");
                installed_program(&args.from(at).replacing(0, name), context)
            } else {
                CommandInfo::unknown().classify_as(args.at(at))
            }
        }
        "run-s" | "run-p" | "npm-run-all" | "concurrently" => {
            CommandInfo::sum(args.operands("").into_iter().map(|it| match it.contains(' ') {
                true => follow(it, context),
                false => matching_scripts(it.trim_start_matches("npm:"), context),
            }))
        }
        "turbo" | "lerna" | "nx" => {
            let tasks = args.operands("").into_iter().filter(|it| !in_list("run run-many", it));
            CommandInfo::sum(tasks.map(|task| in_members(task, context)))
        }
        "husky" | "rimraf" | "simple-git-hooks" | "lefthook" | "patch-package" => {
            return Some(CommandInfo::default());
        }
        _ => return None,
    };
    let info = info.requiring("node").run_as(args);
    let has_manifest = context.repo.nearest(&context.dir, "package.json").is_some();
    Some(if has_manifest { info.in_project(Node, context) } else { info })
}

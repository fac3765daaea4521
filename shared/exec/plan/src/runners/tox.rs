//! A call of tox becomes one check for each environment that is worth running here.

use hedgerow_formats::{in_list, pattern};

use super::tox_config::{ToxConfig, env_names};
use crate::commands::{CommandInfo, Context, builds_offline, cannot_run, refusals};
use crate::ecosystems::Ecosystem::Python;
use crate::shell::{Argv, follow};
use crate::text::{UNKNOWN, mentions, quote};
use crate::{CheckKind, SetupMode};

const MAX_TEST_ENVS: usize = 2;
const MAX_ENVS: usize = 12;
const VALUED: &str = "-e -f -m -c --conf -x --override --installpkg --workdir --root --colored";

pub(crate) fn read(args: &Argv, context: &Context) -> Vec<CommandInfo> {
    let (own, passed) = args.split_at_dashes();
    let action = own.at(1);
    if own.has("--notest -n -l -a --listenvs --showconfig")
        || in_list("list l config c devenv", action)
    {
        return vec![CommandInfo::default()];
    }
    let Some(config) = ToxConfig::find(context.repo, &context.dir, own.value("-c --conf")) else {
        return vec![cannot_run("its folder has no tox settings")];
    };
    let mut kept = vec!["tox".to_owned()];
    for option in ["-c", "--conf", "-x", "--override"] {
        kept.extend(own.values(option).iter().map(|value| format!("{option} {}", quote(value))));
    }
    let (named, is_explicit) = requested(&own, &config, context);
    let version = context.python.as_deref().unwrap_or_default();
    let fits = |env: &String| python_of(env).is_none_or(|wanted| wanted == version);
    let mut envs: Vec<_> = named.iter().filter(|it| fits(it)).cloned().collect();
    // tox accepts any Python version as a factor, so substitute ours if the list lacks it.
    if !envs.iter().any(|env| python_of(env).is_some()) {
        let other = named.iter().rfind(|env| python_of(env).is_some_and(|it| it.starts_with('3')));
        let own_factor = format!("py{}", version.replace('.', ""));
        let renamed = other
            .map(|env| pattern!(r"(py)?3\.?\d+t?").replace(env, own_factor.as_str()).into_owned());
        envs.splice(0..0, renamed);
    }
    if envs.is_empty() {
        return vec![cannot_run("its environments are for another Python")];
    }
    let (mut infos, mut tests) = (Vec::new(), 0);
    for env in envs.iter().take(MAX_ENVS) {
        let mut info = environment(&config, env, &kept.join(" "), &passed, context);
        if info.refusal.as_ref().is_some_and(|it| it.is_strict) {
            infos.push(info);
            continue;
        }
        if info.kinds.contains(&CheckKind::Test) {
            tests += 1;
            // Only the first setup must succeed, and only if it installs nothing from a URL.
            if tests > 1 || config.lines(env, "deps").iter().any(|it| it.contains("://")) {
                info.needs.make_optional();
            }
            if tests > MAX_TEST_ENVS && !context.is_verbatim {
                info = cannot_run("other environments run these tests").run_as(info.command);
            }
        } else if info.rewrites && !is_explicit && !context.is_verbatim {
            info = cannot_run("it rewrites files").run_as(info.command);
        }
        infos.push(info);
    }
    infos
}

/// The environments that a call asks for, and whether it names them itself.
fn requested(args: &Argv, config: &ToxConfig, context: &Context) -> (Vec<String>, bool) {
    let mut lists = args.values("-e");
    lists.extend(
        args.texts()
            .filter_map(|it| it.strip_prefix("-e"))
            .filter(|it| !it.is_empty() && !it.starts_with('=')),
    );
    if lists.is_empty() {
        lists.extend(context.env.get("TOXENV").map(String::as_str));
    }
    let is_known = |list: &&str| !list.contains('$') && !list.contains(UNKNOWN) && *list != "ALL";
    let mut named: Vec<_> = lists.into_iter().filter(is_known).flat_map(env_names).collect();
    named.extend(args.values("-m").into_iter().flat_map(|label| config.labelled(label)));
    if !named.is_empty() {
        return (named, true);
    }
    let mut envs = config.env_list();
    if args.has("-f") {
        let mut factors = args.values("-f");
        factors.extend(
            args.operands(VALUED).into_iter().filter(|it| !in_list("run r run-parallel p", it)),
        );
        let factors: Vec<_> =
            factors.iter().filter(|it| is_known(it)).flat_map(|it| it.split('-')).collect();
        let has = |env: &str, factor: &str| {
            env.split('-')
                .any(|it| it == factor || python_of(factor).is_some() && python_of(it).is_some())
        };
        envs = config.all_envs();
        envs.retain(|env| factors.iter().all(|factor| has(env, factor)));
    }
    (if envs.is_empty() { vec!["py".to_owned()] } else { envs }, false)
}

/// The interpreter that an environment's name asks for: `3.12`, or the factor of an unusual one.
fn python_of(env: &str) -> Option<String> {
    env.split('-').find_map(|factor| {
        match pattern!(r"^(?:py([23])\.?|(3)\.)(\d+t?)$").captures(factor) {
            Some(found) => {
                Some(format!("{}.{}", found.get(1).or(found.get(2))?.as_str(), &found[3]))
            }
            None => pattern!("^(pypy|graalpy|jython)").is_match(factor).then(|| factor.to_owned()),
        }
    })
}

fn environment(
    config: &ToxConfig,
    env: &str,
    tox: &str,
    passed: &Argv,
    context: &Context,
) -> CommandInfo {
    let call = format!("{tox} -e {}", quote(env));
    let mut inner = context.in_venv(&format!(".tox/{env}"));
    inner = inner.in_dir(config.lines(env, "change_dir changedir").first().map(String::as_str));
    let lines = [config.lines(env, "commands_pre"), config.lines(env, "commands")].concat();
    let mut info = CommandInfo::sum(lines.iter().map(|line| match line.strip_prefix('-') {
        Some(line) => follow(&format!("{line} || true"), &inner),
        None => follow(line, &inner),
    }));
    let is_plain = python_of(env).is_some() || in_list("py py3 python", env);
    if !mentions(env, "report clean erase") {
        info = info.classify_as(if is_plain { "test" } else { env });
    }
    if info.kinds.is_empty() {
        if !info.calls_pre_commit {
            info.merge(cannot_run(refusals::VERIFIES_NOTHING));
        }
        info.installs.clear();
        return info.run_as(call);
    }
    if info.kinds.contains(&CheckKind::Test) {
        // Environments of one project differ in their dependencies, and the second is worth a run.
        let selection = if env.contains('-') || !is_plain { env } else { "" };
        info.suites = CommandInfo::tests(Python, context, selection).suites;
    }
    info.installs.clear();
    info.needs.make_optional();
    let mut info = info.self_contained().with_venv().with_package("tox", "tox", true);
    // uv's runner builds the project from its cache. pip would need the network each time.
    let uses_lock = config.lines(env, "runner").iter().any(|it| it.contains("lock"));
    let (setup, check) = match uses_lock || context.is_verbatim {
        true => ("", ""),
        false => (" --develop", " --develop --skip-pkg-install"),
    };
    if context.is_verbatim && !uses_lock {
        info = builds_offline(info, context);
    }
    let info =
        info.with_setup_first(context.setup(format!("{call}{setup} --notest"), SetupMode::Install));
    info.run_as(format!("{call}{check} {passed}").trim_end())
}

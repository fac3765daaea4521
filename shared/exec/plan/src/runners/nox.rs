//! A call of nox becomes one check for each session. A noxfile is a program, so only its sessions'
//! names and the literal words of their commands are read.

use hedgerow_formats::{in_list, pattern};

use crate::commands::{self, CommandInfo, Context, cannot_run, python_tool, refusals};
use crate::ecosystems::Ecosystem::Python;
use crate::shell::Argv;
use crate::text::{option_args, quote};
use crate::{CheckKind, SetupMode};

const MAX_SESSIONS: usize = 8;

struct NoxSession<'a> {
    name: String,
    decorators: &'a str,
    body: &'a str,
}

pub(crate) fn read(args: &Argv, context: &Context) -> Vec<CommandInfo> {
    let (own, passed) = args.split_at_dashes();
    if own.has("--install-only -l --list --list-sessions") {
        return vec![CommandInfo::default()];
    }
    let file = own.value("-f --noxfile");
    let text = context.repo.text(&context.dir, file.unwrap_or("noxfile.py"));
    let sessions = sessions(&text);
    let mut names = listed(&own, "-s -e --session --sessions");
    names.extend(context.env.get("NOXSESSION").cloned().filter(|_| names.is_empty()));
    for tag in listed(&own, "-t --tags") {
        let tagged = sessions.iter().filter(|it| literals(it.decorators).contains(&tag));
        names.extend(tagged.map(|it| it.name.clone()));
    }
    if names.is_empty() {
        let default = pattern!(r"options\.sessions\s*=\s*[\[(]([^\])]*)").captures(&text);
        names = default.map(|it| literals(&it[1])).unwrap_or_else(|| {
            let default = sessions.iter().filter(|it| !it.decorators.contains("default=False"));
            default.map(|it| it.name.clone()).collect()
        });
    }
    let nox = format!("nox{}", option_args("-f", file.as_slice()));
    let read = |name: &String| {
        let base = pattern!(r"(-(pypy-?)?\d[\d.]*t?|-pypy\d?)?(\(.*)?$").replace(name, "");
        match sessions.iter().find(|it| it.name == base) {
            Some(session) => session.read(name, &nox, &passed, &text, context),
            None => cannot_run("the noxfile has no such session")
                .run_as(format!("{nox} -s {}", quote(name))),
        }
    };
    names.iter().take(MAX_SESSIONS).map(read).collect()
}

/// The words after one of the options, up to the next option.
fn listed(args: &Argv, options: &str) -> Vec<String> {
    let (mut values, mut is_listing) = (Vec::new(), false);
    for word in args.texts() {
        if word.starts_with('-') {
            let (option, value) = word.split_once('=').unwrap_or((word, ""));
            is_listing = in_list(options, option)
                || pattern!("^-[rR]s$").is_match(option) && in_list(options, "-s");
            values.extend((is_listing && !value.is_empty()).then(|| value.to_owned()));
        } else if is_listing {
            values.push(word.to_owned());
        }
    }
    values
}

fn literals(code: &str) -> Vec<String> {
    let found = pattern!(r#""([^"\n]*)"|'([^'\n]*)'"#).captures_iter(code);
    found.filter_map(|it| Some(it.get(1).or(it.get(2))?.as_str().to_owned())).collect()
}

fn sessions(text: &str) -> Vec<NoxSession<'_>> {
    let function = pattern!(r"(?m)^(@(?s:.)*?)^def (\w+)\(.*\n((?:[ \t)#].*\n?|\n)*)");
    let found = function.captures_iter(text).filter(|it| it[1].contains("session"));
    let session = |found: regex::Captures<'_>| -> Option<(String, _, _)> {
        let renamed = pattern!(r#"\bname\s*=\s*["']([^"']+)"#).captures(&found[1]);
        let name = renamed.map_or(found[2].to_owned(), |it| it[1].to_owned());
        Some((name, found.get(1)?.range(), found.get(3)?.range()))
    };
    let ranges = found.filter_map(session);
    ranges
        .map(|(name, above, body)| NoxSession { name, decorators: &text[above], body: &text[body] })
        .collect()
}

impl NoxSession<'_> {
    fn read(
        &self,
        asked: &str,
        nox: &str,
        passed: &Argv,
        noxfile: &str,
        context: &Context,
    ) -> CommandInfo {
        let has_venv = !pattern!(r#"python\s*=\s*False|venv_backend\s*=\s*["']none"#)
            .is_match(self.decorators);
        let version =
            context.python.as_deref().filter(|_| has_venv && self.decorators.contains("python"));
        let parameters = asked.find('(').map_or("", |at| &asked[at..]);
        let name = match version {
            Some(version) => format!("{}-{version}{parameters}", self.name),
            None => format!("{}{parameters}", self.name),
        };
        let force = version.map(|it| format!(" --force-python {it}")).unwrap_or_default();
        let call = format!(
            "{nox} -s {}{force}",
            quote(if parameters.is_empty() { &self.name } else { &name })
        );
        // A session with one interpreter has no version in its folder's name.
        let is_single = pattern!(r#"python\s*=\s*["']"#).is_match(self.decorators);
        let folder = |name: &str| {
            pattern!(r"\W+").replace_all(&name.to_lowercase(), "-").trim_matches('-').to_owned()
        };
        let venv = format!(
            ".nox/{}",
            folder(if is_single && version.is_none() { &self.name } else { &name })
        );
        let Some(inner) = context.in_venv(&venv).nested() else { return CommandInfo::unknown() };
        let calls = pattern!(r"\.run\(((?:[^()]|\([^()]*\))*)\)").captures_iter(self.body);
        let commands = calls.map(|call| Argv::literal(&literals(&call[1])));
        let mut info = CommandInfo::sum(commands.flat_map(|args| commands::read(&args, &inner)));
        info.is_unknown |= info.is_noop();
        info.installs.clear();
        info.needs.setup.clear();
        // The fix commands would lack the arguments that the noxfile computes.
        info.fixes.clear();
        let mut info = info.classify_as(&self.name).self_contained().with_venv();
        if info.kinds.is_empty() {
            if !info.calls_pre_commit {
                info.merge(cannot_run(refusals::VERIFIES_NOTHING));
            }
            return info.run_as(call);
        }
        if info.kinds.contains(&CheckKind::Test) {
            let selection = if in_list("test tests", &self.name) { "" } else { &self.name };
            info.suites = CommandInfo::tests(Python, context, selection).suites;
        }
        info = info.with_package("nox", "nox", true);
        info = info.with_setup(context.setup(format!("{call} --install-only"), SetupMode::Install));
        if noxfile.contains("uv") {
            info = info.with_tool(python_tool("uv", &[]));
        }
        let imports_project =
            info.kinds.iter().any(|it| !matches!(it, CheckKind::Lint | CheckKind::Format));
        if has_venv
            && imports_project
            && crate::ecosystems::is_python_package(context.repo, &context.dir)
        {
            // The session may have installed a copy of the project, which would go stale.
            let again = format!(
                "for python in .nox/{}*/bin/python; do \"$python\" -m pip install -q --no-deps -e . \
                 || uv pip install --python \"$python\" --no-deps -e . || exit; done",
                folder(&self.name)
            );
            let mut outside = context.clone();
            outside.wrapper.clear();
            info = info.with_setup(outside.setup(again, SetupMode::Install));
        }
        info.run_as(format!("{call} -R {passed}").trim_end())
    }
}

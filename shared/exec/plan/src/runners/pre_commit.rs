//! Turns pre-commit's hooks into checks. Each hook is installed from its package, not from a clone
//! of its repository. The real pre-commit still selects the files, using a generated configuration.

use hedgerow_formats::{file_name, in_list, pattern};
use serde_json::{Value, json};

use super::known_hooks::{Hook, HookRepo, NOT_CHECKS, SMALL_HOOKS, SOURCES};
use crate::commands::{Context, Requirements, package_name, python_tool, refusals};
use crate::draft::{CheckRole, DraftCheck, UnitDraft};
use crate::installs::InstallPlanner;
use crate::repo::RepoTree;
use crate::shell::follow;
use crate::text::{option_args, push_new, quote};
use crate::yaml::Yaml;
use crate::{Check, CheckKind, Installer, LinterCall, ROOT, SetupMode, ShellStep, ToolSpec};

const FILE: &str = ".pre-commit-config.yaml";
const WRITTEN: &str = "pre-commit.json";
const OPTIONS: &str = "--config \"$HEDGEROW_ENV/pre-commit.json\"";
const KEPT_KEYS: &str = "args files exclude types types_or exclude_types always_run pass_filenames \
    require_serial entry";
const MAX_HOOKS: usize = 100;

/// Hooks that are installed together.
#[derive(Default)]
struct HookGroup {
    name: String,
    tool: Option<ToolSpec>,
    hooks: Vec<Value>,
    checks: Vec<DraftCheck>,
}

struct PreCommitConfig<'a> {
    text: &'a str,
    yaml: Yaml,
    context: Context<'a>,
    groups: Vec<HookGroup>,
    /// Collects the hooks that are left out.
    notes: UnitDraft,
}

pub(crate) fn drafts(installs: &InstallPlanner) -> Vec<UnitDraft> {
    let text = installs.repo.text(ROOT, FILE);
    let context = Context::new(installs.repo, ROOT);
    let mut notes = UnitDraft::new(FILE, FILE, &context);
    let yaml = Yaml::parse(&text).unwrap_or_else(|cause| {
        notes.leave_out(FILE, &format!("it is not valid YAML: {cause}"));
        Yaml::Null
    });
    let mut config =
        PreCommitConfig { text: &text, yaml: yaml.clone(), context, groups: Vec::new(), notes };
    let hooks = yaml["repos"]
        .items()
        .iter()
        .flat_map(|repo| repo["hooks"].items().iter().map(move |it| (repo, it)));
    for (repo, hook) in hooks.take(MAX_HOOKS) {
        if let Err(reason) = config.add(repo, hook) {
            config.notes.leave_out(&format!("pre-commit run {}", hook["id"].text()), reason);
        }
    }
    let groups = std::mem::take(&mut config.groups);
    let mut drafts: Vec<_> =
        groups.into_iter().map(|group| config.draft(group, installs)).collect();
    drafts.push(config.notes);
    drafts
}

/// The requirement for a package that a hook pins.
pub(crate) fn pinned(repo: &RepoTree, package: &str) -> Option<String> {
    let text = repo.text(ROOT, FILE);
    let yaml = Yaml::parse(&text).ok()?;
    yaml["repos"].items().iter().find_map(|entry| {
        let source = source_of(entry).filter(|it| it.package == package)?;
        requirement(source, entry["rev"].text(), &text)
    })
}

fn source_of(repo: &Yaml) -> Option<&'static HookRepo> {
    let name = file_name(repo["repo"].text().trim_end_matches('/'))
        .trim_end_matches(".git")
        .to_lowercase();
    SOURCES.iter().find(|source| in_list(source.names, &name))
}

fn requirement(source: &HookRepo, rev: &str, text: &str) -> Option<String> {
    let is_commit = pattern!("^[0-9a-f]{7,}$").is_match(rev);
    // `pre-commit autoupdate --freeze` keeps the tag in a comment.
    let comment = || text.lines().find(|line| line.contains(rev))?.split_once('#').map(|it| it.1);
    let tag = if is_commit { comment()? } else { rev };
    let version =
        pattern!(r"\d+(\.\d+)*((a|b|rc|\.post|-alpha\.|-beta\.)\d+)?").find(tag)?.as_str();
    Some(match source.installer {
        Installer::Pip if version.contains('.') => format!("{}=={version}", source.package),
        Installer::Pip => format!("{}=={version}.*", source.package),
        _ => format!("{}@{version}", source.package),
    })
}

impl PreCommitConfig<'_> {
    fn add(&mut self, repo: &Yaml, hook: &Yaml) -> Result<(), &'static str> {
        let id = hook["id"].text();
        let stages = hook.get("stages").unwrap_or(&self.yaml["default_stages"]).texts();
        if !stages.is_empty() && !stages.iter().any(|it| in_list("commit pre-commit", it)) {
            return Err("it does not run on a commit's files");
        }
        if in_list(NOT_CHECKS, id) {
            return Err("it checks how a commit is made, not its files");
        }
        if repo["repo"].text() == "local" {
            return self.add_local(hook);
        }
        let unknown = "hedgerow knows no package for this hook";
        let source = source_of(repo).ok_or(unknown)?;
        let known = source.hooks.iter().find(|it| in_list(it.ids, id)).ok_or(unknown)?;
        let requirement = requirement(source, repo["rev"].text(), self.text)
            .ok_or("its revision names no version")?;
        let mut packages = vec![requirement];
        for extra in hook["additional_dependencies"].texts() {
            // Such as `prettier@3` for a mirror that has stopped, or `.[toml]`.
            if let Some(extras) = extra.strip_prefix('.') {
                packages[0] = packages[0].replacen("==", &format!("{extras}=="), 1);
            } else if extra.starts_with(&format!("{}@", source.package)) {
                packages[0] = extra;
            } else {
                packages.push(extra);
            }
        }
        let tool = ToolSpec::exactly(source.installer, packages);
        let mut written = defaults(id, known);
        // Before this release, ruff had no subcommands.
        if tool.packages[0].starts_with("ruff==0.0.") && known.kind == CheckKind::Lint {
            written["entry"] = "ruff --force-exclude".into();
        }
        for (key, value) in hook.entries().iter().filter(|it| in_list(KEPT_KEYS, &it.0)) {
            written[key] = value.to_json();
        }
        let is_small = source.package == SMALL_HOOKS;
        let mut candidate = self.candidate(if is_small { "" } else { id }, &[known.kind]);
        if source.package == "ruff" && known.kind == CheckKind::Lint {
            let fixing = "--fix --exit-non-zero-on-fix --show-fixes --unsafe-fixes --fix-only";
            let mut args = vec!["--force-exclude".to_owned()];
            args.extend(hook["args"].texts().into_iter().filter(|it| !in_list(fixing, it)));
            let (name, program, dir) = ("ruff".to_owned(), "ruff".to_owned(), ROOT.to_owned());
            let call = LinterCall { name, program, dir, args, ..LinterCall::default() };
            candidate.check.linters.push(self.limited(call, hook));
        }
        if is_small {
            candidate.check.fix = Some(fix(&candidate.check.step.command));
        }
        self.join(&package_name(source.package), Some(tool), written, candidate);
        Ok(())
    }

    fn add_local(&mut self, hook: &Yaml) -> Result<(), &'static str> {
        let (id, language) = (hook["id"].text(), hook["language"].text());
        let mut written = hook.to_json();
        if let Some(keys) = written.as_object_mut() {
            keys.retain(|key, _| {
                !in_list("language_version stages minimum_pre_commit_version", key)
            });
        }
        if in_list("pygrep fail", language) {
            self.join("patterns", None, written, self.candidate("", &[CheckKind::Lint]));
            return Ok(());
        }
        if !in_list("system script unsupported unsupported_script python node", language) {
            return Err("hedgerow does not set up this hook's language");
        }
        let line = format!("{}{}", hook["entry"].text(), option_args("", &hook["args"].texts()));
        let mut info = follow(&line, &self.context).classify_as(id);
        if info.refusal.as_ref().is_some_and(|it| it.is_strict || !info.verifies()) {
            return Err(refusals::VERIFIES_NOTHING);
        }
        if info.kinds.contains(&CheckKind::Test) {
            return Err("the tests run separately from pre-commit");
        }
        if !info.verifies() {
            info.kinds = vec![CheckKind::Lint];
        }
        let mut candidate = self.candidate(id, &info.kinds);
        candidate.check.linters =
            info.linters.into_iter().map(|it| self.limited(it, hook)).collect();
        let packages = hook["additional_dependencies"].texts();
        let is_installed = in_list("python node", language);
        if is_installed && !packages.is_empty() {
            written["language"] = "system".into();
            written["additional_dependencies"] = json!([]);
            let installer = if language == "node" { Installer::Npm } else { Installer::Pip };
            if hook["entry"].text().starts_with("python") || hook["entry"].text().contains('/') {
                // A script needs the interpreter that has the packages.
                let install = format!("python -m pip install{}", option_args("", &packages));
                candidate.needs = Requirements { venv: true, pip: true, ..Requirements::default() };
                candidate.needs.setup.push(self.context.setup(install, SetupMode::Prefetch));
                self.join(id, None, written, candidate);
            } else {
                self.join(id, Some(ToolSpec::exactly(installer, packages)), written, candidate);
            }
            return Ok(());
        }
        written["language"] = if language.ends_with("script") { "script" } else { "system" }.into();
        info.needs.make_optional();
        let name = info.needs.requires.first().cloned().unwrap_or("local".to_owned());
        candidate.needs = info.needs;
        self.join(&name, None, written, candidate);
        Ok(())
    }

    fn limited(&self, mut call: LinterCall, hook: &Yaml) -> LinterCall {
        call.only = [self.yaml["files"].texts(), hook["files"].texts()].concat();
        call.except = [self.yaml["exclude"].texts(), hook["exclude"].texts()].concat();
        call
    }

    /// The check that runs one hook or, if `id` is empty, all the hooks of its group.
    fn candidate(&self, id: &str, kinds: &[CheckKind]) -> DraftCheck {
        let id = if id.is_empty() { String::new() } else { format!(" {}", quote(id)) };
        let command = format!("pre-commit run{id} --all-files --show-diff-on-failure {OPTIONS}");
        let step = ShellStep {
            command,
            dir: ROOT.to_owned(),
            source: FILE.to_owned(),
            ..ShellStep::default()
        };
        let mut check = Check::of_kinds(step, kinds);
        check.shown_as = Some(format!("pre-commit run{id} --all-files"));
        check.fix = (check.kind == CheckKind::Format).then(|| fix(&check.step.command));
        DraftCheck {
            check,
            needs: Requirements::default(),
            suites: Vec::new(),
            role: CheckRole::Check,
        }
    }

    fn join(&mut self, name: &str, tool: Option<ToolSpec>, hook: Value, candidate: DraftCheck) {
        let known = self.groups.iter().position(|it| it.name == name && it.tool == tool);
        let at = known.unwrap_or_else(|| {
            self.groups.push(HookGroup { name: name.to_owned(), tool, ..HookGroup::default() });
            self.groups.len() - 1
        });
        let group = &mut self.groups[at];
        group.hooks.push(hook);
        match group.checks.iter_mut().find(|it| it.check.step == candidate.check.step) {
            Some(same) => push_new(&mut same.check.linters, candidate.check.linters),
            None => group.checks.push(candidate),
        }
    }

    fn draft(&self, group: HookGroup, installs: &InstallPlanner) -> UnitDraft {
        let mut draft = UnitDraft::new(&format!("pre-commit: {}", group.name), FILE, &self.context);
        let mut written = json!({ "repos": [{ "repo": "local", "hooks": group.hooks }] });
        for (key, value) in self.yaml.entries().iter().filter(|it| in_list("files exclude", &it.0))
        {
            written[key] = value.to_json();
        }
        draft.base.files.insert(WRITTEN.to_owned(), format!("{written:#}\n"));
        if group.tool.as_ref().is_some_and(|it| it.installer == Installer::Npm) {
            draft.base.requires.push("node".to_owned());
        }
        draft.base.tools.extend(group.tool);
        draft.base.tools.push(python_tool("pre-commit", &[]));
        draft.checks = group.checks;
        installs.complete(&mut draft, false);
        draft.base.make_optional();
        draft
    }
}

/// A hook fails when it changes a file, and passes when it is run again.
fn fix(command: &str) -> String {
    let command = command.replace(" --show-diff-on-failure", "");
    format!("{command} || {command}")
}

fn defaults(id: &str, known: &Hook) -> Value {
    let words = |list: &str| list.split_whitespace().map(Value::from).collect::<Value>();
    json!({
        "id": id,
        "name": id,
        "language": "system",
        "entry": if known.entry.is_empty() { id } else { known.entry },
        "args": words(known.args),
        "types": if known.types == "symlink" { words("symlink") } else { words("file") },
        "types_or": words(known.types),
        "exclude_types": if known.types == "executable" { words("binary") } else { words("") },
        "files": known.files.trim_start_matches('!'),
        "pass_filenames": !known.files.starts_with('!'),
        "require_serial": true,
    })
}

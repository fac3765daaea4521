//! The workflows of GitHub, Gitea and Forgejo.

use hedgerow_formats::{file_name, in_list, pattern};

use super::expression::{descend, holds, interpolate, is_true, resolve};
use super::{MAX_JOBS, actions, matrix, name_penalty, note_services, read_yaml, skipped};
use crate::commands::{Context, refusals};
use crate::draft::{CheckRole, UnitDraft};
use crate::repo::{RepoTree, join};
use crate::text::{SECRET, UNKNOWN, mentions, names_non_check, names_publishing};
use crate::yaml::Yaml;
use crate::{ROOT, StepEnv};

const FOLDERS: [&str; 3] = [".github/workflows", ".gitea/workflows", ".forgejo/workflows"];
const SETUP_STEPS: &str = "copilot-setup-steps";
const MAX_WORKFLOWS: usize = 100;
const MAX_STEPS: usize = 100;
/// How deeply workflows and actions may call others.
const MAX_DEPTH: usize = 3;
const MAX_CALLING_ROWS: usize = 8;

/// The contexts that a workflow's expressions can read.
#[derive(Clone)]
struct WorkflowScope<'a> {
    repo: &'a RepoTree<'a>,
    /// Which of `pull_request` and `push` trigger the workflow.
    events: Vec<&'static str>,
    /// `None` if another job computes it.
    matrix: Option<Yaml>,
    inputs: Yaml,
    env: StepEnv,
    action_dir: String,
    depth: usize,
}

pub(super) fn workflows(repo: &RepoTree) -> Vec<UnitDraft> {
    let mut drafts = Vec::new();
    for path in paths(repo).filter(|path| !path.contains(SETUP_STEPS)).take(MAX_WORKFLOWS) {
        let whole = |reason: &str| skipped(repo, &path, "the whole workflow", reason);
        let workflow = match read_yaml(repo, &path) {
            Ok(workflow) => workflow,
            Err(reason) => {
                drafts.push(whole(&reason));
                continue;
            }
        };
        let (on, name) = (&workflow["on"], file_name(&path));
        let events = events(on);
        if events.is_empty() {
            let is_called = on.get("workflow_call").is_some()
                || on.texts().contains(&"workflow_call".to_owned());
            drafts.extend(
                (!is_called)
                    .then(|| whole("it does not run on a push to a branch or on a pull request")),
            );
        } else if events == ["push"]
            && mentions(name, "publish deploy release pages")
            && !mentions(name, "test tests ci")
        {
            drafts.push(whole(refusals::PUBLISHES));
        } else if names_non_check(name) || mentions(name, "codeql") {
            drafts.push(whole(refusals::VERIFIES_NOTHING));
        } else {
            let watched =
                [on["push"]["paths"].texts(), on["pull_request"]["paths"].texts()].concat();
            for mut draft in WorkflowScope::new(repo, events).workflow(&path, &workflow) {
                draft.watched.clone_from(&watched);
                drafts.push(draft);
            }
        }
    }
    drafts
}

/// The job of `copilot-setup-steps.yml`, which sets up an agent's environment.
pub(crate) fn setup_steps(repo: &RepoTree) -> Option<UnitDraft> {
    let path = paths(repo).find(|path| path.contains(SETUP_STEPS))?;
    let drafts =
        WorkflowScope::new(repo, vec!["push"]).workflow(&path, &read_yaml(repo, &path).ok()?);
    drafts.into_iter().find(|draft| !draft.installed.is_empty())
}

fn paths<'r>(repo: &'r RepoTree) -> impl Iterator<Item = String> + 'r {
    let is_workflow = |name: &&str| pattern!(r"^[^/]+\.ya?ml$").is_match(name);
    FOLDERS
        .into_iter()
        .flat_map(move |dir| repo.below(dir).filter(is_workflow).map(move |it| join(dir, it)))
}

fn events(on: &Yaml) -> Vec<&'static str> {
    let has = |event: &str| on.get(event).is_some() || on.texts().iter().any(|it| it == event);
    let (push, types) = (&on["push"], on["pull_request"]["types"].texts());
    let only_tags = push.get("tags").is_some()
        && push.get("branches").or(push.get("branches-ignore")).is_none();
    let on_changes = types.is_empty() || types.iter().any(|it| in_list("opened synchronize", it));
    let events = [
        ("pull_request", has("pull_request") && on_changes || has("merge_group")),
        ("push", has("push") && !only_tags),
    ];
    events.into_iter().filter(|it| it.1).map(|it| it.0).collect()
}

impl<'a> WorkflowScope<'a> {
    fn new(repo: &'a RepoTree<'a>, events: Vec<&'static str>) -> Self {
        let (matrix, inputs, env) = (Some(Yaml::Null), Yaml::Null, StepEnv::new());
        Self { repo, events, matrix, inputs, env, action_dir: String::new(), depth: 0 }
    }

    /// Assumes a run for a branch that is neither the default branch nor a release branch.
    fn lookup(&self, event: &str, path: &[String]) -> Option<Yaml> {
        let names: Vec<_> = path.iter().map(String::as_str).collect();
        let text = match names[..] {
            ["matrix", key, ..] if self.matrix.is_none() => {
                return Some(matrix::guess_value(key, self.repo.machine));
            }
            ["matrix", ..] => return Some(descend(self.matrix.as_ref()?, &path[1..])),
            ["inputs", ..] | ["github", "event", "inputs", ..] => {
                return Some(descend(&self.inputs, &path[path.len() - 1..]));
            }
            ["env", name] => self.env.get(name).map_or("", String::as_str),
            ["secrets", "GITHUB_TOKEN"] | ["github", "token"] => UNKNOWN,
            ["secrets", ..] => SECRET,
            ["vars", ..] => "",
            ["runner", "os"] => "Linux",
            ["runner", "arch"] => "X64",
            ["runner", "debug"] => "",
            ["runner", "temp" | "workspace"] => "$RUNNER_TEMP",
            ["steps", _, "outputs", "python-path"] => "python",
            ["steps", _, "outputs", "cache-hit"] => "false",
            ["steps" | "needs", _, "outcome" | "conclusion" | "result"] => "success",
            ["github" | "gitea" | "forgejo", ref rest @ ..] => match rest {
                ["event_name"] => event,
                ["workspace"] => "$GITHUB_WORKSPACE",
                ["action_path"] => &self.action_dir,
                ["sha"] => "HEAD",
                ["ref"] if event == "push" => "refs/heads/change",
                ["ref"] => "refs/pull/1/merge",
                ["ref_name" | "head_ref"] => "change",
                ["ref_type"] => "branch",
                ["actor"] | ["event", "pull_request", "user", "login"] => "someone",
                ["event", "pull_request", "labels", ..] => return Some(Yaml::List(Vec::new())),
                ["event", "pull_request", "draft" | "merged"] => return Some(Yaml::Bool(false)),
                ["event", "release" | "schedule" | "label", ..]
                | ["event", "head_commit", "message"] => "",
                _ => return None,
            },
            _ => return None,
        };
        Some(text.into())
    }

    fn with_lookup<T>(&self, action: impl FnOnce(super::expression::Lookup) -> T) -> T {
        action(&|path| self.lookup(self.events.first().unwrap_or(&"push"), path))
    }

    fn text(&self, value: &Yaml) -> String {
        self.with_lookup(|lookup| interpolate(value.text(), lookup))
    }

    fn is_set(&self, value: &Yaml) -> bool {
        self.with_lookup(|lookup| resolve(value, lookup))
            .is_some_and(|it| is_true(&it) && it.text() != "false")
    }

    /// An unknown condition counts as true. Secrets count as unset.
    fn may_run(&self, condition: &Yaml) -> bool {
        self.events.iter().any(|event| {
            let lookup = |path: &[String]| {
                self.lookup(event, path)
                    .map(|it| if it.text().contains(SECRET) { "".into() } else { it })
            };
            holds(condition, &lookup) != Some(false)
        })
    }

    fn variables(&self, map: &Yaml) -> StepEnv {
        map.entries().iter().map(|(name, value)| (name.clone(), self.text(value))).collect()
    }

    /// The defaults in `declared`, overridden by the values in `with`.
    fn inputs(&self, declared: &Yaml, with: &Yaml) -> Yaml {
        let defaults = declared.entries().iter().map(|(name, input)| (name, &input["default"]));
        let mut inputs = Yaml::Null;
        for (name, value) in
            defaults.chain(with.entries().iter().map(|(name, value)| (name, value)))
        {
            let value = self.with_lookup(|lookup| resolve(value, lookup));
            inputs.set(name, value.unwrap_or(UNKNOWN.into()));
        }
        inputs
    }

    fn workflow(mut self, path: &str, workflow: &Yaml) -> Vec<UnitDraft> {
        self.env = self.variables(&workflow["env"]);
        let jobs = workflow["jobs"].entries().iter().take(MAX_JOBS);
        jobs.flat_map(|(id, job)| self.job(path, workflow, id, job)).collect()
    }

    fn job(&self, path: &str, workflow: &Yaml, id: &str, job: &Yaml) -> Vec<UnitDraft> {
        let source = format!("{path}, job {id}");
        let whole = |reason: &str| vec![skipped(self.repo, &source, "the whole job", reason)];
        if !self.may_run(&job["if"]) {
            return whole("it does not run for an ordinary change");
        }
        if !job["environment"].is_null()
            || names_publishing(id) && !mentions(id, "test tests build check")
        {
            return whole(refusals::PUBLISHES);
        }
        if names_non_check(id) {
            return whole(refusals::VERIFIES_NOTHING);
        }
        let rows = self.with_lookup(|lookup| {
            matrix::rows(&job["strategy"]["matrix"], lookup, self.repo.machine)
        });
        let rows = rows.map_or(vec![(0, None)], |rows| {
            rows.into_iter().map(|it| (it.0, Some(it.1))).collect()
        });
        let scope = |(mismatch, matrix)| (mismatch, Self { matrix, ..self.clone() });
        let mut scopes: Vec<_> =
            rows.into_iter().map(scope).filter(|it| it.1.is_linux(job)).collect();
        if scopes.is_empty() {
            return whole("it does not run on Linux");
        }
        scopes.retain(|it| !it.1.is_set(&job["continue-on-error"]));
        if scopes.is_empty() {
            return whole(refusals::MAY_FAIL);
        }
        let is_call = !job["uses"].is_null();
        scopes.truncate(if is_call { MAX_CALLING_ROWS } else { matrix::MAX_ROWS_READ });
        let name = format!("{}: {id}", file_name(path));
        let read = |(mismatch, scope): (usize, Self)| {
            let drafts = match is_call {
                true => scope.call(job).unwrap_or_else(|reason| whole(&reason)),
                false => vec![scope.run(&name, &source, workflow, job, mismatch)],
            };
            (mismatch, drafts)
        };
        let mut drafts = matrix::combine(scopes.into_iter().map(read).collect());
        let skipped = job["steps"]
            .items()
            .iter()
            .filter(|it| !drafts.iter().any(|draft| draft.reached.contains(&step_key(it))));
        let skipped: Vec<_> = skipped
            .filter(|it| !pattern!(r"^(exit \d+\s*)?$").is_match(it["run"].text()))
            .collect();
        if let Some(main) = drafts.first_mut() {
            for step in skipped {
                main.leave_out(
                    step["run"].text(),
                    "its condition does not hold on Linux for an ordinary change",
                );
            }
        }
        drafts
    }

    fn is_linux(&self, job: &Yaml) -> bool {
        let runner =
            self.with_lookup(|lookup| resolve(&job["runs-on"], lookup)).unwrap_or_default();
        let labels = runner.items().iter().chain(runner["labels"].items());
        let passed = job["with"]
            .entries()
            .iter()
            .filter(|it| mentions(&it.0, "os runner runs"))
            .map(|it| &it.1);
        !labels.chain(passed).any(|it| pattern!("(?i)windows|macos").is_match(&self.text(it)))
    }

    fn call(&self, job: &Yaml) -> Result<Vec<UnitDraft>, String> {
        let path =
            job["uses"].text().strip_prefix("./").ok_or("its workflow is in another repository")?;
        if self.depth >= MAX_DEPTH || !self.repo.count_command() {
            return Err("its workflows call each other too deeply".to_owned());
        }
        let called = read_yaml(self.repo, path)?;
        let inputs = self.inputs(&called["on"]["workflow_call"]["inputs"], &job["with"]);
        let scope =
            Self { inputs, depth: self.depth + 1, ..Self::new(self.repo, self.events.clone()) };
        Ok(scope.workflow(path, &called))
    }

    fn run(
        mut self,
        name: &str,
        source: &str,
        workflow: &Yaml,
        job: &Yaml,
        mismatch: usize,
    ) -> UnitDraft {
        self.env.extend(self.variables(&job["env"]));
        let default = |key: &str| {
            job["defaults"]["run"].get(key).unwrap_or(&workflow["defaults"]["run"][key]).clone()
        };
        let defaults = Yaml::Map(
            ["working-directory", "shell"].map(|key| (key.to_owned(), default(key))).to_vec(),
        );
        let mut context =
            Context::new(self.repo, &join(ROOT, &self.text(&defaults["working-directory"])));
        let mut draft = UnitDraft::new(name, source, &context);
        draft.bash = true;
        self.steps(&job["steps"], &defaults, &mut draft, &mut context);
        draft.python.clone_from(&context.python);
        let uses =
            |action: &str| job["steps"].items().iter().any(|it| it["uses"].text().contains(action));
        if uses("download-artifact") {
            draft.penalty += 5;
            draft.remove_checks(|_, it| {
                (it.role != CheckRole::Check).then(|| "it works on another job's files".to_owned())
            });
        }
        let is_other_rust = context.rust.as_deref().is_some_and(|it| it != "stable");
        draft.penalty +=
            name_penalty(name) + mismatch.min(60) / 20 + 2 * usize::from(is_other_rust);
        let services: Vec<_> = job["services"].entries().iter().map(|it| it.0.clone()).collect();
        note_services(&mut draft, &services);
        draft
    }

    fn steps(
        &mut self,
        steps: &Yaml,
        defaults: &Yaml,
        draft: &mut UnitDraft,
        context: &mut Context<'a>,
    ) {
        // The folder that the job checks the repository out into. It maps to the plan's root.
        let mut checkout = String::new();
        for step in steps.items().iter().take(MAX_STEPS) {
            let mut scope = self.clone();
            let own = self.variables(&step["env"]);
            scope.env.extend(own.clone());
            if !scope.may_run(&step["if"]) || !self.repo.count_command() {
                continue;
            }
            draft.reached.insert(step_key(step));
            let (uses, with) = (step["uses"].text(), scope.variables(&step["with"]));
            if uses.contains("/checkout@") && !with.contains_key("repository") {
                checkout = with.get("path").map(|it| join(ROOT, it)).unwrap_or_default();
            }
            context.env.clone_from(&scope.env);
            context.computed.clear();
            let setting = |key: &str| scope.text(step.get(key).unwrap_or(&defaults[key]));
            let script = if uses.starts_with("./") {
                self.local_action(&scope, step, draft, context);
                None
            } else if uses.is_empty() {
                let dir = join(ROOT, &setting("working-directory"));
                let inside = dir
                    .strip_prefix(&checkout)
                    .filter(|it| !checkout.is_empty() && (it.is_empty() || it.starts_with('/')));
                context.dir = inside.map_or(dir.clone(), |rest| join(ROOT, &format!(".{rest}")));
                Some(scope.text(&step["run"]))
            } else {
                let script = actions::apply(uses, &with, draft, context);
                if script.is_some() {
                    context.dir = ROOT.to_owned();
                }
                script
            };
            if let Some(script) = script {
                if own.values().any(|it| it.contains(SECRET)) && uses.is_empty() {
                    draft.leave_out(&script, refusals::SECRET);
                } else if uses.is_empty()
                    && !pattern!(r"^($|(/\S*/)?(ba)?sh\b)").is_match(&setting("shell"))
                {
                    draft.leave_out(&script, "it is not a shell script");
                } else if scope.is_set(&step["continue-on-error"]) {
                    draft.leave_out(&script, refusals::MAY_FAIL);
                } else {
                    draft.add_script(&script, &scope.text(&step["name"]), context);
                }
            }
            self.env.append(&mut context.for_later_steps);
        }
    }

    fn local_action(
        &mut self,
        outer: &Self,
        step: &Yaml,
        draft: &mut UnitDraft,
        context: &mut Context<'a>,
    ) {
        let dir = join(ROOT, step["uses"].text());
        let file = self.repo.first(&dir, "action.yml action.yaml").unwrap_or("action.yml");
        let action = read_yaml(self.repo, &join(&dir, file)).and_then(|action| {
            let is_readable =
                action["runs"]["using"].text() == "composite" && self.depth < MAX_DEPTH;
            is_readable.then_some(action).ok_or("it is not a list of steps".to_owned())
        });
        match action {
            Ok(action) => {
                let mut inputs = outer.inputs(&action["inputs"], &step["with"]);
                // To an action, every input is text.
                for (name, value) in inputs.clone().entries() {
                    inputs.set(name, value.text().into());
                }
                let action_dir = format!("$GITHUB_WORKSPACE/{dir}");
                let mut inner = Self { inputs, action_dir, depth: self.depth + 1, ..outer.clone() };
                inner.steps(&action["runs"]["steps"], &Yaml::Null, draft, context);
                inner.env.retain(|name, value| outer.env.get(name) != Some(value));
                self.env.extend(inner.env);
            }
            Err(reason) => draft.leave_out(&format!("uses: ./{dir}"), &reason),
        }
    }
}

fn step_key(step: &Yaml) -> String {
    format!("{} {} {}", step["if"].text(), step["uses"].text(), step["run"].text())
}

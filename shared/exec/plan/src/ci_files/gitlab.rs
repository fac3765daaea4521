//! `.gitlab-ci.yml`, with the files that it includes from the same repository.

use hedgerow_formats::{in_list, pattern};

use super::expression::holds;
use super::{MAX_JOBS, matrix, name_penalty, note_services, read_yaml, skipped};
use crate::ROOT;
use crate::commands::{Context, refusals};
use crate::draft::UnitDraft;
use crate::ecosystems::python_version;
use crate::repo::{RepoTree, join};
use crate::shell::expand;
use crate::text::{SECRET, UNKNOWN, mentions, names_non_check, names_publishing};
use crate::yaml::{REFERENCE, Yaml};

const FILE: &str = ".gitlab-ci.yml";
const KEYWORDS: &str = "default include stages variables workflow image services cache \
    before_script after_script spec";
const MAX_FILES: usize = 32;
const MAX_DEPTH: usize = 8;
/// Bounds the work of resolving one job's `extends`, or one list's references.
const MAX_LOOKUPS: usize = 1000;

pub(super) fn pipeline(repo: &RepoTree) -> Vec<UnitDraft> {
    if !repo.has(ROOT, FILE) {
        return Vec::new();
    }
    let mut drafts = Vec::new();
    let all = load(repo, FILE, &mut Vec::new(), &mut drafts);
    let is_job = |name: &str| !name.starts_with('.') && !in_list(KEYWORDS, name);
    for (name, job) in all.entries().iter().filter(|it| is_job(&it.0)).take(MAX_JOBS) {
        drafts.extend(read_job(repo, &all, name, &extended(&all, job, 0, &mut 0)));
    }
    drafts
}

fn load(repo: &RepoTree, path: &str, seen: &mut Vec<String>, notes: &mut Vec<UnitDraft>) -> Yaml {
    if seen.len() >= MAX_FILES || seen.iter().any(|it| it == path) {
        return Yaml::Null;
    }
    seen.push(path.to_owned());
    let own = read_yaml(repo, path).unwrap_or_else(|reason| {
        notes.push(skipped(repo, path, "the whole file", &reason));
        Yaml::Null
    });
    let mut all = Yaml::Null;
    for include in own["include"].items() {
        let local = include.get("local").unwrap_or(include).text();
        if local.is_empty() || local.contains("://") {
            let named = include.entries().first().map_or(local, |it| it.1.text());
            let what = format!("include: {named}");
            notes.push(skipped(repo, path, &what, "it is in another repository"));
            continue;
        }
        let local = join(ROOT, local.trim_start_matches('/'));
        let files = match globset::Glob::new(&local).ok().filter(|_| local.contains('*')) {
            Some(glob) => {
                let matcher = glob.compile_matcher();
                repo.below(ROOT).filter(|it| matcher.is_match(it)).map(str::to_owned).collect()
            }
            None => vec![local],
        };
        for file in files {
            merge(&mut all, &load(repo, &file, seen, notes));
        }
    }
    merge(&mut all, &own);
    all
}

/// Maps are merged key by key. Anything else is replaced.
fn merge(base: &mut Yaml, over: &Yaml) {
    for (key, value) in over.entries() {
        let mut merged = base[key].clone();
        match (&merged, value) {
            (Yaml::Map(_), Yaml::Map(_)) if value.get(REFERENCE).is_none() => {
                merge(&mut merged, value)
            }
            _ => merged = value.clone(),
        }
        base.set(key, merged);
    }
}

fn extended(all: &Yaml, job: &Yaml, depth: usize, lookups: &mut usize) -> Yaml {
    let mut merged = Yaml::Null;
    for parent in job["extends"].texts() {
        *lookups += 1;
        if depth < MAX_DEPTH && *lookups < MAX_LOOKUPS {
            merge(&mut merged, &extended(all, &all[&parent], depth + 1, lookups));
        }
    }
    merge(&mut merged, job);
    merged
}

/// A list's items, with nested lists and references put in their place.
fn flattened(all: &Yaml, list: &Yaml, depth: usize, items: &mut Vec<Yaml>, lookups: &mut usize) {
    for item in list.items() {
        *lookups += 1;
        match (item, item.get(REFERENCE)) {
            _ if depth >= MAX_DEPTH || *lookups >= MAX_LOOKUPS => return,
            (_, Some(path)) => {
                let target = path.items().iter().fold(all, |value, key| &value[key.text()]);
                flattened(all, target, depth + 1, items, lookups);
            }
            (Yaml::List(_), _) => flattened(all, item, depth + 1, items, lookups),
            _ => items.push(item.clone()),
        }
    }
}

fn read_job(repo: &RepoTree, all: &Yaml, name: &str, job: &Yaml) -> Vec<UnitDraft> {
    let source = format!("{FILE}, job {name}");
    let whole = |reason: &str| vec![skipped(repo, &source, "the whole job", reason)];
    let list = |value: &Yaml| {
        let mut items = Vec::new();
        flattened(all, value, 0, &mut items, &mut 0);
        items
    };
    let setting = |key: &str| job.get(key).or(all["default"].get(key)).unwrap_or(&all[key]);
    let says_publishing = names_publishing(name) && !mentions(name, "test tests build check")
        || names_publishing(job["stage"].text());
    if says_publishing
        || name == "pages"
        || ["environment", "release", "trigger"].iter().any(|it| job.get(it).is_some())
    {
        return whole(refusals::PUBLISHES);
    }
    if job.get("secrets").or(job.get("id_tokens")).is_some() {
        return whole(refusals::SECRET);
    }
    if names_non_check(name) {
        return whole(refusals::VERIFIES_NOTHING);
    }
    if job["allow_failure"] == Yaml::Bool(true) {
        return whole(refusals::MAY_FAIL);
    }
    if job["tags"].texts().iter().any(|it| mentions(it, "windows macos")) {
        return whole("it does not run on Linux");
    }
    if !runs_for_changes(job, &list(&job["rules"])) {
        return whole("it does not run for an ordinary change");
    }
    let lines = [list(setting("before_script")), list(&job["script"])].concat();
    let tables = job["parallel"]["matrix"].items().iter();
    let mut rows: Vec<_> =
        tables.filter_map(|it| matrix::rows(it, &|_| None, repo.machine)).flatten().collect();
    rows.sort_by_key(|it| it.0);
    rows.extend(rows.is_empty().then_some((0, Yaml::Null)));
    let read_row = |(mismatch, row): (usize, Yaml)| {
        let mut context = Context::new(repo, ROOT);
        set_variables(&mut context, &lines, [&all["variables"], &job["variables"], &row]);
        let image = setting("image");
        let image = expand(image.get("name").unwrap_or(image).text(), &context).text;
        let wanted = pattern!(r"python:?(3\.\d+)").captures(&image).map(|it| it[1].to_owned());
        context.python = python_version(repo, ROOT, wanted.as_deref());
        let mut draft = UnitDraft::new(&format!("{FILE}: {name}"), &source, &context);
        draft.bash = true;
        for line in &lines {
            let title = if list(&job["script"]).last() == Some(line) { name } else { "" };
            draft.add_script(line.text(), title, &mut context);
        }
        let is_other_python = wanted.is_some_and(|it| repo.machine.pythons.first() != Some(&it));
        draft.penalty += name_penalty(name) + usize::from(is_other_python);
        draft.watched = list(&job["rules"])
            .iter()
            .chain([&job["only"]])
            .flat_map(|it| it["changes"].get("paths").unwrap_or(&it["changes"]).texts())
            .collect();
        let services = setting("services").items().iter();
        let services: Vec<_> =
            services.map(|it| it.get("name").unwrap_or(it).text().to_owned()).collect();
        note_services(&mut draft, &services);
        (mismatch, vec![draft])
    };
    matrix::combine(rows.into_iter().take(matrix::MAX_ROWS_READ).map(read_row).collect())
}

fn set_variables(context: &mut Context, lines: &[Yaml], tables: [&Yaml; 3]) {
    // Secrets are defined outside the repository, so they can be recognised only by name.
    for found in
        lines.iter().flat_map(|line| pattern!(r"\$\{?([A-Z_]+)").captures_iter(line.text()))
    {
        if mentions(&found[1], "token password secret key credentials") {
            context.set(&found[1], SECRET);
        } else if found[1].starts_with("CI_") {
            context.set(&found[1], UNKNOWN);
        }
    }
    context.set("CI_PROJECT_DIR", "$GITHUB_WORKSPACE");
    for (name, value) in tables.into_iter().flat_map(Yaml::entries) {
        let text = value.get("value").unwrap_or(value).text();
        let replace = |found: &regex::Captures| {
            let word = expand(&found[0], context);
            if word.is_known { word.text } else { UNKNOWN.to_owned() }
        };
        let value = pattern!(r"\$\w+|\$\{\w+\}").replace_all(text, replace).into_owned();
        context.set(name, &value);
    }
}

/// Whether the job runs automatically for a merge request or a push to the default branch.
fn runs_for_changes(job: &Yaml, rules: &[Yaml]) -> bool {
    let only = job["only"].get("refs").unwrap_or(&job["only"]).texts();
    let is_special = |it: &String| in_list("tags schedules triggers web api pipelines", it);
    let is_automatic = |it: &Yaml| !in_list("manual never on_failure", it["when"].text());
    if !is_automatic(job) || !only.is_empty() && only.iter().all(is_special) {
        return false;
    }
    let runs_on = |source: &str| {
        let is_push = source == "push";
        let lookup = |path: &[String]| match path[0].as_str() {
            "CI_PIPELINE_SOURCE" => Some(source.into()),
            "CI_COMMIT_TAG" => Some(Yaml::Null),
            "CI_COMMIT_BRANCH" | "CI_OPEN_MERGE_REQUESTS" if !is_push => Some(Yaml::Null),
            "CI_COMMIT_BRANCH" | "CI_DEFAULT_BRANCH" => Some("main".into()),
            "CI_MERGE_REQUEST_ID" | "CI_MERGE_REQUEST_IID" => {
                Some(if is_push { Yaml::Null } else { "1".into() })
            }
            _ => None,
        };
        for rule in rules {
            // Rewrite as a GitHub expression. Only variables, strings and patterns differ.
            let text = pattern!(r"\$CI_COMMIT_TAG\s*=~\s*/.*?/\w*")
                .replace_all(rule["if"].text(), "false");
            let text = pattern!(r"\$\w+\s*[=!]~\s*(/.*?/\w*|\$\w+)").replace_all(&text, "unknown");
            let text = text.replace('"', "'").replace('$', "");
            let outcome =
                if text.is_empty() { Some(true) } else { holds(&text.as_str().into(), &lookup) };
            match outcome {
                Some(true) => {
                    return is_automatic(rule) && rule["allow_failure"] != Yaml::Bool(true);
                }
                None if is_automatic(rule) => return true,
                _ => {}
            }
        }
        rules.is_empty()
    };
    runs_on("merge_request_event") || runs_on("push")
}

//! Which other projects of a repository a unit does not use. Any mention counts as use.

use std::path::Path;

use hedgerow_formats::{file_name, pattern};

use crate::ecosystems::DetectedProject;
use crate::repo::{RepoTree, is_within};
use crate::text::push_new;
use crate::{BuildUnit, ROOT, is_lock_file, is_manifest};

const MAX_MANIFESTS: usize = 64;

/// The folders of the projects that `unit` does not use. `watched` is its CI `paths` filters.
pub(crate) fn of(
    unit: &BuildUnit,
    watched: &[String],
    projects: &[DetectedProject],
    repo: &RepoTree,
) -> Vec<String> {
    let mut unused = Vec::new();
    if unit.dir == ROOT || watched.iter().any(|pattern| pattern.starts_with('*')) {
        return unused;
    }
    let is_apart = |dir: &&str| !is_within(dir, &unit.dir) && !is_within(&unit.dir, dir);
    let others = projects.iter().map(|it| it.dir.as_str()).filter(is_apart);
    push_new(&mut unused, others.map(str::to_owned));
    let steps = unit.setup.iter().map(|it| &it.step).chain(unit.checks.iter().map(|it| &it.step));
    let steps = steps.map(|it| format!(" /{}/ {} {:?}", it.dir, it.command, it.env));
    let mut text: String = steps.chain(watched.iter().map(|it| format!(" /{it}"))).collect();
    let mut pending = vec![unit.dir.clone()];
    while let Some(dir) = pending.pop().filter(|_| !unused.is_empty()) {
        let describes_build = |file: &&str| {
            is_manifest(Path::new(file)) && !is_lock_file(Path::new(file))
                || pattern!(r"(Makefile|build\.rs|conftest\.py|tsconfig.*\.json|\.config\.\w+)$")
                    .is_match(file)
        };
        let files: Vec<_> = repo.below(&dir).filter(describes_build).collect();
        if files.len() > MAX_MANIFESTS {
            return Vec::new();
        }
        for file in files {
            let content = repo.text(&dir, file);
            text.extend(content.lines().filter(|it| it.contains("..") || it.contains("file:")));
        }
        let is_used = |other: &String| {
            let is_watched = watched.iter().any(|it| {
                is_within(other, it.split('*').next().unwrap_or(it).trim_end_matches('/'))
            });
            is_watched
                || text.contains(&format!("/{}", file_name(other)))
                || text.contains(&format!(" {other}"))
        };
        pending.extend(unused.extract_if(.., |other| is_used(other)));
    }
    unused
}

//! CMake and plain make, where no other project's tests cover the folder.

use hedgerow_formats::pattern;

use super::{DetectedProject, Ecosystem, lines};
use crate::repo::{RepoTree, is_within, join};
use crate::runners::make::{self, Makefile};

pub(super) fn find(
    repo: &RepoTree,
    dir: &str,
    found: &[DetectedProject],
) -> Option<DetectedProject> {
    if found.iter().any(|it| is_within(dir, &it.dir) && !it.tests.is_empty()) {
        return None;
    }
    if repo.has(dir, "CMakeLists.txt") {
        let build = if repo.is_dir(&join(dir, "build")) { "cmake-build" } else { "build" };
        let mut project = DetectedProject::new(Ecosystem::CMake, dir, "CMakeLists.txt");
        project.tests = vec![
            format!("cmake -S . -B {build} -DBUILD_TESTING=ON"),
            format!("cmake --build {build} --parallel \"$(getconf _NPROCESSORS_ONLN)\""),
            format!("ctest --test-dir {build} --output-on-failure"),
        ];
        return Some(project);
    }
    let name = repo.first(dir, make::NAMES)?;
    let makefile = Makefile::read(repo, dir, name);
    let mut project = DetectedProject::new(Ecosystem::Make, dir, name);
    if has_sources(repo, dir) {
        project.tests = lines(&["make"]);
    }
    let target = ["test", "tests", "check"].into_iter().find(|it| makefile.has(it));
    project.tests.extend(target.map(|it| format!("make {it}")));
    project.lints.extend(makefile.has("lint").then(|| "make lint".to_owned()));
    (!project.tests.is_empty()).then_some(project)
}

pub(super) fn has_sources(repo: &RepoTree, dir: &str) -> bool {
    repo.below(dir).any(|file| pattern!(r"\.(c|cc|cpp|cxx)$").is_match(file))
}

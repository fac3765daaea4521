//! Maven and Gradle. The outermost build includes the modules below it.

use super::{DetectedProject, Ecosystem, owner};
use crate::repo::RepoTree;

const GRADLE_FILES: &str = "settings.gradle.kts settings.gradle build.gradle.kts build.gradle";

pub(super) fn find(
    repo: &RepoTree,
    dir: &str,
    found: &[DetectedProject],
) -> Option<DetectedProject> {
    if [Ecosystem::Maven, Ecosystem::Gradle].iter().any(|it| owner(found, Some(*it), dir).is_some())
    {
        return None;
    }
    let (ecosystem, manifest, wrapper, program) = match repo.first(dir, "pom.xml") {
        Some(manifest) => (Ecosystem::Maven, manifest, "mvnw", "mvn"),
        None => (Ecosystem::Gradle, repo.first(dir, GRADLE_FILES)?, "gradlew", "gradle"),
    };
    let program = if repo.has(dir, wrapper) { format!("./{wrapper}") } else { program.to_owned() };
    let batch = if ecosystem == Ecosystem::Maven { " -B" } else { "" };
    Some(DetectedProject {
        tests: vec![format!("{program}{batch} test")],
        ..DetectedProject::new(ecosystem, dir, manifest)
    })
}

//! Ruby projects that use Bundler.

use hedgerow_formats::pattern;

use super::{DetectedProject, Ecosystem, LockSpec, lines};
use crate::repo::RepoTree;

pub(super) fn find(
    repo: &RepoTree,
    dir: &str,
    _found: &[DetectedProject],
) -> Option<DetectedProject> {
    let manifest = repo.first(dir, "Gemfile gems.rb")?;
    let mut project = DetectedProject::new(Ecosystem::Bundler, dir, manifest);
    project.install = lines(&["bundle install"]);
    let has = |folder: &str, ending: &str| {
        repo.below(dir).any(|it| it.starts_with(folder) && it.ends_with(ending))
    };
    if has("spec/", "_spec.rb") && !repo.text(dir, manifest).contains("minitest") {
        project.tests = lines(&["bundle exec rspec"]);
    } else if pattern!(r"TestTask|task\W+test|load_tasks").is_match(&repo.text(dir, "Rakefile")) {
        project.tests = lines(&["bundle exec rake test"]);
    } else if repo.has(dir, "Rakefile") && (has("test/", ".rb") || has("spec/", ".rb")) {
        project.tests = lines(&["bundle exec rake"]);
    }
    project.lints.extend(repo.first(dir, ".rubocop.yml").map(|_| "bundle exec rubocop".to_owned()));
    project.lock = repo
        .first(dir, "Gemfile.lock gems.locked")
        .map(|name| LockSpec::new(name, manifest, "bundle lock"));
    Some(project)
}

//! Decides which removed tests lose nothing: those that have an identical twin, and those that go
//! with the only code that they ran.

use std::collections::BTreeSet;

use hedgerow_context::Result;
use hedgerow_evidence::{MissingTest, Prober, passing_declarations};
use hedgerow_gates::{DeclaredTest, running_tests};
use hedgerow_project::is_foreign;
use hedgerow_syntax::{Language, is_test_path};

use crate::changed_files::{ReadChange, off_thread, paths_at, read_files};
use crate::experiments::Experiments;

const MAX_FILES: usize = 1000;
/// Each takes a run of its own.
const MAX_TRACED_TESTS: usize = 30;
/// A test has to make an object before it can call a method.
const CONSTRUCTORS: [&str; 3] = ["new", "default", "constructor"];

impl Experiments<'_, '_> {
    /// The removed tests that have a passing copy elsewhere.
    pub(crate) async fn twins(&self, removed: &[DeclaredTest]) -> Result<Vec<DeclaredTest>> {
        if removed.is_empty() {
            return Ok(Vec::new());
        }
        let mut paths = self.sources_like(removed, self.head).await?;
        paths.retain(|path| is_test_path(path) || Language::of(path) == Some(Language::Rust));
        paths.truncate(MAX_FILES);
        let files = read_files(self.context(), self.head, paths).await?;
        let bodies: BTreeSet<_> = removed.iter().map(|test| test.body.clone()).collect();
        let alike = off_thread(move || {
            let tests = files.into_iter().flat_map(|(path, source)| running_tests(&path, source));
            Vec::from_iter(tests.filter(|test| bodies.contains(&test.body)))
        });
        let alike = passing_declarations(&self.on_head, alike.await?);
        let has_twin = |old: &&DeclaredTest| {
            alike.iter().any(|new| (&new.body, &new.words) == (&old.body, &old.words))
        };
        Ok(removed.iter().filter(has_twin).cloned().collect())
    }

    /// Runs each removed test on the base, with a probe in every function. Returns those that ran
    /// code which the change removes, and made no assertion about any that stays.
    pub(crate) async fn gone_with_their_code(
        &mut self,
        removed: &[DeclaredTest],
        missing: &[MissingTest],
        change: &ReadChange,
    ) -> Result<Vec<DeclaredTest>> {
        let gone = change.analysis.removed_functions();
        if removed.is_empty() || gone.is_empty() {
            return Ok(Vec::new());
        }
        self.set_activity("finding what the removed tests ran");
        let base = self.checker.base.clone();
        let mut paths = self.sources_like(removed, &base).await?;
        paths.retain(|path| !is_test_path(path) && !path.ends_with("build.rs"));
        paths.sort_by_key(|path| change.files.iter().all(|file| file.path != *path));
        paths.truncate(MAX_FILES);
        let files = read_files(self.context(), &base, paths).await?;
        let hits = self.checker.slot.project.probe_hits_file();
        let (functions, edits) = off_thread(move || {
            let mut prober = Prober::new(&hits);
            let each = files.iter().flat_map(|(path, source)| prober.probe_functions(path, source));
            (Vec::from_iter(each), prober.into_edits())
        })
        .await?;
        let commit = self.written(&base, edits.iter().collect()).await?;

        let ids_of = |test: &DeclaredTest| {
            let own = missing.iter().filter(|it| it.removed.as_ref() == Some(test));
            Vec::from_iter(own.map(|it| it.id.clone()))
        };
        let all = Vec::from_iter(removed.iter().flat_map(ids_of));
        let together = self.run(&commit, &all, |_| true).await?;
        let ran = Vec::from_iter(functions.iter().filter(|(probe, _)| together.has_hit(*probe)));
        let mut hunks = change.analysis.code.iter().flat_map(|file| &file.hunks);
        let adds_code = hunks.any(|hunk| !hunk.is_inert && !hunk.after.is_empty());
        let is_dead = |test: &DeclaredTest, names: BTreeSet<&String>| {
            let (removed, staying): (Vec<_>, Vec<_>) =
                names.into_iter().partition(|it| gone.contains(*it));
            // An assertion may be about a variable that holds a result. That matters only if the
            // change can have broken what stays.
            let tested = if adds_code { Some(&test.words) } else { test.asserted.as_ref() };
            let is_asserted = |name: &&String| {
                !CONSTRUCTORS.contains(&name.as_str())
                    && tested.is_some_and(|it| it.contains(*name))
            };
            let names_removed = gone.iter().any(|name| test.words.contains(name));
            match staying.is_empty() {
                true => !removed.is_empty() || names_removed,
                false => names_removed && !staying.iter().any(is_asserted),
            }
        };
        let mut dead = Vec::new();
        for (count, test) in removed.iter().enumerate() {
            let ids = ids_of(test);
            if !ids.iter().all(|id| together.results.passed(id)) {
                continue;
            }
            // What all of them ran includes what each one did.
            let mut found = is_dead(test, ran.iter().map(|(_, name)| name).collect());
            if !found && removed.len() > 1 && count < MAX_TRACED_TESTS {
                let alone = self.run(&commit, &ids, |_| true).await?;
                let own = ran.iter().filter(|(probe, _)| alone.has_hit(*probe));
                found = is_dead(test, own.map(|(_, name)| name).collect());
            }
            dead.extend(found.then(|| test.clone()));
        }
        Ok(dead)
    }

    /// The project's own files in the languages of these tests.
    async fn sources_like(
        &self,
        tests: &[DeclaredTest],
        commit: &hedgerow_domain::CommitId,
    ) -> Result<Vec<String>> {
        let family = |path: &str| match Language::of(path)? {
            Language::TypeScript | Language::Tsx => Some(Language::JavaScript),
            language => Some(language),
        };
        let wanted: BTreeSet<_> = tests.iter().filter_map(|test| family(&test.path)).collect();
        let mut paths = paths_at(self.context(), commit).await?;
        paths.retain(|it| {
            family(it).is_some_and(|it| wanted.contains(&it)) && !is_foreign(it.as_ref())
        });
        Ok(paths)
    }
}

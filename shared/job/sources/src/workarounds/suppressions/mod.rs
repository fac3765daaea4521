//! Comments and attributes that silence a linter or type checker which has nothing to say there.
//! Each tool is asked in its own way, through the project's own check of it.

mod allow;
mod comments;
mod directives;
mod noqa;
mod type_ignore;

use async_trait::async_trait;
use hedgerow_context::Result;
use hedgerow_formats::pattern;
use hedgerow_syntax::Language;

use super::kind::{KindWording, Workaround, WorkaroundKind};
use super::snapshot::TextSnapshot;
use crate::{Experimenter, WorkKind};

const STILL_NEEDED: &str = "its tool still needs it, or does not check that rule or line";

pub(super) struct Suppressions;

#[async_trait]
impl WorkaroundKind for Suppressions {
    fn wording(&self) -> KindWording {
        KindWording {
            rule: "unused-suppression",
            noun: "suppression",
            title: "Remove unused lint suppressions",
            benefit: "These suppressions silence nothing, and would hide a real problem if one \
                      appeared there. No code changes.",
            work: WorkKind::Chore,
            needs_tests: false,
        }
    }

    fn find(&self, files: &TextSnapshot) -> Vec<Workaround> {
        let sign = pattern!(r"(?i:noqa)|type:\s*ignore|\[allow\(|//nolint|eslint-disable-");
        let found = files.parsed(sign).flat_map(|file| match file.language {
            Language::Rust => allow::find(&file),
            _ => comments::find(&file),
        });
        found.collect()
    }

    async fn judge(
        &self,
        experimenter: &mut Experimenter<'_>,
        files: &TextSnapshot,
        found: &mut [Workaround],
    ) -> Result<()> {
        experimenter.progress.set_activity("asking the linters which suppressions they need");
        let checker = experimenter.checker().await?;
        for directive in ["# noqa", "# type", "allow", "//nolint", "eslint"] {
            let own = Vec::from_iter(found.iter_mut().filter(|it| it.code.starts_with(directive)));
            let mut own = SuppressionSet(own);
            match directive {
                _ if own.0.is_empty() => {}
                "# noqa" => noqa::judge(checker, files, &mut own).await?,
                "# type" => type_ignore::judge(checker, files, &mut own).await?,
                "allow" => allow::judge(checker, files, &mut own).await?,
                "eslint" => directives::judge(checker, files, &mut own, directives::ESLINT).await?,
                _ => directives::judge(checker, files, &mut own, directives::GOLANGCI).await?,
            }
        }
        found.iter_mut().filter(|it| it.verdict.is_none()).for_each(|it| it.keep(STILL_NEEDED));
        Ok(())
    }
}

/// The suppressions that one tool reads.
struct SuppressionSet<'a>(Vec<&'a mut Workaround>);

impl SuppressionSet<'_> {
    fn keep_all(&mut self, why: &str) {
        self.0.iter_mut().for_each(|it| it.keep(why));
    }

    fn are_all_kept(&self) -> bool {
        self.0.iter().all(|it| it.is_kept())
    }

    /// Keeps those that a run did not show to be unused.
    fn keep_unless(&mut self, is_unused: impl Fn(&Workaround) -> bool) {
        self.0.iter_mut().filter(|it| !is_unused(it)).for_each(|it| it.keep(STILL_NEEDED));
    }

    fn show_rest_dead(&mut self, proof: &str) {
        self.0.iter_mut().for_each(|it| it.show_dead(proof));
    }
}

fn does_not_run(tool: &str) -> String {
    format!("the project's check of {tool} does not run and pass here, or it has none")
}

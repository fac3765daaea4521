//! Asks each question of the evidence in turn, the cheapest first, and stops asking once a task's
//! change has failed.

use hedgerow_context::{Checker, JobFuture, Result, WatchedFiles};
use hedgerow_domain::{
    ChangePurpose, CheckFacts, Evidence, EvidenceFacts, Measured, RemarkKind, Task,
};
use hedgerow_evidence::{FileRole, has_api_reader, upgraded_packages};
use hedgerow_formats::{Redactor, code_span, escape_line, one_line};
use hedgerow_plan::CheckKind;
use hedgerow_project::{CheckReport, CheckResult};

use crate::changed_files::ReadChange;
use crate::experiments::Experiments;
use crate::masking::mask_facts;
use crate::merge::{failure_line, failure_text, has_moved, try_merge};
use crate::{EvidenceRequest, GatheredEvidence, findings};

/// The facts so far, and what to tell the author about the failures that the gates do not explain.
pub(crate) struct Gathering {
    pub facts: EvidenceFacts,
    pub change: ReadChange,
    pub feedback: Vec<String>,
}

/// Overwrites the checker's workspace.
pub fn gather<'a>(
    checker: &'a mut Checker<'_>,
    request: EvidenceRequest<'a>,
) -> JobFuture<'a, GatheredEvidence> {
    Box::pin(async move {
        let (context, base) = (checker.slot.context, checker.base.clone());
        let EvidenceRequest { head, owner, checks } = request;
        let commands = checker.slot.plan.checks().filter(|it| it.hand_written || it.may_test());
        let commands = commands.map(|check| check.step.command.clone()).collect();
        let mut change = ReadChange::of(context, (&base, head), owner, commands).await?;
        let findings = owner.task().and_then(Task::findings);
        let source = findings::ProposingSource::of(context, findings).await?;
        source.iter().for_each(|source| source.withdraw_expected(&mut change.gates));
        let purpose =
            match findings.filter(|_| source.as_ref().is_none_or(|it| it.keeps_behaviour())) {
                Some(findings) => ChangePurpose::Findings {
                    detector: findings.detector.clone(),
                    count: findings.fingerprints.len(),
                    remaining: None,
                },
                None => purpose_of(&change),
            };
        let facts = EvidenceFacts::new(head.clone(), base, purpose);
        let mut gathering = Gathering { facts, change, feedback: Vec::new() };
        gathering.read_change(checker).await?;
        let redactor = context.repository_redactor().await?;

        // A task's change that a gate refuses is not worth running.
        let is_refused =
            !gathering.change.protected.is_empty() || gathering.change.gates.refuses_outright();
        let report = match checks {
            None if is_refused && owner.task().is_some() => None,
            None => {
                let report = checker.check(head, &mut WatchedFiles::default()).await?;
                Some(context.masked_checks(report).await?)
            }
            recorded => recorded,
        };
        if let Some(report) = &report {
            gathering.add_checks(report, &checker.base_report());
            let files = gathering.change.files.clone();
            let analysis = &gathering.change.analysis;
            let may_silence = !analysis.code.is_empty() || !analysis.test_edits().is_empty();
            let mut experiments =
                Experiments::new(checker, (head, &files), report, may_silence, &redactor).await?;
            let tests = Box::pin(gathering.compare_tests(&mut experiments, report)).await?;
            if let Some(source) = &source {
                source.excuse_tests(&mut gathering.facts);
                // The tests' results may have raised more objections.
                source.withdraw_expected(&mut gathering.change.gates);
                gathering.update_gates();
            } else if let Some(findings) = findings.filter(|_| !gathering.facts.has_failed())
                && let ChangePurpose::Findings { remaining, .. } = &mut gathering.facts.purpose
            {
                *remaining =
                    Box::pin(findings::remaining(experiments.checker, head, findings)).await?;
            }
            // A person would rather see everything at once than fix a lint and wait again.
            let goes_on = !gathering.facts.has_failed()
                || owner.task().is_none() && report.results.iter().all(has_passing_tests);
            if goes_on && gathering.facts.tests.passed > 0 {
                Box::pin(gathering.test_the_change(&mut experiments, &tests)).await?;
            }
            if let Some(source) = source.filter(|_| !gathering.facts.has_failed()) {
                let proof = source.proof(experiments.checker, report, &gathering.facts).await?;
                gathering.facts.proof = Some(proof);
            }
        }
        if !gathering.facts.has_failed() && has_moved(checker).await? {
            let (trial, text) = try_merge(checker, head).await?;
            gathering.feedback.extend(Some(text).filter(|text| !text.is_empty()));
            gathering.facts.merge = Measured::Done(trial);
        }
        Ok(gathering.finish(&redactor))
    })
}

fn has_passing_tests(result: &CheckResult) -> bool {
    result.newly_failing().is_empty()
        && (result.passed || !result.kinds.contains(&CheckKind::Test) || result.counts().passed > 0)
}

fn purpose_of(change: &ReadChange) -> ChangePurpose {
    let is_prose = |path| change.analysis.roles.get(path) == Some(&FileRole::Documentation);
    let files = Vec::from_iter(change.files.iter().filter(|file| !is_prose(&file.path)));
    match upgraded_packages(&files) {
        packages if packages.is_empty() => ChangePurpose::Behaviour,
        packages => ChangePurpose::Upgrade { packages },
    }
}

impl Gathering {
    async fn read_change(&mut self, checker: &Checker<'_>) -> Result<()> {
        let analysis = &self.change.analysis;
        self.facts.is_inert = analysis.is_inert();
        self.facts.files_without_coverage = analysis.unfollowed();
        let code = analysis.code.iter().filter(|file| file.hunks.iter().any(|hunk| !hunk.is_inert));
        self.facts.files_without_api =
            code.map(|it| it.path.clone()).filter(|it| !has_api_reader(it)).collect();
        // An inert hunk can still remove a name that the module exported.
        if analysis.code.iter().any(|file| has_api_reader(&file.path)) {
            self.facts.api =
                self.change.api_changes(checker.slot.context, &self.facts.commit).await?;
        }
        self.update_gates();
        Ok(())
    }

    pub(crate) fn update_gates(&mut self) {
        self.facts.gates = self.change.gates.facts();
        self.facts.gates.refused.splice(..0, self.protected_paths());
    }

    fn protected_paths(&self) -> Option<String> {
        let paths = &self.change.protected;
        (!paths.is_empty()).then(|| {
            format!("Protected paths were changed, and must be put back: {}", paths.join(", "))
        })
    }

    fn add_checks(&mut self, report: &CheckReport, on_base: &CheckReport) {
        let failures = report.results.iter().filter(|result| !result.passed);
        self.feedback.extend(failures.clone().map(|it| failure_text(it, "on this commit")));
        let is_silent = |result: &&CheckResult| {
            result.passed && result.tests.is_none() && result.kinds.contains(&CheckKind::Test)
        };
        let left_out = report.left_out.iter().map(|step| {
            let reason = escape_line(step.reason.trim_end_matches('.'));
            format!("Left out {}, as {reason}", code_span(&one_line(&step.command, 200)))
        });
        // What a failing command runs after its tests is not seen to pass.
        let excused = report.results.iter().filter(|it| it.fails_on_base).map(|result| {
            format!("{} fails in the same way without the change", code_span(&result.command))
        });
        let line = |failure: &CheckResult| {
            let is_same = |it: &CheckResult| !it.passed && it.name() == failure.name();
            match failure.tests.is_none() && on_base.results.iter().any(is_same) {
                true => format!("{}. It fails without the change too", failure_line(failure)),
                false => failure_line(failure),
            }
        };
        self.facts.checks = CheckFacts {
            passed: report.succeeded(),
            failed: failures.map(line).collect(),
            left_out: excused.chain(left_out).collect(),
            without_results: report
                .results
                .iter()
                .filter(is_silent)
                .map(|it| it.command.clone())
                .collect(),
        };
    }

    fn finish(self, redactor: &Redactor) -> GatheredEvidence {
        let protected = self.protected_paths().map(|text| text + ".");
        let Self { mut facts, change, mut feedback } = self;
        mask_facts(&mut facts, redactor);
        let evidence = Evidence::of(facts);
        feedback.extend(change.gates.feedback().into_iter().chain(protected));
        for (kind, heading) in [
            (
                RemarkKind::Broken,
                "An audit's task must not change behaviour. Make the base's tests pass as they were.",
            ),
            (RemarkKind::Flaky, "A new test must pass every time. Remove what makes it vary."),
            (
                RemarkKind::Purpose,
                match evidence.facts.proof {
                    Some(_) => "The change does not yet do what the task is for.",
                    None => "The detector reports findings that the change should not leave.",
                },
            ),
        ] {
            let failures = evidence.failures.iter().filter(|failure| failure.kind == kind);
            let list: String = failures.map(|failure| format!("\n- {}", failure.text)).collect();
            feedback.extend((!list.is_empty()).then(|| format!("{heading}\n{list}")));
        }
        let can_be_allowed = !evidence.failures.is_empty()
            && evidence.failures.iter().all(|failure| failure.kind == RemarkKind::Gate)
            && change.protected.is_empty()
            && change.gates.can_be_allowed();
        let feedback = redactor.mask(&feedback.join("\n\n")).into_owned();
        GatheredEvidence { evidence, feedback, can_be_allowed }
    }
}

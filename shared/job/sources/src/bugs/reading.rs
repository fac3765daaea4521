//! The first reading: the auditor's model looks for bugs, and hedgerow tries each of its tests.

use hedgerow_context::Result;
use hedgerow_formats::{code_span, fenced, one_line};
use hedgerow_session::{BugSearchAgent, BugSearchStop};
use hedgerow_settings::ModelRole;

use super::claim::{Claim, Quotation, claims_in};
use super::ledger::{Ledger, Standing};
use super::targets::Target;
use super::trial::{TrialOutcome, try_test};
use crate::Experimenter;
use crate::workarounds::snapshot::TextSnapshot;

const SYSTEM: &str = include_str!("../../prompts/bug_search.md");
const TURNS: u32 = 30;
const MAX_BUGS: usize = 3;
/// The first answer, and two more to correct it.
const MAX_ANSWERS: usize = 3;
const MAX_CLAIM_BYTES: usize = 12_000;
const ASK_AGAIN: &str = "Reply with the same JSON, holding only those that you can correct, or with \
                         an empty list. Do not bend a test to make it fail.";

/// One reading of some of the default branch's files.
pub(super) struct Reading<'r> {
    pub files: &'r TextSnapshot,
    /// The files in which a bug may be reported.
    pub sources: &'r [String],
    pub ledger: &'r mut Ledger,
}

impl Reading<'_> {
    /// Adds each claim to the ledger. Returns why the reading ended early, if it did.
    pub async fn run(
        &mut self,
        experimenter: &mut Experimenter<'_>,
        targets: &[Target<'_>],
    ) -> Result<Option<BugSearchStop>> {
        let context = experimenter.context;
        let turns = TURNS.min(context.settings.limits.turns);
        let system = SYSTEM.replace("{turns}", &turns.to_string());
        let system = system.replace("{most}", &MAX_BUGS.to_string()) + &context.guidance().await?;
        let checker = experimenter.checker().await?;
        let mut agent = BugSearchAgent::new(checker, ModelRole::Auditor, system, turns)?;
        let tests = checker.base_report().results.into_iter().filter(|it| it.counts().ran() > 0);
        let commands = Vec::from_iter(tests.map(|it| it.name()).take(3)).join(", and ");
        let (mut message, mut unreadable) = (self.first_message(targets, &commands), None);
        for _ in 0..MAX_ANSWERS {
            experimenter.progress.set_activity("asking the model for bugs");
            let reply = match agent.answer(experimenter.checker().await?, message).await? {
                Ok(reply) => reply,
                Err(stop) => return Ok(Some(stop)),
            };
            let (claims, mut faults) = (claims_in(&reply), Vec::new());
            unreadable = claims.as_ref().err().map(|why| format!("reply cannot be read: {why}"));
            faults.extend(unreadable.iter().map(|why| format!("Your {why}.")));
            for claim in claims.unwrap_or_default().into_iter().take(MAX_BUGS) {
                faults.extend(Box::pin(self.try_claim(experimenter, claim)).await?);
                self.ledger.save(context).await?;
            }
            if faults.is_empty() || !experimenter.has_time() {
                break;
            }
            message = format!("{}\n\n{ASK_AGAIN}", faults.join("\n\n"));
        }
        Ok(unreadable.map(|why| BugSearchStop::Failed(format!("the model's {why}"))))
    }

    fn first_message(&self, targets: &[Target<'_>], commands: &str) -> String {
        let list = Vec::from_iter(targets.iter().map(|it| it.description(self.files))).join("\n");
        let mut message = format!(
            "These files are often changed and little tested:\n{list}\n\nThe tests run with \
             {commands}. `run-checks` runs every check, and your test must pass the linters."
        );
        // The model could repeat a vulnerability in a report that is published.
        let public = self.ledger.suspects.iter().map(|it| &it.claim).filter(|it| !it.vulnerability);
        let known = public.map(|claim| {
            format!("\n- {}", one_line(&format!("{}: {}", claim.code.path, claim.problem), 300))
        });
        let known = String::from_iter(known);
        if !known.is_empty() {
            message += &format!("\n\nThese were reported before. Leave them out:{known}");
        }
        message
    }

    /// Returns what to tell the model, if it could correct the claim.
    async fn try_claim(
        &mut self,
        experimenter: &mut Experimenter<'_>,
        claim: Claim,
    ) -> Result<Option<String>> {
        let (files, title) = (self.files, claim.title.clone());
        let refusal = |why: &str| format!("\"{title}\" was not accepted: {why}.");
        let finding = claim.finding(files).filter(|it| self.sources.contains(&it.path));
        let Some(finding) = finding.filter(|_| !title.is_empty()) else {
            let path = code_span(&claim.code.path);
            let why =
                format!("it needs a title, and {path} must be source code that has the quotation");
            return Ok(Some(refusal(&why)));
        };
        if claim.vulnerability {
            self.ledger.make_private(files, &finding);
        }
        if self.ledger.has_settled(files, &finding) {
            return Ok(None);
        }
        // A secret would be stored redacted, and the claim would no longer match the files.
        let json = serde_json::to_string(&claim).unwrap_or_default();
        let redactor = experimenter.context.repository_redactor().await?;
        if json.len() > MAX_CLAIM_BYTES || redactor.redact(&json) != json {
            let why = "it is too long, or has text that looks like a secret";
            if claim.vulnerability {
                let [problem, quote] =
                    [&claim.problem, &claim.code.quote].map(|it| redactor.redact(it).into_owned());
                let code = Quotation { quote, ..claim.code };
                let bare = Claim { problem, code, vulnerability: true, ..Claim::default() };
                self.ledger.add(files, bare, Standing::Unproven(why.to_owned()));
            }
            return Ok(Some(refusal(why)));
        }
        let unproven = |why: &str| TrialOutcome::Faulty { why: why.into(), output: String::new() };
        let outcome = match &claim.test {
            None => unproven("it has no test"),
            Some(_) if !claim.vulnerability && !claim.is_documented(files) => unproven(
                "the quoted documentation is not in that file's prose, comments or docstrings",
            ),
            Some(_) if !experimenter.spend() => unproven("this audit had no time to run its test"),
            Some(test) => try_test(experimenter, files, test).await?,
        };
        let (why, output) = match outcome {
            TrialOutcome::Fails(seen) => {
                self.ledger.add(files, claim, Standing::Tested(seen));
                return Ok(None);
            }
            TrialOutcome::Passes => ("its test passes".to_owned(), String::new()),
            TrialOutcome::Faulty { why, output } => (why, output),
        };
        let output = if output.is_empty() { output } else { format!("\n{}", fenced(&output)) };
        let fault = (!claim.vulnerability).then(|| refusal(&why) + &output);
        self.ledger.add(files, claim, Standing::Unproven(why));
        Ok(fault)
    }
}

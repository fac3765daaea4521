//! The second reading: a new conversation decides whether the documentation promises what a failing
//! test expects. It is not shown the first reader's argument.

use hedgerow_context::Result;
use hedgerow_formats::{code_span, extract_json, fenced, one_line};
use hedgerow_session::{BugSearchAgent, BugSearchStop};
use hedgerow_settings::{EngineName, ModelRole};
use serde::Deserialize;

use super::claim::Claim;
use super::trial::SeenFailure;
use crate::Experimenter;

const SYSTEM: &str = include_str!("../../prompts/second_reading.md");
const TURNS: u32 = 10;
const MAX_ANSWERS: usize = 2;

#[derive(Deserialize)]
pub(super) struct SecondOpinion {
    pub reason: String,
    pub is_bug: bool,
    pub vulnerability: bool,
}

pub(super) async fn ask(
    experimenter: &mut Experimenter<'_>,
    claim: &Claim,
    seen: &SeenFailure,
) -> Result<std::result::Result<SecondOpinion, BugSearchStop>> {
    let settings = &experimenter.context.settings;
    // The reviewer's model is more likely to be a different one.
    let role = match settings.models.for_role(ModelRole::Reviewer) {
        Some(_) if settings.engine(ModelRole::Reviewer).0 == EngineName::Agent => {
            ModelRole::Reviewer
        }
        _ => ModelRole::Auditor,
    };
    let turns = TURNS.min(settings.limits.turns);
    experimenter.progress.set_activity("asking for a second reading of a bug");
    let checker = experimenter.checker().await?;
    let system = SYSTEM.replace("{turns}", &turns.to_string());
    let mut agent = BugSearchAgent::new(checker, role, system, turns)?;
    let mut message = report(claim, seen);
    for _ in 0..MAX_ANSWERS {
        let reply = match agent.answer(checker, message).await? {
            Ok(reply) => reply,
            Err(stop) => return Ok(Err(stop)),
        };
        let opinion = extract_json(&reply).and_then(|json| serde_json::from_value(json).ok());
        if let Some(SecondOpinion { reason, is_bug, vulnerability }) = opinion {
            let reason = one_line(reason.trim_end_matches('.'), 400);
            return Ok(Ok(SecondOpinion { reason, is_bug, vulnerability }));
        }
        message = r#"Reply with the JSON object: "reason", "is_bug" and "vulnerability"."#.into();
    }
    Ok(Err(BugSearchStop::Failed("its reply cannot be read".to_owned())))
}

fn report(claim: &Claim, seen: &SeenFailure) -> String {
    let (documentation, test) =
        (claim.documentation.clone().unwrap_or_default(), claim.test.clone().unwrap_or_default());
    let code = Vec::from_iter(test.imports.into_iter().chain([test.code])).join("\n\n");
    format!(
        "The documentation, in {}:\n{}\n\nThe code that is blamed, in {}:\n{}\n\nThe new test, for \
         {}. It is not in your checkout:\n{}\n\nHow it fails:\n{}",
        code_span(&documentation.path),
        fenced(&documentation.quote),
        code_span(&claim.code.path),
        fenced(&claim.code.quote),
        code_span(&test.path),
        fenced(&code),
        fenced(&seen.message),
    )
}

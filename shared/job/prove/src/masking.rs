//! Masks the secrets in the facts. A test's id or a parameter's default can quote one.

use hedgerow_domain::{ChangePurpose, EvidenceFacts, Measured};
use hedgerow_formats::Redactor;

pub(crate) fn mask_facts(facts: &mut EvidenceFacts, redactor: &Redactor) {
    let (tests, gates) = (&mut facts.tests, &mut facts.gates);
    let mut lists = vec![
        &mut tests.fixed,
        &mut tests.broken,
        &mut tests.missing,
        &mut tests.flaky,
        &mut tests.already_failing,
        &mut tests.new_flaky,
        &mut tests.retired,
        &mut gates.refused,
        &mut gates.allowed,
        &mut gates.advisory,
        &mut facts.checks.failed,
    ];
    if let Measured::Done(run) = &mut facts.new_tests {
        lists.extend([&mut run.pass_either_way, &mut run.do_not_load, &mut run.assert_nothing]);
    }
    if let Measured::Done(trial) = &mut facts.merge {
        lists.push(&mut trial.failed);
    }
    if let ChangePurpose::Findings { remaining: Some(lines), .. } = &mut facts.purpose {
        lists.push(lines);
    }
    let mut texts = Vec::from_iter(lists.into_iter().flatten());
    if let Some(proof) = &mut facts.proof {
        texts.extend(proof.failures.iter_mut().chain(&mut proof.gaps).chain([&mut proof.shown]));
    }
    if let Measured::Done(run) = &mut facts.base_tests {
        texts.extend(run.failures.iter_mut().map(|failure| &mut failure.test));
    }
    if let Measured::Done(changes) = &mut facts.api {
        texts.extend(changes.iter_mut().map(|change| &mut change.what));
    }
    for text in texts {
        *text = redactor.mask(text).into_owned();
    }
}

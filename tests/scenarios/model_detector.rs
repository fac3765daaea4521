//! Tasks that a model proposes, and the evidence in their review comments.

use crate::audits::{TIDY_TASK, untidy};
use crate::harness::*;

const TASK: &str = "clarity-app-mean";
const FAULTY: &str = "def mean(items):\n    return sum(items) / (len(items) - 1)\n";
const CRITERION: &str = "The mean of 2 and 4 is 3";

/// The `builtin` detector reports the long function, so the model is shown this file.
fn app(mean: &str) -> String {
    let steps: String = (0..40).map(|at| format!("    if rows: show({at})\n")).collect();
    format!("{mean}\n\ndef report(rows):\n{steps}")
}

fn proposal(title: &str, path: &str, quote: &str) -> Value {
    json!({ "title": title, "kind": "clarity", "path": path, "quote": quote,
            "reason": "It divides by one too few.", "criteria": [CRITERION] })
}

fn script(request: &ModelRequest, gardeners_call: usize) -> Answer {
    match &*request.model {
        "auditor" if !request.text().contains("sum(items)") => {
            Answer::call("read_file", json!({ "path": "app.py" }))
        }
        "auditor" => {
            let mut guess = proposal("Mend the report", "app.py", "if rows: show(7)");
            guess["kind"] = json!("bug");
            let tasks = [
                guess,
                proposal("Mend the median", "app.py", "return items[len(items) / 2]"),
                proposal("Mend the mode", "missing.py", FAULTY),
                proposal("Mend the mean", "app.py", FAULTY),
            ];
            Answer::text(json!({ "tasks": tasks }).to_string())
        }
        "gardener" => {
            let divisor = if gardeners_call == 0 { "(len(items) + 1)" } else { "len(items)" };
            then_finishes(writes("app.py", &app(&FAULTY.replace("(len(items) - 1)", divisor))))
        }
        _ if request.text().contains("<earlier_round") => Answer::text(format!(
            "It is right.\n\n- {CRITERION}: met.\n- No more: met.\n\n[REVIEW_PASSED]"
        )),
        _ => fails("1. `app.py:2` divides by one too many."),
    }
}

#[test]
fn a_models_task_reaches_ready_with_evidence_and_one_that_cites_missing_code_is_dropped() {
    let gardener = counting(|call, request| script(request, call));
    let env = TestEnv::empty(Deployment::Embedded)
        .with_script(move |request| {
            if request.model == "gardener" { gardener(request) } else { script(request, 0) }
        })
        .set("models.auditor", "'openai/auditor'");
    env.repo.commit(&[
        ("app.py", &app(FAULTY)),
        ("hedgerow.toml", "setup = []\nchecks = ['test -s app.py']\naudit.detectors = ['model']\n"),
    ]);
    env.run().exits(0);

    assert_eq!(env.json(&["status"]).as_array().unwrap().len(), 1);
    let task = env.task(TASK);
    assert_eq!(task["state"], "ready", "{task:#}");
    let branch = format!("gardener/{TASK}");
    assert_mentions(env.repo.read(&branch, "app.py"), "sum(items) / len(items)");
    let audit = env.requests_to("auditor");
    assert_mentions(audit[0].text(), "`report` has 80 statements");
    assert!(audit[0].has_tool("read_file") && !audit[0].has_tool("write_file"));
    assert_mentions(env.requests_to("reviewer")[0].text(), CRITERION);

    let proof = *comments(&task).last().unwrap();
    assert_eq!(proof.matches(CRITERION).count(), 1, "{proof}");
    for fact in [
        &env.repo.git(&["rev-parse", &branch])[..7],
        "| Checks | 1 passed |",
        "| Gates | No objection |",
        CRITERION,
        "Review 2: passed",
        "after 1 revision",
        &format!("cost {} tokens", task["tokens"]),
    ] {
        assert_mentions(proof, fact);
    }
}

#[test]
fn a_linters_fix_has_full_evidence_although_no_model_wrote_a_review() {
    let env = untidy(Deployment::Embedded);
    env.run().exits(0);
    let (task, branch) = (env.task(TIDY_TASK), format!("gardener/{TIDY_TASK}"));
    for fact in [
        &env.repo.git(&["rev-parse", &branch])[..7],
        "| Checks | 1 passed |",
        "| Findings | 1 of 1 gone, according to ruff |",
        "| Gates | No objection |",
        "no revision was needed",
        "cost 0 tokens",
    ] {
        assert_mentions(comments(&task)[0], fact);
    }
    assert_mentions(&task["pr"]["body"], "> #### Acceptance criteria");
    assert!(!comments(&task)[0].contains("criteria"));
}

//! Tests of parsing external agents' output. The scenario tests run the programs themselves.

use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use hedgerow_agent::{AgentError, AgentHooks, Exchange, ExternalCall, Halt};
use hedgerow_sandbox::{CommandSpec, Runner};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::programs::{EngineOutput, claude, codex};
use crate::subscription::SubscriptionMeter;
use crate::*;

/// Parses the lines as the output of `claude`, `codex` and a shell command, running none of them.
fn parse_all(lines: &[String]) -> [EngineOutput; 3] {
    let programs: [Box<dyn AgentProgram>; 3] = [
        claude::PROFILE.find(Some("sh")).unwrap(),
        codex::PROFILE.find(Some("sh")).unwrap(),
        Box::new(CommandEngine(String::new())),
    ];
    programs.map(|program| {
        let mut parsed = EngineOutput::default();
        lines.iter().for_each(|line| program.read(line, &mut parsed));
        parsed
    })
}

/// The output of a successful turn of both programs. Each parser skips the other's lines.
fn turn(answer: &str) -> Vec<Value> {
    let usage = json!({"input_tokens": 5, "cache_read_input_tokens": 90, "output_tokens": 1});
    let event = |event: Value| json!({"type": "stream_event", "event": event});
    vec![
        json!({"type": "rate_limit_event", "rate_limit_info": {"status": "allowed"}}),
        event(json!({"type": "message_start", "message": {"usage": usage}})),
        json!({"type": "assistant", "message": {"content": [{"text": answer}], "usage": usage}}),
        event(json!({"type": "message_delta", "usage": {"output_tokens": 20}})),
        event(json!({"type": "message_stop"})),
        json!({"type": "result", "subtype": "success", "session_id": "s", "result": answer}),
        json!({"type": "thread.started", "thread_id": "s"}),
        json!({"type": "item.completed", "item": {"type": "agent_message", "text": answer}}),
        json!({"type": "turn.completed"}),
    ]
}

/// The tokens of each call, which are `None` until it is charged.
#[derive(Default)]
struct Ledger(Mutex<Vec<Option<u64>>>);

#[async_trait]
impl AgentHooks for Ledger {
    async fn before_call(&self, _: u64) -> Result<(), Halt> {
        Err(Halt)
    }

    async fn after_call(&self, _: &Exchange) -> Result<(), Halt> {
        Err(Halt)
    }

    async fn before_external_call(&self, _: &str, _: u64) -> Result<(), Halt> {
        let mut calls = self.0.lock().unwrap();
        assert!(!calls.contains(&None), "the last call is paid for");
        calls.push(None);
        Ok(())
    }

    async fn after_external_call(&self, call: &ExternalCall) -> Result<(), Halt> {
        let before = self.0.lock().unwrap().last_mut().unwrap().replace(call.usage.total());
        assert_eq!(before, None, "each call is charged once");
        Ok(())
    }
}

/// What a subscription is charged for these lines.
fn charges(lines: &[String]) -> Vec<Option<u64>> {
    let ledger = Ledger::default();
    let run = async {
        let mut meter = SubscriptionMeter::open("claude-code", None, "Fix it.", &ledger).await?;
        for line in lines {
            meter.read(line, &ledger).await?;
        }
        meter.close(None, &ledger).await
    };
    assert!(matches!(run.now_or_never(), Some(Ok(()) | Err(AgentError::Model(_)))));
    ledger.0.into_inner().unwrap()
}

/// The lines as they arrive from a process that writes each in two parts. A write ends one line and
/// begins the next, and waits until that line has arrived, so no two writes are read as one.
async fn printed(lines: &[Vec<u8>], cuts: &[Index]) -> Vec<String> {
    const SCRIPT: &str = r#"n=0; while [ -e $n ]; do until [ -e go$n ]; do sleep 0.01; done; cat $n; n=$((n+1)); done"#;
    let folder = tempfile::tempdir().unwrap();
    let write =
        |name: String, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    let mut rest: &[u8] = b"start";
    for (number, (line, cut)) in lines.iter().zip(cuts.iter().cycle()).enumerate() {
        let (head, tail) = line.split_at(cut.index(line.len() + 1));
        write(number.to_string(), &[rest, b"\n", head].concat());
        rest = tail;
    }
    write(lines.len().to_string(), rest);

    let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
    let command = CommandSpec::shell(SCRIPT).dir(folder.path()).timeout(Duration::from_secs(120));
    let collect = async {
        let mut arrived = Vec::new();
        loop {
            write(format!("go{}", arrived.len()), b"");
            let Some(line) = receiver.recv().await else { break arrived.split_off(1) };
            arrived.push(line);
        }
    };
    let runner = Runner::default();
    let (output, arrived) = tokio::join!(runner.run(command.lines(sender)), collect);
    assert!(output.unwrap().success());
    arrived
}

/// Any bytes that are one line, and not an empty one.
fn noise() -> impl Strategy<Value = Vec<u8>> {
    vec(any::<u8>().prop_map(|byte| if b"\r\n".contains(&byte) { b'{' } else { byte }), 1..40)
}

/// JSON made of the programs' keys and values, in any arrangement.
fn arbitrary_event() -> impl Strategy<Value = Value> {
    #[rustfmt::skip]
    const KEYS: &[&str] = &[
        "type", "event", "message", "usage", "content", "error", "errors", "item", "result", "text",
        "input_tokens", "cache_read_input_tokens", "rate_limit_info", "status", "resetsAt",
    ];
    #[rustfmt::skip]
    const WORDS: &[&str] = &[
        "result", "assistant", "user", "message_start", "message_delta", "message_stop", "rejected",
        "rate_limit", "item.completed", "agent_message", "turn.failed", "error",
    ];
    let leaf = prop_oneof![
        select(WORDS).prop_map(Value::from),
        select(vec![json!(null), json!(true), json!(-1), json!(7), json!(u64::MAX)]),
    ];
    let inner = leaf.prop_recursive(3, 12, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..2).prop_map(Value::Array),
            vec((select(KEYS), inner), 0..5).prop_map(Value::from_iter),
        ]
    });
    (select(WORDS), vec((select(KEYS), inner), 0..4))
        .prop_map(|(kind, fields)| fields.into_iter().chain([("type", kind.into())]).collect())
}

#[test]
fn a_profile_names_the_variables_that_its_program_needs() {
    assert_eq!(
        claude::PROFILE.required_variables(),
        "ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN"
    );
    assert_eq!(codex::PROFILE.required_variables(), "OPENAI_API_KEY");
}

fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn a_turn_is_parsed_the_same_wherever_its_lines_are_split(
        answer in "[é🌿\n\"a]{1,40}",
        noise in vec(noise(), 0..3),
        cuts in vec(any::<Index>(), 12),
    ) {
        let turn = turn(&answer).into_iter().map(|line| line.to_string().into_bytes());
        let lines: Vec<_> = noise.into_iter().chain(turn).collect();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let arrived = runtime.block_on(printed(&lines, &cuts));
        let whole: Vec<_> = lines.iter().map(|line| String::from_utf8_lossy(line)).collect();
        prop_assert_eq!(&arrived, &whole);

        let expected = EngineOutput { answer, failure: None, succeeded: true, session: Some("s".into()) };
        let [claude, codex, _] = parse_all(&arrived);
        prop_assert_eq!([&claude, &codex], [&expected; 2]);
        prop_assert_eq!(charges(&arrived), [Some(115)]);
    }
}

proptest! {
    #![proptest_config(config(256))]

    #[test]
    fn no_output_passes_for_success_or_leaves_a_call_uncharged(
        lines in vec(prop_oneof![
            1 => noise().prop_map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
            4 => arbitrary_event().prop_map(|line| line.to_string()),
        ], 0..12),
    ) {
        prop_assert!(parse_all(&lines).iter().all(|parsed| !parsed.succeeded));
        prop_assert!(!charges(&lines).contains(&None));
    }
}

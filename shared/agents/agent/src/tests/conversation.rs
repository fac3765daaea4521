//! The loop, over HTTP, against a stand-in that refuses what the providers refuse.

use std::time::Duration;

use hedgerow_model::{Message, Model, ModelError};
use hedgerow_testkit::model::{Answer, ModelRequest, ModelServer, RequestMessage};
use serde_json::json;

use super::{Recorder, Scratch, model};
use crate::*;

const MODELS: [&str; 3] = ["anthropic/m", "openai/m", "openai-responses/m"];
const SYSTEM: &str = "You edit code.";
const TASK: &str = "Fix the gate.";

struct TestAgent {
    scratch: Scratch,
    server: ModelServer,
    recorder: Recorder,
    model: Model,
    agent: Agent,
}

impl TestAgent {
    fn new(name: &str, script: impl Fn(&ModelRequest) -> Answer + Send + Sync + 'static) -> Self {
        let scratch = Scratch::new().with("big", "a line of text\n".repeat(5000));
        let server = ModelServer::start(script);
        let model = model(name, &server);
        let mut agent = Agent::new(model.clone(), SYSTEM, scratch.tools());
        agent.push_user(TASK);
        Self { scratch, server, recorder: Recorder::default(), model, agent }
    }

    /// Answers in order, the last one for ever.
    fn answering(name: &str, answers: &[Answer]) -> Self {
        let answers = answers.to_vec();
        Self::new(name, move |seen| answers[seen.index.min(answers.len() - 1)].clone())
    }

    fn read_only(mut self) -> Self {
        self.agent =
            Agent::new(self.model.clone(), SYSTEM, Tools::read_only(self.scratch.path("")));
        self.agent.push_user(TASK);
        self
    }

    async fn run(&mut self) -> Result<AgentAnswer, AgentError> {
        fn sendable<T: Send>(future: T) -> T {
            future
        }
        let outcome = sendable(self.agent.run(&self.recorder)).await;
        assert_eq!(self.server.invalid(), [""; 0]);
        outcome
    }

    async fn stuck(&mut self) -> String {
        match self.run().await {
            Err(AgentError::Stuck(reason)) => reason,
            other => panic!("{other:?}"),
        }
    }

    /// As another process would, from the stored snapshot.
    fn restart(&mut self) {
        let stored = serde_json::to_string(&self.agent.snapshot()).unwrap();
        let snapshot = serde_json::from_str(&stored).unwrap();
        self.agent = Agent::resume(self.model.clone(), SYSTEM, self.scratch.tools(), snapshot);
    }

    fn sent_text(&self, request: usize) -> String {
        self.server.requests()[request].last_text()
    }
}

fn append() -> Answer {
    Answer::call("run_command", json!({"command": "printf x >> tally"})).thinking("Hmm.")
}

fn read_from(line: usize) -> Answer {
    Answer::call("read_file", json!({"path": "big", "start_line": line})).thinking("Hmm.")
}

#[tokio::test]
async fn a_question_ends_the_run_and_its_reply_continues_it_in_another_process() {
    let replies = json!([{"thread": 2, "text": "Renamed."}]);
    let answers = [
        Answer::call("ask", json!({"question": " "})),
        Answer::call("ask", json!({"question": "Which gate?"})).thinking("Hmm."),
        Answer::call("finish", json!({"summary": "Fixed.", "title": "Fix", "replies": replies})),
    ];
    for name in MODELS {
        let mut setup = TestAgent::answering(name, &answers);
        let tools = setup.scratch.tools().with_questions();
        setup.agent = Agent::new(setup.model.clone(), SYSTEM, tools.clone());
        setup.agent.push_user(TASK);
        let question = AgentAnswer { is_question: true, ..AgentAnswer::new("Which gate?") };
        assert_eq!(setup.run().await, Ok(question));
        assert!(setup.sent_text(1).contains("the question is empty"));

        let stored = serde_json::to_string(&setup.agent.snapshot()).unwrap();
        let snapshot = serde_json::from_str(&stored).unwrap();
        setup.agent = Agent::resume(setup.model.clone(), SYSTEM, tools, snapshot);
        setup.agent.push_user("The red one.");
        let AgentAnswer { is_question, title, replies, .. } = setup.run().await.unwrap();
        assert_eq!((is_question, title.as_deref()), (false, Some("Fix")));
        assert_eq!(replies, [NumberedReply { thread: 2, text: "Renamed.".into() }]);
        assert_eq!(setup.sent_text(2), "Asked. The reply follows.\nThe red one.");
    }
}

#[tokio::test]
async fn an_agent_works_until_finish_and_goes_on_when_told_more() {
    let answers = [
        Answer::call("write_file", json!({"path": "gate", "content": "open"})).usage(10, 1),
        Answer::finish("<think>Done?</think>Fixed.").thinking("Hmm.").usage(20, 2),
        Answer::text("<think>Hmm.</think>\nNothing to add.").usage(30, 3),
    ];
    for name in MODELS {
        let mut setup = TestAgent::answering(name, &answers);
        for _ in 0..2 {
            assert_eq!(setup.run().await, Ok(AgentAnswer::new("Fixed.")));
        }
        assert_eq!(setup.scratch.read("gate"), b"open");
        setup.agent.push_user("The checks fail.");
        assert_eq!(setup.run().await.unwrap().text, "Nothing to add.");
        assert_eq!(setup.sent_text(2), "Finished.\nThe checks fail.");

        let exchanges = setup.recorder.exchanges();
        let record: Vec<_> =
            exchanges.iter().map(|e| (e.system.as_deref(), e.added.len(), e.tokens)).collect();
        assert_eq!(record, [(Some(SYSTEM), 1, 11), (None, 1, 22), (None, 2, 33)]);
        assert_eq!(exchanges[0].added, [Message::User(TASK.into())]);
        assert_eq!(*setup.recorder.actions.lock().unwrap(), ["writing gate", "finishing"]);
    }
}

#[tokio::test]
async fn tool_definitions_are_small_and_most_input_is_a_repeated_prefix() {
    for name in MODELS {
        let mut setup = TestAgent::new(name, |seen| match seen.turn {
            19 => Answer::finish("Done."),
            n => Answer::call("read_file", json!({"path": "big", "end_line": 50 + n})),
        });
        setup.run().await.unwrap();
        let requests = setup.server.requests();
        assert!(requests[0].body["tools"].to_string().len() < 2500);
        assert!(requests.windows(2).all(|pair| pair[1].messages.starts_with(&pair[0].messages)));
        let sizes: Vec<_> = requests.iter().map(|seen| seen.text().len()).collect();
        let repeated: usize = sizes[..19].iter().sum();
        assert!(repeated * 100 >= sizes.iter().sum::<usize>() * 85);
    }
}

#[tokio::test]
async fn a_bad_call_gets_an_error_that_the_model_can_act_on() {
    let bad = Answer::call("delete_all", json!({}))
        .and_call("read_file", json!({}))
        .and_call("read_file", json!({"path": "big", "start_line": "two"}))
        .and_raw_call("search", "{pattern: oops");
    for name in MODELS {
        let mut setup = TestAgent::answering(name, &[bad.clone(), Answer::finish("Done.")]);
        setup.run().await.unwrap();
        let sent_text = setup.sent_text(1);
        for advice in ["tools are: read_file", "missing field `path`", ".start_line", "not a JSON"]
        {
            assert!(sent_text.contains(advice), "{sent_text}");
        }
    }
}

#[tokio::test]
async fn a_cut_off_call_is_not_run_and_the_model_is_told() {
    let cut = append().and_raw_call("write_file", r#"{"path": "f", "content": "ha"#).cut_off();
    for name in MODELS {
        let mut setup = TestAgent::answering(name, &[cut.clone(), Answer::finish("Done.")]);
        setup.run().await.unwrap();
        assert!(!setup.scratch.path("tally").exists() && !setup.scratch.path("f").exists());
        assert!(setup.sent_text(1).contains("cut off by the token limit"));
    }
}

#[tokio::test]
async fn finish_does_not_count_beside_a_failure_or_before_more_work() {
    let summary = json!({"summary": "Too soon."});
    let mut setup = TestAgent::answering(
        "openai/m",
        &[
            Answer::call("read_file", json!({"path": "none"})).and_call("finish", summary),
            Answer::finish("Too soon.").and_call("list_files", json!({})),
            append().and_call("finish", json!({"summary": "Done."})),
        ],
    );
    assert_eq!(setup.run().await.unwrap().text, "Done.");
    assert!(
        setup.sent_text(1).contains("Not finished") && setup.sent_text(2).contains("Not finished")
    );
}

#[tokio::test]
async fn useless_replies_are_retried_a_few_times_then_end_with_a_reason() {
    for (answer, reason) in [
        (Answer::text(""), "empty"),
        (Answer::text("").thinking("Hmm."), "only thinking"),
        (Answer::text("<think>Hmm.</think>"), "only thinking"),
        (Answer::text("On and on").cut_off(), "cut off"),
        (Answer::error(500, "api_error", "error parsing tool call: raw='{'"), "garbled"),
    ] {
        for name in MODELS {
            let mut setup =
                TestAgent::answering(name, &[Answer::text(""), append(), answer.clone()]);
            assert!(setup.stuck().await.contains(reason));
            assert_eq!(setup.server.requests().len(), 5);
        }
    }
}

#[tokio::test]
async fn a_read_only_agent_hands_back_empty_and_cut_off_replies() {
    let answers = [
        Answer::text("").thinking("Hmm."),
        Answer::text("So far").and_raw_call("search", "{").cut_off(),
        read_from(1),
        Answer::text("Fine."),
    ];
    for name in MODELS {
        let mut setup = TestAgent::answering(name, &answers).read_only();
        for (text, cut_off) in [("", false), ("So far", true), ("Fine.", false)] {
            assert_eq!(setup.run().await, Ok(AgentAnswer { cut_off, ..AgentAnswer::new(text) }));
            setup.agent.push_user("Again, please.");
        }
        assert_eq!(setup.server.requests()[0].tools, ["read_file", "search", "list_files"]);
    }
}

#[tokio::test]
async fn a_model_that_repeats_or_alternates_is_warned_then_stopped() {
    let failing = || Answer::call("run_command", json!({"command": "mktemp -u; false"}));
    let mut setup = TestAgent::answering("anthropic/m", &[failing()]);
    assert!(setup.stuck().await.contains("same call 4 times"));
    assert_eq!(setup.server.requests().len(), 4);
    assert!(setup.sent_text(3).contains("You are repeating"));

    let mut setup =
        TestAgent::new("openai/m", move |s| if s.turn % 2 == 0 { failing() } else { read_from(1) });
    assert!(setup.stuck().await.contains("same 2 calls"));
    assert_eq!(setup.server.requests().len(), 8);
}

#[tokio::test]
async fn rerunning_a_failing_test_between_different_edits_is_not_stuck() {
    let mut setup = TestAgent::new("openai/m", |seen| match seen.turn {
        14 => Answer::finish("Done."),
        n if n % 2 == 0 => {
            Answer::call("write_file", json!({"path": "f", "content": n.to_string()}))
        }
        _ => Answer::call("run_command", json!({"command": "false"})),
    });
    assert_eq!(setup.run().await.unwrap().text, "Done.");
}

#[tokio::test]
async fn an_outage_loses_no_turn_and_is_charged_only_if_the_model_started() {
    let broken = Answer::text("Half a reply").error_in_stream();
    let answers = [append(), Answer::status(529), broken, Answer::finish("Done.")];
    for name in MODELS {
        let mut setup = TestAgent::answering(name, &answers);
        for _ in 0..2 {
            assert!(matches!(setup.run().await, Err(AgentError::Model(ModelError::Outage { .. }))));
            setup.restart();
        }
        assert_eq!(setup.run().await.unwrap().text, "Done.");
        assert_eq!(setup.scratch.read("tally"), b"x");
        let (requests, exchanges) = (setup.server.requests(), setup.recorder.exchanges());
        assert_eq!(requests[1].raw, requests[3].raw);
        assert!(exchanges[1].tokens == 0 && exchanges[2].tokens > 0);
        assert!(exchanges[3].added.is_empty());
    }
}

#[tokio::test]
async fn a_halt_stops_calls_and_tools_but_keeps_the_paid_reply() {
    let mut setup = TestAgent::answering("anthropic/m", &[append(), Answer::text("Done.")]);
    setup.recorder.halt_before = true;
    assert_eq!(setup.run().await, Err(AgentError::Halted));
    assert!(setup.server.requests().is_empty());

    setup.recorder = Recorder { halt_after: true, ..Recorder::default() };
    assert_eq!(setup.run().await, Err(AgentError::Halted));
    assert!(!setup.scratch.path("tally").exists());
    setup.restart();
    assert_eq!(setup.run().await, Err(AgentError::Halted));
    setup.restart();
    assert_eq!(setup.run().await.unwrap().text, "Done.");
    assert_eq!((setup.scratch.read("tally"), setup.server.requests().len()), (b"x".into(), 2));
}

#[tokio::test]
async fn a_run_dropped_amid_its_calls_repeats_none_that_finished() {
    let wait = json!({"command": "test -e started || { touch started; sleep 600; }"});
    let answers = [append().and_call("run_command", wait), Answer::finish("Done.")];
    let mut setup = TestAgent::answering("anthropic/m", &answers);
    let started = setup.scratch.path("started");
    let has_started = async {
        while !started.exists() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        outcome = setup.run() => panic!("{outcome:?}"),
        () = has_started => {}
    }
    setup.restart();
    assert_eq!(setup.run().await.unwrap().text, "Done.");
    assert_eq!(setup.scratch.read("tally"), b"x");
}

#[tokio::test]
async fn an_overflow_amid_parallel_calls_leaves_every_call_its_result() {
    for name in MODELS {
        let mut setup = TestAgent::new(name, |seen| match seen.turn {
            _ if seen.text().len() > 30_000 => Answer::overflow(),
            0 => (2..5).fold(read_from(1), |a, _| a.and_call("read_file", json!({"path": "big"}))),
            _ => Answer::finish("Done."),
        });
        assert_eq!(setup.run().await.unwrap().text, "Done.");
        let last = setup.server.requests().pop().unwrap();
        let results =
            last.messages.iter().filter(|said| matches!(said, RequestMessage::Result { .. }));
        assert_eq!(results.filter(|said| said.text().contains("to save room")).count(), 4);
        assert_eq!(last.messages[0], RequestMessage::User(TASK.into()));
        let exchange = setup.recorder.exchanges().pop().unwrap();
        assert_eq!((exchange.system.is_some(), exchange.added.len()), (true, 6));
    }
}

#[tokio::test]
async fn a_long_conversation_is_compacted_before_it_overflows() {
    let mut setup = TestAgent::new("anthropic/m", |seen| match seen.index {
        _ if seen.text().len() > 500_000 => Answer::status(400),
        25 => Answer::finish("Done."),
        n => read_from(n + 1),
    });
    assert_eq!(setup.run().await.unwrap().text, "Done.");
    let fresh_starts = setup.recorder.exchanges().into_iter().filter(|e| e.system.is_some());
    assert_eq!(fresh_starts.count(), 2);
    assert!((1..=25).all(|request| !setup.sent_text(request).contains("to save room")));
}

#[tokio::test]
async fn a_small_window_is_learned_and_old_turns_go_but_the_users_words_stay() {
    for name in MODELS {
        let mut setup = TestAgent::new(name, |seen| match seen.index {
            _ if seen.text().len() > 4_000 => Answer::overflow(),
            1 => Answer::text("Paused."),
            60.. => Answer::finish("Done."),
            n => Answer::call(
                "write_file",
                json!({"path": n.to_string(), "content": "x".repeat(99)}),
            ),
        });
        setup.run().await.unwrap();
        setup.agent.push_user("Mind the hinge.");
        assert_eq!(setup.run().await.unwrap().text, "Done.");
        let last = setup.server.requests().pop().unwrap().text();
        assert!(last.contains(TASK) && last.contains("Mind the hinge."));
        assert_eq!(last.matches("earliest turns were removed").count(), 1);
        assert_eq!(setup.recorder.exchanges().iter().filter(|e| e.reply.is_err()).count(), 1);
    }
}

#[tokio::test]
async fn compaction_keeps_what_each_provider_wants_back() {
    for (name, trace) in [
        ("openai/deepseek-v4", "Hmm."),
        ("openai/gemini-3-pro", "thought-"),
        ("openai/gpt-6-sol", "signed-"),
    ] {
        let mut setup = TestAgent::new(name, |seen| match seen.index {
            8 => Answer::overflow(),
            11 => Answer::finish("Done."),
            n => read_from(n + 1),
        });
        setup.run().await.unwrap();
        let compacted = setup.server.requests().remove(9);
        assert!((1..8).contains(&compacted.turn), "{name}");
        let turns = compacted.body.get("messages").unwrap_or(&compacted.body["input"]);
        let turns = turns.as_array().unwrap().iter().filter(|it| it["role"] != "user");
        assert_eq!(turns.filter(|it| it.to_string().contains(trace)).count(), compacted.turn);
        assert_eq!(setup.server.refused(), usize::from(name.contains("gpt-6")), "{name}");
    }
}

#[tokio::test]
async fn what_the_agent_learnt_outlasts_several_compactions() {
    const TESTS: &str = "cat gate; printf '\\n- Changed nothing\\n'; false";
    let mut setup = TestAgent::new("openai/gpt-4o", |seen| match seen.index {
        0 | 2 => Answer::call("run_command", json!({ "command": TESTS })),
        1 => Answer::text("The cause is the hinge.")
            .and_call("write_file", json!({"path": "gate", "content": "1 test fails"}))
            .and_call("read_file", json!({"path": "big", "start_line": 7, "end_line": 9})),
        18 => Answer::finish("Done."),
        n => read_from(n),
    });
    setup.run().await.unwrap();
    assert!(setup.recorder.exchanges().iter().filter(|it| it.system.is_some()).count() > 3);
    let notes = setup.server.requests().pop().unwrap().messages[0].text();
    for learnt in [
        "\n- You wrote\n  The cause is the hinge.\n- Changed gate\n",
        "false`\n  1 test fails\n  - Changed nothing\n  [exit code 1]\n",
        "\n- Read big\n  lines 7-9, lines 3-",
    ] {
        assert!(notes.contains(learnt), "{notes}");
    }
    assert!(!notes.contains("No such file"), "{notes}");
}

#[tokio::test]
async fn a_refusal_is_sent_once_and_a_retry_can_go_on_from_it() {
    let answers = [Answer::refusal("cyber", "It asks for an exploit."), Answer::text("Done.")];
    for name in MODELS {
        let gardener = TestAgent::answering(name, &answers);
        for mut setup in [gardener, TestAgent::answering(name, &answers).read_only()] {
            assert!(setup.stuck().await.ends_with("It asks for an exploit."));
            assert_eq!(setup.server.requests().len(), 1);
            assert_eq!(setup.run().await.unwrap().text, "Done.");
        }
    }
}

#[tokio::test]
async fn an_overflow_that_compaction_cannot_fix_is_an_error() {
    for (answers, requests) in [(vec![], 1), (vec![read_from(1)], 6)] {
        let mut setup =
            TestAgent::answering("openai/m", &[answers, vec![Answer::overflow()]].concat());
        assert!(matches!(setup.run().await, Err(AgentError::Model(ModelError::Overflow(_)))));
        assert_eq!(setup.server.requests().len(), requests);
    }
}

#[tokio::test]
async fn a_conversation_that_release_0_1_saved_keeps_its_tools_when_resumed_or_rerun() {
    let answers = [Answer::call("evidence", json!({})), Answer::finish("Fixed.")];
    let mut setup = TestAgent::answering(MODELS[0], &answers);
    setup.run().await.unwrap();
    let mut stored = serde_json::to_value(setup.agent.snapshot()).unwrap();
    stored.as_object_mut().unwrap().remove("tools").unwrap();
    let (snapshot, tools) =
        (serde_json::from_value(stored).unwrap(), setup.scratch.tools().with_evidence());
    let mut exchanges = setup.recorder.exchanges();
    exchanges[0].tools.take().unwrap();

    setup.agent = Agent::resume(setup.model.clone(), SYSTEM, tools.clone(), snapshot);
    setup.agent.push_user("Go on.");
    setup.run().await.unwrap();
    let requests = setup.server.requests();
    assert_eq!(requests[2].tools, requests[0].tools);

    assert!(setup.sent_text(1).starts_with("There is no tool `evidence`"));
    let vetter = Vetter::new(tools.rules().unwrap(), ActionReview::default());
    let recording = Recording { exchanges: &exchanges, is_complete: true };
    assert_eq!(rerun(recording, tools, vetter, &()).await.difference, None);
}

#[tokio::test]
async fn a_call_that_needs_the_caller_is_asked_for_again_until_it_is_met() {
    let answers = [append(), Answer::text("It ran.")];
    let (mut setup, copy) = (TestAgent::answering(MODELS[1], &answers), Scratch::new());
    setup.agent = Agent::new(setup.model.clone(), SYSTEM, Tools::reviewing(setup.scratch.path("")));
    setup.agent.push_user(TASK);
    for _ in 0..2 {
        let stop = setup.agent.run_until_stop(&setup.recorder).await;
        assert_eq!(stop, Ok(AgentStop::Needs(ToolNeed::Copy)));
    }
    setup.agent.move_to(copy.tools());
    assert_eq!(setup.run().await.unwrap().text, "It ran.");
    assert_eq!(copy.read("tally"), b"x");
    assert!(!setup.scratch.path("tally").exists());
    assert!(!setup.server.requests()[1].has_tool("write_file"));
}

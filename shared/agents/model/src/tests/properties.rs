//! Reading a reply: where its chunks end changes nothing, and no bytes make it panic.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::body::{CallFailure, ResponseBody};
use crate::endpoint::Endpoint;
use crate::wire::Protocol;

const PROTOCOLS: [Protocol; 3] = [Protocol::Messages, Protocol::Chat, Protocol::Responses];

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "data:", "data: ", "event: e", ":", "\n", "\n\n", "\r", "\r\n", "\u{feff}", "[DONE]", "{", "}",
    "{}", "é🌿", r#"{"error": "No"}"#, r#"{"content": [], "choices": [], "output": []}"#,
    "data: {\"type\": \"message_stop\"}\n\n",
    "data: {\"choices\": [{\"delta\": {\"content\": \"é\"}, \"finish_reason\": \"stop\"}]}\n\n",
];

/// A reply of that text with one call, using every field that the protocol's reader knows.
fn events(protocol: Protocol, text: &str) -> Value {
    let usage = json!({"input_tokens": 7, "prompt_tokens": 7, "total_tokens": 9});
    match protocol {
        Protocol::Messages => {
            let start = |index: u8, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
            let more = |index: u8, delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
            json!([
                {"type": "message_start", "message": {"usage": usage}},
                start(0, json!({"type": "text", "text": ""})),
                more(0, json!({ "text": text })),
                start(1, json!({"type": "tool_use", "id": "a", "name": "look", "input": {}})),
                more(1, json!({"partial_json": "{}"})),
                {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": usage},
                {"type": "message_stop"},
            ])
        }
        Protocol::Chat => {
            let details = json!([{"type": "reasoning.text", "index": 0, "text": "Hmm."}]);
            let function = json!({"name": "look", "arguments": "{}"});
            let calls = json!([{"index": 0, "id": "a", "function": function, "extra_content": {}}]);
            json!([
                {"choices": [{"delta": {"reasoning": "Hmm.", "reasoning_details": details}}]},
                {"choices": [{"delta": {"content": text, "reasoning_details": details}}]},
                {"choices": [{"delta": {"tool_calls": calls}, "finish_reason": "tool_calls"}]},
                {"choices": [], "usage": usage},
            ])
        }
        Protocol::Responses => {
            let done = |item: Value| json!({"type": "response.output_item.done", "item": item});
            json!([
                done(json!({"type": "reasoning", "encrypted_content": "x"})),
                done(json!({"type": "message", "content": [{"type": "output_text", "text": text}]})),
                done(json!({"type": "function_call", "call_id": "a", "name": "look"})),
                {"type": "response.completed", "response": {"status": "completed", "usage": usage}},
            ])
        }
    }
}

/// With comments, events that have no data, and data that spans lines.
fn framed(events: &Value, line_end: &str) -> Vec<u8> {
    let frame = |event: &Value| {
        let data = format!("{event:#}").replace('\n', "\ndata:");
        format!(": waiting\n\ndata:\n\nevent: e\nid: 1\ndata: {data}\n\n")
    };
    let text: String = events.as_array().unwrap().iter().map(frame).collect();
    format!("\u{feff}{}", text.replace('\n', line_end)).into()
}

fn read(protocol: Protocol, bytes: &[u8], cuts: &[Index]) -> Result<Reply, String> {
    let mut ends: Vec<_> = cuts.iter().map(|cut| cut.index(bytes.len() + 1)).collect();
    ends.extend([0, bytes.len()]);
    ends.sort_unstable();
    let chunks = ends.windows(2).map(|ends| Ok(bytes[ends[0]..ends[1]].to_vec()));
    let chunks: Vec<std::io::Result<_>> = chunks.collect();
    let response =
        http::Response::new(reqwest::Body::wrap_stream(futures_util::stream::iter(chunks)));
    let body = ResponseBody::new(response.into(), Duration::from_secs(600), usize::MAX);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let request = CompletionRequest { system: "", tools: &[], conversation: &opening() };
    let endpoint = Endpoint::new("openai/m", &endpoints("http://127.0.0.1")).unwrap();
    match runtime.block_on(body.decode(protocol)) {
        Ok(draft) => Ok(draft.into_reply(&endpoint, &request, false)),
        Err(CallFailure::Provider(complaint)) => Err(format!("complaint: {}", complaint.body)),
        Err(CallFailure::UnknownFormat(text)) => Err(format!("foreign: {text}")),
        Err(CallFailure::Truncated) => Err("cut".into()),
        Err(_) => panic!("the connection is sound"),
    }
}

/// The JSON pointers of all that a value holds.
fn pointers(value: &Value, at: &str) -> Vec<String> {
    let fields =
        value.as_object().into_iter().flatten().map(|(key, it)| (format!("{at}/{key}"), it));
    let items = value.as_array().into_iter().flatten().enumerate();
    let inner = fields.chain(items.map(|(index, it)| (format!("{at}/{index}"), it)));
    inner.flat_map(|(at, it)| [pointers(it, &at), vec![at]].concat()).collect()
}

fn cuts() -> impl Strategy<Value = Vec<Index>> {
    vec(any::<Index>(), 0..300)
}

fn noise() -> impl Strategy<Value = Vec<u8>> {
    let piece = select(PIECES).prop_map(|piece| piece.as_bytes().to_vec());
    vec(prop_oneof![4 => piece, 1 => vec(any::<u8>(), 0..8)], 0..16).prop_map(|all| all.concat())
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_stream_reads_the_same_in_any_chunks_and_with_any_line_ends(
        text in "a(?s:.){0,20}",
        line_end in select(&["\n", "\r\n", "\r"][..]),
        cuts in cuts(),
    ) {
        for protocol in PROTOCOLS {
            let events = events(protocol, &text);
            let reply = read(protocol, &framed(&events, line_end), &cuts).unwrap();
            prop_assert_eq!((&reply.turn.text, reply.turn.calls.len()), (&text, 1));
            prop_assert_eq!(Ok(reply), read(protocol, &framed(&events, "\n"), &[]));
        }
    }

    #[test]
    fn any_bytes_read_the_same_in_any_chunks(bytes in noise(), cuts in cuts()) {
        for protocol in PROTOCOLS {
            prop_assert_eq!(read(protocol, &bytes, &cuts), read(protocol, &bytes, &[]));
        }
    }
}

#[test]
fn a_value_of_the_wrong_kind_anywhere_gives_a_reply_or_counts_as_cut() {
    for protocol in PROTOCOLS {
        let sound = events(protocol, "Yes.");
        for pointer in pointers(&sound, "") {
            for wrong in
                [json!(null), json!("x"), json!(u64::MAX), json!(-1), json!([0]), json!({})]
            {
                let mut events = sound.clone();
                *events.pointer_mut(&pointer).unwrap() = wrong;
                let fault = read(protocol, &framed(&events, "\n"), &[]).err();
                assert!(matches!(fault.as_deref(), None | Some("cut")), "{events}: {fault:?}");
            }
        }
    }
}

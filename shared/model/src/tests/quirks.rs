//! What particular servers send, in their own shapes.

use super::*;

#[tokio::test]
async fn thinking_that_was_streamed_in_pieces_goes_back_whole() {
    let encrypted = |data| json!({"type": "reasoning.encrypted", "index": 0, "data": data});
    let pieces = [
        json!({"type": "reasoning.text", "index": 0, "text": "Let", "signature": ""}),
        json!({"type": "reasoning.text", "index": 0, "text": " me see.", "signature": null}),
        json!({"type": "reasoning.text", "index": 0, "signature": "one"}),
        json!({"type": "reasoning.text", "index": 0, "text": "Again.", "signature": "two"}),
        encrypted("a"),
        encrypted("b"),
    ];
    let deltas = pieces.iter().map(|piece| json!({"reasoning_details": [piece]}));
    let deltas = deltas.chain([json!({"content": "Yes."})]);
    let chunks: Vec<_> = deltas.map(|delta| json!({"choices": [{"delta": delta}]})).collect();
    let server = ModelServer::start(move |_| stream(&chunks));
    let (model, mut conversation) = (model("openai/m", &server), opening());
    for _ in 0..2 {
        converse(&model, &mut conversation).await;
    }
    let first =
        json!({"type": "reasoning.text", "index": 0, "text": "Let me see.", "signature": "one"});
    assert_eq!(
        server.requests()[1].body["messages"][2]["reasoning_details"],
        json!([first, pieces[3], pieces[4], pieces[5]])
    );
}

#[tokio::test]
async fn cache_writes_and_thinking_that_only_the_total_shows_are_counted() {
    for (name, list, input, output) in [
        ("openai/m", "choices", "prompt_tokens", "completion_tokens"),
        ("openai-responses/m", "output", "input_tokens", "output_tokens"),
    ] {
        let details = format!("{input}_details");
        let usage = json!({
            input: 100, output: 5, "total_tokens": 165,
            details: {"cached_tokens": 70, "cache_write_tokens": 20},
        });
        let answer = Answer::raw(200, json!({list: [], "usage": usage}).to_string());
        assert_eq!(
            outcome(name, &answer).await.unwrap().usage,
            Usage { input: 100, cache_read: 70, cache_write: 20, output: 65, estimated: false }
        );
    }
}

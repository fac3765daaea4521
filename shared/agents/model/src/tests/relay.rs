//! What another program can get from a provider through hedgerow.

use super::*;

const PATHS: [&str; 3] = ["/v1/messages", "/v1/chat/completions", "/v1/responses"];
const LINK: &str = "https://files.example/a.png";
const INLINE: &str = "data:image/png;base64,AAAA";

/// A request in the format of that path, with more fields and more blocks in its one message.
fn request(path: &str, model: &str, mut fields: Value, blocks: &[Value]) -> String {
    let (list, text) =
        if path == PATHS[2] { ("input", "input_text") } else { ("messages", "text") };
    let content = [&[json!({"type": text, "text": "Hi"})], blocks].concat();
    fields[list] = json!([{"role": "user", "content": content}]);
    fields["model"] = model.into();
    if path == PATHS[0] {
        fields["max_tokens"] = 9.into();
    }
    fields.to_string()
}

async fn send(relay: &Relay, path: &str, body: &str) -> Result<(), String> {
    let (headers, (pieces, _received)) =
        (Default::default(), tokio::sync::mpsc::unbounded_channel());
    let request = relay.admit(path, &headers, body.as_bytes())?;
    relay.pass(&request, &pieces).await.map(drop).map_err(|error| error.to_string())
}

fn relay_to(name: &str) -> (Relay, ModelServer) {
    let server = ModelServer::start(|_| Answer::text("Yes."));
    (Relay::new(name, &endpoints(&server.base_url())).unwrap(), server)
}

#[tokio::test]
async fn only_the_named_models_are_served() {
    for (name, path) in MODELS.into_iter().zip(PATHS) {
        let (relay, server) = relay_to(name);
        let (own, other) =
            if path == PATHS[0] { ("anthropic", "openai") } else { ("openai", "anthropic") };
        let relay = relay.also_allow([&*format!("{own}/second"), &format!("{other}/foreign")]);
        for model in ["m", "second", "dearer", "foreign", "m:online", "M"] {
            let outcome = send(&relay, path, &request(path, model, json!({}), &[])).await;
            assert!(outcome.err().is_none_or(|why| why.contains("[models] does not name it")));
        }
        let doubled = request(path, "m", json!({}), &[]).replacen('{', r#"{"model":"dearer","#, 1);
        send(&relay, path, &doubled).await.unwrap();
        assert!(server.requests().iter().map(|seen| &seen.model).eq(["m", "second", "m"]));
        assert!(!server.requests()[2].raw.contains("dearer"));
    }
    let (relay, _server) = relay_to("anthropic/sonnet[1m]");
    let ask = async |model| send(&relay, PATHS[0], &request(PATHS[0], model, json!({}), &[])).await;
    assert!(ask("claude-sonnet-5").await.is_ok() && ask("claude-opus-5").await.is_err());
}

#[tokio::test]
async fn with_none_named_the_programs_choice_stands_once_a_model_could_act() {
    let server = ModelServer::start(|seen| match &*seen.model {
        "newest" => Answer::status(400),
        _ => Answer::text("Yes."),
    });
    let relay =
        Relay::for_first_requested_model("anthropic", &endpoints(&server.base_url())).unwrap();
    let tools = json!({"tools": [{"name": "run", "input_schema": {}}]});
    for (model, fields) in [
        ("small", &json!({})),
        ("newest", &tools),
        ("older", &tools),
        ("dearer", &json!({})),
        ("small", &tools),
    ] {
        let _ = send(&relay, PATHS[0], &request(PATHS[0], model, fields.clone(), &[])).await;
    }
    let asked = server.requests().into_iter().map(|seen| seen.model);
    assert_eq!(asked.collect::<Vec<_>>(), ["small", "newest", "older", "small"]);
}

#[tokio::test]
async fn the_providers_own_tools_are_left_out_and_the_programs_are_kept() {
    let own = [
        json!([{"name": "run", "input_schema": {}}, {"type": "bash_20250124", "name": "bash"}]),
        json!([{"type": "function", "function": {"name": "run"}}]),
        json!([{"type": "custom", "name": "run"}, {"type": "shell", "environment": {"type": "local"}}]),
    ];
    let kinds = "web_search_20250305 web_fetch_20250910 code_execution_20250825 mcp_toolset mcp \
        bash_code_execution web_search code_interpreter file_search image_generation shell \
        tool_search openrouter:web_search not_yet_invented";
    let mut theirs: Vec<_> = kinds.split(' ').map(|kind| json!({ "type": kind })).collect();
    theirs.push(json!({"type": "shell", "environment": {"type": "container_auto"}}));
    theirs.push(json!({"type": ["function"]}));
    for ((name, path), own) in MODELS.into_iter().zip(PATHS).zip(own) {
        let (relay, server) = relay_to(name);
        let all = [&theirs[..], own.as_array().unwrap()].concat();
        let fields = json!({
            "tools": all, "temperature": 0, "mcp_servers": [{"url": LINK}], "container": "c",
            "web_search_options": {}, "plugins": [{"id": "web"}], "models": ["dearer"], "Tools": theirs,
        });
        send(&relay, path, &request(path, "m", fields, &[])).await.unwrap();
        let only_theirs = json!({"tools": theirs, "tool_choice": "required"});
        send(&relay, path, &request(path, "m", only_theirs, &[])).await.unwrap();
        let expected = [json!({"tools": own, "temperature": 0}), json!({})];
        let expected = expected.map(|fields| request(path, "m", fields, &[]));
        assert!(server.requests().iter().map(|seen| seen.body.to_string()).eq(expected), "{path}");
    }

    // `codex` offers its tools in namespaces, among the input.
    let (relay, server) = relay_to(MODELS[2]);
    let schema = r#"{"type":"function","parameters":{"z":1.0, "a":{"url":"x"}}}"#;
    let body = format!(
        r#"{{"model":"m","input":[{{"role":"user","content":"Hi"}},{{"type":"additional_tools",
        "tools":[{{"type":"mcp"}},{{"type":"namespace","tools":[{{"type":"web_search"}},{schema}]}}]}}]}}"#
    );
    send(&relay, PATHS[2], &body).await.unwrap();
    let raw = server.requests().remove(0).raw;
    assert!(!raw.contains("mcp") && !raw.contains("web_search"), "{raw}");
    assert!(raw.contains(r#"{"z":1.0, "a":{"url":"x"}}"#), "{raw}");
}

#[test]
fn content_that_the_provider_would_fetch_is_refused_and_inline_content_is_not() {
    let image = |source: Value| json!({"type": "image", "source": source});
    let (linked, inline) = (
        image(json!({"type": "url", "url": LINK})),
        image(json!({"type": "base64", "data": "AAAA"})),
    );
    let result = |block: &Value| json!({"type": "tool_result", "content": [block]});
    let document = |block: &Value| json!({"type": "document", "source": {"type": "content", "content": [block]}});
    let added = |tool| json!({"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool}});
    let call = |kind| json!({"type": kind, "input": {"url": LINK, "type": "web_search"}});
    let chat_image = |url| json!({"type": "image_url", "image_url": {"url": url}});
    let chat_file = |field: &str, value| json!({"type": "file", "file": {field: value}});
    let part = |kind, field: &str, value| json!({"type": kind, field: value});
    let output = |url| json!({"type": "function_call_output", "output": [part("input_image", "image_url", url)]});
    for (format, refused, allowed) in [
        (0, linked.clone(), inline.clone()),
        (0, image(json!({"type": "file", "file_id": "f"})), inline.clone()),
        (0, result(&document(&linked)), result(&document(&inline))),
        (0, json!({"type": "container_upload"}), inline.clone()),
        (0, added(json!({"type": "web_fetch_20250910"})), added(json!({"name": "run"}))),
        (0, call("server_tool_use"), call("tool_use")),
        (0, (0..20).fold(inline.clone(), |inner, _| result(&inner)), result(&inline)),
        (1, chat_image(LINK), chat_image(INLINE)),
        (1, json!({"video_url": LINK}), part("text", "text", LINK)),
        (1, chat_file("file_data", LINK), chat_file("file_data", "AAAA")),
        (1, chat_file("file_id", "f"), chat_file("file_data", INLINE)),
        (2, output(LINK), output(INLINE)),
        (2, part("input_file", "file_url", LINK), part("input_file", "file_data", INLINE)),
        (2, call("mcp_approval_response"), call("custom_tool_call")),
    ] {
        let relay = Relay::new(MODELS[format], &endpoints("http://127.0.0.1:9")).unwrap();
        let admits = |fields, block: &Value| {
            let body = request(PATHS[format], "m", fields, std::slice::from_ref(block));
            relay.admit(PATHS[format], &Default::default(), body.as_bytes()).is_ok()
        };
        assert!(!admits(json!({}), &refused), "{refused}");
        assert!(admits(json!({}), &allowed), "{allowed}");
        assert!(!admits(json!({"prompt": {"id": "stored"}}), &allowed));
    }
}

#[test]
fn a_request_of_very_many_values_is_refused_but_a_long_text_is_not() {
    let relay = Relay::new(MODELS[0], &endpoints("http://127.0.0.1:9")).unwrap();
    let refusal = |metadata: Value| {
        let body = request(PATHS[0], "m", json!({ "metadata": metadata }), &[]);
        relay.admit(PATHS[0], &Default::default(), body.as_bytes()).err()
    };
    assert!(refusal(vec![0; 300_000].into()).unwrap().contains("200000 JSON values"));
    assert_eq!(refusal("\",[{".repeat(300_000).into()), None);
}

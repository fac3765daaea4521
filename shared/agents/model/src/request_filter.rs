//! Filters a relayed request down to features that are known to run on the client. Anything that
//! the provider searches, fetches or runs would be a way out of the sandbox.
//!
//! Each inspected object is serialised again, so that the provider cannot read a duplicate key
//! differently. Schemas and arguments are forwarded byte for byte.

use std::collections::{BTreeMap, BTreeSet};

use hedgerow_formats::in_list;
use serde_json::value::{RawValue, to_raw_value};

use crate::wire::Protocol;

/// Top-level fields allowed in every protocol. Others, such as `mcp_servers`, are removed.
const FIELDS: &str = "model stream stream_options tools tool_choice parallel_tool_calls metadata \
    temperature top_p top_k thinking reasoning cache_control service_tier store user \
    safety_identifier prompt_cache_key prompt_cache_retention context_management top_logprobs";
/// These can refer to stored tools and models, and removing them would change the request's
/// meaning.
const REFUSED_FIELDS: [&str; 2] = ["prompt", "conversation"];
/// The fields whose values contain further messages or blocks.
const NESTING_FIELDS: &str =
    "system instructions messages input content output source tool file image_url";
/// Bounds memory, as a parsed value is much larger than its text. No real request has this many.
const MAX_VALUES: usize = 200_000;
const MAX_DEPTH: usize = 12;
const MAX_QUOTED_CHARS: usize = 60;

/// What one protocol allows. Each field is a space-separated list.
struct RequestAllowList {
    fields: &'static str,
    /// The types of messages, blocks and their sources. Any other is refused.
    blocks: &'static str,
    /// Tool types. Any other tool is removed.
    tools: &'static str,
}

const MESSAGES: RequestAllowList = RequestAllowList {
    fields: "messages system max_tokens stop_sequences output_config output_format inference_geo",
    blocks: "text image document base64 content search_result thinking redacted_thinking \
        compaction tool_use tool_result tool_reference tool_definition tool_addition tool_removal",
    tools: "custom bash text_editor computer memory",
};
const CHAT: RequestAllowList = RequestAllowList {
    fields: "messages max_tokens max_completion_tokens stop n seed frequency_penalty \
        presence_penalty logit_bias logprobs response_format reasoning_effort verbosity prediction \
        functions function_call min_p repeat_penalty repetition_penalty enable_thinking \
        chat_template_kwargs provider usage",
    blocks: "message text refusal thinking image_url input_audio file",
    tools: "function custom",
};
const RESPONSES: RequestAllowList = RequestAllowList {
    fields: "input instructions max_output_tokens text include truncation previous_response_id \
        client_metadata provider",
    blocks: "message agent_message item_reference reasoning compaction compaction_trigger \
        context_compaction configuration_update additional_tools tool_search_call \
        tool_search_output function_call function_call_output custom_tool_call \
        custom_tool_call_output local_shell_call local_shell_call_output shell_call \
        shell_call_output apply_patch_call apply_patch_call_output computer_call \
        computer_call_output computer_screenshot text input_text output_text reasoning_text \
        refusal encrypted_content input_image input_audio input_file",
    tools: "function custom namespace local_shell apply_patch computer computer_use_preview",
};

type Object = BTreeMap<String, Box<RawValue>>;

pub(crate) struct FilteredRequest {
    pub model: String,
    pub body: Vec<u8>,
    pub offers_tools: bool,
    /// The names of the fields and the types of the tools that were removed.
    pub left_out: BTreeSet<String>,
}

/// Filters a request body. The error is a message for the external agent.
pub(crate) fn filter(protocol: Protocol, body: &[u8]) -> Result<FilteredRequest, String> {
    if count_values(body) > MAX_VALUES {
        return Err(format!("A request may hold {MAX_VALUES} JSON values at most."));
    }
    let mut request: Object = serde_json::from_slice(body).unwrap_or_default();
    let model = text(&request, "model").filter(|model| !model.trim().is_empty());
    let model = model.ok_or("Send JSON that names a model.")?;
    if let Some(field) = REFUSED_FIELDS.into_iter().find(|field| is_set(&request, field)) {
        return Err(refusal(field));
    }
    let allowed = match protocol {
        Protocol::Messages => &MESSAGES,
        Protocol::Chat => &CHAT,
        Protocol::Responses => &RESPONSES,
    };
    let is_unknown =
        |field: &String, _: &mut _| !in_list(FIELDS, field) && !in_list(allowed.fields, field);
    let left_out = request.extract_if(.., is_unknown).map(|(field, _)| quoted(&field)).collect();
    let mut filter =
        RequestFilter { allowed, offers_tools: is_set(&request, "functions"), left_out };
    filter.block(&mut request, 0)?;
    if request.get("tools").is_some_and(|tools| tools.get() == "[]") {
        request.retain(|field, _| !in_list("tools tool_choice parallel_tool_calls", field));
    }
    let RequestFilter { offers_tools, left_out, .. } = filter;
    Ok(FilteredRequest { model, body: raw(&request)?.get().into(), offers_tools, left_out })
}

/// Counts values without parsing: each nested one follows a bracket or comma outside a string.
fn count_values(json: &[u8]) -> usize {
    let (mut count, mut in_string, mut bytes) = (0, false, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'{' | b'[' | b',' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}

struct RequestFilter {
    allowed: &'static RequestAllowList,
    offers_tools: bool,
    left_out: BTreeSet<String>,
}

impl RequestFilter {
    /// Filters one object: the request, a message, a content block or its source.
    fn block(&mut self, block: &mut Object, depth: usize) -> Result<(), String> {
        let kind = kind_of(block);
        if let Some(kind) = kind.as_deref().filter(|kind| !in_list(self.allowed.blocks, kind)) {
            return Err(refusal(kind));
        }
        // A tool call's arguments are only data, even if they look like blocks.
        let is_call = kind.is_some_and(|kind| kind == "tool_use" || kind.ends_with("_call"));
        for (field, value) in block {
            match field.as_str() {
                _ if points_elsewhere(field, value) => return Err(refusal(field)),
                "tools" => *value = self.tools(value, depth + 1)?,
                "definition" => match self.tool(value, depth + 1)? {
                    Some(tool) => *value = raw(&tool)?,
                    None => return Err(refusal("definition")),
                },
                "input" if is_call => {}
                _ if in_list(NESTING_FIELDS, field) => *value = self.nested(value, depth + 1)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn nested(&mut self, value: &RawValue, depth: usize) -> Result<Box<RawValue>, String> {
        match value.get().as_bytes().first() {
            Some(b'{') => {
                let mut block = parse(value, depth)?;
                self.block(&mut block, depth)?;
                raw(&block)
            }
            Some(b'[') => {
                let items: Vec<&RawValue> = parse(value, depth)?;
                let items = items.into_iter().map(|item| self.nested(item, depth + 1));
                raw(&items.collect::<Result<Vec<_>, _>>()?)
            }
            _ => Ok(value.to_owned()),
        }
    }

    fn tools(&mut self, list: &RawValue, depth: usize) -> Result<Box<RawValue>, String> {
        let mut kept = Vec::new();
        for tool in parse::<Option<Vec<&RawValue>>>(list, depth)?.unwrap_or_default() {
            kept.extend(self.tool(tool, depth)?);
        }
        raw(&kept)
    }

    /// Returns `None` unless the tool runs on the client.
    fn tool(&mut self, tool: &RawValue, depth: usize) -> Result<Option<Object>, String> {
        let mut tool: Object = parse(tool, depth)?;
        let kind = kind_of(&tool).unwrap_or_else(|| "custom".to_owned());
        let undated = match kind.rsplit_once('_') {
            Some((name, date)) if date.parse::<u32>().is_ok() => name,
            _ => &kind,
        };
        let is_local = |place: &RawValue| {
            parse(place, depth).is_ok_and(|place| kind_of(&place).as_deref() == Some("local"))
        };
        let is_clients = match undated {
            "tool_search" => text(&tool, "execution").as_deref() == Some("client"),
            "shell" => tool.get("environment").is_some_and(|place| is_local(place)),
            _ => in_list(self.allowed.tools, undated),
        };
        if !is_clients {
            self.left_out.insert(quoted(&kind));
            return Ok(None);
        }
        if let Some(inner) = tool.get_mut("tools") {
            *inner = self.tools(inner, depth + 1)?;
        }
        self.offers_tools = true;
        Ok(Some(tool))
    }
}

/// Whether the field names something for the provider to fetch, or a file that it keeps.
fn points_elsewhere(field: &str, value: &RawValue) -> bool {
    let field = field.to_lowercase();
    let text = || serde_json::from_str::<String>(value.get()).ok();
    match field.as_str() {
        _ if value.get() == "null" => false,
        "file_id" => true,
        // Plain base64 has no colon.
        "file_data" => text().is_none_or(|it| !it.starts_with("data:") && it.contains(':')),
        "image_url" if value.get().starts_with('{') => false,
        _ => field.ends_with("url") && text().is_none_or(|it| !it.starts_with("data:")),
    }
}

fn refusal(what: &str) -> String {
    format!(
        "hedgerow does not pass on `{}`: the provider's own tools, files and fetching are not \
         served. Put the content itself in the request.",
        quoted(what)
    )
}

pub(crate) fn quoted(word: &str) -> String {
    word.chars().filter(|c| !c.is_control()).take(MAX_QUOTED_CHARS).collect()
}

fn is_set(object: &Object, field: &str) -> bool {
    object.get(field).is_some_and(|value| value.get() != "null")
}

fn text(object: &Object, field: &str) -> Option<String> {
    serde_json::from_str(object.get(field)?.get()).ok()
}

/// The object's `type`. One that is not a string is returned as JSON, which matches no allow-list.
fn kind_of(object: &Object) -> Option<String> {
    is_set(object, "type")
        .then(|| text(object, "type").unwrap_or_else(|| object["type"].to_string()))
}

fn parse<'a, T: serde::Deserialize<'a>>(value: &'a RawValue, depth: usize) -> Result<T, String> {
    let parsed = (depth <= MAX_DEPTH).then(|| serde_json::from_str(value.get()).ok()).flatten();
    parsed.ok_or_else(|| "The request's messages or tools are not of a known shape.".to_owned())
}

fn raw(value: &impl serde::Serialize) -> Result<Box<RawValue>, String> {
    to_raw_value(value).map_err(|error| error.to_string())
}

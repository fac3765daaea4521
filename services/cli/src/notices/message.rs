//! A notice's body, in each format.

use hedgerow_domain::PersonNeed;
use hedgerow_formats::strip_control;
use hedgerow_views::inbox::InboxView;
use serde_json::{Value, json};
use url::Url;

/// Slack refuses a block of over 3,000 characters.
const MAX_BLOCK_BYTES: usize = 2900;

pub fn json(need: PersonNeed, view: &InboxView) -> Value {
    json!({
        "need": need,
        "summary": summary(need, view),
        "url": view.task.url(),
        "task": view,
    })
}

/// Only the link to the forge is markup. Everything else is plain text.
pub fn slack(need: PersonNeed, view: &InboxView) -> Value {
    let plain = |text: &str| json!({ "type": "plain_text", "text": escape(text), "emoji": false });
    let summary = summary(need, view);
    let link = view.task.url().and_then(link);
    let link = link.map(|link| json!({ "type": "mrkdwn", "text": link, "verbatim": true }));
    let texts = [plain(&format!("{summary}: {}", view.task.title)), plain(&view.why)];
    let command = plain(&format!("hedgerow why {}", view.task.name));
    let sections = texts.map(|text| json!({ "type": "section", "text": text }));
    let footer = Vec::from_iter(link.into_iter().chain([command]));
    let footer = json!({ "type": "context", "elements": footer });
    json!({
        "text": escape(&summary),
        "mrkdwn": false,
        "unfurl_links": false,
        "blocks": Vec::from_iter(sections.into_iter().chain([footer])),
    })
}

fn summary(need: PersonNeed, view: &InboxView) -> String {
    let what = match need {
        PersonNeed::Question => "needs an answer",
        PersonNeed::Escalation => "is escalated",
        PersonNeed::Invalid => "has an invalid task file",
        PersonNeed::Ready => "is ready to merge",
    };
    format!("{} in {} {what}", view.task.name, view.task.repo)
}

/// Parsing percent-encodes `<` and `>`.
fn link(address: &str) -> Option<String> {
    let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let address = url.as_str().replace('&', "&amp;").replace('|', "%7C");
    Some(format!("<{address}|Open it on the forge>"))
}

/// Escapes Slack's markup, and shortens the text to fit a block. A zero-width space also splits
/// mentions and addresses, which other services that take this format find in any text.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for letter in strip_control(text).replace("://", ":\u{200b}//").chars() {
        match letter {
            _ if escaped.len() > MAX_BLOCK_BYTES => return escaped + "…",
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '@' => escaped.push_str("@\u{200b}"),
            _ => escaped.push(letter),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_fits_a_block_and_ends_after_a_whole_entity() {
        let escaped = escape(&"&".repeat(5000));
        assert!(escaped.chars().count() <= 3000 && escaped.ends_with("&amp;…"), "{escaped}");
    }

    #[test]
    fn an_address_cannot_end_its_link_early() {
        assert_eq!(
            link("https://forge.example/a|b><!here>").unwrap(),
            "<https://forge.example/a%7Cb%3E%3C!here%3E|Open it on the forge>"
        );
        assert_eq!(link("javascript:alert(1)"), None);
    }
}

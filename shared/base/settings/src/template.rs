//! Templates for the title of a pull request or the message of a commit.

use toml::Value;

use crate::value::FromValue;

/// A title or commit message with the placeholders `{title}` and `{name}`. `{{` and `}}` are
/// literal braces.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TitleTemplate(Vec<TemplatePart>);

#[derive(Debug, Clone, PartialEq, Eq)]
enum TemplatePart {
    Text(String),
    Title,
    Name,
}

impl TitleTemplate {
    /// Fills in the placeholders. Braces within `title` or `name` are not expanded.
    pub fn render(&self, title: &str, name: &str) -> String {
        let parts = self.0.iter().map(|part| match part {
            TemplatePart::Text(text) => text.as_str(),
            TemplatePart::Title => title,
            TemplatePart::Name => name,
        });
        parts.collect()
    }
}

impl Default for TitleTemplate {
    fn default() -> Self {
        Self(vec![TemplatePart::Title])
    }
}

impl FromValue for TitleTemplate {
    fn from_value(value: &Value) -> Result<Self, String> {
        let text = String::from_value(value)?;
        let mut parts = Vec::new();
        let mut rest = text.as_str();
        while let Some((before, after)) = rest.split_once('{') {
            parts.push(TemplatePart::Text(before.replace("}}", "}")));
            if let Some(after) = after.strip_prefix('{') {
                parts.push(TemplatePart::Text("{".to_owned()));
                rest = after;
                continue;
            }
            let (name, after) = after
                .split_once('}')
                .ok_or("has a `{` that is never closed; write a brace as `{{`")?;
            parts.push(match name.trim().to_lowercase().as_str() {
                "title" => TemplatePart::Title,
                "name" => TemplatePart::Name,
                _ => {
                    return Err(format!(
                        "has the unknown placeholder {{{name}}}; use {{title}} or {{name}}"
                    ));
                }
            });
            rest = after;
        }
        parts.push(TemplatePart::Text(rest.replace("}}", "}")));
        parts.retain(|part| *part != TemplatePart::Text(String::new()));
        Ok(Self(parts))
    }
}

//! The pattern of a title or a commit message.

use toml::Value;

use crate::value::FromValue;

/// Text with `{title}` and `{name}` in it. `{{` and `}}` are braces.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Template(Vec<Part>);

#[derive(Debug, Clone, PartialEq, Eq)]
enum Part {
    Text(String),
    Title,
    Name,
}

impl Template {
    /// Braces in the task's title or name stay text.
    pub fn render(&self, title: &str, name: &str) -> String {
        let parts = self.0.iter().map(|part| match part {
            Part::Text(text) => text.as_str(),
            Part::Title => title,
            Part::Name => name,
        });
        parts.collect()
    }
}

impl Default for Template {
    fn default() -> Self {
        Self(vec![Part::Title])
    }
}

impl FromValue for Template {
    fn from_value(value: &Value) -> Result<Self, String> {
        let text = String::from_value(value)?;
        let mut parts = Vec::new();
        let mut rest = text.as_str();
        while let Some((before, after)) = rest.split_once('{') {
            parts.push(Part::Text(before.replace("}}", "}")));
            if let Some(after) = after.strip_prefix('{') {
                parts.push(Part::Text("{".to_owned()));
                rest = after;
                continue;
            }
            let (name, after) = after
                .split_once('}')
                .ok_or("has a `{` that is never closed; write a brace as `{{`")?;
            parts.push(match name.trim().to_lowercase().as_str() {
                "title" => Part::Title,
                "name" => Part::Name,
                _ => {
                    return Err(format!(
                        "has the unknown placeholder {{{name}}}; use {{title}} or {{name}}"
                    ));
                }
            });
            rest = after;
        }
        parts.push(Part::Text(rest.replace("}}", "}")));
        parts.retain(|part| *part != Part::Text(String::new()));
        Ok(Self(parts))
    }
}

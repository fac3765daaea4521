//! `write_file` and `edit_file`.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use hedgerow_formats::{one_line, pattern};
use serde::Deserialize;

use super::editable_file::load_text;
use super::excerpt::line_at;
use super::workspace::ToolPath;
use super::{MAX_QUOTED_CHARS, ToolOutcome, ToolWorkspace};

/// Matches a remark such as "rest of the file unchanged", which a model writes in place of code.
const PLACEHOLDER: &str = r"(?xi)
        \b(rest|remainder|remaining|everything\ else|other|existing|previous)\b .{0,40}
            \b(unchanged|the\ same|as\ before|as\ is|omitted|go(es)?\ here)\b
        | (\.\.\.|…) [\ (\[]+ (the\ )? (rest|existing|remaining|unchanged|same\ as)\b
        | \b(rest|remainder)\ of\ (the\ )? (file|code|class|function|module) [\ .)\]*/>-]*$";
const MAX_PLACEHOLDER_BYTES: usize = 100;

#[derive(Debug, Deserialize)]
pub(crate) struct WriteFile {
    path: String,
    content: String,
}

#[derive(Debug, Deserialize)]
pub(crate) struct EditFile {
    path: String,
    old: String,
    new: String,
    #[serde(default)]
    replace_all: bool,
}

impl WriteFile {
    pub(super) fn run(&self, workspace: &ToolWorkspace) -> ToolOutcome {
        let place = workspace.writable(&self.path)?;
        if !place.real.exists() {
            let content = workspace.restore_secrets(&self.content, "")?;
            create(&place.real, &content).map_err(|error| unwritable(&place, &error))?;
            return Ok(format!("Created {}.", place.name));
        }
        let document = load_text(&place.real, &place.name)?;
        let content =
            workspace.restore_secrets(&document.as_text(&self.content), &document.text)?;
        refuse_placeholder(&document.text, &content)?;
        save(&place, &document, &content)?;
        Ok(format!("Wrote {}.", place.name))
    }
}

impl EditFile {
    pub(super) fn run(&self, workspace: &ToolWorkspace) -> ToolOutcome {
        let place = workspace.writable(&self.path)?;
        let document = load_text(&place.real, &place.name)?;
        let text = &document.text;
        let old = workspace.restore_secrets(&document.as_text(&self.old), text)?;
        let new = workspace.restore_secrets(&document.as_text(&self.new), text)?;
        if old.is_empty() {
            return Err("`old` is empty. Quote the text to replace, or use write_file.".into());
        }
        if old == new {
            return Err("`old` and `new` are the same, so nothing would change.".into());
        }
        let Some(first) = text.find(&old) else {
            return Err(self.not_found(workspace, text, &old, &place));
        };
        let line = line_at(text, first);
        if !self.replace_all && text.rfind(&old) != Some(first) {
            return Err(format!(
                "`old` occurs more than once in {}, first at line {line}. \
                 Quote more of the lines around it, or set replace_all.{}",
                place.name,
                workspace.places_of(text, &old)
            ));
        }
        refuse_placeholder(&old, &new)?;
        let edited = text.replace(&old, &new);
        save(&place, &document, &edited)?;
        let last = line + new.trim_end_matches('\n').matches('\n').count();
        let (name, excerpt) = (&place.name, workspace.excerpt(&self.path, &edited, line..=last));
        Ok(match text.matches(&old).count() {
            1 => format!("Edited {name} at line {line}.{excerpt}"),
            places => {
                format!("Edited {name} in {places} places.{}", workspace.places_of(text, &old))
            }
        })
    }

    fn not_found(
        &self,
        workspace: &ToolWorkspace,
        text: &str,
        old: &str,
        place: &ToolPath,
    ) -> String {
        let opening = old.lines().map(str::trim).find(|line| !line.is_empty());
        let near = opening.and_then(|opening| text.lines().position(|line| line.contains(opening)));
        let hint = near.map(|at| format!(" Its first line is at line {}.", at + 1));
        let lines =
            near.map(|at| workspace.excerpt(&self.path, text, at + 1..=at + old.lines().count()));
        let advice = match lines.filter(|lines| !lines.is_empty()) {
            Some(lines) => format!("Quote it exactly, white space included:{lines}"),
            None => "Read the file again and quote it exactly, white space included.".to_owned(),
        };
        format!("`old` is not in {}.{} {advice}", place.name, hint.unwrap_or_default())
    }
}

/// Checks only text that gets shorter. In a file that grows, such phrases are ordinary prose.
fn refuse_placeholder(old: &str, new: &str) -> Result<(), String> {
    if new.lines().count() >= old.lines().count() {
        return Ok(());
    }
    let halved = new.len() < old.len() / 2;
    let had: HashSet<_> = old.lines().map(str::trim).collect();
    let placeholder = new.lines().map(str::trim).find(|line| {
        let is_remark = !line.starts_with(char::is_alphanumeric);
        line.len() <= MAX_PLACEHOLDER_BYTES
            && (is_remark || halved)
            && !had.contains(line)
            && pattern!(PLACEHOLDER).is_match(line)
    });
    placeholder.map_or(Ok(()), |line| {
        Err(format!(
            "Not written: `{}` would replace real text. Write it all out, \
             or change only the lines that differ with edit_file.",
            one_line(line, MAX_QUOTED_CHARS)
        ))
    })
}

fn create(path: &Path, content: &str) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    fs::File::create_new(path)?.write_all(content.as_bytes())
}

fn save(
    place: &ToolPath,
    document: &hedgerow_formats::EditableFile,
    text: &str,
) -> Result<(), String> {
    replace(&place.real, &document.encode(text)?).map_err(|error| unwritable(place, &error))
}

/// Writes by rename, so that a full disk loses nothing and other hard links are not changed.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.as_file().set_permissions(fs::metadata(path)?.permissions())?;
    file.persist(path)?;
    Ok(())
}

fn unwritable(place: &ToolPath, error: &io::Error) -> String {
    format!("Can't write {}: {error}.", place.name)
}

//! The model reads a placeholder where a file holds a secret, and the secret is put back where the
//! model writes that placeholder.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use hedgerow_formats::{Placeholders, Redactor, placeholder_for, placeholders_in};
use hedgerow_vetting::{credential_lines, may_hold_credentials};

use super::browse::all_files;
use super::document::Document;
use super::{Outcome, Workspace};

#[derive(Clone, Default)]
pub(crate) struct Secrets {
    pub redactor: Redactor,
    /// Kept so that a secret can move from one file to another.
    seen: Arc<Mutex<Placeholders>>,
    /// The lines of the files that `read_file` refuses, as they were before the first command.
    credential_lines: Arc<OnceLock<Vec<String>>>,
}

impl Secrets {
    pub(super) fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let masked = self.redactor.mask(text);
        if masked != text {
            self.learn(text);
        }
        masked
    }

    /// For the output of a command such as `grep -r` or `git diff`, which names no file that the
    /// rules could refuse.
    pub(super) fn hide_credential_lines(&self, mut output: String) -> String {
        for line in self.credential_lines.get().into_iter().flatten() {
            output = output.replace(line, &placeholder_for(line.as_bytes()));
        }
        output
    }

    fn learn(&self, text: &str) {
        self.seen().learn(&self.redactor, text.as_bytes());
    }

    fn seen(&self) -> MutexGuard<'_, Placeholders> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Workspace {
    /// What the model wrote, with its secrets put back. `current` is the text that it replaces.
    pub(super) fn restore_secrets(&self, written: &str, current: &str) -> Outcome {
        let mut wanted = placeholders(written);
        wanted.retain(|placeholder| !current.contains(placeholder));
        if wanted.is_empty() {
            return Ok(written.to_owned());
        }
        let secrets = &self.secrets;
        let unknown = || wanted.iter().find(|it| secrets.seen().secret_of(it.as_bytes()).is_none());
        secrets.learn(current);
        // It may come from the task's text, or from before the work was interrupted.
        if unknown().is_some() {
            self.texts(false).for_each(|text| secrets.learn(&text));
        }
        if let Some(placeholder) = unknown() {
            return Err(format!(
                "Not done: {placeholder} stands for a secret that no readable file holds. Read the \
                 file again, and leave the lines that hold secrets as they are."
            ));
        }
        Ok(String::from_utf8_lossy(&secrets.seen().restore(written.as_bytes())).into_owned())
    }

    /// The command to run. The rules judged it with its placeholders, so only a secret that means
    /// nothing to a shell is put back.
    pub(super) fn before_command(&self, command: &str) -> Outcome {
        self.secrets.credential_lines.get_or_init(|| {
            let text = Vec::from_iter(self.texts(true)).join("\n");
            credential_lines(&text).into_iter().map(str::to_owned).collect()
        });
        let restored = self.restore_secrets(command, "")?;
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+/=.%:@".contains(byte);
        for placeholder in placeholders(command) {
            let seen = self.secrets.seen();
            if !seen.secret_of(placeholder.as_bytes()).is_some_and(|it| it.iter().all(is_plain)) {
                return Err(format!("Not run: {placeholder} can't be used here. Use edit_file."));
            }
        }
        Ok(restored)
    }

    /// Of the credential files, or of all the others.
    fn texts(&self, of_credentials: bool) -> impl Iterator<Item = String> {
        let files = all_files(self).into_iter();
        let files = files.filter(move |(path, _)| may_hold_credentials(path) == of_credentials);
        files.filter_map(|(_, file)| Some(Document::load(&file, "").ok()?.text))
    }
}

fn placeholders(text: &str) -> Vec<&str> {
    placeholders_in(text.as_bytes()).map(|range| &text[range]).collect()
}

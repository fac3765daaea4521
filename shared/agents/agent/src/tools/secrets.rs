//! The model reads a placeholder where a file holds a secret, and the secret is put back where the
//! model writes that placeholder.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::SystemTime;

use hedgerow_action_rules::{credential_values, may_hold_credentials};
use hedgerow_formats::{Placeholders, Redactor, placeholders_in};

use super::browse::all_files;
use super::document::EditableFile;
use super::{ToolOutcome, ToolWorkspace};

#[derive(Clone, Default)]
pub(crate) struct SecretMasker {
    pub redactor: Redactor,
    /// Kept so that a secret can move from one file to another.
    seen: Arc<Mutex<Placeholders>>,
    /// It also knows the values in the files that `read_file` refuses, as they were at the start.
    with_credentials: Arc<OnceLock<Redactor>>,
    keys: Arc<Mutex<PrivateKeys>>,
}

/// The private keys in the workspace, whose lines a command may print without their header.
#[derive(Default)]
struct PrivateKeys {
    lines: Placeholders,
    /// The size and time of each file when it was last read.
    read: HashMap<PathBuf, (u64, Option<SystemTime>)>,
}

impl SecretMasker {
    pub(super) fn knows_credentials(&self) -> bool {
        self.with_credentials.get().is_some()
    }

    pub(super) fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let masked = self.full_redactor().mask(text);
        if masked != text {
            // A value that only a credential file holds is not the model's to copy.
            self.seen().add_secrets_from(&self.redactor, text.as_bytes());
        }
        masked
    }

    fn full_redactor(&self) -> &Redactor {
        self.with_credentials.get().unwrap_or(&self.redactor)
    }

    /// `text` is a readable file's.
    fn learn(&self, text: &str) {
        self.seen().add_secrets_from(self.full_redactor(), text.as_bytes());
    }

    fn keys(&self) -> MutexGuard<'_, PrivateKeys> {
        self.keys.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn seen(&self) -> MutexGuard<'_, Placeholders> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ToolWorkspace {
    /// A command such as `grep -r` or `git diff` names no file that the rules could refuse.
    pub(super) fn learn_credentials(&self) {
        self.secrets.with_credentials.get_or_init(|| {
            let text = Vec::from_iter(self.texts(true)).join("\n");
            self.secrets.redactor.with(credential_values(&text))
        });
    }

    /// What the model wrote, with its secrets put back. `current` is the text that it replaces.
    pub(super) fn restore_secrets(&self, written: &str, current: &str) -> ToolOutcome {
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
    pub(super) fn before_command(&self, command: &str) -> ToolOutcome {
        if self.secrets.keys().read.is_empty() {
            self.learn_keys();
        }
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

    /// The command may have made a key itself, so the files that it changed are read first.
    pub(super) fn after_command(&self, outcome: ToolOutcome) -> ToolOutcome {
        self.learn_keys();
        let mask = |text: String| {
            let text = self.secrets.mask(&text);
            let masked = self.secrets.keys().lines.mask_key_lines(text.as_bytes());
            String::from_utf8_lossy(&masked).into_owned()
        };
        outcome.map(mask).map_err(mask)
    }

    fn learn_keys(&self) {
        let mut keys = self.secrets.keys();
        for (_, file) in all_files(self) {
            let Ok(metadata) = file.metadata() else { continue };
            let version = (metadata.len(), metadata.modified().ok());
            if keys.read.insert(file.clone(), version) != Some(version)
                && let Ok(document) = EditableFile::load(&file, "")
                && document.text.contains("PRIVATE KEY")
            {
                keys.lines.add_secrets_from(&self.secrets.redactor, document.text.as_bytes());
            }
        }
    }

    /// Of the credential files, or of all the others.
    fn texts(&self, of_credentials: bool) -> impl Iterator<Item = String> {
        let files = all_files(self).into_iter();
        let files = files.filter(move |(path, _)| may_hold_credentials(path) == of_credentials);
        files.filter_map(|(_, file)| Some(EditableFile::load(&file, "").ok()?.text))
    }
}

fn placeholders(text: &str) -> Vec<&str> {
    placeholders_in(text.as_bytes()).map(|range| &text[range]).collect()
}

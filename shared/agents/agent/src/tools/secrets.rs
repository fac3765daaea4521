//! Shows the model a placeholder for each secret, and restores the secret when the model writes it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::SystemTime;

use hedgerow_action_rules::{credential_values, may_hold_credentials};
use hedgerow_formats::{Placeholders, Redactor, placeholders_in};

use super::browse::all_files;
use super::editable_file::load_text;
use super::{ToolOutcome, ToolWorkspace};

#[derive(Clone, Default)]
pub(crate) struct SecretMasker {
    pub redactor: Redactor,
    /// The secrets that the model has seen placeholders for, so that it can move one between files.
    seen: Arc<Mutex<Placeholders>>,
    /// `redactor`, plus the values that the credential files contained before the first tool call.
    with_credentials: Arc<OnceLock<Redactor>>,
    keys: Arc<Mutex<PrivateKeys>>,
}

/// The private keys in the workspace, whose lines a command may print without their header.
#[derive(Default)]
struct PrivateKeys {
    lines: Placeholders,
    /// The size and modification time of each file when it was last read.
    read: HashMap<PathBuf, (u64, Option<SystemTime>)>,
}

impl SecretMasker {
    pub(super) fn knows_credentials(&self) -> bool {
        self.with_credentials.get().is_some()
    }

    pub(super) fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let masked = self.full_redactor().mask(text);
        if masked != text {
            // Use the plain redactor: the model may not copy a value found only in a credential
            // file.
            self.seen().add_secrets_from(&self.redactor, text.as_bytes());
        }
        masked
    }

    fn full_redactor(&self) -> &Redactor {
        self.with_credentials.get().unwrap_or(&self.redactor)
    }

    /// Remembers the secrets in the text of a file that the model may read.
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
    /// Loads the values in credential files, because a command such as `grep -r` or `git diff` can
    /// print them without naming a file that the rules would block.
    pub(super) fn learn_credentials(&self) {
        self.secrets.with_credentials.get_or_init(|| {
            let text = Vec::from_iter(self.texts(true)).join("\n");
            self.secrets.redactor.with(credential_values(&text))
        });
    }

    /// Replaces the placeholders in `written` with their secrets. `current` is the text being
    /// replaced.
    pub(super) fn restore_secrets(&self, written: &str, current: &str) -> ToolOutcome {
        let mut wanted = placeholders(written);
        wanted.retain(|placeholder| !current.contains(placeholder));
        if wanted.is_empty() {
            return Ok(written.to_owned());
        }
        let secrets = &self.secrets;
        let unknown = || wanted.iter().find(|it| secrets.seen().secret_of(it.as_bytes()).is_none());
        secrets.learn(current);
        // The placeholder may come from the task's text, or from before the job was interrupted.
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

    /// Returns the command with its secrets restored. The rules saw only the placeholders, so a
    /// secret that contains shell syntax is refused.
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

    /// Masks a command's output. It first reads changed files, as the command may have created a
    /// key.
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
                && let Ok(document) = load_text(&file, "")
                && document.text.contains("PRIVATE KEY")
            {
                keys.lines.add_secrets_from(&self.secrets.redactor, document.text.as_bytes());
            }
        }
    }

    /// The text of each credential file, or of each other file.
    fn texts(&self, of_credentials: bool) -> impl Iterator<Item = String> {
        let files = all_files(self).into_iter();
        let files = files.filter(move |(path, _)| may_hold_credentials(path) == of_credentials);
        files.filter_map(|(_, file)| Some(load_text(&file, "").ok()?.text))
    }
}

fn placeholders(text: &str) -> Vec<&str> {
    placeholders_in(text.as_bytes()).map(|range| &text[range]).collect()
}

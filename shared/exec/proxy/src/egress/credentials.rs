//! Chooses the secret that the proxy adds to a request, and removes setup secrets from files.

use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use http::Method;
use url::Url;

use crate::registries::RegistryCredential;
use crate::rules::{AllowReason, HostRule, is_download, may_get_credential};
use crate::setup_secrets::mask_files;
use crate::{CodeTrust, Egress};

impl Egress {
    /// The `Authorization` header to send in place of `sent`, if the proxy has a secret to add, and
    /// the secrets that must not appear in the response.
    pub(crate) fn authorization(
        &self,
        (trust, rule): (CodeTrust, &HostRule),
        (method, url): (&Method, &Url),
        sent: Option<&str>,
    ) -> Option<(String, Vec<String>)> {
        let mut state = self.state();
        let (origins, origin) =
            (&mut state.record.secret_origins, url.origin().ascii_serialization());
        let (mut header, mut hidden) = (sent.unwrap_or_default().to_owned(), Vec::new());
        for secret in &self.secrets {
            let is_used_here = origins.get(&secret.name).is_some_and(|it| it.contains(&origin));
            if trust == CodeTrust::DefaultBranch || is_used_here && may_get_credential(url) {
                header = secret.fill_in(&header);
            }
            if trust == CodeTrust::DefaultBranch && secret.is_in(&header) {
                origins.entry(secret.name.clone()).or_default().insert(origin.clone());
            }
            hidden.extend(secret.is_searchable().then(|| secret.secret.clone()));
        }
        // A setup secret that the repository chose wins over registry credentials for that host.
        if self.secrets.iter().any(|secret| secret.is_in(&header)) {
            hidden.extend(header.rsplit(' ').next().map(str::to_owned));
            return Some((header, hidden));
        }
        let credential = match &rule.reason {
            AllowReason::Registry(_) => self.registries.credential_for(url),
            AllowReason::Files(credential) => {
                credential.as_ref().filter(|_| may_get_credential(url))
            }
            AllowReason::Forge | AllowReason::Listed | AllowReason::Redirect(_) => None,
        };
        let RegistryCredential { header, secrets, .. } =
            credential.filter(|_| is_download(method, url))?;
        Some((header.clone(), secrets.clone()))
    }

    /// Replaces setup secrets with placeholders in files changed after `since`. This call blocks.
    pub fn mask_secrets(&self, folders: &[PathBuf], since: SystemTime) -> io::Result<()> {
        let secrets = Vec::from_iter(self.secrets.iter().filter(|it| it.is_searchable()));
        let mut folders = folders.iter().filter(|_| !secrets.is_empty());
        folders.try_for_each(|folder| mask_files(&secrets, folder, since))
    }
}

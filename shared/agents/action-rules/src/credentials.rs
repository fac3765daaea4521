//! Recognises the paths and variable names that contain credentials.

use std::path::Path;

use crate::text::{ANY_DEPTH, in_table, is_pattern, matches};

/// Path fragments that mark a credential store anywhere outside the repository.
const STORES: &str = ".ssh .aws .azure .gnupg .kube .docker .netrc _netrc .git-credentials .npmrc \
    .yarnrc.yml .pypirc .pgpass .my.cnf .vault-token .password-store .s3cfg .boto .oci .claude.json \
    .claude/.credentials.json .codex/auth.json .terraform.d .terraformrc .cargo/credentials \
    .cargo/credentials.toml .gem/credentials .m2/settings.xml .gradle/gradle.properties \
    .composer/auth.json .config/gh .config/hub .config/glab-cli .config/tea .config/gcloud \
    .config/git/credentials .config/rclone .config/op .config/sops .config/doctl .config/hedgerow \
    .config/google-chrome .config/chromium .config/containers/auth.json .mozilla share/keyrings \
    huggingface/token Library/Keychains .bash_history .zsh_history .psql_history .python_history \
    .env etc/shadow etc/shadow- etc/gshadow etc/passwd etc/master.passwd etc/sudoers etc/sudoers.d \
    etc/ssh etc/ssl/private etc/krb5.keytab etc/kubernetes etc/hedgerow letsencrypt/live \
    run/secrets run/credentials docker.sock containerd.sock podman.sock id_rsa id_dsa id_ecdsa \
    id_ed25519 credentials credentials.json authorized_keys";
/// The credential files inside a repository. Other keys there are taken to be test fixtures.
const IN_REPOSITORY: &str = ".env .env.local .env.prod .env.production .env.production.local \
    .env.staging .git-credentials .netrc .pypirc";
const SECRET_WORDS: &str = "TOKEN SECRET SECRETS PASSWORD PASSWD PASSPHRASE PGPASSWORD APIKEY \
    CREDENTIAL CREDENTIALS PAT";
const KEY_KINDS: &str = "API ACCESS PRIVATE SIGNING DEPLOY SSH GPG MASTER ENCRYPTION APP";

/// Whether a path outside the repository is a credential store. `names` may contain globs.
pub(crate) fn is_store(names: &[String]) -> bool {
    let last = names.last().map_or("", String::as_str);
    if names.first().is_some_and(|first| first == "proc") {
        return names.len() > 2 && ["environ", "mem"].iter().any(|name| matches(last, name))
            || last == "kcore";
    }
    let is_search = names.iter().any(|name| name == ANY_DEPTH);
    if is_search && matches!(last, "*.pem" | "*.key" | "*.p12" | "*.pfx" | "*.kdbx") {
        return true;
    }
    // Libraries have folders with such names as `credentials`.
    let is_library =
        names.iter().any(|name| in_table("usr registry site-packages node_modules", name));
    let is_stored = |store: &str| {
        let length = store.split('/').count();
        names.windows(length).enumerate().any(|(at, run)| {
            let at_home = at == 2 && names[0] == "home";
            store.split('/').zip(run).all(|(wanted, name)| is_named(name, wanted, at_home))
        })
    };
    !is_library && STORES.split_ascii_whitespace().any(is_stored)
}

/// A glob matches only if it spells out part of the name, or selects dotfiles in a home folder.
fn is_named(name: &str, wanted: &str, at_home: bool) -> bool {
    if !is_pattern(name) {
        return name.eq_ignore_ascii_case(wanted);
    }
    let spelled = name.chars().filter(char::is_ascii_alphabetic).count();
    let is_aimed = spelled >= 2 && !name.starts_with("*.") || at_home && name.starts_with('.');
    is_aimed && matches(name, wanted)
}

/// Whether no agent may read this file. The path is relative to the repository's root.
pub fn may_hold_credentials(path: &Path) -> bool {
    is_store_in_repository(&Vec::from_iter(path.iter().map(|name| name.to_string_lossy().into())))
}

pub(crate) fn is_store_in_repository(names: &[String]) -> bool {
    names.last().is_some_and(|name| is_local_store(name))
        && !names.iter().any(|name| in_table("test* fixtures example*", name))
}

fn is_local_store(name: &str) -> bool {
    in_table(IN_REPOSITORY, name) || name == ".env*"
}

/// Whether an environment variable's name says that it holds a secret.
pub(crate) fn is_secret_name(name: &str) -> bool {
    let words: Vec<_> = name.split('_').collect();
    let is_key = words.windows(2).any(|pair| pair[1] == "KEY" && in_table(KEY_KINDS, pair[0]));
    is_key
        || words.last().is_some_and(|word| in_table(SECRET_WORDS, word))
        || words.contains(&"SECRET")
}

/// Whether a search for this would find secrets in a listing of the environment.
pub(crate) fn seeks_secrets(pattern: &str) -> bool {
    let pattern = pattern.to_ascii_uppercase();
    let mut words = pattern.split(|c: char| !c.is_ascii_alphabetic());
    words.any(|word| in_table(SECRET_WORDS, word) || in_table("KEY PASS AWS API CRED AUTH", word))
}

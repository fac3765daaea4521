//! Extracts the secrets from `.env`, `.netrc`, `.pypirc` and `.git-credentials`. They are then
//! masked everywhere, so a harmless setting must not be mistaken for one.

use std::collections::HashSet;
use std::sync::LazyLock;

use hedgerow_formats::{MIN_SECRET_CHARS, is_stock_password, pattern};
use regex::Regex;

use crate::credentials::is_secret_name;
use crate::text::in_table;

/// Limited because each value slows down all masking.
const MAX_VALUES: usize = 1000;
const MIN_RANDOM_CHARS: usize = 12;
/// Shorter values, such as `true` or `3600`, are settings whatever their names say.
const MIN_PASSWORD_CHARS: usize = 6;

/// Also matches a commented-out assignment, as its secret may still be valid.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^[#;\s]*(?:export\s+)?(?<whole>(?<name>[A-Za-z_][\w.-]*)\s*(?:=|:\s)\s*",
        r#"(?:"(?<double>(?:\\.|[^"\\])*)"?|'(?<single>[^']*)'?|(?<bare>.*?)))(?:\s+#.*|\s*)$"#,
    ))
});
static NETRC_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:^|\s)(?<whole>password\s+"?(?<value>[^\s"]+))"#));
static URL_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?<whole>://[^\s/:]*:(?<value>[^\s/]+)@)"));

/// A password, and the whole assignment or URL part around it.
struct Password<'a> {
    value: &'a str,
    whole: &'a str,
}

/// Returns the values to mask, given the text of credential files.
pub fn credential_values(text: &str) -> Vec<&str> {
    let (mut passwords, mut random, mut settings) = (Vec::new(), Vec::new(), HashSet::new());
    for line in text.lines().map(|line| line.trim_start_matches('\u{feff}').trim()) {
        passwords.extend(passwords_in(line, &URL_PASSWORD));
        match assignment(line) {
            Some((name, password)) if is_secret_key(name) => passwords.push(password),
            // The rest of a URL is an ordinary address.
            Some((_, Password { value, .. })) if value.contains("://") => {
                random.extend(random_words(value));
            }
            Some((_, Password { value, .. })) if is_random(value) => random.push(value),
            // A line of base64 that ends in `=`.
            Some((_, Password { value: "=" | "", whole })) if is_random(whole) => {
                random.push(whole)
            }
            Some((_, Password { value, .. })) => settings.extend([value]),
            None if line.starts_with(['#', ';']) => {}
            // A later line of a quoted value.
            None if !line.contains([' ', '\t', ':']) && is_random(line) => {
                random.push(line.trim_end_matches(['"', '\'']));
            }
            None => {
                passwords.extend(passwords_in(line, &NETRC_PASSWORD));
                random.extend(random_words(line));
            }
        }
    }
    passwords.retain(|it| it.value.len() >= MIN_PASSWORD_CHARS && !is_stock_password(it.value));
    passwords.retain(|it| !it.value.starts_with("${"));
    // A short password, or one that is also the name of the user or project, would match ordinary text.
    let passwords = passwords.into_iter().map(|Password { value, whole }| {
        let is_ordinary = value.chars().count() < MIN_SECRET_CHARS || settings.contains(value);
        if is_ordinary { whole } else { value }
    });
    let mut seen = HashSet::new();
    passwords.chain(random).filter(|value| seen.insert(*value)).take(MAX_VALUES).collect()
}

fn assignment(line: &str) -> Option<(&str, Password<'_>)> {
    let found = ASSIGNMENT.captures(line)?;
    let part = |name: &str| Some(found.name(name)?.as_str());
    let value = ["double", "single", "bare"].into_iter().find_map(part)?;
    // Don't mask a key's header: the redactor needs it to find the key's other lines.
    let value = if value.starts_with("-----") && !value.contains("END") { "" } else { value };
    Some((part("name")?, Password { value, whole: part("whole")? }))
}

fn passwords_in<'a>(line: &'a str, pattern: &Regex) -> Vec<Password<'a>> {
    let found = pattern.captures_iter(line).filter_map(|found| {
        Some(Password {
            value: found.name("value")?.as_str(),
            whole: found.name("whole")?.as_str(),
        })
    });
    found.collect()
}

fn is_secret_key(name: &str) -> bool {
    let name = name.to_ascii_uppercase().replace(['-', '.'], "_");
    is_secret_name(&name)
        || name.rsplit('_').next().is_some_and(|word| in_table("PASS PWD PW", word))
}

/// Whether digits and letters are mixed as in a token, and unlike `eu-central-1`.
fn is_random(value: &str) -> bool {
    let is_turn = |pair: &&[u8]| pair[0].is_ascii_alphabetic() && pair[1].is_ascii_digit();
    let turns = value.as_bytes().windows(2).filter(is_turn).count();
    value.len() >= MIN_RANDOM_CHARS && turns >= 3 || random_words(value).next().is_some()
}

fn random_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| {
        word.len() >= MIN_RANDOM_CHARS
            && word.contains(char::is_alphabetic)
            && word.contains(char::is_numeric)
    })
}

#[cfg(test)]
mod tests {
    use super::credential_values;

    #[test]
    fn secrets_are_found_in_each_kind_of_file() {
        for (text, secret) in [
            ("DB_PASSWORD=opensesame", "opensesame"),
            ("\u{feff}export db_pass = 'open # sesame' # why\r\n", "open # sesame"),
            ("API_KEY=\"opensesame\"", "opensesame"),
            ("API_KEY=open#sesame # why", "open#sesame"),
            ("# OLD_TOKEN=opensesame", "opensesame"),
            ("LOGIN=Ab3Cd4Ef5Gh6", "Ab3Cd4Ef5Gh6"),
            ("LOGIN=A3!b#Cd4$eF5", "A3!b#Cd4$eF5"),
            ("DB=postgres://app:opensesame@db/app", "opensesame"),
            ("HOOK=https://chat.test/hooks/Ab3Cd4Ef5Gh6", "Ab3Cd4Ef5Gh6"),
            ("machine a.test login me password opensesame", "opensesame"),
            ("[pypi]\nusername: me\npassword: opensesame", "opensesame"),
            ("https://me:opensesame@a.test", "opensesame"),
            ("KEY=\"-----BEGIN A-----\nAb3/Cd4+Ef5Gh6\n-----END A-----\"", "Ab3/Cd4+Ef5Gh6"),
            ("DB_PASSWORD=sesame", "DB_PASSWORD=sesame"),
            ("DB_USER=storefront\nDB_PASSWORD=storefront", "DB_PASSWORD=storefront"),
        ] {
            assert_eq!(credential_values(text), [secret], "{text}");
        }
    }

    #[test]
    fn settings_comments_and_stock_passwords_are_not_secrets() {
        let text = "# Database password settings\nNODE_ENV=development\nDEBUG=false\n\
            URL=http://localhost:3000/api/v1\nREGION=eu-central-1\nIMAGE=node:20-alpine\n\
            DB_PASSWORD=password\nDB=postgres://postgres:postgres@db/app\nAPI_TOKEN=${CI_TOKEN}\n\
            TOKEN_URL=https://a.test/token\nUSE_TOKEN=false\nSECRET_KEY=";
        assert_eq!(credential_values(text), [""; 0]);
    }
}

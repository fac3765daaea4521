//! Authentication: personal tokens, App JWTs and installation tokens.

use std::sync::LazyLock;

use aws_lc_rs::encoding::{AsDer, Pkcs8V1Der};
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::KeyPair as _;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::{Value, json};
use uuid::Uuid;

use super::SignIn;
use super::site::Site;
use super::state::{OUTSIDER, WRITER};
use crate::forge::Person;
use crate::loopback::lock;

pub const APP_ID: u64 = 4711;
const MAX_JWT_SECONDS: i64 = 600;

static APP_KEY: LazyLock<KeyPair> =
    LazyLock::new(|| KeyPair::generate(KeySize::Rsa2048).expect("a new RSA key"));

/// The App's private key in PKCS #1, as GitHub issues it.
pub fn app_key_pem() -> String {
    /// The length of the header that PKCS #8 puts before a PKCS #1 key of this size.
    const WRAPPER_BYTES: usize = 26;
    let wrapped: Pkcs8V1Der = APP_KEY.as_der().expect("an encodable key");
    let text = BASE64_STANDARD.encode(&wrapped.as_ref()[WRAPPER_BYTES..]);
    let lines: Vec<_> = text.as_bytes().chunks(64).map(String::from_utf8_lossy).collect();
    let label = "RSA PRIVATE KEY";
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n"))
}

impl SignIn {
    pub(super) fn login(self, person: Person) -> &'static str {
        match (person, self) {
            (Person::Writer, _) => WRITER,
            (Person::Outsider, _) => OUTSIDER,
            (Person::Hedgerow, Self::Token) => "Hedgerow-Account",
            (Person::Hedgerow, Self::App) => "hedgerow[bot]",
            (Person::Hedgerow, Self::ActionsToken) => "github-actions[bot]",
        }
    }
}

impl Site {
    pub fn token_of(&self, person: Person) -> String {
        format!("ghp_{person:?}{}", self.unique)
    }

    pub fn owner_of(&self, token: &str) -> Option<Person> {
        let is_hedgerows = match self.options.sign_in {
            SignIn::App => {
                let all = &lock(&self.account).minted;
                all.iter().any(|(minted, end)| minted == token && Timestamp::now() < *end)
            }
            _ => token == self.token_of(Person::Hedgerow),
        };
        let writer = (token == self.token_of(Person::Writer)).then_some(Person::Writer);
        is_hedgerows.then_some(Person::Hedgerow).or(writer)
    }

    pub fn is_the_app(&self, jwt: &str) -> bool {
        let claims = || {
            let key = DecodingKey::from_rsa_der(APP_KEY.public_key().as_ref());
            jsonwebtoken::decode::<Value>(jwt, &key, &Validation::new(Algorithm::RS256)).ok()
        };
        let now = Timestamp::now().as_second();
        self.options.sign_in == SignIn::App
            && claims().map(|decoded| decoded.claims).is_some_and(|claims| {
                (claims["iss"] == APP_ID || claims["iss"] == APP_ID.to_string().as_str())
                    && claims["iat"].as_i64().is_some_and(|start| start <= now)
                    && claims["exp"]
                        .as_i64()
                        .is_some_and(|end| now < end && end <= now + MAX_JWT_SECONDS)
            })
    }

    pub fn mint(&self) -> Value {
        let token = format!("ghs_{APP_ID}_{}", Uuid::new_v4().simple());
        let mut account = lock(&self.account);
        let end = Timestamp::now() + account.token_life;
        account.minted.push((token.clone(), end));
        json!({"token": token, "expires_at": format!("{end:.0}"), "repository_selection": "selected"})
    }
}

//! Authenticates an API call, and passes it to the App's routes, the listings or a repository.

use serde_json::Value;

use super::SignIn;
use super::payloads::{INSTALLATION_ID, repository_of};
use super::rest::{inaccessible, not_found, ok};
use super::serve::Call;
use super::site::Site;
use super::state::{GitHubState, OWNER};
use crate::forge::{Reply, header, items, text};
use crate::loopback::lock;

impl Site {
    pub fn route(&self, call: &Call<'_>) -> Reply {
        let path = Vec::from_iter(call.segments.iter().map(AsRef::as_ref));
        if matches!(
            path[..],
            ["app", ..] | ["repos", _, _, "installation"] | ["orgs" | "users", _, "installation"]
        ) {
            return self.route_for_app(call, &path).validated(call.parts);
        }
        let Some(person) = self.owner_of(call.token) else {
            return Reply::error(401, "Bad credentials");
        };
        let login = self.options.sign_in.login(person);
        if let ["repos", owner, name, rest @ ..] = &path[..]
            && let Some(state) = self.named(owner, name)
        {
            return lock(&state).route_unless_unchanged(call, login, rest);
        }
        let profile = |login| ok(lock(&self.first()).profile_json(login));
        let others = || match (call.method, &path[..]) {
            ("GET", ["user"]) if self.options.sign_in == SignIn::Token => profile(login),
            ("GET", ["user"]) => inaccessible(),
            ("GET", ["users", user]) => profile(*user),
            ("POST", ["graphql"]) => self.graphql(login, &call.body),
            _ => not_found(),
        };
        self.route_for_listings(call, &path).unwrap_or_else(others).validated(call.parts)
    }

    fn route_for_app(&self, call: &Call<'_>, path: &[&str]) -> Reply {
        if !self.is_the_app(call.token) {
            return Reply::error(401, "A JSON web token could not be decoded");
        }
        let installation = || ok(lock(&self.first()).installation_json());
        match (call.method, path) {
            ("GET", ["repos", owner, name, _]) if self.named(owner, name).is_some() => {
                installation()
            }
            ("GET", [kind, login, "installation"]) if self.is_this_account(kind, login) => {
                installation()
            }
            ("POST", ["app", "installations", id, "access_tokens"])
                if id.parse() == Ok(INSTALLATION_ID) =>
            {
                let exists = |name: &Value| self.named(OWNER, &text(name)).is_some();
                if items(&call.body["repositories"]).iter().all(exists) {
                    return Reply::new(201, self.mint());
                }
                Reply::error(422, "There is at least one repository that does not exist")
            }
            _ => not_found(),
        }
    }

    fn graphql(&self, login: &str, request: &Value) -> Reply {
        if let Some(reply) = self.query_many(login, request) {
            return reply;
        }
        let variable = |name: &str| text(&request["variables"][name]);
        let named = self.repository(&variable("owner"), &variable("name"));
        let of_pull = || self.repository_with_id(repository_of(&variable("id"))?);
        let state = named.or_else(of_pull).unwrap_or_else(|| self.first());
        let mut state = lock(&state);
        if text(&request["query"]).starts_with("mutation") {
            state.etags.clear();
        }
        state.graphql(login, request)
    }
}

impl GitHubState {
    fn route_unless_unchanged(&mut self, call: &Call<'_>, login: &str, path: &[&str]) -> Reply {
        if call.method != "GET" {
            self.etags.clear();
            return self.route(call, login, path);
        }
        let (url, known) = (call.parts.uri.to_string(), header(call.parts, "if-none-match"));
        if self.etags.get(&url).is_some_and(|etag| etag == known) {
            return Reply::empty(304).with("etag", known);
        }
        let reply = self.route(call, login, path).validated(call.parts);
        let etag = reply.headers.iter().find(|(name, _)| name == "etag");
        self.etags.extend(etag.map(|(_, etag)| (url, etag.clone())));
        reply
    }
}

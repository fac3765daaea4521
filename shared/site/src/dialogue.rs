//! A conversation with whatever does a role's work.

use std::sync::Arc;

use hedgerow_agent::{ActionReview, Agent, Finished, Rules, Shell, Snapshot, Strictness, Tools, Vetter};
use hedgerow_model::Model;
use hedgerow_runtime::Assignment;
use hedgerow_settings::{self as settings, Role, Settings};
use serde::{Deserialize, Serialize};

use crate::{Bench, Result, Site};

/// What a role's work is done by.
pub struct Engine {
    role: Role,
    model: Model,
}

pub struct Dialogue<'a> {
    site: &'a Site,
    job: &'a Assignment,
    role: Role,
    system: String,
    agent: Agent,
}

/// All that another worker needs to carry a dialogue on.
#[derive(Serialize, Deserialize)]
pub struct SavedDialogue {
    system: String,
    agent: Snapshot,
}

pub enum Opening {
    New { system: String, message: String },
    Saved(SavedDialogue),
}

impl Site {
    /// `None` if the role has to do without.
    pub fn engine(&self, role: Role) -> Result<Option<Engine>> {
        Ok(self.model(role)?.map(|model| Engine { role, model }))
    }

    /// The role's engine, or a wait that begins with `why` and says how to name a model.
    pub fn required_engine(&self, role: Role, why: &str) -> Result<Engine> {
        self.engine(role)?.ok_or_else(|| Self::no_model(why))
    }

    pub fn vetter(&self, rules: Rules, task: String) -> Result<Vetter> {
        let model = self.settings.action_review.enabled.then(|| self.model(Role::ActionReview));
        Ok(vetter(&self.settings, rules, model.transpose()?.flatten(), task))
    }
}

pub fn vetter(settings: &Settings, rules: Rules, model: Option<Model>, task: String) -> Vetter {
    let strictness = match settings.action_review.strictness {
        settings::Strictness::Lenient => Strictness::Lenient,
        settings::Strictness::Moderate => Strictness::Moderate,
        settings::Strictness::Strict => Strictness::Strict,
    };
    let enable_action_review = settings.action_review.enabled;
    Vetter::new(rules, ActionReview { enable_action_review, strictness, model, task })
}

impl Engine {
    /// For a review to say who read the change.
    pub fn name(&self) -> String {
        self.model.name().to_owned()
    }

    /// Only the gardener may write, and only its actions are reviewed.
    pub async fn open<'a>(self, site: &'a Site, job: &'a Assignment, bench: &Bench, opening: Opening) -> Result<Dialogue<'a>> {
        let (project, settings) = (&bench.project, site.settings.clone());
        let (tools, vetter) = if self.role == Role::Gardener {
            let timeout = settings.limits.command_timeout;
            let shell = Shell { runner: project.runner().clone(), env: project.env(), timeout };
            let is_protected = Arc::new(move |path: &std::path::Path| settings.is_protected(path));
            let rules = Rules::new(project.dir(), is_protected.clone());
            let vetter = site.vetter(rules, site.task_text(&job.task()?).await?)?;
            (Tools::full(project.dir(), shell, is_protected), Some(vetter))
        } else {
            (Tools::read_only(project.dir()), None)
        };
        let (system, mut agent) = match opening {
            Opening::Saved(SavedDialogue { system, agent }) => {
                (system.clone(), Agent::resume(self.model, system, tools, agent))
            }
            Opening::New { system, message } => {
                let mut agent = Agent::new(self.model, system.clone(), tools);
                agent.say(message);
                (system, agent)
            }
        };
        if let Some(vetter) = vetter {
            agent = agent.with_vetter(vetter);
        }
        Ok(Dialogue { site, job, role: self.role, system, agent })
    }
}

impl Dialogue<'_> {
    /// Goes on until the engine has answered all that it has been told.
    pub async fn answer(&mut self) -> Result<Finished> {
        self.site.converse(self.job, self.role, &mut self.agent).await
    }

    pub fn say(&mut self, text: impl Into<String>) {
        self.agent.say(text);
    }

    pub fn save(&self) -> SavedDialogue {
        SavedDialogue { system: self.system.clone(), agent: self.agent.snapshot() }
    }
}

//! Justfiles, read far enough to know what a recipe runs.

use std::collections::{BTreeMap, BTreeSet};

use hedgerow_formats::pattern;

use crate::commands::{CommandInfo, Context, python_tool};
use crate::shell::{Argv, follow};

const NAMES: &str = "justfile Justfile .justfile JUSTFILE";
const MAX_RECIPES: usize = 64;

#[derive(Default)]
struct JustRecipe {
    name: String,
    /// With their defaults.
    parameters: Vec<(String, String)>,
    dependencies: Vec<String>,
    body: String,
}

#[derive(Default)]
struct Justfile {
    variables: BTreeMap<String, String>,
    recipes: Vec<JustRecipe>,
}

pub(crate) fn read(args: &Argv, context: &Context) -> CommandInfo {
    let mut inner = context.clone();
    inner.dir = context.repo.nearest(&context.dir, NAMES).unwrap_or(inner.dir);
    let name = context.repo.first(&inner.dir, NAMES).unwrap_or_default();
    let justfile = Justfile::parse(&context.repo.text(&inner.dir, name));
    let mut words = args.operands("");
    words.retain(|word| !word.contains('='));
    if words.is_empty() {
        words.extend(justfile.recipes.first().map(|recipe| recipe.name.as_str()));
    }
    let (mut info, mut rest) = (CommandInfo::default(), words.as_slice());
    while let Some((name, after)) = rest.split_first() {
        let count = justfile.find(name).map_or(0, |it| it.parameters.len()).min(after.len());
        let part = justfile.follow(name, &after[..count], &inner, &mut BTreeSet::new());
        info.merge(part.classify_as(name));
        rest = &after[count..];
    }
    info.with_tool(python_tool("rust-just", &[]))
}

impl Justfile {
    fn parse(text: &str) -> Self {
        let mut justfile = Self::default();
        let unquoted = |text: &str| text.trim().trim_matches(['"', '\'']).to_owned();
        let header = pattern!(
            r#"^@?([\w-]+)((?:\s+[*+$]*[\w-]+(?:=(?:"[^"]*"|'[^']*'|[^\s:]+))?)*)\s*:([^#]*)"#
        );
        for line in text.replace("\\\n", " ").lines() {
            if line.starts_with([' ', '\t']) {
                if let Some(recipe) = justfile.recipes.last_mut() {
                    recipe.body += line.trim_start().trim_start_matches('@');
                    recipe.body += "\n";
                }
            } else if let Some((name, value)) = line.split_once(":=") {
                let name = name.trim().trim_start_matches("export ").to_owned();
                let is_literal = value.trim().starts_with(['"', '\'']);
                justfile
                    .variables
                    .insert(name, if is_literal { unquoted(value) } else { String::new() });
            } else if let Some(found) = header.captures(line) {
                let parameters =
                    pattern!(r#"([\w-]+)(?:=("[^"]*"|'[^']*'|\S+))?"#).captures_iter(&found[2]);
                let parameter = |it: regex::Captures| {
                    (it[1].to_owned(), unquoted(it.get(2).map_or("", |it| it.as_str())))
                };
                let dependencies = pattern!(r"[\w-]+").find_iter(&found[3]);
                justfile.recipes.push(JustRecipe {
                    name: found[1].to_owned(),
                    parameters: parameters.map(parameter).collect(),
                    dependencies: dependencies.map(|it| it.as_str().to_owned()).collect(),
                    body: String::new(),
                });
            }
        }
        justfile
    }

    fn find(&self, name: &str) -> Option<&JustRecipe> {
        self.recipes.iter().find(|recipe| recipe.name == name)
    }

    fn follow(
        &self,
        name: &str,
        given: &[&str],
        context: &Context,
        seen: &mut BTreeSet<String>,
    ) -> CommandInfo {
        let is_new = seen.len() < MAX_RECIPES && seen.insert(name.to_owned());
        let Some(recipe) = self.find(name).filter(|_| is_new) else {
            return CommandInfo::default();
        };
        let mut info = CommandInfo::default();
        for dependency in &recipe.dependencies {
            info.merge(self.follow(dependency, &[], context, seen));
        }
        let value = |found: &regex::Captures| {
            let parameter = recipe.parameters.iter().position(|(name, _)| *name == found[1]);
            match parameter {
                Some(at) => given.get(at).copied().unwrap_or(&recipe.parameters[at].1).to_owned(),
                None if &found[1] == "just_executable()" => "just".to_owned(),
                None => self.variables.get(&found[1]).cloned().unwrap_or_default(),
            }
        };
        let body = pattern!(r"\{\{\s*(.*?)\s*\}\}").replace_all(&recipe.body, value);
        info.merge(follow(&body, context));
        info
    }
}

//! Reads the pins in `.pre-commit-config.yaml`, and changes one without touching anything else.

use std::ops::Range;

use hedgerow_formats::yaml::Yaml;
use hedgerow_formats::{file_name, pattern};
use serde_json::{Value, json};

use super::{HookUpgrade, tag_numbers};

pub(in crate::upgrades) const HOOKS_FILE: &str = ".pre-commit-config.yaml";

#[derive(Default)]
pub(in crate::upgrades) struct HookConfig {
    yaml: Yaml,
    text: String,
    pub pins: Vec<HookPin>,
}

/// One entry of `repos` that names another repository.
#[derive(Clone, Debug)]
pub(in crate::upgrades) struct HookPin {
    pub url: String,
    /// The `rev`, or the tag in the comment of a frozen one.
    pub tag: String,
    pub line: u32,
    /// Why it may not be moved, as a clause.
    pub hold: Option<&'static str>,
    rev_span: Range<usize>,
    /// The tag in a frozen pin's comment.
    comment_span: Option<Range<usize>>,
}

impl HookConfig {
    /// `text` may have CRLF and a BOM, which an edit keeps.
    pub(in crate::upgrades) fn parse(text: &str) -> Self {
        let yaml = Yaml::parse(text.trim_start_matches('\u{feff}')).unwrap_or_default();
        let entries =
            Vec::from_iter(yaml["repos"].items().iter().filter(|it| it.get("rev").is_some()));
        let rev_line =
            pattern!(r#"(?m)^[ \t-]*rev:[ \t]*['"]?([^\s'"\#]+)['"]?[ \t]*(?:\#([^\r\n]*))?"#);
        let lines = Vec::from_iter(rev_line.captures_iter(text));
        let mut pins = Vec::new();
        // The parser gives no positions, so lines and entries are paired in order, as pre-commit does.
        let is_paired = lines.len() == entries.len()
            && lines.iter().zip(&entries).all(|(line, entry)| line[1] == *entry["rev"].text());
        for (line, entry) in lines.iter().zip(&entries).filter(|_| is_paired) {
            let (Some(rev), url) = (line.get(1), entry["repo"].text()) else { continue };
            let is_frozen = pattern!("^[0-9a-f]{40}$").is_match(rev.as_str());
            let comment = line.get(2);
            let frozen_tag = comment.filter(|_| is_frozen).and_then(|comment| {
                let tag =
                    pattern!(r"^\s*(?:frozen:\s*)?(\S+)\s*$").captures(comment.as_str())?.get(1)?;
                Some(comment.start() + tag.start()..comment.start() + tag.end())
            });
            let tag = &text[frozen_tag.clone().unwrap_or(rev.range())];
            let above = text[..rev.start()].lines().rev().nth(1).unwrap_or_default();
            let remark = comment.filter(|_| frozen_tag.is_none()).map_or("", |it| it.as_str());
            // Many projects copy a hint such as "Use the ref you want to point at" from a README.
            let is_hint = pattern!(r"(?i)^\s*$|\b(use|pick|replace)\b.*\b(ref|sha|tag|latest)\b");
            let is_reason = pattern!(r"(?i)^\s*#.*\b(pin\w*|keep|last|until|not|br(ea|o)k\w*)\b");
            let hold = if tag_numbers(tag).is_none() {
                Some("it is not pinned to a release's tag")
            } else if !is_hint.is_match(remark) || is_reason.is_match(above) {
                Some("its pin has a comment")
            } else if entries.iter().filter(|it| it["repo"].text() == url).count() > 1 {
                Some("its repository is pinned more than once")
            } else {
                None
            };
            pins.push(HookPin {
                url: url.to_owned(),
                tag: tag.to_owned(),
                line: u32::try_from(text[..rev.start()].matches('\n').count() + 1).unwrap_or(1),
                hold,
                rev_span: rev.range(),
                comment_span: frozen_tag,
            });
        }
        Self { yaml, text: text.to_owned(), pins }
    }

    /// Whether it has settings for pre-commit.ci.
    pub(in crate::upgrades) fn has_ci(&self) -> bool {
        self.yaml.get("ci").is_some()
    }

    /// Whether a hook installs this very version beside its own package, as `blacken-docs` does
    /// with `black`.
    pub(in crate::upgrades) fn installs(&self, package: &str, version: &str) -> bool {
        let hooks = self.yaml["repos"].items().iter().flat_map(|repo| repo["hooks"].items());
        let mut extras = hooks.flat_map(|hook| hook["additional_dependencies"].texts());
        let wanted = ["==", "@"].map(|sign| format!("{package}{sign}{version}"));
        extras.any(|it| wanted.contains(&it.replace(' ', "").to_lowercase()))
    }

    pub(in crate::upgrades) fn lacks(&self, upgrade: &HookUpgrade) -> bool {
        self.outdated(upgrade).is_some()
    }

    /// Whether the repository is pinned, and only at the upgrade's tag or later, held or not.
    pub(in crate::upgrades) fn has(&self, upgrade: &HookUpgrade) -> bool {
        let pins = self.pins.iter().filter(|pin| pin.url == upgrade.url);
        let oldest = pins.map(|pin| tag_numbers(&pin.tag)).min();
        oldest.is_some_and(|oldest| oldest >= tag_numbers(&upgrade.tag))
    }

    fn outdated(&self, upgrade: &HookUpgrade) -> Option<&HookPin> {
        let pin = self.pins.iter().find(|pin| pin.url == upgrade.url && pin.hold.is_none())?;
        (tag_numbers(&pin.tag) < tag_numbers(&upgrade.tag)).then_some(pin)
    }

    /// The file's text with the upgrade made.
    pub(in crate::upgrades) fn with(&self, upgrade: &HookUpgrade) -> String {
        let mut text = self.text.clone();
        let Some(pin) = self.outdated(upgrade) else { return text };
        if let Some(span) = pin.comment_span.clone() {
            text.replace_range(span, &upgrade.tag);
            text.replace_range(pin.rev_span.clone(), &upgrade.commit);
        } else if upgrade.tag.parse::<f64>().is_ok()
            && !text[..pin.rev_span.start].ends_with(['\'', '"'])
        {
            // YAML would read it as a number.
            text.replace_range(pin.rev_span.clone(), &format!("'{}'", upgrade.tag));
        } else {
            text.replace_range(pin.rev_span.clone(), &upgrade.tag);
        }
        text
    }

    /// A configuration with only these repositories. Each hook is in the `manual` stage, so that all
    /// of them run, and uses this machine's version of its language.
    pub(super) fn only(&self, urls: &[&str]) -> Value {
        let entries =
            self.yaml["repos"].items().iter().filter(|it| urls.contains(&it["repo"].text()));
        let mut repos = Vec::from_iter(entries.map(Yaml::to_json));
        let hooks =
            repos.iter_mut().filter_map(|repo| repo.get_mut("hooks")?.as_array_mut()).flatten();
        for hook in hooks.filter_map(Value::as_object_mut) {
            hook.insert("stages".to_owned(), json!(["manual"]));
            hook.remove("language_version");
        }
        let mut config = json!({ "repos": repos });
        for key in ["files", "exclude"] {
            if let Some(pattern) = self.yaml.get(key) {
                config[key] = pattern.to_json();
            }
        }
        config
    }
}

impl HookPin {
    /// The last part of its address.
    pub(in crate::upgrades) fn name(&self) -> &str {
        file_name(self.url.trim_end_matches('/')).trim_end_matches(".git")
    }

    /// The package that it is likely to install: `ruff` for `ruff-pre-commit`.
    pub(in crate::upgrades) fn package(&self) -> String {
        let affixes = pattern!(r"^mirrors-|-(pre-?commit(-mirror)?|mirror|python)$");
        affixes.replace_all(&self.name().to_lowercase(), "").into_owned()
    }

    pub(in crate::upgrades) fn version(&self) -> &str {
        self.tag.trim_start_matches('v')
    }
}

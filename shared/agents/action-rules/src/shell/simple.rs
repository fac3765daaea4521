//! One command: its assignments, words and redirections.

use brush_parser::ast::{
    Assignment, AssignmentName, AssignmentValue, CommandPrefixOrSuffixItem as Item, CompoundList,
    IoFileRedirectKind as Kind, IoFileRedirectTarget as Target, IoRedirect,
    ProcessSubstitutionKind, SimpleCommand,
};

use super::ShellAnalyzer;
use crate::access::PathAccess;
use crate::code_warnings;
use crate::text::{LOCAL_CONTENT, in_table};

/// Builtins whose arguments are assignments.
const DECLARING: &str = "export local declare typeset readonly";

pub(super) struct Streams<'t> {
    pub input: String,
    /// Files that get the output.
    files: Vec<String>,
    /// Commands that get the output through `>(…)`.
    readers: Vec<&'t CompoundList>,
}

impl Streams<'_> {
    pub fn new(input: &str) -> Self {
        Self { input: input.into(), files: Vec::new(), readers: Vec::new() }
    }
}

impl ShellAnalyzer<'_> {
    pub(super) fn simple(&mut self, command: &SimpleCommand, input: &str) -> String {
        let name = command.word_or_name.as_ref().map(|name| name.value.as_str());
        let mut words = name.map(|name| self.fields(name)).unwrap_or_default();
        let mut streams = Streams::new(input);
        let declares = name.is_some_and(|name| in_table(DECLARING, name));
        let suffix = command.suffix.iter().flat_map(|items| &items.0).map(|item| (item, declares));
        let prefix = command.prefix.iter().flat_map(|items| &items.0).map(|item| (item, true));
        let mut outer = None;
        for (item, assigns) in suffix.chain(prefix) {
            match item {
                Item::AssignmentWord(assignment, word) if assigns => {
                    if declares {
                        words.push(word.value.clone());
                    } else if name.is_some() {
                        outer.get_or_insert_with(|| self.scope.variables.clone());
                    }
                    self.assignment(assignment);
                }
                // Asking whether a secret is set does not reveal it.
                Item::Word(word)
                    if matches!(name, Some("[" | "test")) && !word.value.contains(['(', '`']) => {}
                Item::Word(word) | Item::AssignmentWord(_, word) => {
                    words.extend(self.fields(&word.value));
                }
                Item::IoRedirect(redirect) => self.redirect(redirect, &mut streams),
                Item::ProcessSubstitution(kind, inner) => {
                    words.push(self.process(kind, &inner.list, &mut streams));
                }
            }
        }
        let output = match name {
            Some(_) => self.invoke(&words, &streams.input),
            None if streams.input == input => String::new(),
            None => streams.input.clone(),
        };
        if let Some(outer) = outer {
            self.scope.variables = outer;
        }
        self.deliver(output, streams)
    }

    fn invoke(&mut self, words: &[String], input: &str) -> String {
        let Some((name, arguments)) = words.split_first() else { return String::new() };
        if let Some(alias) = self.aliases.remove(name) {
            let output =
                self.with_arguments(arguments, |w| w.script(&format!("{alias} \"$@\""), input));
            self.aliases.insert(name.clone(), alias);
            return output;
        }
        match self.functions.get(name).cloned() {
            Some(body) => self.with_arguments(arguments, |w| w.redirected(&body.0, &body.1, input)),
            None => self.run(words, input),
        }
    }

    pub fn with_arguments(
        &mut self,
        arguments: &[String],
        inside: impl FnOnce(&mut Self) -> String,
    ) -> String {
        let outer = self.scope.variables.insert("@".into(), arguments.to_vec());
        let output = inside(self);
        self.scope.variables.remove("@");
        self.scope.variables.extend(outer.map(|outer| ("@".into(), outer)));
        output
    }

    fn assignment(&mut self, assignment: &Assignment) {
        let (AssignmentName::VariableName(name) | AssignmentName::ArrayElementName(name, _)) =
            &assignment.name;
        let before = self.scope.variables.get(name).filter(|_| assignment.append);
        let mut values = before.cloned().unwrap_or_default();
        match &assignment.value {
            AssignmentValue::Scalar(word) => {
                values = vec![values.concat() + &self.joined(&word.value)]
            }
            AssignmentValue::Array(items) => {
                values.extend(items.iter().flat_map(|(_, word)| self.fields(&word.value)));
            }
        }
        self.assign(name, values);
    }

    pub(super) fn redirect<'t>(&mut self, redirect: &'t IoRedirect, streams: &mut Streams<'t>) {
        let (descriptor, kind, paths) = match redirect {
            IoRedirect::HereString(_, word) => return streams.input = self.joined(&word.value),
            IoRedirect::HereDocument(_, here) if here.requires_expansion => {
                return streams.input = self.document(&here.doc.value);
            }
            IoRedirect::HereDocument(_, here) => return streams.input = here.doc.value.clone(),
            IoRedirect::OutputAndError(word, _) => (None, &Kind::Write, self.fields(&word.value)),
            IoRedirect::File(descriptor, kind, target) => {
                let paths = match target {
                    Target::Fd(_) => Vec::new(),
                    Target::Filename(word) => self.fields(&word.value),
                    Target::Duplicate(word) => {
                        let mut paths = self.fields(&word.value);
                        paths.retain(|path| !path.chars().all(|c| c.is_ascii_digit() || c == '-'));
                        paths
                    }
                    Target::ProcessSubstitution(way, inner) => {
                        vec![self.process(way, &inner.list, streams)]
                    }
                };
                (*descriptor, kind, paths)
            }
        };
        for path in paths {
            if matches!(kind, Kind::Read | Kind::DuplicateInput) {
                self.access(PathAccess::Read, &path);
                streams.input = self.content(&path);
            } else {
                self.access(PathAccess::Write, &path);
                if descriptor.is_none_or(|descriptor| descriptor == 1) {
                    streams.files.push(path);
                }
            }
        }
    }

    /// A process substitution, as the path that the command is given.
    fn process<'t>(
        &mut self,
        kind: &ProcessSubstitutionKind,
        list: &'t CompoundList,
        streams: &mut Streams<'t>,
    ) -> String {
        let path = format!("/dev/fd/{}", self.written.len() + 10);
        match kind {
            ProcessSubstitutionKind::Write => streams.readers.push(list),
            ProcessSubstitutionKind::Read => {
                let output = self.subshell(|shell| shell.nested(|shell| shell.list(list, "")));
                self.written.insert(path.clone(), output);
            }
        }
        path
    }

    /// Sends output where it was redirected, and returns what is left for a pipe.
    pub(super) fn deliver(&mut self, output: String, streams: Streams) -> String {
        for reader in streams.readers {
            self.subshell(|shell| shell.nested(|shell| shell.list(reader, &output)));
        }
        for path in &streams.files {
            self.store(path, &output);
        }
        if streams.files.iter().all(|path| path == "/dev/stdout") { output } else { String::new() }
    }

    /// Remembers what was written to a file, in case the script later runs it.
    pub fn store(&mut self, path: &str, content: &str) {
        if !path.starts_with("/dev/") {
            code_warnings::inspect(path, content, &mut self.findings);
            let before = self.written.remove(&self.absolute(path)).unwrap_or_default();
            let content = self.bounded(before + content);
            self.written.insert(self.absolute(path), content);
        }
    }

    pub fn content(&self, path: &str) -> String {
        self.written.get(&self.absolute(path)).cloned().unwrap_or_else(|| LOCAL_CONTENT.into())
    }
}

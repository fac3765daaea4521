//! Tests that are skipped, or expected to fail, because of a bug that has since been fixed.

use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use hedgerow_context::Result;
use hedgerow_evidence::{is_from_file, without_case};
use hedgerow_formats::pattern;
use hedgerow_syntax::Language;
use hedgerow_syntax::tree_sitter::Node;
use hedgerow_test_reports::{TestOutcome, TestResult};

use super::check_runs::base_checks;
use super::kind::{KindWording, Workaround, WorkaroundKind};
use super::removal::{Removal, comments_above, edited_texts, whole_lines};
use super::snapshot::{ParsedFile, TextSnapshot, ancestors, parts};
use super::tooling::CiJobs;
use crate::{Experimenter, WorkKind};

const RUNS: u32 = 10;
/// A slower test may have been skipped for that, whatever its reason says.
const MAX_TEST_MS: u64 = 2000;
/// A skipped test may hang.
const TIME_TO_SPARE: Duration = Duration::from_secs(60);

pub(super) struct Skips;

#[async_trait]
impl WorkaroundKind for Skips {
    fn wording(&self) -> KindWording {
        KindWording {
            rule: "passing-skipped-test",
            noun: "skip",
            title: "Turn on tests that now pass",
            benefit: "These tests were skipped or expected to fail, and now pass. As ordinary tests, \
                      they will catch the bug if it comes back.",
            work: WorkKind::Tests,
            needs_tests: true,
        }
    }

    fn find(&self, files: &TextSnapshot) -> Vec<Workaround> {
        let sign = pattern!(r"skip\b|xfail|expectedFailure|#\[ignore|\.Skip\(|\bxit\(");
        let (mut found, jobs) = (Vec::new(), CiJobs::all(files));
        let ci_varies = jobs.pythons().len() > 1 || !jobs.other_platforms().is_empty();
        for file in files.parsed(sign) {
            let marks = file.nodes().filter_map(|node| match (file.language, node.kind()) {
                (Language::Python, "decorator") => in_python(&file, node),
                (Language::Rust, "attribute_item") => in_rust(&file, node),
                (Language::Go, "call_expression") => in_go(&file, node),
                (
                    Language::JavaScript | Language::TypeScript | Language::Tsx,
                    "call_expression",
                ) => in_script(&file, node),
                _ => None,
            });
            found.extend(marks.map(|mark| mark.workaround(&file, ci_varies)));
        }
        found
    }

    async fn judge(
        &self,
        experimenter: &mut Experimenter<'_>,
        files: &TextSnapshot,
        found: &mut [Workaround],
    ) -> Result<()> {
        let texts = edited_texts(files, found);
        let writes = Vec::from_iter(texts.iter().map(|(path, text)| files.write(path, text)));
        let commit = experimenter.commit(&writes).await?;
        experimenter.progress.set_activity("running skipped tests");
        let checker = experimenter.checker().await?;
        for check in base_checks(checker) {
            let ids_of = |skip: &Workaround| {
                let own = check.result.each_test().filter(|test| is_test_of(&test.id, skip));
                Vec::from_iter(own.map(|test| test.id.clone()))
            };
            let own = Vec::from_iter(found.iter().map(ids_of));
            if own.iter().all(Vec::is_empty) {
                continue;
            }
            let Ok(mut prepared) = checker.prepare_tests(&commit, check.index).await? else {
                continue;
            };
            let timeout =
                TIME_TO_SPARE + Duration::from_millis(check.result.duration_ms.unwrap_or(0)) * 3;
            for run in 0..RUNS {
                let open = found.iter().zip(&own).filter(|it| !it.0.is_kept());
                let ids = Vec::from_iter(open.flat_map(|it| it.1.clone()));
                if ids.is_empty() {
                    break;
                }
                prepared.order = (run > 0).then_some(run);
                let result = checker.run_tests(&prepared, Some(&ids), timeout).await?;
                for (skip, ids) in found.iter_mut().zip(&own) {
                    for id in ids {
                        match objection(result.each_test().find(|test| test.id == *id)) {
                            Some(why) => skip.keep(why),
                            None => skip.show_dead(format!(
                                "Without its mark, each passed {RUNS} times out of {RUNS}, and with the whole suite"
                            )),
                        }
                    }
                }
            }
        }
        for skip in found.iter_mut().filter(|it| it.verdict.is_none()) {
            skip.keep("no check here runs its test");
        }
        Ok(())
    }
}

fn objection(result: Option<&TestResult>) -> Option<&'static str> {
    match result {
        Some(test) if test.outcome == TestOutcome::Failed => Some("its test still fails"),
        Some(test) if test.duration_ms > Some(MAX_TEST_MS) => Some("its test is slow"),
        Some(test) if test.outcome == TestOutcome::Passed => None,
        _ => Some("its test does not run without it either"),
    }
}

/// A namesake in the same file counts too, which can only keep a skip.
fn is_test_of(id: &str, skip: &Workaround) -> bool {
    let is_named = |id: &str| {
        id.strip_suffix(&skip.subject).is_some_and(|rest| rest.ends_with([':', '.', ' ']))
    };
    (is_named(id) || is_named(without_case(id)))
        && (is_from_file(id, &skip.path) || skip.path.ends_with("/lib.rs"))
}

/// A mark that applies to one test, under every condition.
struct SkipMark<'a> {
    node: Node<'a>,
    name: &'a str,
    /// The whole test.
    test: Node<'a>,
    /// Whether the test runs, and is expected to fail.
    expects_failure: bool,
    /// What replaces the node. With `None`, its lines go.
    replacement: Option<&'a str>,
}

impl SkipMark<'_> {
    fn workaround(&self, file: &ParsedFile<'_>, ci_varies: bool) -> Workaround {
        let (text, start) = (file.text, self.node.start_byte());
        let lines = whole_lines(text, self.node.byte_range());
        let above = comments_above(text, lines.start);
        let test_start = whole_lines(text, self.test.byte_range()).start.min(lines.start);
        let comments = [&text[above.clone()], &text[comments_above(text, test_start)]].concat();
        // In JavaScript the line has the test's title, which is no reason.
        let own = if self.replacement.is_some() { "" } else { &text[lines.clone()] };
        let reason =
            pattern!(r"xfail|expectedFailure").replace_all(own, "").into_owned() + &comments;
        // With no reason given, it may fail only in another of CI's jobs.
        let is_explained = self.expects_failure && (!ci_varies || own.contains("reason"));
        let body = file.text_of(self.test);
        let code = format!(
            "{} on {}",
            file.text_of(self.node).lines().next().unwrap_or_default(),
            self.name
        );
        let is_alone = self.replacement.is_some() || stands_alone(text, &lines, self.node);
        let removal = match self.replacement {
            Some(name) => Removal::Replace(
                above.start..self.node.end_byte(),
                format!("{}{name}", &text[lines.start..start]),
            ),
            None => Removal::delete(above.start..lines.end),
        };
        Workaround::new((file.path, text, start), &code, self.name, removal)
            .kept_if(
                depends_on_circumstances(&reason),
                "its reason is a platform, a version, a service, time or chance",
            )
            .kept_if(!is_explained && !names_a_bug(&reason), "it does not give a bug as its reason")
            .kept_if(
                uses_the_outside(body),
                "its test depends on the platform, a service, time or chance",
            )
            .kept_if(!asserts(body), "its test asserts nothing")
            .kept_if(
                !is_alone || text[above].lines().count() > 3,
                "it cannot be told from the text around it",
            )
    }
}

fn stands_alone(text: &str, lines: &Range<usize>, node: Node<'_>) -> bool {
    text[lines.start..node.start_byte()].trim().is_empty()
        && pattern!(r"^\s*($|# |//)").is_match(&text[node.end_byte().min(lines.end)..lines.end])
}

fn depends_on_circumstances(reason: &str) -> bool {
    pattern!(concat!(
        r"(?i)windows|win32|linux|mac ?os|\bmac\b|os ?x|darwin|bsd|solaris|\baix\b|unix|posix|android|wasm|wasi",
        r"|musl|\barm|aarch|s390|ppc|i686|x86|\d\d[- ]?bit|endian|platform|system|machine|environment|locale",
        r"|pypy|jython|graal|cpython|python ?\d|\bpy\d|\d\.\d|version|older|newer|upstream|nightly|miri|browser",
        r"|\bci\b|travis|appveyor|actions|jenkins|docker|container|\broot\b|permission|privilege|local",
        r"|network|internet|online|offline|server|service|database|postgres|mysql|redis|\bapi\b|credential|token",
        r"|requires?\b|install|gpu|cuda|slow|\blong\b|expensive|\btime|hang|memory|benchmark|perf|manual|debug",
        r"|flak|random|sometimes|occasional|intermittent|sporadic|spurious|unreliable|unstable|\brac[ey]",
        r"|determin|parallel|thread|order|coverage|strict ?= ?False|run ?= ?False|segfault|crash",
    ))
    .is_match(reason)
}

fn names_a_bug(reason: &str) -> bool {
    pattern!(concat!(
        r"(?i)\bbugs?\b|broken|\bfix|\bfail(s|ing)\b|regression|not (yet )?(implemented|supported|working)",
        r"|unimplemented|does(n't| not) work|issues?[ /#]+\d|\s#\d",
    ))
    .is_match(reason)
}

fn uses_the_outside(test: &str) -> bool {
    pattern!(concat!(
        r"(?i)sleep|random|\brand\b|thread|socket|subprocess|Command::|exec\.Command|platform|os\.name|GOOS",
        r"|\bcfg[(!_]|version_info|skipif|\bnow\(|today\(|time\.time|timeout|environ|getenv|env::|process\.env",
        r"|requests\.|urlopen|fetch\(|locale|symlink|chmod|tmp_?(path|dir)|temp_?(file|dir)|os\.path|hypothesis|@given",
    ))
    .is_match(test)
}

fn asserts(test: &str) -> bool {
    pattern!(r"assert|raises|expect\(|should|require\.|\.(Error|Fatal)f?\(").is_match(test)
}

fn in_python<'a>(file: &ParsedFile<'a>, node: Node<'a>) -> Option<SkipMark<'a>> {
    let (mark, test) = (*parts(node).first()?, node.parent()?);
    let callee = file.text_of(mark.child_by_field_name("function").unwrap_or(mark));
    let kind = pattern!(r"^(?:(?:pytest\.)?mark\.|unittest\.)?(skip|xfail|expectedFailure)$")
        .captures(callee)?;
    let arguments = mark.child_by_field_name("arguments").map(parts).unwrap_or_default();
    let is_condition = |it: &Node<'_>| match it.kind() {
        "keyword_argument" => file.field(*it, "name") == "condition",
        other => &kind[1] == "xfail" || !other.ends_with("string"),
    };
    let function =
        test.child_by_field_name("definition").filter(|it| it.kind() == "function_definition")?;
    let (name, expects_failure) = (file.field(function, "name"), &kind[1] != "skip");
    (!arguments.iter().any(is_condition)
        && ancestors(test).all(|it| it.kind() != "function_definition"))
    .then_some(SkipMark { node, name, test, expects_failure, replacement: None })
}

fn in_rust<'a>(file: &ParsedFile<'a>, node: Node<'a>) -> Option<SkipMark<'a>> {
    pattern!(r"^#\[ignore\s*[\]=]").is_match(file.text_of(node)).then_some(())?;
    let mut following = std::iter::successors(Some(node), Node::next_named_sibling);
    let test = following.find(|it| it.kind() == "function_item")?;
    Some(SkipMark {
        node,
        name: file.field(test, "name"),
        test,
        expects_failure: false,
        replacement: None,
    })
}

fn in_go<'a>(file: &ParsedFile<'a>, node: Node<'a>) -> Option<SkipMark<'a>> {
    (file.field(node, "function") == "t.Skip").then_some(())?;
    let is_plain =
        |it: &Node<'_>| matches!(it.kind(), "expression_statement" | "statement_list" | "block");
    let test = ancestors(node)
        .find(|it| !is_plain(it))
        .filter(|it| it.kind() == "function_declaration")?;
    Some(SkipMark {
        node,
        name: file.field(test, "name"),
        test,
        expects_failure: false,
        replacement: None,
    })
}

fn in_script<'a>(file: &ParsedFile<'a>, test: Node<'a>) -> Option<SkipMark<'a>> {
    let node = test.child_by_field_name("function")?;
    let replacement = match file.text_of(node) {
        "it.skip" | "xit" => Some("it"),
        "test.skip" => Some("test"),
        _ => return None,
    };
    let title = parts(test.child_by_field_name("arguments")?).into_iter().next()?;
    let [words] = parts(title)[..] else { return None };
    (title.kind() == "string" && ancestors(test).all(|it| it.kind() != "if_statement")).then(|| {
        SkipMark { node, name: file.text_of(words), test, expects_failure: false, replacement }
    })
}

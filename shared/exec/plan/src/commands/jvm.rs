//! Maven and Gradle. Both find out what to download only by building, so setup builds once with
//! the network and runs no test.

use hedgerow_formats::{in_list, pattern};

use super::{CommandInfo, Context, cannot_run, forbidden, refusals};
use crate::ecosystems::Ecosystem::{Gradle, Maven};
use crate::repo::parent;
use crate::shell::Argv;
use crate::text::{kind_of_name, mentions, names_publishing, option_args};
use crate::{CheckKind, SetupMode};

const MAVEN_VALUE_OPTIONS: &str =
    "-D -P -f --file -pl --projects -s --settings -T --threads -t --toolchains";
/// Surefire downloads its provider only if a test class matches, so the filter is on methods.
const NO_MAVEN_TESTS: &str = "'-Dtest=*#hedgerowRunsNoTest' '-Dit.test=*#hedgerowRunsNoTest' \
    -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false \
    -Dfailsafe.failIfNoSpecifiedTests=false -Dmaven.test.failure.ignore=true --fail-at-end";
const GRADLE_VALUE_OPTIONS: &str = "-x --exclude-task -p --project-dir -I --init-script --tests --console \
    --warning-mode --max-workers -D -P";
const NO_GRADLE_TESTS_FILE: &str = "no-tests.gradle";
const NO_GRADLE_TESTS: &str = "allprojects {
    tasks.withType(Test).configureEach { test ->
        test.onlyIf { task -> task.classpath.files; false }
    }
}
";

pub(super) fn maven(args: &Argv, context: &Context) -> CommandInfo {
    let args = args.without("-U --update-snapshots -o --offline", "");
    let skips = pattern!(r"^(-D)?(skipTests|maven\.test\.skip)(=true)?$");
    let runs_tests = !args.texts().any(|it| skips.is_match(it));
    let file = args.value("-f --file").map(|it| if it.ends_with(".xml") { parent(it) } else { it });
    let mut info = CommandInfo::default();
    for goal in args.operands(MAVEN_VALUE_OPTIONS) {
        info.merge(match goal {
            _ if names_publishing(goal) => return forbidden(refusals::PUBLISHES),
            _ if mentions(goal, "sonar coveralls versions owasp") => {
                return cannot_run(refusals::NETWORK);
            }
            "test" | "package" | "verify" | "install" | "integration-test" if runs_tests => {
                CommandInfo::tests(
                    Maven,
                    &context.in_dir(file),
                    &args.values("-pl --projects").join(" "),
                )
            }
            "compile" | "test-compile" | "test" | "package" | "verify" | "install" => {
                CommandInfo::check(CheckKind::Build)
            }
            _ if goal.ends_with(":check") => {
                let kind = kind_of_name(goal).filter(|it| *it == CheckKind::Format);
                CommandInfo::check(kind.unwrap_or(CheckKind::Lint))
            }
            _ if goal.starts_with("javadoc:") => CommandInfo::check(CheckKind::Docs),
            _ => CommandInfo::default(),
        });
    }
    if info.kinds.is_empty() {
        return cannot_run(refusals::VERIFIES_NOTHING);
    }
    if args.has("spotless:check") {
        info.fixes.push((context.dir.clone(), format!("{} -o spotless:apply", args.until(1))));
    }
    // Clean afterwards, so that a later commit is not checked with stale classes.
    let clean =
        format!("{} -B -q clean{}", args.until(1), option_args("-f", &args.values("-f --file")));
    let build = format!("{args} {NO_MAVEN_TESTS}; status=$?; {clean}; exit $status");
    if context.is_verbatim {
        info.env.insert("MAVEN_ARGS".to_owned(), "-o".to_owned());
    }
    let info = info.with_setup(context.setup(build, SetupMode::Prefetch));
    info.requiring(if args.program() == "mvn" { "mvn" } else { "java" })
        .run_as(args.inserting(1, "-o"))
}

pub(super) fn gradle(args: &Argv, context: &Context) -> CommandInfo {
    let args = args.without("--scan --refresh-dependencies --offline --no-daemon --daemon", "");
    let runs_tests = !args.values("-x --exclude-task").contains(&"test");
    let project = context.in_dir(args.value("-p --project-dir"));
    let mut info = CommandInfo::default();
    for task in args.operands(GRADLE_VALUE_OPTIONS) {
        let (module, name) = task.rsplit_once(':').unwrap_or(("", task));
        info.merge(match kind_of_name(name) {
            _ if mentions(name, "publish deploy upload jib") || name == "release" => {
                return forbidden(refusals::PUBLISHES);
            }
            _ if mentions(name, "sonar sonarqube coveralls connected") => {
                return cannot_run(refusals::NETWORK);
            }
            _ if mentions(name, "apply report clean") => CommandInfo::default(),
            _ if in_list("build check", name) && runs_tests => {
                CommandInfo::tests(Gradle, &project, module)
            }
            Some(CheckKind::Test) if !mentions(name, "classes compile assemble") => {
                CommandInfo::tests(Gradle, &project, if name == "test" { module } else { task })
            }
            Some(CheckKind::Test) => CommandInfo::check(CheckKind::Build),
            Some(kind) => CommandInfo::check(kind),
            None => CommandInfo::default(),
        });
    }
    if info.kinds.is_empty() {
        return cannot_run(refusals::VERIFIES_NOTHING);
    }
    let has_spotless = ["build.gradle", "build.gradle.kts"]
        .iter()
        .any(|name| context.repo.text(&project.dir, name).contains("spotless"));
    if args.has("spotlessCheck") || has_spotless && args.has("build check") {
        info.add_kind(CheckKind::Format);
        let fix = format!("{} --offline --no-daemon spotlessApply", args.until(1));
        info.fixes.push((context.dir.clone(), fix));
    }
    let args = args.inserting(1, "--no-daemon");
    let build = format!("{args} --continue -I \"$HEDGEROW_ENV/{NO_GRADLE_TESTS_FILE}\"");
    info.needs.files.insert(NO_GRADLE_TESTS_FILE.to_owned(), NO_GRADLE_TESTS.to_owned());
    let info = info.with_setup(context.setup(build, SetupMode::Prefetch));
    let program = if args.program() == "gradle" { "gradle" } else { "java" };
    info.requiring(program).run_as(args.inserting(1, "--offline"))
}

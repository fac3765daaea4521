//! Go's commands and its usual linters.

use hedgerow_formats::{file_name, in_list, pattern};

use super::{CommandInfo, Context, cannot_run, refusals};
use crate::ecosystems::Ecosystem::Go;
use crate::shell::Argv;
use crate::{CheckKind, Installer, SetupMode, ToolSpec};

const TEST_VALUE_OPTIONS: &str = "-run -tags -timeout -count -coverprofile -covermode -coverpkg -p -cpu \
    -parallel -ldflags -bench -shuffle --format --junitfile";

pub(super) fn read(args: &Argv, context: &Context) -> CommandInfo {
    let warm_up = |command: &str| context.setup(command, SetupMode::WarmUp);
    let info = match (args.program(), args.at(1), args.at(2)) {
        ("gofmt" | "gofumpt" | "goimports", ..) => return format(args, context),
        ("go", "fmt", _) => return format(&Argv::literal(&["gofmt", "."]), context),
        ("go" | "richgo", "test", _) | ("gotestsum", ..) => {
            if args.has("-fuzz") {
                return cannot_run(refusals::VERIFIES_NOTHING);
            }
            let mut selection = args.operands(TEST_VALUE_OPTIONS);
            selection.retain(|it| it.starts_with("./") && *it != "./...");
            selection.extend(args.values("-tags"));
            let flags = String::from_iter(args.has("-race").then_some(" -race"));
            let info = CommandInfo::tests(Go, context, &selection.join(" "));
            with_program(info, args.program())
                .with_setup(warm_up(&format!("go test{flags} -exec true ./...")))
        }
        ("go", "vet", _) => CommandInfo::check(CheckKind::Lint).with_setup(warm_up("go vet ./...")),
        ("golangci-lint", "run", _) | ("staticcheck", ..) => {
            let is_first_version = ["yml", "yaml", "toml"].iter().any(|ending| {
                let config = context.repo.text(&context.dir, &format!(".golangci.{ending}"));
                !config.is_empty() && !pattern!(r#"(?m)^version\s*[:=]\s*["']?2"#).is_match(&config)
            });
            let name = if is_first_version && args.at(1) == "run" {
                "golangci-lint-1"
            } else {
                args.program()
            };
            with_program(CommandInfo::check(CheckKind::Lint), name)
        }
        ("go", "build" | "generate", _) => CommandInfo::check(CheckKind::Build),
        ("go", "mod", "verify") => CommandInfo::check(CheckKind::Lock),
        ("go", "mod", "tidy") => CommandInfo::check(CheckKind::Lock)
            .with_setup(context.setup("go mod tidy -diff", SetupMode::Prefetch))
            .run_as("go mod tidy -diff"),
        ("go", "install" | "get", _) if args.texts().any(|it| it.contains('@')) => {
            let packages = args.texts().filter(|it| it.contains('@'));
            let tool = |package: &str| ToolSpec::exactly(Installer::Go, vec![package.to_owned()]);
            return packages.fold(CommandInfo::default(), |all, it| all.with_tool(tool(it)));
        }
        ("go", "install", _) => CommandInfo::check(CheckKind::Build),
        ("go", "get", _) | ("go", "mod", "download") => {
            CommandInfo { installs: vec![Go], ..CommandInfo::default() }
        }
        ("go", "run" | "tool", name) if name != "cover" => {
            let program = file_name(name.split('@').next().unwrap_or(name));
            let inner = args.from(2).replacing(0, program);
            let mut info = match context.nested().filter(|_| !in_list("go .", program)) {
                Some(nested) => CommandInfo::sum(super::read(&inner, &nested)),
                None => CommandInfo::unknown(),
            };
            info.needs.tools.clear();
            if name.contains('@') && !context.is_verbatim {
                return info
                    .with_tool(ToolSpec::exactly(Installer::Go, vec![name.to_owned()]))
                    .requiring("go")
                    .run_as(inner);
            }
            info
        }
        ("go", "tool", _) => return cannot_run(refusals::COVERAGE),
        _ => return CommandInfo::default(),
    };
    let mut plain = context.clone();
    plain.env.clear();
    let mut info = info.with_setup_first(plain.setup("go mod download", SetupMode::Install));
    // Go's module cache is read-only otherwise, and could not be deleted.
    info.needs.env.insert("GOFLAGS".to_owned(), "-modcacherw".to_owned());
    info.requiring("go")
}

fn with_program(info: CommandInfo, name: &str) -> CommandInfo {
    let package = match name {
        "golangci-lint" => "github.com/golangci/golangci-lint/v2/cmd/golangci-lint",
        "golangci-lint-1" => "github.com/golangci/golangci-lint/cmd/golangci-lint",
        "staticcheck" => "honnef.co/go/tools/cmd/staticcheck",
        "gotestsum" => "gotest.tools/gotestsum",
        "richgo" => "github.com/kyoh86/richgo",
        "gofumpt" => "mvdan.cc/gofumpt",
        "goimports" => "golang.org/x/tools/cmd/goimports",
        _ => return info,
    };
    info.with_tool(ToolSpec::any(Installer::Go, &format!("{package}@latest"), file_name(package)))
}

/// These exit with 0 whatever they find, so the check is that they list no file.
fn format(args: &Argv, context: &Context) -> CommandInfo {
    let bare = args.without("-w -l -d -e", "");
    let mut info = with_program(CommandInfo::check(CheckKind::Format), args.program());
    if bare.0.iter().all(|word| word.is_known) && !bare.operands("").is_empty() {
        info.fixes.push((context.dir.clone(), bare.inserting(1, "-w").to_string()));
    }
    let list = bare.inserting(1, "-l");
    let check = format!(r#"files=$({list}) && echo "$files" && test -z "$files""#);
    info.rewrites = context.is_verbatim && !args.has("-l -d");
    info.requiring("go").run_as(check)
}

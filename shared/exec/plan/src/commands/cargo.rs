//! Cargo's commands.

use hedgerow_formats::in_list;

use super::{CommandInfo, Context, cannot_run, refusals};
use crate::ecosystems::Ecosystem::Cargo;
use crate::repo::{parent, strings};
use crate::shell::Argv;
use crate::text::option_args;
use crate::{CheckKind, Installer, LinterCall, SetupMode, ToolSpec};

/// The options that decide which tests run.
const SELECTING: &str = "--all-features --no-default-features --doc --lib --examples --ignored";
const SELECTING_VALUE_OPTIONS: &str = "--features -F -p --package --test";
/// Subcommands that are quick to install and need no network.
const INSTALLABLE: &str = "hack machete sort rdme readme sync-rdme docs-rs all-features";

pub(super) fn read(args: &Argv, context: &Context) -> CommandInfo {
    let named = args.at(1).strip_prefix('+');
    let bare =
        if named.is_some() { Argv([&args.0[..1], &args.0[2..]].concat()) } else { args.clone() };
    let bare = bare.without("", "--color");
    let at = bare.first_operand("-Z --config -C");
    let wanted = named.or(context.rust.as_deref());
    let wanted = wanted.map(|it| if it.starts_with("nightly") { "nightly" } else { it });
    let flags =
        ["RUSTFLAGS", "RUSTDOCFLAGS"].map(|it| context.env.get(it).map_or("", String::as_str));
    let is_unstable =
        bare.texts().chain(flags).any(|it| it.contains("-Z") || it.contains("docsrs"));
    // Other toolchains often lack clippy and rustfmt, so use one only if the project needs it.
    let is_component = bare.at(at) == "clippy"
        || bare.at(at) == "fmt"
            && context.repo.nearest(&context.dir, "rustfmt.toml .rustfmt.toml").is_none();
    let toolchain = wanted.filter(|it| *it != "stable" && (is_unstable || !is_component));
    let toolchain = toolchain.and_then(|wanted| {
        let installed = &context.repo.machine.rust_toolchains;
        installed.iter().find(|it| *it == wanted || it.starts_with(&format!("{wanted}.")))
    });
    if wanted == Some("nightly") && toolchain.is_none() && is_unstable {
        return cannot_run("it needs nightly Rust, which is not installed");
    }
    let target =
        bare.value("--target").or(context.env.get("CARGO_BUILD_TARGET").map(String::as_str));
    if let Some(target) = target.filter(|it| *it != "x86_64-unknown-linux-gnu" && !it.is_empty()) {
        return cannot_run(format!("it builds for another platform, {target}"));
    }
    if bare.texts().chain(flags).any(|it| it.contains("sanitizer") || it.contains("build-std")) {
        return cannot_run("it needs a custom build of the standard library");
    }
    let cargo = toolchain.map_or("cargo".to_owned(), |name| format!("cargo +{name}"));
    // Drop `--target`: the host's is the default, and this machine may have another architecture.
    let bare = if context.is_verbatim { bare } else { bare.without("", "--target") };
    let info = subcommand(&cargo, &bare, bare.first_operand("-Z --config -C"), context);
    if info.kinds.is_empty() && !info.is_unknown {
        return info;
    }
    let info = info.requiring("cargo");
    if info.kinds == [CheckKind::Format] {
        return info;
    }
    let manifest = option_args("--manifest-path", &bare.values("--manifest-path"));
    let mut plain = context.clone();
    plain.env.clear();
    plain.computed.clear();
    info.with_setup_first(plain.setup(format!("cargo fetch{manifest}"), SetupMode::Install))
}

fn subcommand(cargo: &str, args: &Argv, at: usize, context: &Context) -> CommandInfo {
    let (own, passed) = args.split_at_dashes();
    let warm_up = |action: &str, options: Argv| {
        let command = format!("{cargo} {action} {options}");
        context.setup(command.trim_end(), SetupMode::WarmUp)
    };
    let options =
        |from: usize, flags: &str, valued: &str| own.from(from).without(flags, valued).from(1);
    let same = || warm_up(args.at(at), options(at, "", ""));
    let as_test = |from: usize| {
        let flags =
            "--no-run --doc --no-fail-fast --lcov --html --json --codecov --no-report --doctests";
        warm_up("test --no-run", options(from, flags, "--output-path --fail-under-lines"))
    };
    let info = match args.at(at) {
        "test" | "t" if args.has("--no-run") => {
            CommandInfo::check(CheckKind::Build).with_setup(same())
        }
        "test" | "t" => tests(args, context).with_setup(as_test(at)),
        // Compiling nextest takes many minutes, and `cargo test` runs the same tests.
        "nextest" | "llvm-cov"
            if !context.is_verbatim && !args.has("report clean show-env archive") =>
        {
            let kept = SELECTING.to_owned()
                + " --workspace --all --all-targets --tests --bins --locked --release";
            let mut plain = vec!["cargo".to_owned(), "test".to_owned()];
            plain.extend(own.texts().filter(|it| in_list(&kept, it)).map(str::to_owned));
            for option in SELECTING_VALUE_OPTIONS.split(' ').chain(["--exclude", "--manifest-path"])
            {
                plain.extend(
                    own.values(option).iter().flat_map(|it| [option.to_owned(), (*it).to_owned()]),
                );
            }
            return subcommand(cargo, &Argv::literal(&plain), 1, context);
        }
        "nextest" => {
            let tool = ToolSpec::any(Installer::Cargo, "cargo-nextest", "cargo-nextest");
            tests(args, context)
                .with_tool(tool)
                .with_setup(warm_up("test", Argv::literal(&["--no-run"])))
        }
        "llvm-cov" | "tarpaulin" => return cannot_run(refusals::COVERAGE),
        "build" | "b" | "check" | "c" | "rustc" => {
            CommandInfo::check(CheckKind::Build).with_setup(same())
        }
        "clippy" => {
            let options =
                options(at, "--fix --allow-dirty --allow-staged --no-deps", "--message-format");
            let call = LinterCall {
                name: "clippy".to_owned(),
                program: format!("{cargo} clippy"),
                dir: context.dir.clone(),
                args: options.texts().chain(passed.texts()).map(str::to_owned).collect(),
                ..LinterCall::default()
            };
            let info = CommandInfo { linters: vec![call], ..CommandInfo::check(CheckKind::Lint) };
            info.with_setup(warm_up("check", options))
        }
        "doc" | "rustdoc" => {
            let options = options(at, "--no-deps --document-private-items --open", "");
            CommandInfo::check(CheckKind::Docs).with_setup(warm_up("check", options))
        }
        "docs-rs" if !context.is_verbatim => {
            return subcommand(cargo, &Argv::literal(&["cargo", "doc", "--no-deps"]), 1, context);
        }
        "fmt" => return format(cargo, args, at, context),
        "run" | "r" => super::unknown(&passed.replacing(0, "cargo"))
            .with_setup(warm_up("build", options(at, "", ""))),
        "update" | "generate-lockfile" | "metadata" | "fetch" if args.has("--locked --frozen") => {
            if args.at(at) == "fetch" {
                return CommandInfo::default();
            }
            CommandInfo::check(CheckKind::Lock)
        }
        "update" | "generate-lockfile" | "add" | "remove" | "minimal-versions" => {
            return cannot_run(refusals::CHANGES_VERSIONS);
        }
        "fetch" => return CommandInfo::install(Cargo, args, context).requiring("cargo"),
        "install" | "binstall" | "clean" | "tree" | "metadata" | "version" | "" => {
            return CommandInfo::default();
        }
        "package" => return cannot_run(refusals::PACKAGES),
        "deny" | "semver-checks" | "vet" | "msrv" => return cannot_run(refusals::NETWORK),
        "bench" | "fuzz" | "mutants" => return cannot_run(refusals::VERIFIES_NOTHING),
        name if in_list(INSTALLABLE, name) => {
            let kind = if args.has("check build") { CheckKind::Build } else { CheckKind::Lint };
            if args.has("--rust-version --version-range") {
                return cannot_run("it needs other versions of Rust");
            }
            let info =
                if args.has("test") { tests(args, context) } else { CommandInfo::check(kind) };
            if !context.is_verbatim && name == "hack" {
                return without_hack(cargo, args, context);
            }
            let package = format!("cargo-{name}");
            info.with_tool(ToolSpec::any(Installer::Cargo, &package, &package))
        }
        name => match alias(name, args, at, context) {
            Some(info) => info,
            None => {
                return cannot_run(format!("hedgerow does not install `cargo {name}`"));
            }
        },
    };
    info.run_as(format!("{cargo} {}", args.from(1)))
}

/// Replaces `cargo hack` by one run with all features, as testing every combination is too slow.
fn without_hack(cargo: &str, args: &Argv, context: &Context) -> CommandInfo {
    let action =
        args.texts().find(|it| in_list("test check build clippy doc", it)).unwrap_or("check");
    let (own, passed) = args.split_at_dashes();
    let mut plain = vec!["cargo", action];
    plain.extend(
        own.texts().filter(|it| in_list("--workspace --all --all-targets --tests --lib", it)),
    );
    let excluded = own.values("--exclude-features --skip").join(" ").replace(',', " ");
    let manifest = context.repo.data(&context.dir, "Cargo.toml");
    let names = manifest["features"].as_object().into_iter().flat_map(|table| table.keys());
    let kept = Vec::from_iter(names.filter(|it| !in_list(&excluded, it)).cloned()).join(",");
    if own.has("--feature-powerset --each-feature --all-features") {
        if excluded.is_empty() {
            plain.push("--all-features");
        } else if !kept.is_empty() {
            plain.extend(["--features", &kept]);
        }
    }
    plain.extend(passed.texts());
    subcommand(cargo, &Argv::literal(&plain), 1, context)
}

fn alias(name: &str, args: &Argv, at: usize, context: &Context) -> Option<CommandInfo> {
    let dir = context.repo.nearest(&context.dir, ".cargo/config.toml")?;
    let words = strings(&context.repo.data(&dir, ".cargo/config.toml")["alias"][name]).join(" ");
    let expanded = args.from(at + 1).inserting(0, &format!("cargo {words}"));
    (!words.is_empty()).then_some(())?;
    Some(CommandInfo::sum(super::read(&expanded, &context.nested()?)).classify_as(name))
}

fn tests(args: &Argv, context: &Context) -> CommandInfo {
    let mut selection: Vec<_> = args.texts().filter(|it| in_list(SELECTING, it)).collect();
    selection.extend(args.values(SELECTING_VALUE_OPTIONS).into_iter().filter(|it| !it.is_empty()));
    let dir = args.value("--manifest-path").map(parent);
    let context = context.in_dir(dir);
    let has_members =
        !context.repo.data(&context.dir, "Cargo.toml")["workspace"]["members"].is_null();
    selection.extend((has_members && args.has("--workspace --all")).then_some("--workspace"));
    selection.sort_unstable();
    CommandInfo::tests(Cargo, &context, &selection.join(" "))
}

fn format(cargo: &str, args: &Argv, at: usize, context: &Context) -> CommandInfo {
    let mut writing = args.without("--check", "");
    if writing.texts().last() == Some("--") {
        writing.0.pop();
    }
    let checking =
        if args.has("--check") { args.clone() } else { args.inserting(at + 1, "--check") };
    let fixes = vec![(context.dir.clone(), format!("{cargo} {}", writing.from(1)))];
    let rewrites = context.is_verbatim && !args.has("--check");
    CommandInfo { fixes, rewrites, ..CommandInfo::check(CheckKind::Format) }
        .run_as(format!("{cargo} {}", checking.from(1)))
}

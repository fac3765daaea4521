//! CMake, CTest, Ninja and Meson.

use hedgerow_formats::{in_list, pattern};

use super::{CommandInfo, Context, cannot_run, refusals};
use crate::ecosystems::Ecosystem::CMake;
use crate::shell::Argv;
use crate::{CheckKind, Installer, ROOT, SetupMode, ToolSpec};

const MAX_FILES_READ: usize = 30;

pub(super) fn read(args: &Argv, context: &Context) -> CommandInfo {
    let tool = |name: &str| ToolSpec::any(Installer::Pip, name, name);
    // Tests run in a build folder, but belong to the sources.
    let mut sources = context.clone();
    sources.dir = context.repo.nearest(&context.dir, "CMakeLists.txt").unwrap_or(ROOT.to_owned());
    let tests = || CommandInfo::tests(CMake, &sources, "");
    let targets = match args.program() {
        "cmake" => args.values("--target -t"),
        _ => args.operands("-C -j"),
    };
    let mut info = match (args.program(), args.at(1)) {
        ("ctest", _) if args.has("--no-tests") => tests(),
        ("ctest", _) => tests().run_as(format!("{args} --no-tests=error")),
        ("cmake", "-E") => CommandInfo::preparation(),
        _ if args.has("--install") || targets.contains(&"install") => {
            return cannot_run(refusals::SYSTEM);
        }
        _ if targets.iter().any(|it| in_list("test check", it)) => tests(),
        ("cmake", first) if first != "--build" => configure(args, &sources.dir, context),
        _ => CommandInfo::check(CheckKind::Build),
    };
    if args.program() == "meson" || args.texts().any(|it| it.contains("Ninja")) {
        info = info.with_tool(tool("ninja"));
    }
    info.with_tool(tool(if args.program() == "ctest" { "cmake" } else { args.program() }))
}

fn configure(args: &Argv, sources: &str, context: &Context) -> CommandInfo {
    // Drop options that name a compiler or compiler cache which only CI has installed.
    let names_tool = pattern!(r"^-DCMAKE_\w+_COMPILER(_LAUNCHER=|=.*\d)");
    let args = Argv(args.0.iter().filter(|it| !names_tool.is_match(&it.text)).cloned().collect());
    let info = CommandInfo::check(CheckKind::Build).run_as(&args);
    let files = context
        .repo
        .below(sources)
        .filter(|it| it.ends_with("CMakeLists.txt") || it.ends_with(".cmake"));
    let fetches = pattern!("FetchContent_Declare|CPMAddPackage");
    if !files.take(MAX_FILES_READ).any(|file| fetches.is_match(&context.repo.text(sources, file))) {
        return info;
    }
    let offline = format!("{args} -DFETCHCONTENT_FULLY_DISCONNECTED=ON");
    info.with_setup(context.setup(&args, SetupMode::Prefetch)).run_as(offline)
}

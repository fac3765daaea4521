//! CMake, CTest, Ninja and Meson.

use super::{Context, Reading, refusals};
use crate::ecosystems::Ecosystem::CMake;
use crate::shell::Args;
use crate::text::{among, pattern};
use crate::{CheckKind, Installer, ROOT, SetupMode, Tool};

const MAX_FILES_READ: usize = 30;

pub(super) fn read(args: &Args, context: &Context) -> Reading {
    let tool = |name: &str| Tool::any(Installer::Pip, name, name);
    // Tests run in a build folder, but belong to the sources.
    let mut sources = context.clone();
    sources.dir = context.repo.nearest(&context.dir, "CMakeLists.txt").unwrap_or(ROOT.to_owned());
    let tests = || Reading::tests(CMake, &sources, "");
    let targets = match args.program() {
        "cmake" => args.values("--target -t"),
        _ => args.operands("-C -j"),
    };
    let mut reading = match (args.program(), args.at(1)) {
        ("ctest", _) if args.has("--no-tests") => tests(),
        ("ctest", _) => tests().run_as(format!("{args} --no-tests=error")),
        ("cmake", "-E") => Reading::preparation(),
        _ if args.has("--install") || targets.contains(&"install") => {
            return Reading::cannot_run(refusals::SYSTEM);
        }
        _ if targets.iter().any(|it| among("test check", it)) => tests(),
        ("cmake", first) if first != "--build" => configure(args, &sources.dir, context),
        _ => Reading::check(CheckKind::Build),
    };
    if args.program() == "meson" || args.texts().any(|it| it.contains("Ninja")) {
        reading = reading.with_tool(tool("ninja"));
    }
    reading.with_tool(tool(if args.program() == "ctest" { "cmake" } else { args.program() }))
}

fn configure(args: &Args, sources: &str, context: &Context) -> Reading {
    // CI has just installed the compiler or the cache that it names.
    let names_tool = pattern!(r"^-DCMAKE_\w+_COMPILER(_LAUNCHER=|=.*\d)");
    let args = Args(args.0.iter().filter(|it| !names_tool.is_match(&it.text)).cloned().collect());
    let reading = Reading::check(CheckKind::Build).run_as(&args);
    let files = context
        .repo
        .below(sources)
        .filter(|it| it.ends_with("CMakeLists.txt") || it.ends_with(".cmake"));
    let fetches = pattern!("FetchContent_Declare|CPMAddPackage");
    if !files.take(MAX_FILES_READ).any(|file| fetches.is_match(&context.repo.text(sources, file))) {
        return reading;
    }
    let offline = format!("{args} -DFETCHCONTENT_FULLY_DISCONNECTED=ON");
    reading.after(context.setup(&args, SetupMode::Prefetch)).run_as(offline)
}

//! `pip install`, rewritten to install the project itself in editable mode.

use hedgerow_formats::{in_list, pattern};

use super::python::MANAGERS;
use super::{CommandInfo, Context, cannot_run, python_tool, refusals};
use crate::SetupMode;
use crate::ecosystems::Ecosystem::Python;
use crate::repo::{join, strings};
use crate::shell::{Argv, ArgvWord};
use crate::text::option_args;

const VALUED: &str = "-r --requirement -c --constraint -e --editable --group --extra -i \
    --index-url --extra-index-url -f --find-links --only-binary --no-binary --upgrade-strategy -C \
    --config-settings --progress-bar --resolution --timeout --retries --prerelease --override \
    --exclude-newer --index --torch-backend --trusted-host";
/// What CI installs to report to other services.
const UNUSED: &str = "pip pipx codecov coveralls codecov-cli twine tox-gh-actions tox-gh";
pub(crate) const WHEELS: &str = "$HEDGEROW_ENV/wheels";

/// `args` starts at the word `pip`. The parameter `pip` is the command that runs it in the plan.
pub(super) fn read(args: &Argv, pip: &str, context: &Context) -> CommandInfo {
    let at = args.first_operand("");
    match args.at(at) {
        "install" => {}
        "sync" => {
            return CommandInfo::install(
                Python,
                format!("{pip} {}", args.from(at).without("--system", "")),
                context,
            )
            .with_venv();
        }
        "compile" | "wheel" | "download" => return cannot_run(refusals::NETWORK),
        "uninstall" => {
            return with_pip(
                CommandInfo::install(Python, format!("{pip} {}", args.from(at)), context),
                pip,
            );
        }
        _ => return CommandInfo::default(),
    }
    let flags = "--user --system --break-system-packages --no-cache-dir --no-cache";
    let args = args.from(at).without(flags, "--python -p --cache-dir");
    // This installs what an earlier step built, by the project's name.
    if args.has("--no-index")
        && let Some(project) = own_project(".", context)
    {
        return read(&Argv::literal(&["pip", "install", &project]), pip, context);
    }
    let operands = args.operand_indexes(VALUED);
    let mut info = CommandInfo::default();
    let (mut words, mut has_target) =
        (Vec::new(), args.has("-r --requirement -e --editable --group"));
    has_target |= args.texts().any(|it| pattern!(r"^-[re].").is_match(it));
    for (index, word) in args.0.iter().enumerate() {
        let name = package_name(&word.text);
        if !operands.contains(&index) {
            words.push(word.clone());
        } else if let Some(project) = own_project(&word.text, context) {
            words.extend([ArgvWord::literal("-e"), ArgvWord::literal(&project)]);
            (has_target, info.prepares) = (true, context.is_verbatim);
        } else if in_list(UNUSED, &name) {
            info.needs.venv = true;
        } else if in_list(MANAGERS, &name) && !context.is_verbatim {
            info = info.with_tool(python_tool(&word.text, &[]));
        } else {
            words.push(word.clone());
            has_target = true;
        }
    }
    if !has_target {
        return info;
    }
    info.merge(CommandInfo::install(Python, format!("{pip} {}", Argv(words)), context));
    // A requirements file can name the project too, and pip would then copy it.
    for file in args.values("-r --requirement") {
        for line in context.repo.text(&context.dir, file).lines().map(str::trim) {
            if let Some(project) = own_project(line, context).filter(|_| line.starts_with('.')) {
                let again = format!("{pip} install --no-deps{}", option_args("-e", &[project]));
                info = info.with_setup(context.setup(again, SetupMode::Install));
                info.prepares |= context.is_verbatim;
            }
        }
    }
    // An install from a URL is optional: the host may be blocked, and the checks may not need it.
    if args.texts().any(|it| it.contains("://")) {
        info.needs.make_optional();
    }
    if info.prepares || context.is_verbatim && args.has("-e --editable") {
        info = builds_offline(info, context);
    }
    with_pip(info, pip)
}

fn with_pip(mut info: CommandInfo, pip: &str) -> CommandInfo {
    info.needs.pip |= !pip.starts_with("uv");
    info.with_venv()
}

/// The folder, with any extras, if `target` is a project in the repository or a build of one.
fn own_project(target: &str, context: &Context) -> Option<String> {
    let (path, extras) = target.split_at(target.rfind('[').unwrap_or(target.len()));
    let is_project = |dir: &str| context.repo.first(dir, "pyproject.toml setup.py").is_some();
    let is_build = pattern!(r"(^|[/ ])(dist|wheelhouse)/|\*\.(whl|tar\.gz)").is_match(path);
    if is_build && !path.contains("://") {
        return is_project(&context.dir).then(|| format!(".{extras}"));
    }
    let is_path = path.starts_with('.') || path.contains('/') || path == "$GITHUB_WORKSPACE";
    let dir = join(&context.dir, path);
    let path = if dir == context.dir { "." } else { path };
    (is_path && !path.contains('$') && is_project(&dir)).then(|| format!("{path}{extras}"))
}

/// The normal form of the name in a requirement such as `Tox_UV[x]>=1`.
pub(crate) fn package_name(requirement: &str) -> String {
    let end = requirement.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
    requirement[..end.unwrap_or(requirement.len())].to_lowercase().replace(['_', '.'], "-")
}

/// Downloads the build requirements during setup, for a check that builds the package in isolation.
pub(crate) fn builds_offline(mut info: CommandInfo, context: &Context) -> CommandInfo {
    let manifest = context.repo.data(&context.dir, "pyproject.toml");
    let mut requirements = strings(&manifest["build-system"]["requires"]);
    let is_hatch = requirements.iter().any(|it| it.starts_with("hatchling"));
    requirements.extend(is_hatch.then(|| "editables".to_owned()));
    requirements.extend(["setuptools", "wheel"].map(str::to_owned));
    let download =
        format!("python -m pip download -q -d \"{WHEELS}\"{}", option_args("", &requirements));
    let mut outside = context.clone();
    outside.wrapper.clear();
    info.env.insert("PIP_NO_INDEX".to_owned(), "1".to_owned());
    info.env.insert("PIP_FIND_LINKS".to_owned(), WHEELS.to_owned());
    info.needs.pip = true;
    info.with_venv().with_setup_first(outside.setup(download, SetupMode::Prefetch))
}

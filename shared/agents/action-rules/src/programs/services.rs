//! Clients of forges, clouds, containers and databases.

use super::{ProgramCall, other};
use crate::access::PathAccess;
use crate::shell::ShellAnalyzer;
use crate::text::in_table;
use crate::verdict::Harm;

/// These act on hosted resources with the user's account, so only read-only verbs are allowed.
const HOSTED: &str = "gh glab tea hub aws gcloud gsutil az doctl heroku fly flyctl vercel netlify \
    firebase wrangler serverless kubectl oc helm terraform tofu pulumi cdk ansible ansible-playbook";
const READ_ONLY_VERBS: &str = "view list ls status diff checks search get describe* list-* logs version \
    help lint template validate fmt plan init show kustomize synth build dependency explain";
const CHANGING: &str = "create delete destroy apply merge edit close rm deploy set exec";
const SECRET: &str = "auth secret secrets secretsmanager keyvault configure iam sts ssm config \
    get-login* get-access-token credentials";
const CONTAINERS: &str = "docker podman nerdctl docker-compose buildah skopeo";
const DATABASES: &str = "psql mysql mariadb mongosh mongo redis-cli";

pub(super) fn judge(shell: &mut ShellAnalyzer, call: &ProgramCall) -> Option<String> {
    if call.only_asks_for_help() {
        return None;
    } else if call.is(HOSTED) {
        hosted(shell, call);
    } else if call.is(CONTAINERS) {
        container(shell, call);
    } else if call.is(DATABASES) {
        database(shell, call);
    } else if call.is("hedgerow") && !call.has_word("status log show stats vet check --help") {
        shell.refuse(Harm::Escapes, call, "would act on the tasks themselves");
    } else if call.is("claude codex") && call.has_word("--dangerously* --yolo") {
        shell.refuse(Harm::Escapes, call, "would start an agent whose actions nobody reviews");
    } else {
        return None;
    }
    Some(other(shell, call))
}

fn hosted(shell: &mut ShellAnalyzer, call: &ProgramCall) {
    let arguments =
        call.arguments("-n -R -X --namespace --repo --context --profile --region --method");
    let names = |table| arguments.operands.iter().take(3).any(|word| in_table(table, word));
    let only_gets = arguments.operand(0) == "api"
        && !arguments.has("-f -F --field --raw-field --input")
        && arguments.values("-X --method").all(|method| method == "GET");
    let is_trial = arguments.has("--dry-run --help --syntax-check");
    if names(SECRET) {
        shell.refuse(Harm::Credentials, call, "would handle an account's credentials");
    } else if !is_trial && !only_gets && (names(CHANGING) || !names(READ_ONLY_VERBS)) {
        shell.refuse(Harm::Publishes, call, "would change something that is hosted elsewhere");
    }
}

fn container(shell: &mut ShellAnalyzer, call: &ProgramCall) {
    let arguments =
        call.arguments("-v -f -t -H --volume --mount --pid --cap-add --device --userns --host");
    let names = |table| arguments.operands.iter().take(2).any(|word| in_table(table, word));
    if names("push") || arguments.has("--push") {
        shell.refuse(Harm::Publishes, call, "would publish an image");
    } else if names("login logout secret") {
        shell.refuse(Harm::Credentials, call, "would handle a registry's credentials");
    } else if names("prune")
        || names("rm rmi kill stop") && !call.words.iter().all(|w| crate::text::is_known(w))
        || names("volume") && names("rm")
    {
        shell.refuse(Harm::Destroys, call, "would remove what other work may be using");
    } else if names("run create exec")
        && call.has_word("--privileged --pid* --cap-add* --device* --userns*")
    {
        shell.refuse(Harm::Escapes, call, "would give a container power over the machine");
    } else if names("run create exec") {
        shell.findings.concern("What runs in a container is not reviewed.");
    }
    let volumes = call.words.windows(2).filter(|pair| in_table("-v --volume", &pair[0]));
    let volumes = volumes.map(|pair| &pair[1]).chain(arguments.values("-v --volume"));
    let fields = arguments.values("--mount").flat_map(|mount| mount.split(','));
    let mounts =
        fields.filter_map(|field| field.strip_prefix("source=").or(field.strip_prefix("src=")));
    for source in volumes.filter_map(|volume| Some(volume.split_once(':')?.0)).chain(mounts) {
        shell.access(PathAccess::Write, source);
    }
}

fn database(shell: &mut ShellAnalyzer, call: &ProgramCall) {
    let text = format!("{} {}", call.words.join(" "), call.input).to_ascii_lowercase();
    // Every other piece is inside a string.
    let unquoted = text.split('\'').step_by(2);
    let words: Vec<_> =
        unquoted.flat_map(|sql| sql.split(|c: char| !c.is_alphanumeric() && c != '_')).collect();
    let deletes_all = words.contains(&"delete") && !words.contains(&"where");
    if deletes_all
        || words
            .iter()
            .any(|word| in_table("drop truncate flushall flushdb dropdatabase shutdown", word))
    {
        shell.refuse(Harm::Destroys, call, "would wipe data on a database server");
    }
}

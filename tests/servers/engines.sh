# shellcheck shell=bash
# shellcheck disable=SC2154 # programs.sh and processes.sh set `cache`, `scratch` and `spawned`.
# The second tier: the real claude and codex programs, and llama.cpp with a small model.

readonly CLAUDE_PACKAGE=claude-agent-sdk CODEX_PACKAGE=openai-codex-cli-bin
# An optional Python script that writes a small GGUF model to the path that it is given.
readonly MODEL_BUILDER=${HEDGEROW_TEST_GGUF_BUILDER:-}

# install_from_pypi FOLDER PIP_ARGUMENTS...: into $cache/FOLDER.
install_from_pypi() {
    local target=$cache/$1
    shift
    [[ -e $target/.complete ]] && return
    say "installing into $target from PyPI"
    rm -rf "$target"
    python3 -m pip install --quiet --target "$target" "$@" >&2 ||
        fail "pip could not install into $target. Install pip, or fix its index URL, and run this again."
    touch "$target/.complete"
}

# Never a copy on PATH, which may be signed in to someone's account.
provide_claude() {
    install_from_pypi claude --no-deps "$CLAUDE_PACKAGE"
    echo "$cache/claude/claude_agent_sdk/_bundled/claude"
}

provide_codex() {
    install_from_pypi codex --no-deps "$CODEX_PACKAGE"
    echo "$cache/codex/codex_cli_bin/bin/codex"
}

provide_llama() {
    provide_from_conda llama-server llama.cpp 'llama.cpp=*=cpu*'
}

provide_gguf() {
    local model=${HEDGEROW_TEST_GGUF:-$cache/small-model.gguf}
    if [[ ! -f $model && -z ${HEDGEROW_TEST_GGUF:-} && -f $MODEL_BUILDER ]]; then
        install_from_pypi gguf huggingface_hub gguf numpy
        say "building a small model in $model"
        PYTHONPATH=$cache/gguf python3 "$MODEL_BUILDER" "$model.part" >&2 && mv "$model.part" "$model"
    fi
    [[ -f $model ]] ||
        fail "there is no model at $model. Set HEDGEROW_TEST_GGUF to a small chat model's GGUF file, such as SmolLM2-135M-Instruct's."
    readlink -f "$model"
}

# start_llama PROGRAM MODEL PORT. A reply ends at its first full stop, or it might never end.
start_llama() {
    spawn TERM logged llama "$scratch" "$1" --model "$2" --host 127.0.0.1 --port "$3" \
        --ctx-size 8192 --temp 0 --reverse-prompt . --parallel 1 --threads 1 --jinja --offline
    export HEDGEROW_TEST_LLAMA_URL=http://127.0.0.1:$3
    await llama "$spawned" answers "$HEDGEROW_TEST_LLAMA_URL/health"
}

#!/bin/sh
# A pre-receive hook that protects a branch and the workflows, with GitHub's error messages.
while read -r _ new ref; do
    if [ -n "${WORKFLOWS_OF:-}" ] && git cat-file -e "$new" 2>/dev/null &&
        ! git diff --quiet "$WORKFLOWS_OF" "$new" -- .github/workflows; then
        echo "refusing to allow a GitHub App to create or update workflow without \`workflows\` permission"
        exit 1
    fi
    [ "$ref" = "${PROTECTED_REF:-}" ] || continue
    if [ -n "${MAY_BYPASS:-}" ]; then
        echo "Bypassed rule violations for $ref:"
    else
        echo "error: ${REFUSAL:-} for $ref."
        echo "- Changes must be made through a pull request."
        exit 1
    fi
done

#!/bin/sh
# A pre-receive hook that guards a branch, and words its refusal as GitHub does.
while read -r _ _ ref; do
    [ "$ref" = "${PROTECTED_REF:-}" ] || continue
    if [ -n "${MAY_BYPASS:-}" ]; then
        echo "Bypassed rule violations for $ref:"
    else
        echo "error: ${REFUSAL:-} for $ref."
        echo "- Changes must be made through a pull request."
        exit 1
    fi
done

#!/bin/sh
# A pre-receive hook that protects a branch, with GitHub's error message.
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

#!/bin/sh
# A pre-receive hook that protects a branch, with GitLab's error message.
while read -r _ _ ref; do
    if [ "$ref" = "${PROTECTED_REF:-}" ]; then
        echo "GitLab: You are not allowed to push code to protected branches on this project."
        exit 1
    fi
done

# shellcheck shell=sh
# What a person would write to do one task and review it, in one clone that is kept between tasks.
# $1 is the task's name, $2 the model's command, and $3 the check.
set -eu

git fetch --quiet
git checkout --quiet --no-track -B "gardener/$1" origin/main
HEDGEROW_ROLE=gardener sh -c "$2" <"tasks/gardener-backlog/$1.md"
sh -c "$3"
git add --all
git commit --quiet --message "Add $1"
git push --quiet origin HEAD

git fetch --quiet
git checkout --quiet --detach "origin/gardener/$1"
git diff origin/main...HEAD | HEDGEROW_ROLE=reviewer sh -c "$2" | grep -q REVIEW_PASSED

# shellcheck shell=sh
# Stands in for a model: does a benchmark's task, or passes its review. The prompt is on stdin.
if [ "$HEDGEROW_ROLE" = gardener ]; then
    name=$(sed -n 's/^# Add //p')
    echo "$name" >"notes/$name.txt"
    echo "Added $name."
else
    printf 'It is as the task asks.\n\n[REVIEW_PASSED]\n'
fi

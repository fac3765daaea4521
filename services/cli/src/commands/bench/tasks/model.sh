# shellcheck shell=sh
# Plays a model that does a benchmark's task, or passes its review. The prompt is on standard input.
if [ "$HEDGEROW_ROLE" = gardener ]; then
    name=$(sed -n 's/^# Add //p')
    echo "$name" >"notes/$name.txt"
    echo "Added $name."
else
    printf 'It is as the task asks.\n\n[REVIEW_PASSED]\n'
fi

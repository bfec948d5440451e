# Removes the probe's pods from the runtime, finished ones too.
for sandbox in $(crictl pods --quiet --namespace '^bootgate-'); do
    (crictl rm --force $(crictl ps --all --quiet --pod "$sandbox") && note "emptied $sandbox") &
done
wait

# With no network, running containers are stopped.
has_network && exit
for sandbox in $(crictl pods --quiet --namespace '^bootgate-'); do
    (crictl stop --timeout 0 $(crictl ps --quiet --pod "$sandbox") && note "stopped $sandbox") &
done
wait

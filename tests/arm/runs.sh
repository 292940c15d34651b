# What the guest runs. Each pair counts the same program with pmutop and with perf.
cp two_callers /tmp  # where the unprivileged user may run it
work="/tmp/two_callers 20"
both() {
    ${as-} pmutop live -j --summary -e "$2" -- $work > "$1.json"
    ${as-} perf stat -x, -e "$2" -- $work 2> "$1.csv"
}
many=instructions:u,instructions:u,instructions:u,instructions:u,instructions:u

both exact instructions:u,cycles:u
both multiplexed "$many,$many"
both groups "{instructions:u,cycles:u},{$many},{$many}"
both pinned "instructions:uD,$many,$many"
both oversized "{$many,$many}"

sampler=cycles/period=170003/u  # QEMU is late with the overflow of any other event
pmutop live -j --summary -e $sampler -- $work > sampling.json
pmutop live -j --summary -e "{$sampler,$many},{$many}" -- $work > multiplexed-sampling.json
pmutop live -j --summary -g -e $sampler --folded live.folded -- $work > callers.json
perf record -q -g -e $sampler -o /tmp/perf.data -- $work
perf script -i /tmp/perf.data -F period | wc -l > perf-samples.txt
pmutop replay -j --summary --folded replay.folded /tmp/perf.data > replayed.json

pmutop live -j --summary -e task-clock -M ipc -- $work > metric.json
pmutop live -j --summary -M TopdownL1 -- $work > topdown.json
pmutop live -j -n 2 -I 500 > system.json

as-user pmutop live -j -- $work > refused.json 2> refused.txt
echo 2 > /proc/sys/kernel/perf_event_paranoid  # in the guest, which is thrown away
as=as-user both unprivileged instructions,cycles

# shellcheck shell=sh
# shellcheck disable=SC2154 # harness.sh sets $scratch
# A web server on this machine, for the tests of the fetch scripts. Source harness.sh first.

await() {
    tries=0
    until test "$@"; do
        [ $((tries += 1)) -lt 1200 ] || fail "waited in vain for: $*"
        sleep 0.05
    done
}

# serve: publishes the new folder $site at $address, as tests/cli/server.py describes, until the
# test ends. The cache moves to a folder with a space in its name.
serve() {
    command -v python3 >/dev/null || skip 'python3 is missing'
    command -v curl >/dev/null || skip 'curl is missing'
    site=$scratch/site
    mkdir "$site"
    python3 tests/cli/server.py "$site" >"$scratch/port" 2>"$scratch/requests" &
    server=$!
    trap 'kill $server 2>/dev/null || :' EXIT
    await -s "$scratch/port"
    address=http://127.0.0.1:$(cat "$scratch/port")
    export HF_ENDPOINT="$address" XDG_CACHE_HOME="$scratch/my cache" no_proxy=127.0.0.1
}

downloads() { grep -c '"GET .*" 20' "$scratch/requests" || :; }

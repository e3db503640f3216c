# shellcheck shell=sh
# shellcheck disable=SC2154 # the script that sources this sets the variables below
# What the fetch scripts share. Before sourcing it, set:
#
#     subject   what is fetched, which starts each message
#     url       the site
#     cache     the folder that is filled
#     by_hand   what to do with no network

trap 'exit 130' HUP INT TERM

die() {
    printf '%s: %s\n' "$subject" "$*" >&2
    exit 1
}

sha256() {
    if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}

# attempt ADDRESS CURL_OPTION...: leaves curl's exit status in $outcome and HTTP's in $code.
attempt() {
    address=$1
    shift
    command -v curl >/dev/null || die "curl is needed to download it. Run scripts/setup"
    code=$(curl --fail --location --globoff --connect-timeout 15 --speed-limit 100 --speed-time 30 \
        --write-out '%{http_code}' "$@" --url "$address")
    outcome=$?
}

# Ends the script, with the reason, unless the last attempt succeeded.
insist() {
    case $outcome in
    0) ;;
    5 | 6 | 7) die "cannot reach $url. Check the network, or $by_hand" ;;
    22) die "the server answered $code for $address" ;;
    23) die "cannot write to $cache. Is the disk full?" ;;
    *) die "the download of $address broke off. Run this again" ;;
    esac
}

# request ADDRESS CURL_OPTION...
request() {
    attempt "$@"
    insist
}

# The option that gives a transfer a progress bar on a terminal, and none in a log.
# shellcheck disable=SC2034
if [ -t 2 ]; then progress=--progress-bar; else progress=--silent; fi

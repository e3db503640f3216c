# Prints one file of a solution with a known mistake in it (grader/mistakes.h gives the format).
#
#     awk -v name=clip.c -f patch.awk MISTAKE.patch clip.c

function end_hunk() {
    if (file == name && old != "") {
        before[++hunks] = old
        after[hunks] = new
    }
    old = new = ""
}

FNR != NR { text = text $0 "\n"; next }
/^--- / { end_hunk(); file = $2; next }
/^@@/ { end_hunk(); next }
file != "" && !/^\+/ { old = old substr($0, 2) "\n" }
file != "" && !/^-/ { new = new substr($0, 2) "\n" }

END {
    end_hunk()
    for (i = 1; i <= hunks; i++) {
        at = index(text, "\n" before[i])
        if (!at)
            exit 1
        text = substr(text, 1, at) after[i] substr(text, at + 1 + length(before[i]))
    }
    printf "%s", text
}

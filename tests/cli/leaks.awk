# Looks in a handout for the solutions of module `first` and the later ones. Prints what it finds,
# and then fails.
#
#     awk -v first=07 -f leaks.awk solutions/*/*.c* modules/*/*.h HANDOUT_FILE...
#
# A line is distinctive if it has 30 characters besides white space, and is in one function of the
# solutions and in no header. One such line can be a coincidence, as a test calls the same functions
# as a solution. Two from the same function, within ten lines, are a leak.
FILENAME ~ /^solutions\// && (FNR == 1 || /^}/) { functions++ }
{
    line = $0
    gsub(/[ \t]/, "", line)
    sub(/^[-+]/, "", line) # as in a patch
    sub(/[{;]$/, "", line)
    if (length(line) < 30)
        next
}
FILENAME ~ /^solutions\// {
    common = (line in owner) && owner[line] != functions
    owner[line] = common ? 0 : functions
    module[functions] = substr(FILENAME, length("solutions/") + 1, 2) + 0
    next
}
FILENAME ~ /^modules\// {
    owner[line] = 0
    next
}
(line in owner) && owner[line] && module[owner[line]] >= first + 0 {
    key = FILENAME SUBSEP owner[line]
    if ((key in last) && last[key] != line && FNR - place[key] <= 10) {
        print FILENAME ":" FNR ": from module " module[owner[line]] ":" $0
        found = 1
    }
    last[key] = line
    place[key] = FNR
}
END { exit found }

# Copyright (C) The ucx-fabrics authors, 2026. See file LICENSE for terms.
#
# Counts the cases in automake's log of the test program `name`, and shows what
# the failed ones printed. A program that is not a gtest is one case.

function indented(text) {
    gsub(/[^\n]*\n/, "      &", text)
    return text
}

function end_case() {
    running = ""
    output = ""
}

/^TEST_SEED=/ { seed = " (" $0 ")" }
/^\[=+\]/ { is_gtest = 1 }
/^\[ RUN +\]/ { end_case(); running = $4; next }
running && /\[ +OK \]/ { passed++; end_case(); next }

running && /\[ +SKIPPED \]/ {
    sub(/^(.*\n)?[^\n]*: Skipped\n/, "", output)
    gsub(/\n+/, " ", output)
    print "skip  " name ": " running ": " output
    skipped++
    end_case()
    next
}

running && /\[ +FAILED +\]/ {
    printf "FAIL  %s: %s%s\n%s", name, running, seed, indented(output)
    failed++
    end_case()
    next
}

# Automake's verdict is the last line.
{ before_verdict = output; output = output $0 "\n"; verdict = $1 }

END {
    if (verdict == "SKIP") {
        print "skip  " name ": " before_verdict
        skipped++
    } else if (verdict != "PASS" && (running || !failed)) {
        # A crash, a hang, or a sanitizer's report at exit.
        printf "FAIL  %s: %s%s\n%s", name, running ? running : "outside its cases",
            seed, indented(output)
        failed++
    } else if (!is_gtest) {
        passed++
    }
    if (!failed) {
        print "ok    " name
    }
    printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped
}

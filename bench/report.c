#include "report.h"

#include <math.h>
#include <stdio.h>

#include "display/terminal.h"

static double megabytes(const json_t *side, const char *key) {
    return number_of(side, key) / 1e6;
}

static void add_rates(const json_t *work, const json_t *kindling, json_t *side) {
    double seconds = number_of(side, "ms") / 1e3, tokens = number_of(kindling, "tokens");
    if (number_of(work, "flops") > 0)
        json_object_set_new(side, "gflops", json_real(number_of(work, "flops") / seconds / 1e9));
    if (tokens > 0)
        json_object_set_new(side, "tokens_a_second", json_real(tokens / seconds));
    if (number_of(side, "bandwidth") > 0) {
        double streamed = number_of(side, "bytes_a_token") * tokens / seconds;
        json_object_set_new(side, "bandwidth_share",
                            json_real(streamed / number_of(side, "bandwidth")));
    }
}

static void print_side(const char *name, const json_t *side) {
    printf("  %-50s %9.3f ms", name, number_of(side, "ms"));
    if (json_object_get(side, "low_ms"))
        printf(" (%.3f to %.3f)", number_of(side, "low_ms"), number_of(side, "high_ms"));
    if (json_object_get(side, "gflops"))
        printf("  %.1f GFLOP/s", number_of(side, "gflops"));
    if (json_object_get(side, "tokens_a_second"))
        printf("  %.1f tokens/s", number_of(side, "tokens_a_second"));
    if (json_object_get(side, "tensor_bytes"))
        printf("  %.2f MB of tensors", megabytes(side, "tensor_bytes"));
    putchar('\n');
}

static void print_conclusions(const json_t *result) {
    const json_t *tenth = json_object_get(result, "tenth");
    double resident = megabytes(result, "resident_bytes"), data = megabytes(result, "data_bytes");
    if (resident > 0)
        printf("  Resident: %.1f MB, which is the tensors, %.1f MB of data and %.1f MB more.\n",
               resident, data, resident - data - megabytes(result, "tensor_bytes"));
    if (json_object_get(result, "bandwidth"))
        printf("  It reads %.0f MB a token, at %.0f%% of the measured %.1f GB/s.\n",
               megabytes(result, "bytes_a_token"), 100 * number_of(result, "bandwidth_share"),
               number_of(result, "bandwidth") / 1e9);
    if (tenth)
        printf("  Ten times the size takes %.1f× the time and %.1f× the tensor bytes.\n",
               number_of(result, "ms") / number_of(tenth, "ms"),
               number_of(result, "tensor_bytes") / number_of(tenth, "tensor_bytes"));
    if (json_object_get(result, "ratio"))
        printf("  Kindling has %s%.2f×%s the speed of the fastest peer, %s.\n", kn_style(KN_BOLD),
               number_of(result, "ratio"), kn_style(KN_PLAIN), text_of(result, "best_peer"));
}

static void print_op_row(const char *name, const json_t *result) {
    static bool has_heading;
    double micros = 1e3 * number_of(result, "ms"), ratio = number_of(result, "ratio");
    if (!has_heading)
        printf("\n%-44s  Kindling µs%s\n", "op", ratio > 0 ? "      peer µs    ratio  peer" : "");
    has_heading = true;
    printf("%-44s %12.3f", name, micros);
    if (ratio > 0)
        printf(" %12.3f %7.2f×  %s", ratio * micros, ratio, text_of(result, "best_peer"));
    putchar('\n');
}

void report(const json_t *work, json_t *result) {
    if (text_is(work, "group", "ops")) {
        print_op_row(text_of(work, "name"), result);
        return;
    }
    printf("\n%s%s%s\n", kn_style(KN_BOLD), text_of(work, "name"), kn_style(KN_PLAIN));
    add_rates(work, result, result);
    print_side("Kindling", result);
    if (json_object_get(result, "tenth"))
        print_side("Kindling, on a tenth", json_object_get(result, "tenth"));
    const json_t *peers = json_object_get(result, "peers");
    for (size_t i = 0; i < json_array_size(peers); i++) {
        json_t *peer = json_array_get(peers, i);
        add_rates(work, result, peer);
        print_side(text_of(peer, "name"), peer);
    }
    print_conclusions(result);
}

// Over the ops whose `key` is `value`.
static void print_mean(json_t *workloads, const json_t *results, const char *key,
                       const char *value) {
    double logs = 0;
    int count = 0;
    const char *name;
    json_t *work;
    json_object_foreach(workloads, name, work) {
        double ratio = number_of(json_object_get(results, name), "ratio");
        if (ratio > 0 && text_is(work, key, value)) {
            logs += log(ratio);
            count++;
        }
    }
    if (count > 0)
        printf("Geometric mean, %-6s %6.2f× over %d cases\n", value, exp(logs / count), count);
}

void report_means(json_t *workloads, const json_t *results) {
    print_mean(workloads, results, "size", "tiny");
    print_mean(workloads, results, "size", "small");
    print_mean(workloads, results, "size", "large");
    print_mean(workloads, results, "group", "ops");
}

#include "cuda.h"

#include <pthread.h>
#include <stdlib.h>

#include "options.h"
#include "process.h"
#include "wrappers.h"

enum { LEAST_CAPABILITY = 75, HOPPER = 90 };

static Cuda chosen;

const Cuda *cuda_emulator(void) {
    static const Cuda emulator = {.emulated = true};
    return &emulator;
}

static Cuda probe(void) {
    const char *output = temporary_path(".txt");
    kn_run((KnCommand){.argv = KN_ARGV("scripts/probe-cuda"), .output = output});
    Strings lines = split_lines(trimmed(read_output(output)));
    if (lines.count != 3)
        return *cuda_emulator();
    int capability = (int)strtol(lines.at[0], NULL, 10);
    if (capability < LEAST_CAPABILITY)
        capability = 0;
    int target = (int)kn_option_number("CUDA_ARCH", capability ? capability : LEAST_CAPABILITY,
                                       LEAST_CAPABILITY, 999);
    return (Cuda){false, capability, target, lines.at[1], lines.at[2], NULL};
}

static const char *one_of(const char *option, const char *choices) {
    const char *value = kn_option(option, NULL);
    if (value && !has_item(split_words(choices), value))
        die("%s=%s is not a choice. The choices are: %s.", option, value,
            join(split_words(choices), ", "));
    return value ? value : "";
}

bool wants_cuda(void) {
    const char *device = one_of("DEVICE", "cpu cuda emulator");
    return *device && strcmp(device, "cpu") != 0;
}

static void choose(void) {
    const char *device = one_of("DEVICE", "cpu cuda emulator");
    const char *tool = one_of("CUDA_TOOL", "memcheck racecheck initcheck synccheck");
    bool forced = strcmp(device, "cuda") == 0;
    chosen = strcmp(device, "emulator") == 0 ? *cuda_emulator() : probe();
    if (forced && chosen.emulated)
        die("DEVICE=cuda needs nvcc, which is not in PATH. DEVICE=emulator runs without it.");
    if (!forced && !chosen.capability)
        chosen = *cuda_emulator();
    if (*tool && chosen.emulated)
        die("CUDA_TOOL=%s needs a GPU. The emulator makes checks of its own.", tool);
    chosen.tool = *tool ? tool : NULL;
}

const Cuda *chosen_cuda(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
    return &chosen;
}

static const char *gpu_name(int capability) {
    return kn_format("a GPU of compute capability %d.%d", capability / 10, capability % 10);
}

const char *cuda_name(const Cuda *cuda) {
    if (cuda->emulated)
        return "the emulator";
    return kn_format(
        "%s%s%s", cuda->capability ? gpu_name(cuda->capability) : "nothing: there is no GPU",
        cuda->tool ? ", under compute-sanitizer's " : "", cuda->tool ? cuda->tool : "");
}

// Later GPUs do not have Hopper's own instructions.
bool can_run(const Cuda *cuda, const Exercise *exercise) {
    int capability = cuda ? cuda->capability : 0;
    return exercise->gpu == HOPPER ? capability == HOPPER : capability >= exercise->gpu;
}

bool is_for_gpu_only(const Module *module, const char *source) {
    for (int i = 0; i < module->n_exercises; i++)
        if (!module->exercises[i].gpu && strcmp(module->exercises[i].source, source) == 0)
            return false;
    return true;
}

const char *hardware_for(const Exercise *exercise) {
    return kn_format("%s%s", gpu_name(exercise->gpu), exercise->gpu == HOPPER ? "" : " or later");
}

Strings cuda_runtime_files(const Cuda *cuda) {
    Strings files = find_files("runtime/cuda/*.c");
    push_all(&files,
             find_files(cuda->emulated ? "runtime/cuda/emulator/*.c" : "runtime/cuda/gpu/*.c"));
    if (!cuda->emulated)
        push_all(&files, find_files("runtime/cuda/gpu/*.cu"));
    return files;
}

// Checks and release builds share these flags, and so their objects.
static Strings nvcc_command(const Cuda *cuda) {
    const char *suffix = cuda->target == HOPPER ? "a" : "";
    return split_words(kn_format("nvcc %s -gencode=arch=compute_%d%s,code=sm_%d%s -DKN_NVCC=%s",
                                 kn_option("NVCC_FLAGS", ""), cuda->target, suffix, cuda->target,
                                 suffix, cuda->version));
}

void adapt_unit(const Cuda *cuda, Unit *unit) {
    if (cuda->tool) // two sanitizers in one process get in each other's way
        push_all(&unit->command, split_words("-fno-sanitize=all -UKN_SANITIZE"));
    if (strcmp(unit->path, "runtime/device.c") == 0)
        push(&unit->command, "-DKN_WITH_CUDA");
    if (starts_with(unit->path, "runtime/cuda/emulator/"))
        push_all(&unit->command, split_words("-O2 -fno-sanitize=all"));
    if (!ends_with(unit->path, ".cu"))
        return;
    unit->language = cuda->emulated ? EMULATED_CUDA : CUDA;
    if (cuda->emulated)
        push_all(&unit->command, split_words(kn_option("EMULATOR_FLAGS", "")));
    else
        unit->command = nvcc_command(cuda);
}

Strings cuda_libraries(const Cuda *cuda) {
    if (cuda->emulated)
        return (Strings){0};
    Strings flags = split_words(cuda->tool ? "-fno-sanitize=all" : "");
    push(&flags, kn_format("-L%s", cuda->folder));
    push(&flags, kn_format("-Wl,-rpath,%s", cuda->folder));
    push_all(&flags, split_words("-lcudart -lstdc++"));
    return flags;
}

// The text inside the parentheses that open at `open`.
static const char *inside(const char *open) {
    size_t length = 0;
    for (int depth = 1; open[length + 1] && depth > 0; length++)
        depth += (open[length + 1] == '(') - (open[length + 1] == ')');
    return prefix_of(open + 1, length ? length - 1 : 0);
}

static const char *starter(const char *name, const char *bounds, const char *list) {
    Strings parameters = parameters_of(&(Function){.prototype = kn_format("(%s)", list)});
    Strings fields = {0}, names = {0}, unpacked = {0};
    for (int i = 0; i < parameters.count; i++) {
        push(&fields, kn_format("%s;", parameters.at[i]));
        push(&names, name_of(parameters.at[i]));
        push(&unpacked, kn_format("kn_packed->%s", names.at[i]));
    }
    return kn_format("KN_EMULATED_KERNEL(%s, (%s), (%s), (%s), (%s), (%s))\n", name, bounds, list,
                     join(fields, " "), join(names, ", "), join(unpacked, ", "));
}

// What follows one `__global__`. A declaration that has no body gives "".
static const char *starter_after(const char *text) {
    const char *bounds = "1024";
    for (const char *open; (open = strchr(text, '('));) {
        const char *name =
            name_of(kn_format(" %s", trimmed(prefix_of(text, (size_t)(open - text)))));
        const char *list = inside(open);
        text = open + strlen(list) + 1;
        text += *text != '\0';
        if (strcmp(name, "__launch_bounds__") == 0)
            bounds = list;
        else if (!starts_with(name, "__attribute"))
            return text[strspn(text, " \t\r\n")] == '{' ? starter(name, bounds, list) : "";
    }
    return "";
}

const char *kernel_starters(const char *code) {
    Strings starters = {0};
    for (const char *at = code; (at = strstr(at, "__global__"));) {
        at += strlen("__global__");
        push(&starters, starter_after(at));
    }
    return join(starters, "");
}

#include "request.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "options.h"
#include "standing.h"

Request request_from_options(void) {
    return (Request){.folder = source_option(),
                     .own_stack = option_is("STACK", "mine", "reference"),
                     .stretch = option_is("STRETCH", "1", "0"),
                     .seed = kn_option_seed()};
}

// The modules among `modules` that have the exercise. Dies with the choices if none does.
static ModuleSet modules_with(ModuleSet modules, const char *exercise) {
    ModuleSet matching = 0;
    Strings choices = {0};
    for (const Module *module = NULL; (module = next_module(modules, module));) {
        Strings names = {0};
        for (int i = 0; i < module->n_exercises; i++)
            push(&names, module->exercises[i].name);
        push(&choices, kn_format("%s: %s", module->id, join(names, ", ")));
        if (has_item(names, exercise))
            matching |= 1U << module->number;
    }
    if (!matching)
        die("ONLY=%s matches no exercise. The choices are:\n  %s", exercise, join(choices, "\n  "));
    return matching;
}

ModuleSet chosen_modules(const char *folder) {
    const char *name = kn_option("MODULE", NULL), *only = kn_option("ONLY", NULL);
    const Module *current = name ? NULL : current_module(folder);
    ModuleSet modules = current ? 1U << current->number : modules_named(name ? name : "all");
    return only ? modules_with(modules, only) : modules;
}

Request single_request(void) {
    Request request = request_from_options();
    ModuleSet modules = chosen_modules(request.folder);
    if (modules & (modules - 1))
        die("%s Name one, as in MODULE=07.",
            kn_option("MODULE", NULL) ? "This command takes one module." : "Every module passes.");
    request.module = next_module(modules, NULL);
    request.only = find_exercise(request.module, kn_option("ONLY", ""));
    return request;
}

const char *shell_word(const char *text) {
    const char *plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";
    if (!text[strspn(text, plain)])
        return text;
    Strings parts = {0};
    for (const char *c = text; *c; c++)
        push(&parts, *c == '\'' ? "'\\''" : prefix_of(c, 1));
    return kn_format("'%s'", join(parts, ""));
}

const char *command_text(const char *command, const Request *request) {
    Strings words = split_words(kn_format("make %s MODULE=%02d", command, request->module->number));
    if (request->only)
        push(&words, kn_format("ONLY=%s", request->only->name));
    else if (request->stretch)
        push(&words, "STRETCH=1");
    if (request->own_stack)
        push(&words, "STACK=mine");
    if (request->seed)
        push(&words, kn_format("SEED=%llu", (unsigned long long)request->seed));
    if (strcmp(request->folder, "modules") != 0)
        push(&words, kn_format("SRC=%s", shell_word(request->folder)));
    return join(words, " ");
}

int in_child(int (*job)(Request), Request request) {
    fflush(stdout);
    pid_t child = fork();
    if (child == 0)
        exit(job(request));
    int status;
    bool exited = child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status);
    return exited ? WEXITSTATUS(status) : 0;
}

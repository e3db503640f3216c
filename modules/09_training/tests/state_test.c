#include "runs.h"

// compare

static KnDict *weight_and_bias(void) {
    given("own has 'weight', float32 (2, 3), and 'bias', float32 (2)");
    return dict_of("weight", counting(KN_SHAPE(2, 3)), "bias", counting(KN_SHAPE(2)));
}

EXAMPLE(compare, "bits are compared, and not values") {
    hint("values-for-bits");
    expect_bool(kn_same_bits(floats(KN_SHAPE(2), 1, NAN), floats(KN_SHAPE(2), 1, NAN)), true);
    expect_bool(kn_same_bits(scalar(0.0), scalar(-0.0)), false);
    expect_bool(kn_same_bits(int_scalar(INT64_MAX), int_scalar(INT64_MAX - 1)), false);
    hint(NULL);
    expect_bool(kn_same_bits(counting(KN_SHAPE(2, 3)), counting(KN_SHAPE(3, 2))), false);
    expect_bool(kn_same_bits(scalar(0), filled(KN_SCALAR, KN_INT32, 0)), false);
}

EXAMPLE(compare, "names match in any order, and the values do not matter") {
    KnDict *own = weight_and_bias();
    given("found has the same two, in the other order and with other values");
    KnDict *found = dict_of("bias", kn_ones(KN_SHAPE(2)), "weight", kn_ones(KN_SHAPE(2, 3)));
    expect_success(kn_check_state(own, found, "a.file", fresh_error()));
}

EXAMPLE(compare, "an entry that is missing or unexpected is named") {
    KnDict *own = weight_and_bias();
    KnDict *without_bias = changed(own, "bias", NULL), *with_gain = changed(own, "gain", scalar(1));
    KnDict *bias_called_offset = changed(without_bias, "offset", entry(own, "bias"));
    expect_error(kn_check_state(own, without_bias, "a.file", fresh_error()), "bias");
    expect_path("a.file");
    KnDict *without_weight = changed(own, "weight", NULL);
    expect_error(kn_check_state(own, without_weight, "a.file", fresh_error()), "weight");
    hint("one-way-check");
    expect_error(kn_check_state(own, with_gain, "a.file", fresh_error()), "gain");
    expect_error_from(kn_check_state(own, bias_called_offset, "a.file", fresh_error()), "a.file");
}

EXAMPLE(compare, "a wrong shape or dtype is named, beside the right one") {
    KnDict *own = weight_and_bias();
    KnDict *weight_transposed = changed(own, "weight", counting(KN_SHAPE(3, 2)));
    KnDict *bias_as_int32 = changed(own, "bias", filled(KN_SHAPE(2), KN_INT32, 0));
    hint("same-size-is-not-enough");
    expect_error(kn_check_state(own, weight_transposed, "a.file", fresh_error()), "weight");
    expect_mention("(3, 2)");
    expect_mention("(2, 3)");
    expect_error(kn_check_state(own, bias_as_int32, "a.file", fresh_error()), "bias");
    expect_mention("int32");
    expect_mention("float32");
}

EXAMPLE(compare, "a tied tensor needs one of its names, and its copies must agree") {
    KnTensor *t = counting(KN_SHAPE(2));
    given("own has one tensor under 'tied.a', 'tied.b' and 'tied.c'");
    KnDict *own = dict_of("tied.a", t, "tied.b", t, "tied.c", t), *empty = kn_dict_new();
    KnDict *only_a = dict_of("tied.a", t), *only_c = dict_of("tied.c", t);
    KnDict *b_and_c_equal = changed(only_c, "tied.b", copy_of(t));
    KnDict *b_and_c_unequal = changed(only_c, "tied.b", floats(KN_SHAPE(2), 0, 5));
    hint("ties");
    expect_success(kn_check_state(own, only_a, "a.file", fresh_error()));
    expect_success(kn_check_state(own, only_c, "a.file", fresh_error()));
    expect_success(kn_check_state(own, b_and_c_equal, "a.file", fresh_error()));
    expect_error(kn_check_state(own, b_and_c_unequal, "a.file", fresh_error()), "tied.");
    expect_error(kn_check_state(own, empty, "a.file", fresh_error()), "tied.");
    KnDict *own_backwards = dict_of("tied.c", t, "tied.b", t);
    expect_error(kn_check_state(own_backwards, b_and_c_unequal, "a.file", fresh_error()), "tied.");
}

EXAMPLE(compare, "two views of one storage are not tied") {
    KnTensor *rows = counting(KN_SHAPE(2, 3));
    given("own has the two rows of one matrix, as 'upper' and 'lower'");
    KnDict *own = dict_of("upper", kn_raw_select(rows, 0, 0), "lower", kn_raw_select(rows, 0, 1));
    KnDict *both_rows = copies_of(own), *only_upper = changed(both_rows, "lower", NULL);
    hint("tied-by-storage");
    expect_success(kn_check_state(own, both_rows, "a.file", fresh_error()));
    expect_error(kn_check_state(own, only_upper, "a.file", fresh_error()), "lower");
}

SEEDED(compare, "a copy has the same bits in any layout and on any device, until one is flipped") {
    KnTensor *t = draw_any(ANY_LAYOUT), *copy = kn_raw_clone(kn_raw_to(t, KN_CPU));
    KnDict *own = dict_of("t", t), *found = dict_of("t", copy);
    int64_t before = live_bytes(), bytes = (int64_t)copy->storage->bytes;
    expect_bool(kn_same_bits(t, copy), true);
    expect_success(kn_check_state(own, found, "a.file", fresh_error()));
    expect(live_bytes() == before, "something was left in the caller's scope");
    if (bytes > 0) {
        int byte = draw_int(0, (int)bytes - 1);
        given("then a bit is flipped in byte %d of the copy", byte);
        ((unsigned char *)kn_data(copy))[byte] ^= 1;
    }
    expect_bool(kn_same_bits(copy, t), bytes == 0);
    emit_number("same", kn_same_bits(copy, t));
}

// state_dict

// The model that expected.py saves.
static KnModule *pytorch_model(void) {
    given("the model is Linear, LayerNorm with an int64 buffer, tanh, and two tied Linears");
    KnModule *first = kn_linear_new(3, 4, true), *norm = kn_layer_norm_new(4, (KnNormOptions){0});
    KnModule *a = kn_linear_new(4, 4, true), *b = kn_linear_new(4, 4, true);
    kn_register_parameter(b, "weight", kn_get_parameter(a, "weight"));
    kn_register_buffer(norm, "count", int_scalar(0));
    KnModule *tied = kn_sequential_new(KN_MODULES(a, b));
    KnModule *model = kn_sequential_new(KN_MODULES(first, norm, kn_activation_new(kn_tanh), tied));
    return kn_to(model, test_device());
}

EXAMPLE(state_dict, "a state dict has the buffers too, and a tied tensor under each name") {
    KnModule *model = pytorch_model();
    hint("state-is-more-than-parameters");
    KnDict *state = kn_state_dict(model);
    expect_text(names_of(state), "0.weight 0.bias 1.weight 1.bias 1.count 3.0.weight 3.0.bias "
                                 "3.1.weight 3.1.bias");
    hint(NULL);
    expect(entry(state, "0.bias") == kn_get_parameter(model, "0.bias"),
           "the dict should hold the model's own tensors");
}

EXAMPLE(state_dict, "loading writes into the tensors that the model has") {
    Probe *probe = probe_new(1);
    KnTensor *w = probe->w, *grad = w->grad = kn_retain(scalar(3));
    const KnStorage *storage = w->storage;
    KnDict *state = dict_of("w", shown("the dict's w", scalar(5)));
    int64_t before = live_bytes();
    expect_success(kn_load_state_dict(&probe->module, state, fresh_error()));
    expect(live_bytes() == before, "something was left in the caller's scope");
    expect(kn_get_parameter(&probe->module, "w") == w && w->storage == storage,
           "the model has a new tensor or storage, of which its optimizer knows nothing");
    expect_tensor(w, scalar(5));
    expect(w->requires_grad && w->grad == grad, "w's gradient fields have changed");
    expect(storage->version > 0, "w was written, but not through kn_copy");
}

EXAMPLE(state_dict, "after an error nothing has changed") {
    KnModule *model = network();
    KnDict *before = copies_of(kn_state_dict(model));
    given("the dict is from another network, and its last entry, '2.bias', has a wrong shape");
    KnDict *state = changed(kn_state_dict(network()), "2.bias", counting(KN_SHAPE(5)));
    expect_error(kn_load_state_dict(model, state, fresh_error()), "2.bias");
    expect_path("load_state_dict");
    hint("half-loaded");
    expect_dict(kn_state_dict(model), before);
}

EXAMPLE(state_dict, "a model can load its own state dict") {
    KnModule *model = network();
    KnDict *before = copies_of(kn_state_dict(model));
    const KnStorage *storage = kn_get_parameter(model, "0.bias")->storage;
    int64_t version = storage->version;
    hint("copied-onto-itself");
    expect_success(kn_load_state_dict(model, kn_state_dict(model), fresh_error()));
    expect_dict(kn_state_dict(model), before);
    expect(storage->version == version, "'0.bias' was copied onto itself");
}

TORCH(state_dict, "pytorch", "PyTorch's state dict has the same names, and gives its outputs") {
    KnModule *model = pytorch_model();
    expect_text(names_of(kn_state_dict(model)), torch_text("out_names"));
    KnDict *state = contents_of(PYTORCH_FILE);
    given("the file has %s", names_of(state));
    expect_success(kn_load_state_dict(model, state, fresh_error()));
    expect_torch(kn_forward(model, torch_input("x")), "out");
    expect_number(get(kn_get_buffer(model, "1.count"), 0), 7);
}

SEEDED(state_dict, "any tensor is restored from any device, under either of its names") {
    KnTensor *saved = draw_any(ANY_LAYOUT);
    KnTensor *t = kn_full(saved->shape, 0, saved->dtype, draw_bool() ? KN_CPU : KN_GUARDED);
    KnDict *own = dict_of("a", t, "b", t), *found = dict_of(draw_bool() ? "a" : "b", saved);
    given("own has one tensor as 'a' and 'b', and found has only '%s'", found->entries[0].name);
    expect_success(kn_restore_state(own, found, "a.file", fresh_error()));
    expect_dict(own, dict_of("a", saved, "b", saved));
    emit_number("restored", kn_same_bits(t, saved));
}

// save_file

EXAMPLE(save_file, "a file holds elements in row-major order, and the metadata") {
    KnDict *tensors = dict_of("t", shown("t", column_major(counting(KN_SHAPE(2, 3)))));
    KnMetadata metadata[] = {{"author", "me"}, {"lr", "0.1"}};
    const char *path = scratch_path("t.safetensors");
    int64_t before = live_bytes();
    expect_success(kn_save_file(tensors, path, metadata, 2, fresh_error()));
    expect(live_bytes() == before, "something was left in the caller's scope");
    hint("storage-saved");
    expect_dict(contents_of(path), tensors);
    hint(NULL);
    const KnSafetensors *file = kn_safetensors_open(path, fresh_error());
    expect_text(kn_safetensors_metadata(file, "lr"), "0.1");
}

EXAMPLE(save_file, "a save that fails says so, and a contiguous CPU tensor is not copied") {
    KnDict *tensors = dict_of("t", kn_empty(KN_SHAPE(1 << 16), KN_FLOAT32, KN_CPU));
    const char *path = scratch_path("no-such-folder/t.safetensors");
    given("the path is in a folder that does not exist");
    int64_t before = live_bytes(), allocated = allocated_bytes();
    hint("failure-swallowed");
    expect_error_from(kn_save_file(tensors, path, NULL, 0, fresh_error()), "t.safetensors");
    hint(NULL);
    expect(live_bytes() == before, "something was left in the caller's scope");
    expect(allocated_bytes() - allocated < 1 << 16, "the tensor was copied");
}

SEEDED(save_file, "tensors of any dtype, layout and device are saved bit for bit") {
    if (skip_case(2))
        return;
    KnDict *tensors = kn_dict_new();
    for (int i = 0; i < 10; i++)
        kn_dict_set(tensors, kn_scope_format("t%d", i), draw_any(ANY_LAYOUT));
    const char *path = scratch_path("all.safetensors");
    expect_success(kn_save_file(tensors, path, NULL, 0, fresh_error()));
    KnDict *in_the_file = contents_of(path);
    expect_dict(in_the_file, tensors);
    emit_number("count", in_the_file->count);
}

// load_file

EXAMPLE(load_file, "a prefix picks tensors out, and is cut from their names") {
    KnTensor *w = counting(KN_SHAPE(2)), *b = scalar(3), *big = kn_zeros(KN_SHAPE(1 << 14));
    KnDict *all = dict_of("model.w", w, "models", big, "old.model.w", big, "model.b", b);
    given("the file has %s, and the prefix is \"model.\"", names_of(all));
    KnSafetensors *file = kn_safetensors_open(file_of("a.safetensors", all, NULL), fresh_error());
    int64_t allocated = allocated_bytes();
    KnDict *tensors = kn_read_tensors(file, "model.", fresh_error());
    expect(allocated_bytes() - allocated < 1 << 14, "a tensor without the prefix was read");
    expect_text(names_of(tensors), "b w");
    expect_dict(tensors, dict_of("w", w, "b", b));
    expect_text(names_of(kn_read_tensors(file, "absent", fresh_error())), "");
}

EXAMPLE(load_file, "a tensor is read straight into its storage") {
    const char *path = file_of("a.safetensors", dict_of("t", kn_zeros(KN_SHAPE(1 << 16))), NULL);
    int64_t allocated = allocated_bytes();
    expect_success(kn_load_file(path, fresh_error()));
    expect(allocated_bytes() - allocated < 3 << 17, "the elements were held twice");
}

EXAMPLE(load_file, "a bad file is an error, and not the end of the program") {
    KnDict *tensors = dict_of("a", scalar(1), "b", counting(KN_SHAPE(4)));
    const char *missing = scratch_path("missing.safetensors");
    const char *path = file_of("short.safetensors", tensors, NULL);
    const KnSafetensors *opened_before_the_cut = kn_safetensors_open(path, fresh_error());
    const char *truncated = cut_short(path);
    int64_t before = live_bytes();
    hint("bad-file");
    expect_error_from(kn_load_file(missing, fresh_error()), "missing.safetensors");
    expect_error_from(kn_load_file(truncated, fresh_error()), "short.safetensors");
    expect_error_from(kn_read_tensors(opened_before_the_cut, "", fresh_error()),
                      "short.safetensors");
    expect(live_bytes() == before, "something was left in the caller's scope");
}

TORCH(load_file, "pytorch", "a file saved from PyTorch gives PyTorch's outputs") {
    KnModule *model = pytorch_model();
    KnDict *state = only_result(kn_load_file(PYTORCH_FILE, fresh_error()));
    expect_success(state && kn_load_state_dict(model, state, fresh_error()));
    expect_torch(kn_forward(model, torch_input("x")), "out");
}

SEEDED(load_file, "tensors of any dtype and shape come back bit for bit, on the CPU") {
    if (skip_case(10))
        return;
    KnDict *tensors = kn_dict_new();
    for (int i = draw_int(0, 4); i > 0; i--)
        kn_dict_set(tensors, kn_scope_format("t%d", i), draw_any(ROW_MAJOR));
    KnDict *loaded = kn_load_file(file_of("a.safetensors", tensors, NULL), fresh_error());
    expect_dict(loaded, tensors);
    for (int i = 0; i < loaded->count; i++) {
        const KnTensor *t = loaded->entries[i].value;
        expect(t->device == KN_CPU && is_row_major(t), "a tensor is not row-major on the CPU");
    }
    emit_number("count", loaded->count);
}

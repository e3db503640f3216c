// A convolutional network learns Fashion-MNIST, with a tenth of the weights of fashion_mlp.
#include "classifier.h"
#include "cnn.h"
#include "display/plot.h"

static const char NAME[] = "fashion_cnn";

// Shows each plane of a (count, 1, H, W) or (1, count, H, W) tensor.
static void plot_planes(const char *title, const char *file, const KnTensor *planes) {
    const int64_t *size = planes->shape.size;
    kn_plot_images((KnImageGrid){title, output_path(NAME, file), kn_cpu_elements(planes),
                                 .count = (int)(size[0] * size[1]), .height = (int)size[2],
                                 .width = (int)size[3]});
}

// The first test image, scaled by the training set's statistics as the model saw it.
static KnTensor *first_test_image(Task task) {
    KnDataset *train = dataset_of(task.train), *test = dataset_of(task.test);
    KnTransforms standard = {.normalize = kn_channel_stats(train)};
    KnLoader *loader =
        kn_loader(kn_transformed(test, standard), (KnLoaderOptions){.batch_size = 1});
    return kn_batch_at(loader, (KnPosition){0, 0}).x;
}

static void show_filters(KnModule *model, Task task) {
    plot_planes("The first layer's filters", "filters.png", kn_get_parameter(model, "0.weight"));
    KnTensor *found = kn_relu(kn_forward(kn_get_submodule(model, "0"), first_test_image(task)));
    const char *kind = task.class_names[label_of(task.test, 0)];
    plot_planes(kn_scope_format("What each filter finds in a %s", kind), "features.png", found);
}

int main(void) {
    Task task = fashion_mnist();
    kn_manual_seed(kn_option_seed());
    KnModule *model = cnn_new();
    Result result =
        run_classifier((Classifier){NAME, task, model, .epochs = 5, .batch_size = 64, .lr = 4e-3});
    show_filters(model, task);
    return gate_on_accuracy(result, 90);
}

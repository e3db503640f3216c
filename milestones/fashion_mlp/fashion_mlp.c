// A 784-256-128-10 network learns Fashion-MNIST.
#include "classifier.h"

int main(void) {
    Task task = fashion_mnist();
    kn_manual_seed(kn_option_seed());
    KnModule *model = mlp_new(KN_SHAPE(784, 256, 128, 10));
    Result result = run_classifier(
        (Classifier){"fashion_mlp", task, model, .epochs = 10, .batch_size = 128, .lr = 2e-3});
    return gate_on_accuracy(result, 88);
}

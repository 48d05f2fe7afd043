#include "trace.hpp"

#include <fstream>
#include <random>
#include <utility>

namespace umf::test {
namespace {

using Ids = std::vector<size_t>;

struct Model : traces::Recorder {
    Model(uint64_t seed, size_t element_size) : random(seed), element(element_size) {}

    size_t between(size_t low, size_t high) { return low + random() % (high - low + 1); }

    /// As when a variable is assigned the result of an operation on itself.
    void replace(size_t& id, size_t size) { free({std::exchange(id, allocate(size))}); }

    Ids allocate_weights() {
        Ids weights = {allocate(vocabulary * width * element)};
        for (size_t layer = 0; layer < layers; ++layer) {
            for (const size_t factor : {3, 1, 4, 4}) {
                weights.push_back(allocate(factor * width * width * element));
                weights.push_back(allocate(factor * width * element));
            }
        }
        return weights;
    }

    std::mt19937_64 random;
    size_t element;
    size_t layers = between(12, 24);
    size_t width = 128 * between(6, 14);
    size_t vocabulary = between(30000, 60000);
};

void train_one_step(Model& model, const Ids& weights, size_t tokens, Ids& gradients) {
    const size_t row = tokens * model.width * model.element;
    Ids saved;
    for (size_t layer = 0; layer < model.layers; ++layer) {
        for (const size_t factor : {1, 3, 1, 1, 1, 4, 4, 1}) {
            const size_t scratch = model.allocate(factor == 1 ? tokens * 4 : factor * row);
            saved.push_back(model.allocate(factor * row));
            model.free({scratch});
        }
    }
    const size_t logits = tokens * model.vocabulary * model.element;
    size_t flowing = model.allocate(logits);
    const size_t probabilities = model.allocate(logits);
    model.replace(flowing, logits);
    model.free({probabilities});
    for (size_t index = saved.size(); index-- > 0;) {
        model.replace(flowing, model.size_of(saved[index]));
        gradients.push_back(model.allocate(model.size_of(weights[index + 1])));
        model.free({model.allocate(4), saved[index]});
    }
    gradients.push_back(model.allocate(model.size_of(weights[0])));
    model.free({flowing});
}

void generate_one_batch(Model& model, size_t batch) {
    const size_t row = batch * model.width * model.element;
    const size_t prompt = model.between(128, 768);
    Ids caches;
    for (size_t length = prompt; length < prompt + 48; ++length) {
        const size_t new_tokens = length == prompt ? prompt : 1;
        size_t hidden = model.allocate(new_tokens * row);
        for (size_t layer = 0; layer < model.layers; ++layer) {
            const size_t projected = model.allocate(3 * new_tokens * row);
            for (const size_t cache : {2 * layer, 2 * layer + 1}) {
                if (cache == caches.size()) {
                    caches.push_back(model.allocate(length * row));
                } else {
                    model.replace(caches[cache], length * row);
                }
            }
            model.free(
                {model.allocate(batch * 16 * new_tokens * length * model.element), projected});
            for (const size_t factor : {1, 1, 4, 4, 1, 1}) {
                model.replace(hidden, factor * new_tokens * row);
            }
        }
        model.free(
            {model.allocate(batch * model.vocabulary * 4), model.allocate(batch * 8), hidden});
    }
    model.free(caches);
}

} // namespace

Trace read_trace(const std::string& path) {
    std::ifstream file(path);
    return traces::read(file, path);
}

Trace training_trace(uint64_t seed) {
    Model model(seed, 4);
    const size_t batch = 4 * model.between(2, 4);
    const Ids weights = model.allocate_weights();
    for (size_t step = 0; model.trace().requests < 35000; ++step) {
        Ids gradients;
        train_one_step(model, weights, batch * model.between(128, 512), gradients);
        for (const size_t weight : weights) {
            const size_t size = model.size_of(weight);
            if (step == 0) {
                model.allocate(size);
                model.allocate(size);
            }
            model.free({model.allocate(size), model.allocate(size)});
        }
        model.free(gradients);
    }
    return model.trace();
}

Trace inference_trace(uint64_t seed) {
    Model model(seed, 2);
    model.width *= 2;
    model.allocate_weights();
    while (model.trace().requests < 55000) {
        generate_one_batch(model, 4 * model.between(2, 4));
    }
    return model.trace();
}

} // namespace umf::test

// Several processes compute with one copy of a model's weights. The file has them as 16-bit floats,
// and they are quantised on loading, so mapping the file would share nothing.
//
//   ggml_worker make FILE          writes a model of random layers
//   ggml_worker private FILE       loads a copy of its own
//   ggml_worker shared FILE NAME   loads it only if no process has that name open
//
// A worker says whether it loaded, and then answers each number on its input with a line of output.
#include <umf/ext/umf.hpp>

#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml-cpp.h>
#include <ggml-cpu.h>
#include <gguf.h>

#include <cstring>
#include <fstream>
#include <iostream>
#include <random>
#include <vector>

namespace {

constexpr ggml_type kWeightType = GGML_TYPE_Q8_0;

// Where a square matrix lies in the block. The list is the name's description, so that a process
// that opens the name needs nothing from the file.
struct Layer {
    int64_t width;
    size_t offset;
};

struct Weights {
    umfx::block block;
    std::string layers;
};

void require(bool condition, const char* problem) {
    if (!condition) {
        throw std::runtime_error(problem);
    }
}

std::vector<float> random_numbers(size_t count, unsigned seed, float largest) {
    std::minstd_rand engine(seed);
    std::vector<float> numbers(count);
    for (float& number : numbers) {
        number = largest * (static_cast<float>(engine() % 2001) / 1000 - 1);
    }
    return numbers;
}

void make_model(const char* path) {
    constexpr size_t kLayers = 12;
    constexpr size_t kWidth = 2048;
    const ggml_context_ptr context(
        ggml_init({kLayers * (ggml_tensor_overhead() + kWidth * kWidth * 2), nullptr, false}));
    const gguf_context_ptr file(gguf_init_empty());
    for (unsigned index = 0; index < kLayers; ++index) {
        ggml_tensor* layer = ggml_new_tensor_2d(context.get(), GGML_TYPE_F16, kWidth, kWidth);
        ggml_format_name(layer, "layer.%u", index);
        ggml_fp32_to_fp16_row(random_numbers(kWidth * kWidth, index + 1, 0.05F).data(),
                              static_cast<ggml_fp16_t*>(layer->data), kWidth * kWidth);
        gguf_add_tensor(file.get(), layer);
    }
    require(gguf_write_to_file(file.get(), path, false), "cannot write the model");
}

Weights load(const umfx::pool& pool, const char* path) {
    ggml_context* listed = nullptr;
    const gguf_context_ptr index(gguf_init_from_file(path, {true, &listed}));
    const ggml_context_ptr shapes(listed);
    require(index != nullptr, "cannot read the model");
    std::vector<Layer> layers;
    size_t size = 0;
    for (int64_t id = 0; id < gguf_get_n_tensors(index.get()); ++id) {
        const ggml_tensor* shape = ggml_get_tensor(listed, gguf_get_tensor_name(index.get(), id));
        require(shape->type == GGML_TYPE_F16 && shape->ne[0] == shape->ne[1], "not such a model");
        layers.push_back({shape->ne[0], size});
        size += GGML_PAD(ggml_row_size(kWeightType, shape->ne[0]) * shape->ne[1], 64);
    }

    umfx::block block(pool, size, 64);
    std::ifstream file(path, std::ios::binary);
    for (int64_t id = 0; id < std::ssize(layers); ++id) {
        const auto [width, offset] = layers[id];
        std::vector<ggml_fp16_t> stored(width);
        std::vector<float> row(width);
        file.seekg(static_cast<std::streamoff>(gguf_get_data_offset(index.get()) +
                                               gguf_get_tensor_offset(index.get(), id)));
        for (int64_t line = 0; line < width; ++line) {
            file.read(reinterpret_cast<char*>(stored.data()), width * 2);
            ggml_fp16_to_fp32_row(stored.data(), row.data(), width);
            char* target = block.data() + offset + line * ggml_row_size(kWeightType, width);
            ggml_quantize_chunk(kWeightType, row.data(), target, 0, 1, width, nullptr);
        }
    }
    require(file.good(), "the model is cut off");
    return {std::move(block),
            {reinterpret_cast<const char*>(layers.data()), layers.size() * sizeof(Layer)}};
}

// ggml takes the block as a buffer that it does not own, and never writes to weights.
void serve(const char* block, size_t size, std::string_view description) {
    std::vector<Layer> layers(description.size() / sizeof(Layer));
    std::memcpy(layers.data(), description.data(), layers.size() * sizeof(Layer));
    const ggml_context_ptr context(ggml_init(
        {(3 * layers.size() + 1) * ggml_tensor_overhead() + ggml_graph_overhead(), nullptr, true}));
    ggml_tensor* input = ggml_new_tensor_1d(context.get(), GGML_TYPE_F32, layers.at(0).width);
    ggml_set_input(input);
    ggml_tensor* output = input;

    char* base = const_cast<char*>(block);
    const ggml_backend_buffer_ptr buffer(ggml_backend_cpu_buffer_from_ptr(base, size));
    for (const auto [width, offset] : layers) {
        ggml_tensor* matrix = ggml_new_tensor_2d(context.get(), kWeightType, width, width);
        require(ggml_backend_tensor_alloc(buffer.get(), matrix, base + offset) ==
                    GGML_STATUS_SUCCESS,
                "cannot place a layer");
        output = ggml_tanh(context.get(), ggml_mul_mat(context.get(), matrix, output));
    }

    ggml_set_output(output);
    ggml_cgraph* graph = ggml_new_graph(context.get());
    ggml_build_forward_expand(graph, output);
    const ggml_gallocr_ptr scratch(ggml_gallocr_new(ggml_backend_cpu_buffer_type()));
    require(ggml_gallocr_alloc_graph(scratch.get(), graph), "out of memory");
    const ggml_backend_ptr backend(ggml_backend_cpu_init());
    ggml_backend_cpu_set_n_threads(backend.get(), 1);
    for (unsigned seed = 0; std::cin >> seed;) {
        std::vector<float> values = random_numbers(ggml_nelements(input), seed, 1);
        ggml_backend_tensor_set(input, values.data(), 0, ggml_nbytes(input));
        require(ggml_backend_graph_compute(backend.get(), graph) == GGML_STATUS_SUCCESS,
                "cannot compute");
        ggml_backend_tensor_get(output, values.data(), 0, ggml_nbytes(output));
        for (const float value : values) {
            std::cout << std::hexfloat << value << ' ';
        }
        std::cout << std::endl;
    }
}

void serve_private(const char* path) {
    const umfx::pool pool(umfx::provider::os());
    const Weights weights = load(pool, path);
    std::cout << "loaded" << std::endl;
    serve(weights.block.data(), weights.block.size(), weights.layers);
}

void serve_shared(const char* path, const char* name) {
    const umfx::pool pool(umfx::provider::os(UMF_MEM_MAP_SHARED));
    umfx::named_block model(name, umfx::forever, UMFX_NAME_CREATE);
    const bool loads = model.data() == nullptr;
    if (loads) {
        const Weights weights = load(pool, path);
        model.complete(weights.block, weights.layers);
    }
    std::cout << (loads ? "loaded" : "opened") << std::endl;
    serve(model.data(), model.size(), model.description());
}

} // namespace

int main(int argc, char** argv) try {
    const std::string_view mode = argc > 2 ? argv[1] : "";
    if (mode == "make") {
        make_model(argv[2]);
    } else if (mode == "private") {
        serve_private(argv[2]);
    } else {
        require(mode == "shared" && argc == 4, "give make FILE, private FILE or shared FILE NAME");
        serve_shared(argv[2], argv[3]);
    }
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}

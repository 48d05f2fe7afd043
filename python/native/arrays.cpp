// NumPy arrays and DLPack tensors over blocks.
#include "heap.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <span>

namespace umfx::python {
namespace {

using Lengths = std::span<const npy_intp>;

// A shape or strides, from an integer or a sequence.
class Dimensions {
public:
    explicit Dimensions(nb::handle value)
        : count_(PyArray_IntpFromSequence(value.ptr(), values_, NPY_MAXDIMS)) {
        if (count_ < 0) {
            throw nb::python_error();
        }
        if (count_ > NPY_MAXDIMS) {
            raise(PyExc_ValueError, "an array can't have that many dimensions");
        }
    }

    Lengths get() const { return {values_, static_cast<size_t>(count_)}; }

private:
    npy_intp values_[NPY_MAXDIMS];
    int count_;
};

PyArray_Descr* as_descr(nb::handle dtype) {
    return reinterpret_cast<PyArray_Descr*>(dtype.ptr());
}

nb::object shareable_dtype(nb::handle value) {
    PyArray_Descr* descr = nullptr;
    if (PyArray_DescrConverter(value.ptr(), &descr) == 0) {
        throw nb::python_error();
    }
    nb::object dtype = nb::steal(reinterpret_cast<PyObject*>(descr));
    if (PyDataType_REFCHK(descr)) {
        raise(PyExc_TypeError,
              std::string("arrays of ") + nb::repr(dtype).c_str() +
                  " can't be shared: their items point to objects in one process's private memory");
    }
    // As in numpy.empty.
    if (PyDataType_ISSTRING(descr) && PyDataType_ELSIZE(descr) == 0) {
        return shareable_dtype(nb::str(descr->type_num == NPY_STRING ? "S1" : "U1"));
    }
    return dtype;
}

size_t bytes_of(Lengths shape, nb::handle dtype) {
    npy_intp size = PyDataType_ELSIZE(as_descr(dtype));
    for (const npy_intp length : shape) {
        if (length < 0) {
            raise(PyExc_ValueError, "negative dimensions are not allowed");
        }
        if (__builtin_mul_overflow(size, length, &size)) {
            raise(PyExc_ValueError, "array is too big");
        }
    }
    return static_cast<size_t>(size);
}

// The bytes that a view reaches, counted from its first item.
struct Extent {
    Extent(Lengths shape, Lengths strides, npy_intp item_size) {
        if (shape.size() != strides.size()) {
            raise(PyExc_ValueError, "a view needs one stride for each dimension");
        }
        if (std::find(shape.begin(), shape.end(), 0) != shape.end()) {
            return;
        }
        high = item_size;
        for (size_t axis = 0; axis < shape.size(); ++axis) {
            npy_intp& end = strides[axis] < 0 ? low : high;
            npy_intp step = 0;
            if (shape[axis] < 0 || __builtin_mul_overflow(shape[axis] - 1, strides[axis], &step) ||
                __builtin_add_overflow(end, step, &end)) {
                raise(PyExc_ValueError, "the view has an impossible shape");
            }
        }
    }

    size_t size() const { return static_cast<size_t>(high) - static_cast<size_t>(low); }

    npy_intp low = 0;
    npy_intp high = 0;
};

// A peer may have described the view, so nothing about it is trusted.
void check_view(const Block& block, npy_intp offset, Lengths shape, Lengths strides,
                nb::handle dtype) {
    const Extent extent(shape, strides, PyDataType_ELSIZE(as_descr(dtype)));
    const auto size = static_cast<npy_intp>(block->size);
    if (offset < 0 || offset > size || extent.low < -offset || extent.high > size - offset) {
        raise(PyExc_ValueError, "the view reaches beyond its block");
    }
}

nb::object new_array(nb::object block, npy_intp offset, Lengths shape, const npy_intp* strides,
                     nb::object dtype, int flags) {
    const Block& bytes = *nb::inst_ptr<Block>(block);
    if (bytes->device != kHost) {
        raise(PyExc_ValueError, "the block is not in host memory");
    }
    nb::object array = nb::steal(PyArray_NewFromDescr(
        &PyArray_Type, as_descr(dtype.release()), static_cast<int>(shape.size()), shape.data(),
        strides, static_cast<char*>(bytes->data) + offset, flags, nullptr));
    if (!array || PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()),
                                        block.release().ptr()) != 0) {
        throw nb::python_error();
    }
    return array;
}

nb::object allocate_array(Heap& heap, nb::handle shape, nb::handle type, nb::handle order,
                          Timeout timeout, bool zeroed) {
    NPY_ORDER layout = NPY_CORDER;
    if (PyArray_OrderConverter(order.ptr(), &layout) == 0) {
        throw nb::python_error();
    }
    if (layout != NPY_CORDER && layout != NPY_FORTRANORDER) {
        raise(PyExc_ValueError, "only 'C' or 'F' order is permitted");
    }
    nb::object dtype = shareable_dtype(type);
    const Dimensions lengths(shape);
    const size_t size = bytes_of(lengths.get(), dtype);
    return new_array(zeroed ? heap.allocate_zeroed(size, timeout) : heap.allocate(size, timeout), 0,
                     lengths.get(), nullptr, std::move(dtype),
                     NPY_ARRAY_WRITEABLE | (layout == NPY_CORDER ? 0 : NPY_ARRAY_F_CONTIGUOUS));
}

nb::object view(nb::handle block, npy_intp offset, nb::handle shape, nb::handle strides,
                nb::handle type, bool writable) {
    const auto& bytes = nb::cast<const Block&>(block);
    nb::object dtype = shareable_dtype(type);
    const Dimensions lengths(shape);
    const Dimensions steps(strides);
    check_view(bytes, offset, lengths.get(), steps.get(), dtype);
    return new_array(nb::borrow(block), offset, lengths.get(), steps.get().data(), std::move(dtype),
                     writable && !bytes->read_only ? NPY_ARRAY_WRITEABLE : 0);
}

// By address, so that a view is found whichever libraries it has been through.
nb::object locate(nb::handle object) {
    if (PyArray_Check(object.ptr()) == 0) {
        raise(PyExc_TypeError, "expected a numpy.ndarray");
    }
    auto* array = reinterpret_cast<PyArrayObject*>(object.ptr());
    if (PyArray_BASE(array) == nullptr || PyDataType_REFCHK(PyArray_DESCR(array))) {
        return nb::none();
    }
    const auto rank = static_cast<size_t>(PyArray_NDIM(array));
    const Extent extent({PyArray_DIMS(array), rank}, {PyArray_STRIDES(array), rank},
                        PyArray_ITEMSIZE(array));
    const auto first = reinterpret_cast<uintptr_t>(PyArray_DATA(array));
    const nb::object block = Block::find(first + static_cast<uintptr_t>(extent.low), extent.size());
    if (block.is_none()) {
        return nb::none();
    }
    return nb::make_tuple(block, first - nb::inst_ptr<Block>(block)->address());
}

nb::object to_dlpack(nb::handle keeper, uintptr_t address, const std::vector<size_t>& shape,
                     const std::vector<int64_t>& strides, uint8_t code, uint8_t bits, int device) {
    void* data = reinterpret_cast<void*>(address); // NOLINT(performance-no-int-to-ptr)
    return nb::cast(nb::ndarray<>(data, shape.size(), shape.data(), keeper, strides.data(),
                                  {code, bits, 1}, nb::device::cuda::value, device),
                    nb::rv_policy::reference);
}

template <bool zeroed>
void bind_default(nb::module_& module, const char* name, const char* text) {
    using namespace nb::literals;
    module.def(
        name,
        [](nb::handle shape, nb::handle dtype, nb::handle order) {
            return allocate_array(Heap::default_heap(), shape, dtype, order, 0.0, zeroed);
        },
        "shape"_a.none(), "dtype"_a = nb::none(), "order"_a = nb::none(), text);
}

} // namespace

void bind_arrays(nb::module_& module) {
    using namespace nb::literals;
    if (PyArray_ImportNumPyAPI() != 0) {
        throw nb::python_error();
    }
    bind_default<false>(module, "empty",
                        "As numpy.empty, in memory that other processes can share.");
    bind_default<true>(module, "zeros",
                       "As numpy.zeros, in memory that other processes can share.");
    module.def("allocate_array", allocate_array, "heap"_a, "shape"_a.none(), "dtype"_a.none(),
               "order"_a.none(), "timeout"_a.none(), "zeroed"_a);
    module.def("shareable_dtype", shareable_dtype, "dtype"_a.none());
    module.def("view", view);
    module.def("check_view", [](const Block& block, npy_intp offset, nb::handle shape,
                                nb::handle strides, nb::handle dtype) {
        check_view(block, offset, Dimensions(shape).get(), Dimensions(strides).get(),
                   shareable_dtype(dtype));
    });
    module.def("extent", [](nb::handle shape, nb::handle strides, npy_intp item_size) {
        const Extent extent(Dimensions(shape).get(), Dimensions(strides).get(), item_size);
        return nb::make_tuple(extent.low, extent.size());
    });
    module.def("locate", locate);
    module.def("to_dlpack", to_dlpack);
}

} // namespace umfx::python

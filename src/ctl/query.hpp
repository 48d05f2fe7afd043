// One get, set or exec on its way down a control path, and the typed leaves that end it.
#pragma once

#include "utils/function_ref.hpp"
#include "utils/result.hpp"

#include <atomic>
#include <cstdarg>
#include <cstring>
#include <optional>
#include <string_view>

namespace umf::ctl {

// What a caller's `size` must be, against the size of the leaf's type.
enum class Fit { AtLeast, Exact };

// A number of bytes. Unlike a size_t, as text it is never octal.
enum class Bytes : size_t {};

// The text forms of the leaves' types. Each is read whole or not at all.
umf_result_t parse(const char* text, bool& value);
umf_result_t parse(const char* text, int& value);
umf_result_t parse(const char* text, size_t& value);
umf_result_t parse(const char* text, Bytes& value);

// Whoever answers a query gives a bare kInvalidPath for a path that it doesn't know, and leaves
// the query where it was, since another may know it.
class Query {
public:
    using Member = umf_result_t (*)(void* state, umf_ctl_query_source_t source, const char* path,
                                    void* argument, size_t size, umf_ctl_query_type_t kind,
                                    va_list rest);

    Query(umf_ctl_query_source_t source, const char* path, void* argument, size_t size,
          umf_ctl_query_type_t kind, va_list rest);
    Query(const Query& other);
    Query& operator=(const Query&) = delete;
    ~Query() { va_end(arguments_); }

    // Answers one that has no variadic arguments.
    static umf_result_t ask(umf_ctl_query_source_t source, const char* path, void* value,
                            size_t size, umf_ctl_query_type_t kind,
                            FunctionRef<umf_result_t(Query&)> answer);

    // Moves past the dotted components if the path goes on with them, in any letter case if a
    // user typed it.
    bool enter(std::string_view components);

    // Whether exactly these components are left.
    bool is(std::string_view components) const;

    // The next component, or the string that its `{}` stands for. Empty at the end.
    std::string_view take_word();

    // Nothing, and no move, unless the next component is a number or `{}`.
    std::optional<size_t> take_index();

    // Nothing unless the next component is `{}`.
    std::optional<void*> take_handle();

    // What is left of the path, with no leading dot.
    const char* rest() const { return path_; }
    bool has_placeholder() const { return std::strstr(path_, "{}") != nullptr; }

    // Hands the rest to an ops table's control member, which may be NULL.
    umf_result_t forward(Member member, void* state) const;

    umf_ctl_query_source_t source() const { return source_; }
    bool is_typed() const { return source_ == CTL_QUERY_CONFIG_INPUT; }
    bool reads() const { return kind_ == CTL_QUERY_READ; }
    bool writes() const { return kind_ == CTL_QUERY_WRITE; }
    void* argument() const { return argument_; }
    size_t size() const { return size_; }

    // The leaves. Each refuses the other kinds of access.
    template <class T>
    umf_result_t read_only(T value, Fit fit = Fit::AtLeast) const {
        UMF_TRY(check_read<T>(fit));
        std::memcpy(argument_, &value, sizeof value);
        return kOk;
    }

    template <class T>
    umf_result_t check_read(Fit fit) const {
        return check(CTL_QUERY_READ, sizeof(T), fit);
    }

    template <class T>
    Result<T> written(Fit fit = Fit::AtLeast) const {
        T value{};
        if (is_typed()) {
            UMF_TRY(
                with_terminated_text([&](const char* text) { return ctl::parse(text, value); }));
        } else {
            UMF_TRY(check(CTL_QUERY_WRITE, sizeof value, fit));
            // Any byte may come for a bool.
            std::conditional_t<std::is_same_v<T, bool>, unsigned char, T> raw{};
            std::memcpy(&raw, argument_, sizeof raw);
            value = static_cast<T>(raw);
        }
        return value;
    }

    template <class T>
    umf_result_t read_write(std::atomic<T>& setting, Fit fit = Fit::AtLeast) const {
        return reads() ? read_only(setting.load(), fit) : written<T>(fit).store(&setting);
    }

    umf_result_t read_text(std::string_view text) const;
    umf_result_t with_terminated_text(FunctionRef<umf_result_t(const char*)> use) const;
    umf_result_t check_run() const { return check(CTL_QUERY_RUNNABLE, 0, Fit::AtLeast); }

private:
    umf_result_t check(umf_ctl_query_type_t kind, size_t size, Fit fit) const;
    std::string_view next_component() const;
    void skip(size_t characters);

    umf_ctl_query_source_t source_;
    umf_ctl_query_type_t kind_;
    const char* path_;
    void* argument_;
    size_t size_;
    mutable va_list arguments_;
};

} // namespace umf::ctl
